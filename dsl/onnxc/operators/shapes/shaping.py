"""Operators that rearrange a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from onnxc.ir import sizes
from onnxc.ir.types import Dim, Shape, Type, better_dim, differ
from onnxc.operators.operation import Mismatch, Use, operand
from onnxc.operators.shapes.constants import refuse_negative, shape_input
from onnxc.operators.shapes.data_propagation import (
    Data,
    elements_of,
    every_index,
    known,
    picked,
    small_count,
)
from onnxc.operators.shapes.elementwise import broadcast


def transpose(use: Use) -> list[Type]:
    shape, order = use.shape(0), use.attribute("perm")
    if order is None:
        return use.result(shape and shape[::-1])
    rank = len(order if shape is None else shape)
    if sorted(order) != list(range(rank)):
        message = f"Transpose cannot order {operand(0)} by perm = {list(order)}"
        raise Mismatch("bad_axis", message, f"perm must name each axis from 0 to {rank - 1} once")
    if shape is None:
        return use.result(None)
    source = use.inputs[0]
    data = source.data and picked(source, every_index(source), order)
    return use.result(tuple(shape[axis] for axis in order), data)


def concat(use: Use) -> list[Type]:
    ranked = [
        (index, each.shape) for index, each in enumerate(use.inputs) if each.shape is not None
    ]
    if not ranked:
        return use.result(None)
    first, first_shape = ranked[0]
    axis = use.axis(use.attribute("axis", 1), len(first_shape), first)
    dims = list(first_shape)
    for index, shape in ranked[1:]:
        refusal = f"Concat cannot join {operand(first)} and {operand(index)} along axis {axis}"
        if len(shape) != len(dims):
            raise Mismatch(
                "shape_mismatch", f"{refusal}; rank {len(dims)} is not rank {len(shape)}"
            )
        for position, dim in enumerate(shape):
            if position != axis and differ(dims[position], dim):
                reason = f"on axis {position}, {dims[position]} is not {dim}"
                raise Mismatch("shape_mismatch", f"{refusal}; {reason}")
            dims[position] = better_dim(dims[position], dim)
    lengths = [None if each.shape is None else each.shape[axis] for each in use.inputs]
    if None in lengths or len({shape[:axis] + shape[axis + 1 :] for _, shape in ranked}) > 1:
        dims = _shared_dims([each.shape or (None,) * len(dims) for each in use.inputs], axis)
    dims[axis] = sizes.sum_of(lengths)
    return use.result(tuple(dims), _joined(use.inputs, dims, axis))


def _shared_dims(shapes: list[Shape], axis: int) -> list[Dim]:
    """onnxruntime ignores the other sizes of an input that adds nothing, so they prove nothing."""
    if adding := [shape for shape in shapes if sizes.least(shape[axis]) > 0]:
        return [reduce(better_dim, column) for column in zip(*adding, strict=True)]
    return [column[0] if len(set(column)) == 1 else None for column in zip(*shapes, strict=True)]


def _joined(parts: Sequence[Type], dims: Sequence[Dim], axis: int) -> Data | None:
    if not any(part.data for part in parts) or not small_count(dims):
        return None
    rows = small_count(dims[:axis]) or 1
    columns = [elements_of(part) for part in parts]
    if None in columns:
        return None
    return known(
        datum
        for row in range(rows)
        for data in columns
        if data
        for datum in data[row * len(data) // rows : (row + 1) * len(data) // rows]
    )


def expand(use: Use) -> list[Type] | None:
    if use.shape(1) == ():
        return None
    source, wanted = use.inputs[0], shape_input(use, 1)
    if wanted and -1 in wanted and _changes_nothing(source.shape, wanted):
        message = f"Expand cannot take the size -1 in {operand(1)}"
        help = "write 1 to keep a size; this runs only where onnxruntime's optimiser removes it"
        raise Mismatch("shape_mismatch", message, help, results=use.result(None))
    refuse_negative(use, 1, wanted)
    shape = broadcast(use, [source.shape, wanted])
    count = small_count(shape) if source.data else None
    if source.data and count is not None and len(source.data) in (1, count):
        return use.result(shape, source.data * (count // len(source.data)))
    return use.result(shape)


def _changes_nothing(shape: Shape | None, wanted: Shape) -> bool:
    """Whether an Expand may leave its input as it is, if -1 keeps a size."""
    pairs = zip(reversed(wanted), reversed(shape or ()), strict=False)
    is_kept = all(dim in (-1, 1) or not differ(dim, own) for dim, own in pairs)
    return shape is None or (len(wanted) <= len(shape) and is_kept)


def given_axes(use: Use) -> Sequence[int] | None:
    """From the attribute or the input, whichever this version has; None if they are not known."""
    if use.input(1).kind == "absent":
        axes: Sequence[int] = use.attribute("axes", ())
        return axes
    return () if use.shape(1) == (0,) else use.inputs[1].integers


def squeeze(use: Use) -> list[Type] | None:
    shape, axes = use.shape(0), given_axes(use)
    if shape is None or axes is None:
        return use.result(None)
    if not axes:
        return _squeezed_everywhere(use, shape)
    removed = {use.axis(axis, len(shape)) for axis in axes}
    for axis in sorted(removed):
        if differ(shape[axis], 1):
            message = f"Squeeze cannot remove axis {axis} of {operand(0)}; {shape[axis]} is not 1"
            raise Mismatch("shape_mismatch", message)
    kept = tuple(dim for axis, dim in enumerate(shape) if axis not in removed)
    return use.result(kept, use.inputs[0].data)


def _squeezed_everywhere(use: Use, shape: Shape) -> list[Type]:
    """With an empty list of axes, onnx removes none and onnxruntime every size of 1."""
    is_listed = use.input(1).kind != "absent" or "axes" in use.operation.attributes
    kept = tuple(dim for dim in shape if dim != 1)
    if any(dim != 0 and sizes.least(dim) <= 1 for dim in kept) or (is_listed and kept != shape):
        return use.result(None)
    return use.result(kept, use.inputs[0].data)


def unsqueeze(use: Use) -> list[Type] | None:
    shape, axes = use.shape(0), given_axes(use)
    if shape is None or axes is None:
        return None
    rank = len(shape) + len(axes)
    added = {axis % rank for axis in axes if -rank <= axis < rank}
    if len(added) < len(axes):
        message = f"Unsqueeze cannot add the axes {list(axes)} to {operand(0)}"
        raise Mismatch("bad_axis", message, f"they must differ, and be from {-rank} to {rank - 1}")
    dims = iter(shape)
    expanded = tuple(1 if axis in added else next(dims) for axis in range(rank))
    return use.result(expanded, use.inputs[0].data)
