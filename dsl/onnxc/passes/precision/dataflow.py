"""The values of a model with who makes and reads them, across its subgraphs."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator

from onnxc.analysis.constants import constant_of
from onnxc.ir.graph import Declared, Graph, Node
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import UNKNOWN
from onnxc.support import limits
from onnxc.support.records import NamedTuple
from onnxc.tensors.elements import BY_NAME

FLOATS = frozenset(BY_NAME[name].number for name in ("float16", "bfloat16", "float", "double"))


class Value:
    """One with no `maker` is a constant, or an input of the model."""

    def __init__(self, name: str, graph: Graph, constant: Tensor | None = None) -> None:
        self.name, self.graph, self.constant = name, graph, constant
        self.type = graph.types.get(name, UNKNOWN)
        self.is_float = self.type.kind == "tensor" and self.type.element in FLOATS
        self.maker: Operation | None = None
        self.readers: list[Operation] = []

    @property
    def is_weight(self) -> bool:
        return bool(self.constant and self.constant.byte_count > limits.INLINE_TENSOR_BYTES)


class Read(NamedTuple):
    """`place` is a position among a node's inputs, or the output of one of its subgraphs."""

    value: Value
    place: int | Declared


class Operation:
    """A node. It also gives the inputs of its subgraphs, and reads their outputs."""

    def __init__(self, node: Node, graph: Graph) -> None:
        self.node, self.graph, self.name = node, graph, node.op.standard_name
        self.reads: list[Read] = []
        self.gives: list[Value] = []

    @property
    def operands(self) -> list[Value]:
        return [each.value for each in self.reads]

    def operand(self, position: int) -> Value | None:
        return next((each.value for each in self.reads if each.place == position), None)


class Dataflow:
    """`operations` has all nodes but the Constants, each after the nodes of its subgraphs."""

    def __init__(self, main: Graph) -> None:
        self.values: list[Value] = []
        self.operations: list[Operation] = []
        scope = self._walk(main, ChainMap())
        self.inputs = [scope[each.name] for each in main.inputs]
        self.outputs = [scope[each.name] for each in main.outputs]

    def _walk(self, graph: Graph, outer: ChainMap[str, Value]) -> ChainMap[str, Value]:
        scope = outer.new_child()
        for value in self._bound(graph):
            self._define(scope, value)
        for node in graph.nodes:
            if (constant := constant_of(node)) is not None:
                self._define(scope, Value(node.first_output, graph, constant))
            else:
                self._add(Operation(node, graph), scope)
        return scope

    def _bound(self, graph: Graph) -> Iterator[Value]:
        """An initializer that is also an input is only its default."""
        inputs = {each.name for each in graph.inputs}
        stored = {each.name: each for each in graph.initializers if each.name not in inputs}
        return (Value(name, graph, stored.get(name)) for name in graph.bound_names())

    def _define(self, scope: ChainMap[str, Value], value: Value) -> Value:
        scope[value.name] = value
        self.values.append(value)
        return value

    def _add(self, operation: Operation, scope: ChainMap[str, Value]) -> None:
        node = operation.node
        operation.reads = [Read(scope[name], at) for at, name in enumerate(node.inputs) if name]
        for subgraph in node.op.graphs:
            inner = self._walk(subgraph, scope)
            operation.gives += (inner[each.name] for each in subgraph.inputs)
            operation.reads += (Read(inner[each.name], each) for each in subgraph.outputs)
        for name in filter(None, node.outputs):
            operation.gives.append(self._define(scope, Value(name, operation.graph)))
        for value in operation.operands:
            value.readers.append(operation)
        for value in operation.gives:
            value.maker = operation
        self.operations.append(operation)
