"""Shorter ways to the small tensors that exporters compute from shapes."""

from __future__ import annotations

from itertools import groupby

from onnxc.ir.graph import Node
from onnxc.ir.types import tensor
from onnxc.passes.optimise.common_subexpressions import sizes_key
from onnxc.passes.optimise.editor import Editor, Table, changed, replacement
from onnxc.passes.optimise.fast_folding import RESHAPING
from onnxc.tensors.elements import INT64

_ARRANGING = (*RESHAPING, "Concat", "Slice", "Transpose", "Gather", "Cast", "Where")
_KEEPING_SHAPE = (
    *("Cast", "Relu", "Sigmoid", "Tanh", "Erf", "Exp", "Log", "Sqrt", "Neg", "Abs", "Not"),
    *("Softmax", "LogSoftmax", "LeakyRelu", "Clip"),
)


def _from_known_sizes(editor: Editor, node: Node) -> Node | None:
    """A list of sizes that were each computed before is one Concat, however it was arranged."""
    type = editor.type(node.outputs[0])
    if not sizes_key(type) or type.element != INT64 or len(type.shape or ()) != 1:
        return None
    if not any(editor.sole_producer(name, *_ARRANGING) for name in node.inputs):
        return None
    sizes = type.data or ()
    found = {
        size: editor.computed.get(tensor(INT64, (1,), (size,)))
        for size in sizes
        if isinstance(size, str)
    }
    if not found or not all(found.values()):
        return None
    parts: list[str] = []
    for is_symbolic, run in groupby(sizes, lambda size: size in found):
        if is_symbolic:
            parts += (name for size in run for name in found[size] or ())  # type: ignore[index]
        else:
            parts.append(editor.constant(list(run), node))
    return replacement(node, "Concat", parts, axis=0)


def _gathered_as_list(editor: Editor, node: Node) -> Node | None:
    gather = editor.producer(node.inputs[0], "Gather")
    if gather is None or editor.shape(node.outputs[0]) != (1,):
        return None
    index = editor.integers(gather, 1)
    if not index or len(editor.shape(gather.inputs[0]) or ()) != 1:
        return None
    return replacement(node, "Gather", [gather.inputs[0], editor.constant(index, node)], axis=0)


def _earlier_shape(editor: Editor, node: Node) -> Node | None:
    first = editor.producer(node.inputs[0], *_KEEPING_SHAPE)
    return changed(node, first.inputs[:1]) if first else None


TABLE: Table = {
    **{name: [_from_known_sizes] for name in _ARRANGING if name != "Concat"},
    "Unsqueeze": [_gathered_as_list, _from_known_sizes],
    "Reshape": [_gathered_as_list, _from_known_sizes],
    "Shape": [_earlier_shape],
}
