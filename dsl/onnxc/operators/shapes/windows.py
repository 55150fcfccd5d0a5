"""The spatial sizes after convolutions, pooling and resizing.

Where the specification, onnx's inference and onnxruntime's kernel disagree, the size is unknown.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from onnxc.ir import sizes
from onnxc.ir.types import Datum, Dim, Shape, Type, differ, is_fixed
from onnxc.operators import upstream
from onnxc.operators.operation import Use
from onnxc.operators.shapes.data_propagation import as_float32, elements_of, sizes_in
from onnxc.support.records import NamedTuple

# A scale such as 1.5 is a ratio of numbers up to this, and multiplies a size without rounding.
_EXACT_RATIO = 256


class _Window(NamedTuple):
    """Along one axis. `width` includes the gaps that dilation leaves."""

    width: Dim
    stride: int
    dilation: int
    before: int
    after: int
    extra: int

    def slack(self, size: Dim) -> Dim:
        """How far the window can move."""
        return sizes.subtract(sizes.add(size, self.before + self.after), self.width)


def _auto_pad(use: Use) -> str:
    return str(use.attribute("auto_pad", "NOTSET"))


def _windows(use: Use, kernel: Sequence[Dim]) -> list[_Window] | None:
    rank = len(kernel)
    strides, dilations = (use.attribute(name) or [1] * rank for name in ("strides", "dilations"))
    pads = use.attribute("pads") or [0] * 2 * rank
    extras = use.attribute("output_padding") or [0] * rank
    if {len(strides), len(dilations), len(extras), len(pads) / 2} != {rank}:
        return None
    if min(*strides, *dilations) < 1 or (any(pads) and _auto_pad(use) not in ("NOTSET", "")):
        return None
    widths = (
        sizes.add(sizes.multiply(sizes.subtract(size, 1), dilation), 1)
        for size, dilation in zip(kernel, dilations, strict=True)
    )
    return list(map(_Window, widths, strides, dilations, pads[:rank], pads[rank:], extras))


def _slid(
    use: Use, kernel: Sequence[Dim] | None, length: Callable[[Use, _Window, Dim], Dim]
) -> list[Type]:
    """onnx's results, with each spatial size worked out again."""
    results, image = upstream.infer(use), use.shape(0)
    found = results[0].shape
    if not found or not image or len(image) != len(found) or len(image) < 3:
        return results
    windows = _windows(use, kernel) if kernel and len(kernel) == len(image) - 2 else None
    dims: list[Dim] = [None] * (len(image) - 2)
    for axis, window in enumerate(windows or ()):
        dim = length(use, window, image[axis + 2])
        dims[axis] = None if differ(dim, found[axis + 2]) or sizes.most(dim) < 0 else dim
    shape = (*found[:2], *dims)
    return [each if each.shape is None else each._replace(shape=shape) for each in results]


def _piecewise(rising: Callable[[Dim], Dim], size: Dim) -> Dim:
    """Applies a function inside a min or a max, so that layer upon layer stays short."""
    for kind, extreme in (("max", sizes.maximum), ("min", sizes.minimum)):
        if len(parts := sizes.arguments_of(kind, size)) > 1:
            return extreme(*(_piecewise(rising, part) for part in parts))
    return rising(size)


def convolved(use: Use) -> list[Type]:
    if use.name != "ConvTranspose" and is_fixed(use.shape(0)):
        return upstream.infer(use)  # with numbers, all agree on every convolution that runs
    weights = use.shape(3 if use.name == "QLinearConv" else 1)
    kernel = use.attribute("kernel_shape") or (weights and weights[2:])
    if use.name != "ConvTranspose":
        return _slid(use, kernel, _convolved_length)
    if "output_shape" in use.operation.attributes:
        return upstream.infer(use)
    return _slid(use, kernel, _transposed_length)


def _convolved_length(use: Use, window: _Window, size: Dim) -> Dim:
    def length(size: Dim) -> Dim:
        if _auto_pad(use).startswith("SAME"):
            return sizes.ceil_divide(size, window.stride)
        return sizes.add(sizes.floor_divide(window.slack(size), window.stride), 1)

    return _piecewise(length, size)


def _transposed_length(use: Use, window: _Window, size: Dim) -> Dim:
    if _auto_pad(use).startswith("SAME"):
        # Only the specification pads outwards, where the window is narrower than its stride.
        is_agreed = sizes.least(window.width) >= window.stride and not window.extra
        return sizes.multiply(size, window.stride) if is_agreed else None
    spread = sizes.multiply(sizes.subtract(size, 1), window.stride)
    return sizes.sum_of([spread, window.width, window.extra - window.before - window.after])


def pool(use: Use) -> list[Type]:
    return _slid(use, use.attribute("kernel_shape"), _pooled_length)


