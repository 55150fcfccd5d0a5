"""Literals and attribute references as operands, and the types that they take."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from onnxc.diagnostics import Problem, quoted, shorten
from onnxc.ir.types import POISONED, UNKNOWN, Type
from onnxc.lower import attribute_errors, attributes, expressions, nested, nodes, values
from onnxc.lower.scope import Scope, Value
from onnxc.operators.operation import AttributeValue
from onnxc.operators.signature import Parameter
from onnxc.records import NamedTuple
from onnxc.source import Placed
from onnxc.syntax import ast
from onnxc.tensors.elements import BOOL, BY_NAME, BY_NUMBER, DOUBLE, FLOAT, INT32, INT64
from onnxc.tensors.literals import is_integer
from onnxc.wire.encode import ATTRIBUTE, GRAPH, TENSOR
from onnxc.wire.schema import ATTRIBUTE_KINDS

if TYPE_CHECKING:
    from onnxc.lower.nodes import Results

_WORDS = ("inf", "nan", *values.TRUTH_WORDS)
_CAST_LIKE_OPSET = 15
_INTEGER_CONSTANT_OPSET = 9


class Demand(NamedTuple):
    """The element type that a literal must have, or else a value whose type it must follow."""

    element: int = 0
    like: Value | None = None


NO_DEMAND = Demand()


def is_literal(scope: Scope, expression: object, in_list: bool = False) -> bool:
    if isinstance(expression, ast.Name):
        is_word = expression.text in _WORDS and expression.value not in scope.types
        # onnx.parser takes such a word for a name, defined or not.
        return is_word and scope.unit.infers and not scope.unit.compilation.options.is_printed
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
        is_trusted = function is None or function.graph.is_def or scope.unit.arguments is not None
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
            raise Problem(
                "output_count", literal, f"this is one value, but {len(results.names)} are named"
            )
        if isinstance(literal, ast.Reference):
            return _reference(scope, literal, results, demand)
        natural = natural_element(scope, [literal])
        if demand.element or demand.like is None:
            return [_constant(scope, literal, demand.element or natural, results)]
        wide = nodes.Results([scope.unit.fresh_names.next()])
        type = _constant(scope, literal, DOUBLE if natural == FLOAT else natural, wide)
        return _converted(scope, Value(wide.names[0], type, literal), results, demand)
    except Problem as problem:
        if demand.like and demand.element and problem.code in ("bad_literal", "out_of_range"):
            peer = shorten(scope.unit.source.excerpt(demand.like.place))
            reason = f"the literal takes the element type of {peer}: {demand.like.type}"
            problem.help = f"{reason}; {problem.help}" if problem.help else reason
        scope.unit.fail(problem)
        return [POISONED] * len(results.names)


def _constant(scope: Scope, literal: ast.Expression, element: int, results: Results) -> Type:
    encoded, type = nested.encode(literal, element)
    unit = scope.unit
    unit.ir_version = max(unit.ir_version, BY_NUMBER[element].ir_version)
    if unit.opsets.version_of("") < _INTEGER_CONSTANT_OPSET and not scope.is_function:
        unit.use_feature("initializer")
        scope.other_fields.append(
            GRAPH.block("initializer", encoded + TENSOR.text("name", results.names[0]))
        )
        return type
    return constant_node(scope, encoded, type, results, literal)


def constant_node(
    scope: Scope, encoded: bytes, type: Type, results: Results, place: Placed
) -> Type:
    payload = ATTRIBUTE.block("t", encoded) + ATTRIBUTE.integer(
        "type", ATTRIBUTE_KINDS["tensor"].number
    )
    return _constant_from(scope, "value", AttributeValue("tensor", payload, type), results, place)


def _constant_from(
    scope: Scope, name: str, value: AttributeValue, results: Results, place: Placed
) -> Type:
    callee = expressions.standard(scope, "Constant", place)
    node = nodes.Node(callee, [(_attribute(name, None, place), value)], [], results, place)
    return nodes.add(scope, node)[0]


def _attribute(name: str, value: ast.Value | None, place: Placed) -> ast.Attribute:
    named = ast.Name(place.start, place.end, name, name)
    return ast.Attribute(place.start, place.end, named, None, None, None, value)


def _reference(
    scope: Scope, given: ast.Reference, results: Results, demand: Demand
) -> Sequence[Type]:
    unit, kind, shown = scope.unit, _kind_of(scope, given), quoted(f"@{given.name.value}")
    known = unit.function.attribute_kinds if unit.function else {}
    if given.name.value not in known:
        raise attribute_errors.unknown_reference(given, known, unit.function is not None)
    value = attributes.reference(scope, given, "", "")
    if value is None:
        raise Problem(
            "missing_attribute", given, f"{shown} is an operand, so the call must give it"
        )
    if kind != "tensor" and kind.removesuffix("s") not in ("int", "float", "string"):
        help = f"declare it as a number, a list or a tensor: <{given.name.text}: float>"
        raise Problem(
            "bad_attribute", given, f"{shown} has no kind that can be an operand", help=help
        )
    own = FLOAT if kind.startswith("float") else INT64
    if own == FLOAT and demand.element and BY_NUMBER[demand.element].kind != "float":
        message = f"{shown} is a float, but {BY_NUMBER[demand.element].name} is needed here"
        raise Problem("type_mismatch", given, message)
    needs_cast = takes_any_type(scope, given) and demand != NO_DEMAND and demand.element != own
    first = nodes.Results([unit.fresh_names.next()]) if needs_cast else results
    type = _constant_from(
        scope, "value" if kind == "tensor" else f"value_{kind}", value, first, given
    )
    if value.value is None and kind.removesuffix("s") in ("int", "float"):
        type = Type("tensor", own, (None,) if kind.endswith("s") else ())
    return (
        _converted(scope, Value(first.names[0], type, given), results, demand)
        if needs_cast
        else [type]
    )


def _converted(scope: Scope, value: Value, results: Results, demand: Demand) -> Sequence[Type]:
    place = value.place
    if demand.element:
        to = _attribute("to", ast.Number(place.start, place.end, str(demand.element)), place)
        call = _standard_call("Cast", [], place, [to])
        callee = expressions.standard(scope, "Cast", place)
        entries = attributes.lower_all(scope, callee, call)
        return nodes.add(scope, nodes.Node(callee, entries, [value], results, place))
    assert demand.like is not None
    if demand.like.type is POISONED:
        return [POISONED]
    if scope.unit.opsets.version_of("") < _CAST_LIKE_OPSET:
        peer = quoted(scope.unit.source.excerpt(demand.like.place))
        message = (
            f"a literal can follow the unknown type of {peer} only from opset {_CAST_LIKE_OPSET}"
        )
        raise Problem("needs_opset", place, message, help="declare the type, or raise the opset")
    like = demand.like._replace(type=UNKNOWN)
    return expressions.apply(scope, "CastLike", [value, like], results, place)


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
