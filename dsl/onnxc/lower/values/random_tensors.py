"""`{random: "normal", seed: 1}`, as a tensor's data or as a test's input."""

from __future__ import annotations

import math
import struct
from zlib import crc32

from onnxc.diagnostics import Problem, quoted
from onnxc.diagnostics.spelling import misspelt
from onnxc.syntax import ast
from onnxc.tensors import floats, values
from onnxc.tensors.elements import Element
from onnxc.tensors.random import Distribution

# Each kind's two settings, with their defaults.
_SETTINGS = {"normal": {"mean": 0.0, "std": 1.0}, "uniform": {"low": 0.0, "high": 1.0}}
# No normal number is drawn farther than this many deviations from its mean.
_FARTHEST = 9


def distribution_of(data: ast.Message, element: Element, name: str) -> Distribution:
    """With no seed, the name gives one, so that two weights are not alike."""
    given: dict[str, ast.Field] = {}
    for field in data.items:
        if given.setdefault(field.name.value, field) is not field:
            raise Problem("duplicate", field, f"{quoted(field.name.value)} is given twice")
    kind = _kind(given.pop("random").value, element)
    known = ["seed", *_SETTINGS[kind]]
    for key in (each for each in given if each not in known):
        message = f"a {kind} distribution has no setting {quoted(key)}"
        raise misspelt("unknown_field", given[key].name, message, key, known)
    if not (name or "seed" in given):
        message = "a random tensor with no name needs a seed"
        raise Problem("bad_literal", data, message, help="add `seed: 1`")
    seed = values.integer(given["seed"].value) if "seed" in given else _seed_of(name)
    if element.kind == "float":
        return Distribution(kind, *_of_floats(data, given, kind, element), seed)
    return Distribution(kind, *_of_integers(data, given, element), seed)


def _seed_of(name: str) -> int:
    return crc32(name.encode("utf-8", "surrogateescape"))


def _kind(value: ast.Value, element: Element) -> str:
    kind = values.string(value)
    if kind not in _SETTINGS:
        problem = misspelt(
            "bad_literal", value, f"there is no distribution {quoted(kind)}", kind, _SETTINGS
        )
        problem.fix = None
        raise problem
    if element.bits < 8 or element.parts != 1:
        raise Problem("bad_type", value, f"there are no random tensors of {element.name}")
    if kind == "normal" and element.kind != "float":
        help = 'write {random: "uniform", low: 0, high: 10}'
        raise Problem("bad_type", value, f"only floats are normal, not {element.name}", help=help)
    return kind


def _of_floats(
    data: ast.Message, given: dict[str, ast.Field], kind: str, element: Element
) -> tuple[float, float]:
    first, second = (
        struct.unpack("<d", values.float_bits(given[key].value, "double"))[0]
        if key in given
        else default
        for key, default in _SETTINGS[kind].items()
    )
    if not (first < second if kind == "uniform" else second >= 0):
        message = "`low` must be below `high`" if kind == "uniform" else "`std` cannot be negative"
        raise Problem("bad_literal", data, message)
    reach = max(abs(first), abs(second)) if kind == "uniform" else abs(first) + _FARTHEST * second
    assert element.format is not None
    largest = floats.value_of(element.format, element.format.largest)
    if not (math.isfinite(second - first) and reach <= largest):
        raise Problem("out_of_range", data, f"some of these numbers would not fit {element.name}")
    return first, second


def _of_integers(
    data: ast.Message, given: dict[str, ast.Field], element: Element
) -> tuple[int, int]:
    if "high" not in given and element.kind != "bool":
        help = "add `high: 10`, for the numbers from 0 to 9"
        raise Problem("bad_literal", data, "random integers need a limit", help=help)
    low, high = (
        values.integer(given[key].value) if key in given else default
        for key, default in (("low", 0), ("high", 2))
    )
    if low >= high:
        raise Problem("bad_literal", data, "`low` must be below `high`, which is never drawn")
    if low < element.bounds[0] or high - 1 > element.bounds[1]:
        raise Problem("out_of_range", data, f"some of these numbers would not fit {element.name}")
    return low, high
