"""The wording of syntax errors."""

from __future__ import annotations

import re
import unicodedata

from onnxc.diagnostics import NOWHERE, Fix, Label, Problem, listed, quoted
from onnxc.source import Span
from onnxc.support.records import NamedTuple
from onnxc.syntax import ast
from onnxc.syntax.parsing import tables
from onnxc.syntax.parsing.automaton import END, after
from onnxc.syntax.parsing.lalr import Driver
from onnxc.syntax.parsing.lexer import Token
from onnxc.syntax.strings import spell_plain_string

_OPENER_OF = {")": "(", "]": "[", "}": "{", ">": "<"}
_CLASSES = {"NAME": "a name", "NUMBER": "a number", "STRING": "a string"}
# These can follow almost anything, so naming them would only bury the likely ones.
_UNLIKELY = frozenset(("...", "?", ".", "~", *tables.CONTINUATIONS)) - {"(", ">"}
_OPERATOR_CHARACTERS = frozenset("+-*/%@&|^~!<>=")
# Only these can be removed, or put in each other's place, with no change in what is computed.
_FILLER = frozenset(",:()[]{}`$\\")
_LOOKALIKES = {"\u2212": "-", "\u2013": "-", "\u2014": "-", "\u21d2": "=>", "->": "=>", ";": ""}


class Pasted(NamedTuple):
    """Text from another language or a word processor, with the token that it stands for."""

    end: int
    terminal: str
    replacement: str
    problem: Problem


def pasted(text: str, start: int) -> Pasted | None:
    def found(end: int, terminal: str, replacement: str, message: str, help: str) -> Pasted:
        place = Span(start, end)
        problem = Problem(
            "stray_character", place, message, help=help, fix=Fix(place, replacement, is_safe=True)
        )
        return Pasted(end, terminal, replacement, problem)

    if string := re.compile("['‘’]([^'‘’\n]*)['‘’]|[“”„]([^“”\"\n]*)[“”\"]").match(text, start):
        mended = spell_plain_string(string[1] or string[2] or "")
        kind = "single" if text[start] == "'" else "curly"
        message = f"a string takes straight double quotes, not {kind} quotes"
        return found(string.end(), "STRING", mended, message, f"use double quotes: {mended}")
    if text.startswith("/*", start) and (end := text.find("*/", start, start + 10_000)) > 0:
        comment = "".join(f"# {line.strip()}\n" for line in text[start + 2 : end].splitlines())
        return found(end + 2, "", comment, "there are no block comments", "use `#` or `//`")
    char = "->" if text.startswith("->", start) else text[start : start + 1]
    if char in _LOOKALIKES:
        meant = _LOOKALIKES[char]
        help = f"write `{meant}`" if meant else "remove it: nothing ends a statement"
        return found(start + len(char), meant, meant, f"unexpected {_described(char)}", help)
    if not char.isascii() and unicodedata.category(char) in ("Zs", "Cf", "Zl", "Zp"):
        end = start + len(re.compile(f"(?:{char}| )+").findall(text, start, start + 200)[0])
        help = "replace it with a plain space"
        return found(end, "", " ", f"unexpected {_described(char)}", help)
    return None


def _described(text: str) -> str:
    if text.isascii() and text.isprintable():
        return quoted(text)
    return f"U+{ord(text[0]):04X} ({unicodedata.name(text[0], 'a control character').lower()})"


def _found(driver: Driver, token: Token) -> str:
    terminal, start, end = token
    if terminal == END:
        return "the end of the text"
    return _described(driver.text[start]) if end - start == 1 else quoted(driver.text[start:end])


def _place(driver: Driver, token: Token) -> Span:
    """What is missing at the end of a line is shown there, and not on the next."""
    terminal, start, end = token
    return Span(driver.position, driver.position) if terminal == END else Span(start, end)


