"""Nodes that do nothing, alone or with the node before them."""

from __future__ import annotations

import math

import numpy

from onnxc.ir.graph import Node
from onnxc.operators import traits
from onnxc.passes.optimise.editor import Editor, Table, changed, input_at, replacement
from onnxc.passes.optimise.fast_folding import NUMERIC, RESHAPING
from onnxc.tensors.elements import BOOL, BY_NAME, BY_NUMBER, DOUBLE, FLOAT

FLOATS = (BY_NAME["float16"].number, FLOAT, DOUBLE)
_WHOLE = NUMERIC - set(FLOATS)
# The operand that leaves the other as it is. Only -0.0 can be added to both of a float's zeros.
_NEUTRAL = {"Add": -0.0, "Sub": 0.0, "Mul": 1, "Div": 1, "And": 1, "Or": 0, "Xor": 0}
# A slice that ends here ends nowhere, in any tensor that fits in memory.
_ENDLESS = (1 << 62) - 1


def have_same_shape(editor: Editor, first: str, second: str) -> bool:
    shape = editor.shape(first)
    return shape is not None and None not in shape and shape == editor.shape(second)


def broadcasts_into(editor: Editor, small: str, large: str) -> bool:
    """Whether an elementwise operator on the two gives the shape of `large`."""
    own, other = editor.shape(small), editor.shape(large)
    if own is None or other is None or len(own) > len(other):
        return own == ()
    pairs = zip(reversed(own), reversed(other), strict=False)
    return all(a == 1 or (a == b and a is not None) for a, b in pairs)


def _first_input(_: Editor, node: Node) -> str:
    return node.inputs[0]


def _lone_input(_: Editor, node: Node) -> str | None:
    return node.inputs[0] if len(node.inputs) == 1 else None


def _lone_output(_: Editor, node: Node) -> str | None:
    return node.inputs[0] if len(node.outputs) == 1 else None


def _same_shape(editor: Editor, node: Node) -> str | None:
    return node.inputs[0] if have_same_shape(editor, node.inputs[0], node.outputs[0]) else None


def _expand_by_ones(editor: Editor, node: Node) -> str | None:
    shape, sizes = editor.shape(node.inputs[0]), editor.integers(node, 1)
    fits = shape is not None and sizes is not None and len(sizes) <= len(shape)
    return node.inputs[0] if fits and set(sizes or ()) <= {1} else None


def _tile_once(editor: Editor, node: Node) -> str | None:
    return node.inputs[0] if set(editor.integers(node, 1) or ()) == {1} else None


def _pad_nothing(editor: Editor, node: Node) -> str | None:
    return node.inputs[0] if set(editor.integers(node, 1, "pads") or ()) == {0} else None


def _slice_all(editor: Editor, node: Node) -> str | None:
    steps = editor.integers(node, 4)
    if steps is None or set(steps) - {1}:
        return None
    starts, ends = editor.integers(node, 1, "starts"), editor.integers(node, 2, "ends")
    is_open = starts and ends and set(starts) == {0} and min(ends) >= _ENDLESS
    return node.inputs[0] if is_open else _same_shape(editor, node)


def _dropout(editor: Editor, node: Node) -> str | None:
    if any(name and editor.uses[name] for name in node.outputs[1:]):
        return None
    if training := input_at(node, 2):
        mode = editor.array(training)
        return node.inputs[0] if mode is not None and not mode.any() else None
    return node.inputs[0]


def _cast(editor: Editor, node: Node) -> str | Node | None:
    source, to = editor.type(node.inputs[0]).element, node.op.get("to")
    if source == to:
        return node.inputs[0]
    first = editor.producer(node.inputs[0], "Cast")
    if first and to in NUMERIC and _holds_all(source, editor.type(first.inputs[0]).element):
        return changed(node, first.inputs)
    return None


def _holds_all(wide: int, narrow: int) -> bool:
    if narrow == BOOL:
        return wide in NUMERIC
    if wide == BOOL or wide not in _WHOLE or narrow not in _WHOLE:
        return False
    (low, high), (least, most) = BY_NUMBER[wide].bounds, BY_NUMBER[narrow].bounds
    return low <= least and most <= high


def _cast_like(editor: Editor, node: Node) -> Node | None:
    to = editor.type(node.inputs[1]).element
    return replacement(node, "Cast", node.inputs[:1], to=to) if to in NUMERIC else None


def neutral_operand(editor: Editor, node: Node, minds_zeros: bool = True) -> str | None:
    neutral = _NEUTRAL[node.op.name]
    orders = (
        [node.inputs, node.inputs[::-1]]
        if node.op.name in traits.EXACTLY_COMMUTATIVE
        else [node.inputs]
    )
    for other, name in orders:
        if name not in editor.constants or editor.type(name).element not in NUMERIC:
            continue
        array = editor.array(name)
        if array is None or not array.size or array.flat[0] != neutral or (array != neutral).any():
            continue
        is_signed = minds_zeros and array.dtype.kind == "f"
        if is_signed and (numpy.signbit(array) != (math.copysign(1, neutral) < 0)).any():
            continue
        if broadcasts_into(editor, name, other):
            return other
    return None


def _decided_where(editor: Editor, node: Node) -> str | None:
    """Not of floats, since onnxruntime's Where drops the sign of a zero."""
    condition = editor.array(node.inputs[0])
    if condition is None or editor.type(node.outputs[0]).element not in _WHOLE:
        return None
    chosen = node.inputs[1] if condition.all() else "" if condition.any() else node.inputs[2]
    return chosen if chosen and have_same_shape(editor, chosen, node.outputs[0]) else None


def _negated_where(editor: Editor, node: Node) -> Node | None:
    negation = editor.producer(node.inputs[0], "Not")
    if negation is None or editor.type(node.outputs[0]).element not in _WHOLE:
        return None
    return changed(node, [negation.inputs[0], node.inputs[2], node.inputs[1]])


def _undone(editor: Editor, node: Node) -> str | None:
    first = editor.producer(node.inputs[0], node.op.name)
    return first.inputs[0] if first else None


def _done_already(editor: Editor, node: Node) -> str | None:
    return node.inputs[0] if editor.producer(node.inputs[0], node.op.name) else None


def _item_of_sequence(editor: Editor, node: Node) -> str | None:
    made, index = editor.producer(node.inputs[0], "SequenceConstruct"), editor.integers(node, 1)
    if made and index and -len(made.inputs) <= index[0] < len(made.inputs):
        return made.inputs[index[0]]
    return None


TABLE: Table = {
    "Identity": [_first_input],
    **{name: [_lone_input] for name in ("Concat", "Sum", "Max", "Min")},
    **{name: [_same_shape] for name in RESHAPING},
    **{name: [neutral_operand] for name in _NEUTRAL},
    **{name: [_undone] for name in ("Not", "Neg")},
    **{name: [_done_already] for name in ("Relu", "Abs", "Floor", "Ceil", "Round")},
    "Split": [_lone_output],
    "Expand": [_same_shape, _expand_by_ones],
    "Tile": [_tile_once],
    "Pad": [_pad_nothing],
    "Slice": [_slice_all],
    "Dropout": [_dropout],
    "Cast": [_cast],
    "CastLike": [_cast_like],
    "Where": [_decided_where, _negated_where],
    "SequenceAt": [_item_of_sequence],
}
