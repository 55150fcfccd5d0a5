"""The types and the constants that a graph can see, its own and those of the graphs around it."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import MutableMapping
from functools import cached_property

from onnxc.analysis.constants import constant_of
from onnxc.ir.editing import use_counts
from onnxc.ir.graph import Graph, Node
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import UNKNOWN, Shape, Type


class GraphView:
    """Every pass reads a graph through this, or through a subclass that also edits it.

    The types are those of the last check. An initializer that is also an input is no constant.
    """

    def __init__(self, graph: Graph, outer: GraphView | None = None) -> None:
        self.graph = graph
        self.own_constants: dict[str, Tensor] = {}
        self.types: MutableMapping[str, Type] = graph.types
        self.constants: MutableMapping[str, Tensor] = self.own_constants
        if outer:
            self.types = ChainMap(graph.types, outer.types)
            self.constants = ChainMap(self.own_constants, outer._constants_seen_from(graph))
        inputs = {each.name for each in graph.inputs}
        self._read_constants(
            {
                each.name: each
                for each in graph.initializers
                if each.name and each.name not in inputs and not each.is_sparse
            }
        )

    def _constants_seen_from(self, subgraph: Graph) -> MutableMapping[str, Tensor]:
        hidden = {name for name in subgraph.defined_names() if name in self.constants}
        if not hidden:
            return self.constants
        return {name: each for name, each in self.constants.items() if name not in hidden}

    def _read_constants(self, initializers: dict[str, Tensor]) -> None:
        for name, tensor in initializers.items():
            self.set_constant(name, tensor)
        for node in self.graph.nodes:
            if (value := constant_of(node)) is not None:
                self.set_constant(node.first_output, value)

    def set_constant(self, name: str, tensor: Tensor) -> None:
        """It may be newer than the last check, so it brings its own type."""
        self.own_constants[name], self.types[name] = tensor, tensor.type

    @cached_property
    def uses(self) -> Counter[str]:
        return use_counts(self.graph)

    def type(self, name: str) -> Type:
        return self.types.get(name, UNKNOWN)

    def shape(self, name: str) -> Shape | None:
        type = self.type(name)
        return type.shape if type.kind == "tensor" else None

    def within(self, node: Node) -> list[GraphView]:
        """One for each of the node's subgraphs."""
        return [GraphView(graph, self) for graph in node.op.graphs]
