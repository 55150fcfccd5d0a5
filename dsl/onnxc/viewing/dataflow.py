"""A model's values as objects, each with its maker and its readers. The model may be invalid."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Collection, Iterator, Mapping

from onnxc.analysis.constants import constant_of
from onnxc.ir.graph import Graph, Node
from onnxc.ir.origins import expression_site
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import UNKNOWN, Type
from onnxc.passes.inline import Expansion
from onnxc.tensors.elements import BY_NUMBER

# In a model of so few nodes, each is drawn.
SMALL_MODEL = 24
_NUMBER = re.compile(r"[-\[\s]*[.\d]").match


class Value:
    """`role` is "input", "weight", "constant", "value" or "undefined".

    One that `is_inline` is written in the boxes that read it, and has no arrows: a constant, or
    sizes that are known by their symbols.
    """

    def __init__(self, name: str, graph: Graph, role: str, maker: Node | None = None) -> None:
        self.name, self.graph, self.role, self.maker = name, graph, role, maker
        self.type: Type = graph.types.get(name, UNKNOWN)
        self.tensor: Tensor | None = None
        self.owner: Node | None = None  # of the subgraph whose input or weight it is
        self.readers: list[Node] = []
        self.is_output = self.is_inline = False


class Dataflow:
    """`constants` are the nodes that are not drawn, and `sizes` those that only work out sizes.

    The calls of `expansions` have inputs and outputs here too, though they left the model.
    """

    def __init__(
        self, main: Graph, expansions: Mapping[Node, Expansion], noted: Collection[Node]
    ) -> None:
        """`noted` nodes are drawn in any case."""
        self.values: list[Value] = []
        self.inputs: dict[Node | Graph, list[Value | None]] = {}
        self.outputs: dict[Node | Graph, list[Value | None]] = {}
        self._expansions = expansions
        self._add_graph(main, ChainMap())
        nodes = main.all_nodes()
        self.constants = {each for each in nodes if self._is_constant(each) and each not in noted}
        self.sizes: set[Node] = set()
        for value in self.values:
            is_constant = (
                value.maker in self.constants
                if value.maker
                else value.role in ("weight", "constant")
            )
            value.is_inline = is_constant and not value.is_output
        if len(nodes) - len(self.constants) > SMALL_MODEL:
            self._find_sizes(nodes)

    def read_by(self, part: Node | Graph) -> list[Value]:
        return [each for each in self.inputs[part] if each]

    def given_by(self, part: Node | Graph) -> list[Value]:
        return [each for each in self.outputs[part] if each]

    def calls_around(self, node: Node) -> Iterator[Node]:
        """From the innermost."""
        while node in self._expansions:
            yield (node := self._expansions[node].call)

    def _new(self, name: str, graph: Graph, role: str, maker: Node | None = None) -> Value:
        self.values.append(value := Value(name, graph, role, maker))
        return value

    def _add_graph(self, graph: Graph, outer: ChainMap[str, Value]) -> list[Value]:
        """Gives its inputs and its weights."""
        scope = outer.new_child()
        own = scope.maps[0]
        for tensor in graph.initializers:
            value = own[tensor.name or ""] = self._new(tensor.name or "", graph, "weight")
            value.tensor, value.type = tensor, tensor.type
        fed = [each for each in graph.inputs if each.name not in own]
        self.inputs[graph] = [
            own.setdefault(each.name, self._new(each.name, graph, "input")) for each in fed
        ]
        bound = list(own.values())
        for node in graph.nodes:
            self.outputs[node] = list(self._made_by(node, graph))
            for value in self.given_by(node):
                own.setdefault(value.name, value)
        for node in graph.nodes:
            self._add_node(node, graph, scope)
        self.outputs[graph] = self._found(graph.output_names, graph, scope)
        for value in self.given_by(graph):
            value.is_output = True
        return bound

    def _made_by(self, node: Node, graph: Graph) -> Iterator[Value | None]:
        tensor = constant_of(node)
        for name in node.outputs:
            value = (
                self._new(name, graph, "constant" if tensor else "value", node) if name else None
            )
            if value and tensor:
                value.tensor, value.type = tensor, tensor.type
            yield value

    def _add_node(self, node: Node, graph: Graph, scope: ChainMap[str, Value]) -> None:
        self.inputs[node] = self._found(node.inputs, graph, scope)
        for slot, value in enumerate(self.inputs[node]):
            if value and value.role == "undefined":
                value.name = _as_written(node, slot) or value.name
                value.role = "constant" if _NUMBER(value.name) else value.role
        for value in dict.fromkeys(self.read_by(node)):
            value.readers.append(node)
        for given, made in zip(self.read_by(node)[:1], self.given_by(node), strict=False):
            _pass_on_constant(node.op.standard_name, given, made)
        for call in self.calls_around(node):
            if call not in self.inputs:
                self.inputs[call] = self._found(call.inputs, graph, scope)
                self.outputs[call] = self._found(call.outputs, graph, scope)
        for subgraph in node.op.graphs:
            for value in self._add_graph(subgraph, scope):
                value.owner = node

    def _found(
        self, names: list[str], graph: Graph, scope: ChainMap[str, Value]
    ) -> list[Value | None]:
        for name in names:
            if name and name not in scope:
                scope[name] = self._new(name, graph, "undefined")
        return [scope[name] if name else None for name in names]

    def _is_constant(self, node: Node) -> bool:
        if len(made := self.given_by(node)) != 1 or made[0].role != "constant":
            return False
        # A literal beside a mistake is made, but never read.
        is_literal = (site := expression_site(node.origin)) is not None and not site.targets
        return bool(made[0].readers or is_literal) and not made[0].is_output

    def _find_sizes(self, nodes: list[Node]) -> None:
        for node in nodes:
            made = self.given_by(node)
            if made and all(map(_is_known_size, made)) and not node.op.graphs:
                self.sizes.add(node)
                for value in made:
                    value.is_inline = True


def _pass_on_constant(operator: str, given: Value, made: Value) -> None:
    """Each literal in a def is cast, and a model without its weights fills them in."""
    if given.tensor and operator in ("CastLike", "ConstantOfShape"):
        made.role = "constant"
        made.tensor = given.tensor if operator == "CastLike" else None


def _as_written(node: Node, slot: int) -> str:
    """Lowering gives an operand with a mistake in it a name of its own."""
    site = expression_site(node.origin)
    if site and slot < len(site.operands):
        return site.source.one_line(site.operands[slot])
    return ""


def _is_known_size(value: Value) -> bool:
    type = value.type
    return (
        value.role == "value"
        and not value.is_output
        and type.data is not None
        and None not in type.data
        and BY_NUMBER[type.element].kind != "float"
    )
