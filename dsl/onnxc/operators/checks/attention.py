"""Checks of Attention and RotaryEmbedding."""

from __future__ import annotations

from onnxc.ir.sizes import floor_divide
from onnxc.ir.types import Dim, Shape, differ
from onnxc.operators.checks.demands import Node, exceeds, product, spell_shape, total
from onnxc.operators.operation import Mismatch, operand

_MASK = "batch, query heads, query length, past and new key length"


def attention(node: Node) -> None:
    head_sizes = node.size(0, 3), node.size(1, 3)
    if node.rank(0) == node.rank(1) == 4 and differ(*head_sizes) and 1 not in head_sizes:
        raise node.wrong_input(1, f"with the head size of {operand(0)}")
    # From opset 25 onnxruntime runs the operator's function, which broadcasts and mixes ranks.
    with node.tolerated(node.signature.since >= 25):
        _check_attention(node)
    if node.attribute("scale", 1) <= 0 and node.signature.since < 25:
        with node.only_in_runtime():
            raise node.wrong_attribute("scale", "be above 0")


def _check_attention(node: Node) -> None:
    node.need_among("qk_matmul_output_mode", -1, 0, 1, 2, 3)
    rank = node.rank(0)
    for index in (0, 1, 2):
        node.need_rank(index, *([rank] if rank in (3, 4) else [3, 4]))
    batch, heads, length, head_size = _by_heads(node, 0, "q_num_heads")
    _, key_heads, key_length, _ = _by_heads(node, 1, "kv_num_heads")
    value_size = _by_heads(node, 2, "kv_num_heads")[3]
    _need_by_heads(node, 1, batch, key_heads, key_length, head_size)
    _need_by_heads(node, 2, batch, key_heads, key_length, value_size)
    if isinstance(heads, int) and isinstance(key_heads, int) and key_heads and heads % key_heads:
        message = f"Attention cannot share {key_heads} key heads among {heads} query heads"
        raise Mismatch("shape_mismatch", message, "the latter must be a multiple of the former")
    if node.has(4) != node.has(5):
        raise Mismatch("input_count", "Attention takes `past_key` and `past_value` together")
    past = node.size(4, 2) if node.has(4) else 0
    for index, size in ((4, head_size), (5, value_size)):
        node.need_shape(
            index, "batch, key heads, past length, head size", batch, key_heads, past, size
        )
    node.need_shape(6, "batch", batch)
    _check_mask(node, (batch, heads, length), total(past, key_length))


def _by_heads(node: Node, index: int, attribute: str) -> Shape:
    """An input's batch, heads, length and head size, whichever rank it has."""
    shape = node.shape(index)
    if shape is None or len(shape) == 4:
        return shape or (None,) * 4
    node.need_attribute(attribute)
    return shape[0], node.attribute(attribute), shape[1], node.divided(index, shape[2], attribute)


def _need_by_heads(node: Node, index: int, batch: Dim, heads: Dim, length: Dim, size: Dim) -> None:
    if node.rank(index) == 3:
        meaning = "batch, key length, key heads * head size"
        node.need_shape(index, meaning, batch, length, product(heads, size))
    else:
        node.need_shape(
            index, "batch, key heads, key length, head size", batch, heads, length, size
        )


def _check_mask(node: Node, leading: Shape, keys: Dim) -> None:
    given = node.size(3, -1)
    is_padded = node.signature.since >= 24 and exceeds(keys, given)
    node.need_to_spread(3, _MASK, *leading, given if is_padded else keys)
    if node.signature.since >= 25:
        node.need_least_rank(3, 1)
        return
    with node.only_in_runtime():
        node.need_least_rank(3, 2)
        if differ(node.size(3, -2), leading[2]) or differ(given, keys):
            raise node.wrong_input(3, f"whose shape ends in {spell_shape((leading[2], keys))}")


def rotary_embedding(node: Node) -> None:
    node.need_rank(0, 3, 4)
    node.need_at_least("rotary_embedding_dim", 0)
    batch, _, length, head_size = _by_heads(node, 0, "num_heads")
    rotated = node.attribute("rotary_embedding_dim") or head_size
    if exceeds(rotated, head_size):
        raise node.wrong_attribute("rotary_embedding_dim", f"be at most the head size, {head_size}")
    half = floor_divide(rotated, 2)
    if node.size(1, -1) == floor_divide(head_size, 2):  # onnxruntime reads only what it needs
        half = node.size(1, -1)
    if node.has(3):
        node.need_shape(1, "positions, half the rotated size", None, half)
        node.need_shape(3, "batch, length", batch, length)
    else:
        node.need_shape(1, "batch, length, half the rotated size", batch, length, half)
    node.need_shape_of(2, 1)
