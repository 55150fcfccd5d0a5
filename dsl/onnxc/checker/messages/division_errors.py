"""The wording of mistakes with `/` and `//`."""

from __future__ import annotations

import re

from onnxc.diagnostics import Fix, Problem, Upgrade, shorten
from onnxc.ir.origins import Site
from onnxc.ir.types import Type, spell_dim
from onnxc.source import Placed, Source, Span
from onnxc.syntax import ast


def slash_after(source: Source, operand_end: int) -> Span:
    """The `/` or `/=` that follows an operand, its closing brackets and any comments."""
    found = re.compile(r"(?:[\s)]|(?:#|//).*)*+(/=?)").match(source.text, operand_end)
    return Span(*found.span(1)) if found else Span(operand_end, operand_end)


def of_integers(site: Site, type: Type, div: str) -> Problem:
    """`div` is how this file calls the operator."""
    source, (start, end) = site.source, (site.place.start, site.place.end)
    slash = slash_after(source, site.operands[0].end)
    left, right = source.text[start : slash.start].rstrip(" "), source.text[slash.end : end]
    call = f"{div}({left}, {right.lstrip(' ')})"
    call = f"{left} = {call}" if source.excerpt(slash) == "/=" else call
    a, b = (shorten(" ".join(each.split()), 40) for each in (left, right))
    message = f"`/` does not divide integers, since it would lose the fraction: {a} is {type}"
    help = (
        f"`{a} // {b}` rounds down, `{div}({a}, {b})` rounds toward zero, "
        "and `Cast <to = float>` of the operands keeps the fraction"
    )
    upgrade = Upgrade(source, site.place, call)
    return Problem("integer_division", site.place, message, help=help, upgrade=upgrade)


def inexact_size(source: Source, size: Placed, dividend_end: int) -> Problem:
    slash = slash_after(source, dividend_end)
    gap = Span(dividend_end, slash.end)
    # At the start of a line, `//` would begin a comment.
    floored = " //" + source.excerpt(gap)[:-1].rstrip(" ")
    message = f"the size {shorten(source.one_line(size))} may not be whole"
    return Problem(
        "integer_division",
        size,
        message,
        help="`//` rounds down",
        fix=Fix(gap, floored),
        upgrade=Upgrade(source, gap, floored),
    )


def shape_in_a_comment(source: Source, dividend: Type, divisor: object) -> Problem | None:
    """For `y = x @ w  // [2, 2]`, which compiles."""
    if not isinstance(divisor, ast.Array) or len(dividend.shape or ()) < 2:
        return None
    if list(map(source.excerpt, divisor.items)) != list(map(spell_dim, dividend.shape or ())):
        return None
    message = "this divides by the dividend's own shape, since `//` after an operand is no comment"
    help = "start a comment with `#`; to divide by the list, put it in round brackets"
    return Problem("floor_division", divisor, message, help=help, severity="warning")
