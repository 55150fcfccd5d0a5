"""Replaces nodes whose results are the same at every run by those results."""

from __future__ import annotations

from typing import cast

import numpy

from onnxc.analysis.arrays import Array, array_of, byte_count, tensor_of, widened
from onnxc.ir.editing import spliced
from onnxc.ir.graph import Node
from onnxc.ir.origins import place_only
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import Type, is_fixed
from onnxc.operators import registry
from onnxc.passes.job import Job
from onnxc.passes.optimise import fast_folding
from onnxc.passes.optimise.common_subexpressions import UNTOUCHED
from onnxc.passes.optimise.editor import CONSTANTS_OF_ANY_TYPE, Editor
from onnxc.passes.optimise.evaluator import Evaluator
from onnxc.passes.optimise.no_ops import FLOATS
from onnxc.support import limits
from onnxc.tensors.dtypes import dtype_of
from onnxc.tensors.elements import BOOL, FLOAT, INT32, INT64

_FEW = 64


class Folder:
    """`growth` is by how many bytes in all the results may exceed the constants they replace."""

    def __init__(self, job: Job, growth: int) -> None:
        self._job, self._growth = job, growth
        self._evaluators: dict[int, Evaluator] = {}
        self._refused: set[tuple[Node, int]] = set()
        self._range_inputs: set[str] = set()
        # Whether another check may find more than the last.
        self.has_news = False

    def start_round(self) -> None:
        ranges = (node for node in self._job.model.all_nodes() if node.op.name == "Range")
        self._range_inputs = {name for node in ranges for name in node.inputs}
        self.has_news = False

    def fold(self, editor: Editor, node: Node) -> bool:
        """Defines the node's outputs without it, if that can be done."""
        if node.op.name == "If":
            return self._take_branch(editor, node)
        if node.op.name in UNTOUCHED or node.op.graphs or not node.inputs:
            return False
        if node.op.name == "Identity" and not _is_worth_a_copy(editor, node):
            return False
        values = _inferred(editor.type(node.outputs[0])) if len(node.outputs) == 1 else None
        values = values or self._computed(editor, node)
        # onnxruntime takes a list of one for Range's scalars, but not if it is an initializer.
        if not values or (
            self._range_inputs.intersection(node.outputs) and any(each.dims for each in values)
        ):
            return False
        for name, value in zip(filter(None, node.outputs), values, strict=True):
            self.has_news |= value.type != editor.type(name)
            editor.define_constant(name, value, node)
        return True

    def _computed(self, editor: Editor, node: Node) -> list[Tensor] | None:
        if not all(name in editor.constants for name in node.inputs if name):
            return None
        inputs = {name: editor.constants[name] for name in node.inputs if name}
        # The results may be as large as the inputs that go away with the node.
        freed = sum(
            _bytes_of(value)
            for name, value in inputs.items()
            if name in editor.own_constants and editor.uses[name] == node.inputs.count(name)
        )
        free_bytes = max(freed, limits.INLINE_TENSOR_BYTES)
        most_bytes = free_bytes + min(self._growth, limits.NODE_GROWTH_BYTES)
        values = self._evaluated(editor, node, inputs, most_bytes)
        self._growth -= min(max(sum(map(_bytes_of, values or ())) - free_bytes, 0), self._growth)
        return values

    def _evaluated(
        self, editor: Editor, node: Node, inputs: dict[str, Tensor], most_bytes: int
    ) -> list[Tensor] | None:
        type = editor.type(node.first_output)
        if type.kind == "tensor" and is_fixed(type.shape):
            if byte_count(type.element, type.shape) > most_bytes:
                return None
            if (moved := fast_folding.result_of(editor, node)) is not None:
                return [moved]
        if editor.opset not in self._evaluators:
            self._evaluators[editor.opset] = Evaluator(editor.opset, self._job.notices)
        evaluator = self._evaluators[editor.opset]
        known = registry.versions_of("", node.op.name)
        runs_alike = known and not any(evaluator.opset < each <= editor.opset for each in known)
        if not runs_alike or (node, most_bytes) in self._refused:
            return None
        arrays = evaluator.evaluate(node, inputs, most_bytes)
        if arrays is None or any(_leaves_float16(each, inputs) for each in arrays):
            self._refused.add((node, most_bytes))
            return None
        return list(map(tensor_of, arrays))

    def _take_branch(self, editor: Editor, node: Node) -> bool:
        condition = editor.array(node.inputs[0])
        if condition is None or condition.size != 1:
            return False
        branch = node.op.get("then_branch" if condition.item() else "else_branch")
        if editor.body.is_function and any(each.is_sparse for each in branch.initializers):
            return False
        prefix = self._job.names.new(node.first_output)
        body = spliced(branch, prefix, {}, node.outputs, place_only(node.origin))
        for each in body.initializers:
            if editor.body.is_function:
                editor.pinned.add(each.name or "")  # so that it keeps the name that `body` reads
                editor.define_constant(each.name or "", each, node)
            else:
                editor.graph.initializers.append(each)
        editor.nodes += body.nodes
        self.has_news = True
        return True


def _leaves_float16(result: Array, inputs: dict[str, Tensor]) -> bool:
    """Whether it has overflowed or underflowed, which it need not in a run.

    onnxruntime computes most float16 nodes in float, and rounds only after the last of them.
    """
    if result.dtype != numpy.float16:
        return False
    given = [
        abs(widened(array))
        for each in inputs.values()
        if each.element in FLOATS and (array := array_of(each)) is not None
    ]
    if not numpy.isfinite(result).all() and all(numpy.isfinite(each).all() for each in given):
        return True
    tiny = numpy.finfo(numpy.float16).tiny
    # A large tensor is a weight, some of whose elements are always that small.
    has_shrunk = result.size <= _FEW and (abs(result) < tiny).any()
    return bool(has_shrunk and given and any(each.any() for each in given))


def _is_worth_a_copy(editor: Editor, identity: Node) -> bool:
    """Only an output is, and only if a Constant can hold it."""
    name = identity.first_output
    is_held = editor.opset >= CONSTANTS_OF_ANY_TYPE or editor.type(name).element == FLOAT
    return is_held and name in editor.pinned


def _bytes_of(tensor: Tensor) -> int:
    return max(byte_count(tensor.element, tensor.dims), tensor.byte_count)


def _inferred(type: Type) -> list[Tensor] | None:
    """The whole numbers that the checker has followed, such as a known shape."""
    if type.element not in (INT32, INT64, BOOL) or type.integers is None:
        return None
    if not is_fixed(type.shape):
        return None
    shape = cast(tuple[int, ...], type.shape)
    array = numpy.array(type.integers, dtype_of(type.element)).reshape(shape)
    return [tensor_of(array)] if array.nbytes <= limits.INLINE_TENSOR_BYTES else None
