"""Flattens an expression into nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, assert_never

from onnxc.checker.messages import foreign_names
from onnxc.checker.nodes import report_undefined
from onnxc.diagnostics import Problem, quoted, shorten
from onnxc.ir.graph import HOLE, Attribute
from onnxc.ir.types import POISONED, UNKNOWN, Type
from onnxc.lower.consteval import evaluation, substitution
from onnxc.lower.exprs import calls, constants, indexing, infix, literals
from onnxc.lower.exprs.literals import NO_DEMAND, Demand
from onnxc.lower.state import callees, nodes
from onnxc.lower.state.bindings import Gone
from onnxc.lower.state.context import Abandoned
from onnxc.lower.state.scope import Argument, Results, Scope, Value
from onnxc.lower.values import tensors, weights
from onnxc.operators.signature import Signature, parameter_at
from onnxc.source import Placed, Span
from onnxc.syntax import ast
from onnxc.tensors.elements import BY_NUMBER, Element
from onnxc.tensors.trees import Tree

_PATHS = ast.Name, ast.Member, ast.Index


def lower(
    scope: Scope, expression: ast.Expression, results: Results, demand: Demand = NO_DEMAND
) -> Sequence[Type]:
    """Computes an expression into the given names. `demand` types what has only literals."""
    if isinstance(expression, ast.Call) and not evaluation.built_in(scope, expression):
        return calls.lower(scope, expression, results, demand)
    scope.unit.require_types()
    if isinstance(expression, ast.Chain) and not evaluation.is_static(scope, expression):
        return _chain(scope, expression, results, demand)
    if literals.is_literal(scope, expression) or literals.is_worked_out(scope, expression):
        return constants.lower(scope, expression, results, demand)
    match expression:
        case ast.Parenthesized():
            return lower(scope, expression.inner, results, demand)
        case ast.Chain():
            return _chain(scope, expression, results, demand)
        case ast.Negation():
            return apply(scope, "Neg", [expression.operand], results, expression, demand)
        case ast.Inversion():
            return infix.inverted(scope, expression, results)
        case ast.Power():
            return infix.power(scope, expression, results)
        case ast.Array():
            return [joined(scope, expression.items, results, expression, demand).type]
        case ast.Tensor():
            op = nodes.constant_op(tensors.lower_literal(scope, expression, holds_values=True))
            return constants.of_op(scope, op, results, expression)
        case ast.Index() if not evaluation.tree_of(scope, expression):
            return indexing.lower(scope, expression, results)
        case ast.Member() if _is_transposition(scope, expression) and not _stored_matrix(
            scope, expression
        ):
            return _transposed(scope, expression, results)
        case ast.Name() | ast.Member() | ast.Index() if len(results.names) > 1:
            message = f"this is one value, but {len(results.names)} are named"
            help = "there are no tuples; assign each name in a statement of its own"
            raise Problem("output_count", expression, message, help=help)
        case ast.Name() | ast.Member() | ast.Index():
            return apply(scope, "Identity", [expression], results, expression)
        case ast.Call():
            raise Problem(
                "unknown_operator",
                expression,
                "a range is no tensor",
                help=foreign_names.for_operator("range"),
            )
        case ast.Number() | ast.Reference():
            return constants.lower(scope, expression, results, demand)
    assert_never(expression)


def value_of(scope: Scope, argument: Argument, demand: Demand = NO_DEMAND) -> Value:
    if isinstance(argument, Value):
        return argument
    if isinstance(argument, ast.Name) and not evaluation.is_static(scope, argument):
        return _named(scope, argument)
    scope.unit.require_types()
    if isinstance(argument, ast.Parenthesized):
        return value_of(scope, argument.inner, demand)
    if isinstance(argument, _PATHS) and (tree := evaluation.tree_of(scope, argument)):
        return weights.value_of(scope, tree, argument)
    if isinstance(argument, ast.Member) and not evaluation.is_static(scope, argument):
        if not _is_transposition(scope, argument):
            raise _no_member(scope, argument)
        if matrix := _stored_matrix(scope, argument):
            return weights.value_of(scope, matrix, argument, is_transposed=True)
    results = scope.fresh()
    return Value(results.names[0], lower(scope, argument, results, demand)[0], argument)


def _is_transposition(scope: Scope, member: ast.Member) -> bool:
    is_other = evaluation.is_static(scope, member) or evaluation.tree_of(scope, member)
    return member.name.text == "T" and not is_other


def _stored_matrix(scope: Scope, member: ast.Member) -> Tree | None:
    tree = evaluation.tree_of(scope, member.base)
    return tree if tree and weights.can_transpose(scope, tree, member) else None


def _transposed(scope: Scope, member: ast.Member, results: Results) -> Sequence[Type]:
    value = value_of(scope, member.base)
    if value.type is not POISONED and not value.type.is_known:
        scope.unit.needs_call()  # it may be given a stored matrix
    return apply(scope, "Transpose", [value], results, member)


def _named(scope: Scope, name: ast.Name) -> Value:
    scope.mention(name)
    if not scope.unit.infers:
        return Value(name.value, UNKNOWN, name)
    if name.text == "_" and scope.unit.compilation.options.has_holes:
        scope.hoist(hole := f"{HOLE}{scope.unit.fresh_names.new('_')}", UNKNOWN)
        return Value(hole, UNKNOWN, name)
    found = scope.binding(name.value)
    if isinstance(found, str):
        return Value(found, scope.types[found], name)
    if tree := evaluation.tree_of(scope, name):
        return weights.value_of(scope, tree, name)
    if found is None and (source := scope.size_source(name.text)):
        return _size(scope, *source, name)
    type = report_undefined(
        scope,
        name,
        lambda: found.problem(name) if isinstance(found, Gone) else scope.undefined(name),
    )
    return Value(name.value if type is UNKNOWN else scope.poisoned(), type, name)


def _size(scope: Scope, input: str, axis: int, place: ast.Name) -> Value:
    """The nodes for a size are shared by all that can see them."""
    known, emit = scope.unit.emitted.sizes, Emitter(scope, place)

    def shared(key: tuple[str, int], operator: str, *operands: Any) -> Value:
        if known.get(key, "\0") not in scope.types:
            known[key] = emit(operator, *operands).name
        return Value(known[key], scope.types[known[key]], place)

    shape = shared((input, -1), "Shape", Value(input, scope.types[input], place))
    return shared((input, axis), "Gather", shape, axis)


def _no_member(scope: Scope, member: ast.Member) -> Exception:
    base, name = member.base, member.name.value
    owner = shorten(scope.unit.source.one_line(base))
    if (
        isinstance(base, ast.Name)
        and base.value in scope.unit.module.libraries
        and scope.binding(base.value) is None
    ):
        return Problem(
            "undefined_name", member, f"the library {quoted(owner)} has no const {quoted(name)}"
        )
    type = value_of(scope, base).type
    if type is POISONED:
        return Abandoned()
    if not type.is_known:
        scope.unit.needs_call()  # it may be given a tree of weights
    help = foreign_names.for_member(name, owner) or "only a tree of weights has members"
    return Problem(
        "unknown_field", member, f"{owner}: {type} has no member {quoted(name)}", help=help
    )


class Emitter:
    """Adds standard operators for one construct. Python's numbers and lists are literals to it."""

    def __init__(self, scope: Scope, place: Placed) -> None:
        self.scope, self.place = scope, Span(place.start, place.end)
        self.opset = scope.unit.opsets.version_of("")

    def __call__(
        self, name: str, *operands: Any, into: Results | None = None, **attributes: Any
    ) -> Value:
        scope, results = self.scope, into or self.scope.fresh()
        if len(results.names) != 1:
            raise Problem(
                "output_count", self.place, f"this is one value, but {len(results.names)} are named"
            )
        resolved = callees.standard(scope.unit, name)
        given = operands_of(
            scope, resolved.callee.signature, list(map(self.literal, operands)), NO_DEMAND
        )
        settings = [
            Attribute(key, "ints", tuple(value))
            if isinstance(value, list)
            else Attribute(key, "int", value)
            for key, value in attributes.items()
        ]
        op = resolved.op(settings) if settings else callees.standard_op(name)
        return Value(
            results.names[0], nodes.emit(scope, op, given, results, self.place)[0], self.place
        )

    def literal(self, operand: Any) -> Any:
        if isinstance(operand, list):
            return ast.Array(*self.place, list(map(self.literal, operand)))
        return (
            substitution.as_value(operand, self.place)
            if isinstance(operand, (int, float))
            else operand
        )

    def with_axes(
        self,
        name: str,
        value: Value,
        axes: list[int],
        into: Results | None = None,
        **attributes: Any,
    ) -> Value:
        """For Unsqueeze and ReduceSum, whose axes became an input at opset 13."""
        if self.opset >= 13:
            return self(name, value, axes, into=into, **attributes)
        return self(name, value, into=into, axes=axes, **attributes)

    def cast(self, value: Value, element: int) -> Value:
        return value if value.type.element == element else self("Cast", value, to=element)


