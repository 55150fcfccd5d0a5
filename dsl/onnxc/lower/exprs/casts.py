"""A Cast or a CastLike of a constant, which must not be rounded to a float on its way."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.ir.graph import Op
from onnxc.ir.types import Type
from onnxc.lower.consteval import evaluation, substitution
from onnxc.lower.exprs import constants, expressions, literals
from onnxc.lower.exprs.literals import Demand
from onnxc.lower.state import nodes
from onnxc.lower.state.scope import Results, Scope
from onnxc.syntax import ast
from onnxc.tensors import nested, rounding
from onnxc.tensors.elements import BY_NUMBER, DOUBLE, FLOAT, INT64, STRING, Element


def applies(scope: Scope, op: Op, arguments: Sequence[ast.Expression]) -> bool:
    return (
        len(arguments) == {"Cast": 1, "CastLike": 2}.get(op.standard_name)
        and evaluation.is_static(scope, arguments[0])
        and literals.natural_element(scope, arguments[:1]) in (FLOAT, INT64)
    )


def lower(
    scope: Scope, op: Op, arguments: Sequence[ast.Expression], results: Results, call: ast.Call
) -> Sequence[Type]:
    """The constant stays a float wherever that gives the same result."""
    scope.unit.require_types()
    peers = [expressions.value_of(scope, each) for each in arguments[1:]]
    target = BY_NUMBER.get(peers[0].type.element if peers else op.get("to"), BY_NUMBER[0])
    literal = substitution.as_value(evaluation.evaluate(scope, arguments[0]), arguments[0])
    if literals.natural_element(scope, arguments[:1]) == INT64:
        value = expressions.value_of(scope, arguments[0], Demand(INT64))
    elif all(_survives_a_float(target, leaf.text) for leaf in nested.flatten(literal)[1]):
        value = expressions.value_of(scope, arguments[0], Demand(FLOAT))
    elif peers and not target.number:
        value = constants.of_any_type(scope, literal, FLOAT)
    else:
        is_direct = target.format and target.bits == 16
        value = expressions.value_of(
            scope, arguments[0], Demand(target.number if is_direct else DOUBLE)
        )
    return nodes.emit_construct(scope, "cast", op, [value, *peers], results, call, literal)


def _survives_a_float(target: Element, text: str) -> bool:
    single, double = BY_NUMBER[FLOAT], BY_NUMBER[DOUBLE]
    if target.number == STRING or not text.lstrip("-.")[:1].isdigit():
        return True
    if target.format or not target.number:
        return rounding.survives(target if target.format else double, text, single)
    first, exact = (rounding.rounded(each, text) for each in (single, double))
    convert = bool if target.kind == "bool" else int
    return first is not None and exact is not None and convert(first) == convert(exact)
