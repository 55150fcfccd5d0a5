"""Checks inputs against a signature, and finds what it says of the outputs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from onnxc.diagnostics import listed, quoted
from onnxc.ir.types import UNKNOWN, Dim, Type, constraint_of, differ, merged, tensor
from onnxc.operators.operation import Mismatch, operand, operand_name
from onnxc.operators.signature import Parameter, Signature, parameter_at, readable
from onnxc.tensors.elements import BY_NAME, element_name


def output_types(signature: Signature, inputs: Sequence[Type], count: int) -> list[Type]:
    bound: dict[str, int] = {}
    dims: dict[str, tuple[Dim, int]] = {}
    for index, given in enumerate(inputs):
        parameter = parameter_at(signature.inputs, index)
        if given.kind == "absent":
            if parameter.option == "single" and signature.origin != "function":
                message = f"{signature.name} needs its input {quoted(parameter.name)}"
                raise Mismatch("input_count", f"{message}, which is omitted here")
            continue
        _check_type(signature, parameter, inputs, index, bound)
        if parameter.pattern is not UNKNOWN:
            _check_pattern(signature, parameter, given, index, dims)
    variables = {variable: inputs[index] for variable, index in bound.items()}
    parameters = (parameter_at(signature.outputs, index) for index in range(count))
    return [_output_type(parameter, variables, dims) for parameter in parameters]


@lru_cache(maxsize=4096)
def _constraint(kind: str, element: int) -> str | None:
    return constraint_of(Type(kind, element))


def constraint(type: Type) -> str | None:
    return _constraint("tensor", type.element) if type.kind == "tensor" else constraint_of(type)


def _check_type(
    signature: Signature,
    parameter: Parameter,
    inputs: Sequence[Type],
    index: int,
    bound: dict[str, int],
) -> None:
    given = constraint(inputs[index])
    if given is None:
        return
    first = bound.get(parameter.variable, index)
    if parameter.allowed and given not in parameter.allowed:
        message = (
            f"{signature.name} cannot take {operand(index)} as its input {quoted(parameter.name)}"
        )
        help = f"{quoted(parameter.name)} may be {allowed_types(parameter)}"
        raise Mismatch("type_mismatch", message, help)
    if first != index and given != constraint(inputs[first]):
        message = f"{signature.name} needs {operand(first)} and {operand(index)} to have one type"
        cast = f"Cast <to = {element_name(inputs[first].element)}> ({operand_name(index)})"
        raise Mismatch(
            "type_mismatch", message, None if inputs[first].inner else f"convert one: {cast}"
        )
    if parameter.variable:
        bound[parameter.variable] = first


def allowed_types(parameter: Parameter, most: int = 14) -> str:
    order = {f"tensor({name})": position for position, name in enumerate(BY_NAME)}
    ordered = sorted(parameter.allowed or (), key=lambda each: (order.get(each, len(order)), each))
    return listed(map(readable, ordered), "or", most)


def _check_pattern(
    signature: Signature,
    parameter: Parameter,
    given: Type,
    index: int,
    dims: dict[str, tuple[Dim, int]],
) -> None:
    pattern = parameter.pattern
    if merged(pattern, given) is None:
        is_shape = merged(pattern.without_shape(), given) is not None
        expected = str(pattern).replace(
            "tensor", parameter.variable or "tensor", not pattern.element
        )
        message = (
            f"{signature.name} takes {parameter.name}: {expected}, but is given {operand(index)}"
        )
        raise Mismatch("shape_mismatch" if is_shape else "type_mismatch", message)
    for symbol, dim in zip(pattern.shape or (), given.shape or (), strict=False):
        if isinstance(symbol, str) and dim is not None:
            known, first = dims.setdefault(symbol, (dim, index))
            if differ(known, dim):
                message = (
                    f"{signature.name} needs one size for {symbol}, "
                    f"but it is {known} in {operand(first)} and {dim} in {operand(index)}"
                )
                raise Mismatch("shape_mismatch", message)
            if isinstance(dim, int):
                dims[symbol] = dim, index


def _output_type(
    parameter: Parameter, variables: dict[str, Type], dims: dict[str, tuple[Dim, int]]
) -> Type:
    bound = variables.get(parameter.variable)
    if parameter.pattern is not UNKNOWN:
        return _instance(parameter.pattern, bound.element if bound else 0, dims)
    if bound:
        return tensor(bound.element) if bound.kind == "tensor" else bound.without_shape()
    return implied_by(parameter.allowed)


def _instance(pattern: Type, element: int, dims: dict[str, tuple[Dim, int]]) -> Type:
    if pattern.inner:
        return pattern._replace(inner=_instance(pattern.inner, element, dims))
    if pattern.kind == "opaque":
        return pattern
    shape = pattern.shape and tuple(
        dims.get(dim, (None,))[0] if isinstance(dim, str) else dim for dim in pattern.shape
    )
    return Type(pattern.kind, pattern.element or element, shape)


@lru_cache(maxsize=1024)
def implied_by(allowed: frozenset[str] | None) -> Type:
    """What is known of a value from the set of its possible types."""
    names = [re.fullmatch(r"tensor\((\w+)\)", each) for each in allowed or ()]
    if not names or not all(names):
        return UNKNOWN
    only = BY_NAME.get(names[0][1]) if len(names) == 1 and names[0] else None
    return tensor(only.number if only else 0)
