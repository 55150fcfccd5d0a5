"""Shape inference for standard operators, where onnx's is slow, vague or knows too little.

The table here lists a function for each. It raises `Mismatch`, gives the results, or gives None to
leave the results to onnx.
"""

from __future__ import annotations

from collections.abc import Callable

from onnxc.ir.types import Type
from onnxc.operators.dispatch import ByOperator
from onnxc.operators.operation import Use

Rule = Callable[[Use], list[Type] | None]

_RULES = {
    "elementwise": {
        "same_shape": """Acos Acosh Asin Asinh Atan Atanh BitwiseNot Celu Cos Cosh
            Elu Erf Exp Gelu HardSigmoid HardSwish IsInf IsNaN LeakyRelu Log Mish Reciprocal
            Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh
            ThresholdedRelu""",
        "unary": "Abs Ceil Floor Neg Not",
        "broadcasting": """Add Sub Mul Div Mod Pow And Or Xor Equal Greater Less
            GreaterOrEqual LessOrEqual BitwiseAnd BitwiseOr BitwiseXor BitShift Max Min Mean Sum
            Where""",
        "identity": "Identity",
        "cast": "Cast",
        "cast_like": "CastLike",
        "clip": "Clip",
    },
    "constants": {
        "constant": "Constant",
        "constant_of_shape": "ConstantOfShape",
        "shape": "Shape",
        "size": "Size",
        "range_": "Range",
    },
    "reshape": {
        "reshape": "Reshape",
        "flatten": "Flatten",
        "move_blocks": "DepthToSpace SpaceToDepth",
    },
    "shaping": {
        "transpose": "Transpose",
        "concat": "Concat",
        "expand": "Expand",
        "squeeze": "Squeeze",
        "unsqueeze": "Unsqueeze",
    },
    "indexing": {
        "gather": "Gather",
        "by_elements": "GatherElements ScatterElements",
        "by_coordinates": "GatherND ScatterND",
        "cumulative": "CumSum CumProd",
        "along_axis": "ArgMax ArgMin Compress LpNormalization",
        "reduce": """ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean
            ReduceMin ReduceProd ReduceSum ReduceSumSquare""",
    },
    "extents": {
        "slice_": "Slice",
        "split": "Split",
        "pad": "Pad",
        "tile": "Tile",
        "top_k": "TopK",
        "one_hot": "OneHot",
        "non_zero": "NonZero",
    },
    "windows": {
        "convolved": "QLinearConv",
        "pool": "AveragePool LpPool MaxPool",
        "resize": "Resize Upsample",
    },
    "attention": {
        "attention": "Attention",
    },
    "einsum": {
        "einsum": "Einsum",
    },
    "layers": {
        "matmul": "MatMul",
        "gemm": "Gemm",
        "conv": "Conv ConvTranspose ConvInteger",
        "softmax": "Softmax LogSoftmax Hardmax",
        "layer_normalization": "LayerNormalization RMSNormalization",
        "per_channel": "BatchNormalization InstanceNormalization",
        "mean_variance_normalization": "MeanVarianceNormalization",
        "prelu": "PRelu",
    },
}
RULES = ByOperator[Rule](__name__, _RULES)
