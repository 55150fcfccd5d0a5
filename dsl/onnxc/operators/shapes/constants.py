"""Operators that make a tensor from attributes or from shapes."""

from __future__ import annotations

import math

from onnxc.diagnostics import listed, quoted
from onnxc.ir import sizes
from onnxc.ir.types import (
    MOST_KNOWN_FLOATS,
    MOST_KNOWN_INTEGERS,
    Datum,
    Dim,
    Shape,
    Type,
    tensor,
)
from onnxc.operators import upstream
from onnxc.operators.operation import Mismatch, Use, operand
from onnxc.operators.shapes.data_propagation import as_float32, fitting, small_count, whole
from onnxc.tensors.elements import FLOAT, INT32, INT64, STRING

_ELEMENTS = {"float": FLOAT, "int": INT64, "string": STRING}
_HIGHEST_RANK = 64


def constant(use: Use) -> list[Type]:
    if len(use.operation.attributes) != 1:
        names = listed(map(quoted, use.signature.attributes), "or")
        raise Mismatch(
            "bad_attribute", "Constant takes exactly one attribute", f"give one of {names}"
        )
    ((kind, _, value),) = use.operation.attributes.values()
    if isinstance(value, Type):
        return [value._replace(kind="tensor")]
    element = _ELEMENTS[kind.removesuffix("s")]
    shape, data = ((len(value),), value) if kind.endswith("s") else ((), (value,))
    most = {INT64: MOST_KNOWN_INTEGERS, FLOAT: MOST_KNOWN_FLOATS}.get(element, -1)
    return [tensor(element, shape, data if len(data) <= most else None)]


def shape_input(use: Use, index: int) -> Shape | None:
    """What is known of the shape that an input's elements spell."""
    given = use.inputs[index]
    if given.shape is not None and len(given.shape) != 1:
        message = f"{use.name} takes a list of sizes, of rank 1, not {operand(index)}"
        raise Mismatch("shape_mismatch", message)
    if given.data is not None:
        return tuple(None if isinstance(dim, float) else dim for dim in given.data)
    length = given.shape[0] if given.shape else None
    return (None,) * length if isinstance(length, int) and length <= _HIGHEST_RANK else None


def refuse_negative(use: Use, index: int, dims: Shape | None) -> None:
    for dim in dims or ():
        if isinstance(dim, int) and dim < 0:
            raise Mismatch(
                "shape_mismatch", f"{use.name} cannot take the size {dim} in {operand(index)}"
            )


def constant_of_shape(use: Use) -> list[Type]:
    value = use.attribute("value", tensor(FLOAT, (1,)))
    if any(dim != 1 for dim in value.shape or ()):
        raise Mismatch(
            "bad_attribute", f"ConstantOfShape's value must have one element, not {value}"
        )
    dims = shape_input(use, 0)
    refuse_negative(use, 0, dims)
    count = small_count(dims) if value.element in (INT32, INT64) else None
    data = value.data * count if count is not None and value.data else None
    return [tensor(value.element, dims, data)]


def shape(use: Use) -> list[Type]:
    dims = use.shape(0)
    if dims is None:
        return use.result((None,))
    dims = dims[use.attribute("start", 0) : use.attribute("end")]
    # As an element, `H - 2` would no longer show that it is a size, and so never -1.
    data = tuple(sizes.maximum(dim, 0) if isinstance(dim, sizes.Size) else dim for dim in dims)
    return use.result((len(dims),), data)


def size(use: Use) -> list[Type]:
    dims = use.shape(0)
    count = None if dims is None else sizes.maximum(sizes.product_of(dims), 0)
    return use.result((), None if count is None else (count,))


def range_(use: Use) -> list[Type] | None:
    start, limit, delta = ((each.data or [None])[0] for each in use.inputs)
    if delta == 0:
        raise Mismatch("bad_index", f"Range cannot step by {operand(2)}, which is 0")
    # onnxruntime takes lists of one element for scalars.
    if any(each.shape not in ((), (1,), None) for each in use.inputs):
        upstream.infer(use)
    first, last, step = map(whole, (start, limit, delta))
    if first is None or last is None or step is None:
        return use.result((_fractional_steps(start, limit, delta),))
    length = _steps(first, last, step)
    element = use.outputs[0].element
    if element not in (INT32, INT64) or not isinstance(length, int) or length > MOST_KNOWN_INTEGERS:
        return use.result((length,))
    values = (sizes.add(first, sizes.multiply(step, index)) for index in range(length))
    return use.result((length,), tuple(fitting(value, element) for value in values))


def _steps(start: Dim, limit: Dim, delta: Dim) -> Dim:
    span = sizes.subtract(limit, start)
    if sizes.most(delta) < 0:
        span, delta = sizes.subtract(0, span), sizes.subtract(0, delta)
    # onnxruntime divides doubles.
    if sizes.least(delta) < 0 or (isinstance(span, int) and span > 1 << 53):
        return None
    return sizes.maximum(sizes.ceil_divide(span, delta), 0)


def _fractional_steps(start: Datum, limit: Datum, delta: Datum) -> Dim:
    """The count, unless it depends on the precision that it is worked out in."""
    if not (isinstance(start, float) and isinstance(limit, float) and isinstance(delta, float)):
        return None
    if not as_float32(delta):
        return None
    span = as_float32(as_float32(limit) - as_float32(start))
    ratios = (limit - start) / delta, span / as_float32(delta), as_float32(span / as_float32(delta))
    counts = {max(math.ceil(ratio), 0) if abs(ratio) < 1 << 53 else None for ratio in ratios}
    return counts.pop() if len(counts) == 1 else None
