"""Replacements in a text that leave the tokens and the comments around them as they are."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable

from onnxc.diagnostics import Fix
from onnxc.source import Span
from onnxc.syntax import ast

# Two characters that would be read as one token, or as the start of a comment.
_JOINED = r'\w\w|\d\.|\.\d|e"|[-+*/%@&|^<>=!]=|\*\*|//|=>|@\{'


def guarded(file: ast.File, fix: Fix) -> Fix:
    """With the comments that it would drop, and with a space where it would join two tokens."""
    text, place, replacement = file.source.text, fix.place, fix.replacement
    first, last = (bisect_left(file.comments, Span(at, at)) for at in (place.start, place.end))
    for comment in map(file.source.excerpt, file.comments[first:last]):
        if comment not in replacement:
            replacement += f"  {re.sub('^//', '#', comment)}\n{_indent(text, place.start)}"
    before, after = text[max(place.start - 1, 0) : place.start], text[place.end : place.end + 1]
    # A `[` that comes to touch an operand is an index, which only the fix for a label means.
    becomes_index = after == "[" and not replacement and file.source.excerpt(place).strip()
    if becomes_index or re.fullmatch(_JOINED, before + (replacement + after)[:1]):
        replacement = f" {replacement}"
    if re.fullmatch(_JOINED, replacement[-1:] + after):
        replacement += " "
    return fix._replace(replacement=replacement)


def _indent(text: str, offset: int) -> str:
    line = text[text.rfind("\n", 0, offset) + 1 : offset]
    return line[: len(line) - len(line.lstrip())]


def applied(text: str, fixes: Iterable[Fix]) -> str:
    """Of fixes that overlap or touch, only the first is applied."""
    pieces, done = [], -1
    for place, replacement, _ in sorted(fixes, key=lambda each: each.place.start):
        if place.start > done:
            pieces += [text[max(done, 0) : place.start], replacement]
            done = place.end
    return "".join([*pieces, text[max(done, 0) :]])
