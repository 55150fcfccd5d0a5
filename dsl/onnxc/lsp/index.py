"""Looks up what the compiler has noted of a text's names."""

from __future__ import annotations

from onnxc import limits
from onnxc.driver import compiling
from onnxc.ir.types import UNKNOWN, Type
from onnxc.lower import callees
from onnxc.lower.notes import Notes, Occurrence, Symbol
from onnxc.lower.options import Options
from onnxc.source import Source, Span
from onnxc.syntax import ast
from onnxc.syntax.parser import parse


class Index:
    def __init__(self, source: Source, options: Options) -> None:
        self.source, self.notes = source, Notes(source)
        with limits.room_to_work:
            self.file = parse(source, shortcuts=False)
            compiling.lower(self.file, options._replace(notes=self.notes, keeps_references=True))
        assert self.notes.module is not None
        self.module = self.notes.module

    def at(self, offset: int) -> Occurrence | None:
        places = self.notes.occurrences
        found = max((each for each in places if each.start <= offset <= each.end), default=None)
        return found and Occurrence(found, places[found])

    def places_of(self, symbol: Symbol) -> list[Span]:
        return sorted(place for place, each in self.notes.occurrences.items() if each == symbol)

    def type_of(self, symbol: Symbol) -> Type:
        return self.notes.types.get(symbol.place.start, UNKNOWN)

    def values_at(self, offset: int) -> list[Symbol]:
        around = [
            each for each in self.notes.frames if each.graph.start <= offset <= each.graph.end
        ]
        return (
            [each for each in around[-1].names.values() if each.place.end < offset]
            if around
            else []
        )

    def resolve(self, operator: ast.Operator) -> callees.Resolved:
        known = self.notes.callees.get(operator.start) if operator.end else None
        with limits.room_to_work:
            return known or callees.resolve(self.module.unit, operator)
