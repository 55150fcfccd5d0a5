"""Flattens an expression into nodes."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.ir.types import Type
from onnxc.lower import attributes, callees, constants, imported_models, nodes
from onnxc.lower.constants import NO_DEMAND, Demand
from onnxc.lower.scope import Results, Scope, Value
from onnxc.operators.signature import Signature, parameter_at
from onnxc.source import Placed, Span
from onnxc.syntax import ast

_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "@": "MatMul"}

# An operand that is already lowered, or one that is yet to be.
Argument = Value | ast.Expression


def lower(
    scope: Scope, expression: ast.Expression, results: Results, demand: Demand = NO_DEMAND
) -> Sequence[Type]:
    """Computes an expression into the given names. `demand` types what has only literals."""
    if isinstance(expression, ast.Call):
        return _call(scope, expression, results, demand)
    scope.unit.require_types()
    if isinstance(expression, ast.Parenthesized):
        return lower(scope, expression.inner, results, demand)
    if isinstance(expression, ast.Chain):
        return _chain(scope, expression, results, demand)
    if isinstance(expression, ast.Negation):
        return apply(scope, "Neg", [expression.operand], results, expression, demand)
    if isinstance(expression, ast.Array) and not constants.is_literal(scope, expression):
        return _call(scope, constants.as_concat(scope, expression), results, demand)
    if constants.is_literal(scope, expression):
        return constants.lower(scope, expression, results, demand)
    return apply(scope, "Identity", [expression], results, expression)


def value_of(scope: Scope, argument: Argument, demand: Demand = NO_DEMAND) -> Value:
    if isinstance(argument, Value):
        return argument
    if isinstance(argument, ast.Name) and not constants.is_literal(scope, argument):
        return scope.use(argument)
    scope.unit.require_types()
    if isinstance(argument, ast.Parenthesized):
        return value_of(scope, argument.inner, demand)
    name = scope.unit.fresh_names.next()
    return Value(name, lower(scope, argument, Results([name]), demand)[0], argument)


def apply(
    scope: Scope,
    name: str,
    arguments: Sequence[Argument],
    results: Results,
    place: Placed,
    demand: Demand = NO_DEMAND,
) -> Sequence[Type]:
    signature = callees.standard(scope.unit, name).callee.signature
    operands = _operands(scope, signature, arguments, demand)
    return nodes.emit(scope, nodes.standard_op(name), operands, results, place)


def _call(scope: Scope, call: ast.Call, results: Results, demand: Demand) -> Sequence[Type]:
    unit = scope.unit
    if not call.operator.text:
        resolved = callees.standard(unit, call.operator.name)
    else:
        resolved = callees.resolve(unit, call.operator)
        if unit.notes:
            unit.notes.call(call, resolved)
    errors_before = unit.error_count
    op = resolved.op(attributes.lower_all(scope, resolved, call))
    is_sound = unit.error_count == errors_before
    operands = _operands(scope, resolved.callee.signature, call.arguments.items, demand)
    node = nodes.node_of(scope, op, operands, results, call)
    if resolved.model:
        return imported_models.inline(scope, resolved.model, node, call, is_sound)
    return nodes.add(scope, node, is_sound, resolved.is_lost)


def _chain(scope: Scope, chain: ast.Chain, results: Results, demand: Demand) -> Sequence[Type]:
    left: Argument = chain.first
    steps = chain.steps
    # Literals at the start wait for the first real operand, whose type they take.
    waiting = constants.leading_literals(scope, chain)
    if waiting > len(steps):
        demand = (
            demand if demand != NO_DEMAND else Demand(constants.natural_element(scope, [chain]))
        )
    elif waiting > 1:
        left = chain._replace(end=steps[waiting - 2].operand.end, steps=steps[: waiting - 1])
        steps = steps[waiting - 1 :]
    for symbol, operand in steps[:-1]:
        name, place = scope.unit.fresh_names.next(), Span(chain.start, operand.end)
        types = apply(scope, _OPERATORS[symbol], [left, operand], Results([name]), place, demand)
        left = Value(name, types[0], place)
    symbol, operand = steps[-1]
    return apply(scope, _OPERATORS[symbol], [left, operand], results, chain, demand)


def _operands(
    scope: Scope, signature: Signature | None, arguments: Sequence[Argument], demand: Demand
) -> list[Value]:
    """Lowers the literals last, since the other operands decide their types."""
    lowered = [
        None if constants.takes_any_type(scope, argument) else value_of(scope, argument)
        for argument in arguments
    ]
    if None not in lowered or signature is None or not signature.inputs:
        return [
            value or value_of(scope, each) for value, each in zip(lowered, arguments, strict=True)
        ]
    parameters = [parameter_at(signature.inputs, index) for index in range(len(arguments))]
    groups: dict[str | int, list[int]] = {}
    for index, parameter in enumerate(parameters):
        groups.setdefault(parameter.variable or index, []).append(index)
    for variable, indices in groups.items():
        waiting = [index for index in indices if lowered[index] is None]
        if waiting:
            is_result = bool(signature.outputs) and signature.outputs[0].variable == variable
            shared = constants.demand_of(
                scope,
                parameters[indices[0]],
                [value for index in indices if (value := lowered[index]) and value.name],
                [arguments[index] for index in waiting],
                demand if is_result else NO_DEMAND,
            )
            for index in waiting:
                lowered[index] = value_of(scope, arguments[index], shared)
    return [value for value in lowered if value]
