"""Computes a node whose inputs are all constant, in onnxruntime, as a run would."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from onnxc.analysis.arrays import NATIVE_ELEMENTS, Array, array_of, byte_count
from onnxc.codec.encode import encoded
from onnxc.ir.graph import Declared, Graph, Header, Model, Node
from onnxc.ir.tensors import Tensor
from onnxc.operators import versions
from onnxc.passes.optimise.worker import borrowed_worker
from onnxc.support import limits
from onnxc.support.processes import Lost
from onnxc.tensors.elements import BY_NAME, STRING
from onnxc.wire.encode import joined

# The size of their results is not known ahead, but is bounded by that of their inputs.
_BOUNDED = ("NonZero", "Compress", "Unique")
# Every onnxruntime that pyproject.toml allows loads it, with any opset.
_IR_VERSION = 10
_MOST_CRASHES = 5


class Evaluator:
    """After a timeout or a few crashes it computes no more, so that it ends soon."""

    def __init__(self, opset: int, notices: list[str]) -> None:
        self.opset = opset if versions.runtime_loads(opset) else versions.newest_runtime_opset()
        self._notices = notices
        self._crashed: set[Node] = set()
        self._has_given_up = False

    def evaluate(
        self, node: Node, inputs: Mapping[str, Tensor], most_bytes: int
    ) -> list[Array] | None:
        """None if the results would be too large, or onnxruntime cannot give them."""
        if self._has_given_up or node in self._crashed:
            return None
        # These are fed, so that they are not read before the results' size is known.
        large = {
            name: each
            for name, each in inputs.items()
            if each.byte_count > limits.INLINE_TENSOR_BYTES
        }
        try:
            with borrowed_worker() as worker:
                outputs = worker.ask(self._model(node, inputs, large))
                if outputs is None or not _fits(node, inputs, outputs, most_bytes):
                    return None
                results = worker.ask({name: array_of(each) for name, each in large.items()})
        except Lost as loss:
            self._note(node, loss.is_timeout)
            return None
        return results if results and sum(map(_stored_bytes, results)) <= most_bytes else None

    def _note(self, node: Node, is_timeout: bool) -> None:
        self._crashed.add(node)
        self._has_given_up = is_timeout or len(self._crashed) == _MOST_CRASHES
        fault = f"takes over {limits.FOLD_SECONDS} s" if is_timeout else "crashes"
        left = "it and the remaining nodes are" if self._has_given_up else "it is"
        self._notices.append(f"onnxruntime {fault} on a constant {node.op.name}; {left} not folded")

    def _model(
        self, node: Node, inputs: Mapping[str, Tensor], large: Mapping[str, Tensor]
    ) -> bytes:
        graph = Graph("fold")
        graph.nodes = [node]
        graph.inputs = [Declared(name, each.type) for name, each in large.items()]
        graph.outputs = [Declared(name) for name in node.outputs if name]
        graph.initializers = [
            each._replace(name=name) for name, each in inputs.items() if name not in large
        ]
        model = Model(graph, Header())
        model.opsets, model.ir_version = {"": self.opset}, _IR_VERSION
        return joined(encoded(model))


def _fits(
    node: Node, inputs: Mapping[str, Tensor], outputs: Sequence[tuple[str, Any]], most_bytes: int
) -> bool:
    total = 0
    for type, shape in outputs:
        element = type.removeprefix("tensor(").removesuffix(")")
        if element not in NATIVE_ELEMENTS:
            return False
        if not all(isinstance(dim, int) for dim in shape):
            return node.op.name in _BOUNDED
        total += byte_count(BY_NAME[element].number, shape)
        if element == "string":
            # Each might hold all the text of the inputs.
            text = sum(each.byte_count for each in inputs.values() if each.element == STRING)
            if math.prod(shape) * text > limits.FILLED_BYTES:
                return False
    return total <= most_bytes


def _stored_bytes(array: Array) -> int:
    return sum(len(each) + 1 for each in array.flat) if array.dtype == object else array.nbytes
