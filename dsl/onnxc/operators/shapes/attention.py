"""Attention, for which onnx's inference reads a symbolic size as 0."""

from __future__ import annotations

from onnxc.ir import sizes
from onnxc.ir.types import Shape, Type
from onnxc.operators import upstream
from onnxc.operators.operation import Use

_UNKNOWN_HEADS = (None,) * 4


def _by_head(use: Use, index: int, attribute: str) -> Shape:
    """Batch, heads, length and width, whether or not the input has an axis for its heads."""
    shape, heads = use.shape(index) or (), use.attribute(attribute)
    if len(shape) == 3:
        return shape[0], heads, shape[1], sizes.floor_divide(shape[2], heads)
    return shape if len(shape) == 4 else _UNKNOWN_HEADS


def attention(use: Use) -> list[Type]:
    results = upstream.infer(use)
    batch, heads, length, _ = _by_head(use, 0, "q_num_heads")
    _, key_heads, total, key_width = _by_head(use, 1, "kv_num_heads")
    value_width = _by_head(use, 2, "kv_num_heads")[3]
    if use.input(4).kind != "absent":
        total = sizes.add(total, _by_head(use, 4, "kv_num_heads")[2])
    by_rank: dict[int, Shape] = {
        3: (batch, length, sizes.multiply(heads, value_width)),
        4: (batch, heads, length, value_width),
    }
    shapes = (
        by_rank.get(len(use.shape(0) or ())),
        (batch, key_heads, total, key_width),
        (batch, key_heads, total, value_width),
        (batch, heads, length, total),
    )
    return [each._replace(shape=shape) for each, shape in zip(results, shapes, strict=False)]
