"""Adapters to the opset at which an operator changed, from the one before it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy

from onnxc.ir.graph import Declared, Graph, Node, Op
from onnxc.passes.conversion import normalizations, retired
from onnxc.passes.conversion.adapting import Rewrite

Adapter = Callable[[Rewrite], None]

REDUCTIONS = """ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin
    ReduceProd ReduceSumSquare"""
SOFTMAXES = "Softmax LogSoftmax Hardmax"
HAMMING = {"alpha": 25 / 46, "beta": 21 / 46}
_ALLOWZERO = 14


def by_operator(table: dict[tuple[str, int], Adapter]) -> dict[tuple[str, int], Adapter]:
    return {
        (name, opset): adapter
        for (names, opset), adapter in table.items()
        for name in names.split()
    }


def refusing(reason: str) -> Adapter:
    return lambda rewrite: rewrite.require(False, reason)


def _as_inputs(*names: str, dtype: Any = numpy.int64) -> Adapter:
    def adapt(rewrite: Rewrite) -> None:
        for index, name in enumerate(names, 1):
            if (value := rewrite.pop(name)) is not None:
                rewrite.set_input(index, rewrite.literal(value, dtype))

    return adapt


def _softmax(rewrite: Rewrite) -> None:
    """It used to work on the matrix that Flatten gives, and now works along one axis."""
    axis, shape, source = rewrite.attribute("axis", 1), rewrite.type().shape, rewrite.input(0)
    if axis == -1 or (shape and all(size == 1 for size in shape[axis:][1:])):
        rewrite.set("axis", axis)
        return
    rewrite.set_input(0, rewrite.before("Flatten", source, axis=axis))
    rewrite.set("axis", -1)
    sizes = rewrite.before("Shape", source)
    # Reshape takes a 0 to mean the matrix's size there, which is right only for a batch.
    if shape and all(isinstance(size, int) and size for size in shape[axis == 1 :]):
        rewrite.after("Reshape", sizes)
    elif rewrite.target >= _ALLOWZERO:
        rewrite.after("Reshape", sizes)
        rewrite.marks.add(rewrite.original.first_output)
    else:
        # A first axis of 1, or of 0 if the matrix is empty, takes the place of any zeros.
        filled = rewrite.before("Max", sizes, rewrite.literal(1))
        rewrite.after("Reshape", rewrite.before("Concat", rewrite.literal([-1]), filled, axis=0))
        rewrite.after("ReduceSum", rewrite.literal([0]), keepdims=0)
        rewrite.after("Expand", sizes)


def _reshape_of_softmax(rewrite: Rewrite) -> None:
    if rewrite.outputs[0] in rewrite.marks:
        rewrite.set("allowzero", 1)


def mask_spans_keys(rewrite: Rewrite) -> bool:
    """Whether an Attention's mask is known to be as long as its keys, past ones included."""
    mask, keys = rewrite.type(3).shape, rewrite.type(1).shape
    past = rewrite.type(4).shape if rewrite.input(4) else (0, 0)
    if not (mask and keys and past) or mask[-1] is None:
        return False
    if isinstance(keys[-2], int) and isinstance(past[-2], int):
        return mask[-1] == keys[-2] + past[-2]
    return past[-2] == 0 and mask[-1] == keys[-2]


def _attention(rewrite: Rewrite) -> None:
    """A mask of length 1 used to be broadcast over the keys, and now is padded."""
    length = (rewrite.type(3).shape or (None,))[-1]
    if not rewrite.input(3) or mask_spans_keys(rewrite) or (isinstance(length, int) and length > 1):
        return
    keys, *past = (
        rewrite.before("Shape", name, start=-2, end=-1)
        for name in filter(None, (rewrite.input(1), rewrite.input(4)))
    )
    total = rewrite.before("Add", keys, *past) if past else keys
    rewrite.set_input(3, rewrite.before("Expand", rewrite.input(3), total))


def _clip(rewrite: Rewrite) -> None:
    """A missing bound used to be float's, and now is that of the input's type."""
    dtype, most = rewrite.dtype(), float(numpy.finfo(numpy.float32).max)
    for index, (name, default) in enumerate({"min": -most, "max": most}.items(), 1):
        bound = rewrite.pop(name, None if dtype == numpy.float32 else default)
        if bound is not None:
            with numpy.errstate(over="ignore"):
                rewrite.set_input(index, rewrite.literal(bound, dtype))


def _pad(rewrite: Rewrite) -> None:
    rewrite.set_input(1, rewrite.literal(rewrite.pop("pads")))
    if (value := rewrite.pop("value", 0.0)) or math.copysign(1, value) < 0:
        rewrite.set_input(2, rewrite.literal(value, rewrite.dtype()))


def _resize_11(rewrite: Rewrite) -> None:
    roi, coordinates = rewrite.literal([], numpy.float32), "asymmetric"
    if rewrite.attribute("mode", "nearest") == "nearest":
        # onnxruntime rounds down on an axis that grows, and up on one that shrinks.
        scales = rewrite.known(1)
        grows = rewrite.outputs[0] in rewrite.marks or (scales is not None and (scales >= 1).all())
        if not grows and (scales is None or (scales > 1).any()):
            one = rewrite.literal(1, numpy.float32)
            down, up = (rewrite.before(each, rewrite.input(1), one) for each in ("Min", "Max"))
            modes = {"coordinate_transformation_mode": coordinates, "nearest_mode": "ceil"}
            shrunk = rewrite.before("Resize", rewrite.input(0), roi, down, **modes)
            rewrite.inputs, grows = [shrunk, up], True
        rewrite.set("nearest_mode", "floor" if grows else "ceil")
    rewrite.set("coordinate_transformation_mode", coordinates)
    rewrite.inputs.insert(1, roi)


