"""What lowering learns of each name in the main file, for editors and for `--upgrade`.

The fast paths do not look at each name. They leave their runs here, to be read when one is asked
for.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from onnxc.checker.context import Unit
from onnxc.ir.types import Type
from onnxc.lower.state.bindings import Const, Static, leaves
from onnxc.source import Placed, Source, Span
from onnxc.support.records import NamedTuple
from onnxc.syntax import ast, runs
from onnxc.syntax.columns import bare_names
from onnxc.tensors.trees import Tree

if TYPE_CHECKING:
    from onnxc.lower.state.callees import Resolved
    from onnxc.lower.toplevel.modules import Module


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


class SymbolTable:
    """Types and callees are noted by the offset of a name."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.module: Module | None = None
        self.types: dict[int, Type] = {}
        self.callees: dict[int, Resolved] = {}
        self.imports: dict[str, str] = {}
        # The symbols that are known at once, and the uses that are tied to one later.
        self.noted: dict[Span, Symbol] = {}
        self.mentions: list[tuple[ast.Name, Frame | None]] = []
        self.unread_runs: list[tuple[ast.NodeRun, Frame]] = []
        self.frames: list[Frame] = []
        # By the place of a const's name, and of a path into weights or a parameter that takes one.
        self.consts: dict[Span, Const | None] = {}
        self.weights: dict[Span, Tree] = {}
        # The dividend and the divisor of each constant's `/` that left a fraction, and whether one
        # was negative. Format 1 truncated these among integers.
        self.fractions: dict[tuple[Span, Span], bool] = {}
        self.constants_in_defs: list[tuple[Span, set[int]]] = []
        self.globals: dict[str, Symbol] = {}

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
        self.mentions.append((name, None))

    def occurrences(self, within: Placed | None = None) -> dict[Span, Symbol]:
        """All that have been read, or those of them that touch a place."""
        found: dict[Span, Symbol] = {}
        for name, frame in self.mentions:
            if name.end > name.start and (within is None or runs.touches(name, within)):
                symbol = (frame and frame.look_up(name.value)) or self.globals.get(name.value)
                if symbol:
                    found.setdefault(_span(name), symbol)
        noted = self.noted.items()
        return found | {
            at: each for at, each in noted if within is None or runs.touches(at, within)
        }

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
            self.noted.setdefault(_span(place), symbol)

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
    """The names of one graph. `types` are its values', once it has been lowered."""

    def __init__(self, symbol_table: SymbolTable, graph: Placed, outer: Frame | None) -> None:
        self._table, self.graph, self.outer = symbol_table, graph, outer
        self.types: Mapping[str, Type] = {}
        self.runs: list[ast.NodeRun] = []
        self._defined: dict[str, Symbol] = {}
        self._attributes: dict[str, Symbol] = outer._attributes if outer else {}
        if outer is None and isinstance(graph, ast.Graph):
            self._attributes = _attributes(symbol_table.source, graph)

    def define(self, name: ast.Name, type: Type, is_new: bool = True) -> None:
        """A name that is assigned again stays the same symbol."""
        if name.value:
            if is_new:
                self._defined.setdefault(name.value, self._symbol(name))
            self._table.types.setdefault(name.start, type)
            self.mention(name)

    def define_run(self, run: ast.NodeRun) -> None:
        self.runs.append(run)
        self._table.unread_runs.append((run, self))

    def _symbol(self, name: ast.Name) -> Symbol:
        return Symbol("value", name.value, self._table.source, _span(name))

    @cached_property
    def _first_runs(self) -> dict[str, int]:
        columns = [",".join(bare_names(run.outputs)).split(",") for run in self.runs]
        return {name: at for at in reversed(range(len(columns))) for name in columns[at] if name}

    def _read_targets(self, at: int) -> None:
        run = self.runs[at]
        for name in runs.targets(run, self._table.source.text, run):
            if self._first_runs.get(name.value) == at:
                del self._first_runs[name.value]
                known = self._defined.get(name.value)
                if known is None or known.place.start > name.start:
                    self._defined[name.value] = self._symbol(name)

    def look_up(self, name: str) -> Symbol | None:
        """Only once lowering is over, since a use may come before its value."""
        if name in self._first_runs:
            self._read_targets(self._first_runs[name])
        return self._defined.get(name) or (self.outer.look_up(name) if self.outer else None)

    def own_values(self) -> list[Symbol]:
        for at in sorted(set(self._first_runs.values())):
            self._read_targets(at)
        return sorted(self._defined.values(), key=lambda each: each.place)

    def mention(self, name: ast.Name) -> None:
        self._table.mentions.append((name, self))

    def mention_word(self, word: str, within: Placed) -> None:
        """For a size, which the tree holds only as its spelling."""
        for found in re.compile(rf"\b{word}\b").finditer(
            self._table.source.text, within.start, within.end
        ):
            self.mention(ast.Name(*found.span(), word, word))

    def refer(self, reference: ast.Reference) -> None:
        self._table.note(reference.name, self._attributes.get(reference.name.value))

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
        elif isinstance(node, ast.NodeRun):
            self._table.unread_runs.append((node, self))
        elif isinstance(node, ast.DeclarationRun):
            self.mention_all(node.expand())
        elif isinstance(node, ast.Assign):
            self.mention_all([node.targets, node.value])
        elif isinstance(node, (list, tuple)) and not isinstance(node, (ast.Tensor, ast.Message)):
            for part in node:
                self.mention_all(part)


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
