"""Recipes for the operators that work element by element, or along axes."""

from __future__ import annotations

from onnxc.fuzzing.draft import (
    ANY,
    BOOLS,
    FLOATS,
    INTEGERS,
    NUMBERS,
    SINGLES,
    Draft,
    Recipe,
    Value,
    elements,
    table,
)
from onnxc.tensors.elements import BOOL, BY_NUMBER, FLOAT

_RANKED = (1, 2, 2, 3, 3, 4)


def _is_float(value: Value) -> bool:
    return BY_NUMBER[value.element].kind == "float"


def _unary(among: tuple[int, ...], *guards: str) -> Recipe:
    """A guard mostly comes first, and keeps the operand where the operator has results."""

    def recipe(draft: Draft, operator: str) -> None:
        x = draft.pick(SINGLES if guards else among)
        allowed = [each for each in guards if each in draft.operators]
        draft.add(
            operator,
            draft.add(draft.random.choice(allowed), x) if allowed and draft.chance(0.85) else x,
        )

    return recipe


def _binary(among: tuple[int, ...]) -> Recipe:
    def recipe(draft: Draft, operator: str) -> None:
        x = draft.pick(among)
        draft.add(operator, *draft.random.sample([x, draft.beside(x)], 2))

    return recipe


def _variadic(among: tuple[int, ...]) -> Recipe:
    def recipe(draft: Draft, operator: str) -> None:
        x = draft.pick(among)
        draft.add(operator, x, *(draft.beside(x) for _ in range(draft.one_of(0, 1, 1, 2))))

    return recipe


def _division(draft: Draft, operator: str) -> None:
    """An integer's divisor is never 0, nor -1, by which the lowest one overflows."""
    x = draft.pick(NUMBERS)
    if _is_float(x):
        divisor = (
            draft.beside(x) if draft.chance(0.4) else draft.weight(x.element, x.dims[-1:], 0.3)
        )
    else:
        divisor = draft.scalar(draft.one_of(2, 3, 7, -2, -5), x)
    draft.add(
        operator,
        x,
        divisor,
        fmod=1
        if _is_float(x)
        else draft.one_of(None, 1)
        if x.element != elements("int64")[0]
        else None,
    )


def _power(draft: Draft, operator: str) -> None:
    x = draft.pick(FLOATS)
    if draft.chance(0.3):
        draft.add(operator, draft.scalar(draft.one_of(0.5, 1.5), x), x)
    else:
        element = draft.one_of(x.element, x.element, *elements("int64"))
        draft.add(operator, x, draft.constant(draft.one_of(1, 2, 2, 3), element))


def _shift(draft: Draft, operator: str) -> None:
    x = draft.pick(elements("uint8 uint32 uint64"))
    draft.add(operator, x, draft.weight(x.element, x.dims[-1:], 0, 1.75))


def _where(draft: Draft, operator: str) -> None:
    x = draft.pick(NUMBERS)
    if "Greater" in draft.operators and draft.chance(0.5):
        condition = draft.add("Greater", x, draft.beside(x))
    else:
        condition = draft.beside(x, BOOL)
    draft.add(operator, condition, *draft.random.sample([x, draft.beside(x)], 2))


def _prelu(draft: Draft, operator: str) -> None:
    x = draft.pick()
    draft.add(operator, x, draft.weight(x.element, x.dims[draft.random.randint(0, x.rank) :]))


def _clip(draft: Draft, operator: str) -> None:
    x = draft.pick(NUMBERS)
    bounds = {
        "min": draft.one_of(None, -1.0, 0.0, 0.0, 2.0),
        "max": draft.one_of(None, 1.0, 1.0, 6.0),
    }
    if draft.opset < 11:
        draft.add(operator, x, **(bounds if bounds["min"] != 2 else bounds | {"min": None}))
    else:
        draft.add(
            operator,
            x,
            *(None if each is None else draft.scalar(each, x) for each in bounds.values()),
        )


def _cast(draft: Draft, operator: str) -> None:
    """ONNX leaves open what a float becomes in an integer that cannot hold it."""
    x = draft.pick(ANY)
    to = draft.random.choice(NUMBERS + BOOLS + (() if _is_float(x) else INTEGERS))
    if operator == "Cast":
        draft.add(operator, x, to=to, round_mode=None)
    else:
        draft.add(operator, x, draft.weight(to, ()), round_mode=None)


