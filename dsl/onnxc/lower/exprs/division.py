"""`/`, `//` and `%`, with Python's results. ONNX's Div and Mod round integers toward zero."""

from __future__ import annotations

from onnxc.checker.messages import division_errors
from onnxc.ir.types import POISONED
from onnxc.lower.exprs import expressions, literals
from onnxc.lower.exprs.expressions import Emitter
from onnxc.lower.exprs.literals import Demand
from onnxc.lower.state import callees, nodes
from onnxc.lower.state.scope import Argument, Results, Scope, Value
from onnxc.source import Placed
from onnxc.syntax import ast
from onnxc.tensors.elements import BY_NUMBER, INT64


def lower(
    scope: Scope,
    symbol: str,
    left: Argument,
    right: Argument,
    results: Results,
    place: Placed,
    demand: Demand,
) -> Value:
    if symbol != "%" and _divides_attributes(scope, symbol, left, right, demand):
        scope.unit.needs_call()
    if symbol == "/":
        return _quotient(scope, expressions.peers(scope, left, right, demand), results, place)
    emit, (dividend, divisor) = Emitter(scope, place), expressions.peers(scope, left, right)
    is_float = expressions.element_of(scope, f"`{symbol}`", dividend, divisor).kind == "float"
    if symbol == "%":
        if is_float:
            return _float_remainder(emit, dividend, divisor, results)
        return emit("Mod", dividend, divisor, into=results)
    if problem := division_errors.shape_in_a_comment(scope.unit.source, dividend.type, right):
        scope.unit.report(problem)
    return (_float_floor if is_float else _integer_floor)(emit, dividend, divisor, results)


def _divides_attributes(
    scope: Scope, symbol: str, left: Argument, right: Argument, demand: Demand
) -> bool:
    """Whether it is a constant at each call of a def, and nodes would give another value."""
    if getattr(scope.unit.function, "is_rule", False) or not all(
        literals.takes_any_type(scope, each) for each in (left, right)
    ):
        return False
    are_whole = literals.natural_element(scope, [left, right]) == INT64
    return symbol == "//" or (are_whole and BY_NUMBER[demand.element].kind != "float")


def _quotient(scope: Scope, operands: list[Value], results: Results, place: Placed) -> Value:
    """The checker refuses integers, which in a def only a call may bring."""
    op = callees.standard(scope.unit, "Div").op()
    if any(BY_NUMBER[each.type.element].kind == "float" for each in operands):
        types = nodes.emit(scope, op, operands, results, place)
    else:
        types = nodes.emit_construct(scope, "/", op, operands, results, place)
    return Value(results.names[0], types[0], place) if types else Value("", POISONED, place)


def _signs_differ(emit: Emitter, rest: Value, divisor: Value) -> Value:
    return emit("Less", emit("Mul", rest, emit("Sign", divisor)), 0)


def _float_remainder(emit: Emitter, dividend: Value, divisor: Value, results: Results) -> Value:
    """For floats ONNX has only C's remainder, which has the dividend's sign."""
    rest = emit("Mod", dividend, divisor, fmod=1)
    signs_differ = _signs_differ(emit, rest, divisor)
    return emit("Where", signs_differ, emit("Add", rest, divisor), rest, into=results)


def _float_floor(emit: Emitter, dividend: Value, divisor: Value, results: Results) -> Value:
    """From the remainder, since `Floor(1.0 / 0.1)` is 10 where only 9 times 0.1 fits in 1."""
    rest = emit("Mod", dividend, divisor, fmod=1)
    whole = emit("Round", emit("Div", emit("Sub", dividend, rest), divisor))
    choice = _signs_differ(emit, rest, divisor), emit("Sub", whole, 1), whole
    if divisor.type.data and all(divisor.type.data):
        return emit("Where", *choice, into=results)
    is_zero, infinite = emit("Equal", divisor, 0), emit("Div", dividend, divisor)
    return emit("Where", is_zero, infinite, emit("Where", *choice), into=results)


def _integer_floor(emit: Emitter, dividend: Value, divisor: Value, results: Results) -> Value:
    if all(_is_never_negative(emit.scope, each) for each in (dividend, divisor)):
        return emit("Div", dividend, divisor, into=results)
    # The two remainders differ by the divisor where Div has rounded up. Nothing here overflows.
    truncated = emit("Div", dividend, divisor)
    rest = emit("Sub", dividend, emit("Mul", truncated, divisor))
    excess = emit("Div", emit("Sub", emit("Mod", dividend, divisor), rest), divisor)
    return emit("Sub", truncated, excess, into=results)


def _is_never_negative(scope: Scope, value: Value) -> bool:
    call = value.place.base if isinstance(value.place, ast.Index) else value.place
    name = call.operator.text if isinstance(call, ast.Call) else ""
    is_size = name in ("Shape", "Size") and name not in scope.unit.module.defs
    return is_size or value.type.is_never_negative