def joined(
    scope: Scope,
    items: Sequence[Argument],
    results: Results,
    place: Placed,
    demand: Demand = NO_DEMAND,
) -> Value:
    """A list that has single values among its numbers, such as `[n, -1]`."""

    def one_element(item: Argument) -> Argument:
        if isinstance(item, ast.Array):
            raise Problem(
                "bad_literal",
                place,
                "a nested list can hold only numbers",
                help="join the rows with Concat",
            )
        if not isinstance(item, Value) and (
            literals.is_literal(scope, item, True) or evaluation.is_static(scope, item)
        ):
            return ast.Array(item.start, item.end, [item])
        return _as_vector(scope, item)

    resolved = callees.standard(scope.unit, "Concat")
    operands = operands_of(scope, resolved.callee.signature, list(map(one_element, items)), demand)
    types = nodes.emit(
        scope,
        resolved.op([Attribute("axis", "int", 0)]),
        operands,
        results,
        Span(place.start, place.end),
    )
    return Value(results.names[0] if results.names else "", types[0] if types else POISONED, place)


def _as_vector(scope: Scope, item: Argument) -> Value:
    results, place = scope.fresh(), item.place if isinstance(item, Value) else item
    place, reshape = Span(place.start, place.end), callees.standard(scope.unit, "Reshape")
    arguments = [item, Emitter(scope, place).literal([1])]
    operands = operands_of(scope, reshape.callee.signature, arguments, NO_DEMAND)
    if operands[0].type.shape in ((), (1,)):
        types = nodes.emit(scope, reshape.op(), operands, results, place)
    else:
        types = nodes.emit_construct(scope, "item", reshape.op(), operands, results, place)
    return Value(results.names[0], types[0], place)


