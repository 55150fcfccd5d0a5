"""Transposes, Reshapes, Slices and Concats in a row become one node, or none."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.analysis.reshapes import swap_of_last_axes
from onnxc.ir.graph import Node
from onnxc.ir.sizes import least
from onnxc.passes.optimise.editor import Editor, Table, changed, replacement
from onnxc.passes.optimise.fast_folding import NUMERIC, RESHAPING
from onnxc.passes.optimise.no_ops import have_same_shape

_AXES_AS_INPUT = 13
_BOUNDS_AS_INPUTS = 10
# Each join copies the list of inputs, so without a bound a long chain takes quadratic time.
_MOST_JOINED = 128


def permutation(editor: Editor, node: Node) -> Sequence[int] | None:
    shape = editor.shape(node.inputs[0])
    order: Sequence[int] | None = node.op.get("perm")
    if order is None and shape is not None:
        return range(len(shape))[::-1]
    return order if order and sorted(order) == list(range(len(order))) else None


def _transposes(editor: Editor, node: Node) -> str | Node | None:
    order = permutation(editor, node)
    if order is not None and list(order) == sorted(order):
        return node.inputs[0]
    first = editor.producer(node.inputs[0], "Transpose")
    before = permutation(editor, first) if first else None
    if first and order and before and len(order) == len(before):
        return changed(node, first.inputs, perm=[before[axis] for axis in order])
    return None


def _keeps_order(editor: Editor, node: Node) -> bool:
    """Whether a node leaves the elements in row order, as a Transpose of axes of size 1 does."""
    if node.op.name != "Transpose":
        return True
    order, shape = permutation(editor, node), editor.shape(node.inputs[0])
    if order is None or shape is None or len(order) != len(shape):
        return False
    long_axes = [axis for axis in order if shape[axis] != 1]
    return long_axes == sorted(long_axes)


def _constant_target(editor: Editor, node: Node, source: str) -> list[int] | None:
    """A shape for a Reshape of `source` that gives this node's result, in empty tensors too."""
    result, have = editor.shape(node.outputs[0]), editor.shape(source) or ()
    if result is None:
        return None
    asked = editor.type(node.inputs[1]).data if node.op.name == "Reshape" else None
    target: list[int] = []
    for axis, dim in enumerate(result):
        if isinstance(dim, int) and dim > 0:
            target.append(dim)
        else:
            target.append(0 if dim is not None and have[axis : axis + 1] == (dim,) else -1)
    if -1 not in target:
        return target
    rest = target.index(-1)
    if target.count(-1) > 1:
        return None
    was_rest = asked and asked[rest] == -1 and not node.op.get("allowzero")
    is_determined = all(least(dim) > 0 for axis, dim in enumerate(result) if axis != rest)
    return target if was_rest or is_determined else None


def _reshapes(editor: Editor, node: Node) -> str | Node | None:
    first = editor.producer(node.inputs[0], *RESHAPING, "Transpose")
    if first is None or not _keeps_order(editor, first) or not _keeps_order(editor, node):
        return None
    source = first.inputs[0]
    if have_same_shape(editor, source, node.outputs[0]):
        return source
    if node.op.name == "Reshape" and _copies_no_size(editor, node):
        return changed(node, [source, node.inputs[1]])
    if node.op.name == first.op.name == "Unsqueeze" or editor.type(source).element not in NUMERIC:
        return None
    target = _constant_target(editor, node, source) if editor.uses[node.inputs[0]] == 1 else None
    if target is None:
        return None
    return replacement(node, "Reshape", [source, editor.constant(target, node)])


def _transposed_keys(editor: Editor, node: Node) -> Node | None:
    middle = editor.producer(node.inputs[0], "Transpose")
    first = editor.producer(middle.inputs[0], "Reshape") if middle else None
    if middle is None or first is None:
        return None
    source, merged, result = map(editor.shape, (first.inputs[0], first.outputs[0], node.outputs[0]))
    perm = swap_of_last_axes(source, merged, middle.op.get("perm"), result)
    # Sizes that are asked for are those that a tensor with any elements gets.
    known = (merged or ())[1:], (editor.type(first.inputs[1]).data or ())[1:]
    is_sure = source and source[-2:] in known
    return replacement(node, "Transpose", first.inputs[:1], perm=perm) if perm and is_sure else None