def _pooled_length(use: Use, window: _Window, size: Dim) -> Dim:
    if _auto_pad(use).startswith("SAME"):
        # onnxruntime pads as if there were no dilation.
        return sizes.ceil_divide(size, window.stride) if window.dilation == 1 else None
    if use.attribute("ceil_mode") and window.stride > 1:
        return _rounded_up_length(use, window, size)

    def by_specification(size: Dim) -> Dim:
        return sizes.add(sizes.floor_divide(window.slack(size), window.stride), 1)

    def by_runtime(size: Dim) -> Dim:
        # onnx and onnxruntime round towards zero, so a window that overhangs a little counts.
        overhanging = sizes.minimum(sizes.add(window.slack(size), window.stride), 1)
        return sizes.maximum(by_specification(size), overhanging, 0)

    if isinstance(size, int) or window.stride == 1:
        return by_specification(size)
    return _piecewise(by_runtime, size)


def _rounded_up_length(use: Use, window: _Window, size: Dim) -> Dim:
    """onnxruntime drops a last window that starts in the padding; ONNX does from opset 22."""
    steps = sizes.ceil_divide(window.slack(size), window.stride)
    if _auto_pad(use) == "VALID" and sizes.modulo(window.slack(size), window.stride) != 0:
        return None  # the specification does not round up here
    starts_inside = sizes.ceil_divide(sizes.add(size, window.before), window.stride)
    length = sizes.add(steps, 1)
    if sizes.least(sizes.subtract(starts_inside, length)) >= 0:
        return length
    return (
        sizes.maximum(steps, sizes.minimum(length, starts_inside))
        if use.signature.since >= 22
        else None
    )


def resize(use: Use) -> list[Type]:
    """Resize and Upsample."""
    (result,), shape = upstream.infer(use), use.shape(0)
    if shape is None:
        is_stretched = use.attribute("keep_aspect_ratio_policy", "stretch") == "stretch"
        wanted = sizes_in(use.input(3)) if is_stretched and not use.attribute("axes") else None
        return use.result(wanted or None)
    axes = [use.axis(axis, len(shape)) for axis in use.attribute("axes") or range(len(shape))]
    lengths = _resized_lengths(use, tuple(shape[axis] for axis in axes))
    changed = (
        dict(zip(axes, lengths, strict=True)) if len(lengths) == len(axes) else dict.fromkeys(axes)
    )
    dims = (changed.get(axis, dim) for axis, dim in enumerate(shape))
    found = (
        result.shape if result.shape and len(result.shape) == len(shape) else (None,) * len(shape)
    )
    agreed = (None if differ(dim, other) else dim for dim, other in zip(dims, found, strict=True))
    return use.result(tuple(agreed))


def _resized_lengths(use: Use, shape: Shape) -> Sequence[Dim]:
    if wanted := sizes_in(use.input(3)):
        if use.attribute("keep_aspect_ratio_policy", "stretch") == "stretch":
            return [dim if sizes.most(dim) >= 0 else None for dim in wanted]
        return _in_proportion(use, shape, wanted)
    scales = use.attribute("scales") or elements_of(
        use.input(2 if use.signature.since >= 11 else 1)
    )
    # The specification also scales by the region's extent, and onnxruntime does not.
    is_cropped = use.attribute("coordinate_transformation_mode") == "tf_crop_and_resize"
    if not scales or len(scales) != len(shape) or is_cropped:
        return ()
    return list(map(_scaled, shape, scales))


def _scaled(size: Dim, scale: Datum) -> Dim:
    if not isinstance(scale, float) or not 0 < (scale := as_float32(scale)) < math.inf:
        return None
    if isinstance(size, int):
        # onnxruntime multiplies in single precision, and onnx in double.
        exact, rounded = size * scale, as_float32(as_float32(size) * scale)
        return int(exact) if exact < 1 << 62 and int(exact) == int(rounded) else None
    above, below = scale.as_integer_ratio()
    is_exact = max(above, below) <= _EXACT_RATIO
    return sizes.floor_divide(sizes.multiply(size, above), below) if is_exact else None


def _in_proportion(use: Use, shape: Shape, wanted: Shape) -> Sequence[Dim]:
    pairs = [
        (have, want)
        for have, want in zip(shape, wanted, strict=False)
        if isinstance(have, int) and isinstance(want, int) and 0 < have < 1 << 16 > want > 0
    ]
    if len(pairs) != len(shape):
        return ()
    choose = min if use.attribute("keep_aspect_ratio_policy") == "not_larger" else max
    scale = choose(want / have for have, want in pairs)
    lengths = [have * scale for have, _ in pairs]
    # Close to a half, the precision of the scale decides.
    return [round(each) if abs(each % 1 - 0.5) > each * 1e-6 else None for each in lengths]
