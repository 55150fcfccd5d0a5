"""`-O2`: constant scales, shifts and paddings move into the weights of the layer beside them."""

from __future__ import annotations

from typing import Any

import numpy

from onnxc.analysis.arrays import Array
from onnxc.ir.graph import Node
from onnxc.passes.optimise import rounding
from onnxc.passes.optimise.editor import Editor, Table, absorbed, changed, input_at, replacement
from onnxc.passes.optimise.layout import permutation
from onnxc.passes.optimise.no_ops import FLOATS, neutral_operand
from onnxc.support.records import NamedTuple
from onnxc.tensors.dtypes import dtype_of

_LAYERS = ("Conv", "ConvTranspose", "Gemm", "MatMul", "BatchNormalization")
_ARITHMETIC = ("Add", "Sub", "Mul", "Div")


class _Affine(NamedTuple):
    """`source * scale + shift`, in doubles. None stands for no scale, or no shift."""

    source: str
    scale: Array | None
    shift: Array | None


def _doubles(editor: Editor, name: str) -> Array | None:
    array = editor.array(name) if editor.type(name).element in FLOATS else None
    doubles = None if array is None or not array.size else array.astype(numpy.float64)
    return doubles if doubles is not None and rounding.is_workable(doubles) else None


def _operands(editor: Editor, node: Node) -> tuple[str, str] | None:
    """The variable and the constant of an arithmetic node, if it is affine in the variable."""
    first, second = node.inputs
    if second in editor.constants:
        return first, second
    return (second, first) if first in editor.constants and node.op.name != "Div" else None


def _arithmetic(editor: Editor, node: Node) -> _Affine | None:
    operands = _operands(editor, node)
    value = _doubles(editor, operands[1]) if operands else None
    if operands is None or value is None:
        return None
    source = operands[0]
    match node.op.name:
        case "Add":
            return _Affine(source, None, value)
        case "Mul":
            return _Affine(source, value, None)
        case "Div":
            return _Affine(source, 1 / value, None)
    if source == node.inputs[0]:
        return _Affine(source, None, -value)
    return _Affine(source, numpy.array(-1.0), value)


def _is_inference(node: Node) -> bool:
    """Of a BatchNormalization: whether it applies stored statistics, one for each channel."""
    op = node.op
    return len(node.outputs) == 1 and not op.get("training_mode") and bool(op.get("spatial", 1))


def _normalization(editor: Editor, node: Node) -> _Affine | None:
    scale, bias, mean, variance = (_doubles(editor, name) for name in node.inputs[1:])
    shape = editor.shape(node.inputs[0])
    if scale is None or bias is None or mean is None or variance is None:
        return None
    if not _is_inference(node) or shape is None or len(shape) < 2:
        return None
    factor = scale / numpy.sqrt(variance + node.op.get("epsilon", 1e-5))
    by_channel = (-1, *[1] * (len(shape) - 2))
    shift = bias - mean * factor
    return _Affine(node.inputs[0], factor.reshape(by_channel), shift.reshape(by_channel))


def _per_channel(value: Array, rank: int, axis: int, channels: int) -> Array | None:
    """As a list, if it varies along no other axis and enlarges nothing."""
    dims = (1,) * (rank - value.ndim) + value.shape
    if len(dims) != rank or dims[axis] != value.size or value.size not in (1, channels):
        return None
    return numpy.broadcast_to(value.reshape(-1), (channels,))


def _dtype(editor: Editor, name: str) -> Any:
    return dtype_of(editor.type(name).element)


def _stored(
    editor: Editor, node: Node, value: Array, like: str, before: Array | None = None
) -> str | None:
    """A constant with the type of another value; None if that type cannot hold it."""
    dtype = _dtype(editor, like)
    return editor.constant(value, node, dtype) if rounding.is_held(value, dtype, before) else None


def _scaled_weights(layer: Node, weights: Array, scale: Array) -> Array:
    """`scale` has a factor for each output channel."""
    if layer.op.name == "ConvTranspose":
        groups = layer.op.get("group", 1)
        grouped = weights.reshape(groups, -1, *weights.shape[1:])
        factors = scale.reshape(groups, 1, -1, *[1] * (weights.ndim - 2))
        scaled: Array = (grouped * factors).reshape(weights.shape)
    elif _has_channels_last(layer):
        scaled = weights * scale
    else:
        scaled = weights * scale.reshape(-1, *[1] * (weights.ndim - 1))
    return scaled


