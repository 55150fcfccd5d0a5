"""A unified diff of lines. difflib alone takes time by the square of a long, repetitive text."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher

_CONTEXT_LINES = 2
_FEW_LINES = 40
_MOST_ROUNDS = 8


def unified(old: Sequence[str], new: Sequence[str], names: tuple[str, str]) -> Iterator[str]:
    if old == new:
        return
    yield from (f"--- {names[0]}", f"+++ {names[1]}")
    for hunk in _Anchored(old, new).get_grouped_opcodes(_CONTEXT_LINES):
        yield f"@@ -{_range(hunk[0][1], hunk[-1][2])} +{_range(hunk[0][3], hunk[-1][4])} @@"
        for tag, old_start, old_end, new_start, new_end in hunk:
            mark = " " if tag == "equal" else "-"
            yield from (mark + line for line in old[old_start:old_end])
            if tag != "equal":
                yield from (f"+{line}" for line in new[new_start:new_end])


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


class _Anchored(SequenceMatcher[str]):
    """Finds the common lines itself, and leaves it to difflib to make hunks of them."""

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        super().__init__()
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        old, new = self._old, self._new
        runs: list[list[int]] = []
        for a, b in self._common(range(len(old)), range(len(new)), _MOST_ROUNDS):
            if runs and runs[-1][0] + runs[-1][2] == a and runs[-1][1] + runs[-1][2] == b:
                runs[-1][2] += 1
            else:
                runs.append([a, b, 1])
        return [*map(Match._make, runs), Match(len(old), len(new), 0)]

    def _common(self, ours: range, theirs: range, rounds: int) -> Iterator[tuple[int, int]]:
        old, new = self._old[ours.start : ours.stop], self._new[theirs.start : theirs.stop]
        if old == new:
            yield from zip(ours, theirs, strict=True)
        elif max(len(old), len(new)) <= _FEW_LINES:
            for a, b, size in SequenceMatcher(None, old, new).get_matching_blocks():
                yield from zip(ours[a : a + size], theirs[b : b + size], strict=True)
        elif rounds and (anchors := _anchors(old, new)):
            old_start = new_start = 0
            for a, b in [*anchors, (len(old), len(new))]:
                if a > old_start and b > new_start:
                    yield from self._common(ours[old_start:a], theirs[new_start:b], rounds - 1)
                if a < len(old):
                    yield ours[a], theirs[b]
                old_start, new_start = a + 1, b + 1


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """Lines that each side has once; or, failing those, each line's first, second and so on."""
    ours, theirs = _occurrences(old), _occurrences(new)
    shared = [key for key in ours if key in theirs]
    unique = [key for key in shared if (key[0], 2) not in ours and (key[0], 2) not in theirs]
    return _longest_rising([(ours[key], theirs[key]) for key in unique or shared])


def _occurrences(lines: Sequence[str]) -> dict[tuple[str, int], int]:
    found, turns = {}, Counter[str]()
    for index, line in enumerate(lines):
        turns[line] += 1
        found[line, turns[line]] = index
    return found


def _longest_rising(pairs: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """The most pairs whose second numbers rise as their first do, by patience sorting."""
    tops: list[int] = []
    lengths = []
    for _, number in pairs:
        length = bisect_left(tops, number)
        tops[length : length + 1] = [number]
        lengths.append(length)
    kept: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(tops) - len(kept) - 1:
            kept.append(pair)
    return kept[::-1]
