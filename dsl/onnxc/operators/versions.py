"""Which opsets go with which IR version, and which onnxruntime loads."""

from __future__ import annotations

# The opset of a text with no header. It never changes, so that such a text keeps its meaning.
DEFAULT_OPSET = 21
# onnxruntime refuses the older tree operators from ai.onnx.ml 5 on, which TreeEnsemble needs.
DEFAULT_ML_OPSET = 4

# Tests hold these to the installed onnx and onnxruntime.
NEWEST_IR_VERSION = 14
NEWEST_RUNTIME_OPSET = 28
OLDEST_RUNTIME_OPSET = 7

# For each domain, the first opset that needs each IR version above 3.
_FIRST_OPSETS = {
    "": {4: 9, 5: 10, 6: 11, 7: 12, 8: 15, 9: 19, 10: 21, 11: 23, 12: 24, 13: 25, 14: 28},
    "ai.onnx.ml": {6: 2, 8: 3, 9: 4, 10: 5},
    "ai.onnx.training": {7: 1},
    "ai.onnx.preview.training": {7: 1},
}

# The IR version that brought each part of a model, by its field's or its kind's name.
IR_VERSIONS = {
    "initializer": 4,
    "quantization_annotation": 5,
    "sparse_initializer": 6,
    "training_info": 7,
    "functions": 8,
    "optional": 8,
    "sparse_tensor": 8,
    "attribute_proto": 9,
    "overload": 10,
    "function_value_info": 10,
    "metadata_props": 10,
    "configuration": 11,
    "device_configurations": 11,
}


def ir_version_for(domain: str, opset: int) -> int:
    firsts = _FIRST_OPSETS.get(domain, {})
    return max((version for version, first in firsts.items() if first <= opset), default=3)
