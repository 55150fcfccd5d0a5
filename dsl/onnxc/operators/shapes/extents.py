"""Operators that shorten or lengthen axes by amounts that may be computed.

Where a rule asks onnx first, that is for its checks and for the sizes that it leaves alone.
"""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.ir import sizes
from onnxc.ir.size_cases import Floors
from onnxc.ir.sizes import least, most
from onnxc.ir.types import Dim, Shape, Type, is_fixed
from onnxc.operators import upstream
from onnxc.operators.operation import Mismatch, Use, operand, operand_name
from onnxc.operators.shapes.data_propagation import every_index, picked, sizes_in, whole

# Exporters write "to the end" as the largest int32 or int64, and onnxruntime reads both so.
_ENDS = ((1 << 31) - 1, (1 << 63) - 1)


def _listed(use: Use, index: int, attribute: str) -> Sequence[Dim] | None:
    """From the attribute or the input, whichever this version has."""
    if attribute in use.signature.attributes:
        values: Sequence[Dim] | None = use.attribute(attribute)
        return values
    return sizes_in(use.input(index))


def _is_given(use: Use, index: int, attribute: str) -> bool:
    return use.input(index).kind != "absent" or attribute in use.operation.attributes


def _axes(use: Use, index: int, rank: int, default_count: int | None) -> list[int] | None:
    if not _is_given(use, index, "axes"):
        return None if default_count is None else list(range(default_count))
    axes = _listed(use, index, "axes")
    numbers = [use.axis(axis, rank) for axis in axes or () if isinstance(axis, int)]
    return numbers if axes is not None and len(numbers) == len(axes) else None


def _replaced(shape: Shape, axes: Sequence[int], dims: Sequence[Dim]) -> Shape:
    changed = dict(zip(axes, dims, strict=True))
    return tuple(changed.get(axis, dim) for axis, dim in enumerate(shape))


def slice_(use: Use) -> list[Type] | None:
    source, shape = use.inputs[0], use.shape(0)
    starts, ends = _listed(use, 1, "starts"), _listed(use, 2, "ends")
    steps = sizes_in(use.input(4)) if _is_given(use, 4, "steps") else (1,) * len(starts or ())
    if steps and 0 in steps:
        raise Mismatch("bad_index", f"Slice cannot step by 0, as {operand_name(4)} asks")
    if shape is None:
        return None
    axes = _axes(use, 3, len(shape), None if starts is None else len(starts))
    if axes is None or any(axis >= len(shape) for axis in axes):
        upstream.infer(use)
        return use.result((None,) * len(shape))
    if not (starts and ends and steps) or {len(starts), len(ends), len(steps), len(axes)} != {
        len(set(axes))
    }:
        upstream.infer(use)
        return use.result(_replaced(shape, axes, [None] * len(axes)))
    floors = Floors(shape)
    columns = [shape[axis] for axis in axes], starts, ends, steps
    lengths = floors.restore(map(_slice_length, *map(floors.lower, columns)))
    data = None
    if source.data and all(isinstance(each, int) for each in (*starts, *ends, *steps, *lengths)):
        indices = every_index(source)
        for axis, start, step, length in zip(axes, starts, steps, lengths, strict=True):
            indices[axis] = _slice_indices(len(indices[axis]), start, step, length)  # type: ignore[arg-type]
        data = picked(source, indices)
    return use.result(_replaced(shape, axes, lengths), data)


def _slice_indices(size: int, start: int, step: int, length: int) -> range:
    first = min(max(start + size if start < 0 else start, 0), size - 1)
    return range(first, first + step * length, step)


def _slice_length(size: Dim, start: Dim, end: Dim, step: Dim) -> Dim:
    if not isinstance(step, int):
        return None
    first, last = _position(start, size), _position(end, size)
    if step > 0:
        span = sizes.subtract(sizes.minimum(last, size), sizes.maximum(first, 0))
    elif end in _ENDS:  # nothing by the specification, but down to the front in onnxruntime
        return None
    else:
        first = sizes.minimum(sizes.maximum(first, 0), sizes.subtract(size, 1))
        span = sizes.subtract(first, sizes.maximum(last, -1))
    return sizes.maximum(sizes.ceil_divide(span, min(abs(step), _ENDS[0])), 0)


