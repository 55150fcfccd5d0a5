"""Operators that work element by element."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.ir.size_cases import broadcast_size
from onnxc.ir.types import Dim, Shape, Type, differ, tensor
from onnxc.operators.operation import Mismatch, Use, operand
from onnxc.operators.shapes.data_propagation import computed, converted
from onnxc.tensors.elements import BY_NUMBER


def same_shape(use: Use) -> list[Type]:
    return use.result(use.shape(0))


def unary(use: Use) -> list[Type]:
    return use.result(use.shape(0), computed(use))


def identity(use: Use) -> list[Type]:
    return [use.inputs[0]]


def clip(use: Use) -> list[Type]:
    for index in range(1, len(use.inputs)):
        if any(differ(dim, 1) for dim in use.shape(index) or ()):
            raise Mismatch("shape_mismatch", f"Clip takes scalar bounds, not {operand(index)}")
    return same_shape(use)


def broadcasting(use: Use) -> list[Type] | None:
    if use.signature.since < 7:  # broadcasting was then asked for by attribute
        return None
    return use.result(broadcast(use, [each.shape for each in use.inputs]), computed(use))


def broadcast(use: Use, shapes: Sequence[Shape | None]) -> Shape | None:
    """The shape that these, one for each input, broadcast to."""
    first, last = shapes[0], shapes[-1]
    if len(shapes) == 2 and first and last and first[-len(last) :] == last:  # a bias or a residual
        return first
    known = [(index, shape) for index, shape in enumerate(shapes) if shape is not None]
    rank = max((len(shape) for _, shape in known), default=0)
    dims: list[Dim] = [1] * rank
    origins = [0] * rank
    for index, shape in known:
        for axis, dim in enumerate(shape, rank - len(shape)):
            if dim == 1 or dim == dims[axis]:
                continue
            if dims[axis] != 1 and differ(dims[axis], dim):
                message = (
                    f"{use.name} cannot broadcast {operand(origins[axis])} with {operand(index)}; "
                    f"{dims[axis]} is not {dim}"
                )
                help = "shapes are aligned at their ends, and each pair must be equal or have a 1"
                raise Mismatch("shape_mismatch", message, help)
            if dims[axis] == 1 or isinstance(dim, int):
                dims[axis], origins[axis] = dim, index
            elif not isinstance(dims[axis], int):
                dims[axis] = broadcast_size(dims[axis], dim)
    return tuple(dims) if len(known) == len(shapes) else None


def cast(use: Use) -> list[Type] | None:
    to = use.attribute("to")
    if isinstance(to, str):
        return None
    if not to or to not in BY_NUMBER:
        raise Mismatch("bad_attribute", f"Cast's `to` is {to}, which is no element type's number")
    return [_converted(use.inputs[0], to)]


def cast_like(use: Use) -> list[Type]:
    return [_converted(use.inputs[0], use.inputs[1].element)]


def _converted(source: Type, to: int) -> Type:
    return tensor(to, source.shape, converted(source, to))