def repaired(driver: Driver, token: Token, added: str, removes: bool) -> Problem:
    found = _found(driver, token)
    place = Span(token[1], token[2]) if removes else Span(driver.position, driver.position)
    fix = Fix(place, added) if _is_safe(driver.text[token[1] : token[2]], added, removes) else None
    if not added:
        reason = _name_help(driver, token)
        help = reason or ("remove it" if fix else None)
        return Problem(
            "syntax", place, f"unexpected {found}", help=help, fix=None if reason else fix
        )
    labels = [
        Label(opener, "opened here")
        for opener in driver.open_brackets()[-1:]
        if driver.text[opener.end - 1] == _OPENER_OF.get(added)
    ]
    message = f"expected `{added}`, found {found}"
    help = f"write `{added}` in its place" if removes else f"add the missing `{added}`"
    if reason := _name_help(driver, token):
        return Problem("syntax", Span(token[1], token[2]), message, help=reason)
    return Problem("syntax", place, message, help=help, fix=fix, labels=labels)


def _is_safe(found: str, added: str, removes: bool) -> bool:
    """Whether a repair keeps every operand and operator as it was meant."""
    if removes:
        return found in _FILLER and _OPERATOR_CHARACTERS.isdisjoint(added)
    # A comma before a minus would make a sign of it.
    return added != "," or _OPERATOR_CHARACTERS.isdisjoint(found[:1])


def unexpected(driver: Driver, token: Token) -> Problem:
    classes = [word for terminal, word in _CLASSES.items() if after(driver.states, terminal)]
    if "a name" in classes and "a string" in classes:
        classes.remove("a string")
    expected = [*classes, *(f"`{mark}`" for mark in _likely_marks(driver.states))]
    message = (
        f"expected {listed(expected, 'or') or 'something else'}, found {_found(driver, token)}"
    )
    unclosed = driver.open_brackets()[-1:] if token[0] == END else []
    labels = [Label(opener, "this is never closed") for opener in unclosed]
    help = _name_help(driver, token)
    return Problem("syntax", _place(driver, token), message, help=help, labels=labels)


def _likely_marks(states: list[int]) -> list[str]:
    marks = [mark for mark in tables.PUNCTUATION if mark not in _UNLIKELY]
    unlikely = {mark for mark in marks if len(mark) > 1 and mark.endswith("=")}
    if after(states, ">="):
        unlikely.add(">")  # it would compare
    terminals = {mark: (mark, "_ATTRIBUTES") if mark == "<" else (mark,) for mark in marks}
    return [
        mark
        for mark in marks
        if mark not in unlikely and any(after(states, each) for each in terminals[mark])
    ]


def _name_help(driver: Driver, token: Token) -> str | None:
    char = driver.text[token[1] : token[1] + 1]
    if token[0] == "...":
        return "onnx.printer writes `...` for data that it cannot print; print with onnxc instead"
    if char.isalpha() and not char.isascii():
        return "a name with letters outside ASCII goes in double quotes"
    return None


def open_string(driver: Driver, token: Token) -> Problem | None:
    """A string that lacks its closing quote runs on to the next quote, or to no end at all."""
    text, start = driver.text, token[1]
    last = driver.values[-1]
    spelling = last.text if isinstance(last, (ast.Name, ast.String)) else last
    if isinstance(spelling, str) and spelling.startswith('"') and "\n" in spelling:
        start = driver.starts[-1]
    elif not (
        text.startswith('"', start) and (token[2] == start + 1 or "\n" in text[start : token[2]])
    ):
        return None
    line_end = text.find("\n", start)
    place = Span(start, line_end if line_end >= 0 else len(text))
    return Problem("syntax", place, "this string is never closed", help='add the closing `"`')


def is_protobuf_text(text: str) -> bool:
    opening = (
        r"\s*+(?:#.*+\s*+)*+(?:(?:ir_version|producer_name)\s*:|(?:graph|opset_import):?\s*\{)"
    )
    return bool(re.match(opening, text) and re.search(r"(?m)^\s{0,8}graph:?\s*\{", text))


def protobuf_text() -> Problem:
    return Problem(
        "wrong_format",
        NOWHERE,
        "this is protobuf's text format, not ONNX's textual syntax",
        help="give it the extension .txtpb, and convert it: onnxc model.txtpb -o model.onnxtxt",
    )
