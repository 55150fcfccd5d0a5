"""Checks of the operators that pad, resample and select regions."""

from __future__ import annotations

from onnxc.ir.types import Dim, differ
from onnxc.operators.checks.demands import Node, product, spell_shape
from onnxc.operators.operation import Mismatch, operand


def pad(node: Node) -> None:
    with node.tolerated(node.attribute("mode", "constant") != "constant"):
        node.need_one_element(2)
    node.need_rank(3, 1)
    shape, pads = node.shape(0), node.input(1).integers or node.attribute("pads")
    if shape is None:
        return
    count = node.count(3) if node.has(3) else len(shape)
    if differ(node.count(1), product(2, count)):
        raise node.wrong_input(1, f"with two numbers for each of {count} axes")
    axes = node.input(3).integers if node.has(3) else range(len(shape))
    if pads and axes and len(pads) == 2 * len(axes):
        for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False):
            _check_padding(node, shape[node.axis(axis, len(shape))], before, after)


def _check_padding(node: Node, size: Dim, before: int, after: int) -> None:
    if not isinstance(size, int):
        return
    if size + before + after < 0:
        message = f"Pad cannot remove {-before - after} from {size} in {operand(0)}"
        raise Mismatch("shape_mismatch", message)
    kept, most = size + min(before, 0) + min(after, 0), max(before, after)
    if node.attribute("mode") == "reflect" and most >= kept > 0:
        with node.only_in_runtime():
            message = f"Pad reflects at most {kept - 1} elements of {operand(0)}, not {most}"
            raise Mismatch("shape_mismatch", message)


def center_crop_pad(node: Node) -> None:
    node.need_rank(1, 1)


def resize(node: Node) -> None:
    axes = node.attribute("axes")
    count = len(axes) if axes else node.rank(0)
    scales = 1 if node.signature.since < 11 else 2
    for index in (scales, 3):
        if node.count(index) and differ(node.count(index), count):
            raise node.wrong_input(index, f"with one number for each of {count} axes")
    is_cropped = node.attribute("coordinate_transformation_mode") == "tf_crop_and_resize"
    if is_cropped and all(differ(node.count(1), product(2, n)) for n in (count, node.rank(0))):
        with node.tolerated():
            raise node.wrong_input(1, f"with a start and an end for each of {count} axes")
    with node.only_in_runtime():
        _check_resize_mode(node)


def _check_resize_mode(node: Node) -> None:
    mode, is_smoothed = node.attribute("mode", "nearest"), node.attribute("antialias")
    if is_smoothed and mode == "nearest":
        raise node.wrong_attribute("antialias", 'be 0 with the mode "nearest"')
    if node.attribute("exclude_outside") and mode != "cubic" and not is_smoothed:
        raise node.wrong_attribute("exclude_outside", 'be 0 without antialias or the mode "cubic"')
    before, after = node.shape(0), node.results[0].shape
    if mode == "nearest" or not before or not after or len(before) != len(after):
        return
    node.need_rank(0, *((2, 4) if mode == "cubic" else (2, 3, 4, 5)))
    changed = {axis for axis, sizes in enumerate(zip(before, after, strict=True)) if differ(*sizes)}
    if len(before) > 3 and (0 in changed or {1, len(before) - 1} <= changed):
        message = f"Resize cannot interpolate the batch or the channels of {operand(0)}"
        raise Mismatch("shape_mismatch", message, f"the result would be {spell_shape(after)}")


def affine_grid(node: Node) -> None:
    node.need_rank(0, 3)
    sizes, count = node.input(1).data, node.count(1)
    if count in (4, 5):
        batch = sizes[0] if sizes and isinstance(sizes[0], int) else None
        node.need_shape(0, "batch, axes, axes + 1", batch, count - 2, count - 1)


def grid_sample(node: Node) -> None:
    if rank := node.rank(0):
        places = (None,) * (rank - 2)
        node.need_shape(
            1, "batch, the result's spatial sizes, axes", node.size(0, 0), *places, rank - 2
        )


def col2im(node: Node) -> None:
    image, block = node.input(1).integers, node.input(2).integers
    if not image or not block or len(image) != len(block):
        return
    rank, elements, rows = len(image), product(*block), node.size(0, 1)
    if isinstance(rows, int) and isinstance(elements, int) and elements and rows % elements:
        raise node.wrong_input(
            0, f"whose second size is a multiple of the block's {elements} elements"
        )
    pads = node.attribute("pads") or (0, 0) * rank
    strides, dilations = (node.attribute(name) or (1,) * rank for name in ("strides", "dilations"))
    axes = zip(image, block, pads, pads[rank:], strides, dilations, strict=False)
    places = [
        (size + before + after - dilation * (width - 1) - 1) // stride + 1
        for size, width, before, after, stride, dilation in axes
    ]
    node.need_shape(0, "batch, channels * block elements, blocks", None, None, product(*places))


def non_max_suppression(node: Node) -> None:
    node.need_among("center_point_box", 0, 1)
    batch, boxes, _ = node.dims(0, 3)
    node.need_shape(0, "batch, boxes, 4", batch, boxes, 4)
    node.need_shape(1, "batch, classes, boxes", batch, node.size(1, 1), boxes)
    with node.tolerated():
        node.need_scalar(2, 3, 4)


def roi_align(node: Node) -> None:
    node.need_known_word("coordinate_transformation_mode")
    node.need_at_least("sampling_ratio", 0)
    node.need_at_least("output_height", 0)
    node.need_at_least("output_width", 0)
    node.need_shape(1, "regions, 4", node.size(2, 0), 4)


def max_roi_pool(node: Node) -> None:
    node.need_at_least("pooled_shape", 1)
    node.need_rank(0, 4)
    node.need_shape(1, "regions, 5", node.size(1, 0), 5)


def depth_to_space(node: Node) -> None:
    channels, area = node.size(0, 1), node.attribute("blocksize", 1) ** 2
    if isinstance(channels, int) and area and channels % area:
        raise node.wrong_input(0, f"whose channels are a multiple of blocksize squared, {area}")


def space_to_depth(node: Node) -> None:
    for axis in (2, 3):
        node.divided(0, node.size(0, axis), "blocksize")
