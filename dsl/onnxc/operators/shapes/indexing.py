"""Operators that take axes or indices."""

from __future__ import annotations

from collections.abc import Callable

from onnxc.ir import sizes
from onnxc.ir.types import HIGHEST_RANK, Datum, Dim, Shape, Type
from onnxc.operators.operation import Mismatch, Use, operand, operand_name
from onnxc.operators.shapes.data_propagation import every_index, fitting, picked, whole
from onnxc.operators.shapes.shaping import given_axes
from onnxc.tensors.elements import INT32, INT64

_DEFAULT_AXES = {"ArgMax": 0, "ArgMin": 0, "LpNormalization": -1}
_TOTALS: dict[str, Callable[[list[Dim]], Dim]] = {
    "ReduceSum": sizes.sum_of,
    "ReduceProd": sizes.product_of,
    "ReduceMax": lambda dims: sizes.maximum(*dims),
    "ReduceMin": lambda dims: sizes.minimum(*dims),
}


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
    if indices.shape is None or len(source.shape) + len(indices.shape) > HIGHEST_RANK:
        return use.result(None)
    data = None
    if source.data and indices.integers is not None:
        wanted = every_index(source)
        wanted[axis] = indices.integers
        data = picked(source, wanted)
    return use.result((*source.shape[:axis], *indices.shape, *source.shape[axis + 1 :]), data)


def by_elements(use: Use) -> None:
    shape, indices = use.shape(0), use.shape(1)
    if shape is not None:
        _checked_axis(use, shape)
        if indices is not None and len(indices) != len(shape):
            message = f"{use.name} needs {operand(0)} and {operand(1)} to have one rank"
            raise Mismatch("shape_mismatch", message)


def by_coordinates(use: Use) -> list[Type] | None:
    shape, indices = use.shape(0), use.inputs[1]
    width, batch = indices.shape[-1] if indices.shape else None, use.attribute("batch_dims", 0)
    if shape and isinstance(width, int) and width > 0 and 0 <= batch <= len(shape) - width:
        for position, index in enumerate(indices.data or ()):
            axis = batch + position % width
            _check_index(use, index, axis, shape[axis])
        gathered = (*(indices.shape or ())[:-1], *shape[width:])
        if use.name == "GatherND" and not batch and len(gathered) <= HIGHEST_RANK:
            return use.result(gathered)
    return None


def cumulative(use: Use) -> None:
    if (shape := use.shape(0)) is not None:
        for axis in use.inputs[1].integers or ():
            use.axis(axis, len(shape))


def along_axis(use: Use) -> None:
    axis = use.attribute("axis", _DEFAULT_AXES.get(use.name))
    if axis is not None and (shape := use.shape(0)):
        use.axis(axis, len(shape))


def reduce(use: Use) -> list[Type] | None:
    shape, axes, keeps = use.shape(0), given_axes(use), use.attribute("keepdims", 1)
    if not shape or keeps not in (0, 1):
        return None
    if axes is None:
        return use.result(tuple(1 if dim == 1 else None for dim in shape) if keeps else None)
    if not axes and use.attribute("noop_with_empty_axes"):
        return use.result(shape)
    reduced = {use.axis(axis, len(shape)) for axis in axes or range(len(shape))}
    data = _total(use) if len(reduced) == len(shape) else None
    if keeps:
        dims = tuple(1 if axis in reduced else dim for axis, dim in enumerate(shape))
    else:
        dims = tuple(dim for axis, dim in enumerate(shape) if axis not in reduced)
    return use.result(dims, data)


def _total(use: Use) -> tuple[Datum] | None:
    source = use.inputs[0]
    if not source.data or use.name not in _TOTALS or source.element not in (INT32, INT64):
        return None
    total = fitting(_TOTALS[use.name](list(map(whole, source.data))), source.element)
    return None if total is None else (total,)
