"""What rounding a written number to a float type does to it."""

from __future__ import annotations

import re
from collections.abc import Iterable

from onnxc.diagnostics import Problem, shorten
from onnxc.syntax import ast
from onnxc.tensors import floats
from onnxc.tensors.elements import Element

_is_nonzero = re.compile(r"\s*-?[0.]*[1-9]").match


def rounded(element: Element, text: str) -> float | None:
    """None if it is out of the type's range."""
    assert element.format is not None
    try:
        return floats.value_of(element.format, floats.code_of(element.format, text))
    except OverflowError:
        return None


def vanishes(element: Element, text: str) -> bool:
    return bool(_is_nonzero(text)) and rounded(element, text.strip()) == 0


def first_lost(element: Element, numbers: Iterable[ast.Number | ast.String]) -> Problem | None:
    """A warning of the first number that becomes 0, or is too large."""
    if element.format:
        for number in numbers:
            if _is_nonzero(number.text) and not rounded(element, number.text):
                return lost(element, number)
    return None


def first_wrapped(element: Element, numbers: Iterable[ast.Number | ast.String]) -> Problem | None:
    """A warning of the first number that an integer type cannot hold."""
    from decimal import Decimal

    low, high = element.bounds
    for number in numbers:
        if _is_nonzero(number.text) and not low - 1 < Decimal(number.text) < high + 1:
            message = f"{shorten(number.text)} is out of range for {element.name}"
            help = f"{element.name} holds {low} to {high}"
            return Problem("out_of_range", number, message, help=help, severity="warning")
    return None


def lost(element: Element, number: ast.Number | ast.String) -> Problem:
    assert element.format is not None
    name, text = element.name, shorten(number.text)
    if rounded(element, number.text) is None:
        largest = floats.spelling_of(element.format, element.format.largest)
        code, message = "out_of_range", f"{text} is out of range for {name}"
        help = f"the largest finite {name} is {largest}"
    else:
        code, message = "underflow", f"{text} is too small for {name}, and becomes 0"
        help = f"the smallest {name} above 0 is {floats.spelling_of(element.format, 1)}"
    return Problem(code, number, message, help=help, severity="warning")


def survives(element: Element, text: str, detour: Element) -> bool:
    """Whether a number comes out the same if it is rounded to another type first."""
    first = rounded(detour, text)
    if first is None or first != first:
        return first is not None
    from decimal import Decimal

    exact = text if text.lstrip("-").isalpha() else str(Decimal(first))
    return rounded(element, exact) == rounded(element, text)
