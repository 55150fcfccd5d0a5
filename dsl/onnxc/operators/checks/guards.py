"""Checks that come before onnx's inference, which in old releases crashes on what they refuse."""

from __future__ import annotations

from onnxc.operators.checks.demands import Node


def window(node: Node) -> None:
    for name in ("kernel_shape", "strides", "dilations"):
        node.need_at_least(name, 1)


def qlinear_conv(node: Node) -> None:
    window(node)
    if rank := node.rank(3):
        node.need_rank(0, rank)


def max_unpool(node: Node) -> None:
    window(node)
    node.need_shape_of(1, 0)


def attention(node: Node) -> None:
    if node.rank(0) == 3:
        node.need_at_least("q_num_heads", 1)
        node.need_at_least("kv_num_heads", 1)
