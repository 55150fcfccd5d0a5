"""A graph that is being lowered."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from onnxc.checker import scope
from onnxc.checker.nodes import type_of_use
from onnxc.ir.graph import Graph
from onnxc.ir.types import UNKNOWN, Type
from onnxc.lower.context import Unit
from onnxc.records import NamedTuple
from onnxc.source import Placed
from onnxc.syntax import ast

if TYPE_CHECKING:
    from onnxc.lower.notes import Frame


class Value(NamedTuple):
    """An operand; `place` is the name or the expression that gave it."""

    name: str
    type: Type
    place: Placed


class Results(NamedTuple):
    """The names that a node is to define, and what else its statement says of it."""

    names: Sequence[str]
    targets: Sequence[ast.Name] = ()
    label: ast.Name | None = None
    extra: bytes = b""


class Scope(scope.Scope):
    unit: Unit

    def __init__(
        self,
        unit: Unit,
        graph: Graph | None = None,
        parent: Scope | None = None,
        passed: scope.Passed | None = None,
        depth: int = 0,
    ) -> None:
        """`depth` counts the protobuf messages between the main graph and this one."""
        super().__init__(unit, graph or Graph(), parent, passed)
        self.depth = depth
        self.frame: Frame | None = None
        if unit.notes and self.text.graph:
            self.frame = unit.notes.frame(self.text.graph, parent.frame if parent else None)

    def use(self, name: ast.Name) -> Value:
        if self.frame:
            self.frame.mention(name)
        return Value(name.value, type_of_use(self, name) if self.unit.infers else UNKNOWN, name)

    def fresh(self) -> Results:
        return Results([self.unit.fresh_names.next()])

    def fill_pending(self, graphs: Sequence[Graph]) -> None:
        """Lowers those of these subgraphs that no check has asked for."""
        for graph in graphs:
            if graph in self.pending:
                self.pending.pop(graph)(None)
