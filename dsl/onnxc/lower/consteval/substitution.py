"""Writes what the compiler knows as literals, so that it can stand wherever a literal does."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from onnxc.checker.messages.division_errors import inexact_size
from onnxc.diagnostics import Problem
from onnxc.ir import sizes
from onnxc.ir.types import Dim
from onnxc.lower.consteval import arithmetic, evaluation
from onnxc.lower.state.bindings import Const, Static
from onnxc.lower.state.scope import Scope
from onnxc.source import Placed
from onnxc.syntax import ast
from onnxc.syntax.strings import is_bare, spell_name, spell_string
from onnxc.tensors.elements import BY_NAME, Element

_SIZE_OPERATORS: dict[str, Callable[[Dim, Dim], Dim]] = {
    "+": sizes.add,
    "-": sizes.subtract,
    "*": sizes.multiply,
    "/": sizes.floor_divide,
    "//": sizes.floor_divide,
    "%": sizes.modulo,
}


def as_value(value: Static, place: Placed) -> ast.Value:
    start, end = place.start, place.end
    if value is None:
        return ast.TensorType(start, end, "None", None)
    if isinstance(value, list):
        return ast.ListValue(start, end, [as_value(each, place) for each in value])
    if isinstance(value, Element):
        return ast.TensorType(start, end, value.name, None)
    if isinstance(value, str):
        return ast.String(start, end, spell_string(value), value)
    is_written = isinstance(value, arithmetic.Decimal)
    return ast.Number(start, end, value.digits if is_written else str(value).lower())  # type: ignore[union-attr]


def value(scope: Scope, given: Any) -> Any:
    """An attribute's or a field's value, with nothing left in it to work out."""
    if isinstance(given, (ast.Parenthesized, ast.Reference)):
        return as_value(evaluation.evaluate(scope, given), given)
    if isinstance(given, ast.ListValue):
        return given._replace(items=[value(scope, each) for each in given.items])
    if isinstance(given, ast.Pair):
        return given._replace(value=value(scope, given.value))
    if (word := ast.word_of(given)) and (const := _const(scope, word, given)):
        return as_value(const.value, given)
    return written_type(scope, given) if isinstance(given, ast.Type) else given


def is_none(scope: Scope, given: ast.Value | None) -> bool:
    """Of an attribute's value. Only a word or a computed value can be."""
    if isinstance(given, ast.Parenthesized):
        is_known = evaluation.is_static(scope, given)
        with suppress(Problem):  # which lowering the value then reports
            return is_known and evaluation.evaluate(scope, given) is None
    word = ast.word_of(given)
    const = _const(scope, word, given) if word and given else None
    return const.value is None if const else word == "None" and scope.unit.infers


def _const(scope: Scope, word: str, place: Placed) -> Const | None:
    found = scope.binding(word)
    if not isinstance(found, Const):
        return None
    if scope.unit.source.text.startswith(word, place.start):
        scope.mention(ast.Name(place.start, place.start + len(word), word, word))
    return found


def tensor(scope: Scope, literal: Any) -> Any:
    """A tensor's or an initializer's literal."""
    type, data = written_type(scope, literal.type), literal.data
    if isinstance(data, ast.Elements):
        element = BY_NAME.get(type.element) if isinstance(type, ast.TensorType) else None
        data = data._replace(items=[_element(scope, each, element) for each in data.items])
    elif isinstance(data, ast.Message) and scope.may_have_consts:
        fields = [each._replace(value=value(scope, each.value)) for each in data.items]
        data = data._replace(items=fields)
    return (
        literal
        if type is literal.type and data is literal.data
        else literal._replace(type=type, data=data)
    )


