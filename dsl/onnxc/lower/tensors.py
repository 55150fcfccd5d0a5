"""Initializers and tensor attributes."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc import limits
from onnxc.diagnostics import Label, Problem, counted, quoted
from onnxc.ir.types import MOST_KNOWN_FLOATS, MOST_KNOWN_INTEGERS, Datum, Type, tensor
from onnxc.lower import fields, stored_tensors
from onnxc.lower.scope import Scope
from onnxc.lower.written_types import written_type
from onnxc.syntax import ast
from onnxc.tensors import literals, storage
from onnxc.tensors.elements import BY_NUMBER, DOUBLE, FLOAT, INT32, INT64, Element
from onnxc.tensors.external import reference
from onnxc.wire.decode import decode
from onnxc.wire.encode import TENSOR, Piece, Writer, joined

_SPARSE = Writer("SparseTensor")
_FOLLOWED = {
    **{INT64: ("q", MOST_KNOWN_INTEGERS), INT32: ("i", MOST_KNOWN_INTEGERS)},
    **{FLOAT: ("f", MOST_KNOWN_FLOATS), DOUBLE: ("d", MOST_KNOWN_FLOATS)},
}


def message_of(type: ast.Type | None) -> str:
    is_sparse = isinstance(type, ast.ComposedType) and type.constructor == "sparse_tensor"
    return "SparseTensor" if is_sparse else "Tensor"


def lower_literal(scope: Scope, literal: ast.Tensor | ast.Declaration) -> tuple[list[Piece], Type]:
    """The encoded message, and what is known of the value."""
    name, data = literal.name.value if literal.name else "", literal.data
    if isinstance(data, ast.Message) and stored_tensors.names_a_file(data):
        type, raw = stored_tensors.from_weight_file(scope, literal, data)
        content = _raw_fields(scope, [raw])
        type = with_data(type, [raw])
    else:
        type = _sized_type(scope, literal)
        if type.kind == "sparse_tensor":
            return _sparse(scope, literal, type), type
        content, parts = _content(scope, literal, type)
        type = type if parts is None else with_data(type, parts)
    scope.unit.ir_version = max(scope.unit.ir_version, BY_NUMBER[type.element].ir_version)
    ending = TENSOR.text("name", name) + fields.annotation(scope, "Tensor", literal.annotation)
    return [heading(type), *content, ending], type


def heading(type: Type) -> bytes:
    return TENSOR.integers("dims", type.shape) + TENSOR.integer("data_type", type.element)  # type: ignore[arg-type]


def with_data(type: Type, raw: Sequence[Piece]) -> Type:
    code, most = _FOLLOWED.get(type.element, ("", -1))
    if not code or sum(map(len, raw)) > most * BY_NUMBER[type.element].bits // 8:
        return type
    return tensor(type.element, type.shape, tuple[Datum, ...](memoryview(joined(raw)).cast(code)))  # type: ignore[call-overload]


def type_of_encoded(encoded: bytes) -> Type:
    decoded = decode("Tensor", encoded)
    type = tensor(decoded.get("data_type", 0), tuple(storage.dims_of(decoded)))
    raw = storage.raw_bytes(decoded)
    return type if raw is None else with_data(type, [raw])


def _sized_type(scope: Scope, literal: ast.Tensor | ast.Declaration) -> Type:
    type = written_type(literal.type)
    place = literal.type or literal
    if type.kind not in ("tensor", "sparse_tensor"):
        help = "for example: float[2] w = {1.0, 2.0}"
        raise Problem("bad_type", place, "data needs a tensor's type before it", help=help)
    if type.shape is None or not all(isinstance(dim, int) for dim in type.shape):
        help = "write each size as a number; a scalar has no brackets"
        raise Problem(
            "bad_type", place, f"a tensor with data cannot have the type {type}", help=help
        )
    if not type.element or min(type.shape, default=0) < 0:  # type: ignore[type-var,operator]
        scope.unit.report(Problem("bad_type", place, f"no data has the type {type}"))
    return type


def count_of(type: Type) -> int:
    return storage.element_count(type.shape)  # type: ignore[arg-type]


def _content(
    scope: Scope, literal: ast.Tensor | ast.Declaration, type: Type
) -> tuple[list[Piece], Sequence[Piece] | None]:
    """The fields that hold the elements, and the elements' bytes if they are at hand."""
    data, element = literal.data, BY_NUMBER[type.element]
    if isinstance(data, ast.ListValue):
        entries = stored_tensors.external_entries(data)
        raw = stored_tensors.external_slice(scope, entries, type, data)
        return (
            (_raw_fields(scope, [raw]), [raw]) if raw is not None else ([reference(entries)], None)
        )
    if isinstance(data, ast.Message):
        return _from_fields(scope, literal, data, type), None
    assert data is not None
    if not type.element and (isinstance(data, ast.Numbers) or data.items):
        raise Problem("bad_type", literal, "a tensor of `undefined` cannot have elements")
    if isinstance(data, ast.Elements) and data.fills:
        contents = _filled(scope, element, data, count_of(type))
    else:
        expected = count_of(type) * element.parts
        contents = literals.read(element, data, expected, scope.unit.report)
        if contents.length != expected and expected >= 0:
            scope.unit.report(_wrong_count(literal, type, contents.length, expected))
            return contents.fields, None
    if contents.raw and scope.unit.compilation.side_file:
        return _raw_fields(scope, contents.raw), contents.raw
    return contents.fields, contents.raw


