"""Runs of nodes that exporters write and optimisers look for, which chance would seldom make."""

from __future__ import annotations

from collections.abc import Callable

from onnxc.fuzzing import layers, layout
from onnxc.fuzzing.draft import ANY, FLOATS, NUMBERS, SINGLES, Draft, Misfit, Value
from onnxc.ir.graph import Node
from onnxc.tensors.elements import BOOL

_LAYOUT = (
    "Transpose",
    "Transpose",
    "Reshape",
    "Flatten",
    "Unsqueeze",
    "Squeeze",
    "Slice",
    "Concat",
)


def _then(draft: Draft, x: Value, operator: str) -> Value:
    draft.focus = x
    (layout.RECIPES | layers.RECIPES)[operator](draft, operator)
    return draft.values[-1]


def _rearranged(draft: Draft) -> None:
    x = draft.pick(ANY, (2, 3, 4))
    for _ in range(draft.one_of(2, 3)):
        x = _then(draft, x, draft.random.choice(_LAYOUT))


def _computed_shape(draft: Draft) -> None:
    x = draft.pick(NUMBERS, (2, 3))
    shape = draft.add("Shape", x)
    parts = [draft.add("Gather", shape, draft.constant([draft.axis(x.rank)])), draft.constant([-1])]
    target = draft.add("Concat", *draft.random.sample(parts, 2), axis=0)
    draft.add("Reshape", x, target, allowzero=draft.one_of(None, 1))


def _neutral(draft: Draft) -> None:
    x = draft.pick(NUMBERS, (1, 2, 3))
    match draft.random.randrange(5):
        case 0:
            operator, number = draft.one_of(
                ("Add", 0.0), ("Add", -0.0), ("Sub", 0), ("Mul", 1), ("Div", 1)
            )
            draft.add(
                operator, x, draft.constant(draft.one_of(number, [number], [[number]]), x.element)
            )
        case 1:
            operator = draft.one_of("Neg", "Abs")
            draft.add(operator, draft.add(operator, x))
        case 2:
            wide = draft.add("Cast", x, to=draft.random.choice(NUMBERS), round_mode=None)
            draft.add("Cast", wide, to=x.element, round_mode=None)
        case 3:
            draft.add("Expand", x, layout.sizes_of(draft, x))
        case 4:
            draft.add("Where", draft.constant(draft.chance(0.5), BOOL), x, draft.beside(x))


def _repeated(draft: Draft) -> None:
    """An earlier node again."""
    nodes = [
        each
        for each in draft.graph.nodes
        if len(each.outputs) == 1 and not (each.op.graphs or each.op.domain)
    ]
    if not nodes:
        raise Misfit
    node = draft.random.choice(nodes)
    draft.append(Node(node.op, list(node.inputs), [name := draft.fresh("v")]))
    draft.result(name)


def _affine(draft: Draft, x: Value) -> Value:
    operator = draft.one_of("Add", "Sub", "Mul", "Div", "BatchNormalization")
    if operator == "BatchNormalization":
        return _then(draft, x, operator)
    shape = draft.one_of([], x.dims[-1:], x.dims[1:2] + [1] * (x.rank - 2))
    operands = [x, draft.weight(x.element, shape, 0.3 if operator == "Div" else -2)]
    return draft.add(operator, *operands[:: draft.one_of(1, 1, -1)])


def _scaled_layer(draft: Draft) -> None:
    operator = draft.one_of("Conv", "Conv", "ConvTranspose", "Gemm", "MatMul")
    x = draft.pick(SINGLES, (3, 4) if "Conv" in operator else (2,), fixed_from=1, least=2)
    if operator == "Conv" and draft.chance(0.3):
        pads = [each for _ in range(2) for each in (0, 0, *draft.ints(0, 1, x.rank - 2))]
        x = draft.add("Pad", x, pads=pads, mode=None, value=None)
    elif draft.chance(0.4):
        x = _affine(draft, x)
    x = _then(draft, x, operator)
    for _ in range(draft.one_of(1, 2)):
        x = _affine(draft, x)


def _normalised(draft: Draft) -> None:
    """LayerNormalization or RMSNormalization, as exporters spell them."""
    x, add = draft.pick(FLOATS, (2, 3)), draft.add

    def mean(value: Value) -> Value:
        return add("ReduceMean", value, axes=[x.rank - 1], keepdims=draft.one_of(None, 1))

    centred = add("Sub", x, mean(x)) if (is_layer := draft.chance(0.5)) else x
    variance = mean(add("Pow", centred, draft.scalar(2, x)))
    deviation = add("Sqrt", add("Add", variance, draft.scalar(draft.one_of(1e-3, 0.1), x)))
    length = [3 if x.shape[-1] == 1 else x.dims[-1]]
    y = add("Mul", add("Div", centred, deviation), draft.weight(x.element, length))
    if is_layer:
        add("Add", y, draft.weight(x.element, length))


def _activated(draft: Draft) -> None:
    x, add = draft.pick(SINGLES), draft.add
    if draft.chance(0.5):
        gate = add("Add", add("Erf", add("Div", x, draft.scalar(2**0.5, x))), draft.scalar(1, x))
        add("Mul", add("Mul", x, gate), draft.scalar(0.5, x))
    else:
        add("Mul", x, add("HardSigmoid", x, alpha=draft.one_of(1 / 6, 1 / 6, 0.2), beta=None))


IDIOMS: list[Callable[[Draft], None]] = [
    *(_rearranged, _computed_shape, _neutral, _repeated),
    *(_scaled_layer, _scaled_layer, _normalised, _activated),
]
