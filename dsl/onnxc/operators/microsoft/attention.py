"""onnxruntime's attention operators."""

from __future__ import annotations

from onnxc.ir.sizes import floor_divide
from onnxc.ir.types import Dim
from onnxc.operators.checks.demands import Node, product, total
from onnxc.operators.microsoft.same_shape import Shapes


def packed_weights(node: Node) -> Shapes:
    """One matrix projects the input to the queries, the keys and the values."""
    node.need_at_least("qkv_hidden_sizes", 1)
    batch, length, width = node.dims(0, 3)
    third = floor_divide(node.size(1, 1), 3)
    sizes = node.attribute("qkv_hidden_sizes") or (third,) * 3
    if len(sizes) != 3:
        raise node.wrong_attribute("qkv_hidden_sizes", "have three sizes")
    node.need_shape(1, "input size, query + key + value sizes", width, total(*sizes))
    node.need_shape(2, "query + key + value sizes", total(*sizes))
    past = 8 if node.name == "QAttention" else 4
    seen = total(node.size(past, 3), length) if node.has(past) else length
    if node.attribute("past_present_share_buffer"):
        seen = None
    head_size = node.divided(1, sizes[1], "num_heads")
    return [(batch, length, sizes[2]), (2, batch, node.attribute("num_heads"), seen, head_size)]


def _by_heads(node: Node, index: int) -> tuple[Dim, Dim]:
    """The length and head size of keys or values, which may be split into heads already."""
    if node.rank(index) == 3:
        return node.size(index, 1), node.divided(index, node.size(index, 2), "num_heads")
    if node.rank(index) == 4:
        return node.size(index, 2), node.size(index, 3)
    return node.size(index, 1), node.size(index, 4)


def multi_head(node: Node) -> Shapes:
    node.need_rank(0, 3, 5)
    node.need_at_least("num_heads", 1)
    batch, length, heads = node.size(0, 0), node.size(0, 1), node.attribute("num_heads")
    if node.rank(0) == 3 and not node.has(1):  # all three are packed along the last axis
        return [(batch, length, None)]
    keys = 1 if node.has(1) else 0
    values = 2 if node.has(2) else keys
    (seen, key_size), (_, value_size) = _by_heads(node, keys), _by_heads(node, values)
    if node.rank(0) == node.rank(1) == 3:
        node.need_shape(1, "batch, key length, hidden size", batch, seen, node.size(0, 2))
    if node.has(6):  # with `past_sequence_length`, the past is a buffer that is written in place
        seen = None if node.has(8) else total(node.size(6, 2), seen)
    width = node.size(values, 2) if node.rank(values) == 3 else product(heads, value_size)
    presents: Shapes = [(batch, heads, seen, size) for size in (key_size, value_size)]
    return [(batch, length, width), *(presents if node.rank(keys) == 3 else [])]


def group_query(node: Node) -> Shapes:
    node.need_at_least("num_heads", 1)
    node.need_at_least("kv_num_heads", 1)
    batch, length, width = node.dims(0, 3)
    heads, key_heads = node.attribute("num_heads"), node.attribute("kv_num_heads")
    if heads % key_heads:
        raise node.wrong_attribute("num_heads", f"be a multiple of kv_num_heads = {key_heads}")
    if node.has(1):
        head_size = node.divided(0, width, "num_heads")
    else:  # the keys and the values are packed behind the queries
        head_size = floor_divide(width, heads + 2 * key_heads)
        width = product(heads, head_size)
    # The cache's length depends on values, and a quantised cache may pack its last axis.
    stored = None if node.attribute("kv_cache_bit_width") else head_size
    return [(batch, length, width), *[(batch, key_heads, None, stored)] * 2]
