"""Tells which nodes compute the same thing."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from onnxc.ir.graph import FunctionKey, Model, Node, Op
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import Type, is_fixed
from onnxc.operators import traits
from onnxc.passes.optimise.editor import Editor
from onnxc.tensors.elements import INT32, INT64
from onnxc.wire.encode import joined

# Runtimes look for quantisation pairs, to run what is between them on integers.
UNTOUCHED = frozenset((*traits.RANDOM, "Dropout", "QuantizeLinear", "DequantizeLinear"))


def sizes_key(type: Type) -> Hashable:
    """Of a small tensor whose elements are all known in terms of the inputs' sizes, else None."""
    if type.data is None or type.element not in (INT32, INT64) or None in type.data:
        return None
    return type if is_fixed(type.shape) else None


class Subexpressions:
    def __init__(self, model: Model) -> None:
        self._functions = {each.key: each for each in model.functions}
        self._pure_functions: dict[FunctionKey, bool] = {}
        self._numbers: dict[Op, int | None] = {}
        self._distinct: dict[Hashable, int] = {}

    def key(self, editor: Editor, node: Node) -> Hashable:
        """Equal for nodes with equal results. None for a node that must stay by itself."""
        op, inputs = node.op, node.inputs
        if op not in self._numbers:
            self._numbers[op] = self._number(op)
        if (number := self._numbers[op]) is None:
            return None
        if len(node.outputs) == 1 and (sizes := sizes_key(editor.type(node.outputs[0]))):
            return sizes
        if op.standard_name in traits.EXACTLY_COMMUTATIVE and not op.attributes:
            inputs = sorted(inputs)
        return number, tuple(inputs), tuple(map(bool, node.outputs))

    def _number(self, op: Op) -> int | None:
        if op.graphs or not self._is_pure(op):
            return None
        attributes = frozenset(
            (each.name, each.kind, each.reference, each.encoded or _content(each.value))
            for each in op.attributes
        )
        return self._distinct.setdefault((op.key, attributes), len(self._distinct))

    def _is_pure(self, op: Op) -> bool:
        """Nothing is known of other domains' operators, which may have state."""
        key = op.key
        if key not in self._functions:
            is_open = any(each.reference and "graph" in each.kind for each in op.attributes)
            return key[0] in ("", "ai.onnx.ml") and op.name not in UNTOUCHED and not is_open
        if key not in self._pure_functions:
            self._pure_functions[key] = False  # while it is open, in case it calls itself
            nodes = self._functions[key].body.all_nodes()
            self._pure_functions[key] = all(self._is_pure(each.op) for each in nodes)
        return self._pure_functions[key]


def _content(value: Any) -> Hashable:
    if isinstance(value, Tensor):
        pieces = value.raw or value.storage
        return value.element, value.dims, joined(pieces) if pieces else id(value)
    if type(value) is tuple:
        return tuple(map(_content, value))
    return repr(value)  # which tells a float's two zeros apart
