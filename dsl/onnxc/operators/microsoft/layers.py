"""onnxruntime's activations, normalisations, embeddings and quantised arithmetic."""

from __future__ import annotations

from onnxc.ir.sizes import floor_divide
from onnxc.ir.types import differ
from onnxc.operators.checks.demands import Node, product
from onnxc.operators.microsoft.same_shape import Shapes, like, shapes_at
from onnxc.operators.operation import Mismatch, operand
from onnxc.operators.shapes.elementwise import broadcast
from onnxc.tensors.elements import element_name


def same_shape(node: Node) -> Shapes:
    return [node.shape(0)]


def same_shape_twice(node: Node) -> Shapes:
    return [node.shape(0)] * 2


def biased(node: Node) -> Shapes:
    node.need_shape(1, "the input's last size", node.size(0, -1))
    return [node.shape(0)]


def bias_split_gelu(node: Node) -> Shapes:
    batch, length, width = node.dims(0, 3)
    return [(batch, length, floor_divide(width, 2))]


def layer_normalization(node: Node) -> Shapes:
    if (shape := node.shape(0)) is None:
        return []
    axis = node.axis(node.attribute("axis", -1), len(shape))
    statistics = (*shape[:axis], *(1,) * (len(shape) - axis))
    # The kernel and onnxruntime's own inference differ on these unless the axis is the last.
    return [shape, *[statistics if axis == len(shape) - 1 else None] * 2]


def skip_normalization(node: Node) -> Shapes:
    node.need_rank(0, 2, 3)
    hidden = node.size(0, -1)
    if differ(node.size(1, -1), hidden):
        raise node.wrong_input(1, f"with the last size of {operand(0)}")
    for index in range(2, len(node.inputs)):
        node.need_shape(index, "hidden size", hidden)
    return [node.shape(0), None, None, node.shape(0)]


def embedding(node: Node) -> Shapes:
    batch, length = node.dims(0, 2)
    hidden = node.dims(2, 2)[1]
    node.need_shape(1, "batch, length", batch, length)
    for index in (3, 4):
        node.need_shape(index, "entries, hidden size", node.size(index, 0), hidden)
    for index in (5, 6):
        node.need_shape(index, "hidden size", hidden)
    return [(batch, length, hidden), (batch,), (batch, length, hidden)]


def gather_quantized(node: Node) -> Shapes:
    shape, indices = node.shape(0), node.shape(1)
    if shape is None or indices is None or not node.input(0).element:
        return []
    axis = node.axis(node.attribute("gather_axis", 0), len(shape))
    if element_name(node.input(0).element) == "uint8":  # several values are packed in each byte
        node.need_among("bits", 2, 4, 8)
        shape = (*shape[:-1], product(shape[-1], 8 // node.attribute("bits", 4)))
    return [(*shape[:axis], *indices, *shape[axis + 1 :])]


def _broadcast(node: Node, *indices: int) -> Shapes:
    """The other inputs are scales and zero points."""
    shapes = [each.shape if at in indices else () for at, each in enumerate(node.inputs)]
    return [broadcast(node, shapes)]


def quantized_binary(node: Node) -> Shapes:
    return _broadcast(node, 0, 3)


def quantized_where(node: Node) -> Shapes:
    return _broadcast(node, 0, 1, 4)


def quantized_concat(node: Node) -> Shapes:
    if len(node.inputs) < 5 or len(node.inputs) % 3 != 2:
        message = "QLinearConcat takes each tensor with its scale and its zero point"
        raise Mismatch("input_count", message)
    return [like(node, "Concat", shapes_at(node, *range(2, len(node.inputs), 3)))]


def quantized_lstm(node: Node) -> Shapes:
    length, batch, _ = node.dims(0, 3)
    directions = 2 if node.attribute("direction") == "bidirectional" else 1
    state = directions, batch, node.attribute("hidden_size")
    return [(length, *state), state, state]
