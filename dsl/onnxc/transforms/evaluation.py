"""Computes a node whose inputs are all constant, in onnxruntime, as a run would."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import numpy
import onnxruntime
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper

from onnxc import stopping
from onnxc.operators.versions import newest_runtime_ir_version, newest_runtime_opset
from onnxc.tensors.elements import BY_NAME, BY_NUMBER
from onnxc.transforms.weights import Weights

# What onnxruntime hands to NumPy as it is.
NATIVE_ELEMENTS = (
    *("float", "double", "float16", "bool", "string"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)
# The size of their results is not known ahead, but is bounded by that of their inputs.
_BOUNDED = ("NonZero", "Compress", "Unique")


def quiet_options() -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return options


def session_of(model: bytes | str, options: Any) -> Any:
    """A path is of temporary files, which being killed would leave behind."""
    with nullcontext() if isinstance(model, str) else stopping.killable():
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def run(session: Any, wanted: list[str] | None, feeds: dict[str, Any]) -> Any:
    options = onnxruntime.RunOptions()
    options.log_severity_level = 4
    return stopping.awaited(
        lambda: session.run(wanted, feeds, options), lambda: setattr(options, "terminate", True)
    )


def byte_count(element: int, shape: Any) -> int:
    known = BY_NUMBER.get(element)
    return math.prod(shape) * max(known.bits * known.parts if known else 8, 8) // 8


def evaluate(
    node: NodeProto,
    inputs: Mapping[str, TensorProto],
    model: ModelProto,
    weights: Weights,
    most_bytes: int,
) -> list[numpy.ndarray[Any, Any]] | None:
    """None if the results would be too large, or onnxruntime cannot give them."""
    large = {
        name: each for name, each in inputs.items() if each.data_location == TensorProto.EXTERNAL
    }
    try:
        session = _session(node, inputs, large, model)
        if not _fits(node, session.get_outputs(), most_bytes):
            return None
        results = run(session, None, {name: weights.array(each) for name, each in large.items()})
    except Exception:  # onnxruntime's errors share no other base; the node is then left to the run
        return None
    return list(results) if sum(each.nbytes for each in results) <= most_bytes else None


def _session(
    node: NodeProto,
    inputs: Mapping[str, TensorProto],
    large: Mapping[str, TensorProto],
    model: ModelProto,
) -> Any:
    """Large inputs are fed, so that they are not read before the results' size is known."""
    fed = [
        helper.make_tensor_value_info(name, each.data_type, each.dims)
        for name, each in large.items()
    ]
    graph = helper.make_graph(
        [node], "fold", fed, [ValueInfoProto(name=name) for name in node.output if name]
    )
    for name in inputs.keys() - large.keys():
        graph.initializer.append(inputs[name])
        graph.initializer[-1].name = name
    opsets = [
        helper.make_opsetid(each.domain, min(each.version, newest_runtime_opset()))
        for each in model.opset_import
        if each.domain in ("", "ai.onnx")
    ]
    options = quiet_options()
    options.intra_op_num_threads = 1
    single = helper.make_model(graph, opset_imports=opsets, ir_version=newest_runtime_ir_version())
    return session_of(single.SerializeToString(), options)


def _fits(node: NodeProto, outputs: list[Any], most_bytes: int) -> bool:
    elements = [each.type.removeprefix("tensor(").removesuffix(")") for each in outputs]
    if not set(elements) <= set(NATIVE_ELEMENTS):
        return False
    if not all(isinstance(dim, int) for each in outputs for dim in each.shape):
        return node.op_type in _BOUNDED
    sizes = (
        byte_count(BY_NAME[element].number, each.shape)
        for element, each in zip(elements, outputs, strict=True)
    )
    return sum(sizes) <= most_bytes
