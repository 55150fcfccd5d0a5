"""Adapters from the opset at which an operator changed, to the one before it."""

from __future__ import annotations

from typing import Any, cast

import numpy

from onnxc.analysis.arrays import FLOAT16, make_node, tensor_of
from onnxc.analysis.constants import constant_of
from onnxc.ir import sizes
from onnxc.ir.graph import Declared, Graph
from onnxc.ir.size_cases import cases_up_to
from onnxc.ir.types import Dim, Shape, tensor
from onnxc.passes.conversion import normalizations
from onnxc.passes.conversion.adapting import Rewrite
from onnxc.passes.conversion.upgrades import (
    HAMMING,
    REDUCTIONS,
    SOFTMAXES,
    Adapter,
    by_operator,
    mask_spans_keys,
    one_output,
    refusing,
    renamed,
    unused_mask,
)
from onnxc.tensors.elements import BOOL, DOUBLE, FLOAT, INT64

_LARGEST_FLOAT16 = 65504.0

# Each is a sum, with a step before it and a step after.
_AS_SUMS = {
    "ReduceL1": ("Abs", ""),
    "ReduceL2": ("Mul", "Sqrt"),
    "ReduceLogSum": ("", "Log"),
    "ReduceSumSquare": ("Mul", ""),
}


def _as_attributes(*names: str, is_single: bool = False) -> Adapter:
    def adapt(rewrite: Rewrite) -> None:
        for index, name in enumerate(names, 1):
            if rewrite.input(index) and (values := rewrite.constant(index).ravel().tolist()):
                rewrite.set(name, values[0] if is_single else values)
        rewrite.inputs[1 : len(names) + 1] = [""] * len(rewrite.inputs[1 : len(names) + 1])

    return adapt


def _without(attribute: str, *words: str) -> Adapter:
    return lambda r: r.require(r.attribute(attribute) not in words, f"it has no such {attribute}")


def _softmax(rewrite: Rewrite) -> None:
    """The older one is the same along the last axis, so the axis is moved there and back."""
    axis = rewrite.attribute("axis", -1)
    if axis != -1 and axis != len(rewrite.shape()) - 1:
        order = list(range(len(rewrite.shape())))
        order[axis], order[-1] = order[-1], order[axis]
        rewrite.set_input(0, rewrite.before("Transpose", rewrite.input(0), perm=order))
        rewrite.after("Transpose", perm=order)
    rewrite.set("axis", -1)


def _reduce(rewrite: Rewrite) -> None:
    source, axes, name = rewrite.input(0), rewrite.input(1), rewrite.operator
    is_noop_if_empty = rewrite.pop("noop_with_empty_axes", 0)
    is_empty = not axes or rewrite.type(1).shape == (0,)
    if not (is_empty and is_noop_if_empty) and (is_empty or rewrite.known(1) is not None):
        if not is_empty:
            rewrite.set("axes", rewrite.constant(1).ravel().tolist())
        del rewrite.inputs[1:]
    elif name in _AS_SUMS:
        first, last = _AS_SUMS[name]
        rewrite.require(not last or rewrite.dtype().kind not in "iu", "its axes are not constant")
        is_half = bool(last) and rewrite.type().element == FLOAT16  # whose sums overflow
        source = rewrite.before("Cast", source, to=FLOAT) if is_half else source
        terms = rewrite.before(first, *[source] * (1 + (first == "Mul"))) if first else source
        keepdims = rewrite.attribute("keepdims", 1)
        rewrite.become(
            "ReduceSum", [terms, axes], keepdims=keepdims, noop_with_empty_axes=is_noop_if_empty
        )
        if last:
            rewrite.after(last)
        if is_half:
            rewrite.after("Cast", to=FLOAT16)
    elif is_empty:
        rewrite.become("Identity", [source])
    else:
        _reduce_axis_by_axis(rewrite, is_noop_if_empty)


