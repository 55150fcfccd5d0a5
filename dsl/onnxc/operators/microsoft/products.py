"""onnxruntime's matrix products."""

from __future__ import annotations

from onnxc.ir.types import Shape, differ
from onnxc.operators.checks.demands import Node
from onnxc.operators.microsoft.same_shape import Shapes, like, shapes_at


def matmul(node: Node) -> Shapes:
    return [like(node, "MatMul", shapes_at(node, 0, 1))]


def fused_matmul(node: Node) -> Shapes:
    return [like(node, "MatMul", {0: _transposed(node, 0, "A"), 1: _transposed(node, 1, "B")})]


def _transposed(node: Node, index: int, letter: str) -> Shape | None:
    shape = node.shape(index)
    if shape is None or len(shape) < 2:
        return shape
    if node.attribute(f"transBatch{letter}"):
        shape = (*shape[1:-1], shape[0], shape[-1])
    return (*shape[:-2], shape[-1], shape[-2]) if node.attribute(f"trans{letter}") else shape


def packed_matmul(node: Node) -> Shapes:
    """The weights are packed, so attributes give their sizes."""
    node.need_at_least("K", 0)
    node.need_at_least("N", 0)
    taken, given = ("K", "N") if node.attribute("transB", 1) else ("N", "K")
    node.need_least_rank(0, 1)
    if differ(node.size(0, -1), node.attribute(taken)):
        raise node.wrong_input(0, f"whose last size is {taken} = {node.attribute(taken)}")
    shape = node.shape(0)
    return [shape and (*shape[:-1], node.attribute(given))]


def fused_gemm(node: Node) -> Shapes:
    return [like(node, "Gemm", shapes_at(node, 0, 1, 2))]


def quantized_gemm(node: Node) -> Shapes:
    return [like(node, "Gemm", shapes_at(node, 0, 3, 6))]


def distances(node: Node) -> Shapes:
    rows, features = node.dims(0, 2)
    node.need_shape(1, "points, features", node.size(1, 0), features)
    return [(rows, node.size(1, 0))]
