"""Shape inference for standard operators, where onnx's inference is slow, vague or knows too
little.

The table here lists a function for each. It raises `Mismatch`, gives the results, or gives None to
leave the results to onnx.
"""

from __future__ import annotations

from collections.abc import Callable

from onnxc.ir.types import Type
from onnxc.operators.operation import Use
from onnxc.operators.shapes import (
    attention,
    constants,
    einsum,
    elementwise,
    extents,
    indexing,
    layers,
    reshape,
    shaping,
    windows,
)

Rule = Callable[[Use], list[Type] | None]

_BY_RULE: dict[Rule, str] = {
    elementwise.same_shape: """Acos Acosh Asin Asinh Atan Atanh BitwiseNot Celu Cos Cosh
        Elu Erf Exp Gelu HardSigmoid HardSwish IsInf IsNaN LeakyRelu Log Mish Reciprocal Relu
        Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh ThresholdedRelu""",
    elementwise.unary: "Abs Ceil Floor Neg Not",
    elementwise.broadcasting: """Add Sub Mul Div Mod Pow And Or Xor Equal Greater Less
        GreaterOrEqual LessOrEqual BitwiseAnd BitwiseOr BitwiseXor BitShift Max Min Mean Sum
        Where""",
    elementwise.identity: "Identity",
    elementwise.cast: "Cast",
    elementwise.cast_like: "CastLike",
    elementwise.clip: "Clip",
    constants.constant: "Constant",
    constants.constant_of_shape: "ConstantOfShape",
    constants.shape: "Shape",
    constants.size: "Size",
    constants.range_: "Range",
    reshape.reshape: "Reshape",
    reshape.flatten: "Flatten",
    reshape.move_blocks: "DepthToSpace SpaceToDepth",
    shaping.transpose: "Transpose",
    shaping.concat: "Concat",
    shaping.expand: "Expand",
    shaping.squeeze: "Squeeze",
    shaping.unsqueeze: "Unsqueeze",
    indexing.gather: "Gather",
    indexing.by_elements: "GatherElements ScatterElements",
    indexing.by_coordinates: "GatherND ScatterND",
    indexing.cumulative: "CumSum CumProd",
    indexing.along_axis: "ArgMax ArgMin Compress LpNormalization",
    indexing.reduce: """ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean
        ReduceMin ReduceProd ReduceSum ReduceSumSquare""",
    extents.slice_: "Slice",
    extents.split: "Split",
    extents.pad: "Pad",
    extents.tile: "Tile",
    extents.top_k: "TopK",
    extents.one_hot: "OneHot",
    extents.non_zero: "NonZero",
    windows.convolved: "QLinearConv",
    windows.pool: "AveragePool LpPool MaxPool",
    windows.resize: "Resize Upsample",
    attention.attention: "Attention",
    einsum.einsum: "Einsum",
    layers.matmul: "MatMul",
    layers.gemm: "Gemm",
    layers.conv: "Conv ConvTranspose ConvInteger",
    layers.softmax: "Softmax LogSoftmax Hardmax",
    layers.layer_normalization: "LayerNormalization RMSNormalization",
    layers.per_channel: "BatchNormalization InstanceNormalization",
    layers.mean_variance_normalization: "MeanVarianceNormalization",
    layers.prelu: "PRelu",
}

RULES = {name: rule for rule, names in _BY_RULE.items() for name in names.split()}
