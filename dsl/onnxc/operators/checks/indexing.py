"""Checks of the operators that gather and scatter."""

from __future__ import annotations

from onnxc.ir.types import differ
from onnxc.operators.checks.demands import Node, exceeds, total
from onnxc.operators.operation import Mismatch, operand


def along_axis(node: Node) -> None:
    node.need_least_rank(0, 1)


def trilu(node: Node) -> None:
    node.need_scalar(1)


def sequence_position(node: Node) -> None:
    with node.tolerated():
        node.need_one_element(2 if node.name == "SequenceInsert" else 1)


def gather_elements(node: Node) -> None:
    shape, indices = node.shape(0), node.shape(1)
    if shape is None or indices is None:
        return
    along = node.axis(node.attribute("axis", 0), len(shape))
    node.need_rank(1, len(shape))
    for axis, (size, taken) in enumerate(zip(shape, indices, strict=True)):
        if axis != along and exceeds(taken, size):
            raise node.wrong_input(1, f"no larger than {operand(0)} on axis {axis}")
    size = shape[along]
    for index in node.input(1).integers or ():
        if isinstance(size, int) and not -size <= index < size:
            message = f"{node.name} has no index {index} on axis {along} of {operand(0)}"
            raise Mismatch("bad_index", message)


def scatter_elements(node: Node) -> None:
    node.need_known_word("reduction")
    gather_elements(node)
    node.need_shape_of(2, 1)


def gather_nd(node: Node) -> None:
    shared = node.attribute("batch_dims", 0)
    node.need_least_rank(1, shared + 1)
    with node.tolerated():
        if any(differ(node.size(0, axis), node.size(1, axis)) for axis in range(min(shared, 64))):
            raise node.wrong_input(1, f"with the batch sizes of {operand(0)}")


def scatter_nd(node: Node) -> None:
    node.need_known_word("reduction")
    node.need_least_rank(0, 1)
    node.need_least_rank(1, 1)
    shape, indices = node.shape(0), node.shape(1)
    if shape is None or indices is None or not isinstance(width := indices[-1], int):
        return
    if width > len(shape):
        raise node.wrong_input(1, f"with at most {len(shape)} coordinates for {operand(0)}")
    meaning = "the indices' sizes but the last, then the data's sizes that are not indexed"
    node.need_shape(2, meaning, *indices[:-1], *shape[width:])


def reverse_sequence(node: Node) -> None:
    batch_axis, time_axis = node.attribute("batch_axis", 1), node.attribute("time_axis", 0)
    with node.tolerated(max(batch_axis, time_axis) < 2):
        node.need_among("batch_axis", 0, 1)
        node.need_among("time_axis", 0, 1)
    if node.warning:
        return
    if batch_axis == time_axis:
        message = f"ReverseSequence has axis {time_axis} as both batch_axis and time_axis"
        raise Mismatch("bad_axis", message)
    node.need_shape(1, "batch", node.size(0, batch_axis))
    for length in node.input(1).integers or ():
        if length < 0 or exceeds(length, node.size(0, time_axis)):
            message = f"ReverseSequence cannot reverse {length} steps of {operand(0)}"
            raise Mismatch("bad_index", message)


def tensor_scatter(node: Node) -> None:
    axis = node.attribute("axis", -2)
    node.need_shape(2, "batch", node.size(0, 0))
    if node.attribute("mode", "linear") != "linear":
        return
    for start in node.input(2).integers or ():
        if exceeds(total(start, node.size(1, axis)), node.size(0, axis)):
            message = f"TensorScatter cannot write {operand(1)} at {start} in {operand(0)}"
            raise Mismatch("bad_index", message)


def top_k(node: Node) -> None:
    along_axis(node)
    node.need_vector(1)
    if differ(node.size(1, 0), 1):
        raise Mismatch("needs_vector", node.wrong_input(1, "as a vector of one element").message)
