"""What an adapter works with: one node, what is known of its inputs, and ways to add nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy

from onnxc.analysis.arrays import Array, array_of, attribute_of, make_node, tensor_of
from onnxc.analysis.graph_view import GraphView
from onnxc.diagnostics import quoted
from onnxc.ir.fresh_names import ModelNames
from onnxc.ir.graph import Node
from onnxc.ir.origins import place_only
from onnxc.ir.types import Shape, Type
from onnxc.passes.job import Untransformable
from onnxc.support.records import NamedTuple
from onnxc.tensors.dtypes import dtype_of
from onnxc.tensors.elements import INT32, INT64


class OpsetChange(NamedTuple):
    """One step of a conversion, to `opset`, on the way to `target`.

    `marks` is what an adapter has noted, by a node's output, for one at a later opset.
    """

    opset: int
    target: int
    names: ModelNames
    marks: set[str]


class Rewrite:
    """Adapters edit the parts of a node, and `nodes` gives its replacement."""

    def __init__(self, node: Node, view: GraphView, step: OpsetChange) -> None:
        self.original, self.view = node, view
        self.opset, self.target, self.names, self.marks = step
        self.operator, self.attributes = node.op.name, list(node.op.attributes)
        self.inputs, self.outputs = list(node.inputs), list(node.outputs)
        self.origin = place_only(node.origin)
        self._before: list[Node] = []
        self._after: list[Node] = []

    def nodes(self) -> list[Node]:
        old = self.original
        is_same = self.operator == old.op.name and self.attributes == list(old.op.attributes)
        op = old.op if is_same else old.op.with_attributes(self.attributes, self.operator)
        if not (is_same and self.inputs == old.inputs and self.outputs == old.outputs):
            old = Node(op, self.inputs, self.outputs, self.origin, old.name, old.extra)
        return [*self._before, old, *self._after]

    def refuse(self, reason: str) -> Untransformable:
        return Untransformable(reason, self.original)

    def require(self, condition: object, reason: str) -> None:
        if not condition:
            raise self.refuse(reason)

    # ---- Reading

    def input(self, index: int) -> str:
        return self.inputs[index] if index < len(self.inputs) else ""

    def type(self, index: int = 0) -> Type:
        return self.view.type(self.input(index))

    def shape(self, index: int = 0) -> Shape:
        shape = self.type(index).shape
        if shape is None:
            raise self.refuse(f"the rank of {quoted(self.input(index))} is not known")
        return shape

    def dtype(self, index: int = 0) -> numpy.dtype[Any]:
        self.require(
            self.type(index).element, f"the type of {quoted(self.input(index))} is not known"
        )
        return dtype_of(self.type(index).element)

    def known(self, index: int) -> Array | None:
        tensor = self.view.constants.get(self.input(index))
        if tensor is not None:
            return array_of(tensor)
        type = self.type(index)
        if type.integers is None or type.shape is None or type.element not in (INT32, INT64):
            return None
        values = numpy.array(type.integers, dtype_of(type.element))
        return values.reshape(()) if not type.shape else values if len(type.shape) == 1 else None

    def constant(self, index: int) -> Array:
        value = self.known(index)
        if value is None:
            raise self.refuse(f"{quoted(self.input(index))} would have to be a constant")
        return value

    def attribute(self, name: str, default: Any = None) -> Any:
        given = next((each for each in self.attributes if each.name == name), None)
        if given is None:
            return default
        self.require(given.reference is None, f"its {quoted(name)} is a reference")
        return given.value

    # ---- Writing

    def pop(self, name: str, default: Any = None) -> Any:
        value = self.attribute(name, default)
        self.attributes = [each for each in self.attributes if each.name != name]
        return value

    def set(self, name: str, value: Any) -> None:
        self.pop(name)
        self.attributes.append(attribute_of(name, value))

    def set_input(self, index: int, name: str) -> None:
        self.inputs.extend([""] * (index + 1 - len(self.inputs)))
        self.inputs[index] = name

    def fresh(self) -> str:
        return self.names.new(self.original.first_output or "value")

    def before(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Adds a node ahead of the main one, and gives its output."""
        return self.define(self.fresh(), operator, *inputs, **attributes)

    def define(self, output: str, operator: str, *inputs: str, **attributes: Any) -> str:
        self._before.append(make_node(operator, inputs, [output], self.origin, **attributes))
        return output

    def after(self, operator: str, *other_inputs: str, **attributes: Any) -> None:
        """Passes the result so far through one more node."""
        last, inner = self._after[-1].outputs if self._after else self.outputs, self.fresh()
        self._after.append(
            make_node(operator, [inner, *other_inputs], last[:1], self.origin, **attributes)
        )
        last[0] = inner

    def literal(self, value: Any, dtype: Any = numpy.int64) -> str:
        return self.before("Constant", value=tensor_of(numpy.array(value, dtype)))

    def cast(self, name: str, element: int, wanted: int) -> str:
        return name if element == wanted else self.before("Cast", name, to=wanted)

    def become(self, operator: str, inputs: Sequence[str], **attributes: Any) -> None:
        self.operator, self.inputs = operator, list(inputs)
        self.attributes = [attribute_of(*each) for each in attributes.items()]