def _wrong_count(
    literal: ast.Tensor | ast.Declaration, type: Type, given: int, needed: int
) -> Problem:
    subject = quoted(literal.name.value) if literal.name else "this tensor"
    noun = "number" if BY_NUMBER[type.element].parts > 1 else "element"
    return Problem(
        "element_count",
        literal.data or literal,
        f"{subject} has {counted(given, noun)}, but {type} takes {needed:,}",
        help="to give all elements one value, write `{value, ...}`" if given == 1 else None,
        labels=[Label(literal.type or literal, f"{counted(needed, noun)} declared here")],
    )


def _filled(scope: Scope, element: Element, data: ast.Elements, count: int) -> literals.Contents:
    if len(data.items) != element.parts:
        message = "`...` repeats a single value, so the rest of this tensor is not known"
        raise Problem(
            "bad_literal", data, message, help="write all the elements, or `{value, ...}`"
        )
    one = literals.read(element, data, element.parts, scope.unit.fail)
    compilation, count = scope.unit.compilation, max(count, 0)
    is_string = element.kind == "string"
    size = len(one.fields[0]) * count if is_string else element.byte_count(count)
    if scope.unit.arguments is not None and size > limits.INLINE_TENSOR_BYTES * 2:
        return literals.Contents(count, [], None)  # a call is only being checked
    if compilation.filled_bytes + size > limits.FILLED_BYTES:
        message = f"filled tensors may take {limits.FILLED_BYTES >> 20} MB in all"
        raise Problem("limit", data, message, help="compute this one with ConstantOfShape")
    compilation.filled_bytes += size if scope.unit.arguments is None else 0
    if is_string or one.raw is None:
        return literals.Contents(count, [joined(one.fields) * (count if is_string else 0)], None)
    # Eight elements of any width end on a whole byte.
    codes = list(storage.unpack(element, joined(one.raw), 1))
    raw = storage.pack(element, codes * 8) * (count // 8) + storage.pack(
        element, codes * (count % 8)
    )
    return literals.Contents(count, TENSOR.pieces("raw_data", [raw]), [raw])


def _raw_fields(scope: Scope, raw: Sequence[Piece]) -> list[Piece]:
    side_file = scope.unit.compilation.side_file
    is_large = sum(map(len, raw)) > limits.INLINE_TENSOR_BYTES
    if side_file and is_large and scope.unit.arguments is None:
        return [reference(side_file.add(raw).items())]
    return TENSOR.pieces("raw_data", list(raw))


def _from_fields(
    scope: Scope, literal: ast.Tensor | ast.Declaration, data: ast.Message, type: Type
) -> list[Piece]:
    if any(field.name.value == "summary" for field in data.items):
        if scope.unit.compilation.options.is_printed:
            return []
        help = (
            "print the model to a file, which keeps its weights: onnxc model.onnx -o model.onnxtxt"
        )
        raise Problem("summary", data, "this is a summary of a tensor, without its data", help=help)
    encoded = fields.encode(scope, "Tensor", data.items)
    decoded = decode("Tensor", heading(type) + encoded)
    is_whole = storage.raw_bytes(decoded) is not None
    if not is_whole and not decoded.keys() & {"segment", "string_data"}:
        subject = quoted(literal.name.value) if literal.name else "this tensor"
        scope.unit.report(
            Problem("element_count", data, f"the data of {subject} does not fit {type}")
        )
    return [encoded]


def _sparse(scope: Scope, literal: ast.Tensor | ast.Declaration, type: Type) -> list[Piece]:
    given = list(literal.data.items) if isinstance(literal.data, ast.Message) else []
    parts = {field.name.value: field.value for field in given}
    values = parts.get("values")
    if not isinstance(values, ast.Tensor) or written_type(values.type).element != type.element:
        help = (
            "for example: sparse_tensor(float[9]) {values: float[1] {0.5}, indices: int64[1] {7}}"
        )
        message = f"{type} needs `values` of its element type, and `indices`"
        raise Problem("bad_literal", literal.data or literal, message, help=help)
    # ONNX keeps a sparse tensor's name on its values.
    named = values._replace(name=literal.name or values.name)
    given = [field._replace(value=named) if field.value is values else field for field in given]
    given += literal.annotation.items if literal.annotation else ()
    return [fields.encode(scope, "SparseTensor", given), _SPARSE.integers("dims", type.shape)]  # type: ignore[arg-type]


def stored(scope: Scope, encoded: bytes) -> list[Piece]:
    """An encoded tensor as it is, or with its data moved to the side file if there is one."""
    decoded = decode("Tensor", encoded) if scope.unit.compilation.side_file else {}
    raw = storage.raw_bytes(decoded)
    if raw is None:
        return [encoded]
    type = tensor(decoded["data_type"], tuple(storage.dims_of(decoded)))
    return [heading(type), *_raw_fields(scope, [raw]), TENSOR.text("name", decoded.get("name", ""))]
