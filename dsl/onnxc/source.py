"""A named text, and places in it."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable
from typing import Protocol

from onnxc.support.records import NamedTuple


class Placed(Protocol):
    """Anything that covers the characters from `start` up to `end`, such as an AST node."""

    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...


class Span(NamedTuple):
    start: int
    end: int


class Nest:
    """A span, in one use of it. `outer` is the expression, the call or the turn that it is in."""

    __slots__ = ("outer", "span")

    def __init__(self, span: Span, outer: Nest | None) -> None:
        self.span, self.outer = span, outer


class Source:
    """Text with the name that diagnostics give it, and the folder that its paths start from."""

    __slots__ = ("_line_starts", "folder", "name", "text")

    def __init__(self, text: str, name: str = "<string>", folder: str = ".") -> None:
        self.text = text
        self.name = name
        self.folder = folder
        self._line_starts: list[int] = []

    @property
    def line_starts(self) -> list[int]:
        if not self._line_starts:
            self._line_starts = [0, *(found.end() for found in re.finditer("\n", self.text))]
        return self._line_starts

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column of an offset, both from 1."""
        line = bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1

    def line_span(self, line: int) -> Span:
        """Where a line lies, without its line break."""
        starts = self.line_starts
        end = starts[line] - 1 if line < len(starts) else len(self.text)
        return Span(starts[line - 1], end)

    def excerpt(self, place: Placed) -> str:
        return self.text[place.start : place.end]

    def one_line(self, place: Placed) -> str:
        """An excerpt for a message, with each run of white space as one space."""
        return " ".join(self.excerpt(place).split())


class LateSource(Source):
    """A text that is made only if it is looked at."""

    __slots__ = ("_make", "_text")

    def __init__(self, make: Callable[[], str], name: str, folder: str) -> None:
        self.name, self.folder, self._line_starts = name, folder, []
        self._make = make
        self._text: str | None = None

    @property
    def text(self) -> str:  # type: ignore[override]
        if self._text is None:
            self._text = self._make()
        return self._text
