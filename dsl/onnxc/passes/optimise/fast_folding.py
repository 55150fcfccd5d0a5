"""Fast path: folds the operators that only move elements, without starting onnxruntime."""

from __future__ import annotations

from typing import cast

import numpy

from onnxc.analysis.arrays import NATIVE_ELEMENTS, Array, array_of, tensor_of
from onnxc.ir.graph import Node
from onnxc.ir.tensors import Tensor
from onnxc.passes.optimise.editor import Editor
from onnxc.tensors.elements import BY_NAME, STRING

RESHAPING = ("Reshape", "Flatten", "Squeeze", "Unsqueeze")
NUMERIC = frozenset(BY_NAME[name].number for name in NATIVE_ELEMENTS) - {STRING}


def result_of(editor: Editor, node: Node) -> Tensor | None:
    """For a node with constant inputs, whose result has a fixed shape."""
    type, source = editor.type(node.first_output), editor.constants.get(node.inputs[0])
    shape = cast(tuple[int, ...], type.shape)
    if type.element not in NUMERIC or source is None or source.raw is None:
        return None
    try:
        array = _moved(editor, node, shape)
    except (ValueError, IndexError):  # a mistake that was waived, or is in a branch never taken
        return None
    return tensor_of(array) if array is not None and array.shape == shape else None


def _moved(editor: Editor, node: Node, shape: tuple[int, ...]) -> Array | None:
    op = node.op
    if op.name == "ConstantOfShape":
        value = op.get("value")
        fill = numpy.zeros((), numpy.float32) if value is None else array_of(value)
        return None if fill is None else numpy.broadcast_to(fill.reshape(()), shape)
    if op.name not in (*RESHAPING, "Identity", "Transpose", "Expand", "Concat", "Gather"):
        return None
    arrays = [array for name in node.inputs if (array := editor.array(name)) is not None]
    if len(arrays) < len(node.inputs):
        return None
    match op.name:
        case "Transpose":
            return arrays[0].transpose(op.get("perm"))
        case "Expand":
            return numpy.broadcast_to(arrays[0], shape)
        case "Concat":
            return numpy.concatenate(arrays, op.get("axis", 1))
        case "Gather":
            return numpy.asarray(arrays[0].take(arrays[1], op.get("axis", 0)))
    return arrays[0].reshape(shape)
