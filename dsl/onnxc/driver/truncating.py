"""The upgrade of constants: in format 1, `7 / 2` was 3 among integers and 3.5 among floats.

The error that a fraction now causes may lie far from the division. So each place that gives a
fraction is made to truncate, and then each that the text can do without is restored.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator

from onnxc.checker.messages.division_errors import slash_after
from onnxc.lower.state.symbol_table import SymbolTable
from onnxc.source import Source, Span
from onnxc.syntax import ast
from onnxc.syntax.parser import parse
from onnxc.tensors.elements import BY_NUMBER


def truncations(
    symbol_table: SymbolTable, errors: int, count_errors: Callable[[str], int]
) -> str | None:
    """The new text, if it has fewer errors."""
    if not symbol_table.fractions or symbol_table.module is None:
        return None
    text = _Text(symbol_table, symbol_table.module.consts.items)
    chosen = {each for each in text.places() if not parse(Source(text.rewritten({each}))).problems}
    chosen -= {each for each in chosen if _serves_floats_too(symbol_table, each)}
    fewest = count_errors(text.rewritten(chosen))
    for place in sorted(chosen):
        if (count := count_errors(text.rewritten(chosen - {place}))) <= fewest:
            chosen, fewest = chosen - {place}, count
    return text.rewritten(text.at_definitions(chosen)) if fewest < errors else None


def _serves_floats_too(symbol_table: SymbolTable, place: Span) -> bool:
    """In a def, one text may have been 3 at one call and 3.5 at another. No rewrite keeps both."""
    return any(
        _contains(constant, place) and any(BY_NUMBER[each].kind == "float" for each in elements)
        for constant, elements in symbol_table.constants_in_defs
    )


def _contains(outer: Span, inner: Span) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end


class _Text:
    """A place is a division that leaves a fraction, or a use of a const that is made with one."""

    def __init__(self, symbol_table: SymbolTable, consts: dict[str, ast.Const]) -> None:
        self._source = symbol_table.source
        self._definitions = {
            name: Span(each.value.start, each.value.end) for name, each in consts.items()
        }
        self._divisions = {
            Span(dividend.start, divisor.end): (dividend, divisor, is_negative)
            for (dividend, divisor), is_negative in symbol_table.fractions.items()
        }
        uses = {
            place: symbol.name
            for place, symbol in symbol_table.occurrences().items()
            if symbol.kind == "const" and place != symbol.place
        }
        self._uses: dict[Span, str] = {}
        while more := {
            place: name
            for place, name in uses.items()
            if place not in self._uses and any(self._within(self._definitions[name]))
        }:
            self._uses |= more

    def _within(self, outer: Span) -> Iterator[Span]:
        return (each for each in (*self._divisions, *self._uses) if _contains(outer, each))

    def places(self) -> set[Span]:
        """A const's own definition serves all its uses, of which some may want the fraction."""
        inner = {each for span in self._definitions.values() for each in self._within(span)}
        return {*self._divisions, *self._uses} - inner

    def at_definitions(self, chosen: set[Span]) -> set[Span]:
        """Where every use of a const is chosen, its definition changes in their place."""
        for _ in self._definitions:
            for name, definition in self._definitions.items():
                uses = {place for place, each in self._uses.items() if each == name}
                if uses and uses <= chosen:
                    chosen = chosen - uses | set(self._within(definition))
        return chosen

    def rewritten(self, chosen: Collection[Span], part: Span | None = None) -> str:
        part = part or Span(0, len(self._source.text))
        pieces, done = [], part.start
        for place in sorted(chosen, key=lambda each: (each.start, -each.end)):
            if _contains(Span(done, part.end), place):
                pieces += [self._source.text[done : place.start], self._truncated(place, chosen)]
                done = place.end
        return "".join([*pieces, self._source.text[done : part.end]])

    def _truncated(self, place: Span, chosen: Collection[Span]) -> str:
        if place in self._uses:
            definition = self._definitions[self._uses[place]]
            return f"({self.rewritten(list(self._within(definition)), definition)})"
        dividend, divisor, is_negative = self._divisions[place]
        a, b = (self.rewritten(chosen, each) for each in (dividend, divisor))
        slash, text = slash_after(self._source, dividend.end), self._source.text
        gap = text[dividend.end : slash.start].rstrip(" ") + text[slash.end : divisor.start]
        if is_negative:  # `//` rounds down, and not toward zero
            return f"({a} //{gap}{b} + ({a} % {b} != 0) * ({a} * {b} < 0))"
        return f"{a} //{gap}{b}"