def _reduce_axis_by_axis(rewrite: Rewrite, is_noop_if_empty: int) -> None:
    """For axes that are known only when the model runs: an If for each that it might be."""
    name, rank = rewrite.operator, len(rewrite.shape())
    value, axes = rewrite.input(0), rewrite.input(1)
    is_exact = name != "ReduceMean" or rewrite.dtype().kind not in "iu"
    may_be_empty = not all(isinstance(dim, int) for dim in rewrite.type(1).shape or (None,))
    keepdims = rewrite.attribute("keepdims", 1)
    rewrite.require(
        name != "ReduceSum" and is_exact and rank and (keepdims or not may_be_empty),
        "its axes are not constant",
    )
    element, positive = rewrite.type().element, rewrite.before("Mod", axes, rewrite.literal(rank))

    def branch(operator: str, **attributes: Any) -> Graph:
        graph = Graph(output := rewrite.fresh())
        graph.nodes = [make_node(operator, [value], [output], rewrite.origin, **attributes)]
        graph.outputs = [Declared(output, tensor(element, (None,) * rank))]
        return graph

    for axis in range(rank):
        matches = rewrite.before(
            "Cast", rewrite.before("Equal", positive, rewrite.literal(axis)), to=INT64
        )
        is_reduced = rewrite.before(
            "Cast", rewrite.before("ReduceSum", matches, keepdims=0), to=BOOL
        )
        if may_be_empty and not is_noop_if_empty:
            is_empty = rewrite.before("Equal", rewrite.before("Size", axes), rewrite.literal(0))
            is_reduced = rewrite.before("Or", is_reduced, is_empty)
        value = rewrite.before(
            "If", is_reduced, then_branch=branch(name, axes=[axis]), else_branch=branch("Identity")
        )
    if keepdims:
        rewrite.become("Identity", [value])
    else:
        rewrite.become("Squeeze", [value, axes])


