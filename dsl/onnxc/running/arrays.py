"""Shows and compares the values that a run gives."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy

from onnxc.analysis.arrays import Array, widened
from onnxc.diagnostics import counted
from onnxc.diagnostics.render import printable
from onnxc.running.inputs.feeds import type_of
from onnxc.tensors.elements import BY_NUMBER

_SHOWN_DIFFERENCES = 5


def type_text(value: Any) -> str:
    if isinstance(value, numpy.ndarray):
        return str(type_of(value))
    return "seq" if isinstance(value, list) else "map" if isinstance(value, dict) else "optional"


def is_float(value: Any) -> bool:
    return isinstance(value, numpy.ndarray) and BY_NUMBER[type_of(value).element].kind == "float"


def is_numpys_own(value: Any) -> bool:
    """An array of numbers or booleans, in none of the narrow types that ml_dtypes adds."""
    return (
        isinstance(value, numpy.ndarray)
        and value.dtype.type.__module__ == "numpy"
        and value.dtype.kind in "biufc"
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
    actual: Any, expected: Any, tolerances: Mapping[str, Any] | None = None, ignored: Any = False
) -> str | None:
    """How a value differs from the expected one. Only floats have a tolerance.

    `ignored` marks the elements of a tensor that may be anything.
    """
    if isinstance(actual, list) and isinstance(expected, list):
        if len(actual) != len(expected):
            return f"has {counted(len(actual), 'item')}, not {len(expected)}"
        found = (
            (index, mismatch(*pair, tolerances))
            for index, pair in enumerate(zip(actual, expected, strict=True))
        )
        return next((f"at item {index} {text}" for index, text in found if text), None)
    if isinstance(actual, dict) and isinstance(expected, dict) and actual.keys() == expected.keys():
        pairs = {key: (_of_map(actual[key]), _of_map(expected[key])) for key in actual}
        wrong_keys = (key for key, pair in pairs.items() if mismatch(*pair, tolerances))
        texts = (f"at key {key!r} is {actual[key]!r}, not {expected[key]!r}" for key in wrong_keys)
        return next(map(printable, texts), None)
    if not isinstance(actual, numpy.ndarray) or not isinstance(expected, numpy.ndarray):
        is_same = type(actual) is type(expected) and actual == expected
        return None if is_same else f"is {shown(actual, 8)}, not {shown(expected, 8)}"
    if type_of(actual) != type_of(expected):
        return f"is {type_of(actual)}, not {type_of(expected)}"
    wrong = numpy.argwhere(
        numpy.atleast_1d(~(is_close(actual, expected, tolerances or {}) | ignored))
    )
    if not len(wrong):
        return None
    first, second = numpy.atleast_1d(actual, expected)
    examples = [
        f"{list(map(int, at))} is {_element(first[tuple(at)])}, not {_element(second[tuple(at)])}"
        for at in wrong[:_SHOWN_DIFFERENCES]
    ]
    return f"differs in {len(wrong):,} of {counted(actual.size, 'element')}: {'; '.join(examples)}"


def _of_map(value: Any) -> Array:
    """A map's values are Python's own, in which a whole number may stand for a float."""
    array = numpy.asarray(value)
    return array.astype(numpy.float64) if array.dtype.kind in "fiu" else array


def is_close(actual: Array, expected: Array, tolerances: Mapping[str, float]) -> Array:
    if not is_float(actual):
        return numpy.asarray(actual == expected)
    chosen = {**default_tolerances(actual), **tolerances}
    close = numpy.isclose(widened(actual), widened(expected), chosen["rtol"], chosen["atol"], True)
    return numpy.asarray(close)


def default_tolerances(array: Array) -> dict[str, float]:
    is_coarse = BY_NUMBER[type_of(array).element].bits <= 16
    return {"rtol": 1e-2, "atol": 1e-3} if is_coarse else {"rtol": 1e-4, "atol": 1e-5}


def oddity(value: Any) -> str | None:
    """The word for a NaN or an infinity, if the value holds one."""
    if isinstance(value, list):
        return next(filter(None, map(oddity, value)), None)
    if not is_float(value) or numpy.isfinite(wide := widened(value)).all():
        return None
    return "NaN" if numpy.isnan(wide).any() else "infinity"


def range_text(value: Any) -> str:
    """Of the finite elements, with a count of the others. Empty for what has no order."""
    if not isinstance(value, numpy.ndarray) or value.dtype.kind in "OUSbc" or value.size < 2:
        return ""
    wide = widened(value)
    finite = value[numpy.isfinite(wide)]
    ends = finite if value.dtype.kind in "iu" else widened(finite)
    style = "d" if value.dtype.kind in "iu" else ".4g"
    parts = [f"{ends.min():{style}} to {ends.max():{style}}"] if finite.size else []
    counts = {"NaN": numpy.isnan(wide).sum(), "infinite": numpy.isinf(wide).sum()}
    return ", ".join([*parts, *(f"{count:,} {what}" for what, count in counts.items() if count)])
