"""Cuts text into the grammar's terminals, with the parser's state to tell keywords from names."""

from __future__ import annotations

import re

from onnxc.source import Span
from onnxc.syntax import tables
from onnxc.syntax.automaton import ACTIONS, END, after

# A token is its terminal, its start and its end. Punctuation is its own terminal.
Token = tuple[str, int, int]

# Stands for a character that no terminal starts with.
STRAY = "STRAY"

KEYWORDS = {
    "import": "_IMPORT",
    "extern": "_EXTERN",
    "def": "DEF",
    "as": "_AS",
    "test": "_TEST",
    **dict.fromkeys(("seq", "map", "optional", "sparse_tensor", "opaque"), "CONSTRUCTOR"),
}

_ORDER = ("ESCAPED_STRING", "NUMBER", "NAME", "STRING", "COMMENT")
_PUNCTUATION = "PUNCTUATION"
_match_token = re.compile(
    f"(?:{tables.PATTERNS['SPACE']})?+(?:"
    + "".join(f"(?P<{terminal}>{tables.PATTERNS[terminal]})|" for terminal in _ORDER)
    + f"(?P<{_PUNCTUATION}>{'|'.join(map(re.escape, tables.PUNCTUATION))})|(?P<{STRAY}>.))",
).match


def next_token(text: str, position: int, states: list[int], comments: list[Span]) -> Token:
    """The first token from a position on; the comments before it are added to `comments`."""
    while found := _match_token(text, position):
        terminal = found.lastgroup or STRAY
        start, position = found.span(terminal)
        if terminal == _PUNCTUATION:
            return text[start:position], start, position
        if terminal == "COMMENT":
            comments.append(Span(start, position))
            continue
        if terminal == "NAME" and (keyword := KEYWORDS.get(text[start:position])):
            terminal = keyword if _is_keyword(keyword, text, start, states) else terminal
        return terminal, start, position
    return END, len(text), len(text)


def _is_keyword(keyword: str, text: str, start: int, states: list[int]) -> bool:
    return (
        keyword in ACTIONS[states[-1]]
        and re.compile(tables.PATTERNS[keyword], re.ASCII).match(text, start) is not None
        and after(states, keyword) is not None
    )