def _copies_no_size(editor: Editor, node: Node) -> bool:
    """Nor has a -1 beside a 0, which onnxruntime works out from the sizes of the input."""
    asked = editor.type(node.inputs[1]).data or [None]
    lows = [size if isinstance(size, float) else least(size) for size in asked]
    if node.op.get("allowzero") and min(lows) >= 0:
        return True
    return all(size == -1 or low > 0 for size, low in zip(asked, lows, strict=True))


def _computed_target(editor: Editor, node: Node) -> Node | None:
    """With 0 for a size that is copied and -1 for the rest, most shapes need no computing."""
    source, shape = node.inputs
    target = None if shape in editor.constants else _constant_target(editor, node, source)
    if target is None:
        return None
    return replacement(node, "Reshape", [source, editor.constant(target, node)])


def _axes(editor: Editor, node: Node, ranked: str) -> list[int] | None:
    """A Squeeze's or an Unsqueeze's, counted from the front of the value that has them."""
    axes, shape = editor.integers(node, 1, "axes"), editor.shape(ranked)
    if not axes or (min(axes) < 0 and not shape):
        return None
    return sorted(axis + len(shape or ()) if axis < 0 else axis for axis in axes)


def _squeezed_back(editor: Editor, node: Node) -> str | None:
    first = editor.producer(node.inputs[0], "Unsqueeze")
    axes = _axes(editor, node, node.inputs[0]) if first else None
    is_undone = first and axes and axes == _axes(editor, first, node.inputs[0])
    return first.inputs[0] if first and is_undone else None


def _unsqueezes(editor: Editor, node: Node) -> Node | None:
    first = editor.sole_producer(node.inputs[0], "Unsqueeze")
    # onnxruntime's transformer optimiser knows an attention mask by two Unsqueezes of an input.
    if first is None or first.inputs[0] not in editor.producers:
        return None
    inner, outer = _axes(editor, first, first.outputs[0]), _axes(editor, node, node.outputs[0])
    if inner is None or outer is None:
        return None
    for added in outer:
        inner = [axis + (axis >= added) for axis in inner]
    axes = sorted(inner + outer)
    if editor.opset < _AXES_AS_INPUT:
        return changed(node, first.inputs, axes=axes)
    return changed(node, [first.inputs[0], editor.constant(axes, node)])


def _cuts(editor: Editor, node: Node) -> dict[int, tuple[int, int, int]] | None:
    """A Slice's start, end and step, by axis."""
    starts, ends, axes, steps = (editor.integers(node, index) for index in (1, 2, 3, 4))
    shape = editor.shape(node.inputs[0])
    if not starts or not ends or axes is None or steps is None or not shape:
        return None
    bounds = zip(starts, ends, steps or [1] * len(starts), strict=False)
    counted = (axis % len(shape) for axis in axes or range(len(starts)))
    return dict(zip(counted, bounds, strict=False))


def _slices(editor: Editor, node: Node) -> Node | None:
    first = editor.sole_producer(node.inputs[0], "Slice")
    if first is None or editor.opset < _BOUNDS_AS_INPUTS:
        return None
    inner, outer = _cuts(editor, first), _cuts(editor, node)
    if not inner or not outer or inner.keys() & outer.keys():
        return None
    cuts = inner | outer
    starts, ends, steps = zip(*cuts.values(), strict=True)
    lists = (editor.constant(each, node) for each in (starts, ends, list(cuts), steps))
    return changed(node, [first.inputs[0], *lists])


def _concats(editor: Editor, node: Node) -> Node | None:
    axis, parts = node.op.get("axis"), list[str]()
    for name in node.inputs:
        inner, shape = editor.sole_producer(name, "Concat"), editor.shape(name)
        if inner and inner.op.get("axis") == axis and len(inner.inputs) < _MOST_JOINED:
            parts += inner.inputs
        elif not (shape and -len(shape) <= axis < len(shape) and shape[axis] == 0):
            parts.append(name)
    return changed(node, parts) if parts and parts != node.inputs else None


TABLE: Table = {
    "Transpose": [_transposes, _reshapes],
    "Reshape": [_transposed_keys, _computed_target, _reshapes],
    "Flatten": [_reshapes],
    "Squeeze": [_squeezed_back, _reshapes],
    "Unsqueeze": [_unsqueezes, _reshapes],
    "Slice": [_slices],
    "Concat": [_concats],
}
