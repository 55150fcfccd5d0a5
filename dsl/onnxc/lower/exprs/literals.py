"""Which operands are literals, and the element type that each takes from its surroundings."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache

from onnxc.lower.consteval import arithmetic, evaluation
from onnxc.lower.state.bindings import Static, leaves
from onnxc.lower.state.scope import Scope, Value
from onnxc.operators.signature import Parameter
from onnxc.support.records import NamedTuple
from onnxc.syntax import ast
from onnxc.tensors import values
from onnxc.tensors.elements import BOOL, BY_NAME, DOUBLE, FLOAT, INT32, INT64, STRING, Element
from onnxc.tensors.literals import is_integer

# On literals alone, these give a literal.
_ARITHMETIC = frozenset("+-*/@")
# No element type of 8 bits or more rounds or overflows the whole numbers up to this.
_SMALL = 127


class Demand(NamedTuple):
    """The element type that a literal must have, or else a value whose type it must follow."""

    element: int = 0
    like: Value | None = None


NO_DEMAND = Demand()


def is_literal(scope: Scope, expression: object, in_list: bool = False) -> bool:
    """Whether it is written as a constant is."""
    if isinstance(expression, ast.Name):
        # onnx.parser takes such a word for a name, defined or not.
        return (
            expression.text in evaluation.WORDS
            and scope.unit.infers
            and scope.binding(expression.value) is None
        )
    if isinstance(expression, ast.Array):
        return all(is_literal(scope, item, True) for item in expression.items)
    if isinstance(expression, ast.Negation) and in_list:
        return isinstance(expression.operand, ast.Name) and is_literal(scope, expression.operand)
    if isinstance(expression, ast.Reference):
        return not in_list and not evaluation.is_static(scope, expression)
    return isinstance(expression, ast.Number)


def is_worked_out(scope: Scope, expression: object) -> bool:
    """Whether it is static, and becomes one constant although it is not written as one."""
    return evaluation.is_static(scope, expression) and not _stays_nodes(scope, expression)


def _stays_nodes(scope: Scope, expression: object) -> bool:
    """Arithmetic on literals is lowered as written, as in `1 + 1`, where that changes no value."""
    if not isinstance(expression, (ast.Parenthesized, ast.Negation, ast.Chain)):
        return is_literal(scope, expression)
    if not all(_stays_nodes(scope, each) for each in evaluation.parts_of(expression) or ()):
        return False
    if not isinstance(expression, ast.Chain):
        return True
    try:
        return _is_exact_in_any_type(scope, expression)
    except arithmetic.Undefined as error:  # nodes can compute `1.0 / 0`, or be blamed for `1 + "a"`
        is_lost = error.code in ("out_of_range", "underflow")
        return not is_lost and _ARITHMETIC.issuperset(step.symbol for step in expression.steps)


def _is_exact_in_any_type(scope: Scope, chain: ast.Chain) -> bool:
    value = evaluation.evaluate(scope, chain.first)
    seen = [value]
    for symbol, operand in chain.steps:
        seen.append(evaluation.evaluate(scope, operand))
        seen.append(value := arithmetic.binary(symbol, value, seen[-1]))
    return all(step.symbol in ("+", "-", "*") for step in chain.steps) and all(
        isinstance(each, (int, float)) and abs(each) <= _SMALL and each % 1 == 0
        for each in leaves(seen)
    )


def takes_any_type(scope: Scope, expression: object) -> bool:
    """Whether an operand is a literal, or is computed from nothing else."""
    if isinstance(expression, (Value, ast.Number)):
        return isinstance(expression, ast.Number)
    if isinstance(expression, ast.Name):
        return evaluation.is_static(scope, expression)
    if isinstance(expression, ast.Parenthesized):
        return takes_any_type(scope, expression.inner)
    if isinstance(expression, ast.Negation):
        return takes_any_type(scope, expression.operand)
    if isinstance(expression, ast.Chain):
        return leading_literals(scope, expression) > len(expression.steps)
    if isinstance(expression, ast.Reference) and not scope.names.renames:
        return kind_of(scope, expression).startswith(("int", "float"))
    return evaluation.is_static(scope, expression)


def leading_literals(scope: Scope, chain: ast.Chain) -> int:
    if not takes_any_type(scope, chain.first):
        return 0
    is_static = evaluation.is_static(scope, chain.first)
    for count, (symbol, operand) in enumerate(chain.steps, 1):
        is_static = is_static and symbol != "@" and evaluation.is_static(scope, operand)
        if not is_static and not (symbol in _ARITHMETIC and takes_any_type(scope, operand)):
            return count
    return len(chain.steps) + 1


def kind_of(scope: Scope, reference: ast.Reference) -> str:
    function = scope.unit.function
    return function.attribute_kinds.get(reference.name.value, "") if function else ""


def natural_element(scope: Scope, literals: Sequence[object]) -> int:
    if len(literals) == 1 and isinstance(literals[0], ast.Number):
        return next(_elements_in(scope, literals[0]))
    return _widest({element for literal in literals for element in _elements_in(scope, literal)})


def element_of(value: Static) -> int:
    if isinstance(value, list):
        return _widest(set(map(element_of, value)))
    return FLOAT if isinstance(value, float) else {bool: BOOL, str: STRING}.get(type(value), INT64)


def _widest(found: set[int]) -> int:
    return FLOAT if FLOAT in found else found.pop() if found in ({BOOL}, {STRING}) else INT64


def _elements_in(scope: Scope, literal: object) -> Iterator[int]:
    if isinstance(literal, (ast.Number, ast.Name)) and is_literal(scope, literal):
        yield (
            BOOL
            if literal.text in values.TRUTH_WORDS
            else INT64
            if is_integer(literal.text)
            else FLOAT
        )
    elif is_worked_out(scope, literal):
        yield element_of(evaluation.evaluate(scope, literal))  # type: ignore[arg-type]
    elif isinstance(literal, ast.Reference):
        yield FLOAT if kind_of(scope, literal).startswith("float") else INT64
    else:
        for part in evaluation.parts_of(literal) or ():
            yield from _elements_in(scope, part)


@lru_cache(maxsize=256)
def _elements_among(types: Collection[str] | None) -> list[Element]:
    return [each for each in BY_NAME.values() if f"tensor({each.name})" in (types or ())]


def demand_of(
    scope: Scope,
    parameter: Parameter,
    peers: Sequence[Value],
    literals: Sequence[object],
    outer: Demand,
) -> Demand:
    """`peers` are the other operands that must have the literals' type."""
    allowed = _elements_among(parameter.allowed)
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
