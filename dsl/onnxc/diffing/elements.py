"""Compares tensors a block at a time, so that memory does not grow with them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy

from onnxc.analysis.arrays import Array, array_of, blocks_of, widened
from onnxc.diagnostics import counted
from onnxc.ir.tensors import Tensor
from onnxc.tensors.elements import BY_NUMBER, STRING
from onnxc.tensors.external import FileSlice
from onnxc.tensors.storage import element_count
from onnxc.wire.decode import decode
from onnxc.wire.encode import chunks_of, joined

_GLANCE = 256

# `rtol` and `atol`, for floats; or None where every bit counts.
Tolerance = tuple[float, float] | None


def glance_at(tensor: Tensor) -> tuple[object, ...]:
    """The type and the first elements, however they are stored."""
    start = b""
    if tensor.raw:
        first = tensor.raw[0]
        if isinstance(first, FileSlice):
            first = FileSlice(first.path, first.offset, min(len(first), _GLANCE))
        start = bytes(next(chunks_of([first]), b"")[:_GLANCE])
    elif tensor.element == STRING and not tensor.is_sparse:
        strings = decode("Tensor", joined(tensor.storage or ())).get("string_data", [])
        start = b"\0".join(strings[:_GLANCE])
    return tensor.element, tensor.dims, start


def difference(first: Tensor, second: Tensor, tolerance: Tolerance = None) -> str | None:
    """For two tensors of one type: how many elements differ, and by how much."""
    count, largest = 0, []
    for before, after in _unequal_parts(first, second):
        if before is None or after is None:
            return "the stored data differs"
        changed = _changed(before, after, tolerance if _is_float(first) else None)
        count += int(changed.sum())
        if changed.any() and before.dtype != object:
            with numpy.errstate(all="ignore"):
                largest.append(numpy.abs(widened(before[changed]) - widened(after[changed])).max())
    if not count:
        return None
    size = counted(element_count(first.dims), "element")
    text = f"{count:,} of {size} differ{'s' if count == 1 else ''}"
    return f"{text}, by at most {numpy.max(largest):.6g}" if largest else text


def _is_float(tensor: Tensor) -> bool:
    return BY_NUMBER[tensor.element].kind in ("float", "complex")


def _unequal_parts(first: Tensor, second: Tensor) -> Iterator[tuple[Array | None, Array | None]]:
    if first.raw is None or second.raw is None:
        if joined(first.storage or ()) != joined(second.storage or ()):
            yield _flat(first), _flat(second)
        return
    for before, after in zip(blocks_of(first), blocks_of(second), strict=True):
        if joined(before.raw or ()) != joined(after.raw or ()):
            yield _flat(before), _flat(after)


def _flat(tensor: Tensor) -> Array | None:
    array = array_of(tensor)
    return None if array is None else array.ravel()


def _changed(first: Array, second: Array, tolerance: Tolerance) -> Array:
    if first.dtype == object:
        return numpy.asarray(first != second)
    if tolerance:
        return ~numpy.isclose(widened(second), widened(first), *tolerance, equal_nan=True)
    before, after = (each.view(f"V{each.itemsize}") for each in (first, second))
    return numpy.asarray(before != after)
