"""The values that a graph can see, and the nodes that it has so far."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from onnxc.ir.types import ABSENT, POISONED, UNKNOWN, Type, merged
from onnxc.lower import name_errors
from onnxc.lower.context import Unit
from onnxc.lower.definitions import Definitions
from onnxc.records import NamedTuple
from onnxc.source import Placed
from onnxc.syntax import ast
from onnxc.wire.encode import FUNCTION, GRAPH, Piece


class Value(NamedTuple):
    """An operand; `place` is the name or the expression that gave it."""

    name: str
    type: Type
    place: Placed


class Scope:
    """A subgraph shares its parent's tables, and takes its own names out again when it closes."""

    def __init__(
        self, unit: Unit, graph: ast.Graph | None, parent: Scope | None = None, depth: int = 0
    ) -> None:
        """`depth` counts the protobuf messages between the main graph and this one."""
        self.unit = unit
        self.graph = graph
        self.parent = parent
        self.depth = depth
        self.types: dict[str, Type] = parent.types if parent else {"": ABSENT}
        self.unused: set[str] = set()
        self.used_outer: set[str] = set()
        self.declared: dict[str, Type] = {}
        self.labels: set[str] = set()
        self.is_dead: bool = parent.is_dead if parent else False
        self.is_function = unit.function is not None and parent is None and not depth
        self.writer = FUNCTION if self.is_function else GRAPH
        self.nodes: list[Piece] = []
        self.other_fields: list[Piece] = []
        self.definitions = Definitions(graph, unit.source.text)
        self._outer_count = len(self.types)
        self._shadowed: dict[str, Type] = {}

    def chain(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def own_names(self) -> set[str]:
        count = len(self.types) - self._outer_count
        return {*islice(reversed(self.types), count), *self._shadowed}

    def close(self) -> None:
        if self.parent:
            outer = self.used_outer - self.own_names()
            self.parent.mark_used(outer)
            for _ in range(len(self.types) - self._outer_count):
                self.types.popitem()
            self.types.update(self._shadowed)

    def mark_used(self, names: set[str] | list[str]) -> None:
        self.unused.difference_update(names)
        if self.parent:
            self.used_outer.update(names)

    def use(self, name: ast.Name) -> Value:
        type = self.types.get(name.value)
        if type is None and self.unit.infers and name.value not in self.unit.missing_names:
            self.unit.missing_names.add(name.value)
            self.unit.report(name_errors.undefined(self, name))
        self.mark_used([name.value])
        return Value(name.value, type or (POISONED if self.unit.checks else UNKNOWN), name)

    def bind(self, name: ast.Name, type: Type) -> None:
        """Defines an input or an initializer, which may hide a value of an outer graph."""
        if name.value in self.types and self.parent:
            self._shadowed.setdefault(name.value, self.types[name.value])
        self._set(name, type, name)

    def assign(self, name: ast.Name, type: Type, node: Placed) -> None:
        if name.value in self.types and name.value:
            self.unit.report(name_errors.redefined(self, name))
            self.bind(name, POISONED)
        else:
            self._set(name, type, node)

    def _set(self, name: ast.Name, type: Type, node: Placed) -> None:
        if not name.value:
            return
        if name.value in self.declared:
            agreed = merged(self.declared[name.value], type)
            type = agreed or self._contradiction(name, type, node)
        self.types[name.value] = type
        self.unused.add(name.value)
        if (notes := self.unit.notes) and name.end > name.start:
            notes.types[name.start] = type

    def _contradiction(self, name: ast.Name, type: Type, node: Placed) -> Type:
        declared = self.declared[name.value]
        place = self.definitions.declaration_of(name.value) or name
        problem = name_errors.contradiction(name.value, type, declared, node, place)
        # A runtime ignores the types in an ONNX function, and never enters a dead branch.
        function = self.unit.function
        if self.is_dead or (self.is_function and function and not function.graph.is_def):
            problem.severity = "warning"
        self.unit.report(problem)
        return POISONED if problem.is_error else type

    def poison(self, names: tuple[str, ...]) -> None:
        for name in names:
            if name not in self.types:
                self.types[name] = POISONED

    def add_node(self, encoded: bytes) -> None:
        self.unit.node_count += 1
        self.nodes += self.writer.pieces("node", [encoded])
