"""Looks up a text's names in the symbol table that its check has left."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from onnxc.diagnostics import Problem
from onnxc.ir.types import UNKNOWN, Type
from onnxc.lower.state import callees
from onnxc.lower.state.symbol_table import Frame, Occurrence, Symbol, SymbolTable
from onnxc.source import Placed, Span
from onnxc.support import limits
from onnxc.syntax import ast, runs


class Index:
    """A run that lowering took as a whole is parsed only where a request points into it."""

    def __init__(self, file: ast.File, symbol_table: SymbolTable, problems: list[Problem]) -> None:
        assert symbol_table.module is not None
        self.file, self.source, self.problems = file, file.source, problems
        self.symbol_table, self.module = symbol_table, symbol_table.module
        self._read_rows: set[int] = set()

    def _read(self, within: Placed) -> None:
        # The list grows if a row holds another run.
        for run, frame in self.symbol_table.unread_runs:
            for statement in runs.statements(run, self.source.text, within):
                if statement.start not in self._read_rows:
                    self._read_rows.add(statement.start)
                    self._note(statement, frame)

    def _note(self, statement: ast.Assign, frame: Frame) -> None:
        frame.mention_all(statement)
        for node in ast.walk(statement.value):
            if isinstance(node, ast.Call) and node.operator.start not in self.symbol_table.callees:
                self.symbol_table.call(node, self.resolve(node.operator))
            elif word := ast.word_of(node):  # a const, as an attribute's value
                self.symbol_table.mention_global(ast.Name(node.start, node.end, word, word))

    def occurrences(self, within: Placed | None = None) -> dict[Span, Symbol]:
        self._read(within or Span(0, len(self.source.text)))
        return self.symbol_table.occurrences(within)

    def at(self, offset: int) -> Occurrence | None:
        places = self.occurrences(Span(offset, offset))
        found = max(places, default=None)
        return found and Occurrence(found, places[found])

    def places_of(self, symbol: Symbol) -> list[Span]:
        return sorted(place for place, each in self.occurrences().items() if each == symbol)

    def path_to(self, offset: int) -> list[Any]:
        """The syntax around an offset, outermost first."""
        path = ast.path_to(self.file.items, offset)
        if path and isinstance(path[-1], ast.NodeRun):
            rows = runs.statements(path.pop(), self.source.text, Span(offset, offset))
            path += ast.path_to(list(rows), offset)
        return path

    def _frame_at(self, offset: int) -> Frame | None:
        frames = reversed(self.symbol_table.frames)
        return next((each for each in frames if each.graph.start <= offset <= each.graph.end), None)

    def type_of(self, symbol: Symbol) -> Type:
        if noted := self.symbol_table.types.get(symbol.place.start):
            return noted
        frame = self._frame_at(symbol.place.start)
        return frame.types.get(symbol.name, UNKNOWN) if frame else UNKNOWN

    def untyped_names(self, within: Placed) -> Iterator[tuple[ast.Name, Type]]:
        """The targets and declarations that state no type, each with the inferred one."""
        noted = self.symbol_table.types
        frames = {run.start: each for each in self.symbol_table.frames for run in each.runs}
        for node in ast.walk(self.file.items, within):
            if isinstance(node, (ast.Target, ast.Declaration)) and not node.type:
                yield node.name, noted.get(node.name.start, UNKNOWN)
            elif isinstance(node, ast.NodeRun):
                types = frames[node.start].types if node.start in frames else {}
                for name in runs.targets(node, self.source.text, within):
                    yield name, noted.get(name.start) or types.get(name.value, UNKNOWN)

    def values_at(self, offset: int) -> list[Symbol]:
        frame, values = self._frame_at(offset), dict[str, Symbol]()
        while frame:
            values = {each.name: each for each in frame.own_values()} | values
            frame = frame.outer
        return [each for each in values.values() if each.place.end < offset]

    def resolve(self, operator: ast.Operator) -> callees.Resolved:
        known = self.symbol_table.callees.get(operator.start) if operator.end else None
        with limits.room_to_work:
            return known or callees.resolve(self.module.unit, operator)