def _has_channels_last(layer: Node) -> bool:
    return layer.op.name == "MatMul" or (layer.op.name == "Gemm" and not layer.op.get("transB"))


def _channels(editor: Editor, layer: Node) -> tuple[int, int, int] | None:
    """The rank of a layer's result, the axis of its channels, and how many they are."""
    weights, name = editor.constants.get(layer.inputs[1]), layer.op.name
    if weights is None or not weights.dims:
        return None
    dims, rank = weights.dims, len(editor.shape(layer.outputs[0]) or ())
    if name == "MatMul":
        return (rank or 1, -1, dims[1]) if len(dims) == 2 else None
    if name == "BatchNormalization":
        return (rank, 1, dims[0]) if rank > 1 and _is_inference(layer) else None
    if name == "ConvTranspose":
        return len(dims), 1, dims[1] * layer.op.get("group", 1)
    return len(dims), 1, dims[-1 if _has_channels_last(layer) else 0]


def _into_layer_before(editor: Editor, node: Node) -> Node | None:
    is_norm = node.op.name == "BatchNormalization"
    operands = node.inputs if is_norm else _operands(editor, node)
    layer = editor.sole_producer(operands[0], *_LAYERS) if operands else None
    channels = _channels(editor, layer) if layer else None
    if layer is None or channels is None:
        return None
    affine = (_normalization if is_norm else _arithmetic)(editor, node)
    if affine is None or (layer.op.name == "MatMul" and affine.shift is not None):
        return None
    scale = _per_channel(numpy.ones(()) if affine.scale is None else affine.scale, *channels)
    shift = _per_channel(numpy.zeros(()) if affine.shift is None else affine.shift, *channels)
    if scale is None or shift is None:
        return None
    inputs: list[str | None] = [*layer.inputs[:2]]
    if (bias_name := input_at(layer, 2)) or affine.shift is not None:
        bias = _doubles(editor, bias_name) if bias_name else numpy.zeros(())
        if bias is None:
            return None
        bias = bias * layer.op.get("beta", 1.0) * scale
        if affine.shift is not None and not _may_shift(editor, layer, bias, scale, shift, is_norm):
            return None
        inputs.append(_stored(editor, node, bias + shift, layer.inputs[1], bias))
    if affine.scale is not None:
        weights = _doubles(editor, layer.inputs[1])
        if weights is None or _is_shared_matrix(editor, layer):
            return None
        inputs[1] = _stored(
            editor, node, _scaled_weights(layer, weights, scale), layer.inputs[1], weights
        )
    if None in inputs:
        return None
    reset = {"beta": 1.0} if layer.op.attribute("beta") else {}
    return absorbed(node, layer, [*filter(None, inputs), *layer.inputs[3:]], **reset)


def _may_shift(
    editor: Editor, layer: Node, bias: Array, scale: Array, shift: Array, is_norm: bool
) -> bool:
    """A normalisation's shift is a difference of two terms, so it is no small term of its own."""
    dtype = _dtype(editor, layer.inputs[1])
    if not is_norm and rounding.swallows(bias, shift, dtype):
        return False
    if not rounding.is_large_offset(shift, 1, dtype):
        return True
    weights = _doubles(editor, layer.inputs[1])
    reach = 0 if weights is None else abs(weights).sum() / len(scale) * abs(scale)
    return not rounding.is_large_offset(shift, reach, dtype)


def _is_shared_matrix(editor: Editor, layer: Node) -> bool:
    """Such as a table of embeddings, of which a scaled copy would double the model."""
    return layer.op.name in ("MatMul", "Gemm") and editor.uses[layer.inputs[1]] > 1


