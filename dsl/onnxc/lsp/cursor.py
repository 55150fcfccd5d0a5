"""What is being typed at a place, told from the text, which the parser may not follow yet."""

from __future__ import annotations

import re
from typing import NamedTuple

from onnxc.syntax import ast
from onnxc.syntax.parsing.lexer import FLOOR_DIVISION

_LOOKBACK = 20_000
_TOKEN = re.compile(
    rf'{FLOOR_DIVISION}|(?P<comment>(?:#|//).*)|"(?:[^"\\\n]|\\.)*"?|=>|[A-Za-z_][\w.]*|\S'
)
# What follows a `<` that does not compare. A declaration has two words, or a shape and a word.
_ATTRIBUTES = re.compile(
    r'\s*(?:[>#"?]|\w*\Z|\w+\s*(?:=(?!=)|[:,>?@]|\Z)|\w+(?:\[.*\]|\(.*\))? +[\w"])'
)
_CLOSERS = {")": "(", "]": "[", "}": "{", ">": "<"}


class Opened(NamedTuple):
    """A bracket that is still open, the word before it, and the tokens of each item in it."""

    bracket: str
    owner: str
    items: list[list[str]]

    @property
    def operator(self) -> ast.Operator:
        domain, _, name = self.owner.rpartition(".")
        return ast.Operator(0, 0, self.owner, domain, name)


class Cursor(NamedTuple):
    opened: list[Opened]
    word: str
    in_comment: bool


def cursor_at(text: str, offset: int) -> Cursor:
    start = text.rfind("\n", 0, max(offset - _LOOKBACK, 0)) + 1
    tokens = list(_TOKEN.finditer(text, start, offset))
    last = tokens[-1][0] if tokens and tokens[-1].end() == offset else ""
    word = last if re.match(r'[A-Za-z_]|"[^"]*$', last) else ""
    opened, owner = [Opened("{" if start else "", "", [[]])], ""
    for token, end in (
        (each[0], each.end()) for each in tokens[: len(tokens) - bool(word)] if not each["comment"]
    ):
        if token in _CLOSERS.values() and (token != "<" or _ATTRIBUTES.match(text, end, offset)):
            opened.append(Opened(token, owner, [[]]))
            owner = ""
        elif token in _CLOSERS:
            # The operator also owns what follows its first list: `Op <...> (...)`.
            while len(opened) > 1 and token == "}" and opened[-1].bracket != "{":
                opened.pop()
            owner = (
                opened.pop().owner
                if len(opened) > 1 and opened[-1].bracket == _CLOSERS[token]
                else ""
            )
        else:
            owner = token if token[0].isalpha() or token[0] == "_" else ""
            if token == ",":
                opened[-1].items.append([])
            else:
                opened[-1].items[-1].append(token)
    return Cursor(opened, word, bool(last and tokens[-1]["comment"]))
