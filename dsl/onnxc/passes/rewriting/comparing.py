"""Whether a model's constants, attributes and types are those that a pattern asks for."""

from __future__ import annotations

import math
from typing import Any

import numpy

from onnxc.analysis.arrays import Array, array_of, attribute_of, tensor_of, widened
from onnxc.ir import sizes
from onnxc.ir.graph import Attribute
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import ANY_AXES, UNKNOWN, Type
from onnxc.operators.signature import Parameter

_TOLERANCE = 1e-6


def are_equal(wanted: Array, found: Array) -> bool:
    """Of arrays with one shape. A narrow float is held to the literal rounded to its type."""
    kinds = {wanted.dtype.kind, found.dtype.kind}
    if kinds <= set("iub") or "O" in kinds:
        return bool((wanted == found).all())
    if found.dtype.kind not in "iub" and found.dtype.itemsize < wanted.dtype.itemsize:
        wanted = wanted.astype(found.dtype)
    return bool(numpy.allclose(widened(found), widened(wanted), _TOLERANCE, 0, equal_nan=True))


def as_attribute(array: Array, kind: str) -> Attribute | None:
    """The value of an attribute that a pattern uses as an operand, if that kind can hold it."""
    if kind == "tensor":
        return attribute_of("", tensor_of(array))
    dtype = {"int": numpy.int64, "float": numpy.float32}.get(kind.removesuffix("s"))
    if dtype is None or array.dtype.kind == "O" or array.ndim != kind.endswith("s"):
        return None
    held = array.astype(dtype)
    is_held = numpy.allclose(widened(held), widened(array), _TOLERANCE * (kind[0] == "f"), 0)
    return attribute_of("", held.tolist())._replace(kind=kind) if is_held else None


def are_same_attribute(first: Attribute | None, second: Attribute | None) -> bool:
    if first is None or second is None:
        return first is second
    if first.reference is not None or second.reference is not None:
        return first.reference == second.reference
    return first.kind == second.kind and _are_same(first.value, second.value)


def _are_same(first: Any, second: Any) -> bool:
    if isinstance(first, Tensor):
        one, two = array_of(first), array_of(second)
        is_alike = (first.element, first.dims) == (second.element, second.dims)
        return is_alike and one is not None and two is not None and are_equal(one, two)
    if type(first) is tuple:
        return len(first) == len(second) and all(map(_are_same, first, second))
    if isinstance(first, float):
        return math.isclose(first, second, rel_tol=_TOLERANCE)
    return bool(first == second)


def when_not_empty(type: Type) -> Type:
    """Between two Reshapes, a size often has further cases that only an empty tensor meets."""
    return type._replace(shape=type.shape and tuple(map(sizes.when_not_empty, type.shape)))


def fits(parameter: Parameter, type: Type, variables: dict[tuple[str, str], Any]) -> bool:
    """Binds type variables and sizes. What is not known fits only where anything would."""

    def binds(kind: str, name: str, value: Any) -> bool:
        if (kind, name) in variables:
            return value is not None and variables[kind, name] == value
        variables[kind, name] = value
        return True

    def holds(wanted: Type, found: Type) -> bool:
        if found is UNKNOWN and wanted.kind == "tensor":
            found = Type("tensor")
        if wanted.kind != found.kind or wanted.element not in (0, found.element):
            return False
        if wanted.inner:
            return holds(wanted.inner, found.inner or UNKNOWN)
        if wanted.shape and wanted.shape[0] is ANY_AXES:
            wanted = wanted._replace(shape=wanted.shape[1:])
            found = found._replace(shape=found.shape and found.shape[-len(wanted.shape or ()) :])
        if wanted.shape is None or found.shape is None or len(wanted.shape) != len(found.shape):
            return wanted.shape is None
        return all(
            binds("size", dim, size) if isinstance(dim, str) else dim in (None, size)
            for dim, size in zip(wanted.shape, found.shape, strict=True)
        )

    if parameter.variable and not binds("type", parameter.variable, type.element or None):
        return False
    return parameter.pattern.kind == "unknown" or holds(parameter.pattern, type)
