"""What a simplification works with: a graph, and what is known of it up to the node at hand."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Hashable, MutableMapping, Sequence, Set
from typing import Any, TypeVar

import numpy

from onnxc.analysis.arrays import Array, array_of, attribute_of, make_node, tensor_of
from onnxc.analysis.graph_view import GraphView
from onnxc.ir.editing import use_counts
from onnxc.ir.fresh_names import ModelNames
from onnxc.ir.graph import Graph, Node
from onnxc.ir.origins import place_only
from onnxc.ir.tensors import Tensor
from onnxc.passes import cleanup
from onnxc.support import limits
from onnxc.support.records import NamedTuple
from onnxc.tensors.elements import FLOAT
from onnxc.wire.encode import joined

# It gives a value that equals the node's first output, or a node to take its place, or None.
Simplification = Callable[["Editor", Node], str | Node | None]
Table = dict[str, list[Simplification]]

CONSTANTS_OF_ANY_TYPE = 9

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class Body(NamedTuple):
    """What the graphs of the main graph, or of one function, have in common."""

    opset: int
    is_function: bool
    names: ModelNames
    # These are no constants, and nothing else may share their memory.
    updated: Set[str]


def _nested(outer: MutableMapping[_Key, _Value] | None) -> MutableMapping[_Key, _Value]:
    return {} if outer is None else ChainMap({}, outer)


class Editor(GraphView):
    """`nodes` and the new `initializers` grow as the sweep goes. No name may hide an outer one.

    A simplification never changes an earlier node, and leaves it to be dropped as dead. So `uses`,
    which may count too many, decides only what is worth doing.
    """

    def __init__(self, graph: Graph, body: Body, outer: Editor | None = None) -> None:
        self.body, self.opset = body, body.opset
        self.nodes: list[Node] = []
        self.initializers: dict[str, Tensor] = {}
        self.uses = use_counts(graph)
        self.producers: dict[str, Node] = {}
        self.pinned = cleanup.pinned(graph)
        self.aliases: MutableMapping[str, str] = _nested(outer.aliases if outer else None)
        # The outputs of the first node that computed each thing.
        self.computed: MutableMapping[Hashable, Sequence[str]] = _nested(
            outer.computed if outer else None
        )
        self._small_constants: dict[Hashable, str] = {}
        super().__init__(graph, outer)

    def _read_constants(self, initializers: dict[str, Tensor]) -> None:
        """The Constant nodes are read as the sweep reaches them."""
        for name, tensor in initializers.items():
            if name not in self.body.updated:
                self.note_constant(name, tensor)

    # ---- Reading

    def array(self, name: str) -> Array | None:
        tensor = self.constants.get(name)
        return None if tensor is None else array_of(tensor)

    def integers(self, node: Node, index: int, attribute: str = "") -> tuple[int, ...] | None:
        """An input that older opsets have as an attribute. Empty if omitted, None if unknown."""
        name = input_at(node, index)
        return self.type(name).integers if name else tuple(node.op.get(attribute, ()))

    def producer(self, name: str, *operators: str) -> Node | None:
        """The node in this graph that has the value as its first output, if it is one of these."""
        node = self.producers.get(name)
        return node if node and node.op.name in operators else None

    def sole_producer(self, name: str, *operators: str) -> Node | None:
        """As `producer`, if nothing but the node at hand needs it."""
        node = self.producer(name, *operators)
        return node if node and sum(self.uses[each] for each in node.outputs if each) == 1 else None

    # ---- Writing

    def note_constant(self, name: str, tensor: Tensor) -> bool:
        """False if an equal constant is to be used in its place."""
        if tensor.raw is not None and tensor.byte_count <= limits.INLINE_TENSOR_BYTES:
            key = tensor.element, tensor.dims, joined(tensor.raw)
            first = self._small_constants.setdefault(key, name)
            if first != name and name not in self.pinned:
                self.alias(name, first)
                return False
        self.set_constant(name, tensor)
        return True

    def define_constant(self, name: str, tensor: Tensor, near: Node) -> None:
        if not self.note_constant(name, tensor):
            return
        origin = place_only(near.origin)
        # A function has no initializers, and not every runtime takes one for an output.
        if not (self.body.is_function or name in self.pinned):
            self._store(name, tensor)
        elif self.opset >= CONSTANTS_OF_ANY_TYPE or tensor.element == FLOAT:
            value = tensor._replace(name=None)
            self.nodes.append(make_node("Constant", [], [name], origin, value=value))
        else:
            stored = self.body.names.new(name)
            self._store(stored, tensor)
            self.nodes.append(make_node("Identity", [stored], [name], origin))

    def _store(self, name: str, tensor: Tensor) -> None:
        self.initializers[name] = tensor._replace(name=name, form="decoded", origin=None)

    def release(self, name: str) -> None:
        """Counts one use less. A chain of large results must not all be held at once."""
        self.uses[name] -= 1
        made = None if self.uses[name] else self.initializers.get(name)
        if made and made.byte_count > limits.INLINE_TENSOR_BYTES:
            del self.initializers[name], self.constants[name]

    def constant(self, value: Any, near: Node, dtype: Any = numpy.int64) -> str:
        name = self.body.names.new(near.first_output)
        self.define_constant(name, tensor_of(numpy.asarray(value, dtype)), near)
        return self.aliases.get(name, name)

    def alias(self, name: str, same: str) -> None:
        self.aliases[name] = same
        self.uses[same] += self.uses.pop(name, 0)


def input_at(node: Node, index: int) -> str:
    return node.inputs[index] if index < len(node.inputs) else ""


def replacement(node: Node, operator: str, inputs: Sequence[str], **attributes: Any) -> Node:
    """Another operator, with the node's first output and its label."""
    new = make_node(operator, inputs, node.outputs[:1], place_only(node.origin), **attributes)
    new.name = node.name
    return new


def changed(node: Node, inputs: Sequence[str], **attributes: Any) -> Node:
    """The node with other inputs, and with these attributes set."""
    op = node.op
    if attributes:
        kept = [each for each in op.attributes if each.name not in attributes]
        op = op.with_attributes([*kept, *(attribute_of(*each) for each in attributes.items())])
    return Node(op, list(inputs), node.outputs, place_only(node.origin), node.name, node.extra)


def absorbed(node: Node, earlier: Node, inputs: Sequence[str], **attributes: Any) -> Node:
    """An earlier node, changed to give this one's result. Its label moves with it."""
    new = changed(earlier, inputs, **attributes)
    new.outputs, earlier.name = node.outputs[:1], None
    return new


def merged_tables(*tables: Table) -> Table:
    operators = {operator for table in tables for operator in table}
    return {name: [each for table in tables for each in table.get(name, ())] for name in operators}