def _split(rewrite: Rewrite) -> None:
    """The parts may be uneven now, with a smaller one last."""
    count, axis = rewrite.pop("num_outputs"), rewrite.attribute("axis", 0)
    shape = rewrite.type().shape
    size = shape[axis] if shape else None
    if count is None or (isinstance(size, int) and size % count == 0):
        return
    if isinstance(size, int):
        part = -(-size // count)
        rewrite.set_input(1, rewrite.literal([part] * (count - 1) + [size - part * (count - 1)]))
        return
    whole = rewrite.before(
        "Gather", rewrite.before("Shape", rewrite.input(0)), rewrite.literal([axis])
    )
    each = rewrite.before(
        "Div", rewrite.before("Add", whole, rewrite.literal(count - 1)), rewrite.literal(count)
    )
    last = rewrite.before("Sub", whole, rewrite.before("Mul", each, rewrite.literal(count - 1)))
    rewrite.set_input(1, rewrite.before("Concat", *[each] * (count - 1), last, axis=0))


def _pad_axes(rewrite: Rewrite) -> None:
    if rewrite.input(3):
        rank = len(rewrite.shape())
        given = rewrite.before("Cast", rewrite.input(3), to=INT64)
        starts = rewrite.before("Mod", given, rewrite.literal(rank))
        ends = rewrite.before("Add", starts, rewrite.literal(rank))
        places = rewrite.before("Concat", starts, ends, axis=0)
        zeros = rewrite.literal([0] * 2 * rank)
        rewrite.set_input(1, rewrite.before("ScatterElements", zeros, places, rewrite.input(1)))
    del rewrite.inputs[3:]


def _pad_attributes(rewrite: Rewrite) -> None:
    rewrite.set("pads", rewrite.constant(1).tolist())
    if rewrite.input(2):
        rewrite.set("value", _exact_float(rewrite, 2))
    del rewrite.inputs[1:]


def _exact_float(rewrite: Rewrite, index: int) -> float:
    value = float(rewrite.constant(index).item())
    rewrite.require(
        float(numpy.float32(value)) == value, f"{value} does not fit in a float attribute"
    )
    return value


def _clip(rewrite: Rewrite) -> None:
    for index, name in enumerate(("min", "max"), 1):
        if rewrite.input(index):
            rewrite.set(name, _exact_float(rewrite, index))
        elif rewrite.type().element in (FLOAT16, DOUBLE):
            # A missing bound is the type's own, and used to be float's.
            most = numpy.inf if rewrite.type().element == DOUBLE else _LARGEST_FLOAT16
            rewrite.set(name, most if name == "max" else -most)
    del rewrite.inputs[1:]
    if rewrite.attribute("min", -numpy.inf) > rewrite.attribute("max", numpy.inf):
        rewrite.set("min", rewrite.attribute("max"))  # which wins, where they are crossed


def _shape(rewrite: Rewrite) -> None:
    start, end = rewrite.pop("start", 0), rewrite.pop("end")
    if start or end is not None:
        rewrite.after(
            "Slice",
            rewrite.literal([start]),
            rewrite.literal([(1 << 63) - 1 if end is None else end]),
        )


def _reshape(rewrite: Rewrite) -> None:
    """A 0 used to copy the input's size, so the input gets an empty axis wherever one is asked."""
    if not rewrite.pop("allowzero") or _may_copy_sizes(rewrite):
        return
    (rank,) = rewrite.shape(1)
    if not isinstance(rank, int):
        raise rewrite.refuse("a 0 in its shape would copy a size")
    source, wanted = rewrite.inputs
    row = rewrite.before("Reshape", source, rewrite.literal([1] * rank + [-1]))
    ends = wanted if rewrite.type(1).is_never_negative else rewrite.before("Abs", wanted)
    rewrite.set_input(0, rewrite.before("Slice", row, rewrite.literal([0] * rank), ends))


def _may_copy_sizes(rewrite: Rewrite) -> bool:
    """Whether a Reshape never asks for a 0, but on an axis that is already empty."""
    have, wanted = rewrite.type().shape, rewrite.type(1).data
    if have is not None and all(sizes.least(dim) > 0 for dim in have):
        return True
    if wanted is None:
        return False
    # The specification forbids a 0 beside a -1.
    return -1 in wanted or all(
        _is_zero_only_with(cast(Dim, dim), have[axis] if have and axis < len(have) else None)
        for axis, dim in enumerate(wanted)
    )


def _is_zero_only_with(dim: Dim, other: Dim) -> bool:
    if dim is not None and dim == other:
        return True
    cases = cases_up_to(dim, 0)
    return cases is not None and all(
        sizes.least(sizes.substitute(dim, case)) > 0 or sizes.substitute(other, case) == 0
        for case in cases
    )


def _trilu(rewrite: Rewrite) -> None:
    add, source, dtype = rewrite.before, rewrite.input(0), rewrite.dtype()
    rewrite.require(dtype.kind != "O", "there is no Trilu before opset 14")
    shape, zero, one = add("Shape", source), rewrite.literal(0), rewrite.literal(1)
    rows, columns = (
        add("Range", zero, add("Gather", shape, rewrite.literal(axis)), one) for axis in (-2, -1)
    )
    diagonals = add("Sub", columns, add("Unsqueeze", rows, rewrite.literal([1])))
    comparison = "Less" if rewrite.attribute("upper", 1) else "Greater"
    is_cleared = add(comparison, diagonals, rewrite.input(1) or zero)
    if rewrite.type().element == BOOL:  # for which onnxruntime has no Where
        rewrite.become("And", [source, add("Not", is_cleared)])
    else:
        rewrite.become("Where", [is_cleared, rewrite.literal(0, dtype), source])


def _dropout(rewrite: Rewrite) -> None:
    rewrite.require(not rewrite.input(2) or not rewrite.constant(2), "it is set to train")
    rewrite.pop("seed")
    if (ratio := rewrite.known(1)) is not None:
        rewrite.set("ratio", float(ratio.item()))
    del rewrite.inputs[1:]
    if any(rewrite.outputs[1:]):  # outside training, the older one left its mask open
        ones = tensor_of(numpy.ones(1, bool))
        shape = rewrite.before("Shape", rewrite.input(0))
        rewrite.define(rewrite.outputs.pop(), "ConstantOfShape", shape, value=ones)


def _constant(rewrite: Rewrite) -> None:
    value = constant_of(rewrite.original)
    if value is not None:
        rewrite.become("Constant", [], value=value)


def _cast_like(rewrite: Rewrite) -> None:
    rewrite.dtype(1)
    rewrite.become("Cast", [rewrite.input(0)], to=rewrite.type(1).element)


def _resize_axes(rewrite: Rewrite) -> None:
    """What is given for some axes is spread over all."""
    if not (given := rewrite.pop("axes")):
        return
    rank = len(rewrite.shape())
    axes = [each % rank for each in given]

    def spread(index: int, neutral: list[int], places: list[int]) -> None:
        if (values := rewrite.known(index)) is not None:
            whole = numpy.array(neutral, values.dtype)
            whole[places] = values
            rewrite.set_input(index, rewrite.literal(whole, whole.dtype))
        else:
            scatter(index, rewrite.literal(neutral, rewrite.dtype(index)), places)

    def scatter(index: int, whole: str, places: list[int]) -> None:
        operands = whole, rewrite.literal(places), rewrite.input(index)
        rewrite.set_input(index, rewrite.before("ScatterElements", *operands))

    if rewrite.attribute("coordinate_transformation_mode") == "tf_crop_and_resize":
        spread(1, [0] * rank + [1] * rank, axes + [each + rank for each in axes])
    else:
        rewrite.set_input(1, "")
    if rewrite.input(3) and rewrite.type(3).shape != (0,):
        scatter(3, rewrite.before("Shape", rewrite.input(0)), axes)
    else:
        spread(2, [1] * rank, axes)


def _average_pool(rewrite: Rewrite) -> None:
    """With strides longer than the kernel, SAME can call for padding of less than nothing."""
    if not rewrite.attribute("auto_pad", "").startswith("SAME"):
        return
    kernel, shape = rewrite.attribute("kernel_shape"), rewrite.type().shape
    for axis, stride in enumerate(rewrite.attribute("strides", ())):
        size = shape[axis + 2] if shape else None
        last_stretch = (size - 1) % stride + 1 if isinstance(size, int) else stride
        rewrite.require(last_stretch <= kernel[axis], "its padding could not be negative")


def _ceiled_pool(rewrite: Rewrite) -> None:
    """From opset 22, a window that would start in the padding at the end is left out."""
    if not rewrite.attribute("ceil_mode") or rewrite.attribute("auto_pad", "").startswith("SAME"):
        return
    kernel, shape = rewrite.attribute("kernel_shape"), rewrite.type().shape
    count = len(kernel)
    strides, dilations = (
        rewrite.attribute(each) or [1] * count for each in ("strides", "dilations")
    )
    pads = rewrite.attribute("pads") or [0] * 2 * count
    may_drop, is_floor = False, True
    for axis, stride in enumerate(strides):
        size, window = shape[axis + 2] if shape else None, (kernel[axis] - 1) * dilations[axis] + 1
        rests = (
            [(size + pads[axis] + pads[axis + count] - window) % stride]
            if isinstance(size, int)
            else range(stride)
        )
        drops = [stride - rest + pads[axis + count] >= window for rest in rests if rest]
        may_drop, is_floor = may_drop or any(drops), is_floor and all(drops)
    if may_drop:
        rewrite.require(is_floor, "with ceil_mode it kept a window that starts in the padding")
        rewrite.pop("ceil_mode")


def _squeeze(rewrite: Rewrite) -> None:
    """With an empty list of axes, onnx removes none and onnxruntime every size of 1."""
    if rewrite.input(1) and not rewrite.constant(1).size:
        is_clear = all(dim == 0 or sizes.least(dim) > 1 for dim in rewrite.shape())
        rewrite.require(is_clear, "it had no empty list of axes")
    _as_attributes("axes")(rewrite)


def _affine_grid(rewrite: Rewrite) -> None:
    """onnx's function body squeezes a batch of 1 away, and counts in floats."""
    add, length, dtype = rewrite.before, rewrite.shape(1)[0], rewrite.dtype()
    rewrite.require(length in (4, 5), "the length of its size is not known")
    count, element = cast(int, length) - 2, rewrite.type().element
    one, two = rewrite.literal(1, dtype), rewrite.literal(2, dtype)

    def column(index: int) -> str:
        taken = add("Gather", rewrite.input(0), rewrite.literal(index), axis=2)
        return add("Unsqueeze", taken, rewrite.literal(range(1, count + 1)))

    def coordinates(index: int) -> str:
        size = add("Gather", rewrite.input(1), rewrite.literal(-1 - index))
        back = add("Range", size, rewrite.literal(0), rewrite.literal(-1))
        back, size = add("Cast", back, to=element), add("Cast", size, to=element)
        if rewrite.attribute("align_corners"):
            share = add(
                "Div",
                add("Mul", add("Sub", back, one), two),
                add("Max", add("Sub", size, one), one),
            )
        else:
            share = add("Div", add("Sub", add("Mul", back, two), one), size)
        return add("Unsqueeze", add("Sub", one, share), rewrite.literal(range(1, index + 2)))

    terms = [add("Mul", coordinates(index), column(index)) for index in range(count)]
    rewrite.become("Sum", [*terms, column(count)])


def _if(rewrite: Rewrite) -> None:
    def outline(shape: Shape | None) -> list[int | None] | None:
        return None if shape is None else [d if isinstance(d, int) else None for d in shape]

    first, second = (
        [outline(view.type(name).shape) for name in view.graph.output_names]
        for view in rewrite.view.within(rewrite.original)
    )
    rewrite.require(first == second, "its branches had to give the same shapes")


def _scan_axes(rewrite: Rewrite) -> None:
    axes = *rewrite.attribute("scan_input_axes", ()), *rewrite.attribute("scan_output_axes", ())
    rewrite.require(min(axes, default=0) >= 0, "it had no negative axes")


def _resize_13(rewrite: Rewrite) -> None:
    for index in (1, 2):
        if not rewrite.input(index):
            rewrite.set_input(index, rewrite.literal([], numpy.float32))


def _resize_11(rewrite: Rewrite) -> None:
    mode, rounding = rewrite.attribute("mode", "nearest"), rewrite.pop("nearest_mode")
    is_old = rewrite.pop("coordinate_transformation_mode") == "asymmetric" and not rewrite.input(3)
    is_old &= mode == "linear" or (
        mode == "nearest" and rounding == "floor" and (rewrite.constant(2) >= 1).all()
    )
    rewrite.require(is_old, "it then had only asymmetric coordinates, by scales, rounded down")
    rewrite.pop("cubic_coeff_a")
    rewrite.inputs[1:] = [rewrite.input(2)]


def _upsample(rewrite: Rewrite) -> None:
    rewrite.require((rewrite.constant(1) >= 1).all(), "Upsample cannot shrink")
    rewrite.operator = "Upsample"


def _slice(rewrite: Rewrite) -> None:
    rewrite.require(not rewrite.input(4) or (rewrite.constant(4) == 1).all(), "it had no steps")
    del rewrite.inputs[4:]
    _as_attributes("starts", "ends", "axes")(rewrite)


def _slice_axes(rewrite: Rewrite) -> None:
    if rewrite.input(3) and (axes := rewrite.constant(3)).min(initial=0) < 0:
        rewrite.set_input(3, rewrite.literal(axes % len(rewrite.shape()), axes.dtype))


def _positive_axes(rewrite: Rewrite) -> None:
    """Axes were first counted from the back at opset 11."""
    name = rewrite.operator
    axis, axes = rewrite.attribute("axis", 0), rewrite.attribute("axes", [0])
    if axis < 0:
        rewrite.set("axis", axis + len(rewrite.shape()))
    if min(axes, default=0) < 0:
        rank = len(rewrite.shape()) + len(axes) * (name == "Unsqueeze")
        rewrite.set("axes", [each % rank for each in axes])


def _positive_indices(rewrite: Rewrite) -> None:
    _positive_axes(rewrite)
    indices = rewrite.known(1)
    if indices is None or indices.min(initial=0) < 0:
        shape, axis = (
            rewrite.before("Shape", rewrite.input(0)),
            rewrite.literal(rewrite.attribute("axis", 0)),
        )
        given = rewrite.before("Cast", rewrite.input(1), to=INT64)
        size = rewrite.before("Gather", shape, axis)
        is_empty = rewrite.before("Equal", size, rewrite.literal(0))
        divisor = rewrite.before("Add", size, rewrite.before("Cast", is_empty, to=INT64))
        rewrite.set_input(1, rewrite.before("Mod", given, divisor))
    if rewrite.operator == "ScatterElements":
        renamed("Scatter")(rewrite)


def _gemm(rewrite: Rewrite) -> None:
    if not rewrite.input(2):
        rewrite.set_input(2, rewrite.literal([0], rewrite.dtype()))


def _per_tensor(rewrite: Rewrite) -> None:
    rewrite.require(rewrite.shape(1) in ((), (1,)), "it had one scale for the whole tensor")
    rewrite.pop("axis")


def _grid_sample(rewrite: Rewrite) -> None:
    rewrite.require(len(rewrite.shape()) == 4, "it took only images of rank 4")
    mode = rewrite.attribute("mode", "linear")
    rewrite.set("mode", mode if mode == "nearest" else f"bi{mode}")


def _dft(rewrite: Rewrite) -> None:
    axis = int(rewrite.constant(2).item()) if rewrite.input(2) else -2
    rewrite.set("axis", axis + len(rewrite.shape()) if axis < 0 else axis)
    del rewrite.inputs[2:]


def _roi_align(rewrite: Rewrite) -> None:
    rewrite.require(
        rewrite.pop("coordinate_transformation_mode") == "output_half_pixel",
        "it had no half_pixel mode",
    )


def _hamming(rewrite: Rewrite) -> None:
    for name, value in HAMMING.items():
        rewrite.require(
            rewrite.pop(name) == numpy.float32(value), "its coefficients were 25/46 and 21/46"
        )


def _mod(rewrite: Rewrite) -> None:
    rewrite.require(
        rewrite.attribute("fmod") or rewrite.dtype().kind in "iu",
        "it took floats only with fmod = 1",
    )


def _same_shapes(rewrite: Rewrite) -> None:
    shapes = {rewrite.shape(index) for index in range(len(rewrite.inputs))}
    rewrite.require(len(shapes) == 1 and None not in shapes.pop(), "it did not broadcast")


_WITH_AXES = f"""{REDUCTIONS} {SOFTMAXES} ReduceSum ArgMax ArgMin Compress Concat Flatten Split
    Squeeze Unsqueeze"""

DOWNGRADES = by_operator(
    {
        ("Max Min Mean Sum", 8): _same_shapes,
        ("MeanVarianceNormalization", 9): normalizations.mean_variance_normalization,
        ("Scan", 9): refusing("it had a batch axis"),
        ("Upsample", 9): _as_attributes("scales"),
        ("Dropout", 10): unused_mask,
        ("Resize", 10): _upsample,
        ("Slice", 10): _slice,
        ("TopK", 10): _as_attributes("k", is_single=True),
        (_WITH_AXES, 11): _positive_axes,
        ("Clip", 11): _clip,
        ("Gather ScatterElements", 11): _positive_indices,
        ("Gemm", 11): _gemm,
        ("If", 11): _if,
        ("Scan", 11): _scan_axes,
        ("OneHot", 11): lambda r: r.require(
            r.constant(0).min(initial=0) >= 0, "it had no negative indices"
        ),
        ("Pad", 11): _pad_attributes,
        ("Resize", 11): _resize_11,
        ("Slice", 11): _slice_axes,
        ("Constant", 12): _constant,
        ("Dropout", 12): _dropout,
        (SOFTMAXES, 13): _softmax,
        ("QuantizeLinear DequantizeLinear", 13): _per_tensor,
        ("Resize", 13): _resize_13,
        ("Split", 13): _as_attributes("split"),
        ("Squeeze", 13): _squeeze,
        ("Unsqueeze", 13): _as_attributes("axes"),
        ("MeanVarianceNormalization", 13): normalizations.for_float_alone,
        ("ReduceSum", 13): _reduce,
        ("BatchNormalization", 14): one_output,
        ("Reshape", 14): _reshape,
        ("Trilu", 14): _trilu,
        ("CastLike", 15): _cast_like,
        ("Shape", 15): _shape,
        ("RoiAlign", 16): _roi_align,
        ("LayerNormalization", 17): normalizations.layer_normalization,
        ("GroupNormalization", 18): lambda r: normalizations.group_normalization(r, False),
        ("Resize", 18): _resize_axes,
        (REDUCTIONS, 18): _reduce,
        ("Pad", 18): _pad_axes,
        ("ScatterElements ScatterND", 18): _without("reduction", "max", "min"),
        ("Split", 18): _split,
        ("AveragePool", 19): _average_pool,
        ("Pad", 19): _without("mode", "wrap"),
        ("Resize", 19): _without("coordinate_transformation_mode", "half_pixel_symmetric"),
        ("AffineGrid", 20): _affine_grid,
        ("DFT", 20): _dft,
        ("AveragePool LpPool MaxPool", 22): _ceiled_pool,
        ("GridSample", 20): _grid_sample,
        ("GroupNormalization", 21): lambda r: normalizations.group_normalization(r, True),
        ("Attention", 24): lambda r: r.require(
            not r.input(3) or mask_spans_keys(r), "its mask could not be shorter than the keys"
        ),
        ("Mod", 28): _mod,
        ("GatherND", 29): lambda r: r.set_input(1, r.cast(r.input(1), r.type(1).element, INT64)),
        ("Gemm", 29): lambda r: r.require(len(r.shape()) == 2, "it took only matrices"),
        ("MeanVarianceNormalization", 29): normalizations.mean_variance_normalization,
        ("HammingWindow", 29): _hamming,
        ("ScatterElements ScatterND", 29): _without("reduction", "mean"),
    }
)
