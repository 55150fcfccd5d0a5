"""Operators that take axes or indices."""

from __future__ import annotations

from onnxc.ir.types import Datum, Dim, Shape, Type
from onnxc.operators import upstream
from onnxc.operators.operation import Mismatch, Use, operand, operand_name
from onnxc.operators.rules.shaping import given_axes

_DEFAULT_AXES = {"ArgMax": 0, "ArgMin": 0, "Split": 0, "TopK": -1, "LpNormalization": -1}


def _check_index(use: Use, index: Datum, axis: int, size: Dim) -> None:
    if isinstance(index, int) and isinstance(size, int) and not -size <= index < size:
        message = (
            f"{use.name} cannot take index {index} of {operand_name(1)} "
            f"on axis {axis} of {operand(0)}, whose size is {size}"
        )
        raise Mismatch(
            "bad_index", message, f"an index is from {-size} to {size - 1}" if size else None
        )


def _checked_axis(use: Use, shape: Shape) -> int:
    axis = use.axis(use.attribute("axis", 0), len(shape))
    for index in use.inputs[1].data or ():
        _check_index(use, index, axis, shape[axis])
    return axis


def gather(use: Use) -> list[Type]:
    source, indices = use.inputs
    if source.shape is None:
        return use.result(None)
    axis = _checked_axis(use, source.shape)
    if indices.shape is None:
        return use.result(None)
    data = None
    if source.data and source.shape == (len(source.data),) and indices.integers is not None:
        data = tuple(source.data[index] for index in indices.integers)
    return use.result((*source.shape[:axis], *indices.shape, *source.shape[axis + 1 :]), data)


def by_elements(use: Use) -> None:
    shape, indices = use.shape(0), use.shape(1)
    if shape is not None:
        _checked_axis(use, shape)
        if indices is not None and len(indices) != len(shape):
            message = f"{use.name} needs {operand(0)} and {operand(1)} to have one rank"
            raise Mismatch("shape_mismatch", message)


def by_coordinates(use: Use) -> None:
    shape, indices = use.shape(0), use.inputs[1]
    width, batch = indices.shape[-1] if indices.shape else None, use.attribute("batch_dims", 0)
    if shape and isinstance(width, int) and width > 0 and 0 <= batch <= len(shape) - width:
        for position, index in enumerate(indices.data or ()):
            axis = batch + position % width
            _check_index(use, index, axis, shape[axis])


def slice_(use: Use) -> list[Type] | None:
    source = use.inputs[0]
    if use.signature.since < 10:
        starts, ends, axes = (use.attribute(name) for name in ("starts", "ends", "axes"))
        steps = None
    else:
        starts, ends, axes, steps = (use.input(index).integers for index in range(1, 5))
    for axis in axes or () if source.shape is not None else ():
        use.axis(axis, len(source.shape or ()))
    if steps and 0 in steps:
        raise Mismatch("bad_index", f"Slice cannot step by 0, as {operand_name(4)} asks")
    (result,) = upstream.infer(use)
    is_forward = use.input(4).kind == "absent" or (steps and steps[0] > 0)
    if source.data and len(source.shape or ()) == 1 and starts and ends and is_forward:
        data = source.data[starts[0] : ends[0] : steps[0] if steps else 1]
        return use.result((len(data),), data)
    if source.shape and axes and result.shape == (None,) * len(source.shape):
        cut = {axis % len(source.shape) for axis in axes}
        return use.result(tuple(None if at in cut else dim for at, dim in enumerate(source.shape)))
    return [result]


def cumulative(use: Use) -> None:
    if (shape := use.shape(0)) is not None:
        for axis in use.inputs[1].integers or ():
            use.axis(axis, len(shape))


def along_axis(use: Use) -> None:
    axis = use.attribute("axis", _DEFAULT_AXES.get(use.name))
    if axis is not None and (shape := use.shape(0)):
        use.axis(axis, len(shape))


def reduce(use: Use) -> list[Type] | None:
    shape, axes = use.shape(0), given_axes(use)
    if not shape or not axes or use.attribute("keepdims", 1) not in (0, 1):
        return None
    reduced = {use.axis(axis, len(shape)) for axis in axes}
    if use.attribute("keepdims", 1):
        return use.result(tuple(1 if axis in reduced else dim for axis, dim in enumerate(shape)))
    return use.result(tuple(dim for axis, dim in enumerate(shape) if axis not in reduced))
