"""Makes the AST node for each rule of the grammar.

A builder takes the rule's span, then its symbols without punctuation, with None for an `[option]`
that is absent.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from onnxc.syntax import ast
from onnxc.syntax.strings import spell_dotted, value_of

T = TypeVar("T")

# Rules whose symbols are a node's fields.
import_ = ast.Import
extern = ast.Extern
test = ast.Test
graph = ast.Graph
declare = ast.Declaration
target = ast.Target
attribute = ast.Attribute
reference = ast.Reference
pair = ast.Pair
field = ast.Field
tensor = ast.Tensor
number = ast.Number
call = ast.Call
parenthesize = ast.Parenthesized


def _listing(node: Callable[[int, int, Any], T]) -> Callable[[int, int, Any], T]:
    return lambda start, end, items: node(start, end, items or [])


bracketed: Callable[[int, int, Any], ast.Items[Any]] = _listing(ast.Items)
header = _listing(ast.Header)
message = _listing(ast.Message)
list_value = _listing(ast.ListValue)
elements = _listing(ast.Elements)
array = _listing(ast.Array)


def first(start: int, end: int, item: T) -> list[T]:
    return [item]


def append(start: int, end: int, items: list[T], item: T) -> list[T]:
    items.append(item)
    return items


def close_slots(start: int, end: int, slots: list[T | None]) -> list[T | None]:
    return slots[:-1] if slots[-1] is None else slots


def file(start: int, end: int, items: list[ast.Item] | None) -> list[ast.Item]:
    return items or []


def definition(
    start: int,
    end: int,
    keyword: str | None,
    name: ast.Name,
    attributes: ast.Items[ast.Attribute] | None,
    *parts: Any,
) -> ast.Graph:
    return ast.Graph._make((start, end, name, *parts, attributes, keyword is not None))


def declarations(start: int, end: int, items: list[Any] | None) -> ast.Items[ast.Declaration]:
    flat = []
    for item in items or ():
        flat += item if isinstance(item, list) else [item]
    return ast.Items(start, end, flat)


def declare_untyped(
    start: int, end: int, name: ast.Name, annotation: ast.Message | None
) -> ast.Declaration:
    untyped = ast.TensorType(start, start + 1, ast.UNTYPED, None)
    return ast.Declaration(start, end, untyped, name, annotation=annotation)


def optional_marker(start: int, end: int) -> str:
    return "?"


def variadic_marker(start: int, end: int) -> str:
    return "..."


def name(start: int, end: int, text: str) -> ast.Name:
    return ast.Name(start, end, text, value_of(text, start))


def string(start: int, end: int, text: str) -> ast.String:
    return ast.String(start, end, text, value_of(text, start))


def _omitted(offset: int) -> ast.Name:
    return ast.Name(offset, offset, '""', "")


def label(start: int, end: int, name: ast.Name | None) -> ast.Name:
    return name or _omitted(start)


def assign(
    start: int,
    end: int,
    label: ast.Name | None,
    slots: list[ast.Target | None] | None,
    value: ast.Expression,
    annotation: ast.Message | None,
) -> ast.Assign:
    targets = [slot or ast.Target(start, start, None, _omitted(start)) for slot in slots or ()]
    return ast.Assign(start, end, label, targets, value, annotation)


def arguments(
    start: int, end: int, slots: list[ast.Expression | None] | None
) -> ast.Items[ast.Expression]:
    items: list[ast.Expression] = []
    for slot in slots or ():
        items.append(slot or _omitted(items[-1].end if items else start + 1))
    return ast.Items(start, end, items)


def call_with_attributes_last(
    start: int,
    end: int,
    operator: ast.Operator,
    arguments: ast.Items[ast.Expression],
    attributes: ast.Items[ast.Attribute],
) -> ast.Call:
    return ast.Call(start, end, operator, attributes, arguments)


def operator(
    start: int, end: int, parts: list[ast.Name], overload: ast.Name | None
) -> ast.Operator:
    text = ".".join([part.text for part in parts]) + (f":{overload.text}" if overload else "")
    domain = ""
    for part in parts[:-1]:
        domain = f"{domain}.{part.value}" if domain else part.value
    return ast.Operator(start, end, text, domain, parts[-1].value, overload and overload.value)


def _binary(symbol: str) -> Callable[[int, int, ast.Expression, ast.Expression], ast.Chain]:
    def build(start: int, end: int, left: ast.Expression, right: ast.Expression) -> ast.Chain:
        if isinstance(left, ast.Chain):
            left.steps.append(ast.Step(symbol, right))
            return ast.Chain(start, end, left.first, left.steps)
        return ast.Chain(start, end, left, [ast.Step(symbol, right)])

    return build


add, subtract, multiply, divide, matmul = map(_binary, "+-*/@")


def negate(start: int, end: int, operand: ast.Expression) -> ast.Expression:
    if isinstance(operand, ast.Number) and not operand.text.startswith("-"):
        return negative_number(start, end, operand.text)
    return ast.Negation(start, end, operand)


def negative_number(start: int, end: int, text: str) -> ast.Number:
    return ast.Number(start, end, f"-{text}")


def filled(start: int, end: int, items: list[ast.Number | ast.String]) -> ast.Elements:
    return ast.Elements(start, end, items, fills=True)


def unnamed_tensor(
    start: int, end: int, type: ast.Type, data: ast.Data, annotation: ast.Message | None
) -> ast.Tensor:
    return ast.Tensor(start, end, type, None, data, annotation)


def scalar_type(start: int, end: int, element: str) -> ast.TensorType:
    return ast.TensorType(start, end, element, None)


def tensor_type(start: int, end: int, element: str, dims: list[str] | None) -> ast.TensorType:
    return ast.TensorType(start, end, element, tuple(dims or ()))


def negative_dimension(start: int, end: int, text: str) -> str:
    return f"-{text}"


def composed_type(
    start: int, end: int, constructor: str, slots: list[ast.Type | None] | None
) -> ast.ComposedType:
    arguments: Sequence[ast.Type | None] = slots or []
    # In `map(int64,)` and `opaque(domain,)` the comma says which of the two parts is given.
    slot_count = 2 if constructor in ("map", "opaque") else 1
    while len(arguments) > slot_count and arguments[-1] is None:
        arguments = arguments[:-1]
    return ast.ComposedType(start, end, constructor, arguments)


def quoted_type_argument(start: int, end: int, string: ast.String) -> ast.TensorType:
    return ast.TensorType(start, end, string.text, None)


def dotted_type_argument(start: int, end: int, word: str, rest: list[ast.Name]) -> ast.TensorType:
    whole = ".".join([word, *(part.value for part in rest)])
    return ast.TensorType(start, end, spell_dotted(whole), None)
