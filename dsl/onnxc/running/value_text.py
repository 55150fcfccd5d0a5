"""A result, as a test block writes it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from textwrap import wrap
from typing import Any

import numpy

from onnxc.running import arrays
from onnxc.syntax.printing.layout import INDENT, WIDTH
from onnxc.syntax.strings import spell_string


def is_plain(value: Any) -> bool:
    """Whether nested brackets can say it."""
    return isinstance(value, numpy.ndarray) and value.size > 0 and value.dtype.kind != "c"


def count_of(value: Any) -> int:
    if isinstance(value, (list, dict)):
        return sum(map(count_of, value.values() if isinstance(value, dict) else value))
    return int(getattr(value, "size", 1))


def are_alike(first: Any, second: Any, tolerances: Mapping[str, float]) -> bool:
    """Whether one text serves for both, though their element types may differ."""
    if is_plain(first) and is_plain(second) and object not in (first.dtype, second.dtype):
        with numpy.errstate(all="ignore"):
            converted = second.astype(first.dtype)
        if arrays.is_float(first) or (converted == second).all():
            second = converted
    return not arrays.mismatch(first, second, tolerances)


def element_text(element: Any) -> str:
    """A float has the fewest digits that give it back."""
    if isinstance(element, str):
        return spell_string(element)
    if isinstance(element, float) and not isinstance(element, numpy.generic):
        element = numpy.float32(element) if numpy.float32(element).item() == element else element
    return str(element).lower()


def spelt(value: Any, margin: str, column: int, is_typed: bool = False) -> str:
    """On one line if it fits from this column, and else with a row on each."""
    if value is None:
        return "None"
    inner = margin + INDENT
    if isinstance(value, dict):
        pairs = [f"{element_text(key)}: {element_text(each)}" for key, each in value.items()]
        return _bracketed("[]", pairs, margin, column)
    if isinstance(value, list):
        return _bracketed("[]", [spelt(each, inner, len(inner)) for each in value], margin, column)
    if is_typed or not is_plain(value):
        flat = value.ravel().view(value.real.dtype) if value.dtype.kind == "c" else value.ravel()
        type = arrays.type_text(value).replace(",", ", ")
        return (
            f"{type} {_bracketed('{}', list(map(element_text, flat)), margin, column + len(type))}"
        )
    if not value.ndim:
        return element_text(value[()])
    rows = [spelt(value[at, ...], inner, len(inner)) for at in range(len(value))]
    return _bracketed("[]", rows, margin, column)


def _bracketed(brackets: str, items: Sequence[str], margin: str, column: int) -> str:
    line, inner = ", ".join(items), margin + INDENT
    if column + len(line) + 2 < WIDTH and "\n" not in line:
        return brackets[0] + line + brackets[1]
    if any(" " in each or "[" in each for each in items):
        lines = [f"{each}," for each in items]
    else:
        lines = wrap(f"{line},", WIDTH - len(inner), break_long_words=False, break_on_hyphens=False)
    body = "".join(f"\n{inner}{each}" for each in lines).removesuffix(",")
    return f"{brackets[0]}{body}\n{margin}{brackets[1]}"
