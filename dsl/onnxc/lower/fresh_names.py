"""Names for values that the text leaves unnamed."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from onnxc.diagnostics import Problem
from onnxc.syntax import tables
from onnxc.syntax.strings import value_of

if TYPE_CHECKING:
    from onnxc.lower.modules import Module

_LONGEST_STEM = 40


class FreshNames:
    """Makes `stem__1`, `stem__2`, skipping each number that follows `__` anywhere in the file."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._count = 0
        self.stem = "value"

    def next(self, stem: str = "") -> str:
        taken = self._module.taken_numbers
        self._count += 1
        while str(self._count) in taken:
            self._count += 1
        return f"{(stem or self.stem)[:_LONGEST_STEM]}__{self._count}"


def taken_numbers(text: str, other_names: Iterable[str]) -> set[str]:
    texts = [text, *other_names]
    if "\\" in text:
        tokens = "|".join(tables.PATTERNS[each] for each in ("COMMENT", "ESCAPED_STRING", "STRING"))
        for token in re.findall(tokens, text):
            with suppress(Problem):
                texts += [value_of(token)] if "\\" in token else []
    return {number for each in texts for number in re.findall("__([0-9]+)", each)}
