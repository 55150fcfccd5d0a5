"""The lossless style, with onnx.helper wherever that builds a message exactly."""

from __future__ import annotations

import keyword
import math
from collections.abc import Callable
from typing import Any

import numpy
import onnx
from google.protobuf.message import Message
from onnx import AttributeProto, GraphProto, NodeProto, TensorProto, ValueInfoProto, helper

from onnxc.export.python.code import Code, call, layout, listing, literal, prefixed
from onnxc.export.python.weights import Weights
from onnxc.support import limits
from onnxc.tensors.elements import BY_NUMBER, ELEMENT_ATTRIBUTES
from onnxc.tensors.external import SideFile
from onnxc.tensors.storage import DATA_FIELDS
from onnxc.wire.encode import joined

_MAKE_NODE_PARAMETERS = ("op_type", "inputs", "outputs", "name", "doc_string", "domain", "overload")
_DATA = (*DATA_FIELDS, "external_data", "data_location")
_MOST_LISTED = 4096


def set_fields(message: Message) -> set[str]:
    """Those that say something: a default value does not."""
    fields = message.ListFields()
    return {field.name for field, value in fields if field.is_repeated or value not in ("", 0)}


def element_code(number: int) -> str:
    return (
        f"TensorProto.{TensorProto.DataType.Name(number)}" if number in BY_NUMBER else str(number)
    )


def tensor_type(info: ValueInfoProto) -> tuple[int, list[Any] | None] | None:
    """The element and shape, if they are all that there is to the type."""
    type = info.type.tensor_type
    dims = [getattr(dim, dim.WhichOneof("value") or "", None) for dim in type.shape.dim]
    is_plain = set_fields(info.type) == {"tensor_type"} and not any(
        dim.denotation for dim in type.shape.dim
    )
    is_plain = is_plain and not any(isinstance(dim, bytes) for dim in dims)
    return (type.elem_type, dims if type.HasField("shape") else None) if is_plain else None


def is_keyword_name(name: object, taken: tuple[str, ...] = ()) -> bool:
    is_word = (
        isinstance(name, str)
        and name.isascii()
        and name.isidentifier()
        and not keyword.iskeyword(name)
    )
    return is_word and name not in (*_MAKE_NODE_PARAMETERS, "__debug__", *taken)


