"""Draws problems for a terminal, as JSON and as GitHub annotations."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

from onnxc.diagnostics import Label, Problem, counted, shorten
from onnxc.source import Placed, Source
from onnxc.support import limits

_LINE_WIDTH = 120
_CONTEXT = 40
_COLOURS = {"error": "1;31", "warning": "1;33", "label": "1;34", "help": "1;36", "bold": "1"}
_NO_SOURCE = Source("", "<model>")


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that it cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def render_all(problems: Sequence[Problem], colour: bool = False) -> str:
    """The first problems in full, errors first if some must go, and a count of the rest."""
    shown, rest = list(problems), []
    if len(shown) > limits.SHOWN_DIAGNOSTICS:
        shown.sort(key=lambda problem: not problem.is_error)
        shown, rest = shown[: limits.SHOWN_DIAGNOSTICS], shown[limits.SHOWN_DIAGNOSTICS :]
    parts = [render(problem, colour) for problem in shown]
    if rest:
        errors = sum(problem.is_error for problem in rest)
        counts = ((errors, "more error"), (len(rest) - errors, "more warning"))
        parts.append(f"... and {' and '.join(counted(*each) for each in counts if each[0])}\n")
    return "\n".join(parts)


def render(problem: Problem, colour: bool = False) -> str:
    return "".join(f"{line}\n" for line in _Drawing(problem, colour).lines())


class _Drawing:
    def __init__(self, problem: Problem, colour: bool) -> None:
        self.problem = problem
        self.colour = colour
        self.source = problem.source or _NO_SOURCE
        self.marks = [Label(problem.place, ""), *problem.labels]
        self.margin = max(len(str(self._position(mark)[0])) for mark in self.marks) + 1

    def lines(self) -> Iterator[str]:
        problem = self.problem
        line, column = self.source.position(problem.place.start)
        kind = self._paint(f"{problem.severity}[{problem.code}]", problem.severity)
        message = self._paint(printable(problem.message), "bold")
        yield f"{printable(self.source.name)}:{line}:{column}: {kind}: {message}"
        if self.source.text:
            yield from self._snippets()
        if problem.help:
            yield f"{' ' * self.margin} = {self._paint('help', 'help')}: {printable(problem.help)}"
        if problem.fix and self.source.text:
            yield from self._mended(problem.fix.place, problem.fix.replacement)

    def _position(self, mark: Label) -> tuple[int, int]:
        return (mark.source or self.source).position(mark.place.start)

    def _snippets(self) -> Iterator[str]:
        def in_reading_order(mark: Label) -> tuple[str, int]:
            is_here = mark.source in (None, self.source)
            return "" if is_here else (mark.source or self.source).name, mark.place.start

        last_source, last_row = self.source, ""
        for mark in sorted(self.marks, key=in_reading_order):
            source = mark.source or self.source
            line, column = self._position(mark)
            if source is not last_source:
                yield f"{' ' * self.margin}--> {printable(source.name)}:{line}:{column}"
            before, marked, after = _cut_line(source, mark.place)
            row = self._row(str(line), before + marked + after)
            if row != last_row:
                yield row
            last_source, last_row = source, row
            is_primary = mark is self.marks[0]
            underline = ("^" if is_primary else "-") * max(_width(marked), 1)
            note = f"{underline} {printable(shorten(mark.message, 200))}".rstrip()
            style = self.problem.severity if is_primary else "label"
            yield self._row("", " " * _width(before) + self._paint(note, style))

    def _mended(self, place: Placed, replacement: str) -> Iterator[str]:
        first, last = (self.source.position(offset)[0] for offset in (place.start, place.end))
        if first == last and len(replacement) <= _LINE_WIDTH and "\n" not in replacement:
            before, _, after = _cut_line(self.source, place)
            yield self._row("", before + self._paint(printable(replacement), "help") + after, "+")

    def _row(self, number: str, text: str, bar: str = "|") -> str:
        return f"{self._paint(f'{number:>{self.margin}} {bar}', 'label')} {text}".rstrip()

    def _paint(self, text: str, style: str) -> str:
        return f"\x1b[{_COLOURS[style]}m{text}\x1b[0m" if self.colour and text else text


def _cut_line(source: Source, place: Placed) -> tuple[str, str, str]:
    """The line on which a place starts, as the text before, in and after it."""
    text = source.text
    start, end = source.line_span(source.position(place.start)[0])
    marked_end = max(place.start, min(place.end, end))
    left = right = ""
    if end - start > _LINE_WIDTH:
        marked_end = min(marked_end, place.start + _LINE_WIDTH - _CONTEXT)
        if place.start - start > _CONTEXT:
            left, start = "...", place.start - _CONTEXT
        if end - marked_end > _CONTEXT:
            right, end = "...", marked_end + _CONTEXT
    before, marked, after = (
        printable(part.replace("\t", "    ").rstrip("\r"))
        for part in (
            text[start : place.start],
            text[place.start : marked_end],
            text[marked_end:end],
        )
    )
    return left + before, marked, after + right


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(char) in "WF" for char in text)
    return len(text) + wide - sum(bool(unicodedata.combining(char)) for char in text)


def as_record(problem: Problem) -> dict[str, Any]:
    """The fields that `--format json` prints."""
    source = problem.source or _NO_SOURCE
    labels = [
        {**_range(label.source or source, label.place), "message": label.message}
        for label in problem.labels
    ]
    fix = problem.fix and {
        **_range(source, problem.fix.place),
        "replacement": problem.fix.replacement,
    }
    return {
        **_range(source, problem.place),
        "severity": problem.severity,
        "code": problem.code,
        "message": problem.message,
        "help": problem.help,
        "labels": labels,
        "fix": fix,
    }


def _range(source: Source, place: Placed) -> dict[str, Any]:
    numbers = (*source.position(place.start), *source.position(place.end))
    keys = ("line", "column", "end_line", "end_column")
    return {"file": source.name, **dict(zip(keys, numbers, strict=True))}


def as_annotation(problem: Problem) -> str:
    """A GitHub workflow command."""
    record = as_record(problem)
    settings = {"file": record["file"], "line": record["line"], "endLine": record["end_line"]}
    if record["line"] == record["end_line"]:  # GitHub takes columns on a single line only
        settings |= {"col": record["column"], "endColumn": record["end_column"]}
    settings["title"] = problem.code
    joined = ",".join(
        f"{key}={_annotation_text(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in settings.items()
    )
    help_line = f"%0Ahelp: {_annotation_text(problem.help)}" if problem.help else ""
    return f"::{problem.severity} {joined}::{_annotation_text(problem.message)}{help_line}"


def _annotation_text(text: str) -> str:
    return printable(text).replace("%", "%25")