def _dropout(draft: Draft, operator: str) -> None:
    x = draft.pick(FLOATS)
    ratio = 0.25 if draft.opset < 12 else draft.one_of(None, draft.scalar(0.25))
    draft.add_many(operator, draft.one_of(1, 1, 2) if draft.opset >= 12 else 1, x, ratio=ratio)


def _special(draft: Draft, operator: str) -> None:
    """For IsInf and IsNaN, which need something to find."""
    x = draft.pick((FLOAT,))
    if "Div" in draft.operators:
        x = draft.add("Div", x, draft.scalar(0))
    draft.add(operator, x)


def _reduce(among: tuple[int, ...], *guards: str) -> Recipe:
    def recipe(draft: Draft, operator: str) -> None:
        x = draft.pick(among, _RANKED)
        for guard in (each for each in guards if each in draft.operators):
            x = draft.add(guard, x)
        axes = draft.axes(x.rank) if draft.chance(0.75) else None
        draft.add(
            operator, x, axes=axes, noop_with_empty_axes=None if axes else draft.one_of(None, 1)
        )

    return recipe


def _along(among: tuple[int, ...]) -> Recipe:
    def recipe(draft: Draft, operator: str) -> None:
        x = draft.pick(among, _RANKED)
        axis = (
            draft.axis(x.rank) if operator == "CumSum" or x.rank < 2 or draft.chance(0.85) else None
        )
        draft.add(operator, x, axis=axis, p=draft.one_of(None, 1, 2))

    return recipe


def _top(draft: Draft, operator: str) -> None:
    x = draft.pick(NUMBERS, _RANKED)
    axis = draft.axis(x.rank)
    k = draft.random.randint(1, x.dims[axis])
    draft.add_many(operator, 2, x, k=k, K=[k], axis=axis)


RECIPES = table(
    ("Celu", _unary((FLOAT,))),
    (
        """Asinh Atan Ceil Cos Cosh Elu Erf Floor Gelu HardSigmoid HardSwish LeakyRelu Mish Selu
        Shrink Sinh Softplus Softsign Swish ThresholdedRelu""",
        _unary(SINGLES),
    ),
    ("Exp Reciprocal Relu Round Sigmoid Sin Tanh", _unary(FLOATS)),
    ("Abs Neg Sign", _unary(NUMBERS)),
    ("Identity", _unary(ANY)),
    ("Not", _unary(BOOLS)),
    ("BitwiseNot", _unary(INTEGERS)),
    ("Log Sqrt", _unary(FLOATS, "Sigmoid", "Softplus", "Abs")),
    ("Acos Asin Atanh Tan", _unary(SINGLES, "Softsign", "Sin")),
    ("Acosh", _unary(SINGLES, "Cosh")),
    ("IsInf IsNaN", _special),
    ("Add Sub Mul Equal Greater Less GreaterOrEqual LessOrEqual", _binary(NUMBERS)),
    ("And Or Xor", _binary(BOOLS)),
    ("BitwiseAnd BitwiseOr BitwiseXor", _binary(INTEGERS)),
    ("Max Min", _variadic(NUMBERS)),
    ("Mean Sum", _variadic(SINGLES)),
    ("Div Mod", _division),
    ("Pow", _power),
    ("BitShift", _shift),
    ("Where", _where),
    ("PRelu", _prelu),
    ("Clip", _clip),
    ("Cast CastLike", _cast),
    ("Dropout", _dropout),
    ("ReduceMax ReduceMin", _reduce(NUMBERS)),
    ("ReduceL1 ReduceL2 ReduceLogSumExp ReduceMean ReduceProd ReduceSumSquare", _reduce(SINGLES)),
    ("ReduceSum", _reduce(FLOATS)),
    ("ReduceLogSum", _reduce(SINGLES, "Sigmoid")),
    ("ArgMax ArgMin CumSum", _along(FLOATS + elements("int32"))),
    ("Softmax LogSoftmax LpNormalization", _along(FLOATS)),
    ("Hardmax", _along(SINGLES)),
    ("TopK", _top),
)
