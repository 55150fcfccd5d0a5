"""Builds expressions, with the brackets that they need, and tells how wide they are."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from onnxc.analysis.scopes import Path
from onnxc.lift.context import bare, items, number
from onnxc.syntax import ast
from onnxc.syntax.strings import spell_dotted, spell_name

_LEVELS = {
    **{"|": 1, "^": 2, "&": 3, "+": 5, "-": 5},
    **dict.fromkeys(("==", "<", "<=", ">", ">="), 4),
    **dict.fromkeys(("*", "/", "//", "%", "@"), 6),
}
_COMPARISON, _UNARY, _POWER, _TENSOR, _PRIMARY = 4, 7, 8, 9, 10


def _level(expression: ast.Expression) -> int:
    match expression:
        case ast.Chain():
            return _LEVELS[expression.steps[-1].symbol]
        case ast.Negation() | ast.Inversion():
            return _UNARY
        case ast.Number():
            return _UNARY if expression.text.startswith("-") else _TENSOR
        case ast.Power():
            return _POWER
        case ast.Tensor():
            return _TENSOR
    return _PRIMARY


def _at_least(level: int, expression: ast.Expression) -> ast.Expression:
    return expression if _level(expression) >= level else ast.Parenthesized(0, 0, expression)


def operation(symbol: str, operands: Sequence[ast.Expression]) -> ast.Expression:
    if symbol in ("neg", "~"):
        kind = ast.Negation if symbol == "neg" else ast.Inversion
        return kind(0, 0, _at_least(_POWER, operands[0]))
    left, right = operands
    if symbol == "**":
        return ast.Power(0, 0, _at_least(_TENSOR, left), _at_least(_UNARY, right))
    level = _LEVELS[symbol]
    # Few readers know how tightly `&` and `|` bind, so what they join is always in brackets.
    tighter = max(level, _COMPARISON) + 1
    step = ast.ChainLink(symbol, _at_least(tighter, right))
    if isinstance(left, ast.Chain) and _level(left) == level != _COMPARISON:
        is_clear = symbol != "@" or left.steps[-1].symbol == "@"
        if is_clear:
            return left._replace(steps=[*left.steps, step])
    return ast.Chain(0, 0, _at_least(tighter, left), [step])


def indexed(layout: Sequence[str], operands: Sequence[ast.Expression]) -> ast.Expression:
    base, *rest = operands
    given = iter(rest)
    return subscripted(base, [_subscript(word, given) for word in layout])


def subscripted(base: ast.Expression, subscripts: Sequence[ast.Subscript]) -> ast.Expression:
    return ast.Index(0, 0, _at_least(_PRIMARY, base), items(subscripts))


def _subscript(word: str, given: Iterator[ast.Expression]) -> ast.Subscript:
    if ":" not in word:
        return next(given) if word == "i" else ast.Ellipsis(0, 0) if word == "..." else bare(word)
    bounds = [*word.split(":"), ""][:3]
    lower, upper, step = (
        next(given) if each == "i" else number(each) if each else None for each in bounds
    )
    return ast.Slice(0, 0, lower, upper, step)


def member(root: ast.Expression, path: Path) -> ast.Expression:
    for part in path:
        if re.fullmatch("0|[1-9][0-9]{0,8}", part):
            root = subscripted(root, [number(part)])
        else:
            root = ast.Member(0, 0, root, ast.Name(0, 0, spell_name(part), part))
    return root


def call(
    name: str,
    arguments: Sequence[ast.Expression],
    attributes: Sequence[ast.Attribute] = (),
    domain: str = "",
    overload: str | None = None,
) -> ast.Call:
    text = (f"{spell_dotted(domain)}." if domain else "") + spell_name(name)
    text += f":{spell_name(overload)}" if overload else ""
    operator = ast.Operator(0, 0, text, domain, name, overload or None)
    return ast.Call(0, 0, operator, items(attributes) if attributes else None, items(arguments))


def attribute(name: str, value: ast.Value | None, kind: str = "") -> ast.Attribute:
    spelt = ast.Name(0, 0, spell_name(name), name)
    return ast.Attribute(0, 0, spelt, None, bare(kind) if kind else None, None, value)


def assignment(targets: Sequence[ast.Name], value: ast.Expression) -> ast.Assign:
    return ast.Assign(0, 0, None, [ast.Target(0, 0, None, each) for each in targets], value)


def names_in(expression: ast.Expression) -> set[str]:
    return {each.value for each in ast.walk(expression) if isinstance(each, ast.Name)}


def by_turn(values: Sequence[ast.Expression], indices: range, index: ast.Name) -> ast.Expression:
    """The value for each turn of a loop whose index goes over `indices`."""
    turn: ast.Expression = index
    if indices.start:
        turn = operation("-", [turn, number(indices.start)])
    if indices.step != 1:
        turn = operation("//", [turn, number(indices.step)])
    return subscripted(ast.Array(0, 0, values), [turn])


def range_of(indices: range) -> ast.Call:
    bounds = [indices.start, indices.stop, indices.step]
    shown = bounds if indices.step != 1 else bounds[:2] if indices.start else bounds[1:2]
    return call("range", list(map(number, shown)))
