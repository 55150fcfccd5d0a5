"""Where each node of a model stands in its readable text.

The printer keeps no places. So each expression is printed alone and looked for in the text, in the
order in which it was written, with white space left out on both sides.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate

from onnxc.decompile.repeats import Group
from onnxc.ir.graph import Node
from onnxc.source import Nest, Span
from onnxc.support.records import NamedTuple
from onnxc.syntax import ast
from onnxc.syntax.printer import print_expression


class Mark(NamedTuple):
    """What was written for a unit. `inner` are the operands that were written in their place."""

    unit: Group
    syntax: ast.Expression | ast.If | ast.For
    inner: Sequence[Mark] = ()
    is_call: bool = False


class Written(NamedTuple):
    """The marks of one body. A def's `rows` have each of its units in each of its `calls`."""

    marks: Sequence[Mark]
    calls: Sequence[Group] = ()
    rows: Mapping[Group, Sequence[Group]] = {}


def places_in(text: str, items: Sequence[ast.Item], bodies: Sequence[Written]) -> dict[Node, Nest]:
    """A node that the text does not spell, such as a size that is written by its name, has none."""
    finder, builder = _Finder(text), _Builder()
    waiting = {id(mark.syntax): (mark, body) for body in bodies for mark in body.marks}
    spans: dict[int, Span] = {}
    cursor = 0
    for syntax in ast.walk(items):
        if id(syntax) in waiting and id(syntax) not in spans:
            mark, body = waiting.pop(id(syntax))
            cursor = finder.locate(mark, cursor, spans)
            builder.add(mark, body, spans)
    return builder.finished()


def _words_of(syntax: ast.Expression | ast.If | ast.For) -> str:
    """Of a block, only what opens it."""
    if isinstance(syntax, ast.If):
        return f"if{_words_of(syntax.condition)}"
    if isinstance(syntax, ast.For):
        return f"for{syntax.target.text}in" if syntax.target else "while"
    return "".join(print_expression(syntax).split())


class _Finder:
    def __init__(self, text: str) -> None:
        words = list(re.finditer(r"\S+", text))
        self._dense = "".join(each[0] for each in words)
        self._starts = [each.start() for each in words]
        self._dense_starts = list(accumulate((len(each[0]) for each in words), initial=0))

    def _offset(self, dense: int) -> int:
        word = bisect_right(self._dense_starts, dense) - 1
        return self._starts[word] + dense - self._dense_starts[word]

    def locate(
        self, mark: Mark, cursor: int, spans: dict[int, Span], end: int | None = None
    ) -> int:
        """Adds the spans of a mark and of those within it. Gives where the next one may start."""
        words = _words_of(mark.syntax)
        start = self._dense.find(words, cursor, end)
        if start < 0:
            return cursor
        end = start + len(words)
        spans[id(mark.syntax)] = Span(self._offset(start), self._offset(end - 1) + 1)
        for inner in mark.inner:
            self.locate(inner, start, spans, end)
        return start + 1 if mark.unit.root.blocks else end


class _Builder:
    def __init__(self) -> None:
        self._nodes: dict[Node, Nest] = {}
        self._calls: dict[Group, Nest] = {}
        self._in_calls: list[tuple[Nest, Group]] = []

    def add(self, mark: Mark, body: Written, spans: Mapping[int, Span]) -> None:
        for number in range(len(body.calls) or 1):
            nest = self._nest(mark, body, number, spans, None)
            if nest and body.calls:
                self._in_calls.append((nest, body.calls[number]))

    def _nest(
        self, mark: Mark, body: Written, number: int, spans: Mapping[int, Span], outer: Nest | None
    ) -> Nest | None:
        span = spans.get(id(mark.syntax))
        if span is None:
            return None
        nest = Nest(span, outer)
        unit = body.rows[mark.unit][number] if mark.unit in body.rows else mark.unit
        if mark.is_call:
            self._calls[unit] = nest
        elif unit.parts:  # a `static for`, whose mark is on the call of each turn
            self._calls |= {turn: Nest(span, nest) for turn in unit.parts}
        elif unit.root.node:
            self._nodes[unit.root.node] = nest
        for inner in mark.inner:
            self._nest(inner, body, number, spans, nest)
        return nest

    def finished(self) -> dict[Node, Nest]:
        for nest, call in self._in_calls:
            nest.outer = self._calls.get(call)
        return self._nodes
