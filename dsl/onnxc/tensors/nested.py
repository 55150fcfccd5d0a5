"""Numbers in nested brackets, such as `[[1, 2], [3, 4]]`, as a tensor of a given element type."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.diagnostics import Problem, counted
from onnxc.syntax import ast
from onnxc.tensors import literals, values
from onnxc.tensors.elements import BY_NUMBER

Nested = ast.Expression | ast.Value | ast.Pair
Leaf = ast.Number | ast.String


def read(literal: Nested, element_number: int) -> tuple[tuple[int, ...], literals.Contents]:
    """The shape and the elements. Every number is a value here, and never a bit pattern."""
    element, (shape, leaves) = BY_NUMBER[element_number], flatten(literal)
    if element.kind == "string":
        contents = literals.read(element, ast.Elements(0, 0, leaves), len(leaves), _raise)
    elif element.format:
        imaginary = [0] * (element.parts - 1)
        codes = [
            code for leaf in leaves for code in (literals.float_code(element, leaf), *imaginary)
        ]
        contents = literals.from_codes(element, codes)
    else:
        codes = [literals.integer(element, leaf, element.bounds) for leaf in leaves]
        contents = literals.from_codes(element, codes)
    return shape, contents


def _raise(problem: Problem) -> None:
    raise problem


def flatten(literal: Nested) -> tuple[tuple[int, ...], list[Leaf]]:
    level, shape = [literal], []
    while level and (first := _rows(level[0])) is not None:
        rows = [first, *map(_rows, level[1:])]
        for item, row in zip(level, rows, strict=True):
            if row is None or len(row) != len(first):
                message = f"expected a list of {counted(len(first), 'item')}, like the first"
                raise Problem("bad_literal", item, message, help="all rows must be equally long")
        shape.append(len(first))
        level = [item for row in rows for item in row or ()]
    return tuple(shape), list(map(_leaf, level))


def _rows(item: Nested) -> Sequence[Nested] | None:
    if isinstance(item, ast.Array):
        return item.items
    return values.items(item) if isinstance(item, (ast.ListValue, ast.Numbers)) else None


def _leaf(item: Nested) -> Leaf:
    if isinstance(item, ast.String):
        return item
    if isinstance(item, ast.Negation) and isinstance(item.operand, ast.Name):
        return ast.Number(item.start, item.end, f"-{item.operand.text}")
    if isinstance(item, ast.Name):
        return ast.Number(item.start, item.end, item.text)
    if number := values.as_number(item):
        return number
    help = "all rows must be equally deep" if _rows(item) is not None else None
    raise Problem("bad_literal", item, "expected a single number or string", help=help)
