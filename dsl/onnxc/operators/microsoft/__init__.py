"""Shapes for the operators that onnxruntime adds, which publishes no rules for them.

A rule gives the shapes of the first results. The elements follow from the signature."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import zip_longest

from onnxc.ir.types import Type
from onnxc.operators.checks.demands import Node
from onnxc.operators.microsoft import attention, images, layers, products
from onnxc.operators.microsoft.same_shape import Shapes
from onnxc.operators.operation import Use
from onnxc.tensors.elements import BY_NAME, FLOAT, INT32

_UINT8, _UINT16, _UINT32 = (BY_NAME[name].number for name in ("uint8", "uint16", "uint32"))

# `nchwc.` marks the domain com.microsoft.nchwc. The other two domains share no name.
_BY_RULE: dict[Callable[[Node], Shapes], str] = {
    layers.same_shape: """Affine BiasAdd BiasSoftmax DequantizeLinear Gelu GroupNorm ImageScaler
        Inverse LongformerAttention MeanVarianceNormalization MemcpyFromHost MemcpyToHost MoE
        MurmurHash3 ParametricSoftplus QLinearLeakyRelu QLinearSigmoid QLinearSoftmax QMoE
        QuantizeLinear QuickGelu RotaryEmbedding Scale ScaledTanh ThresholdedRelu Trilu""",
    layers.same_shape_twice: "BiasDropout SkipGroupNorm",
    layers.biased: "BiasGelu FastGelu",
    layers.bias_split_gelu: "BiasSplitGelu",
    layers.layer_normalization: "LayerNormalization SimplifiedLayerNormalization",
    layers.skip_normalization: "SkipLayerNormalization SkipSimplifiedLayerNormalization",
    layers.embedding: "EmbedLayerNormalization QEmbedLayerNormalization",
    layers.gather_quantized: "GatherBlockQuantized",
    layers.quantized_binary: "QLinearAdd QLinearMul",
    layers.quantized_concat: "QLinearConcat",
    layers.quantized_where: "QLinearWhere",
    layers.quantized_lstm: "DynamicQuantizeLSTM",
    products.matmul: "DynamicQuantizeMatMul GemmFastGelu MatMulInteger16 MatMulIntegerToFloat",
    products.fused_matmul: "FusedMatMul FusedMatMulActivation TransposeMatMul",
    products.packed_matmul: "MatMulBnb4 MatMulNBits",
    products.fused_gemm: "FusedGemm",
    products.quantized_gemm: "QGemm",
    products.distances: "CDist",
    attention.packed_weights: "Attention QAttention",
    attention.multi_head: "MultiHeadAttention",
    attention.group_query: "GroupQueryAttention",
    images.conv: "FusedConv",
    images.quantized_conv: "QLinearConv",
    images.channels_last_conv: "NhwcConv",
    images.blocked_conv: "nchwc.Conv",
    images.pool: """NhwcMaxPool QLinearAveragePool QLinearGlobalAveragePool nchwc.AveragePool
        nchwc.GlobalAveragePool nchwc.GlobalMaxPool nchwc.MaxPool""",
    images.reorder_input: "nchwc.ReorderInput",
    images.reorder_output: "nchwc.ReorderOutput",
    images.upsample: "nchwc.Upsample",
}
RULES = {name: rule for rule, names in _BY_RULE.items() for name in names.split()}


def results(use: Use) -> Sequence[Type]:
    prefix = "nchwc." if use.signature.domain.endswith(".nchwc") else ""
    rule = RULES.get(prefix + use.name)
    if rule is None:
        return use.outputs
    node = Node(use, use.outputs)
    pairs = zip_longest(use.outputs, rule(node)[: len(use.outputs)])
    node.results = [
        known._replace(element=known.element or _element(node), shape=shape)
        for known, shape in pairs
    ]
    node.raise_warning()
    return node.results


def _element(node: Node) -> int:
    """Of the results whose type the signature leaves open."""
    match node.name:
        case "QGemm":
            return node.input(8).element if node.has(8) else FLOAT
        case "QuantizeLinear" if not node.has(2):
            return _UINT8
        case "MurmurHash3":
            return _UINT32 if node.attribute("positive", 1) else INT32
        case "MatMulInteger16" if all(each.element for each in node.inputs):
            return _UINT32 if all(each.element == _UINT16 for each in node.inputs) else INT32
        case "LayerNormalization" | "SimplifiedLayerNormalization" if node.outputs[0].element:
            return int(node.attribute("stash_type", FLOAT))
    return 0
