"""Finds the word that was probably meant."""

from __future__ import annotations

from collections.abc import Iterable

from onnxc.diagnostics import Fix, Problem, listed, quoted
from onnxc.source import Placed

_LONGEST_WORD = 200
_MOST_COMPARED = 300


def nearest(word: str, candidates: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    if len(word) > _LONGEST_WORD:
        return None
    folded, letters = word.lower(), set(word.lower())
    plausible: dict[str, str] = {}
    for candidate in candidates:
        # difflib is slow, so it sees only what a glance cannot rule out.
        near_in_length = abs(len(candidate) - len(word)) <= 4
        if near_in_length and candidate != word and len(letters ^ set(candidate.lower())) <= 4:
            plausible.setdefault(candidate.lower(), candidate)
            if len(plausible) == _MOST_COMPARED:
                break
    found = get_close_matches(folded, plausible, n=5, cutoff=0.66)
    swapped = [each for each in found if sorted(each) == sorted(folded)]
    return plausible[(swapped or found)[0]] if found else None


def misspelt(
    code: str, place: Placed, message: str, word: str, choices: Iterable[str], quote: str = ""
) -> Problem:
    """A problem that offers the nearest of a few choices, or else lists them."""
    choices = list(choices)
    if meant := nearest(word, choices):
        fix = Fix(place, f"{quote}{meant}{quote}")
        return Problem(code, place, message, help=f"did you mean {quoted(meant)}?", fix=fix)
    offer = listed(map(quoted, choices), "or", most=16)
    return Problem(code, place, message, help=f"use {offer}" if choices else None)