def _position(index: Dim, size: Dim) -> Dim:
    """An index counted from the front, before it is clamped."""
    if isinstance(index, int) and abs(index) >= _ENDS[0] and not isinstance(size, int):
        return size if index > 0 else -1
    if least(index) >= 0:
        return index
    is_negative = (
        1 if most(index) < 0 else sizes.minimum(sizes.maximum(sizes.subtract(0, index), 0), 1)
    )
    if isinstance(index, int) and isinstance(size, int):
        return max(index + size, -1)
    return sizes.add(index, sizes.multiply(size, is_negative))


def split(use: Use) -> list[Type] | None:
    source, shape, count = use.inputs[0], use.shape(0), len(use.outputs)
    if not shape:
        return None
    axis = use.axis(use.attribute("axis", 0), len(shape))
    results = upstream.infer(use)
    lengths: Sequence[Dim] | None
    if _is_given(use, 1, "split"):
        lengths = _listed(use, 1, "split")
    elif use.attribute("num_outputs", count) != count:
        lengths = None
    elif "num_outputs" in use.operation.attributes:
        chunk = sizes.ceil_divide(shape[axis], count)
        lengths = [chunk] * (count - 1) + [
            sizes.subtract(shape[axis], sizes.multiply(chunk, count - 1))
        ]
    else:
        lengths = [sizes.floor_divide(shape[axis], count)] * count
    if lengths is None or len(lengths) != count or any(most(each) < 0 for each in lengths):
        lengths = [None] * count
    parts, start = [], 0
    is_followed = source.data and all(isinstance(each, int) for each in lengths)
    for result, length in zip(results, lengths, strict=True):
        data = None
        if is_followed and isinstance(length, int):
            indices = every_index(source)
            indices[axis], start = range(start, start + length), start + length
            data = picked(source, indices)
        parts.append(result._replace(shape=_replaced(shape, [axis], [length]), data=data))
    return parts


def pad(use: Use) -> list[Type] | None:
    if (shape := use.shape(0)) is None or use.signature.since < 2:
        return None
    if is_fixed((results := upstream.infer(use))[0].shape):
        return results
    axes, pads = _axes(use, 3, len(shape), len(shape)), _listed(use, 1, "pads")
    if axes is None:
        return use.result((None,) * len(shape))
    if pads is None or len(pads) != 2 * len(set(axes)) or len(pads) != 2 * len(axes):
        pads = [None] * 2 * len(axes)
    lengths = [sizes.sum_of([shape[axis], *pads[at :: len(axes)]]) for at, axis in enumerate(axes)]
    if any(isinstance(each, int) and each < 0 for each in lengths):
        raise Mismatch("shape_mismatch", f"Pad cannot take away more than {operand(0)} has")
    return use.result(_replaced(shape, axes, lengths))


def tile(use: Use) -> list[Type] | None:
    source, shape, repeats = use.inputs[0], use.shape(0), sizes_in(use.input(1))
    if shape is None or repeats is None or use.signature.since < 6 or len(repeats) != len(shape):
        return None
    if use.shape(1) != (len(shape),) or any(most(each) < 0 for each in repeats):
        return None
    dims = tuple(map(sizes.multiply, shape, repeats))
    indices = [range(dim) for dim in dims if isinstance(dim, int)]
    return use.result(dims, picked(source, indices) if len(indices) == len(dims) else None)


def top_k(use: Use) -> list[Type] | None:
    if not (shape := use.shape(0)):
        return None
    axis = use.axis(use.attribute("axis", -1), len(shape))
    count = use.attribute("k", whole((use.input(1).data or [None])[0]))
    dims = _replaced(shape, [axis], [count if most(count) >= 0 else None])
    return [each._replace(shape=dims) for each in upstream.infer(use)]


def one_hot(use: Use) -> list[Type]:
    (result,) = upstream.infer(use)
    depth = use.inputs[1].data
    if not result.shape or not depth or not isinstance(depth[0], str):
        return [result]
    axis = use.attribute("axis", -1) % len(result.shape)
    return [result._replace(shape=_replaced(result.shape, [axis], [depth[0]]))]


def non_zero(use: Use) -> list[Type]:
    """A scalar gives no row by the specification, and one in onnxruntime."""
    return use.result((len(use.shape(0) or ()) or None, None))
