"""Checks of scales and zero points."""

from __future__ import annotations

from onnxc.ir.types import Dim, differ
from onnxc.operators.checks.demands import Node, exceeds, product
from onnxc.operators.operation import operand


def linear(node: Node) -> None:
    node.need_at_least("block_size", 0)
    shape, scale, block = node.shape(0), node.shape(1), node.attribute("block_size", 0)
    if scale is None or (len(scale) == 1 and not isinstance(scale[0], int)):
        return
    if scale in ((), (1,)):
        node.need_scalar(2)
        if block:
            with node.only_in_runtime():
                raise node.wrong_attribute("block_size", "be 0 with a single scale")
        return
    node.need_shape_of(2, 1)
    if shape is None:
        return
    axis = node.axis(node.attribute("axis", 1), len(shape))
    size = shape[axis]
    if block:
        blocks = -(-size // block) if isinstance(size, int) else None
        meaning = f"the input's shape, with the number of blocks on axis {axis}"
        node.need_shape(1, meaning, *shape[:axis], blocks, *shape[axis + 1 :])
    else:
        node.need_shape(1, f"the input's size on axis {axis}", size)


def _need_one_or_each(node: Node, index: int, size: Dim, of_what: str) -> None:
    node.need_rank(index, 0, 1)
    if differ(node.size(index, 0), 1) and differ(node.size(index, 0), size):
        raise node.wrong_input(index, f"as a single value, or one for each of {size} {of_what}")


def _check_rows(node: Node, *indices: int) -> None:
    """The specification allows a value for each row of the first matrix."""
    with node.only_in_runtime():
        node.need_scalar(*indices)


def _check_columns(node: Node, matrix: int, *indices: int) -> None:
    shape = node.shape(matrix)
    for index in indices:
        if not exceeds(node.rank(index), 1):
            _need_one_or_each(node, index, node.size(matrix, -1), "columns")
        elif shape is not None and len(shape) > 1:
            node.need_shape(index, "the matrix's shape, with one row", *shape[:-2], 1, shape[-1])


def matmul_integer(node: Node) -> None:
    _check_columns(node, 1, 3)
    _check_rows(node, 2)


def qlinear_matmul(node: Node) -> None:
    _check_columns(node, 3, 4, 5)
    _check_rows(node, 1, 2, 6, 7)


def conv_integer(node: Node) -> None:
    node.need_scalar(2)
    _need_one_or_each(node, 3, node.size(1, 0), "output channels")


def qlinear_conv(node: Node) -> None:
    node.need_scalar(1, 2, 6, 7)
    node.need_at_least("group", 1)
    filters, taken = node.size(3, 0), product(node.size(3, 1), node.attribute("group", 1))
    if differ(node.size(0, 1), taken):
        raise node.wrong_input(0, f"with the {taken} channels that {operand(3)} takes")
    for index in (4, 5):
        _need_one_or_each(node, index, filters, "output channels")
    with node.tolerated():
        node.need_shape(8, "output channels", filters)
