"""What each node and each module costs: parameters, MACs and activation bytes."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from onnxc.analysis.constants import constant_of
from onnxc.analysis.graph_view import GraphView
from onnxc.analysis.macs import Uncountable, macs_of
from onnxc.analysis.modules import Module
from onnxc.ir import loops, sizes
from onnxc.ir.graph import Model, Node
from onnxc.ir.sizes import Dim
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import ABSENT, Type
from onnxc.support import limits
from onnxc.tensors.elements import BY_NUMBER


class Cost:
    def __init__(self) -> None:
        self.nodes = self.parameters = 0
        self.macs, self.activation_bits = sizes.Sum(), sizes.Sum()

    def include(self, other: Cost) -> None:
        self.nodes += other.nodes
        self.parameters += other.parameters
        self.macs.include(other.macs)
        self.activation_bits.include(other.activation_bits)


class Costs:
    """The model's types must be up to date, and its functions inlined. No weight is read.

    `uncounted` has the nodes whose MACs are left out, by operator and reason, and `unsized` the
    number of values whose bytes are.
    """

    def __init__(self, model: Model) -> None:
        self.of_nodes: dict[Node, Cost] = {}
        self.uncounted = Counter[tuple[str, str]]()
        self.unsized = 0
        self._counted: set[int] = set()
        self._constant: set[str] = set()
        self._add_graph(GraphView(model.graph), 1, {})

    def of(self, module: Module) -> Cost:
        total = Cost()
        for node in (node for each in module.walk() for node in each.nodes):
            total.include(self.of_nodes[node])
        return total

    def _add_graph(self, view: GraphView, turns: Dim, outer: dict[str, Tensor]) -> None:
        weights = outer | dict(_weights_in(view))
        self._constant.update(view.own_constants)
        for node in view.graph.nodes:
            cost = self.of_nodes[node] = Cost()
            cost.nodes = 1
            # A weight that several nodes read belongs to the first.
            for tensor in (weights[name] for name in node.inputs if name in weights):
                if id(tensor) not in self._counted:
                    self._counted.add(id(tensor))
                    cost.parameters += max(math.prod(tensor.dims), 0)
            self._add_work(cost, node, view, turns)
            for inner in view.within(node):
                self._add_graph(inner, sizes.multiply(turns, _turns_of(node, view)), weights)

    def _add_work(self, cost: Cost, node: Node, view: GraphView, turns: Dim) -> None:
        try:
            macs = macs_of(node, view)
            if macs and (total := sizes.multiply(macs, turns)) is None:
                raise Uncountable("it is not known how often it runs")
            cost.macs.add(total if macs and total else 0)
        except Uncountable as reason:
            self.uncounted[node.op.name, str(reason)] += 1
        if self._constant.issuperset(filter(None, node.inputs)) and not node.op.graphs:
            self._constant.update(node.outputs)  # such as a weight that is dequantised
            return
        for name in filter(None, node.outputs):
            bits = _bits_of(view.type(name))
            self.unsized += bits is None
            cost.activation_bits.add(bits or 0)


def are_alike(first: tuple[int, object], second: tuple[int, object]) -> bool:
    """Of two modules' parameters and MACs. Layers may differ in a few constants."""
    return first[1] == second[1] and abs(first[0] - second[0]) <= max(first[0] // 100, 64)


def _weights_in(view: GraphView) -> Iterator[tuple[str, Tensor]]:
    """Some exporters keep weights in Constant nodes, where others keep only axes and the like."""
    yield from ((each.name or "", each) for each in view.graph.initializers)
    for node in view.graph.nodes:
        value = constant_of(node)
        if value and (_bits_of(value.type) or 0) > 8 * limits.INLINE_TENSOR_BYTES:  # type: ignore[operator]
            yield node.first_output, value


def _bits_of(type: Type) -> Dim:
    element = BY_NUMBER.get(type.element)
    if type.kind != "tensor" or type.shape is None or not (element and element.bits):
        return None
    return sizes.product_of([*map(sizes.when_not_empty, type.shape), element.bits * element.parts])


def _turns_of(node: Node, view: GraphView) -> Dim:
    """How often a node runs its subgraph. Unknown for a branch."""
    if node.op.standard_name == "Scan":
        shape: Sequence[Dim] = view.shape(node.inputs[-1]) or ()
        axis = (node.op.get("scan_input_axes") or [0])[-1]
        return next(iter(shape[axis:]), None)
    if node.op.standard_name != "Loop":
        return None
    most, condition = (view.type(name) if name else ABSENT for name in [*node.inputs, "", ""][:2])
    return loops.turns(most, condition, node.op.get("body"))[0]
