"""Every name in a text, tied to what it stands for."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator
from typing import NamedTuple

from onnxc import limits
from onnxc.ir.types import UNKNOWN, Type
from onnxc.jobs import compiling
from onnxc.lower import callees
from onnxc.lower.callees import Callee
from onnxc.lower.context import Unit
from onnxc.lower.modules import alias_of
from onnxc.lower.options import Notes, Options
from onnxc.operators.registry import canonical_domain
from onnxc.source import Placed, Source, Span
from onnxc.syntax import ast
from onnxc.syntax.parser import parse


class Symbol(NamedTuple):
    """`kind` is "value", "attribute", "function" or "file"; `place` is where it is defined."""

    kind: str
    name: str
    source: Source
    place: Span


class Occurrence(NamedTuple):
    place: Span
    symbol: Symbol


Names = ChainMap[str, Symbol]


def span_of(place: Placed) -> Span:
    return Span(place.start, place.end)


class Index:
    def __init__(self, source: Source, options: Options) -> None:
        self.source, self.notes = source, Notes()
        self.occurrences: list[Occurrence] = []
        self.scopes: list[tuple[ast.Graph, Names]] = []
        with limits.room_to_work:
            self.file = parse(source, shortcuts=False)
            compiling.lower(self.file, options._replace(notes=self.notes, keeps_references=True))
            assert self.notes.module is not None
            self.module = self.notes.module
            for item in self.file.items:
                self._item(item)

    def at(self, offset: int) -> Occurrence | None:
        touching = (
            each for each in self.occurrences if each.place.start <= offset <= each.place.end
        )
        return max(touching, key=lambda each: each.place.start, default=None)

    def places_of(self, symbol: Symbol) -> list[Span]:
        return sorted({each.place for each in self.occurrences if each.symbol == symbol})

    def type_of(self, symbol: Symbol) -> Type:
        return self.notes.types.get(symbol.place.start, UNKNOWN)

    def values_at(self, offset: int) -> list[Symbol]:
        around = [names for graph, names in self.scopes if graph.start <= offset <= graph.end]
        return [each for each in around[-1].values() if each.place.end < offset] if around else []

    def resolve(self, operator: ast.Operator) -> Callee:
        known = self.notes.callees.get(operator.start) if operator.end else None
        with limits.room_to_work:
            return known or callees.resolve(
                Unit(self.module.compilation, self.module, arguments={}), operator
            )

    def definition_of(self, callee: Callee) -> tuple[ast.File, ast.Graph | ast.Extern] | None:
        if callee.function:
            return callee.function.module.file, callee.function.graph
        signature = callee.signature
        if signature and signature.origin == "extern":
            for module in (self.module, *self.module.libraries.values()):
                if found := module.extern_places.get(
                    (canonical_domain(signature.domain), signature.name)
                ):
                    return found[0].file, found[1]
        return None

    def _note(self, place: Placed, symbol: Symbol | None) -> None:
        if symbol and place.end > place.start:
            self.occurrences.append(Occurrence(span_of(place), symbol))

    def _file_symbol(self, alias: str) -> Symbol | None:
        path = self.notes.imports.get(alias)
        return Symbol("file", alias, Source("", path), Span(0, 0)) if path else None

    def _item(self, item: ast.Item) -> None:
        if isinstance(item, (ast.Graph, ast.Extern)):
            function = _function_symbol(self.source, item)
            attributes = _attribute_symbols(self.source, item)
            for symbol in (function, *attributes.values()):
                self._note(symbol.place, symbol)
            if isinstance(item, ast.Graph):
                self._graph(item, ChainMap(), attributes)
        elif isinstance(item, ast.Import):
            self._note(item, self._file_symbol(alias_of(item)))
        elif isinstance(item, ast.Test) and self.module.main:
            names = {
                each.value: _value(self.source, each)
                for each in reversed(list(_defined(self.module.main)))
            }
            for binding in (*item.inputs.items, *item.outputs.items):
                self._note(binding.name, names.get(binding.name.value))

    def _graph(self, graph: ast.Graph, outer: Names, attributes: dict[str, Symbol]) -> None:
        names = outer.new_child(
            {each.value: _value(self.source, each) for each in reversed(list(_defined(graph)))}
        )
        self.scopes.append((graph, names))
        for group in (graph.inputs, graph.outputs, graph.locals):
            for declaration in ast.declarations_of(group):
                self._note(declaration.name, names.get(declaration.name.value))
        for statement in graph.body.items:
            if isinstance(statement, ast.Assign):
                for part in (*(target.name for target in statement.targets), statement.value):
                    self._within(part, names, attributes)

    def _within(self, node: object, names: Names, attributes: dict[str, Symbol]) -> None:
        if isinstance(node, ast.Name):
            self._note(node, names.get(node.value))
        elif isinstance(node, ast.Reference):
            self._note(node.name, attributes.get(node.name.value))
        elif isinstance(node, ast.Graph):
            self._graph(node, names, attributes)
        elif isinstance(node, ast.Call):
            self._call(node)
            given = [each.value for each in ast.items_of(node.attributes)]
            self._within([*node.arguments.items, *given], names, attributes)
        elif isinstance(node, (list, tuple)) and not isinstance(node, (ast.Tensor, ast.Message)):
            for part in node:
                self._within(part, names, attributes)

    def _call(self, call: ast.Call) -> None:
        operator, callee = call.operator, self.notes.callees.get(call.operator.start)
        if callee and callee.model:
            self._note(operator, self._file_symbol(operator.name))
        elif callee and (found := self.definition_of(callee)):
            self._note(_name_place(operator), _function_symbol(found[0].source, found[1]))
            known = _attribute_symbols(found[0].source, found[1])
            for attribute in ast.items_of(call.attributes):
                self._note(attribute.name, known.get(attribute.name.value))


def _defined(graph: ast.Graph) -> Iterator[ast.Name]:
    names = [each.name for each in ast.declarations_of(graph.inputs)]
    names += [each.name for each in ast.initializers_of(graph.locals)]
    for statement in graph.body.items:
        if isinstance(statement, ast.Assign):
            names += [target.name for target in statement.targets]
        elif isinstance(statement, ast.Broken):
            names += [
                ast.Name(statement.end, statement.end, each, each) for each in statement.names
            ]
    return (name for name in names if name.value)


def _value(source: Source, name: ast.Name) -> Symbol:
    return Symbol("value", name.value, source, span_of(name))


def _name_place(operator: ast.Operator) -> Span:
    text = operator.text.rpartition(":")[0] if operator.overload is not None else operator.text
    length = len(operator.name) + 2 * text.endswith('"')
    end = operator.end - (len(operator.text) - len(text))
    return Span(end - length, end)


def _function_symbol(source: Source, item: ast.Graph | ast.Extern) -> Symbol:
    if isinstance(item, ast.Extern):
        return Symbol("function", item.operator.name, source, _name_place(item.operator))
    return Symbol("function", item.name.value, source, span_of(item.name))


def _attribute_symbols(source: Source, item: ast.Graph | ast.Extern) -> dict[str, Symbol]:
    names = (each.name for each in ast.items_of(item.attributes))
    return {name.value: Symbol("attribute", name.value, source, span_of(name)) for name in names}