def apply(
    scope: Scope,
    name: str,
    arguments: Sequence[Argument],
    results: Results,
    place: Placed,
    demand: Demand = NO_DEMAND,
) -> Sequence[Type]:
    signature = callees.standard(scope.unit, name).callee.signature
    operands = operands_of(scope, signature, arguments, demand)
    return nodes.emit(scope, callees.standard_op(name), operands, results, place)


def peers(scope: Scope, left: Argument, right: Argument, demand: Demand = NO_DEMAND) -> list[Value]:
    """The operands of a symbol. A literal among them takes the other's type."""
    signature = callees.standard(scope.unit, "Add").callee.signature
    return operands_of(scope, signature, [left, right], demand)


def element_of(scope: Scope, purpose: str, *values: Value) -> Element:
    """For a construct whose nodes depend on the element type."""
    if any(each.type is POISONED for each in values):
        raise Abandoned
    known = next(
        (each.type.element for each in values if each.type.kind == "tensor" and each.type.element),
        0,
    )
    if not known:
        scope.unit.needs_call()
        subject = (
            f"{shorten(scope.unit.source.one_line(values[0].place))}, which is {values[0].type}"
        )
        message = f"{purpose} needs the element type of {subject}"
        raise Problem(
            "missing_type", values[0].place, message, help="declare it, as in `float[N] name = ...`"
        )
    return BY_NUMBER[known]


def _chain(scope: Scope, chain: ast.Chain, results: Results, demand: Demand) -> Sequence[Type]:
    left: Argument = chain.first
    steps = chain.steps
    # Literals at the start wait for the first real operand, whose type they take.
    waiting = literals.leading_literals(scope, chain)
    if waiting > len(steps):
        demand = demand if demand != NO_DEMAND else Demand(literals.natural_element(scope, [chain]))
    elif waiting > 1:
        left = chain._replace(end=steps[waiting - 2].operand.end, steps=steps[: waiting - 1])
        steps = steps[waiting - 1 :]
    for symbol, operand in steps[:-1]:
        inner, place = scope.fresh(), Span(chain.start, operand.end)
        types = infix.binary(scope, symbol, left, operand, inner, place, demand)
        left = Value(inner.names[0], types[0], place)
    symbol, operand = steps[-1]
    return infix.binary(scope, symbol, left, operand, results, chain, demand)


def operands_of(
    scope: Scope, signature: Signature | None, arguments: Sequence[Argument], demand: Demand
) -> list[Value]:
    """Lowers the literals last, since the other operands decide their types."""
    lowered: list[Value | None] = []
    for each in arguments:
        if type(each) is ast.Name and (value := scope.plain_value(each)):
            lowered.append(value)
        else:
            lowered.append(None if literals.takes_any_type(scope, each) else value_of(scope, each))
    if all(lowered):
        return lowered  # type: ignore[return-value]
    if signature is None or not signature.inputs:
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
            shared = literals.demand_of(
                scope,
                parameters[indices[0]],
                [value for index in indices if (value := lowered[index]) and value.name],
                [arguments[index] for index in waiting],
                demand if is_result else NO_DEMAND,
            )
            if signature.name == "Pow" and signature.origin == "onnx":
                shared = infix.demand_in_power(scope, arguments, lowered, indices[0], shared)
            for index in waiting:
                lowered[index] = value_of(scope, arguments[index], shared)
    return [value for value in lowered if value]
