"""Seeded random elements, whose bytes are the same on every machine and in every release.

NumPy promises no such thing of its generators, nor does any C library of `log` and `cos`. So the
bits are SplitMix64's, and all that is done to them is arithmetic that IEEE 754 rounds in one way.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from onnxc.support.records import NamedTuple
from onnxc.tensors.elements import Element

_CHUNK = 1 << 16
_LOG_2, _ROOT_OF_HALF = 0.6931471805599453, 0.7071067811865476


class Distribution(NamedTuple):
    """`kind` is "normal", with a mean and a deviation, or "uniform", from low up to high."""

    kind: str
    first: float
    second: float
    seed: int

    def elements(self, element: Element, start: int, count: int) -> Any:
        """As a NumPy array. Each depends only on its position."""
        import numpy

        from onnxc.tensors.dtypes import dtype_of

        positions = numpy.arange(start, start + count, dtype=numpy.uint64) * numpy.uint64(2)
        bits = _split_mix(self.seed, positions)
        if element.kind != "float":
            span, low = int(self.second - self.first), numpy.uint64(int(self.first) % 2**64)
            whole = (bits % numpy.uint64(span) if span < 2**64 else bits) + low
            return whole.astype(dtype_of(element.number))
        if self.kind == "uniform":
            drawn = self.first + (self.second - self.first) * _fraction(bits)
        else:  # by Box and Muller
            turn = _fraction(_split_mix(self.seed, positions + numpy.uint64(1)))
            radius = numpy.sqrt(-2 * _log(1 - _fraction(bits)))
            drawn = self.first + self.second * (radius * _cos((2 * turn - 1) * math.pi))
        # Libraries differ in how they round a double to the narrow types.
        return drawn.astype(numpy.float32 if element.bits < 64 else float).astype(
            dtype_of(element.number)
        )


class Drawn:
    """A tensor's bytes, which are made only as they are written."""

    def __init__(self, distribution: Distribution, element: Element, count: int) -> None:
        self._distribution, self._element, self._count = distribution, element, count

    def __len__(self) -> int:
        return self._element.byte_count(self._count)

    def chunks(self) -> Iterator[bytes]:
        for start in range(0, self._count, _CHUNK):
            count = min(_CHUNK, self._count - start)
            yield self._distribution.elements(self._element, start, count).tobytes()


def _split_mix(seed: int, positions: Any) -> Any:
    from numpy import uint64

    bits = (positions + uint64(1)) * uint64(0x9E3779B97F4A7C15) + uint64(seed % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> uint64(shift))) * uint64(factor)
    return bits ^ (bits >> uint64(31))


def _fraction(bits: Any) -> Any:
    """From 0 up to 1."""
    from numpy import uint64

    return (bits >> uint64(11)).astype(float) / 2**53


def _log(numbers: Any) -> Any:
    """By the series of atanh, on a mantissa near 1."""
    import numpy

    mantissa, exponent = numpy.frexp(numbers)
    is_low = mantissa < _ROOT_OF_HALF
    mantissa, exponent = mantissa * (1 + is_low), exponent - is_low
    ratio, series = (mantissa - 1) / (mantissa + 1), 0.0
    for odd in range(21, 0, -2):
        series = series * (ratio * ratio) + 1 / odd
    return 2 * ratio * series + exponent * _LOG_2


def _cos(angles: Any) -> Any:
    """By Taylor's series, from -pi to pi."""
    series = 1.0
    for even in range(30, 0, -2):
        series = 1 - series * (angles * angles) / (even * (even - 1))
    return series
