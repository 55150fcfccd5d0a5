"""What is known of the values that a graph sees: their types, and which of them are constant."""

from __future__ import annotations

from collections import ChainMap, Counter
from functools import cached_property

import numpy

from onnxc.ir.editing import use_counts
from onnxc.ir.graph import Graph, Node
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import UNKNOWN, Type
from onnxc.passes.arrays import tensor_of

_DTYPES = {"float": numpy.float32, "int": numpy.int64, "string": object}


def constant_of(node: Node) -> Tensor | None:
    if node.op.standard_name != "Constant" or len(node.op.attributes) != 1:
        return None
    _, kind, value, *_ = node.op.attributes[0]
    if value is None or isinstance(value, Tensor):
        return value
    dtype = _DTYPES.get(kind.removesuffix("s"))
    return None if dtype is None else tensor_of(numpy.array(value, dtype))


class Facts:
    """The types are those of the last check."""

    def __init__(self, graph: Graph, outer: Facts | None = None) -> None:
        self.graph = graph
        # None hides an outer graph's constant of the same name.
        constants: dict[str, Tensor | None] = dict.fromkeys(graph.defined_names())
        inputs = {each.name for each in graph.inputs}
        constants |= {
            each.name or "": each
            for each in graph.initializers
            if each.name not in inputs and not each.is_sparse
        }
        for node in graph.nodes:
            if (value := constant_of(node)) is not None:
                constants[node.first_output] = value
        self.types: ChainMap[str, Type] = (
            outer.types.new_child(graph.types) if outer else ChainMap(graph.types)
        )
        self.constants: ChainMap[str, Tensor | None] = (
            outer.constants.new_child(constants) if outer else ChainMap(constants)
        )

    @cached_property
    def uses(self) -> Counter[str]:
        return use_counts(self.graph)

    def type(self, name: str) -> Type:
        known = self.constants.get(name)
        return self.types.get(name, UNKNOWN) if known is None else known.type

    def within(self, node: Node) -> list[Facts]:
        return [Facts(graph, self) for graph in node.op.graphs]
