"""A weight's range and histogram. It is read a block at a time, and never held whole."""

from __future__ import annotations

from typing import Any

import numpy

from onnxc.analysis.arrays import Array, array_of, blocks_of
from onnxc.ir.tensors import Tensor
from onnxc.tensors.elements import BY_NUMBER
from onnxc.tensors.storage import element_count

_BINS = 24
# The range is exact. The histogram is of about so many elements, evenly spaced.
_SAMPLE = 1 << 12


def statistics_of(tensor: Tensor) -> dict[str, Any] | None:
    """None if the elements are not at hand, or are no real numbers."""
    element = BY_NUMBER.get(tensor.element)
    if tensor.raw is None or tensor.is_sparse or element is None or element.parts != 1:
        return None
    stride = element_count(tensor.dims) // _SAMPLE | 1
    bounds, samples, odd = list[float](), list[Array](), 0
    for block in blocks_of(tensor):
        array = array_of(block)
        if array is None:
            return None
        finite, extremes = _finite(array)
        odd += array.size - finite.size
        bounds += extremes
        samples.append(finite[::stride].astype(numpy.float64))
    if not bounds:
        return {"nonFinite": odd} if odd else None
    low, high = min(bounds), max(bounds)
    return {
        "min": f"{low:.4g}",
        "max": f"{high:.4g}",
        "bins": _histogram(numpy.concatenate(samples), low, high),
        "nonFinite": odd,
    }


def _finite(array: Array) -> tuple[Array, list[float]]:
    """The finite elements, and the least and the greatest of them."""
    if array.dtype.kind not in "iuf" or array.dtype == numpy.float16:
        array = array.astype(numpy.float32)
    extremes = [float(array.min()), float(array.max())] if array.size else []
    if numpy.isfinite(extremes).all():
        return array, extremes
    return _finite(array[numpy.isfinite(array)])


def _histogram(sample: Array, low: float, high: float) -> list[int]:
    """Each bar from 0 to 99."""
    # Halves, since the distance between two doubles may be no double.
    places = (sample / 2 - low / 2) / (high / 2 - low / 2 or 1) * _BINS
    counts = numpy.bincount(places.astype(int).clip(0, _BINS - 1), minlength=_BINS)
    return [int(each) for each in numpy.ceil(99 * counts / counts.max())]
