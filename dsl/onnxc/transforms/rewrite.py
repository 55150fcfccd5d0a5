"""What an adapter works with: one node, what is known of its inputs, and ways to add nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy
from onnx import NodeProto, helper, numpy_helper

from onnxc.diagnostics import quoted
from onnxc.ir.types import Shape, Type
from onnxc.transforms import graphs
from onnxc.transforms.facts import Facts
from onnxc.transforms.graphs import Names, Untransformable
from onnxc.transforms.weights import Weights


class Rewrite:
    """`nodes` ends up as the replacement. It starts as a copy of the node, which adapters edit."""

    def __init__(self, node: NodeProto, facts: Facts, names: Names, weights: Weights) -> None:
        self.original = node
        self.node = NodeProto()
        self.node.CopyFrom(node)
        self.nodes = [self.node]
        self._before = 0
        self.facts, self.names, self._weights = facts, names, weights

    def refuse(self, reason: str) -> Untransformable:
        return Untransformable(reason, self.original)

    def require(self, condition: object, reason: str) -> None:
        if not condition:
            raise self.refuse(reason)

    # ---- Reading

    def input(self, index: int) -> str:
        return self.node.input[index] if index < len(self.node.input) else ""

    def type(self, index: int = 0) -> Type:
        return self.facts.type(self.input(index))

    def shape(self, index: int = 0) -> Shape:
        shape = self.type(index).shape
        if shape is None:
            raise self.refuse(f"the rank of {quoted(self.input(index))} is not known")
        return shape

    def dtype(self, index: int = 0) -> numpy.dtype[Any]:
        self.require(
            self.type(index).element, f"the type of {quoted(self.input(index))} is not known"
        )
        return helper.tensor_dtype_to_np_dtype(self.type(index).element)

    def known(self, index: int) -> numpy.ndarray[Any, Any] | None:
        tensor = self.facts.constants.get(self.input(index))
        return None if tensor is None else self._weights.array(tensor)

    def constant(self, index: int) -> numpy.ndarray[Any, Any]:
        value = self.known(index)
        if value is None:
            raise self.refuse(f"{quoted(self.input(index))} would have to be a constant")
        return value

    def attribute(self, name: str, default: Any = None) -> Any:
        given = next((each for each in self.node.attribute if each.name == name), None)
        if given is None:
            return default
        self.require(not given.ref_attr_name, f"its {quoted(name)} is a reference")
        value = helper.get_attribute_value(given)
        return value.decode() if isinstance(value, bytes) else value

    # ---- Writing

    def pop(self, name: str, default: Any = None) -> Any:
        value = self.attribute(name, default)
        graphs.replace(
            self.node.attribute, (each for each in self.node.attribute if each.name != name)
        )
        return value

    def set(self, name: str, value: Any) -> None:
        self.pop(name)
        self.node.attribute.append(helper.make_attribute(name, value))

    def set_input(self, index: int, name: str) -> None:
        self.node.input.extend([""] * (index + 1 - len(self.node.input)))
        self.node.input[index] = name

    def fresh(self) -> str:
        return self.names.fresh(next(filter(None, self.original.output), "value"))

    def before(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Adds a node ahead of the main one, and gives its output."""
        self.nodes.insert(
            self._before, helper.make_node(operator, inputs, [output := self.fresh()], **attributes)
        )
        self._before += 1
        return output

    def after(self, operator: str, *other_inputs: str, **attributes: Any) -> None:
        """Passes the result so far through one more node."""
        last, inner = self.nodes[-1], self.fresh()
        self.nodes.append(
            helper.make_node(operator, [inner, *other_inputs], [last.output[0]], **attributes)
        )
        last.output[0] = inner

    def literal(self, value: Any, dtype: Any = numpy.int64) -> str:
        return self.before("Constant", value=numpy_helper.from_array(numpy.array(value, dtype)))

    def become(self, operator: str, inputs: Sequence[str], **attributes: Any) -> None:
        self.node.op_type, self.node.input[:] = operator, inputs
        graphs.replace(
            self.node.attribute, (helper.make_attribute(*each) for each in attributes.items())
        )
