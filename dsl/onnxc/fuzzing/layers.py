"""Recipes for products, windows, normalisations, quantisation and signals."""

from __future__ import annotations

import math
from typing import Any

import numpy

from onnxc.fuzzing.draft import FLOATS, SINGLES, Draft, Misfit, Value, elements, table
from onnxc.tensors.elements import BOOL, DOUBLE, FLOAT, INT32, INT64

_BYTES = INT8, UINT8 = elements("int8 uint8")
_EQUATIONS = {
    1: ("i,i->", "i,j->ij", "i->"),
    2: ("ij->ji", "ij,jk->ik", "ij,kj", "ij,ij->i", "ij->j"),
    3: ("bij,jk->bik", "...j,kj->...k", "bij,bkj->bik", "bij->jb"),
}


def _matmul(draft: Draft, operator: str) -> None:
    x = draft.pick(FLOATS, (1, 2, 2, 3, 4), fixed_from=-1)
    inner = x.dims[-1]
    shape = draft.one_of([inner], [inner, 3], [inner, inner], [*x.shape[:-2], inner, 2])
    draft.add(operator, x, draft.of_type(x.element, shape))


def _gemm(draft: Draft, operator: str) -> None:
    x = draft.pick(FLOATS, (2,), fixed_from=1)
    first, second = draft.one_of(0, 1) if isinstance(x.shape[0], int) else 0, draft.one_of(0, 1)
    inner, columns = x.dims[1 - first], draft.random.randint(1, 4)
    matrix = draft.of_type(x.element, [columns, inner] if second else [inner, columns])
    bias = draft.weight(x.element, draft.one_of([], [columns], [1, columns], [x.dims[first], 1]))
    draft.add(
        operator,
        x,
        matrix,
        bias if draft.chance(0.7) else None,
        transA=first or None,
        transB=second or None,
    )


def _einsum(draft: Draft, operator: str) -> None:
    x = draft.pick(FLOATS, (1, 2, 3), fixed_from=0)
    equation = draft.random.choice(_EQUATIONS[x.rank])
    first, *others = equation.partition("->")[0].split(",")
    known = dict(zip(reversed(first), reversed(x.dims), strict=False))
    operands = [
        draft.of_type(x.element, [known.get(letter, 2) for letter in each]) for each in others
    ]
    draft.add(operator, x, *operands, equation=equation)


def _determinant(draft: Draft, operator: str) -> None:
    size = draft.one_of(2, 3)
    draft.add(operator, draft.of_type(FLOAT, [*draft.one_of([], [2], ["N"]), size, size]))


def _image(
    draft: Draft, among: tuple[int, ...] = SINGLES, ranks: tuple[int, ...] = (3, 4, 4)
) -> Value:
    return draft.pick(among, ranks, fixed_from=1, least=2)


def _window(draft: Draft, x: Value, may_pad_to_same: bool = True) -> dict[str, Any]:
    """Attributes for a kernel that fits the image."""
    count = x.rank - 2
    kernel = [draft.random.randint(1, min(size, 3)) for size in x.dims[2:]]
    found: dict[str, Any] = {"kernel_shape": kernel, "auto_pad": None}
    found["strides"] = draft.one_of(None, draft.ints(1, 2, count))
    if may_pad_to_same and draft.chance(0.25):
        found["strides"] = found["strides"] and list(map(min, found["strides"], kernel))
        return found | {
            "auto_pad": draft.one_of("SAME_UPPER", "SAME_LOWER", "VALID"),
            "ceil_mode": None,
        }
    if draft.chance(0.5):
        found["pads"] = [draft.random.randrange(each) for each in kernel * 2]
    if draft.chance(0.4):
        found["dilations"] = [
            2 if 2 * each - 1 <= size else 1 for each, size in zip(kernel, x.dims[2:], strict=True)
        ]
    return found


