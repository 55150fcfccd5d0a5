"""Operators that make a tensor from attributes or from shapes."""

from __future__ import annotations

from onnxc.diagnostics import listed, quoted
from onnxc.ir.types import (
    MOST_KNOWN_FLOATS,
    MOST_KNOWN_INTEGERS,
    Dim,
    Shape,
    Type,
    tensor,
)
from onnxc.operators.operation import Mismatch, Use, operand
from onnxc.tensors.elements import FLOAT, INT32, INT64, STRING
from onnxc.tensors.storage import element_count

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
    length = dims[0] if dims and len(dims) == 1 and value.element in (INT32, INT64) else None
    is_small = isinstance(length, int) and length <= MOST_KNOWN_INTEGERS
    return [tensor(value.element, dims, value.data * length if is_small and value.data else None)]


def shape(use: Use) -> list[Type]:
    dims = use.shape(0)
    if dims is None:
        return use.result((None,))
    dims = dims[use.attribute("start", 0) : use.attribute("end")]
    return use.result((len(dims),), dims)


def size(use: Use) -> list[Type]:
    sizes = use.inputs[0]._replace(data=use.shape(0)).integers
    return use.result((), None if sizes is None else (element_count(sizes),))


def range_(use: Use) -> list[Type] | None:
    start, limit, delta = (each.data for each in use.inputs)
    if delta == (0,):
        raise Mismatch("bad_index", f"Range cannot step by {operand(2)}, which is 0")
    if any(each.shape == (1,) for each in use.inputs):
        return use.result((None,))  # onnxruntime takes these for scalars
    if start == (0,) and delta == (1,) and limit and isinstance(limit[0], str):
        length: Dim = limit[0]
        return use.result((length,))
    return None
