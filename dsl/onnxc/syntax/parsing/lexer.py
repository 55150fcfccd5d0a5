"""Cuts text into the grammar's terminals, with the parser's state to settle what is ambiguous."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache

from onnxc.source import Span
from onnxc.syntax.keywords import CONTROL_WORDS, KEYWORDS
from onnxc.syntax.parsing import tables
from onnxc.syntax.parsing.automaton import ACTIONS, END, after

# A token is its terminal, its start and its end. Punctuation is its own terminal.
Token = tuple[str, int, int]

# Stands for a character that no terminal starts with.
STRAY = "STRAY"

_TERMINAL_OF = KEYWORDS | CONTROL_WORDS | {"range": "RANGE"}

# The terminals that are a second meaning of some punctuation, or begin as it does.
MARKS = {
    "LESS": "<",
    "_ATTRIBUTES": "<",
    "_OPTIONS": "<",
    "_INDEX": "[",
    "_DATA": "{",
    "_OVERLOAD": ":",
    "POSITION": ".",
}

# For those with no parser's state to ask. It takes the space, to start ahead of a comment.
FLOOR_DIVISION = r'(?<=[\w)\]"])[ \t]*//=?'

_GAP = r"(?:\s|(?:#|//).*+)*+"
_PATTERNS = {
    **tables.PATTERNS,
    # Braces, and then more of a condition or its block. After `{}`, a `while` is a new loop.
    "data in a condition": (
        rf'\{{{_GAP}((?:[^{{}}"#]|{tables.PATTERNS["STRING"]}|#.*+)++)?\}}'
        rf"(?:(?(1)[ \t]*//|(?!))|{_GAP}(?:[-+*/%@&|^<>{{]|[=!]=|(?(1)while\b|(?!))))"
    ),
    # Two habits from Python that would make the next line a declaration of an unknown type.
    "not": (
        r"not +(?!b?float|double|u?int\d|bool\b|string\b|complex\d|undefined\b)"
        rf'\w++(?:\[.*\])? *(?:(?:#|//).*+)?\r?\n{_GAP}[\w"]'
    ),
}

_ORDER = ("ESCAPED_STRING", "NUMBER", "NAME", "STRING", "COMMENT")
_PUNCTUATION = "PUNCTUATION"
_ANY_PUNCTUATION = "|".join(map(re.escape, tables.PUNCTUATION))
_match_token = re.compile(
    f"(?:{tables.PATTERNS['SPACE']})?+(?:"
    + "".join(f"(?P<{terminal}>{tables.PATTERNS[terminal]})|" for terminal in _ORDER)
    + f"(?P<{_PUNCTUATION}>{_ANY_PUNCTUATION})|(?P<{STRAY}>.))",
).match

# Most tokens mean the same in every state: a name (group 1) unless it is one of `SPECIAL_WORDS`,
# and punctuation with one meaning that begins no comment (group 2). The rest need `next_token`.
match_simple_token = re.compile(
    r'\s*+(?:([A-Za-z_]\w*+)(?!"|:0x)|'
    rf"(?![/{re.escape(''.join(MARKS.values()))}]|>=)({_ANY_PUNCTUATION}))",
    re.ASCII,
).match


def next_token(text: str, position: int, states: list[int], comments: list[Span]) -> Token:
    """The first token from a position on; the comments before it are added to `comments`."""
    while found := _match_token(text, position):
        terminal = found.lastgroup or STRAY
        start, position = found.span(terminal)
        if terminal == _PUNCTUATION:
            terminal = text[start:position]
            if terminal in _MEANINGS:
                return _MEANINGS[terminal](text, start, states), start, start + 1
            if terminal == ">=" and terminal not in ACTIONS[states[-1]]:
                return ">", start, start + 1  # as in `F <a>=> (y)`
        elif terminal == "NAME":
            if (word := text[start:position]) in SPECIAL_WORDS:
                terminal = _word(word, text, start, states)
        elif terminal == "COMMENT":
            is_beside = "\n" not in text[found.start() : start] and text[start] == "/"
            if is_beside and (symbol := _floor_division(text, start, states)):
                return symbol, start, start + len(symbol)
            comments.append(Span(start, position))
            continue
        elif terminal == "NUMBER" and text[start] == "." and _is("POSITION", text, start, states):
            terminal = "POSITION"
        return terminal, start, position
    return END, len(text), len(text)


@cache
def _matcher(name: str) -> Callable[[str, int], re.Match[str] | None]:
    """Compiled on first use, since most texts need few of them."""
    return re.compile(_PATTERNS[name], re.ASCII).match


def _is(terminal: str, text: str, start: int, states: list[int]) -> bool:
    return terminal in ACTIONS[states[-1]] and _matcher(terminal)(text, start) is not None


def _fits(terminal: str, states: list[int]) -> bool:
    """A state has the look-aheads of all the places that share it, so it alone cannot say yes."""
    return terminal in ACTIONS[states[-1]] and after(states, terminal) is not None


def _word(word: str, text: str, start: int, states: list[int]) -> str:
    if word == "not":
        return STRAY if "~" in ACTIONS[states[-1]] and _matcher(word)(text, start) else "NAME"
    keyword = _TERMINAL_OF[word]
    return keyword if _is(keyword, text, start, states) and _fits(keyword, states) else "NAME"


def _floor_division(text: str, start: int, states: list[int]) -> str | None:
    """The symbol, if what has been read is an operand, or a name that `//=` can update."""
    symbols = ("//=", "//") if text.startswith("//=", start) else ("//",)
    return next((each for each in symbols if _fits(each, states)), None)


def _angle(text: str, start: int, states: list[int]) -> str:
    if _is("LESS", text, start, states):
        return "LESS"
    if "_ATTRIBUTES" in ACTIONS[states[-1]]:
        is_header = _fits("<", states) and not _is("_ATTRIBUTES", text, start, states)
        return "<" if is_header else "_ATTRIBUTES"
    return "_OPTIONS" if _is("_OPTIONS", text, start, states) else "<"


def _bracket(text: str, start: int, states: list[int]) -> str:
    return "_INDEX" if _is("_INDEX", text, start, states) else "["


def _brace(text: str, start: int, states: list[int]) -> str:
    if not _is("_DATA", text, start, states):
        return "{"
    is_block = _fits("{", states) and not _matcher("data in a condition")(text, start)
    return "{" if is_block else "_DATA"


def _colon(text: str, start: int, states: list[int]) -> str:
    return "_OVERLOAD" if _is("_OVERLOAD", text, start, states) and not _fits(":", states) else ":"


_MEANINGS = {"<": _angle, "[": _bracket, "{": _brace, ":": _colon}
SPECIAL_WORDS = frozenset((*_TERMINAL_OF, "not"))
