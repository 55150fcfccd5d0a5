"""Hands a file's comments to the printer, each once, as it walks the tree in source order."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Sequence

from onnxc.source import Placed, Span


class Comments:
    def __init__(self, text: str, spans: Sequence[Span]) -> None:
        self._text = text
        self._pending = list(reversed(spans))
        self._blank_lines = [found.start() for found in re.finditer(r"\n[^\S\n]*+(?=\n)", text)]
        self.are_absent = not spans and not self._blank_lines

    def any_before(self, offset: int) -> bool:
        return bool(self._pending) and self._pending[-1].start < offset

    def is_bare(self, place: Placed) -> bool:
        """Whether a list has neither comments nor blank lines in it."""
        if self._pending and self._pending[-1].start < place.end:
            return False
        blanks = self._blank_lines
        return not blanks or bisect_left(blanks, place.start) == bisect_left(blanks, place.end)

    def leading(self, previous_end: int | None, start: int, is_last: bool = False) -> list[str]:
        """The comments before `start`, with "" for each blank line worth keeping."""
        lines = []
        while self.any_before(start):
            comment = self._pending[-1]
            if previous_end is not None and self._has_blank_line(previous_end, comment.start):
                lines.append("")
            lines.append(self._take())
            previous_end = comment.end
        if not is_last and previous_end is not None and self._has_blank_line(previous_end, start):
            lines.append("")
        return lines

    def inside(self, end: int) -> list[str]:
        """Comments within an item that no list of its own had a place for."""
        lines = []
        while self.any_before(end):
            lines.append(self._take())
        return lines

    def trailing(self, end: int, next_start: int, is_last: bool = False) -> str:
        """The comment on the line where an item ends, unless another item comes between."""
        gap = self._text[end : self._pending[-1].start] if self.any_before(next_start) else "\n"
        if "\n" in gap:
            return ""
        # A list's last comma is not printed, and without it `//` would divide.
        return re.sub("^//", "#", self._take()) if is_last and "," in gap else self._take()

    def _take(self) -> str:
        start, end = self._pending.pop()
        return self._text[start:end].rstrip()

    def _has_blank_line(self, start: int, end: int) -> bool:
        if self._text.count("\n", start, end) < 2:
            return False
        return any(not line.strip() for line in self._text[start:end].split("\n")[1:-1])
