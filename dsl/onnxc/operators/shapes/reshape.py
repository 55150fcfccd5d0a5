"""Reshape, whose 0 copies a size and whose -1 takes the rest, even where they are computed."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.diagnostics import counted
from onnxc.ir import sizes
from onnxc.ir.size_cases import Floors, cases_up_to
from onnxc.ir.sizes import least, substitute
from onnxc.ir.types import Dim, Shape, Type, is_fixed, spell_dim
from onnxc.operators.operation import Mismatch, Use, operand, operand_name
from onnxc.operators.shapes.constants import shape_input
from onnxc.tensors.storage import element_count


def reshape(use: Use) -> list[Type] | None:
    if use.signature.since < 5:
        return None
    source, wanted = use.inputs[0], shape_input(use, 1)
    if wanted is None:
        return use.result(None)
    spelled = ",".join(map(spell_dim, wanted))
    refusal = f"Reshape cannot make {operand(0)} into {operand_name(1)} = [{spelled}]"
    if wanted.count(-1) > 1 or any(isinstance(dim, int) and dim < -1 for dim in wanted):
        raise Mismatch("shape_mismatch", f"{refusal}; only one size may be -1, and none less")
    copies = not use.attribute("allowzero")
    if source.shape is None:
        return use.result(tuple(dim if least(dim) >= int(copies) else None for dim in wanted))
    if copies and 0 in wanted[len(source.shape) :]:
        raise Mismatch("shape_mismatch", f"{refusal}; a 0 copies a size that the input lacks")
    floors = Floors(source.shape)
    dims = _reshaped(floors.lower(source.shape), floors.lower(wanted), copies, refusal)
    shape = floors.restore(dims)
    return use.result(shape, source.data if source.data and is_fixed(shape) else None)


def _reshaped(source: Shape, wanted: Shape, copies: bool, refusal: str) -> list[Dim]:
    copied = {axis for axis, dim in enumerate(wanted) if copies and dim == 0}
    dims = [
        source[axis] if axis in copied else _size_at(axis, source, wanted, copies)
        for axis in range(len(wanted))
    ]
    # A copied size cancels even if it is unknown.
    cancelled = {axis for axis in copied if source[axis] is None}
    have, need = _without_common(
        [dim for axis, dim in enumerate(source) if axis not in cancelled],
        [dim for axis, dim in enumerate(dims) if axis not in cancelled and wanted[axis] != -1],
    )
    is_symbolic = any(not isinstance(dim, int) for dim in dims)
    _check_count(have, need, -1 in wanted, is_symbolic, refusal)
    if -1 in wanted:
        others = [dim for dim in wanted if dim != -1]
        may_be_empty = not copies and any(least(dim) < 1 for dim in others)
        dims[wanted.index(-1)] = (
            _rest_beside_zero(have, need, others) if may_be_empty else _ratio(have, need)
        )
    elif dims.count(None) == 1 and all(dim is None or least(dim) > 0 for dim in dims):
        dims[dims.index(None)] = _ratio(source, [dim for dim in dims if dim is not None])
    return dims


def _ratio(have: Sequence[Dim], need: Sequence[Dim]) -> Dim:
    return sizes.floor_divide(sizes.product_of(have), sizes.product_of(need))


def _rest_beside_zero(have: list[Dim], need: list[Dim], others: list[Dim]) -> Dim:
    """With `allowzero`, onnxruntime works out a -1 beside a 0 from the sizes that are not 0."""
    if 0 in others:  # which the specification forbids
        return None
    without_zeros = _ratio(*([sizes.maximum(dim, 1) for dim in dims] for dims in (have, need)))
    is_beside_zero = sizes.subtract(1, sizes.product_of(others))  # 1 if so, else not positive
    if all(least(dim) > 0 for dim in have):
        return without_zeros
    if all(least(dim) > 0 for dim in need):
        return sizes.maximum(_ratio(have, need), sizes.multiply(without_zeros, is_beside_zero))
    has_elements = sizes.minimum(sizes.product_of(have), 1)
    return sizes.multiply(without_zeros, sizes.maximum(has_elements, is_beside_zero))


def _size_at(axis: int, source: Shape, wanted: Shape, copies: bool) -> Dim:
    dim = wanted[axis]
    if not isinstance(dim, str) or source[axis : axis + 1] == (dim,):
        return dim
    if least(dim) < 0 and -1 not in wanted:  # it may be the -1
        return None
    if not copies or axis >= len(source):
        return dim
    cases = cases_up_to(dim, 0)
    if cases is not None:
        cases = [case for case in cases if not _stays_as_asked(axis, source, wanted, case)]
        if not cases:
            return dim
    copy = substitute(source[axis], cases[0]) if cases and len(cases) == 1 else source[axis]
    # The second of these is the copy where the first is 0, and is not positive elsewhere.
    return sizes.maximum(dim, sizes.multiply(copy, sizes.subtract(1, dim)))


def _stays_as_asked(axis: int, source: Shape, wanted: Shape, case: dict[str, int]) -> bool:
    """Whether, for these values of symbols, a run gives the size that was asked for or fails."""
    have, asked = ([substitute(dim, case) for dim in shape] for shape in (source, wanted))
    dim = asked.pop(axis)
    if least(dim) > 0 or (dim is not None and have[axis] in (0, dim)):
        return True
    return 0 in have and all(least(other) > 0 for other in asked)


def _without_common(have: list[Dim], need: list[Dim]) -> tuple[list[Dim], list[Dim]]:
    for dim in list(need):
        if isinstance(dim, str) and dim in have:
            have.remove(dim)
            need.remove(dim)
    return have, need


def _check_count(
    source: Sequence[Dim], dims: Sequence[Dim], has_rest: bool, is_symbolic: bool, refusal: str
) -> None:
    if None in source or not all(isinstance(dim, int) for dim in dims):
        return
    have = element_count([dim for dim in source if isinstance(dim, int)])
    need = element_count([dim for dim in dims if isinstance(dim, int)])
    if not all(isinstance(dim, int) for dim in source):
        if not has_rest and not is_symbolic and have and need % have:
            raise Mismatch("shape_mismatch", f"{refusal}; {need} is not a multiple of {have}")
    elif not has_rest and have != need:
        message = f"{refusal}; {counted(have, 'element')} cannot fill {need:,}"
        raise Mismatch("shape_mismatch", message)
    elif has_rest and need and have % need:
        raise Mismatch("shape_mismatch", f"{refusal}; {have} is not a multiple of {need}")


def flatten(use: Use) -> list[Type] | None:
    shape, axis = use.shape(0), use.attribute("axis", 1)
    lowest = -len(shape or ()) if use.signature.since >= 11 else 0
    if shape is None or not lowest <= axis <= len(shape):
        return None
    dims = sizes.product_of(shape[:axis]), sizes.product_of(shape[axis:])
    return use.result(dims, use.inputs[0].data)


def move_blocks(use: Use) -> list[Type] | None:
    """DepthToSpace and SpaceToDepth."""
    shape, block = use.shape(0), use.attribute("blocksize")
    if shape is None or len(shape) != 4 or block < 1:
        return None
    in_depth, in_space = sizes.floor_divide, sizes.multiply
    if use.name == "SpaceToDepth":
        in_depth, in_space = in_space, in_depth
    depth = in_depth(shape[1], block * block)
    return use.result((shape[0], depth, in_space(shape[2], block), in_space(shape[3], block)))
