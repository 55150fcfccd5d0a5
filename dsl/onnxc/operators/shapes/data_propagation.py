"""Follows the elements of the small tensors that exporters compute shapes with."""

from __future__ import annotations

import itertools
import math
import operator
import struct
from collections.abc import Callable, Iterable, Sequence

from onnxc.ir import sizes
from onnxc.ir.sizes import least, most
from onnxc.ir.types import MOST_KNOWN_FLOATS, MOST_KNOWN_INTEGERS, Datum, Dim, Type, is_fixed
from onnxc.operators.operation import Use
from onnxc.tensors.elements import BOOL, BY_NUMBER, DOUBLE, FLOAT, INT32, INT64

Data = tuple[Datum, ...]

_INTEGERS = (INT32, INT64)
_FLOATS = (FLOAT, DOUBLE)
# A float holds every whole number up to this.
_WHOLE_FLOATS = 1 << 24
# A computed size is taken to fit its type if it leaves this many bits for its symbols.
_SYMBOL_BITS = 20


def _truncated_quotient(dividend: Dim, divisor: Dim) -> Dim:
    if most(divisor) < 0:
        return sizes.multiply(_truncated_quotient(dividend, _negated(divisor)), -1)
    if least(divisor) < 0:
        return None
    above, below = sizes.maximum(dividend, 0), sizes.maximum(_negated(dividend), 0)
    if sizes.modulo(dividend, divisor) == 0:
        above, below = dividend, 0
    return sizes.subtract(sizes.floor_divide(above, divisor), sizes.floor_divide(below, divisor))


def _negated(dim: Dim) -> Dim:
    return sizes.multiply(dim, -1)


def _at_least(first: Dim, second: Dim, margin: int = 0) -> Dim:
    difference = sizes.subtract(first, second)
    return 1 if least(difference) >= margin else 0 if most(difference) < margin else None


def _equal(first: Dim, second: Dim) -> Dim:
    return _both(_at_least(first, second), _at_least(second, first))


def _both(first: Dim, second: Dim) -> Dim:
    return sizes.multiply(first, second)


def _not(truth: Dim) -> Dim:
    return sizes.subtract(1, truth)


def _chosen(condition: Dim, first: Dim, second: Dim) -> Dim:
    return first if condition or first == second else None if condition is None else second


_ON_WHOLE_NUMBERS: dict[str, Callable[..., Dim]] = {
    "Add": sizes.add,
    "Sub": sizes.subtract,
    "Mul": sizes.multiply,
    "Sum": lambda *dims: sizes.sum_of(dims),
    "Max": sizes.maximum,
    "Min": sizes.minimum,
    "Neg": _negated,
    "Abs": lambda dim: sizes.maximum(dim, _negated(dim)),
    "Floor": lambda dim: dim,
    "Ceil": lambda dim: dim,
    "Not": _not,
    "And": _both,
    "Or": lambda first, second: _not(_both(_not(first), _not(second))),
    "Equal": _equal,
    "GreaterOrEqual": _at_least,
    "LessOrEqual": lambda first, second: _at_least(second, first),
    "Greater": lambda first, second: _at_least(first, second, 1),
    "Less": lambda first, second: _at_least(second, first, 1),
    "Where": _chosen,
}
_ON_INTEGERS: dict[str, Callable[..., Dim]] = {
    **_ON_WHOLE_NUMBERS,
    "Div": _truncated_quotient,
    "Mod": sizes.modulo,
}


