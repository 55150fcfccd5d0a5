"""Checks of pooling, and of the less common convolutions."""

from __future__ import annotations

from onnxc.ir.types import differ
from onnxc.operators.checks.demands import Node, product
from onnxc.operators.operation import operand


def has_spatial_axes(node: Node) -> None:
    node.need_least_rank(0, 2)
    with node.only_in_runtime():
        node.need_least_rank(0, 3)


def pool(node: Node) -> None:
    node.need_among("storage_order", 0, 1)
    kernel = node.attribute("kernel_shape", ())
    with node.only_in_runtime():
        node.need_rank(0, 3, 4, 5)
        pads = node.attribute("pads", ())
        if any(pad >= size for pad, size in zip(pads, kernel * 2, strict=False)):
            raise node.wrong_attribute("pads", f"be smaller than kernel_shape {list(kernel)}")


def lrn(node: Node) -> None:
    node.need_at_least("size", 1)
    with node.only_in_runtime():
        node.need_rank(0, 4)
        if node.attribute("size", 1) % 2 == 0:
            raise node.wrong_attribute("size", "be odd")
        for name in ("alpha", "beta"):
            if node.attribute(name, 1) <= 0:
                raise node.wrong_attribute(name, "be above 0")


def conv_transpose(node: Node) -> None:
    with node.only_in_runtime():
        node.need_at_least("output_shape", 1)
    strides, dilations = node.attribute("strides", ()), node.attribute("dilations", ())
    for axis, padding in enumerate(node.attribute("output_padding", ())):
        if padding >= max([1, *strides[axis : axis + 1], *dilations[axis : axis + 1]]):
            raise node.wrong_attribute("output_padding", "be less than the stride or the dilation")


def deform_conv(node: Node) -> None:
    node.need_at_least("group", 1)
    node.need_at_least("offset_group", 1)
    kernel, result = node.shape(1), node.results[0].shape
    if not kernel or not result or len(result) < 2:
        return
    filters, taken = kernel[0], product(node.size(1, 1), node.attribute("group", 1))
    if differ(node.size(0, 1), taken):
        raise node.wrong_input(0, f"with the {taken} channels that {operand(1)} takes")
    node.divided(0, node.size(0, 1), "offset_group")
    node.divided(1, filters, "group")
    if any(map(differ, node.attribute("kernel_shape", ()), kernel[2:])):
        raise node.wrong_attribute("kernel_shape", f"be that of {operand(1)}")
    batch, _, *places = result
    points = product(node.attribute("offset_group", 1), *kernel[2:])
    meaning = "batch, offset_group * kernel elements{}, the result's spatial sizes"
    node.need_shape(2, meaning.format(" * axes"), batch, product(points, len(places)), *places)
    node.need_shape(3, "output channels", filters)
    node.need_shape(4, meaning.format(""), batch, points, *places)
