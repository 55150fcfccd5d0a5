"""Syntax errors that come of writing Python or C, and what to write instead.

No word is reserved, so the parser may take `and` or `return` for a name and fail a few tokens
later. Each habit is therefore looked for in the text that leads up to the misfit.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from onnxc.diagnostics import Fix, Problem
from onnxc.source import Span
from onnxc.support.records import NamedTuple
from onnxc.syntax import ast
from onnxc.syntax.parsing import tables
from onnxc.syntax.parsing.automaton import after
from onnxc.syntax.parsing.lalr import Driver, is_less
from onnxc.syntax.parsing.lexer import Token

_FARTHEST = 400
_LOGIC = {"and": "&", "&&": "&", "or": "|", "||": "|", "not": "~", "!": "~"}
_COMPARISONS = ("==", "!=", "LESS", "<=", ">", ">=")
_OPERAND_END = r'(?<=[\w)\]}"])'
_OPERAND_START = r'[\w(\["@~-]'
_ONE_COMPARISON = r"[\w. +*/%-]+(?:[<>]=?|[=!]=)[\w. +*/%-]+"
_JUMPS = {
    "return": "assign to the outputs that the signature names",
    "break": "give the loop a condition: `for i in range(n) while going { ... }`",
    "continue": "put the rest of the turn in an `if`",
    "pass": "leave the block empty: `{}`",
}


class ForeignSyntax(NamedTuple):
    problem: Problem
    end: int = 0  # where the construct ends, if its lines and braces do not tell


def find(driver: Driver, misfit: Token) -> ForeignSyntax | None:
    """The habit that explains why a token does not fit, if one does."""
    lead = _Lead(driver, misfit)
    for check in _CHECKS:
        if foreign := check(lead):
            return foreign
    return None


class _Lead:
    """The lines from the last two tokens read to the misfit, with strings and comments blanked."""

    def __init__(self, driver: Driver, misfit: Token) -> None:
        self.driver, text = driver, driver.text
        self.terminal, self.at, self.misfit_end = misfit
        reported = max((each.place.end for each in driver.problems[-1:]), default=0)
        # Not so far back as to find again what was reported or skipped.
        skipped = max(
            (each.end for each in driver.values if isinstance(each, ast.Broken)), default=0
        )
        self._unjudged = min(max(reported, skipped), self.at)
        recent = min(driver.starts[-1], driver.position)
        if len(driver.values) > 1 and isinstance(driver.values[-2], ast.TensorType):
            recent = driver.starts[-2]
        earliest = max(self.at - _FARTHEST, 0)
        self.start = max(text.rfind("\n", earliest, max(recent, earliest)) + 1, earliest)
        end = text.find("\n", self.at, self.at + _FARTHEST)
        quoted_or_comment = rf"({tables.PATTERNS['STRING']})|(?:#|//).*"
        self.text = re.sub(
            quoted_or_comment,
            lambda found: ('"' if found[1] else " ") * len(found[0]),
            text[self.start : end if end >= 0 else self.at + _FARTHEST],
        )

    def matches(self, pattern: str) -> Iterator[re.Match[str]]:
        """Those whose group `it` begins no later than the misfit."""
        for found in re.finditer(pattern, self.text, re.MULTILINE):
            if self._unjudged <= self.place(found).start <= self.at:
                yield found

    def place(self, found: re.Match[str]) -> Span:
        return Span(self.start + found.start("it"), self.start + found.end("it"))

    def misfit_place(self) -> Span:
        return Span(self.at, self.misfit_end)


def _foreign(place: Span, message: str, help: str, replacement: str | None = None) -> ForeignSyntax:
    fix = None if replacement is None else Fix(place, replacement, is_safe=True)
    return ForeignSyntax(Problem("syntax", place, message, help=help, fix=fix))


def _logic(lead: _Lead) -> ForeignSyntax | None:
    binary = rf"{_OPERAND_END} *(?P<it>\b(?:and|or)\b(?= *(?:$|!|{_OPERAND_START}))|&&|\|\|)"
    unary = rf"(?:[=(\[,&|^]|\b(?:if|while)\b) *(?P<it>not\b|!)(?= *{_OPERAND_START})"
    for found in (*lead.matches(binary), *lead.matches(unary)):
        word, symbol = found["it"], _LOGIC[found["it"]]
        if symbol == "~":
            help = "write `~x` for a bool, `~(a < b)` for a comparison, or `x == 0` for a number"
            return _foreign(lead.place(found), f"there is no operator `{word}`", help)
        help = f"write `{symbol}`, which is logical on bool, and bitwise on integers"
        replacement = symbol if _joins_comparisons(lead.text, found) else None
        return _foreign(lead.place(found), f"there is no operator `{word}`", help, replacement)
    return None


def _joins_comparisons(text: str, found: re.Match[str]) -> bool:
    """Then both operands are bool, and the symbol binds as the word would."""
    operand = rf"(?:{_ONE_COMPARISON}| *\({_ONE_COMPARISON}\) *)"
    before, behind = text[: found.start("it")], text[found.end("it") :]
    return bool(
        re.search(rf"(?:[^=!<>]=|\bif |\bwhile ){operand}\Z", before)
        and re.match(rf"{operand}(?:[{{}}]|$)", behind, re.MULTILINE)
        and not re.search(r"\b(?:not|else)\b", text)
    )


def _elif(lead: _Lead) -> ForeignSyntax | None:
    for found in lead.matches(rf"(?:^|\}}) *(?P<it>elif)\b(?= *{_OPERAND_START})"):
        return _foreign(lead.place(found), "there is no `elif`", "write `else if`", "else if")
    return None


def _colon(lead: _Lead) -> ForeignSyntax | None:
    heading = r"(?:^|[{}])[ \t]*(?:static +)?(?P<word>if|else|for|while)\b[^{}\n]*?(?P<it>:)"
    for found in lead.matches(heading + r"(?![^\[\n]*\])"):
        place = lead.place(found)
        example = {"for": "for i in range(n)", "else": "else"}.get(
            found["word"], f"{found['word']} c"
        )
        help = f"put it in braces: `{example} {{ ... }}`"
        foreign = _foreign(place, "a block does not begin with `:`", help)
        return foreign._replace(end=_end_of_suite(lead.driver.text, place.start))
    return None


def _end_of_suite(text: str, colon: int) -> int:
    """Past the lines that are indented under a heading, and those under its `elif` and `else`."""
    line = text[text.rfind("\n", 0, colon) + 1 : colon]
    indent = line[: len(line) - len(line.lstrip())]
    suite = rf"[^\n}}]*(?:\s*\n{indent}(?:[ \t]+[^\s}}]|el(?:if|se)\b).*)*"
    found = re.compile(suite).match(text, colon)
    return found.end() if found else colon


def _conditional(lead: _Lead) -> ForeignSyntax | None:
    for found in lead.matches(rf"{_OPERAND_END} +(?P<it>if)\b[^{{}}\n]+\belse\b"):
        help = "write `Where(c, a, b)` to choose by element, or `if c { y = a } else { y = b }`"
        return _foreign(lead.place(found), "there is no `a if c else b`", help)
    return None


def _jump(lead: _Lead) -> ForeignSyntax | None:
    words = "|".join(_JUMPS)
    for found in lead.matches(rf'(?:^|[\w)\]"{{}}]) *\b(?P<it>{words})\b(?! *[=,:])'):
        return _foreign(lead.place(found), f"there is no `{found['it']}`", _JUMPS[found["it"]])
    return None


def _misused_operator(lead: _Lead) -> ForeignSyntax | None:
    driver, place = lead.driver, lead.misfit_place()
    compares = len(driver.values) > 2 and is_less(driver.values[-2], driver.states[-2])
    if compares and re.compile(r"[^<>()\n]*> *\(").match(driver.text, lead.at):
        help = "write `<name = value>`; with no `=` after the name, `<` compares"
        if lead.terminal in ("NUMBER", "STRING", "["):
            gap = Span(driver.position, driver.position)
            message = f"expected `=`, found `{driver.text[lead.at : lead.misfit_end]}`"
            return _foreign(gap, message, "add the missing `=`", "=")
        return _foreign(place, "an attribute needs a value", help)
    if lead.terminal in _COMPARISONS and after(driver.states, "&"):
        return _foreign(place, "comparisons do not chain", "write `(a < b) & (b < c)`")
    return None


def _misused_assignment(lead: _Lead) -> ForeignSyntax | None:
    if lead.terminal == "=" and after(lead.driver.states, "_WHILE") is None:
        for found in lead.matches(r"\b(?:if|while) [^{}=\n]+(?P<it>=)"):
            return _foreign(lead.place(found), "a condition cannot assign", "compare with `==`")
    for found in lead.matches(r"(?:^|[{}]| ) *(?P<name>\w+)(?P<it>\[[^=\n]*\]) *[-+*/]?=(?!=)"):
        help = without_assigning(found["name"])
        return _foreign(lead.place(found), "part of a value cannot be assigned", help)
    return None


def without_assigning(name: str) -> str:
    """What to do in the place of `name[...] = value`."""
    return (
        f"a tensor never changes, so make a new one: `Where(mask, 1, {name})` replaces elements, "
        f"and `ScatterND({name}, [[i]], row[None])` replaces `{name}[i]`"
    )


def _tuple(lead: _Lead) -> ForeignSyntax | None:
    if lead.terminal == "," and after(lead.driver.states, ")"):
        for found in lead.matches(r"[=,(] *(?P<it>\([^()=]*,[^()=]*\))(?! *=>)"):
            place = lead.place(found)
            if lead.at < place.end:
                listing = f"[{lead.driver.text[place.start + 1 : place.end - 1]}]"
                return _foreign(place, "there are no tuples", f"write {listing}", listing)
    return None


def _method(lead: _Lead) -> ForeignSyntax | None:
    for found in lead.matches(r"[)\]]\.(?P<it>[A-Za-z_]\w*)\("):
        help = "call an operator with the value as its first operand, as in `Reshape(x, shape)`"
        return _foreign(lead.place(found), "values have no methods", help)
    return None


def _bare_value(lead: _Lead) -> ForeignSyntax | None:
    """`<axis = rank - 1>`, where a repair would find a comma missing, or a sign too many."""
    states = lead.driver.states
    if after(states, "&"):
        return None
    # With a space only before it, a minus is more likely a sign.
    arithmetic = r"[\w.]+(?: *[+*/%] *|\*\*| \*\* | - |-)[\w(@]"
    value = rf"[<(,] *\w+ *= *(?:\[[^]=]*?)??(?P<it>@?{arithmetic}|len\()"
    for found in lead.matches(value):
        place = lead.place(found)
        is_cause = lead.at < place.end or (found["it"] == "len(" and not after(states, ","))
        if is_cause and not re.fullmatch(r"[\d.]+[eE][+-]\d", found["it"]):
            help = "put it in brackets: `<axis = (rank - 1)>`"
            return _foreign(lead.misfit_place(), "a computed value needs brackets here", help)
    return None


_CHECKS = (
    _logic,
    _elif,
    _colon,
    _conditional,
    _jump,
    _misused_operator,
    _misused_assignment,
    _tuple,
    _method,
    _bare_value,
)
