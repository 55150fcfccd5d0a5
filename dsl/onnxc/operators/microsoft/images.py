"""onnxruntime's convolutions and pooling, in its several layouts of channels."""

from __future__ import annotations

from onnxc.ir.types import Shape
from onnxc.operators.checks.demands import Node, product
from onnxc.operators.microsoft.same_shape import Shapes, like, shapes_at


def _channels_first(shape: Shape | None) -> Shape | None:
    return (shape[0], shape[-1], *shape[1:-1]) if shape and len(shape) > 2 else shape


def _channels_last(shape: Shape | None) -> Shape | None:
    return (shape[0], *shape[2:], shape[1]) if shape and len(shape) > 2 else shape


def _like_in_layout(node: Node, name: str, others: dict[int, Shape | None]) -> Shapes:
    if node.name.startswith("Nhwc") or node.attribute("channels_last"):
        return [_channels_last(like(node, name, {0: _channels_first(node.shape(0))} | others))]
    return [like(node, name, {0: node.shape(0)} | others)]


def conv(node: Node) -> Shapes:
    return [like(node, "Conv", shapes_at(node, 0, 1, 2))]


def quantized_conv(node: Node) -> Shapes:
    return _like_in_layout(node, "Conv", shapes_at(node, 3))


def channels_last_conv(node: Node) -> Shapes:
    if node.attribute("kernel_shape") is None:  # onnxruntime's inference and kernel then differ
        return [(node.size(0, 0), None, None, node.size(1, 0))] if node.rank(0) == 4 else []
    return _like_in_layout(node, "Conv", {1: _channels_first(node.shape(1))})


def blocked_conv(node: Node) -> Shapes:
    """Channels are padded to whole blocks, so the input's are not held to the kernel's."""
    batch, _, height, width = node.dims(0, 4)
    return [like(node, "Conv", {0: (batch, None, height, width), 1: node.shape(1)})]


def pool(node: Node) -> Shapes:
    return _like_in_layout(node, node.name.removeprefix("Nhwc").removeprefix("QLinear"), {})


def reorder_input(node: Node) -> Shapes:
    """The size of a block of channels depends on the processor."""
    shape = _channels_first(node.shape(0)) if node.attribute("channels_last") else node.shape(0)
    return [shape and (shape[0], None, *shape[2:])]


def reorder_output(node: Node) -> Shapes:
    node.need_at_least("channels", 1)
    shape = node.shape(0)
    shape = shape and (shape[0], node.attribute("channels"), *shape[2:])
    return [_channels_last(shape) if node.attribute("channels_last") else shape]


def upsample(node: Node) -> Shapes:
    node.need_at_least("scales", 1)
    scales = node.attribute("scales", ())
    if len(scales) != 4:
        raise node.wrong_attribute("scales", "have four numbers")
    pairs = zip(node.dims(0, 4), scales, strict=True)
    return [tuple(size if scale == 1 else product(size, scale) for size, scale in pairs)]
