"""Where a graph defines and declares each name. Only a diagnostic asks, so it is found lazily."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from onnxc.syntax import ast, plain_nodes
from onnxc.syntax.parser import parse_row

_Row = tuple[ast.PlainNodes, int]


class Definitions:
    def __init__(self, graph: ast.Graph | None, text: str) -> None:
        self._graph = graph
        self._text = text
        self._bounds: dict[int, list[int]] = {}

    def row(self, run: ast.PlainNodes, index: int) -> ast.Assign:
        """One node of a plain run, parsed in full."""
        if run.start not in self._bounds:
            self._bounds[run.start] = plain_nodes.row_bounds(run, self._text)
        return parse_row(self._text, *self._bounds[run.start][index : index + 2])

    def find(self, name: str) -> tuple[str, ast.Name] | None:
        """The first definition, and whether it is an "input", an "initializer" or a "value"."""
        kind, found = self._first.get(name, ("", None))
        if found is None or isinstance(found, ast.Name):
            return found and (kind, found)
        return kind, next(each.name for each in self.row(*found).targets if each.name.value == name)

    def declaration_of(self, name: str) -> ast.Declaration | None:
        return self._declarations.get(name)

    def label(self, name: str) -> ast.Name | None:
        found = self._labels.get(name)
        return found if found is None or isinstance(found, ast.Name) else self.row(*found).label

    @cached_property
    def _declarations(self) -> dict[str, ast.Declaration]:
        graph = self._graph
        groups = (graph.inputs, graph.locals, graph.outputs) if graph else ()
        typed = (each for group in groups for each in ast.declarations_of(group) if each.type)
        return {each.name.value: each for each in typed}

    @cached_property
    def _first(self) -> dict[str, tuple[str, ast.Name | _Row]]:
        return {name: (kind, found) for name, kind, found in reversed(list(self._in_order()))}

    def _in_order(self) -> Iterator[tuple[str, str, ast.Name | _Row]]:
        if self._graph is None:
            return
        for each in ast.declarations_of(self._graph.inputs):
            yield each.name.value, "input", each.name
        for each in ast.initializers_of(self._graph.locals):
            yield each.name.value, "initializer", each.name
        for statement in self._graph.body.items:
            if isinstance(statement, ast.Assign):
                yield from ((each.name.value, "value", each.name) for each in statement.targets)
            elif isinstance(statement, ast.PlainNodes):
                for index, names in enumerate(plain_nodes.bare_names(statement.outputs)):
                    yield from ((name, "value", (statement, index)) for name in names.split(","))

    @cached_property
    def _labels(self) -> dict[str, ast.Name | _Row]:
        labels: dict[str, ast.Name | _Row] = {}
        for statement in self._graph.body.items if self._graph else ():
            if isinstance(statement, ast.Assign) and statement.label:
                labels.setdefault(statement.label.value, statement.label)
            elif isinstance(statement, ast.PlainNodes):
                for index, label in enumerate(plain_nodes.bare_names(statement.labels)):
                    labels.setdefault(label, (statement, index))
        return labels
