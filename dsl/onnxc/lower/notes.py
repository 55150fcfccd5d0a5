"""What lowering learns of each name in the main file, for editors."""

from __future__ import annotations

import re
from collections import ChainMap
from typing import TYPE_CHECKING

from onnxc.checker.context import Unit
from onnxc.ir.types import Type
from onnxc.lower.arithmetic import leaves
from onnxc.lower.bindings import Const, Static
from onnxc.records import NamedTuple
from onnxc.source import Placed, Source, Span
from onnxc.syntax import ast
from onnxc.tensors.trees import Tree

if TYPE_CHECKING:
    from onnxc.lower.callees import Resolved
    from onnxc.lower.modules import Module


class Symbol(NamedTuple):
    """`kind` is "value", "const", "weights", "attribute", "function" or "file"."""

    kind: str
    name: str
    source: Source
    place: Span


class Occurrence(NamedTuple):
    place: Span
    symbol: Symbol


def _span(place: Placed) -> Span:
    return Span(place.start, place.end)


class Notes:
    """Types and callees are noted by the offset of a name."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.module: Module | None = None
        self.types: dict[int, Type] = {}
        self.callees: dict[int, Resolved] = {}
        self.imports: dict[str, str] = {}
        self.occurrences: dict[Span, Symbol] = {}
        self.frames: list[Frame] = []
        # By the place of a const's name, and of a path into weights or a parameter that takes one.
        self.consts: dict[Span, Const | None] = {}
        self.weights: dict[Span, Tree] = {}
        # The dividend and the divisor of each constant's `/` that left a fraction, and whether one
        # was negative. Format 1 truncated these among integers.
        self.fractions: dict[tuple[Span, Span], bool] = {}
        self.constants_in_defs: list[tuple[Span, set[int]]] = []
        self.globals: dict[str, Symbol] = {}
        self._global_mentions: list[ast.Name] = []

    def const(self, item: ast.Const, value: Const | None) -> None:
        self.consts[_span(item.name)] = value
        self._global("const", item.name)

    def tree(self, item: ast.Import, alias: str, tree: Tree) -> None:
        self.weights[_span(item)] = tree
        self._global("weights", item.alias or item.target._replace(value=alias))

    def _global(self, kind: str, name: ast.Name) -> None:
        self.globals[name.value] = Symbol(kind, name.value, self.source, _span(name))
        self.mention_global(name)

    def mention_global(self, name: ast.Name) -> None:
        self._global_mentions.append(name)

    def finish(self) -> None:
        for name in self._global_mentions:
            self.note(name, self.globals.get(name.value))

    def weight(self, source: Source, place: Placed, tree: object) -> None:
        if source is self.source and isinstance(tree, Tree):
            self.weights.setdefault(_span(place), tree)

    def quotient(self, source: Source, dividend: Placed, divisor: Placed, value: Static) -> None:
        fractions = [each for each in leaves(value) if isinstance(each, float)]
        if fractions and source is self.source:
            key = _span(dividend), _span(divisor)
            self.fractions[key] = self.fractions.get(key, False) or min(fractions) < 0

    def constant_in_def(self, unit: Unit, place: Placed, element: int) -> None:
        """With no element, it takes whatever types the calls bring."""
        if unit.source is self.source:
            elements = {element} if element or not unit.function else unit.function.doubles_cast_to
            self.constants_in_defs.append((_span(place), elements))

    def frame(self, graph: Placed, outer: Frame | None) -> Frame:
        self.frames.append(frame := Frame(self, graph, outer))
        return frame

    def note(self, place: Placed, symbol: Symbol | None) -> None:
        if symbol and place.end > place.start:
            self.occurrences.setdefault(_span(place), symbol)

    def definition(self, item: ast.Graph | ast.Extern) -> None:
        symbols = _function(self.source, item), *_attributes(self.source, item).values()
        for symbol in symbols:
            self.note(symbol.place, symbol)

    def imported(self, item: ast.Import, alias: str, path: str) -> None:
        self.imports[alias] = path
        self.note(item, self._file(alias))

    def _file(self, alias: str) -> Symbol | None:
        path = self.imports.get(alias)
        return Symbol("file", alias, Source("", path), Span(0, 0)) if path else None

    def call(self, call: ast.Call, resolved: Resolved) -> None:
        operator = call.operator
        self.callees[operator.start] = resolved
        if resolved.model:
            self.note(operator, self._file(operator.name))
        elif resolved.definition:
            file, item = resolved.definition
            self.note(_name_place(operator), _function(file.source, item))
            known = _attributes(file.source, item)
            for attribute in ast.items_of(call.attributes):
                self.note(attribute.name, known.get(attribute.name.value))


class Frame:
    """The names of one graph. A use is tied to its value at the end, as it may come too early."""

    def __init__(self, notes: Notes, graph: Placed, outer: Frame | None) -> None:
        self._notes, self.graph, self._outer = notes, graph, outer
        self.names: ChainMap[str, Symbol] = outer.names.new_child() if outer else ChainMap()
        self._attributes: dict[str, Symbol] = outer._attributes if outer else {}
        if outer is None and isinstance(graph, ast.Graph):
            self._attributes = _attributes(notes.source, graph)
        self._mentions: list[ast.Name] = []

    def define(self, name: ast.Name, type: Type, is_new: bool = True) -> None:
        """A name that is assigned again stays the same symbol."""
        if name.value:
            symbol = Symbol("value", name.value, self._notes.source, _span(name))
            if is_new:
                self.names.maps[0].setdefault(name.value, symbol)
            self._notes.types.setdefault(name.start, type)
            self.mention(name)

    def mention(self, name: ast.Name) -> None:
        self._mentions.append(name)

    def mention_word(self, word: str, within: Placed) -> None:
        """For a size, which the tree holds only as its spelling."""
        for found in re.compile(rf"\b{word}\b").finditer(
            self._notes.source.text, within.start, within.end
        ):
            self.mention(ast.Name(*found.span(), word, word))

    def refer(self, reference: ast.Reference) -> None:
        self._notes.note(reference.name, self._attributes.get(reference.name.value))

    def mention_all(self, node: object) -> None:
        """For what is not lowered, whose names must still be found and renamed."""
        if isinstance(node, ast.Name):
            self.mention(node)
        elif isinstance(node, ast.Reference):
            self.refer(node)
        elif isinstance(node, (ast.Attribute, ast.NamedOperand)):
            self.mention_all(node.value)
        elif isinstance(node, ast.Member):
            self.mention_all(node.base)
        elif isinstance(node, ast.Assign):
            self.mention_all([node.targets, node.value])
        elif isinstance(node, (list, tuple)) and not isinstance(node, (ast.Tensor, ast.Message)):
            for part in node:
                self.mention_all(part)

    def close(self) -> None:
        for name in self._mentions:
            if symbol := self.names.maps[0].get(name.value):
                self._notes.note(name, symbol)
            elif self._outer:
                self._outer.mention(name)
            else:
                self._notes.mention_global(name)
        self._mentions.clear()


def _name_place(operator: ast.Operator) -> Span:
    text = operator.text.rpartition(":")[0] if operator.overload is not None else operator.text
    length = len(operator.name) + 2 * text.endswith('"')
    end = operator.end - (len(operator.text) - len(text))
    return Span(end - length, end)


def _function(source: Source, item: ast.Graph | ast.Extern) -> Symbol:
    if isinstance(item, ast.Extern):
        return Symbol("function", item.operator.name, source, _name_place(item.operator))
    return Symbol("function", item.name.value, source, _span(item.name))


def _attributes(source: Source, item: ast.Graph | ast.Extern) -> dict[str, Symbol]:
    names = (each.name for each in ast.items_of(item.attributes))
    return {name.value: Symbol("attribute", name.value, source, _span(name)) for name in names}
