"""The operators on values that the compiler knows. A list works element by element, as a tensor."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from onnxc.diagnostics import shorten
from onnxc.lower.state.bindings import Static
from onnxc.support import limits
from onnxc.syntax.strings import spell_string
from onnxc.tensors.elements import Element

_WIDEST_BITS = 1024
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    **{"==": operator.eq, "!=": operator.ne, "<": operator.lt},
    **{"<=": operator.le, ">": operator.gt, ">=": operator.ge},
}
_ON_NUMBERS: dict[str, Callable[[Any, Any], Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv},
    **{"//": operator.floordiv, "%": operator.mod, "**": operator.pow},
    **{"&": operator.and_, "|": operator.or_, "^": operator.xor, **_COMPARISONS},
}


class Decimal(float):
    """A float with the digits that it was written with, so that it is rounded only once."""

    digits: str

    def __new__(cls, digits: str) -> Decimal:
        number = super().__new__(cls, digits)
        number.digits = digits
        return number

    def __neg__(self) -> Decimal:
        return Decimal(self.digits[1:] if self.digits.startswith("-") else f"-{self.digits}")


class OperatorName(str):
    """A string that was written as the bare name of an operator or a def."""


class Undefined(Exception):
    def __init__(self, code: str, reason: str) -> None:
        self.code, self.reason = code, reason


def shown(value: Static) -> str:
    if isinstance(value, Element):
        return value.name
    if value is None or isinstance(value, OperatorName):
        return str(value)
    if isinstance(value, list):
        return shorten(f"[{', '.join(map(shown, value[:40]))}]")
    return shorten(spell_string(value)) if isinstance(value, str) else str(value).lower()


def _count(value: Static) -> int:
    if isinstance(value, list):
        return sum(map(_count, value)) + 1
    return len(value) if isinstance(value, str) else 1


def limited(value: Static) -> Static:
    if _count(value) > limits.STATIC_ITEMS:
        raise Undefined("limit", f"this has more than {limits.STATIC_ITEMS:,} items or characters")
    return value


def unary(symbol: str, value: Static) -> Static:
    if isinstance(value, list):
        return [unary(symbol, each) for each in value]
    if symbol == "~" and isinstance(value, int):
        return not value if isinstance(value, bool) else ~value
    if symbol == "-" and isinstance(value, (int, float)) and not isinstance(value, bool):
        return -value
    raise Undefined("type_mismatch", f"`{symbol}` cannot take {shown(value)}")


def binary(symbol: str, left: Static, right: Static) -> Static:
    if symbol in ("==", "!=") and (left is None or right is None):
        return _COMPARISONS[symbol](left, right)
    if isinstance(left, list) or isinstance(right, list):
        return [binary(symbol, a, b) for a, b in _paired(left, right)]
    if isinstance(left, (int, float)) and isinstance(right, (int, float)):
        return _of_numbers(symbol, left, right)
    if symbol in ("==", "!="):
        # An attribute holds a type as its number.
        first, second = (
            each.number if isinstance(each, Element) else each for each in (left, right)
        )
        return _COMPARISONS[symbol](first, second)
    if symbol == "+" and isinstance(left, (str, int)) and isinstance(right, (str, int)):
        return limited(f"{left}{right}")
    raise Undefined("type_mismatch", f"`{symbol}` cannot take {shown(left)} and {shown(right)}")


def _paired(left: Static, right: Static) -> list[tuple[Static, Static]]:
    """Lists are aligned at their innermost level, as shapes are."""

    def depth(value: Static) -> int:
        return 1 + depth(value[0] if value else 0) if isinstance(value, list) else 0

    deepest = max(depth(left), depth(right))
    rows = [
        each if isinstance(each, list) and depth(each) == deepest else [each]
        for each in (left, right)
    ]
    first, second = (
        row * len(other) if len(row) == 1 else row for row, other in (rows, rows[::-1])
    )
    if len(first) != len(second):
        raise Undefined("shape_mismatch", f"{shown(left)} and {shown(right)} differ in length")
    if _count(left) * _count(right) > limits.STATIC_ITEMS and 1 in map(len, rows) and deepest > 1:
        raise Undefined("limit", f"this has more than {limits.STATIC_ITEMS:,} items or characters")
    return list(zip(first, second, strict=True))


def _of_numbers(symbol: str, left: float, right: float) -> Static:
    are_whole = isinstance(left, int) and isinstance(right, int)
    try:
        if symbol == "/" and are_whole and not left % right:
            return left // right
        if symbol == "**" and are_whole and abs(left) > 1 and right > _WIDEST_BITS:
            raise OverflowError
        result = _ON_NUMBERS[symbol](left, right)
        if isinstance(result, int) and result.bit_length() > _WIDEST_BITS:
            raise OverflowError
        if isinstance(result, float) and math.isfinite(left) and math.isfinite(right):
            if math.isinf(result):
                raise OverflowError
            if not result and left and right and symbol in ("*", "/", "**"):
                raise Undefined("underflow", "this is too small for any type, and would become 0")
    except ZeroDivisionError:
        raise Undefined("bad_literal", "this divides by zero") from None
    except OverflowError:
        raise Undefined("out_of_range", "this is out of range for any type") from None
    except (TypeError, KeyError):
        result = None
    if not isinstance(result, (int, float)):
        raise Undefined("type_mismatch", f"`{symbol}` cannot take {shown(left)} and {shown(right)}")
    return result
