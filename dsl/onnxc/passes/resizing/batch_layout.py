"""How the operators that move data carry a batch, and the constants in them that count its rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

from onnxc.ir import sizes
from onnxc.ir.types import Shape, is_fixed
from onnxc.passes.resizing.rows import MIXES, Rows, Step

_END = (1 << 63) - 1


def _located(step: Step, rows: Rows, source: Shape, result: Shape) -> Rows:
    """The rows of the same elements in another shape. An axis of their own is preferred."""
    before = sizes.product_of([*source[: rows.axis], rows.outer])
    found = []
    for axis, dim in enumerate(result):
        outer = sizes.floor_divide(before, ahead := sizes.product_of(result[:axis]))
        inner = sizes.floor_divide(dim, sizes.multiply(outer, step.batch.size))
        if (
            inner is not None
            and sizes.multiply(ahead, outer) == before
            and sizes.product_of([outer, step.batch.size, inner]) == dim
        ):
            found.append(Rows(axis, outer, inner))
    step.require(found, "its result has no axis that could hold the rows of a batch")
    return min(found, key=lambda each: (each.outer != 1, each.inner != 1))


def _reshape(step: Step) -> None:
    own, shape = step.only_rows(), step.result_shape()
    source, result = (tuple(map(sizes.when_not_empty, each)) for each in (step.shape(), shape))
    step.result(rows := _located(step, own, source, result))
    others = [dim for axis, dim in enumerate(shape) if axis != rows.axis]
    if is_fixed(tuple(others)) and all(others):
        step.become("Reshape", [step.input(0), step.literal(_put(shape, rows.axis, -1))])
    elif step.operator == "Flatten":
        step.require((own.axis < step.attribute("axis", 1) % len(source)) != rows.axis, MIXES)
    else:
        _scale_target(step, own, rows)


def _scale_target(step: Step, own: Rows, rows: Rows) -> None:
    """For a shape that is computed. A -1 follows the batch by itself, and so may a 0."""
    wanted = step.type(1).data or ()
    step.require(wanted and None not in wanted, "the shape that it asks for is not known")
    copied = [axis for axis, dim in enumerate(wanted) if dim == 0]
    step.require(own.axis not in copied or own == rows, "it copies the batch to another place")
    if wanted[rows.axis] == -1 or own.axis in copied:
        return
    step.require(wanted[rows.axis] != 0, "it copies another size to the place of the batch")
    shape = step.input(1)
    if step.batch.size > 1:
        divisors = _put((1,) * len(wanted), rows.axis, step.batch.size)
        shape = step.before("Div", shape, step.literal(divisors))
    step.set_input(1, step.before("Mul", shape, step.counts(len(wanted), rows.axis)))


def _put(shape: Shape, axis: int, size: int) -> list[int]:
    return [size if at == axis else cast(int, dim) for at, dim in enumerate(shape)]


def _squeeze(step: Step) -> None:
    axes, shape = step.integers(1, "axes"), step.shape()
    if not axes:
        step.require(is_fixed(shape), "its axes are not known")
        axes = [axis for axis, dim in enumerate(shape) if dim == 1]
        if step.opset < 13:
            step.set("axes", axes)
        elif axes:
            step.set_input(1, step.literal(axes))
        step.require(axes, "it would drop the axis of a batch of 1")
    rows = step.only_rows()
    step.require(rows.axis not in [each % len(shape) for each in axes], "it drops the batch's axis")
    step.result(rows.at(rows.axis - sum(each % len(shape) < rows.axis for each in axes)))


def _unsqueeze(step: Step) -> None:
    rows, rank = step.only_rows(), len(step.result_shape())
    added = {each % rank for each in step.integers(1, "axes")}
    step.result(rows.at([axis for axis in range(rank) if axis not in added][rows.axis]))


def _transpose(step: Step) -> None:
    rows, rank = step.only_rows(), len(step.shape())
    step.result(rows.at(list(step.attribute("perm") or range(rank)[::-1]).index(rows.axis)))


def _expand(step: Step) -> None:
    rows, shape, result = step.only_rows(), step.shape(), step.result_shape()
    axis = rows.axis - len(shape)
    step.require(shape[axis] is not None and result[axis] == shape[axis], "it repeats the batch")
    step.result(rows.at(len(result) + axis))
    (length,) = step.shape(1)
    if isinstance(length, int) and length >= -axis and shape[axis] != 1:
        _set_element(step, 1, length + axis, 1)


def _set_element(step: Step, index: int, position: int, value: int) -> None:
    """Of an operand that is a vector of integers."""
    (length,) = step.shape(index)
    step.require(isinstance(length, int), "the length of an operand is not known")
    if (known := step.known(index)) is not None:
        step.set_input(index, step.literal(_put(tuple(known), position, value), known.dtype))
        return
    zeros, dtype = (0,) * cast(int, length), step.dtype(index)
    others = step.literal([at != position for at in range(len(zeros))], dtype)
    kept = step.before("Mul", step.input(index), others)
    step.set_input(
        index, step.before("Add", kept, step.literal(_put(zeros, position, value), dtype))
    )


def _tile(step: Step) -> None:
    rows, repeats = step.only_rows(), step.type(1).data
    step.require(repeats and repeats[rows.axis] == 1, "it repeats the batch")
    step.result(rows)


def _concat(step: Step) -> None:
    rows = next(filter(None, map(step.rows, range(len(step.inputs)))))
    step.require(rows.axis != step.attribute("axis") % len(step.result_shape()), MIXES)
    for index in range(len(step.inputs)):
        step.give_rows(index, rows)
    step.result(rows)


def _slice(step: Step) -> None:
    rows, shape = step.only_rows(), step.shape()
    axes = step.integers(3, "axes") or range(len(step.type(1).data or step.integers(1, "starts")))
    axes = [each % len(shape) for each in axes]
    step.result(rows)
    if rows.axis in axes:
        position, size = axes.index(rows.axis), shape[rows.axis]
        is_whole = size is not None and step.result_shape()[rows.axis] == size
        step.require(is_whole and (step.integers(4) or [1] * len(axes))[position] == 1, MIXES)
        step.require(step.input(1), "its bounds are attributes before opset 10")
        _set_element(step, 1, position, 0)
        _set_element(step, 2, position, _END if step.dtype(2).itemsize == 8 else _END >> 32)


def _pad(step: Step) -> None:
    pads = step.integers(1, "pads")
    axes = step.integers(3) or range(len(pads) // 2)
    step.result(step.spare([axes[at % len(axes)] for at, each in enumerate(pads) if each]))


def _gather(step: Step) -> None:
    axis, added, indices = step.axis(0), len(step.shape(1)) - 1, step.rows(1)
    if indices and not step.rows():
        step.result(indices.at(axis + indices.axis))
    elif (rows := step.only_rows()).axis != axis:
        step.result(rows.at(rows.axis + added * (rows.axis > axis)))
    else:
        _gather_within_rows(step, rows)


def _gather_within_rows(step: Step, rows: Rows) -> None:
    """As where a mask has been flattened: the batch gets an axis of its own for the while."""
    shape, result, axis = step.shape(), step.result_shape(), rows.axis
    is_alone = step.batch.size == 1 and rows.outer == 1 and is_fixed(shape + result)
    step.require(is_alone and step.shape(1) and 0 not in shape + result, MIXES)
    parted = [*shape[:axis], -1, *shape[axis:]]
    step.set_input(0, step.before("Reshape", step.input(0), step.literal(parted)))
    step.set("axis", axis + 1)
    step.after("Reshape", step.literal(_put(result, axis, -1)))
    step.result(rows._replace(inner=result[axis]))


def _gather_elements(step: Step) -> None:
    rows = step.rows() or step.rows(1)
    assert rows
    is_along = rows.axis == step.axis(0)
    step.require(not (is_along and step.rows()), MIXES)
    for index in (1,) if is_along else (0, 1):
        step.give_rows(index, rows)
    step.result(rows)


def _gather_nd(step: Step) -> None:
    data, indices, shared = step.rows(), step.rows(1), step.attribute("batch_dims", 0)
    rows = data or indices
    assert rows
    if rows.axis < shared:
        step.give_rows(0, rows)
    elif data is None:
        step.require(rows.axis < len(step.shape(1)) - 1, MIXES)
    else:  # each row is given the whole of what a batch of 1 had
        is_alone = step.batch.size == 1 and rows == Rows(0) and step.opset >= 13
        step.require(is_alone and len(step.shape(1)) > 1, MIXES)
        step.set_input(0, step.before("Unsqueeze", step.input(0), step.literal([1])))
        step.set("batch_dims", 1)
    step.give_rows(1, rows)
    step.result(rows)


def _shape(step: Step) -> None:
    """Later nodes get the sizes that they got before, and their own rules put the batch in."""
    old = step.view.type(step.original.first_output)
    if old.integers is not None:
        step.become("Identity", [step.literal(old.integers if old.shape else old.integers[0])])
        return
    rows, shape = step.only_rows(), step.shape()
    step.require(step.operator == "Shape" and isinstance(shape[rows.axis], int), MIXES)
    axes = range(len(shape))[step.attribute("start", 0) : step.attribute("end")]
    if rows.axis in axes:
        step.after("Mul", step.literal([axis != rows.axis for axis in axes]))
        step.after("Add", step.literal([shape[axis] if axis == rows.axis else 0 for axis in axes]))


def _resize(step: Step) -> None:
    rows, rank = step.only_rows(), len(step.shape())
    step.result(rows)
    axes = [each % rank for each in step.attribute("axes") or range(rank)]
    if rows.axis not in axes:
        return
    position, size = axes.index(rows.axis), step.shape()[rows.axis]
    is_plain = step.attribute("coordinate_transformation_mode") != "tf_crop_and_resize"
    step.require(
        is_plain and step.attribute("keep_aspect_ratio_policy", "stretch") == "stretch", MIXES
    )
    if step.input(3) and step.shape(3) != (0,):
        step.require(rows == Rows(rows.axis) and step.result_shape()[rows.axis] == size, MIXES)
        _set_element(step, 3, position, 1)
        step.set_input(3, step.before("Mul", step.input(3), step.counts(len(axes), position)))
    else:
        scales = step.attribute("scales") or step.constant(2 if step.input(2) else 1)
        step.require(scales[position] == 1, MIXES)


LAYOUT: dict[str, Callable[[Step], None]] = {
    "Reshape": _reshape,
    "Flatten": _reshape,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Transpose": _transpose,
    "Expand": _expand,
    "Tile": _tile,
    "Concat": _concat,
    "Split": lambda step: step.result(step.spare([step.axis(0)])),
    "Slice": _slice,
    "Pad": _pad,
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "Shape": _shape,
    "Size": _shape,
    "Resize": _resize,
    "Upsample": _resize,
}
