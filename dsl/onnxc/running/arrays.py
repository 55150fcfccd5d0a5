"""Shows and compares the values that a run gives."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy

from onnxc.diagnostics import counted
from onnxc.diagnostics.render import printable
from onnxc.passes.arrays import Array, widened
from onnxc.running.feeds import type_of
from onnxc.tensors.elements import BY_NUMBER

_SHOWN_DIFFERENCES = 5


def type_text(value: Any) -> str:
    if isinstance(value, numpy.ndarray):
        return str(type_of(value))
    return "seq" if isinstance(value, list) else "map" if isinstance(value, dict) else "optional"


def _is_float(array: Array) -> bool:
    return BY_NUMBER[type_of(array).element].kind == "float"


def has_nan(value: Any) -> bool:
    return (
        isinstance(value, numpy.ndarray)
        and _is_float(value)
        and bool(numpy.isnan(widened(value)).any())
    )


def shown(value: Any, most: int = 1000) -> str:
    """Past `most` elements, only those at the edges."""
    if isinstance(value, list):
        return f"[{', '.join(shown(each, most) for each in value)}]"
    if not isinstance(value, numpy.ndarray):
        return printable(repr(value))
    formats: Any = {"all": _element}
    return numpy.array2string(value, 100, separator=", ", threshold=most, formatter=formats)


def _element(value: Any) -> str:
    if isinstance(value, str):
        return '"' + printable(value.replace("\\", "\\\\").replace('"', '\\"')) + '"'
    return str(value).lower() if isinstance(value, (bool, numpy.bool_)) else printable(str(value))


def mismatch(
    actual: Any, expected: Any, tolerances: Mapping[str, float] | None = None
) -> str | None:
    """How a value differs from the expected one. Only floats have a tolerance."""
    if isinstance(actual, list) and isinstance(expected, list):
        if len(actual) != len(expected):
            return f"has {counted(len(actual), 'item')}, not {len(expected)}"
        found = (
            (index, mismatch(*pair, tolerances))
            for index, pair in enumerate(zip(actual, expected, strict=True))
        )
        return next((f"at item {index} {text}" for index, text in found if text), None)
    if not isinstance(actual, numpy.ndarray) or not isinstance(expected, numpy.ndarray):
        is_same = type(actual) is type(expected) and actual == expected
        return None if is_same else f"is {shown(actual, 8)}, not {shown(expected, 8)}"
    if type_of(actual) != type_of(expected):
        return f"is {type_of(actual)}, not {type_of(expected)}"
    wrong = numpy.argwhere(numpy.atleast_1d(~_is_close(actual, expected, tolerances or {})))
    if not len(wrong):
        return None
    first, second = numpy.atleast_1d(actual, expected)
    examples = [
        f"{list(map(int, at))} is {_element(first[tuple(at)])}, not {_element(second[tuple(at)])}"
        for at in wrong[:_SHOWN_DIFFERENCES]
    ]
    return f"differs in {len(wrong):,} of {counted(actual.size, 'element')}: {'; '.join(examples)}"


def _is_close(actual: Array, expected: Array, tolerances: Mapping[str, float]) -> Array:
    if not _is_float(actual):
        return numpy.asarray(actual == expected)
    is_coarse = BY_NUMBER[type_of(actual).element].bits <= 16
    rtol, atol = (
        tolerances.get("rtol", 1e-2 if is_coarse else 1e-4),
        tolerances.get("atol", 1e-3 if is_coarse else 1e-5),
    )
    return numpy.asarray(
        numpy.isclose(widened(actual), widened(expected), rtol, atol, equal_nan=True)
    )
