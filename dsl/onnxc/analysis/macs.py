"""The multiplications of one node's products and convolutions, as an expression in the sizes."""

from __future__ import annotations

import re
from collections.abc import Callable

from onnxc.analysis.graph_view import GraphView
from onnxc.ir import sizes
from onnxc.ir.graph import Node
from onnxc.ir.sizes import Dim, product_of
from onnxc.ir.types import Shape


class Uncountable(Exception):
    pass


class _Use:
    def __init__(self, node: Node, view: GraphView) -> None:
        self.get, self.name, self._node, self._view = node.op.get, node.op.name, node, view

    @property
    def count(self) -> int:
        return len(self._node.inputs)

    def has(self, index: int) -> bool:
        return any(self._node.inputs[index : index + 1])

    def input(self, index: int) -> Shape:
        return self._shape(self._node.inputs[index])

    def output(self, index: int = 0) -> Shape:
        return self._shape(self._node.outputs[index])

    def _shape(self, name: str) -> Shape:
        if (shape := self._view.shape(name)) is None:
            raise Uncountable("a rank is unknown")
        return tuple(map(sizes.when_not_empty, shape))


def _product(use: _Use) -> Dim:
    """Each element of the result is a sum over the first operand's inner axis."""
    first = use.input(0)
    if use.get("transBatchA"):
        inner = first[0 if use.get("transA") else -1]
    else:
        inner = first[-2 if use.get("transA") and len(first) > 1 else -1]
    return product_of([*use.output(), inner])


def _packed_product(use: _Use) -> Dim:
    return product_of([*use.input(0)[:-1], use.get("K"), use.get("N")])


def _convolution(weight: int) -> Callable[[_Use], Dim]:
    return lambda use: product_of([*use.output(), *use.input(weight)[1:]])


def _transposed_convolution(use: _Use) -> Dim:
    return product_of([*use.input(0), *use.input(1)[1:]])


def _einsum(use: _Use) -> Dim:
    """As PyTorch counts it: only where a letter of both operands is summed over."""
    given, arrow, result = use.get("equation").replace(" ", "").partition("->")
    terms = given.split(",")
    if len(terms) > 2:
        raise Uncountable("the order of its products is the runtime's choice")
    shared = set(re.findall("[A-Za-z]", terms[0])) & set(terms[-1]) if len(terms) == 2 else set()
    summed = shared - set(result) if arrow else shared
    before, _, after = terms[0].partition("...")
    shape = use.input(0)
    lengths = dict(zip(before, shape, strict=False)) | dict(
        zip(after[::-1], shape[::-1], strict=False)
    )
    return product_of([*use.output(), *(lengths[each] for each in summed)]) if summed else 0


def _recurrent(use: _Use) -> Dim:
    weights = sizes.add(product_of(use.input(1)), product_of(use.input(2)))
    return product_of([*use.input(0)[:2], weights])


def _scores_and_sums(queries: Shape, results: Shape, keys: Dim) -> Dim:
    """Every query meets every key, masked or not, as in PyTorch's counter."""
    return sizes.multiply(sizes.add(product_of(queries), product_of(results)), keys)


def _key_count(use: _Use, past: int) -> Dim:
    key = use.input(1)
    new = key[-2] if len(key) < 5 else key[1]
    return sizes.add(new, use.input(past)[2] if use.has(past) else 0)


def _attention(use: _Use) -> Dim:
    return _scores_and_sums(use.input(0), use.output(), _key_count(use, past=4))


def _multi_head_attention(use: _Use) -> Dim:
    if not use.has(1):  # the three are packed
        return _scores_and_sums(use.output(), use.output(), use.input(0)[1])
    return _scores_and_sums(use.input(0), use.output(), _key_count(use, past=6))


def _group_query_attention(use: _Use) -> Dim:
    keys = sizes.add(use.input(0)[1], use.input(3)[2] if use.has(3) else 0)
    return _scores_and_sums(use.output(), use.output(), keys)


def _projected_attention(past: int) -> Callable[[_Use], Dim]:
    """onnxruntime's own, which also makes the queries, keys and values."""

    def count(use: _Use) -> Dim:
        source, width = use.input(0), use.input(1)[1]
        hidden = (use.get("qkv_hidden_sizes") or [sizes.floor_divide(width, 3)])[0]
        keys = sizes.add(source[1], use.input(past)[3] if use.has(past) else 0)
        attention = _scores_and_sums((*source[:2], hidden), use.output(), keys)
        return sizes.add(product_of([*source, width]), attention)

    return count


def _table(
    domain: str, *rows: tuple[str, Callable[[_Use], Dim]]
) -> dict[tuple[str, str], Callable[[_Use], Dim]]:
    return {(domain, name): count for names, count in rows for name in names.split()}


_COUNTS = _table(
    "",
    ("MatMul MatMulInteger QLinearMatMul Gemm", _product),
    ("Conv ConvInteger DeformConv", _convolution(1)),
    ("QLinearConv", _convolution(3)),
    ("ConvTranspose", _transposed_convolution),
    ("Einsum", _einsum),
    ("RNN GRU LSTM", _recurrent),
    ("Attention", _attention),
) | _table(
    "com.microsoft",
    ("FusedMatMul TransposeMatMul FusedGemm GemmFastGelu GemmFloat8 QGemm", _product),
    ("MatMulInteger16 MatMulIntegerToFloat DynamicQuantizeMatMul", _product),
    ("MatMulNBits MatMulBnb4", _packed_product),
    ("FusedConv NhwcConv NhwcFusedConv", _convolution(1)),
    ("QLinearConv", _convolution(3)),
    ("DynamicQuantizeLSTM", _recurrent),
    ("MultiHeadAttention", _multi_head_attention),
    ("GroupQueryAttention", _group_query_attention),
    ("Attention", _projected_attention(past=4)),
    ("QAttention", _projected_attention(past=8)),
)
# Any other operator of ONNX's or onnxruntime's domain has no products, unless its name says so.
_HAS_PRODUCTS = re.compile("MatMul|Gemm|Conv|Attention|LSTM|GRU|MoE|Search|Sampling")


def macs_of(node: Node, view: GraphView) -> int | str:
    """Without its subgraphs. Raises `Uncountable`."""
    domain, name, _ = node.op.key
    if (domain, name) not in _COUNTS:
        if domain not in ("", "com.microsoft") or _HAS_PRODUCTS.search(name):
            raise Uncountable("its arithmetic is not known")
        return 0
    try:
        count = _COUNTS[domain, name](_Use(node, view))
    except (LookupError, TypeError, AttributeError):
        raise Uncountable("it is not valid") from None
    if count is None:
        raise Uncountable("a size is unknown")
    return count
