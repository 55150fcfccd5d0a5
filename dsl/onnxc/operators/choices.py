"""The strings that attributes of standard operators allow; ONNX has them only in its prose."""

from __future__ import annotations

from onnxc.operators.signature import Signature

_ACTIVATIONS = """Relu Tanh Sigmoid Affine LeakyRelu ThresholdedRelu ScaledTanh HardSigmoid Elu
    Softsign Softplus"""

# By `Operator.attribute` or by attribute alone. `word@19` came at opset 19.
_CHOICES = {
    "auto_pad": "NOTSET SAME_UPPER SAME_LOWER VALID",
    "approximate": "none tanh",
    "activations": _ACTIVATIONS,
    "direction": "forward reverse bidirectional",
    "round_mode": "up down nearest",
    "post_transform": "NONE SOFTMAX LOGISTIC SOFTMAX_ZERO PROBIT",
    "kernel_type": "LINEAR POLY RBF SIGMOID",
    "aggregate_function": "AVERAGE SUM MIN MAX",
    "nodes_modes": """BRANCH_LEQ BRANCH_LT BRANCH_GTE BRANCH_GT BRANCH_EQ BRANCH_NEQ BRANCH_MEMBER
        LEAF""",
    "BitShift.direction": "LEFT RIGHT",
    "CastMap.cast_to": "TO_FLOAT TO_STRING TO_INT64",
    "CastMap.map_form": "DENSE SPARSE",
    "CausalConvWithState.activation": "none silu swish",
    "DepthToSpace.mode": "DCR CRD",
    "GridSample.mode": "linear@20 nearest cubic@20 bilinear bicubic",
    "GridSample.padding_mode": "zeros border reflection",
    "ImageDecoder.pixel_format": "RGB BGR Grayscale",
    "LinearAttention.update_rule": "linear gated delta gated_delta",
    "NegativeLogLikelihoodLoss.reduction": "none sum mean",
    "Normalizer.norm": "MAX L1 L2",
    # onnxruntime takes the later words of Pad, Resize and the scatters at any opset.
    "Pad.mode": "constant reflect edge wrap",
    "Resize.coordinate_transformation_mode": (
        "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric "
        "tf_half_pixel_for_nn tf_crop_and_resize"
    ),
    "Resize.keep_aspect_ratio_policy": "stretch not_larger not_smaller",
    "Resize.mode": "nearest linear cubic",
    "Resize.nearest_mode": "round_prefer_floor round_prefer_ceil floor ceil",
    "RoiAlign.coordinate_transformation_mode": "half_pixel output_half_pixel",
    "RoiAlign.mode": "avg max",
    "ScatterElements.reduction": "none add mul max min mean@29",
    "ScatterND.reduction": "none add mul max min mean@29",
    "SoftmaxCrossEntropyLoss.reduction": "none sum mean",
    "SpaceToDepth.mode": "DCR CRD",
    "StringNormalizer.case_change_action": "LOWER UPPER NONE",
    "TensorScatter.mode": "linear circular",
    "TfIdfVectorizer.mode": "TF IDF TFIDF",
    "Upsample.mode": "nearest linear bilinear cubic",
}
_GONE_AT = {("GridSample", "bilinear"): 20, ("GridSample", "bicubic"): 20}
_ANY_CASE = ("activations", "RoiAlign.mode")
_MAY_BE_EMPTY = ("auto_pad", "nearest_mode")
# onnxruntime runs these with any word, so `checks` warns of a wrong one.
_ANY_WORD = ("reduction", "RoiAlign.coordinate_transformation_mode")


def choices_for(signature: Signature, attribute: str, opset: int) -> list[str]:
    if signature.origin != "onnx" or signature.domain not in ("", "ai.onnx.ml"):
        return []
    words = _CHOICES.get(f"{signature.name}.{attribute}") or _CHOICES.get(attribute, "")
    entries = (word.partition("@") for word in words.split())
    return [
        word
        for word, _, since in entries
        if int(since or 0) <= opset < _GONE_AT.get((signature.name, word), opset + 1)
    ]


def is_among(value: str, choices: list[str], signature: Signature, attribute: str) -> bool:
    """Also true of the other spellings that onnxruntime runs."""
    if attribute in _ANY_WORD or f"{signature.name}.{attribute}" in _ANY_WORD:
        return True
    if attribute in _ANY_CASE or f"{signature.name}.{attribute}" in _ANY_CASE:
        return value.lower() in map(str.lower, choices)
    return value in choices or (not value and attribute in _MAY_BE_EMPTY)
