"""Operators that rearrange a tensor."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.diagnostics import counted
from onnxc.ir.types import (
    MOST_KNOWN_INTEGERS,
    Dim,
    Shape,
    Type,
    better_dim,
    differ,
    spell_dim,
)
from onnxc.operators.operation import Mismatch, Use, operand, operand_name
from onnxc.operators.rules.constants import refuse_negative, shape_input
from onnxc.operators.rules.elementwise import broadcast
from onnxc.tensors.storage import element_count


def reshape(use: Use) -> list[Type] | None:
    if use.signature.since < 5:
        return None
    source = use.inputs[0]
    wanted = use.inputs[1].data[:1] if use.shape(1) == () and use.inputs[1].data else None
    wanted = shape_input(use, 1) if use.shape(1) != () else wanted
    if wanted is None:
        return use.result(None)
    dims: list[Dim] = list(wanted)  # type: ignore[arg-type]
    sizes = ",".join(map(spell_dim, dims))
    refusal = f"Reshape cannot make {operand(0)} into {operand_name(1)} = [{sizes}]"
    if dims.count(-1) > 1 or any(isinstance(dim, int) and dim < -1 for dim in dims):
        raise Mismatch("shape_mismatch", f"{refusal}; only one size may be -1, and none less")
    if 0 in dims and not use.attribute("allowzero"):
        dims = _with_copied_dims(dims, source.shape, refusal)
    missing = _missing_dim(source.shape, dims, refusal)
    shape = tuple(missing if dim == -1 else dim for dim in dims)
    is_sized = all(isinstance(dim, int) for dim in shape)
    return use.result(shape, source.data if is_sized else None)


def _with_copied_dims(dims: list[Dim], source: Shape | None, refusal: str) -> list[Dim]:
    if source is not None and 0 in dims[len(source) :]:
        raise Mismatch("shape_mismatch", f"{refusal}; a 0 copies a size that the input lacks")
    return [
        (source[axis] if source else None) if dim == 0 else dim for axis, dim in enumerate(dims)
    ]


def _missing_dim(source: Shape | None, dims: list[Dim], refusal: str) -> Dim:
    """What -1 stands for. Symbols on both sides cancel, and then the element counts must agree."""
    if source is None or None in source or None in dims:
        return None
    symbols = [dim for dim in source if isinstance(dim, str)]
    for dim in dims:
        if isinstance(dim, str):
            if dim not in symbols:
                return None
            symbols.remove(dim)
    have = element_count([dim for dim in source if isinstance(dim, int)])
    need = element_count([dim for dim in dims if isinstance(dim, int) and dim != -1])
    if symbols:
        if -1 not in dims and have and need % have and all(isinstance(dim, int) for dim in dims):
            raise Mismatch("shape_mismatch", f"{refusal}; {need} is not a multiple of {have}")
        return symbols[0] if len(symbols) == 1 and have == need else None
    if -1 not in dims and have != need:
        raise Mismatch(
            "shape_mismatch", f"{refusal}; {counted(have, 'element')} cannot fill {need:,}"
        )
    if -1 in dims and need and have % need:
        raise Mismatch("shape_mismatch", f"{refusal}; {have} is not a multiple of {need}")
    return have // need if need and have < 1 << 63 else None


def transpose(use: Use) -> list[Type]:
    shape, order = use.shape(0), use.attribute("perm")
    if order is None:
        return use.result(shape and shape[::-1])
    rank = len(order if shape is None else shape)
    if sorted(order) != list(range(rank)):
        message = f"Transpose cannot order {operand(0)} by perm = {list(order)}"
        raise Mismatch("bad_axis", message, f"perm must name each axis from 0 to {rank - 1} once")
    return use.result(None if shape is None else tuple(shape[axis] for axis in order))


def concat(use: Use) -> list[Type]:
    known = [(index, each.shape) for index, each in enumerate(use.inputs) if each.shape is not None]
    if not known:
        return use.result(None)
    first, first_shape = known[0]
    axis = use.axis(use.attribute("axis", 1), len(first_shape), first)
    dims = list(first_shape)
    for index, shape in known[1:]:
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
    sizes = [length for length in lengths if isinstance(length, int)]
    dims[axis] = (
        sum(sizes) if len(sizes) == len(lengths) else lengths[0] if len(lengths) == 1 else None
    )
    is_short_list = (
        len(dims) == 1 and len(sizes) == len(lengths) and sum(sizes) <= MOST_KNOWN_INTEGERS
    )
    if not is_short_list or not any(each.data for each in use.inputs):
        return use.result(tuple(dims))
    parts = (each.data or (None,) * size for each, size in zip(use.inputs, sizes, strict=True))
    return use.result(tuple(dims), tuple(datum for part in parts for datum in part))


def expand(use: Use) -> list[Type] | None:
    if use.shape(1) == ():
        return None
    wanted = shape_input(use, 1)
    # onnxruntime lets -1 through where the input's size is 1 or is kept.
    wanted = wanted and tuple(None if dim == -1 else dim for dim in wanted)
    refuse_negative(use, 1, wanted)
    return use.result(broadcast(use, [use.shape(0), wanted]))


def given_axes(use: Use) -> Sequence[int] | None:
    """From the attribute or the input, whichever this version has; None if they are not known."""
    if use.input(1).kind == "absent":
        axes: Sequence[int] = use.attribute("axes", ())
        return axes
    return use.inputs[1].integers


def squeeze(use: Use) -> list[Type] | None:
    shape, axes = use.shape(0), given_axes(use)
    if shape is None or not axes:
        return None
    removed = {use.axis(axis, len(shape)) for axis in axes}
    for axis in sorted(removed):
        if differ(shape[axis], 1):
            message = f"Squeeze cannot remove axis {axis} of {operand(0)}; {shape[axis]} is not 1"
            raise Mismatch("shape_mismatch", message)
    kept = tuple(dim for axis, dim in enumerate(shape) if axis not in removed)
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
