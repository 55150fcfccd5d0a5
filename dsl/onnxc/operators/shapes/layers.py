"""Matrix products, convolutions and normalisations."""

from __future__ import annotations

from onnxc.ir.types import Dim, Shape, Type, differ, spell_dim
from onnxc.operators.operation import Mismatch, Use, operand
from onnxc.operators.shapes.elementwise import broadcast


def _check_inner(use: Use, left: Dim, right: Dim) -> None:
    if differ(left, right):
        message = f"{use.name} cannot multiply {operand(0)} by {operand(1)}; {left} is not {right}"
        help = "the first must have as many columns as the second has rows"
        raise Mismatch("shape_mismatch", message, help)


def _check_spreads_over(use: Use, index: int, shape: Shape) -> None:
    """That an input broadcasts to a shape without changing it."""
    given = use.shape(index) or ()
    pairs = zip(reversed(given), reversed(shape), strict=False)
    if len(given) > len(shape) or any(a != 1 and differ(a, b) for a, b in pairs):
        dims = ",".join(map(spell_dim, shape))
        raise Mismatch(
            "shape_mismatch", f"{use.name} cannot broadcast {operand(index)} to [{dims}]"
        )


def matmul(use: Use) -> list[Type]:
    left, right = use.shape(0), use.shape(1)
    if left == () or right == ():
        message = f"MatMul cannot multiply the scalar {operand(0 if left == () else 1)}"
        raise Mismatch("shape_mismatch", message, "use Mul")
    if left is None or right is None:
        return use.result(None)
    _check_inner(use, left[-1], right[-2:][0])
    batch = broadcast(use, [left[:-2], right[:-2]]) if len(right) > 2 else left[:-2]
    return use.result((*(batch or ()), *left[-2:-1], *right[1:][-1:]))


def gemm(use: Use) -> list[Type] | None:
    left, right = use.shape(0), use.shape(1)
    if (
        left is None
        or right is None
        or len(left) != 2
        or len(right) != 2
        or use.signature.since < 7
    ):
        return None
    rows, inner = left[::-1] if use.attribute("transA") else left
    other_inner, columns = right[::-1] if use.attribute("transB") else right
    _check_inner(use, inner, other_inner)
    _check_spreads_over(use, 2, (rows, columns))
    return use.result((rows, columns))


def conv(use: Use) -> list[Type]:
    from onnxc.operators.shapes.windows import convolved

    image, kernel = use.shape(0), use.shape(1)
    refusal = f"{use.name} cannot apply {operand(1)} to {operand(0)}"
    if image is not None and kernel is not None and (len(image) != len(kernel) or len(image) < 3):
        raise Mismatch("shape_mismatch", f"{refusal}; they need the same rank, of 3 or more")
    if kernel is not None and len(kernel) >= 3:
        _check_channels(use, image[1] if image else None, kernel, refusal)
        window = use.attribute("kernel_shape", kernel[2:])
        if len(window) != len(kernel) - 2 or any(map(differ, window, kernel[2:])):
            message = f"{use.name}'s kernel_shape {list(window)} is not that of {operand(1)}"
            raise Mismatch("shape_mismatch", message)
    results = convolved(use)
    if 0 in (results[0].shape or ())[2:] and image and 0 not in image:
        raise Mismatch("shape_mismatch", f"{refusal}; the kernel is larger than the padded input")
    return results


def _check_channels(use: Use, channels: Dim, kernel: Shape, refusal: str) -> None:
    groups = use.attribute("group", 1)
    if groups < 1:
        raise Mismatch("bad_attribute", f"{use.name}'s group is {groups}, but must be 1 or more")
    grouped = kernel[1] * groups if isinstance(kernel[1], int) else None
    taken, given = (kernel[0], grouped) if use.name == "ConvTranspose" else (grouped, kernel[0])
    if differ(channels, taken):
        reason = (
            f"the input has {channels} channels, but the kernel takes {taken} with group = {groups}"
        )
        raise Mismatch("shape_mismatch", f"{refusal}; {reason}")
    if isinstance(kernel[0], int) and kernel[0] % groups:
        raise Mismatch(
            "shape_mismatch", f"{refusal}; {kernel[0]} is not a multiple of group = {groups}"
        )
    if use.name != "ConvInteger":
        _check_one_each(use, 2, given, "output channels")


def _check_one_each(use: Use, index: int, count: Dim, of_what: str) -> None:
    shape = use.shape(index)
    if shape is not None and (len(shape) != 1 or differ(shape[0], count)):
        message = (
            f"{use.name} has {spell_dim(count)} {of_what}, but {operand(index)} is not one for each"
        )
        raise Mismatch("shape_mismatch", message)


def softmax(use: Use) -> list[Type] | None:
    if use.signature.since < 11:
        return None
    if (shape := use.shape(0)) is not None:
        use.axis(use.attribute("axis", -1 if use.signature.since >= 13 else 1), len(shape))
    return use.result(shape)


def layer_normalization(use: Use) -> list[Type] | None:
    if (shape := use.shape(0)) is None:
        return None
    normalized = shape[use.axis(use.attribute("axis", -1), len(shape)) :]
    for index in range(1, len(use.inputs)):
        # onnxruntime also takes a flat list with one entry for each normalised element.
        if len(normalized) == 1 or len(use.shape(index) or ()) != 1:
            _check_spreads_over(use, index, shape)
    is_simple = len(use.outputs) == 1 and use.attribute("stash_type", 1) == 1
    return use.result(shape) if is_simple and use.name == "LayerNormalization" else None


def per_channel(use: Use) -> None:
    shape = use.shape(0)
    if shape and len(shape) > 1 and use.attribute("spatial", 1):
        for index in range(1, len(use.inputs)):
            _check_one_each(use, index, shape[1], "channels")


def mean_variance_normalization(use: Use) -> list[Type]:
    if (shape := use.shape(0)) is not None:
        for axis in use.attribute("axes", ()):
            use.axis(axis, len(shape))
    return use.result(shape)


def prelu(use: Use) -> list[Type]:
    if use.signature.since < 7:
        return use.result(use.shape(0))
    # onnxruntime also stretches the input to the slope, which the specification does not.
    shape, stretched = use.shape(0), broadcast(use, [use.shape(0), use.shape(1)])
    if shape is None or stretched is None or len(shape) != len(stretched):
        return use.result(None)
    pairs = zip(shape, stretched, strict=True)
    return use.result(tuple(None if differ(own, dim) else dim for own, dim in pairs))
