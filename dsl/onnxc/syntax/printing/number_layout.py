"""Lays out long lists of numbers or strings, the same count to each line.

With a fixed count, changing one element changes one line.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from onnxc.syntax import ast
from onnxc.syntax.printing import fast_rows
from onnxc.syntax.printing.layout import INDENT, WIDTH, Block, LongTexts

_COUNTS = (32, 16, 8, 6, 4, 3, 2, 1)
_SAMPLE = 1024


class Table(Block):
    __slots__ = ("_bulk", "_closer", "_row_length", "_sample", "_spellings")

    def __init__(
        self,
        brackets: str,
        spellings: Callable[[], Iterable[str]],
        row_length: int = 0,
        bulk: tuple[ast.Numbers, LongTexts] | None = None,
    ) -> None:
        """A matrix with `row_length` columns gets a line for each row, if its rows fit."""
        self.opener, self._closer = brackets[0], brackets[1]
        self._spellings = spellings
        self._row_length = row_length
        self._bulk = bulk
        self._sample = list(islice(spellings(), _SAMPLE))
        is_short = len(self._sample) <= WIDTH // 3
        self.flat = self.opener + ", ".join(self._sample) + self._closer if is_short else None

    def broken(self, indent: str) -> str:
        if not self._sample:
            return self.opener + self._closer
        inner = indent + INDENT
        room = (WIDTH - len(inner) + 1) // (max(map(len, self._sample)) + 2)
        count = next((count for count in _COUNTS if count <= room), 1)
        if 1 < self._row_length <= room:
            count = self._row_length
        if self._bulk:
            numbers, long_texts = self._bulk
            rows = long_texts.mark(fast_rows.pieces(numbers, count, f",\n{inner}"))
        else:
            rows = f",\n{inner}".join(_rows(iter(self._spellings()), count))
        return f"{self.opener}\n{inner}{rows}\n{indent}{self._closer}"


def _rows(spellings: Iterator[str], count: int) -> Iterator[str]:
    def batches() -> Iterator[Iterable[str]]:
        while batch := list(islice(spellings, count * _SAMPLE)):
            yield map(", ".join, zip(*[iter(batch)] * count, strict=False))
            if left_over := len(batch) % count:
                yield [", ".join(batch[-left_over:])]

    return chain.from_iterable(batches())
