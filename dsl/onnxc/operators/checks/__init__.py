"""What operators demand of their inputs and attributes, beyond what inferring their results needs.

A check runs on a node whose results are known. What the specification forbids is an error. It is a
warning if only onnxruntime objects, or if onnxruntime runs it all the same.
"""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module

from onnxc.ir.types import Type
from onnxc.operators.checks.demands import Node
from onnxc.operators.operation import Use

# For each module, the operators that each of its functions checks. It is imported when needed.
_CHECKS = {
    "attention": {"attention": "Attention", "rotary_embedding": "RotaryEmbedding"},
    "common": {
        "axes_list": """ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean
            ReduceMin ReduceProd ReduceSum ReduceSumSquare Squeeze""",
        "cast": "Cast CastLike",
        "layer_normalization": "LayerNormalization RMSNormalization",
        "reshape": "Reshape",
        "slice_": "Slice",
        "split": "Split",
        "unsqueeze": "Unsqueeze",
    },
    "images": {
        "affine_grid": "AffineGrid",
        "center_crop_pad": "CenterCropPad",
        "col2im": "Col2Im",
        "grid_sample": "GridSample",
        "max_roi_pool": "MaxRoiPool",
        "non_max_suppression": "NonMaxSuppression",
        "pad": "Pad",
        "resize": "Resize",
        "roi_align": "RoiAlign",
    },
    "indexing": {
        "along_axis": "ArgMax ArgMin TopK",
        "gather_elements": "GatherElements",
        "gather_nd": "GatherND",
        "reverse_sequence": "ReverseSequence",
        "scatter_elements": "Scatter ScatterElements",
        "scatter_nd": "ScatterND",
        "sequence_position": "SequenceAt SequenceErase SequenceInsert",
        "tensor_scatter": "TensorScatter",
        "trilu": "Trilu",
    },
    "losses": {"loss": "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss"},
    "numeric": {
        "cumulative": "CumSum CumProd",
        "dft": "DFT",
        "einsum": "Einsum",
        "lp_normalization": "LpNormalization",
        "mean_variance_normalization": "MeanVarianceNormalization",
        "mod": "Mod",
        "multinomial": "Multinomial",
        "range_": "Range",
        "scalars": "BlackmanWindow HammingWindow HannWindow MelWeightMatrix",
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
        "max_unpool": "MaxUnpool",
        "pool": "AveragePool LpPool MaxPool",
    },
}
_PLACES = {
    operator: (f"{__name__}.{module}", function)
    for module, functions in _CHECKS.items()
    for function, operators in functions.items()
    for operator in operators.split()
}


def check(use: Use, results: Sequence[Type]) -> None:
    """For an operator of the default domain. Raises `Mismatch`."""
    if place := _PLACES.get(use.name):
        module, function = place
        node = Node(use, results)
        getattr(import_module(module), function)(node)
        node.raise_warning()