def _kernel(draft: Draft, x: Value, window: dict[str, Any], element: int) -> tuple[Value, int]:
    """With the number of output channels. Sets the window's group."""
    channels = x.dims[1]
    window["group"] = group = draft.random.choice(
        [each for each in (1, 1, 2, channels) if not channels % each]
    )
    count, kernel = group * draft.one_of(1, 2), window["kernel_shape"]
    window["kernel_shape"] = draft.one_of(None, kernel)
    return draft.weight(element, [count, channels // group, *kernel], -1, 1), count


def _conv(draft: Draft, operator: str) -> None:
    x = _image(draft)
    window = _window(draft, x)
    weights, count = _kernel(draft, x, window, x.element)
    draft.add(
        operator,
        x,
        weights,
        draft.weight(x.element, [count]) if draft.chance(0.6) else None,
        **window,
    )


def _conv_transpose(draft: Draft, operator: str) -> None:
    x = _image(draft)
    window, group = _window(draft, x), draft.one_of(1, 1, x.dims[1])
    if window["strides"] and not window["auto_pad"]:
        window["output_padding"] = [draft.random.randrange(each) for each in window["strides"]]
    weights = draft.weight(
        x.element, [x.dims[1], count := 1 if group > 1 else 2, *window["kernel_shape"]], -1, 1
    )
    bias = draft.weight(x.element, [count * group]) if draft.chance(0.5) else None
    draft.add(operator, x, weights, bias, group=group, **window)


def _pool(draft: Draft, operator: str) -> None:
    x = _image(draft)
    count = 2 if operator == "MaxPool" and draft.chance(0.3) else 1
    window = _window(draft, x) | ({"storage_order": None} if count == 1 else {})
    draft.add_many(operator, count, x, p=draft.one_of(None, 1, 3), **window)


def _global_pool(draft: Draft, operator: str) -> None:
    draft.add(operator, draft.pick(SINGLES, (3, 4)), p=draft.one_of(None, 1, 3))


def _unpool(draft: Draft, operator: str) -> None:
    x, stride = draft.of_type(FLOAT, [1, 1, 2, 2]), draft.one_of(1, 2, 3)
    places = draft.random.sample(range((stride + 2) ** 2), 4)
    indices = draft.constant(numpy.reshape(places, x.dims))
    draft.add(operator, x, indices, kernel_shape=[2, 2], strides=[stride] * 2)


def _by_channel(draft: Draft, operator: str) -> None:
    is_batch = operator == "BatchNormalization"
    x = _image(draft, ranks=(2, 3, 4, 4) if is_batch else (3, 4))
    channels = x.dims[1]
    groups = draft.random.choice([each for each in (1, 2, channels) if not channels % each])
    length = groups if operator == "GroupNormalization" and draft.opset < 21 else channels
    operands = [draft.weight(x.element, [length]) for _ in range(2 + is_batch)]
    operands += [draft.weight(x.element, [length], 0.2)] if is_batch else []
    draft.add(operator, x, *operands, num_groups=groups, momentum=None)


def _layer_norm(draft: Draft, operator: str) -> None:
    x = draft.pick(FLOATS, (2, 2, 3, 4), fixed_from=1, least=2)
    axis = draft.random.randrange(1, x.rank)
    scale, bias = (
        draft.weight(x.element, x.dims[axis:] if draft.chance(0.7) else x.dims[-1:])
        for _ in range(2)
    )
    is_layer = operator == "LayerNormalization"
    count = 3 if is_layer and x.element == FLOAT and draft.chance(0.2) else 1
    draft.add_many(
        operator,
        count,
        x,
        scale,
        bias if is_layer and draft.chance(0.6) else None,
        axis=draft.axis(x.rank, axis),
    )


def _mean_variance(draft: Draft, operator: str) -> None:
    draft.add(operator, _image(draft, (FLOAT,), (4,)), axes=draft.one_of([0, 2, 3], [2, 3], [1, 2]))


def _local_response(draft: Draft, operator: str) -> None:
    draft.add(operator, _image(draft, ranks=(4,)), size=draft.one_of(1, 3, 5))


def _resize(draft: Draft, operator: str) -> None:
    x, mode = _image(draft, (FLOAT,), (4,)), draft.one_of("nearest", "linear", "cubic")
    scales = [draft.one_of(0.5, 1.0, 1.5, 2.0, 2.0) for _ in range(2)]
    if draft.opset < 11:
        draft.add(
            operator,
            x,
            draft.constant([1, 1, *scales], FLOAT),
            mode=mode.replace("cubic", "linear"),
        )
        return
    has_axes = draft.opset >= 18 and draft.chance(0.5)
    coordinates = [
        "half_pixel",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
        "tf_crop_and_resize",
    ]
    named: dict[str, Any] = {
        "mode": mode,
        "axes": [2, 3] if has_axes else None,
        "coordinate_transformation_mode": draft.one_of(None, *coordinates),
        "cubic_coeff_a": draft.one_of(None, -0.5) if mode == "cubic" else None,
        "exclude_outside": draft.one_of(None, 1) if mode == "cubic" else None,
        "antialias": draft.one_of(None, 1) if mode != "nearest" else None,
        "keep_aspect_ratio_policy": None,
    }
    empty = None if draft.opset >= 13 else draft.constant([], FLOAT)
    named |= {"roi": empty, "scales": empty}
    if named["coordinate_transformation_mode"] == "tf_crop_and_resize":
        box = [0.2, 0.1, 0.9, 1.3] if has_axes else [0, 0, 0.2, 0.1, 1, 1, 0.9, 1.3]
        named["roi"] = draft.constant(box, FLOAT)
    if draft.chance(0.5) and (has_axes or isinstance(x.shape[0], int)):
        named["sizes"] = [*(() if has_axes else x.dims[:2]), *draft.ints(2, 7, 2)]
        named["keep_aspect_ratio_policy"] = (
            draft.one_of(None, "not_larger", "not_smaller") if has_axes else None
        )
    else:
        named["scales"] = draft.constant([*(() if has_axes else (1, 1)), *scales], FLOAT)
    draft.add(operator, x, **named)


def _grid_sample(draft: Draft, operator: str) -> None:
    x = draft.pick((FLOAT,), (4,), fixed_from=0, least=2)
    draft.add(operator, x, draft.weight(FLOAT, [x.dims[0], 2, 3, 2], -1.3, 1.3))


def _affine_grid(draft: Draft, operator: str) -> None:
    batch, count = draft.one_of(1, 2), draft.one_of(2, 2, 3)
    draft.add(
        operator,
        draft.of_type(FLOAT, [batch, count, count + 1]),
        size=[batch, 1, *draft.ints(1, 4, count)],
    )


def _roi_align(draft: Draft, operator: str) -> None:
    x = _image(draft, (FLOAT,), (4,))
    boxes = draft.constant([[0.2, 0.3, 1.4, 1.1], [0, 0, 0.9, 1.5]], FLOAT)
    height, width = draft.ints(1, 3, 2)
    mode = draft.one_of(None, "avg", "max")
    draft.add(
        operator,
        x,
        boxes,
        batch_indices=[0, 0],
        output_height=height,
        output_width=width,
        mode=mode,
        sampling_ratio=1 if mode == "max" else draft.one_of(0, 1, 2),
    )


def _suppression(draft: Draft, operator: str) -> None:
    boxes, scores = draft.weight(FLOAT, [1, 5, 4], 0.1, 1), draft.of_type(FLOAT, [1, 2, 5])
    draft.add(operator, boxes, scores, draft.constant([3]), draft.constant([0.1], FLOAT))


def _columns(draft: Draft, operator: str) -> None:
    pads, strides, dilations = draft.ints(0, 1, 4), draft.ints(1, 2, 2), draft.ints(1, 2, 2)
    counts = [(4 + pads[at] + pads[at + 2] - dilations[at] - 1) // strides[at] + 1 for at in (0, 1)]
    x = draft.of_type(FLOAT, [1, 4, math.prod(counts)])
    draft.add(
        operator,
        x,
        image_shape=[4, 4],
        block_shape=[2, 2],
        pads=pads,
        strides=strides,
        dilations=dilations,
    )


def _recurrent(draft: Draft, operator: str) -> None:
    x, hidden = draft.pick((FLOAT,), (3,), fixed_from=-1), draft.one_of(2, 3)
    direction = draft.one_of(None, None, "reverse", "bidirectional")
    ways, rows = (
        1 + (direction == "bidirectional"),
        hidden * {"RNN": 1, "GRU": 3, "LSTM": 4}[operator],
    )
    weights = [
        draft.weight(FLOAT, shape, -1, 1)
        for shape in ([ways, rows, x.dims[2]], [ways, rows, hidden])
    ]
    bias = draft.weight(FLOAT, [ways, 2 * rows]) if draft.chance(0.6) else None
    draft.add_many(
        operator,
        2,
        x,
        *weights,
        bias,
        hidden_size=hidden,
        direction=direction,
        clip=draft.one_of(None, None, 0.4),
    )


def _loss(draft: Draft, operator: str) -> None:
    x = draft.pick((FLOAT,), (2, 3), fixed_from=0, least=2)
    shape = [x.dims[0], *x.dims[2:]]
    labels = [0, 1, *draft.ints(0, x.dims[1] - 1, math.prod(shape) - 2)]
    weights = draft.weight(FLOAT, x.dims[1:2], 0.2) if draft.chance(0.5) else None
    draft.add(
        operator,
        x,
        draft.constant(numpy.reshape(labels, shape)),
        weights,
        ignore_index=draft.one_of(None, 0),
    )


def _attention(draft: Draft, operator: str) -> None:
    batch, heads, length = draft.one_of(1, 2, "N"), draft.one_of(1, 2), draft.one_of(2, 3)
    if is_flat := draft.chance(0.3):
        shapes = [[batch, length, 8], [batch, length, 4 * heads], [batch, length, 4 * heads]]
    else:
        shapes = [[batch, 2, length, 4], [batch, heads, length, 4], [batch, heads, length, 3]]
    operands = [draft.of_type(FLOAT, each) for each in shapes]
    mask = draft.one_of(
        None, draft.weight(FLOAT, [length, length]), draft.constant(numpy.tri(length), BOOL)
    )
    counts = {"q_num_heads": 2, "kv_num_heads": heads} if is_flat else {}
    draft.add(operator, *operands, mask, **counts)


def _rotary(draft: Draft, operator: str) -> None:
    turned = draft.one_of(None, 2)
    x = draft.of_type(FLOAT, draft.one_of([2, 2, 3, 4], [2, 3, 8]))
    tables = (draft.weight(FLOAT, [2, 3, (turned or 4) // 2], -1, 1) for _ in range(2))
    draft.add(
        operator, x, *tables, rotary_embedding_dim=turned, num_heads=2 if x.rank == 3 else None
    )


def _scale_and_zero(draft: Draft, element: int, shape: list[int]) -> tuple[Value, Value]:
    return draft.weight(FLOAT, shape, 0.03, 0.2), draft.weight(element, shape)


def _quantise(draft: Draft, operator: str) -> None:
    x = draft.pick((FLOAT,) if operator == "QuantizeLinear" else _BYTES, (1, 2, 3, 4))
    axis, element = (
        draft.axis(x.rank),
        draft.random.choice(_BYTES) if x.element == FLOAT else x.element,
    )
    shape, block = [], None
    if draft.opset >= 21 and x.shape == tuple(x.dims) and draft.chance(0.3):
        shape, block = x.dims, 2
        shape[axis] = -(-shape[axis] // block)
    elif draft.opset >= 13 and isinstance(x.shape[axis], int) and draft.chance(0.6):
        shape = [x.dims[axis]]
    named = {"axis": axis if shape else None, "block_size": block}
    parameters = _scale_and_zero(draft, element, shape)
    y = draft.add(operator, x, *parameters, **named)
    if x.element == FLOAT and "DequantizeLinear" in draft.operators and draft.chance(0.6):
        draft.add("DequantizeLinear", y, *parameters, **named)


def _quantise_dynamically(draft: Draft, operator: str) -> None:
    draft.add_many(operator, 3, draft.pick((FLOAT,), (1, 2, 3)))


def _integer_layer(draft: Draft, operator: str) -> None:
    window: dict[str, Any] = {}
    if "Conv" in operator:
        x = _image(draft, (UINT8,), (4,))
        weights, _ = _kernel(draft, x, window := _window(draft, x, False), UINT8)
    else:
        x = draft.pick((UINT8,), (2, 3), fixed_from=-1)
        weights = draft.weight(UINT8, [x.dims[-1], 3])
    first, second, last = (_scale_and_zero(draft, UINT8, []) for _ in range(3))
    if operator.startswith("QLinear"):
        draft.add(operator, x, *first, weights, *second, *last, **window)
    else:
        draft.add(operator, x, weights, first[1], second[1], **window)


def _fourier(draft: Draft, operator: str) -> None:
    parts = draft.one_of(1, 2)
    x = draft.of_type(FLOAT, [draft.one_of(1, "N"), 4, 3, parts])
    if draft.opset < 17:
        raise Misfit
    inverse = draft.one_of(None, 1)
    draft.add(
        operator,
        x,
        axis=draft.one_of(None, 1, 2),
        inverse=inverse,
        onesided=draft.one_of(None, 1) if parts == 1 and not inverse else None,
    )


def _short_time_fourier(draft: Draft, operator: str) -> None:
    x = draft.of_type(FLOAT, [draft.one_of(1, 2), 12, 1])
    draft.add(
        operator,
        x,
        frame_step=draft.one_of(2, 4),
        window=draft.weight(FLOAT, [4]),
        onesided=draft.one_of(0, 1),
    )


def _window_function(draft: Draft, operator: str) -> None:
    size = draft.constant(draft.random.randint(3, 6), draft.one_of(INT32, INT64))
    draft.add(operator, size, output_datatype=draft.one_of(None, DOUBLE))


RECIPES = table(
    ("MatMul", _matmul),
    ("Gemm", _gemm),
    ("Einsum", _einsum),
    ("Det", _determinant),
    ("Conv", _conv),
    ("ConvTranspose", _conv_transpose),
    ("AveragePool LpPool MaxPool", _pool),
    ("GlobalAveragePool GlobalLpPool GlobalMaxPool", _global_pool),
    ("MaxUnpool", _unpool),
    ("BatchNormalization GroupNormalization InstanceNormalization", _by_channel),
    ("LayerNormalization RMSNormalization", _layer_norm),
    ("MeanVarianceNormalization", _mean_variance),
    ("LRN", _local_response),
    ("Resize", _resize),
    ("GridSample", _grid_sample),
    ("AffineGrid", _affine_grid),
    ("RoiAlign", _roi_align),
    ("NonMaxSuppression", _suppression),
    ("Col2Im", _columns),
    ("GRU LSTM RNN", _recurrent),
    ("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", _loss),
    ("Attention", _attention),
    ("RotaryEmbedding", _rotary),
    ("QuantizeLinear DequantizeLinear", _quantise),
    ("DynamicQuantizeLinear", _quantise_dynamically),
    ("ConvInteger MatMulInteger QLinearConv QLinearMatMul", _integer_layer),
    ("DFT", _fourier),
    ("STFT", _short_time_fourier),
    ("BlackmanWindow HammingWindow HannWindow", _window_function),
)