class HelperStyle:
    """Each graph becomes a variable, so `statements` must come before any code that is given."""

    def __init__(self, weights: Weights, side_file: SideFile | None) -> None:
        self._weights, self._side_file = weights, side_file
        self.statements: list[str] = []

    def program(self, model: onnx.ModelProto) -> list[str]:
        code = self.message(model)
        return [*self.statements, layout(prefixed("model = ", code))]

    def message(self, message: Message) -> Code:
        if self._has_odd_bits(message):
            return call(
                f"onnx.{_class_name(message)}.FromString", literal(self._whole_bytes(message))
            )
        tidy: dict[type, Callable[[Any], Code | None]] = {
            NodeProto: self._node,
            GraphProto: self.graph,
            TensorProto: self._tensor,
            ValueInfoProto: self._value_info,
            AttributeProto: self._attribute,
            onnx.OperatorSetIdProto: lambda each: call(
                "helper.make_opsetid", literal(each.domain), literal(each.version)
            ),
        }
        return tidy.get(type(message), lambda _: None)(message) or self._constructor(message)

    def _has_odd_bits(self, message: Message) -> bool:
        """Python's protobuf takes neither a NaN's payload nor a string that is not UTF-8."""
        for field, value in message.ListFields():
            values = value if field.is_repeated else [value]
            if field.type == field.TYPE_STRING and any(isinstance(each, bytes) for each in values):
                return True
            if field.type in (field.TYPE_FLOAT, field.TYPE_DOUBLE) and any(map(math.isnan, values)):
                return True
        return False

    def _whole_bytes(self, message: Message) -> bytes:
        return joined(self._weights.attach(message))

    def _constructor(self, message: Message) -> Code:
        def value_code(field: Any, value: Any) -> Code:
            if field.message_type is None:
                return literal(list(value) if field.is_repeated else value)
            return listing(map(self.message, value)) if field.is_repeated else self.message(value)

        fields = [
            (field, value)
            for field, value in message.ListFields()
            if value or not isinstance(value, str) or field.containing_oneof
        ]
        return call(
            f"onnx.{_class_name(message)}",
            **{field.name: value_code(field, value) for field, value in fields},
        )

    def graph(self, graph: GraphProto) -> Code:
        code = (
            self._constructor(graph)
            if set_fields(graph) - {"node", "name", "input", "output", "initializer", "value_info"}
            else None
        )
        if code is None:
            nodes, inputs, outputs = (
                listing(map(self.message, each)) for each in (graph.node, graph.input, graph.output)
            )
            rest = {
                name: listing(map(self.message, each))
                for name in ("initializer", "value_info")
                if (each := getattr(graph, name))
            }
            code = call("helper.make_graph", nodes, literal(graph.name), inputs, outputs, **rest)
        variable = f"graph_{len(self.statements) + 1}"
        self.statements.append(layout(prefixed(f"{variable} = ", code)))
        return variable

    def _node(self, node: NodeProto) -> Code | None:
        names = [each.name for each in node.attribute]
        # make_node sorts the attributes.
        if (
            not all(map(is_keyword_name, names))
            or names != sorted(set(names))
            or not all(map(self.is_simple, node.attribute))
        ):
            return None
        if set_fields(node) - {"input", "output", "attribute", *_MAKE_NODE_PARAMETERS}:
            return None
        keywords = {
            name: literal(getattr(node, name))
            for name in _MAKE_NODE_PARAMETERS[3:]
            if getattr(node, name)
        }
        keywords |= {each.name: self.attribute_value(each) for each in node.attribute}
        return call(
            "helper.make_node",
            literal(node.op_type),
            literal(list(node.input)),
            literal(list(node.output)),
            **keywords,
        )

    def is_simple(self, attribute: AttributeProto) -> bool:
        """Whether `make_attribute` gives it from its name and value."""
        if (
            not attribute.type
            or set_fields(attribute) & {"ref_attr_name", "doc_string"}
            or self._has_odd_bits(attribute)
        ):
            return False
        value = helper.get_attribute_value(attribute)
        return value != [] and helper.make_attribute(attribute.name, value) == attribute

    def _attribute(self, attribute: AttributeProto) -> Code | None:
        return (
            call("helper.make_attribute", literal(attribute.name), self.attribute_value(attribute))
            if self.is_simple(attribute)
            else None
        )

    def attribute_value(self, attribute: AttributeProto) -> Code:
        def item(value: Any) -> Code:
            if isinstance(value, Message):
                return self.message(value)
            if isinstance(value, bytes) and value.isascii():
                return literal(value.decode())
            return literal(_shortest(numpy.float32(value)) if isinstance(value, float) else value)

        value = helper.get_attribute_value(attribute)
        if attribute.name in ELEMENT_ATTRIBUTES and isinstance(value, int):
            return element_code(value)
        is_numbers = attribute.type in (attribute.INTS, attribute.FLOATS)
        return (
            listing(map(item, value), fills=is_numbers) if isinstance(value, list) else item(value)
        )

    def _value_info(self, info: ValueInfoProto) -> Code | None:
        type = tensor_type(info)
        if type is None or set_fields(info) - {"name", "type"}:
            return None
        return call(
            "helper.make_tensor_value_info",
            literal(info.name),
            element_code(type[0]),
            literal(type[1]),
        )

    def _tensor(self, tensor: TensorProto) -> Code | None:
        array = (
            None
            if set_fields(tensor) - {"name", "dims", "data_type", *_DATA}
            else self.array(tensor)
        )
        if array:
            return call(
                "numpy_helper.from_array", array, *[literal(tensor.name)] * bool(tensor.name)
            )
        return self._constructor(self._weights.loaded(tensor))

    def array(self, tensor: TensorProto) -> Code | None:
        array = self._weights.array(tensor)
        if array is None:
            return None
        is_native = array.dtype.kind in "biufcO" and array.dtype.isbuiltin == 1
        dtype = (
            f"np.{array.dtype.name.replace('bool', 'bool_').replace('object', 'object_')}"
            if is_native
            else f"helper.tensor_dtype_to_np_dtype({element_code(tensor.data_type)})"
        )
        is_listed = is_native and array.dtype.kind != "c" and array.size <= _MOST_LISTED
        is_listed &= not (self._side_file and array.nbytes > limits.INLINE_TENSOR_BYTES)
        if array.dtype == object or (is_listed and not numpy.isnan(array).any()):
            values = (
                list(map(_shortest, array.flat))
                if array.dtype.kind == "f"
                else array.ravel().tolist()
            )
            code = call("np.array", literal(values if array.ndim else values[0]), dtype)
            if array.ndim < 2:
                return code
        elif self._side_file:
            offset = self._side_file.add([array.tobytes()])["offset"]
            code = call("np.fromfile", "WEIGHTS", dtype, count=str(array.size), offset=offset)
        else:
            code = call("np.frombuffer", f'bytes.fromhex("{array.tobytes().hex()}")', dtype)
        return code._replace(closer=f").reshape({list(array.shape)})")


def _shortest(value: Any) -> float:
    """The shortest decimal that still gives these bits after passing through a double."""
    short = float(str(value))
    return short if type(value)(short) == value else float(value)


def _class_name(message: Message) -> str:
    return str(message.DESCRIPTOR.full_name).removeprefix("onnx.")