def _into_conv_after(editor: Editor, node: Node) -> Node | None:
    """A scale of the input. A shift too, if no padding would have to be shifted with it."""
    first = editor.sole_producer(node.inputs[0], *_ARITHMETIC)
    affine = _arithmetic(editor, first) if first and node.inputs[1] in editor.constants else None
    weights = _doubles(editor, node.inputs[1]) if affine else None
    if affine is None or weights is None:
        return None
    groups, rank = node.op.get("group", 1), weights.ndim
    channels, shape = weights.shape[1] * groups, editor.shape(affine.source)
    values = [each for each in (affine.scale, affine.shift) if each is not None]
    is_whole = shape is not None and len(shape) == rank and shape[1] == channels
    if not is_whole and any(each.ndim for each in values):
        return None
    if len(values) > 1 or (affine.shift is not None and _is_padded(node)):
        return None
    if (listed := _per_channel(values[0], rank, 1, channels)) is None:
        return None
    factors = listed.reshape(groups, 1, -1, *[1] * (rank - 2))
    product = (weights.reshape(groups, -1, *weights.shape[1:]) * factors).reshape(weights.shape)
    if affine.shift is None:
        scaled = _stored(editor, node, product, node.inputs[1], weights)
        return changed(node, [affine.source, scaled, *node.inputs[2:]]) if scaled else None
    bias = _doubles(editor, node.inputs[2]) if input_at(node, 2) else numpy.zeros(())
    if bias is None:
        return None
    offset, dtype = product.reshape(len(weights), -1).sum(1), _dtype(editor, node.inputs[1])
    if rounding.is_large_offset(listed, 1, dtype) or rounding.swallows(offset, bias, dtype):
        return None
    shifted = _stored(editor, node, bias + offset, node.inputs[1])
    return changed(node, [affine.source, node.inputs[1], shifted]) if shifted else None


def _is_padded(node: Node) -> bool:
    return any(node.op.get("pads", ())) or node.op.get("auto_pad", "").startswith("SAME")


def _padding_into_conv(editor: Editor, node: Node) -> Node | None:
    pad = editor.sole_producer(node.inputs[0], "Pad")
    if pad is None or pad.op.get("mode", "constant") != "constant" or input_at(pad, 3):
        return None
    fill = editor.array(pad.inputs[2]) if input_at(pad, 2) else numpy.array(pad.op.get("value", 0))
    pads = editor.integers(pad, 1, "pads")
    if fill is None or fill.any() or not pads or min(pads) < 0:
        return None
    before, after = pads[: len(pads) // 2], pads[len(pads) // 2 :]
    if any(before[:2] + after[:2]) or node.op.get("auto_pad", "").startswith("SAME"):
        return None
    added = before[2:] + after[2:]
    total = [a + b for a, b in zip(added, node.op.get("pads") or [0] * len(added), strict=False)]
    explicit = {"auto_pad": "NOTSET"} if node.op.attribute("auto_pad") else {}
    return changed(node, [pad.inputs[0], *node.inputs[1:]], pads=total, **explicit)


def _joined_constants(editor: Editor, node: Node) -> Node | None:
    """Two scales in a row become one Mul, and two shifts one Add."""
    is_scale = node.op.name in ("Mul", "Div")
    operands, kin = _operands(editor, node), ("Mul", "Div") if is_scale else ("Add", "Sub")
    first = editor.sole_producer(operands[0], *kin) if operands else None
    inner, outer = (_arithmetic(editor, each) if first else None for each in (first or node, node))
    if operands is None or inner is None or outer is None:
        return None
    values = [each for part in (inner, outer) for each in part[1:] if each is not None]
    if len(values) != 2 or numpy.broadcast(*values).size > max(each.size for each in values):
        return None
    value = values[0] * values[1] if is_scale else values[0] + values[1]
    if not is_scale and not _may_add(values[0], values[1], _dtype(editor, operands[1])):
        return None
    name = _stored(editor, node, value, operands[1])
    return replacement(node, kin[0], [inner.source, name]) if name else None


def _may_add(first: Array, second: Array, dtype: Any) -> bool:
    """To add a number and take it away again is a way to round."""
    cancels = (abs(first + second) < abs(first) / 2) & (abs(first) >= 1)
    is_lost = rounding.swallows(first, second, dtype) or rounding.swallows(second, first, dtype)
    return not (cancels.any() or is_lost)


def _transposes_into_gemm(editor: Editor, node: Node) -> Node | None:
    for index, flag in enumerate(("transA", "transB")):
        first = editor.producer(node.inputs[index], "Transpose")
        if first and list(permutation(editor, first) or ()) == [1, 0]:
            inputs = [*node.inputs[:index], first.inputs[0], *node.inputs[index + 1 :]]
            return changed(node, inputs, **{flag: int(not node.op.get(flag))})
    return None


def _either_zero(editor: Editor, node: Node) -> str | None:
    return neutral_operand(editor, node, minds_zeros=False)


TABLE: Table = {
    **{name: [_either_zero, _into_layer_before, _joined_constants] for name in _ARITHMETIC},
    "BatchNormalization": [_into_layer_before],
    "Conv": [_padding_into_conv, _into_conv_after],
    "Gemm": [_transposes_into_gemm],
}
