"""Computes a node whose inputs are all constant, in onnxruntime, as a run would."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import numpy
import onnxruntime

from onnxc import limits, stopping
from onnxc.codec.encode import encoded
from onnxc.ir.graph import Declared, Graph, Header, Model, Node
from onnxc.ir.tensors import Tensor
from onnxc.operators.versions import newest_runtime_ir_version, newest_runtime_opset
from onnxc.passes.arrays import array_of
from onnxc.tensors.elements import BY_NAME, BY_NUMBER
from onnxc.wire.encode import joined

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
    node: Node, inputs: Mapping[str, Tensor], model: Model, most_bytes: int
) -> list[numpy.ndarray[Any, Any]] | None:
    """None if the results would be too large, or onnxruntime cannot give them."""
    large = {
        name: each for name, each in inputs.items() if each.byte_count > limits.INLINE_TENSOR_BYTES
    }
    try:
        session = _session(node, inputs, large, model)
        if not _fits(node, session.get_outputs(), most_bytes):
            return None
        results = run(session, None, {name: array_of(each) for name, each in large.items()})
    except Exception:  # onnxruntime's errors share no other base; the node is then left to the run
        return None
    return list(results) if sum(each.nbytes for each in results) <= most_bytes else None


def _session(
    node: Node, inputs: Mapping[str, Tensor], large: Mapping[str, Tensor], model: Model
) -> Any:
    """Large inputs are fed, so that they are not read before the results' size is known."""
    graph = Graph("fold")
    graph.nodes = [node]
    graph.inputs = [Declared(name, each.type) for name, each in large.items()]
    graph.outputs = [Declared(name) for name in node.outputs if name]
    graph.initializers = [
        each._replace(name=name) for name, each in inputs.items() if name not in large
    ]
    single = Model(graph, Header())
    single.opsets = {"": min(model.opsets[""], newest_runtime_opset())}
    single.ir_version = newest_runtime_ir_version()
    options = quiet_options()
    options.intra_op_num_threads = 1
    return session_of(joined(encoded(single)), options)


def _fits(node: Node, outputs: list[Any], most_bytes: int) -> bool:
    elements = [each.type.removeprefix("tensor(").removesuffix(")") for each in outputs]
    if not set(elements) <= set(NATIVE_ELEMENTS):
        return False
    if not all(isinstance(dim, int) for each in outputs for dim in each.shape):
        return node.op.name in _BOUNDED
    sizes = (
        byte_count(BY_NAME[element].number, each.shape)
        for element, each in zip(elements, outputs, strict=True)
    )
    return sum(sizes) <= most_bytes
