"""The nodes for operands that are literals, attribute references, or worked out by the compiler."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from onnxc.checker.messages import attribute_errors, operand_errors
from onnxc.checker.nodes import define
from onnxc.diagnostics import Problem, quoted, shorten
from onnxc.ir.graph import Attribute, Node, Op
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import POISONED, Type
from onnxc.lower.consteval import evaluation, substitution
from onnxc.lower.exprs.literals import (
    NO_DEMAND,
    Demand,
    element_of,
    is_literal,
    kind_of,
    natural_element,
    takes_any_type,
)
from onnxc.lower.state import callees, nodes
from onnxc.lower.state.bindings import Const, Static
from onnxc.lower.state.scope import Results, Scope, Value
from onnxc.lower.values import attribute_values, tensors
from onnxc.source import Placed
from onnxc.syntax import ast
from onnxc.tensors import nested, rounding
from onnxc.tensors.elements import BOOL, BY_NAME, BY_NUMBER, DOUBLE, FLOAT, INT64, Element

_FLOAT, _HALVES = BY_NUMBER[FLOAT], (BY_NAME["float16"], BY_NAME["bfloat16"])
_CAST_LIKE_OPSET = 15
# From here on, a Constant has `value_float` and its kin.
_NUMBER_CONSTANT_OPSET = 12
_INTEGER_CONSTANT_OPSET = 9


def lower(
    scope: Scope,
    literal: ast.Expression,
    results: Results,
    demand: Demand,
    const: Const | None = None,
) -> Sequence[Type]:
    """With `const`, the literal is only the place for it."""
    if len(results.names) != 1:
        raise Problem(
            "output_count", literal, f"this is one value, but {len(results.names)} are named"
        )
    if const is None and not is_literal(scope, literal):
        const = evaluation.const_of(scope, literal)
    if scope.unit.compilation.options.symbol_table and (scope.unit.function or scope.names.renames):
        scope.unit.compilation.options.symbol_table.constant_in_def(
            scope.unit, literal, demand.element
        )
    try:
        if const is not None:
            return _lower_known(scope, *_spelt(const, literal, demand), results, demand)
        if isinstance(literal, ast.Reference):
            return _reference(scope, literal, results, demand)
        return _lower_known(scope, literal, natural_element(scope, [literal]), results, demand)
    except Problem as problem:
        if demand.like and demand.element:
            peer = shorten(scope.unit.source.excerpt(demand.like.place))
            operand_errors.following(problem, peer, demand.like.type)
        if const is not None:
            problem.fix = None  # it would put a number in the place of what computes it
            if problem.code == "bad_literal" and "/" in scope.unit.source.excerpt(literal):
                problem.help = evaluation.FLOOR_ADVICE
        scope.unit.fail(problem)
        scope.poison(results.names)
        return [POISONED] * len(results.names)


def _spelt(const: Const, place: Placed, demand: Demand) -> tuple[nested.Nested, int]:
    """The literal that a const stands for here, and its own element type."""

    def as_numbers(value: Static) -> Static:
        if isinstance(value, list):
            return list(map(as_numbers, value))
        if value is None:
            help = "it can leave out an operand of a call or an attribute, or be an unknown size"
            raise Problem("bad_literal", place, "this is None, which is no value", help=help)
        if isinstance(value, bool) and demand.element not in (0, BOOL):
            return int(value)
        return value.number if isinstance(value, Element) else value

    value = as_numbers(const.value)
    return substitution.as_value(value, place), element_of(value)


def _lower_known(
    scope: Scope, literal: nested.Nested, natural: int, results: Results, demand: Demand
) -> Sequence[Type]:
    if demand.element or demand.like is None:
        return _constant(scope, literal, demand.element or natural, results)
    own = of_any_type(scope, literal, natural)
    return _converted(scope, own, literal, results, demand)


def of_any_type(scope: Scope, literal: nested.Nested, natural: int) -> Value:
    """A constant that is to be converted to a type that is not known yet."""
    if natural == FLOAT and not getattr(scope.unit.function, "is_rule", False):
        # Runtimes convert a double to a smaller type by way of a float.
        texts = (leaf.text for leaf in nested.flatten(literal)[1])
        if not all(rounding.survives(half, text, _FLOAT) for text in texts for half in _HALVES):
            scope.unit.needs_call()
    wide = scope.fresh()
    types = _constant(scope, literal, DOUBLE if natural == FLOAT else natural, wide)
    if natural == FLOAT and scope.is_function:
        scope.unit.emitted.wide_literals.append((scope.graph.nodes[-1], literal))
    return Value(wide.names[0], types[0], literal)


def _constant(
    scope: Scope, literal: nested.Nested, element: int, results: Results
) -> Sequence[Type]:
    op = None
    if isinstance(literal, ast.Number) and len(literal.text) < 32:
        op = _number_op(literal.text, element)
    if op is None:
        op = nodes.constant_op(tensors.of_nested(literal, element))
        if lost := rounding.first_lost(BY_NUMBER[element], nested.flatten(literal)[1]):
            scope.unit.report(lost)
    return of_op(scope, op, results, literal)


@lru_cache(maxsize=4096)
def _number_op(text: str, element: int) -> Op | None:
    """None if there is something to say of it, for which its place is needed."""
    number = ast.Number(0, 0, text)
    try:
        op = nodes.constant_op(tensors.of_nested(number, element))
    except Problem:
        return None
    return None if rounding.first_lost(BY_NUMBER[element], [number]) else op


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


def _reference(
    scope: Scope, given: ast.Reference, results: Results, demand: Demand
) -> Sequence[Type]:
    unit, kind = scope.unit, kind_of(scope, given)
    if scope.names.attributes is not None:
        return _argument(scope, given, results)
    known = unit.function.attribute_kinds if unit.function else {}
    name = "value" if kind == "tensor" else f"value_{kind}"
    attribute = attribute_values.reference(scope, name, given, "", "")
    if given.name.value not in known:
        raise attribute_errors.unknown_reference(given, known, unit.function is not None)
    if kind != "tensor" and kind.removesuffix("s") not in ("int", "float", "string"):
        message = f"{quoted(f'@{given.name.value}')} has no kind that can be an operand"
        help = f"declare it as a number, a list or a tensor: <{given.name.text}: float>"
        raise Problem("bad_attribute", given, message, help=help)
    if kind != "tensor" and unit.opsets.version_of("") < _NUMBER_CONSTANT_OPSET:
        unit.needs_call()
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


def _argument(scope: Scope, given: ast.Reference, results: Results) -> Sequence[Type]:
    """In an expanded def, an attribute that is no number or string."""
    argument = (scope.names.attributes or {}).get(given.name.value)
    if not isinstance(argument, Attribute) or not isinstance(argument.value, Tensor):
        evaluation.evaluate(scope, given)  # which says why it cannot be an operand
        raise evaluation.not_static(scope, given)
    return of_op(scope, nodes.constant_op(argument.value), results, given)


def _converted(
    scope: Scope, value: Value, literal: nested.Nested, results: Results, demand: Demand
) -> Sequence[Type]:
    unit, like = scope.unit, demand.like
    if demand.element:
        op = callees.standard(unit, "Cast").op([Attribute("to", "int", demand.element)])
        return nodes.emit_construct(scope, "literal", op, [value], results, literal, literal)
    assert like is not None
    if like.type is POISONED:
        scope.poison(results.names)
        return [POISONED]
    if unit.opsets.version_of("") < _CAST_LIKE_OPSET:
        if getattr(unit.function, "is_rule", False):  # where a match will tell the type
            scope.graph.nodes.append(
                Node(Op("CastLike"), [value.name, like.name], [*results.names])
            )
            scope.bind(results.names[0], type := Type("tensor", 0, value.type.shape))
            return [type]
        unit.needs_call()
        peer = quoted(unit.source.excerpt(like.place))
        message = (
            f"a literal can follow the unknown type of {peer} only from opset {_CAST_LIKE_OPSET}"
        )
        raise Problem("needs_opset", literal, message, help="declare the type, or raise the opset")
    op = callees.standard(unit, "CastLike").op()
    return nodes.emit_construct(scope, "literal", op, [value, like], results, literal, literal)
