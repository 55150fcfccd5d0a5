"""Literals and attribute references as operands, and the types that they take."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

from onnxc.checker import attribute_errors, operand_errors
from onnxc.checker.nodes import define
from onnxc.diagnostics import Problem, quoted, shorten
from onnxc.ir.graph import Attribute, Op
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import POISONED, Type
from onnxc.lower import attribute_values, callees, nodes, tensors
from onnxc.lower.scope import Results, Scope, Value
from onnxc.operators.signature import Parameter
from onnxc.records import NamedTuple
from onnxc.source import Placed
from onnxc.syntax import ast
from onnxc.tensors import values
from onnxc.tensors.elements import BOOL, BY_NAME, DOUBLE, FLOAT, INT32, INT64
from onnxc.tensors.literals import is_integer

WORDS = ("inf", "nan", *values.TRUTH_WORDS)
_CAST_LIKE_OPSET = 15
_INTEGER_CONSTANT_OPSET = 9


class Demand(NamedTuple):
    """The element type that a literal must have, or else a value whose type it must follow."""

    element: int = 0
    like: Value | None = None


NO_DEMAND = Demand()


def is_literal(scope: Scope, expression: object, in_list: bool = False) -> bool:
    if isinstance(expression, ast.Name):
        is_word = expression.text in WORDS and expression.value not in scope.types
        # onnx.parser takes such a word for a name, defined or not.
        return is_word and scope.unit.infers
    if isinstance(expression, ast.Array):
        return all(is_literal(scope, item, True) for item in expression.items)
    if isinstance(expression, ast.Negation) and in_list:
        return isinstance(expression.operand, ast.Name) and is_literal(scope, expression.operand)
    return isinstance(expression, ast.Number) or (
        isinstance(expression, ast.Reference) and not in_list
    )


def takes_any_type(scope: Scope, expression: object) -> bool:
    """Whether an operand is a literal, or arithmetic on nothing else."""
    if isinstance(expression, ast.Parenthesized):
        return takes_any_type(scope, expression.inner)
    if isinstance(expression, ast.Negation):
        return takes_any_type(scope, expression.operand)
    if isinstance(expression, ast.Chain):
        return leading_literals(scope, expression) > len(expression.steps)
    if isinstance(expression, ast.Reference):
        return _kind_of(scope, expression).startswith(("int", "float"))
    return is_literal(scope, expression)


def leading_literals(scope: Scope, chain: ast.Chain) -> int:
    if not takes_any_type(scope, chain.first):
        return 0
    steps = enumerate(chain.steps, 1)
    others = (count for count, step in steps if not takes_any_type(scope, step.operand))
    return next(others, len(chain.steps) + 1)


def _kind_of(scope: Scope, reference: ast.Reference) -> str:
    function = scope.unit.function
    return function.attribute_kinds.get(reference.name.value, "") if function else ""


def natural_element(scope: Scope, literals: Sequence[object]) -> int:
    found = {element for literal in literals for element in _elements_in(scope, literal)}
    return FLOAT if FLOAT in found else BOOL if found == {BOOL} else INT64


def _elements_in(scope: Scope, literal: object) -> Iterator[int]:
    parts: Sequence[object] = ()
    match literal:
        case ast.Number() | ast.Name():
            is_truth = literal.text in values.TRUTH_WORDS
            yield BOOL if is_truth else INT64 if is_integer(literal.text) else FLOAT
        case ast.Reference():
            yield FLOAT if _kind_of(scope, literal).startswith("float") else INT64
        case ast.Array():
            parts = literal.items
        case ast.Chain():
            parts = [literal.first, *(step.operand for step in literal.steps)]
        case ast.Negation():
            parts = [literal.operand]
        case ast.Parenthesized():
            parts = [literal.inner]
    for part in parts:
        yield from _elements_in(scope, part)


def demand_of(
    scope: Scope,
    parameter: Parameter,
    peers: Sequence[Value],
    literals: Sequence[object],
    outer: Demand,
) -> Demand:
    """`peers` are the other operands that must have the literals' type."""
    allowed = [
        each for each in BY_NAME.values() if f"tensor({each.name})" in (parameter.allowed or ())
    ]
    if parameter.pattern.element or len(allowed) == 1:
        return Demand(parameter.pattern.element or allowed[0].number)
    if peers:
        # Nothing holds the caller of an ONNX function to the types that it declares.
        function = scope.unit.function
        is_trusted = function is None or function.function.is_def
        known = [peer.type.element for peer in peers if peer.type.kind == "tensor"]
        return Demand(max(known), peers[0]) if any(known) and is_trusted else Demand(0, peers[0])
    if outer != NO_DEMAND:
        return outer
    natural, numbers = natural_element(scope, literals), [each.number for each in allowed]
    if natural == BOOL or natural in numbers or not numbers:
        return Demand(natural)
    preferred = (FLOAT, INT32, DOUBLE) if natural == INT64 else (DOUBLE, INT64)
    return Demand(next((number for number in preferred if number in numbers), numbers[0]))


def lower(
    scope: Scope, literal: ast.Expression, results: Results, demand: Demand
) -> Sequence[Type]:
    try:
        if len(results.names) != 1:
            message = f"this is one value, but {len(results.names)} are named"
            raise Problem("output_count", literal, message)
        if isinstance(literal, ast.Reference):
            return _reference(scope, literal, results, demand)
        if demand.element or demand.like is None:
            return _constant(
                scope, literal, demand.element or natural_element(scope, [literal]), results
            )
        natural, wide = natural_element(scope, [literal]), scope.fresh()
        types = _constant(scope, literal, DOUBLE if natural == FLOAT else natural, wide)
        return _converted(scope, Value(wide.names[0], types[0], literal), literal, results, demand)
    except Problem as problem:
        if demand.like and demand.element:
            peer = shorten(scope.unit.source.excerpt(demand.like.place))
            operand_errors.following(problem, peer, demand.like.type)
        scope.unit.fail(problem)
        scope.poison(results.names)
        return [POISONED] * len(results.names)


