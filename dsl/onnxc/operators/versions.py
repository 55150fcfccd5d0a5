"""Which opsets go with which IR version, and which onnxruntime loads."""

from __future__ import annotations

from functools import cache

from onnxc.wire.encode import ATTRIBUTE, GRAPH, MODEL, NODE, OPSET, VALUE_INFO
from onnxc.wire.schema import ATTRIBUTE_KINDS

# The opset of a text with no header. It never changes, so that such a text keeps its meaning.
DEFAULT_OPSET = 21
# onnxruntime refuses the older tree operators from ai.onnx.ml 5 on, which TreeEnsemble needs.
DEFAULT_ML_OPSET = 4

OLDEST_RUNTIME_OPSET = 7
# Every onnxruntime that pyproject.toml allows loads this opset, so none needs to be asked.
_SAFE_RUNTIME_OPSET = 25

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


def is_ir_version(version: int) -> bool:
    """Imports onnx only for a version that is newer than our own tables."""
    return 3 <= version <= max(_FIRST_OPSETS[""]) or 3 <= version <= newest_ir_version()


def newest_ir_version() -> int:
    """The newest that either we or the installed onnx know."""
    import onnx

    return max(int(onnx.IR_VERSION), *_FIRST_OPSETS[""])


def runtime_loads(opset: int) -> bool:
    """Imports onnxruntime only for an opset that some of its releases refuse."""
    return opset <= _SAFE_RUNTIME_OPSET or opset <= newest_runtime_opset()


@cache
def newest_runtime_opset() -> int:
    from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

    # It has the schemas of the opset that is in the making too, but refuses that one.
    newest = max(each.since_version for each in get_all_operator_schema() if not each.domain)
    candidates = range(newest, _SAFE_RUNTIME_OPSET, -1)
    return next((opset for opset in candidates if _loads(opset)), _SAFE_RUNTIME_OPSET)


def _loads(opset: int) -> bool:
    """Whether onnxruntime takes a model of one Constant node at this opset."""
    from onnxc.support import runtime

    value = ATTRIBUTE.text("name", "value_int") + ATTRIBUTE.integer("i", 1)
    value += ATTRIBUTE.integer("type", ATTRIBUTE_KINDS["int"].number)
    node = NODE.text("output", "y") + NODE.text("op_type", "Constant")
    graph = GRAPH.block("node", node + NODE.block("attribute", value))
    graph += GRAPH.block("output", VALUE_INFO.text("name", "y"))
    model = MODEL.integer("ir_version", IR_VERSIONS["overload"]) + MODEL.block("graph", graph)
    model += MODEL.block("opset_import", OPSET.integer("version", opset))
    try:
        runtime.session_of(model, runtime.quiet_options())
    except Exception:  # its errors share no other base class
        return False
    return True
