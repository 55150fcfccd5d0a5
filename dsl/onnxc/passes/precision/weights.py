"""The magnitudes of a constant, and the constant in another type. Neither holds it whole."""

from __future__ import annotations

from collections.abc import Iterator

import numpy

from onnxc.analysis.arrays import Array
from onnxc.ir.tensors import Tensor
from onnxc.tensors.dtypes import dtype_of
from onnxc.tensors.elements import BY_NUMBER
from onnxc.wire.encode import chunks_of

_BLOCK = 1 << 18


def _blocks(tensor: Tensor) -> Iterator[Array]:
    dtype, rest = dtype_of(tensor.element), b""
    for chunk in chunks_of(tensor.raw or ()):
        data = rest + chunk if rest else chunk
        count = len(data) // dtype.itemsize
        elements, rest = numpy.frombuffer(data, dtype, count), bytes(data[count * dtype.itemsize :])
        for start in range(0, count, _BLOCK):
            yield elements[start : start + _BLOCK]


def largest_magnitude(tensor: Tensor) -> float:
    """Of the finite elements, since every float type has the others."""
    largest = 0.0
    for block in _blocks(tensor):
        sizes = numpy.abs(block if block.itemsize > 2 else block.astype(numpy.float32))
        if not numpy.isfinite(most := sizes.max()):
            most = sizes[numpy.isfinite(sizes)].max(initial=0)
        largest = max(largest, float(most))
    return largest


def least_magnitude(tensor: Tensor) -> float:
    """Of the elements that are not 0."""
    blocks = (numpy.abs(each.astype(numpy.float64)) for each in _blocks(tensor))
    return min((each[each > 0].min(initial=numpy.inf) for each in blocks), default=numpy.inf)


class _Converted:
    def __init__(self, tensor: Tensor, element: int) -> None:
        self._tensor, self._element = tensor, element

    def __len__(self) -> int:
        old, new = (BY_NUMBER[each].bits for each in (self._tensor.element, self._element))
        return self._tensor.byte_count * new // old

    def chunks(self) -> Iterator[bytes]:
        dtype = dtype_of(self._element)
        for block in _blocks(self._tensor):
            with numpy.errstate(all="ignore"):  # a signalling NaN is no fault
                data = block.astype(dtype).tobytes()
            yield data


def converted(tensor: Tensor, element: int) -> Tensor:
    if element == tensor.element:
        return tensor
    return tensor._replace(element=element, raw=[_Converted(tensor, element)], storage=None)
