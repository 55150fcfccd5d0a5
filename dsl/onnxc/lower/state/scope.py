"""A graph that is being lowered."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING

from onnxc.checker import scope
from onnxc.checker.messages import name_errors
from onnxc.diagnostics import Label, Problem
from onnxc.ir.graph import Graph
from onnxc.ir.origins import GraphText
from onnxc.ir.types import POISONED, Type
from onnxc.lower.state.bindings import Names
from onnxc.lower.state.context import Unit
from onnxc.source import Placed
from onnxc.support.records import NamedTuple, make
from onnxc.syntax import ast

if TYPE_CHECKING:
    from onnxc.lower.state.bindings import Binding
    from onnxc.lower.state.symbol_table import Frame
    from onnxc.lower.toplevel.modules import Module


class Value(NamedTuple):
    """An operand; `place` is the name or the expression that gave it."""

    name: str
    type: Type
    place: Placed


# An operand that is already lowered, or one that is yet to be.
Argument = Value | ast.Expression


class Results(NamedTuple):
    """The names that a node is to define, and what else its statement says of it."""

    names: Sequence[str]
    targets: Sequence[ast.Name] = ()
    label: ast.Name | None = None
    extra: bytes = b""


class Context(NamedTuple):
    """All that gives a piece of text its meaning."""

    names: Names
    text: GraphText
    frame: Frame | None
    module: Module
    trail: Sequence[Label]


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
        self.names: Names = Names(self.text.graph, parent.names if parent else None)
        self.frame: Frame | None = None
        if unit.symbol_table and self.text.graph:
            self.frame = unit.symbol_table.frame(self.text.graph, parent.frame if parent else None)

    @property
    def context(self) -> Context:
        return Context(self.names, self.text, self.frame, self.unit.module, self.unit.trail)

    @contextmanager
    def within(self, context: Context) -> Iterator[None]:
        """Lowers text from another place into this graph."""
        saved = self.names, self.text, self.frame
        self.names, self.text, self.frame = context[:3]
        try:
            with self.unit.reading(context.module, context.trail, context.frame is not None):
                yield
        finally:
            self.names, self.text, self.frame = saved

    @property
    def may_have_consts(self) -> bool:
        return bool(self.names.bindings or self.unit.module.consts.items)

    def binding(self, name: str) -> Binding | None:
        """What a name stands for: a value hides a const."""
        if name in self.names.bindings:
            return self.names.bindings[name]
        if not name or (name in self.types and not self.names.renames):
            return name
        return self.unit.module.static(name)

    def plain_value(self, name: ast.Name) -> Value | None:
        """Fast path: the value of that very name, if nothing else is to be done for it."""
        type, names = self.types.get(name.value), self.names
        if type is None or self.frame or self.unit.symbol_table or not self.unit.infers:
            return None
        is_plain = names.attributes is None and name.value not in names.bindings
        return make(Value, (name.value, type, name)) if is_plain and name.text != "_" else None

    def size_source(self, symbol: str) -> tuple[str, int] | None:
        """An input that has a symbolic size, and the axis. A file's defs see its main graph's."""
        found, unit = _size_in(self.names.signatures, symbol), self.unit
        main = unit.compilation.main_names
        is_in_def = self.names.renames or (unit.function and unit.function.function.is_def)
        if found or not (is_in_def and main and unit.module is unit.compilation.main):
            return found
        if (found := _size_in(main.signatures[:1], symbol)) and unit.function:
            unit.needs_call()
            return None  # an ONNX function sees nothing around it
        return found

    def mention(self, name: ast.Name) -> None:
        if self.frame:
            self.frame.mention(name)
        elif self.unit.symbol_table:
            self.unit.symbol_table.mention_global(name)

    def undefined(self, name: ast.Name) -> Problem:
        module, values = self.unit.module, () if self.names.renames else reversed(self.types)
        visible = chain(self.names.bindings, module.consts.items, module.trees, values)
        return name_errors.undefined(self, name, visible)

    def poisoned(self) -> str:
        """A value that stands for a mistake which has been reported."""
        name = self.unit.fresh_names.new()
        self.bind(name, POISONED)
        return name

    def fresh(self) -> Results:
        return make(Results, ([self.unit.fresh_names.new()], (), None, b""))

    def fill_pending(self, graphs: Sequence[Graph]) -> None:
        """Lowers those of these subgraphs that no check has asked for."""
        for graph in graphs:
            if graph in self.pending:
                self.pending.pop(graph)(None)


def _size_in(
    signatures: Sequence[tuple[ast.Declarations | None, Mapping[str, Binding]]], symbol: str
) -> tuple[str, int] | None:
    for inputs, given in reversed(signatures):
        for each in ast.declarations_of(inputs):
            dims = each.type.dims or () if isinstance(each.type, ast.TensorType) else ()
            name = given.get(each.name.value, each.name.value)
            if symbol in dims and name and isinstance(name, str):
                return name, dims.index(symbol)
    return None
