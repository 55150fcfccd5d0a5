"""Names for values that the text leaves unnamed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from contextlib import suppress

from onnxc.diagnostics import Problem
from onnxc.lower.misreadings import code_of
from onnxc.syntax import ast, tables
from onnxc.syntax.strings import value_of

_LONGEST_STEM = 40


class FreshNames:
    """Makes `stem__1`, `stem__2`, skipping each number that follows `__` outside comments."""

    def __init__(self, taken: Callable[[], set[str]]) -> None:
        self._taken = taken
        self._count = self.made = 0
        self.stem = "value"

    def next(self, stem: str = "") -> str:
        taken = self._taken()
        self._count += 1
        self.made += 1
        while str(self._count) in taken:
            self._count += 1
        return f"{(stem or self.stem)[:_LONGEST_STEM]}__{self._count}"

    def skip(self, count: int) -> None:
        """As if so many had been made."""
        if self._taken():
            for _ in range(count):
                self.next()
        else:
            self._count += count
            self.made += count


def taken_numbers(file: ast.File, other_names: Iterable[str]) -> set[str]:
    texts = list(map(file.source.excerpt, code_of(file)))
    if "\\" in file.source.text:
        strings = re.compile(rf"(?:\be)?{tables.PATTERNS['STRING']}").findall
        for token in [each for text in texts for each in strings(text) if "\\" in each]:
            with suppress(Problem):
                texts.append(value_of(token))
    return {number for each in (*texts, *other_names) for number in re.findall("__([0-9]+)", each)}
