"""What operators demand of their inputs and attributes, beyond what inferring their results needs.

A check runs on a node whose results are known. What the specification forbids is an error. It is a
warning if only onnxruntime objects, or if onnxruntime runs it all the same.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from onnxc.ir.types import Type
from onnxc.operators.dispatch import ByOperator
from onnxc.operators.operation import Use

_Check = Callable[..., None]
_CHECKS = {
    "attention": {"attention": "Attention", "rotary_embedding": "RotaryEmbedding"},
    "common": {
        "axes_list": """ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean
            ReduceMin ReduceProd ReduceSum ReduceSumSquare Squeeze""",
        "cast": "Cast CastLike",
        "constant_of_shape": "ConstantOfShape",
        "layer_normalization": "LayerNormalization RMSNormalization",
        "reshape": "Reshape",
        "slice_": "Slice",
        "split": "Split",
        "tile": "Tile",
        "unsqueeze": "Unsqueeze",
    },
    "images": {
        "affine_grid": "AffineGrid",
        "center_crop_pad": "CenterCropPad",
        "col2im": "Col2Im",
        "depth_to_space": "DepthToSpace",
        "grid_sample": "GridSample",
        "max_roi_pool": "MaxRoiPool",
        "non_max_suppression": "NonMaxSuppression",
        "pad": "Pad",
        "resize": "Resize Upsample",
        "roi_align": "RoiAlign",
        "space_to_depth": "SpaceToDepth",
    },
    "indexing": {
        "along_axis": "ArgMax ArgMin",
        "gather_elements": "GatherElements",
        "gather_nd": "GatherND",
        "reverse_sequence": "ReverseSequence",
        "scatter_elements": "Scatter ScatterElements",
        "scatter_nd": "ScatterND",
        "sequence_position": "SequenceAt SequenceErase SequenceInsert",
        "tensor_scatter": "TensorScatter",
        "top_k": "TopK",
        "trilu": "Trilu",
    },
    "losses": {"loss": "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss"},
    "numeric": {
        "cumulative": "CumSum CumProd",
        "dft": "DFT",
        "element_type": """Bernoulli BitCast EyeLike RandomNormal RandomNormalLike RandomUniform
            RandomUniformLike""",
        "einsum": "Einsum",
        "lp_normalization": "LpNormalization",
        "mean_variance_normalization": "MeanVarianceNormalization",
        "mod": "Mod",
        "multinomial": "Multinomial",
        "range_": "Range",
        "scalars": "BlackmanWindow HammingWindow HannWindow MelWeightMatrix",
        "stft": "STFT",
    },
    "quantization": {
        "conv_integer": "ConvInteger",
        "linear": "DequantizeLinear QuantizeLinear",
        "matmul_integer": "MatMulInteger",
        "qlinear_conv": "QLinearConv",
        "qlinear_matmul": "QLinearMatMul",
    },
    "recurrent": {"recurrent": "GRU LSTM RNN"},
    "text": {"regex_full_match": "RegexFullMatch", "tf_idf": "TfIdfVectorizer"},
    "windows": {
        "conv_transpose": "ConvTranspose",
        "deform_conv": "DeformConv",
        "has_spatial_axes": "GlobalAveragePool GlobalLpPool GlobalMaxPool InstanceNormalization",
        "lrn": "LRN",
        "pool": "AveragePool LpPool MaxPool",
    },
}
_GUARDS = {
    "guards": {
        "attention": "Attention",
        "max_unpool": "MaxUnpool",
        "qlinear_conv": "QLinearConv",
        "window": "AveragePool Col2Im Conv ConvInteger ConvTranspose DeformConv LpPool MaxPool",
    }
}

_BEFORE, _AFTER = ByOperator[_Check](__name__, _GUARDS), ByOperator[_Check](__name__, _CHECKS)


def guard(use: Use) -> None:
    """Before the results are inferred. Raises `Mismatch`."""
    if use.name in _BEFORE.places:
        _run(_BEFORE, use, use.outputs)


def check(use: Use, results: Sequence[Type]) -> None:
    """Raises `Mismatch`."""
    if use.name in _AFTER.places:
        _run(_AFTER, use, results)


def _run(checks: ByOperator[_Check], use: Use, results: Sequence[Type]) -> None:
    if use.signature.origin == "onnx" and not use.signature.domain and (run := checks[use.name]):
        from onnxc.operators.checks.demands import Node

        run(node := Node(use, results))
        node.raise_warning()