def _upsample(rewrite: Rewrite) -> None:
    rewrite.operator = "Resize"
    if rewrite.attribute("mode") == "bilinear":
        rewrite.set("mode", "linear")
    rewrite.marks.add(rewrite.outputs[0])  # so no scale is below 1


def _resize_13(rewrite: Rewrite) -> None:
    mode = rewrite.attribute("coordinate_transformation_mode")
    rewrite.require(mode != "tf_half_pixel_for_nn", "tf_half_pixel_for_nn is gone")
    if mode != "tf_crop_and_resize":
        rewrite.set_input(1, "")
    if rewrite.input(3):
        rewrite.set_input(2, "")


def _split(rewrite: Rewrite) -> None:
    if not rewrite.input(1):
        rewrite.set("num_outputs", len(rewrite.outputs))


def _grid_sample(rewrite: Rewrite) -> None:
    rewrite.set("mode", rewrite.attribute("mode", "bilinear").removeprefix("bi"))


def _hamming(rewrite: Rewrite) -> None:
    for name, value in HAMMING.items():
        rewrite.set(name, value)


def _numpy_broadcast(rewrite: Rewrite) -> None:
    rewrite.pop("broadcast")
    if (axis := rewrite.pop("axis")) is not None:
        left, right = len(rewrite.shape(0)), len(rewrite.shape(1))
        if added := list(range(right, left - axis % max(left, 1))):
            rewrite.set_input(1, rewrite.before("Unsqueeze", rewrite.input(1), axes=added))


def _scan(rewrite: Rewrite) -> None:
    """It lost its batch axis, so an outer Scan now walks along that."""
    rewrite.require(not rewrite.input(0), "it no longer takes the lengths of its sequences")
    if (directions := rewrite.pop("directions")) is not None:
        rewrite.set("scan_input_directions", directions)
    inputs, outputs = (
        [rewrite.fresh() for _ in names] for names in (rewrite.inputs[1:], rewrite.outputs)
    )
    body = Graph("one_of_the_batch")
    body.nodes = [Node(Op("Scan", rewrite.attributes), inputs, outputs, rewrite.origin)]
    body.inputs, body.outputs = list(map(Declared, inputs)), list(map(Declared, outputs))
    rewrite.become("Scan", rewrite.inputs[1:], body=body, num_scan_inputs=len(inputs))


def one_output(rewrite: Rewrite) -> None:
    rewrite.require(
        not any(rewrite.outputs[1:]), "its outputs after the first changed their meaning"
    )
    del rewrite.outputs[1:]


def unused_mask(rewrite: Rewrite) -> None:
    """A Dropout's mask became bool at opset 10."""
    if len(rewrite.outputs) > 1 and not rewrite.view.uses[rewrite.outputs[1]]:
        del rewrite.outputs[1:]
    one_output(rewrite)


def _dropout(rewrite: Rewrite) -> None:
    """Outside training its mask was left open, and now is all true."""
    unused_mask(rewrite)
    _as_inputs("ratio", dtype=numpy.float32)(rewrite)


def renamed(name: str) -> Adapter:
    return lambda rewrite: setattr(rewrite, "operator", name)


UPGRADES = by_operator(
    {
        ("Concat", 4): lambda r: r.set("axis", r.attribute("axis", 1)),
        ("Reshape", 5): _as_inputs("shape"),
        ("Add Sub Mul Div Pow And Or Xor Equal Greater Less Gemm", 7): _numpy_broadcast,
        ("BatchNormalization Dropout", 7): lambda r: r.require(
            r.pop("is_test"), "it is set to train"
        ),
        ("PRelu", 7): lambda r: r.require(
            set(r.shape(1)) <= {1}, "its slope now broadcasts differently"
        ),
        ("Scan", 9): _scan,
        ("Upsample", 9): _as_inputs("scales", dtype=numpy.float32),
        ("MeanVarianceNormalization", 9): retired.mean_variance_normalization,
        ("Affine", 10): retired.affine,
        ("Crop", 10): retired.crop,
        ("DynamicSlice", 10): renamed("Slice"),
        ("GivenTensorFill GRUUnit", 10): refusing("it is gone from opset 10 on"),
        ("ImageScaler", 10): retired.image_scaler,
        ("ParametricSoftplus ScaledTanh", 10): retired.scaled_activation,
        ("Scale", 10): retired.scale,
        ("Upsample", 10): _upsample,
        ("Dropout", 10): unused_mask,
        ("Slice", 10): _as_inputs("starts", "ends", "axes"),
        ("TopK", 10): lambda r: r.set_input(1, r.literal([r.pop("k")])),
        ("Clip", 11): _clip,
        ("Pad", 11): _pad,
        ("Resize", 11): _resize_11,
        ("Scatter", 11): renamed("ScatterElements"),
        ("Dropout", 12): _dropout,
        (SOFTMAXES, 13): _softmax,
        ("ReduceSum Squeeze Unsqueeze", 13): _as_inputs("axes"),
        ("Resize", 13): _resize_13,
        ("Split", 13): _as_inputs("split"),
        ("BatchNormalization", 14): one_output,
        ("Reshape", _ALLOWZERO): _reshape_of_softmax,
        ("RoiAlign", 16): lambda r: r.set("coordinate_transformation_mode", "output_half_pixel"),
        (REDUCTIONS, 18): _as_inputs("axes"),
        ("Split", 18): _split,
        ("DFT", 20): lambda r: r.set_input(2, r.literal(r.pop("axis", 1))),
        ("GridSample", 20): _grid_sample,
        ("GroupNormalization", 21): lambda r: normalizations.group_normalization(r, False),
        ("Attention", 24): _attention,
        ("HammingWindow", 29): _hamming,
    }
)
