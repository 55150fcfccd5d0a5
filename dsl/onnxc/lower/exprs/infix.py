"""The operators that are written as symbols. Each gives NumPy's result, at any opset from 11."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.diagnostics import Problem, Upgrade, shorten
from onnxc.ir.types import Type
from onnxc.lower.consteval import evaluation
from onnxc.lower.exprs import expressions, literals
from onnxc.lower.exprs.literals import Demand
from onnxc.lower.state.bindings import leaves
from onnxc.lower.state.scope import Argument, Results, Scope, Value
from onnxc.source import Placed
from onnxc.syntax import ast
from onnxc.tensors.elements import BOOL, BY_NUMBER, DOUBLE, FLOAT, INT64, Element

_DIRECT = {"+": "Add", "-": "Sub", "*": "Mul", "@": "MatMul"}
_COMPARISONS = {
    "==": "Equal",
    "<": "Less",
    ">": "Greater",
    "<=": "LessOrEqual",
    ">=": "GreaterOrEqual",
}
_LOGICAL = {"&": "And", "|": "Or", "^": "Xor"}
_OR_EQUAL_OPSET = _INTEGER_POWER_OPSET = 12
_BITWISE_OPSET = 18


def binary(
    scope: Scope,
    symbol: str,
    left: Argument,
    right: Argument,
    results: Results,
    place: Placed,
    demand: Demand,
) -> Sequence[Type]:
    if symbol in _DIRECT:
        return expressions.apply(scope, _DIRECT[symbol], [left, right], results, place, demand)
    if symbol in ("/", "//", "%"):
        from onnxc.lower.exprs import division

        return [division.lower(scope, symbol, left, right, results, place, demand).type]
    emit, (first, second) = expressions.Emitter(scope, place), expressions.peers(scope, left, right)
    if symbol in _LOGICAL:
        return [_logical(emit, symbol, first, second, results).type]
    if symbol == "!=":
        return [emit("Not", emit("Equal", first, second), into=results).type]
    if symbol in ("<=", ">=") and emit.opset < _OR_EQUAL_OPSET:
        strictly = emit(_COMPARISONS[symbol[0]], first, second)
        return [emit("Or", strictly, emit("Equal", first, second), into=results).type]
    return [emit(_COMPARISONS[symbol], first, second, into=results).type]


def _shown(scope: Scope, value: Value) -> str:
    return shorten(scope.unit.source.one_line(value.place))


def _logical(
    emit: expressions.Emitter, symbol: str, left: Value, right: Value, results: Results
) -> Value:
    element = expressions.element_of(emit.scope, f"`{symbol}`", left, right)
    if element.kind == "bool":
        return emit(_LOGICAL[symbol], left, right, into=results)
    for each in (left, right):
        _require_integer(emit.scope, symbol, each, element)
    if emit.opset >= _BITWISE_OPSET:
        return emit(f"Bitwise{_LOGICAL[symbol]}", left, right, into=results)
    return emit(
        "Cast", _bit_by_bit(emit, symbol, left, right, element), into=results, to=element.number
    )


def _require_integer(scope: Scope, symbol: str, value: Value, element: Element) -> None:
    if element.kind not in ("int", "uint") or value.type.element not in (0, element.number):
        found = f"{_shown(scope, value)}: {value.type}"
        message = f"`{symbol}` takes bool, or integers of one type, not {found}"
        help = "for a power, write `**`" if symbol == "^" else "compare it first, as in `(x > 0)`"
        raise Problem("type_mismatch", value.place, message, help=help)


def _bit_by_bit(
    emit: expressions.Emitter, symbol: str, left: Value, right: Value, element: Element
) -> Value:
    """Before the bitwise operators, each integer is taken apart along one more axis, as int64."""
    powers = [1 << bit for bit in range(min(element.bits, 63))]

    # The lowest bit of what is left after a division that has no remainder, so none is truncated.
    def bits(value: Value) -> Value:
        column = emit.with_axes("Unsqueeze", value, [-1])
        exact = emit("Sub", column, emit("Mod", column, powers))
        return emit("Cast", emit("Mod", emit("Div", exact, powers), 2), to=BOOL)

    first, second = emit.cast(left, INT64), emit.cast(right, INT64)
    chosen = emit("Cast", emit(_LOGICAL[symbol], bits(first), bits(second)), to=INT64)
    total = emit("MatMul", chosen, powers)  # ReduceSum may add in floats
    if element.bits < 64:
        return total
    is_negative = emit(_LOGICAL[symbol], emit("Less", first, 0), emit("Less", second, 0))
    return emit("Add", total, emit("Mul", emit("Cast", is_negative, to=INT64), -(1 << 63)))


def inverted(scope: Scope, inversion: ast.Inversion, results: Results) -> Sequence[Type]:
    emit, value = (
        expressions.Emitter(scope, inversion),
        expressions.value_of(scope, inversion.operand),
    )
    element = expressions.element_of(scope, "`~`", value)
    if element.kind == "bool":
        return [emit("Not", value, into=results).type]
    _require_integer(scope, "~", value, element)
    if emit.opset >= _BITWISE_OPSET:
        return [emit("BitwiseNot", value, into=results).type]
    if element.number == INT64:
        return [emit("Sub", -1, value, into=results).type]
    return [
        emit("Cast", emit("Sub", -1, emit.cast(value, INT64)), into=results, to=element.number).type
    ]


def power(scope: Scope, power: ast.Power, results: Results) -> Sequence[Type]:
    if literals.takes_any_type(scope, power.base) and literals.takes_any_type(
        scope, power.exponent
    ):
        scope.unit.needs_call()  # of attributes, whose power is to take its neighbour's type
    emit, (base, exponent) = expressions.Emitter(scope, power), _power_operands(scope, power)
    kinds = [BY_NUMBER[each.type.element].kind for each in (base, exponent)]
    if kinds[0] in ("int", "uint") and kinds[1] == "float":
        message = f"the power of {_shown(scope, base)}: {base.type} would be cut to an integer"
        help = f"write Cast <to = {BY_NUMBER[exponent.type.element].name}> ({_shown(scope, base)})"
        raise Problem("type_mismatch", power, message, help=help)
    if kinds[0] != "float" and _is_negative(scope, power.exponent):
        _refuse_negative_power(scope, power, base)
    is_native = kinds[0] == "float" or BY_NUMBER[base.type.element].name in (
        "int32",
        "int64",
        "undefined",
    )
    if emit.opset >= _INTEGER_POWER_OPSET and is_native:
        scope.unit.emitted.assumes_usual_types |= not base.type.is_known
        return [emit("Pow", base, exponent, into=results).type]
    element = expressions.element_of(scope, "`**`", base)
    if element.kind == "float":
        return [emit("Pow", base, emit.cast(exponent, element.number), into=results).type]
    wide = emit("Pow", emit.cast(base, DOUBLE), emit.cast(exponent, DOUBLE))
    return [emit("Cast", emit.cast(wide, INT64), into=results, to=element.number).type]


def _is_negative(scope: Scope, exponent: ast.Expression) -> bool:
    numbers = (
        leaves(evaluation.evaluate(scope, exponent))
        if evaluation.is_static(scope, exponent)
        else ()
    )
    return any(isinstance(each, int) and each < 0 for each in numbers)


def _refuse_negative_power(scope: Scope, power: ast.Power, base: Value) -> None:
    source = scope.unit.source
    if not base.type.is_known:
        if not getattr(scope.unit.function, "is_rule", False):
            scope.unit.needs_call()
        return
    message = f"a negative power of {_shown(scope, base)}: {base.type} would be cut to an integer"
    help = f"write Cast <to = float> ({_shown(scope, base)})"
    as_call = f"Pow({source.excerpt(power.base)}, {source.excerpt(power.exponent)})"
    upgrade = Upgrade(source, power, as_call)
    raise Problem("type_mismatch", power, message, help=help, upgrade=upgrade)


def _power_operands(scope: Scope, power: ast.Power) -> Sequence[Value]:
    """Beside an integer a fraction stays one, so that `n ** (1 / 2)` is never `n ** 0`."""
    sides = power.base, power.exponent
    is_real = [
        literals.takes_any_type(scope, each) and literals.natural_element(scope, [each]) == FLOAT
        for each in sides
    ]
    if not any(is_real) or all(literals.takes_any_type(scope, each) for each in sides):
        return expressions.peers(scope, *sides)
    real, other = sides if is_real[0] else sides[::-1]
    value = expressions.value_of(scope, other)
    if BY_NUMBER[value.type.element].kind in ("int", "uint"):
        literal = expressions.value_of(scope, real, Demand(FLOAT))
        return (literal, value) if is_real[0] else (value, literal)
    if not value.type.is_known and literals.is_worked_out(scope, real):
        scope.unit.needs_call()
    return expressions.peers(scope, *((real, value) if is_real[0] else (value, real)))


def demand_in_power(
    scope: Scope,
    arguments: Sequence[Argument],
    lowered: Sequence[Value | None],
    index: int,
    usual: Demand,
) -> Demand:
    """Pow's inputs may differ in type, and a base that stayed an integer would cut the result."""
    if len(arguments) != 2 or usual.like or BY_NUMBER[usual.element].kind == "float":
        return usual
    other = lowered[1 - index]
    kind = BY_NUMBER[other.type.element].kind if other else ""
    if index == 0 and other and kind in ("float", "undefined"):
        return Demand(other.type.element, other)
    if index == 0 and not other and literals.natural_element(scope, arguments) == FLOAT:
        return Demand(FLOAT)
    return usual