def _element(scope: Scope, item: ast.Element, element: Element | None) -> ast.Element:
    is_float = element is not None and element.kind == "float"
    if isinstance(item, ast.String):
        return item
    if isinstance(item, ast.Number):
        const = _const(scope, item.text.removeprefix("-"), item) if scope.may_have_consts else None
        if const is None:
            return item
        found = const.value
        if item.text.startswith("-") and isinstance(found, (int, float)):
            found = -found
    else:
        found = evaluation.evaluate(scope, item)
    # With a point it is a value, and never a bit pattern.
    written = as_value(float(found) if is_float and type(found) is int else found, item)
    if not isinstance(written, (ast.Number, ast.String)):
        raise Problem("bad_literal", item, f"expected one element, found {arithmetic.shown(found)}")
    return written


def written_type(scope: Scope, type: Any) -> Any:
    if isinstance(type, ast.ComposedType) and type.constructor != "opaque":
        return type._replace(arguments=[written_type(scope, each) for each in type.arguments])
    if not isinstance(type, ast.TensorType):
        return type
    if not scope.may_have_consts and all(isinstance(dim, str) for dim in type.dims or ()):
        return type
    element = type.element
    if const := _const(scope, element, type):
        if not isinstance(const.value, Element):
            message = f"{element} is {arithmetic.shown(const.value)}, which is not a type"
            raise Problem("unknown_type", type, message)
        element = const.value.name
    dims = type.dims and tuple(
        spelt for dim in type.dims for spelt in _dimensions(scope, dim, type)
    )
    return type._replace(element=element, dims=None if type.dims and not dims else dims)


def _dimensions(scope: Scope, dim: str | ast.Expression, type: ast.TensorType) -> list[str]:
    """A const that is a list stands for several."""
    if isinstance(dim, str):
        const = scope.binding(dim) if is_bare(dim) else None
        if not isinstance(const, Const):
            return [dim]
        if scope.frame:
            scope.frame.mention_word(dim, type)
        found = const.value
    elif isinstance(size := _size(scope, dim), (int, str)):
        found = size if isinstance(size, int) else str(size)
    else:
        return ["?"]
    items = found if isinstance(found, list) else [found]
    if any(isinstance(each, (bool, float, list, Element)) for each in items):
        help = evaluation.FLOOR_ADVICE if isinstance(found, float) else None
        raise Problem("bad_type", type, f"{arithmetic.shown(found)} is not a size", help=help)
    return [
        "?" if each is None else spell_name(each) if isinstance(each, str) else str(each)
        for each in items
    ]


def _is_number(scope: Scope, chain: ast.Chain) -> bool:
    consts = (scope.binding(each.value) for each in ast.walk(chain) if isinstance(each, ast.Name))
    values = (each.value for each in consts if isinstance(each, Const))
    is_open = any(each is None or isinstance(each, str) for each in values)
    return not is_open and evaluation.is_static(scope, chain)


def _size(scope: Scope, expression: ast.Expression) -> Dim:
    """Arithmetic on consts and symbolic sizes."""
    if isinstance(expression, ast.Name) and not isinstance(scope.binding(expression.value), Const):
        return expression.value
    if isinstance(expression, ast.Name):  # a const may be a symbolic or an unknown size
        found = evaluation.evaluate(scope, expression)
        if found is None or isinstance(found, str):
            return found
    if isinstance(expression, ast.Parenthesized):
        return _size(scope, expression.inner)
    is_symbolic = isinstance(expression, ast.Chain) and not _is_number(scope, expression)
    if (
        isinstance(expression, ast.Chain)
        and is_symbolic
        and all(each.symbol in _SIZE_OPERATORS for each in expression.steps)
    ):
        size, end = _size(scope, expression.first), expression.first.end
        for symbol, operand in expression.steps:
            other = _size(scope, operand)
            if symbol == "/" and sizes.modulo(size, other) != 0:
                scope.unit.fail(inexact_size(scope.unit.source, expression, end))
            size, end = _SIZE_OPERATORS[symbol](size, other), operand.end
        return size
    return evaluation.integer(scope, expression)
