"""How far a float may be from the one that another model or backend has computed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy

from onnxc.analysis.arrays import Array, widened
from onnxc.running import arrays

_SAMPLED = 4096
# Inputs are disturbed by a hundredth of `rtol`, and rounding may do this many times the harm.
_NOISE_SHARE, _NOISE_MARGIN = 0.01, 8
# A change of this many tolerances is a jump, and no rounding.
_JUMP = 100
# An element this far below the largest, and below 1, is what rounding left of a zero.
_RESIDUE = 1e-6


def scale_of(value: Any) -> float:
    """A typical magnitude, or 0. Equal elements count once, so that a mask does not set it."""
    if isinstance(value, list):
        return max(map(scale_of, value), default=0)
    if not arrays.is_float(value):
        return 0
    sizes = numpy.unique(abs(widened(value.ravel()[:: value.size // _SAMPLED | 1])))
    sizes = sizes[numpy.isfinite(sizes) & (sizes > 0)]
    if not sizes.size:
        return 0
    sizes = sizes[sizes > min(sizes[-1], 1) * _RESIDUE]
    return 2 * float(sizes[(sizes.size - 1) // 4])


class Allowance(NamedTuple):
    """For one value in one round.

    `usual_scale` is the value's on ordinary inputs: where it is far smaller now, terms of that
    size may have cancelled. `nearby` is what the expected side gives for disturbed inputs.
    """

    stated: Mapping[str, float] = {}
    usual_scale: float = 1
    is_made_up: bool = False
    is_exact: bool = True
    ignores_nan: bool = False
    ignores_infinity: bool = False
    nearby: Sequence[Any] = ()

    def mismatch(self, actual: Any, expected: Any) -> str | None:
        if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
            for index, pair in enumerate(zip(actual, expected, strict=True)):
                nearby = [each[index] for each in self.nearby if len(each) == len(expected)]
                if text := self._replace(nearby=nearby).mismatch(*pair):
                    return f"at item {index} {text}"
            return None
        if not (isinstance(actual, numpy.ndarray) and isinstance(expected, numpy.ndarray)):
            return arrays.mismatch(actual, expected)
        nearby = [each for each in self.nearby if each.shape == expected.shape]
        if not arrays.is_float(expected):
            unsteady = [each != expected for each in nearby if not self.is_exact]
            return arrays.mismatch(actual, expected, ignored=numpy.any(unsteady, axis=0))
        with numpy.errstate(all="ignore"):
            return self._of_floats(actual, expected, nearby)

    def _of_floats(self, actual: Array, expected: Array, nearby: list[Array]) -> str | None:
        wide, tolerances = widened(expected), self._tolerances(expected)
        ignored = (numpy.isnan(wide) & self.ignores_nan) | (
            numpy.isinf(wide) & self.ignores_infinity
        )
        if nearby and expected.size:
            moved = numpy.fmax.reduce([abs(widened(each) - wide) for each in nearby])
            moved = numpy.where(numpy.isfinite(moved), moved, 0)
            if self.is_exact:
                usual = tolerances["atol"] + tolerances["rtol"] * abs(wide) + 1e-5
                moved = numpy.where(moved > _JUMP * usual, 0, moved)
            else:
                ignored |= numpy.any(
                    [numpy.isfinite(widened(each)) != numpy.isfinite(wide) for each in nearby],
                    axis=0,
                )
            tolerances["atol"] = tolerances["atol"] + _NOISE_MARGIN * (moved + numpy.median(moved))
        return arrays.mismatch(actual, expected, tolerances, ignored)

    def _tolerances(self, expected: Array) -> dict[str, Any]:
        """A sum's rounding error grows with its terms, even in an element where they cancel."""
        defaults, scale = arrays.default_tolerances(expected), scale_of(expected)
        rtol, usual = self.stated.get("rtol", defaults["rtol"]), self.usual_scale or 1
        if "atol" not in self.stated:
            return {"rtol": rtol, "atol": max(rtol * scale, defaults["atol"] * usual)}
        growth = max(scale / usual, 1) if self.is_made_up else 1
        return {"rtol": rtol, "atol": self.stated["atol"] * growth}


def disturbed(value: Any, stated: Mapping[str, float], generator: numpy.random.Generator) -> Any:
    """Floats, each changed by about as much as rounding changes them."""
    if isinstance(value, list):
        return [disturbed(each, stated, generator) for each in value]
    if not arrays.is_float(value):
        return value
    least = 1e-3 if value.itemsize <= 2 else 1e-6 if value.itemsize == 4 else 0
    noise = max(least, _NOISE_SHARE * stated.get("rtol", arrays.default_tolerances(value)["rtol"]))
    with numpy.errstate(all="ignore"):
        factors = 1 + noise * generator.standard_normal(value.shape)
        return numpy.asarray(widened(value) * factors).astype(value.dtype)