def as_float32(number: float) -> float:
    try:
        return float(struct.unpack("f", struct.pack("f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)


def whole(datum: Datum) -> Dim:
    """The element as a size, if it is a whole number."""
    if isinstance(datum, float):
        return int(datum) if datum.is_integer() and abs(datum) <= _WHOLE_FLOATS else None
    return datum


def fitting(dim: Dim, element: int) -> Datum:
    """A whole number as an element of a type; None if the type may not hold it."""
    is_float = element in _FLOATS
    if dim is None or not (is_float or element in (*_INTEGERS, BOOL)):
        return None
    low, high = (-_WHOLE_FLOATS, _WHOLE_FLOATS) if is_float else BY_NUMBER[element].bounds
    if isinstance(dim, int):
        return (float(dim) if is_float else dim) if low <= dim <= high else None
    if element == BOOL or (element not in (INT64, DOUBLE) and sizes.degree(dim) > 1):
        return None
    counts = sizes.coefficients(dim)
    common = math.gcd(*counts)
    free = common & -common if is_float else 1  # a power of two changes only the exponent
    offset = abs(sizes.constant_of(dim))
    room = high >> (_SYMBOL_BITS if element != DOUBLE else 0)
    return dim if (sum(map(abs, counts)) - offset) // free <= room and offset <= high >> 1 else None


def computed(use: Use) -> Data | None:
    """The elements of an elementwise operator's result."""
    if all(each.data is None for each in use.inputs):
        return None
    is_float = use.inputs[-1].element in _FLOATS
    function = (_ON_WHOLE_NUMBERS if is_float else _ON_INTEGERS).get(use.name)
    columns = [elements_of(each) or () for each in use.inputs]
    if function is None or not all(columns) or use.attribute("fmod"):
        return None
    length = max(map(len, columns))
    shapes = {each.shape for each, own in zip(use.inputs, columns, strict=True) if len(own) > 1}
    if len(shapes) > 1:
        return None
    rows = zip(*(column * (length // len(column)) for column in columns), strict=True)
    data = [fitting(function(*map(whole, row)), use.outputs[0].element) for row in rows]
    # Whole numbers do not say which of a float's two zeros results.
    return known(None if isinstance(each, float) and not each else each for each in data)


def known(data: Iterable[Datum]) -> Data | None:
    """None in the place of elements that are all unknown, so that equal knowledge is equal."""
    data = tuple(data)
    return data if not data or any(each is not None for each in data) else None


def small_count(shape: Sequence[Dim] | None) -> int | None:
    """The number of elements, if they are few enough to follow."""
    if shape is None or not is_fixed(tuple(shape)):
        return None
    count = sizes.product_of(shape)
    return count if isinstance(count, int) and 0 <= count <= MOST_KNOWN_INTEGERS else None


def elements_of(type: Type) -> Data | None:
    """The elements of a small tensor, known or not."""
    if type.data is not None:
        return type.data
    count = small_count(type.shape)
    return None if count is None else (None,) * count


def sizes_in(type: Type) -> tuple[Dim, ...] | None:
    data = elements_of(type)
    return None if data is None else tuple(map(whole, data))


def converted(source: Type, to: int) -> Data | None:
    """The elements after a Cast."""
    if source.data is None or to == source.element:
        return source.data
    if to == BOOL:
        return known(_not(_equal(whole(datum), 0)) for datum in source.data)
    if to in _FLOATS and (source.element in _FLOATS or len(source.data) > MOST_KNOWN_FLOATS):
        return None
    return known(fitting(whole(datum), to) for datum in source.data)


def picked(
    source: Type, indices: Sequence[Sequence[int]], order: Sequence[int] | None = None
) -> Data | None:
    """The elements at these indices along each axis, with the axes then put in an order."""
    dims = source._replace(data=source.shape).integers
    if not source.data or dims is None or small_count(list(map(len, indices))) is None:
        return None
    if not all(indices):
        return ()
    strides = list(itertools.accumulate(reversed(dims), operator.mul, initial=1))[-2::-1]
    offsets = [
        [index % dims[axis] * strides[axis] for index in indices[axis]]
        for axis in order or range(len(dims))
    ]
    return known(source.data[sum(each)] for each in itertools.product(*offsets))


def every_index(source: Type) -> list[Sequence[int]]:
    """For `picked`: the whole of each axis of a tensor with known elements."""
    return [range(dim if isinstance(dim, int) else 0) for dim in source.shape or ()]
