"""The findings that the user waives, by a flag or by a comment."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cached_property

from onnxc.diagnostics import Problem
from onnxc.syntax import ast

_ALLOWANCE = r"onnxc:\s*allow\s+([\w\s,]+)"


class Allowances:
    """`# onnxc: allow code` covers its own line, or the next if it stands alone."""

    def __init__(self, file: ast.File, codes: Collection[str]) -> None:
        self._file, self._codes = file, codes

    def covers(self, problem: Problem) -> bool:
        if problem.code in self._codes:
            return True
        source = self._file.source
        if problem.source is not source or not self._by_line:
            return False
        return (source.position(problem.place.start)[0], problem.code) in self._by_line

    @cached_property
    def _by_line(self) -> set[tuple[int, str]]:
        source, allowed = self._file.source, set[tuple[int, str]]()
        for comment in self._file.comments:
            if found := re.search(_ALLOWANCE, source.excerpt(comment)):
                line = source.position(comment.start)[0]
                stands_alone = not source.text[source.line_span(line).start : comment.start].strip()
                allowed.update((line + stands_alone, code) for code in re.findall(r"\w+", found[1]))
        return allowed