def _constant(
    scope: Scope, literal: ast.Expression, element: int, results: Results
) -> Sequence[Type]:
    if isinstance(literal, ast.Number) and len(literal.text) < 32:
        try:
            return of_op(scope, _number_op(literal.text, element), results, literal)
        except Problem:
            pass  # raised again below, with its place
    return of_op(scope, constant_op(tensors.of_nested(literal, element)), results, literal)


@lru_cache(maxsize=4096)
def _number_op(text: str, element: int) -> Op:
    return constant_op(tensors.of_nested(ast.Number(0, 0, text), element))


def constant_op(tensor: Tensor) -> Op:
    return Op("Constant", [Attribute("value", "tensor", tensor)], states_domain=True)


def of_op(scope: Scope, op: Op, results: Results, place: Placed) -> Sequence[Type]:
    """A Constant node, or an initializer at an opset whose Constant gives only floats."""
    node = nodes.node_of(scope, op, [], results, place)
    if scope.unit.opsets.version_of("") >= _INTEGER_CONSTANT_OPSET or scope.is_function:
        callees.standard(scope.unit, "Constant")
        return nodes.add(scope, node)
    tensor: Tensor = op.get("value")
    scope.graph.initializers.append(tensor._replace(name=results.names[0], form="operand"))
    define(scope, node, [tensor.type])
    return [scope.types[results.names[0]]]


def _attribute(name: str, value: ast.Value | None, place: Placed) -> ast.Attribute:
    named = ast.Name(place.start, place.end, name, name)
    return ast.Attribute(place.start, place.end, named, None, None, None, value)


def _reference(
    scope: Scope, given: ast.Reference, results: Results, demand: Demand
) -> Sequence[Type]:
    unit, kind = scope.unit, _kind_of(scope, given)
    known = unit.function.attribute_kinds if unit.function else {}
    name = "value" if kind == "tensor" else f"value_{kind}"
    attribute = attribute_values.reference(scope, name, given, "", "")
    if given.name.value not in known:
        raise attribute_errors.unknown_reference(given, known, unit.function is not None)
    if kind != "tensor" and kind.removesuffix("s") not in ("int", "float", "string"):
        message = f"{quoted(f'@{given.name.value}')} has no kind that can be an operand"
        help = f"declare it as a number, a list or a tensor: <{given.name.text}: float>"
        raise Problem("bad_attribute", given, message, help=help)
    own = FLOAT if kind.startswith("float") else INT64
    if own == FLOAT and demand.element:
        operand_errors.refuse_float(given, demand.element)
    is_number = takes_any_type(scope, given)
    needs_cast = is_number and demand != NO_DEMAND and demand.element != own
    first = scope.fresh() if needs_cast else results
    (type,) = nodes.emit(
        scope, callees.standard(unit, "Constant").op([attribute]), [], first, given
    )
    if is_number and type is not POISONED:
        type = scope.types[first.names[0]] = Type(
            "tensor", own, (None,) if kind.endswith("s") else ()
        )
    return (
        _converted(scope, Value(first.names[0], type, given), given, results, demand)
        if needs_cast
        else [type]
    )


def _converted(
    scope: Scope, value: Value, literal: ast.Expression, results: Results, demand: Demand
) -> Sequence[Type]:
    unit, like = scope.unit, demand.like
    if demand.element:
        op = callees.standard(unit, "Cast").op([Attribute("to", "int", demand.element)])
        return nodes.emit(scope, op, [value], results, literal)
    assert like is not None
    if like.type is POISONED:
        scope.poison(results.names)
        return [POISONED]
    if unit.opsets.version_of("") < _CAST_LIKE_OPSET:
        peer = quoted(unit.source.excerpt(like.place))
        message = (
            f"a literal can follow the unknown type of {peer} only from opset {_CAST_LIKE_OPSET}"
        )
        raise Problem("needs_opset", literal, message, help="declare the type, or raise the opset")
    op = callees.standard(unit, "CastLike").op()
    return nodes.add(scope, nodes.node_of(scope, op, [value, like], results, literal, literal))


def _standard_call(
    name: str,
    arguments: Sequence[ast.Expression],
    place: Placed,
    given: Sequence[ast.Attribute] = (),
) -> ast.Call:
    """An operator with no text is ONNX's own, whatever defs the file has."""
    start, end = place.start, place.end
    operator = ast.Operator(start, end, "", "", name)
    return ast.Call(
        start, end, operator, ast.Items(start, end, given), ast.Items(start, end, arguments)
    )


def as_concat(scope: Scope, array: ast.Array) -> ast.Call:
    """A list that has single values among its numbers, such as `[n, -1]`."""

    def one_element(item: ast.Expression) -> ast.Expression:
        if isinstance(item, ast.Array):
            message = "a nested list can hold only numbers"
            raise Problem("bad_literal", array, message, help="join the rows with Concat")
        if is_literal(scope, item, True):
            return ast.Array(item.start, item.end, [item])
        one = ast.Array(item.start, item.end, [ast.Number(item.start, item.end, "1")])
        return _standard_call("Reshape", [item, one], item)

    axis = _attribute("axis", ast.Number(array.start, array.end, "0"), array)
    return _standard_call("Concat", list(map(one_element, array.items)), array, [axis])
