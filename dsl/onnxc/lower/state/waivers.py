"""The findings that the user waives, by a flag or by a comment."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from onnxc.diagnostics import Problem
from onnxc.source import Source
from onnxc.syntax import ast

_ALLOWANCE = r"onnxc:\s*allow\s+([\w\s,]+)"
_EVERY_LINE = 0


class Waivers:
    """`# onnxc: allow code` covers its own line, or the next if it stands alone.

    One that stands above a header covers the whole file.
    """

    def __init__(self, file: ast.File, codes: Collection[str]) -> None:
        self._files, self._codes = {file.source: file}, codes
        self._by_line: dict[Source, set[tuple[int, str]]] = {}

    def add(self, library: ast.File) -> None:
        self._files[library.source] = library

    def covers(self, problem: Problem) -> bool:
        if problem.code in self._codes:
            return True
        source = problem.source
        if source not in self._files:
            return False
        if source not in self._by_line:
            self._by_line[source] = set(_allowed_in(self._files[source]))
        allowed = self._by_line[source]
        return bool(allowed) and any(
            (line, problem.code) in allowed
            for line in (_EVERY_LINE, source.position(problem.place.start)[0])
        )


def _allowed_in(file: ast.File) -> Iterator[tuple[int, str]]:
    source, first = file.source, file.items[0] if file.items else None
    for comment in file.comments:
        if found := re.search(_ALLOWANCE, source.excerpt(comment)):
            line = source.position(comment.start)[0]
            line += not source.text[source.line_span(line).start : comment.start].strip()
            if isinstance(first, ast.Header) and comment.start < first.start:
                line = _EVERY_LINE
            yield from ((line, code) for code in re.findall(r"\w+", found[1]))
