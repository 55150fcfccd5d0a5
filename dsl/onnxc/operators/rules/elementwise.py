"""Operators that work element by element."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from onnxc.ir.types import MOST_KNOWN_FLOATS, Datum, Dim, Shape, Type, differ, tensor
from onnxc.operators.operation import Mismatch, Use, operand
from onnxc.tensors.elements import BOOL, BY_NUMBER, DOUBLE, FLOAT, INT32, INT64


def _quotient(dividend: int, divisor: int) -> int | None:
    return dividend // divisor if dividend >= 0 and divisor > 0 else None


def _largest(*values: int) -> int:
    return max(values)


def _smallest(*values: int) -> int:
    return min(values)


_ON_INTEGERS: dict[str, Callable[..., int | None]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": _quotient,
    "Max": _largest,
    "Min": _smallest,
    "Neg": operator.neg,
    "Not": operator.not_,
    "And": operator.and_,
    "Or": operator.or_,
    "Equal": operator.eq,
    "Greater": operator.gt,
    "Less": operator.lt,
    "GreaterOrEqual": operator.ge,
    "LessOrEqual": operator.le,
}
_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1}


def same_shape(use: Use) -> list[Type]:
    return use.result(use.shape(0))


def unary(use: Use) -> list[Type]:
    return use.result(use.shape(0), _computed(use))


def identity(use: Use) -> list[Type]:
    return [use.inputs[0]]


def clip(use: Use) -> list[Type]:
    for index in range(1, len(use.inputs)):
        if any(differ(dim, 1) for dim in use.shape(index) or ()):
            raise Mismatch("shape_mismatch", f"Clip takes scalar bounds, not {operand(index)}")
    return same_shape(use)


def broadcasting(use: Use) -> list[Type] | None:
    if use.signature.since < 7:  # broadcasting was then asked for by attribute
        return None
    return use.result(broadcast(use, [each.shape for each in use.inputs]), _computed(use))


def broadcast(use: Use, shapes: Sequence[Shape | None]) -> Shape | None:
    """The shape that these, one for each input, broadcast to."""
    first, last = shapes[0], shapes[-1]
    if len(shapes) == 2 and first and last and first[-len(last) :] == last:  # a bias or a residual
        return first
    known = [(index, shape) for index, shape in enumerate(shapes) if shape is not None]
    rank = max((len(shape) for _, shape in known), default=0)
    dims: list[Dim] = [1] * rank
    origins = [0] * rank
    for index, shape in known:
        for axis, dim in enumerate(shape, rank - len(shape)):
            if dim == 1 or dim == dims[axis]:
                continue
            if dims[axis] != 1 and differ(dims[axis], dim):
                message = (
                    f"{use.name} cannot broadcast {operand(origins[axis])} with {operand(index)}; "
                    f"{dims[axis]} is not {dim}"
                )
                help = "shapes are aligned at their ends, and each pair must be equal or have a 1"
                raise Mismatch("shape_mismatch", message, help)
            if dims[axis] == 1 or isinstance(dim, int):
                dims[axis], origins[axis] = dim, index
            elif not isinstance(dims[axis], int):
                dims[axis] = None
    return tuple(dims) if len(known) == len(shapes) else None


def _computed(use: Use) -> tuple[Datum, ...] | None:
    """Follows the integer arithmetic that exporters compute shapes with."""
    if use.inputs[0].data is None:
        return None
    columns = [each.data for each in use.inputs if each.data and len(each.shape or ()) <= 1]
    if len(columns) < len(use.inputs) or use.inputs[-1].element not in (INT32, INT64, BOOL):
        return None
    length = max(map(len, columns))
    if any(len(column) not in (1, length) for column in columns):
        return None
    rows = zip(*(column * (length // len(column)) for column in columns), strict=True)
    return tuple(_fitting(_element(use.name, row), use.outputs[0].element) for row in rows)


def _element(name: str, row: tuple[Datum, ...]) -> Datum:
    if name == "Where":
        return None if row[0] is None else row[1] if row[0] else row[2]
    if name in _ON_INTEGERS and all(isinstance(datum, int) for datum in row):
        result = _ON_INTEGERS[name](*row)
        return None if result is None else int(result)
    if name in _NEUTRAL and row[1] == _NEUTRAL[name]:
        return row[0]
    if name in ("Add", "Mul") and row[0] == _NEUTRAL[name]:
        return row[1]
    # A symbol is a size, so it is never the -1 that exporters look for before an Expand.
    is_symbol_against_negative = (
        isinstance(row[0], str) and isinstance(row[-1], int) and row[-1] < 0
    )
    return 0 if name == "Equal" and is_symbol_against_negative else None


def _fitting(datum: Datum, element: int) -> Datum:
    if isinstance(datum, int) and element:
        low, high = BY_NUMBER[element].bounds
        return datum if low <= datum <= high else None
    return datum


def cast(use: Use) -> list[Type] | None:
    to = use.attribute("to")
    if isinstance(to, str):
        return None
    if not to or to not in BY_NUMBER:
        raise Mismatch("bad_attribute", f"Cast's `to` is {to}, which is no element type's number")
    return [_converted(use.inputs[0], to)]


def cast_like(use: Use) -> list[Type]:
    return [_converted(use.inputs[0], use.inputs[1].element)]


def _converted(source: Type, to: int) -> Type:
    data = None
    if source.data is not None and source.element in (INT32, INT64):
        if to in (INT32, INT64):
            data = tuple(_fitting(datum, to) for datum in source.data)
        elif to in (FLOAT, DOUBLE) and len(source.data) <= MOST_KNOWN_FLOATS:
            data = source.integers and tuple(map(float, source.integers))
    return tensor(to, source.shape, source.data if to == source.element else data)
