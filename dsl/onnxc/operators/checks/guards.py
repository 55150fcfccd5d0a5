"""Checks that come before onnx's inference, which in old releases crashes on what they refuse."""

from __future__ import annotations

from onnxc.diagnostics import counted
from onnxc.operators.checks.demands import Node


def window(node: Node) -> None:
    for name in ("kernel_shape", "strides", "dilations"):
        node.need_at_least(name, 1)
    axes = (node.rank(0) or 0) - 2 if node.name != "Col2Im" else 0
    for name in ("pads", "kernel_shape", "strides", "dilations") if axes > 0 else ():
        count, given = axes * (2 if name == "pads" else 1), node.attribute(name)
        if given and len(given) != count:
            each = (
                "a start for each spatial axis, and then an end for each"
                if name == "pads"
                else "one for each spatial axis"
            )
            mismatch = node.wrong_attribute(name, f"have {counted(count, 'number')}: {each}")
            mismatch.code = "shape_mismatch"
            raise mismatch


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
