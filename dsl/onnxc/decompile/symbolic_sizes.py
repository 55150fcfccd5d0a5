"""Writes an inferred size by the inputs' symbols, whichever nodes the exporter took for it."""

from __future__ import annotations

import ast as python
import struct
from collections.abc import Collection

from onnxc.decompile import expressions
from onnxc.decompile.flow import Fixed, Literal, Sizes, Value
from onnxc.ir import sizes
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import Type
from onnxc.lift.context import bare, number
from onnxc.syntax import ast
from onnxc.syntax.printer import print_expression
from onnxc.tensors.elements import INT64

_SYMBOLS = {
    python.Add: "+",
    python.Sub: "-",
    python.Mult: "*",
    python.FloorDiv: "//",
    python.Mod: "%",
}
_MOST_ITEMS, _LONGEST_SIZE = 8, 40


def by_symbols(value: Value, symbols: Collection[str]) -> Value | None:
    """None unless each element is a number, or a short expression in these symbols."""
    type = value.type
    if type.element != INT64 or type.shape not in ((), (len(type.data or ()),)) or not type.data:
        return None
    if len(type.data) > _MOST_ITEMS or not all(_can_write(each, symbols) for each in type.data):
        return None
    if numbers := type.integers:
        return Literal(
            Tensor(
                INT64,
                (len(numbers),) if type.shape else (),
                [struct.pack(f"<{len(numbers)}q", *numbers)],
            )
        )
    return Sizes("", type)


def _can_write(size: object, symbols: Collection[str]) -> bool:
    if not isinstance(size, str):
        return isinstance(size, int)
    is_short = len(size) <= _LONGEST_SIZE and "min(" not in size and "max(" not in size
    return is_short and all(each in symbols for each in sizes.symbols_of(size))


def items_of(vector: Sizes) -> list[Value]:
    scalars = (Type("tensor", INT64, (), None, (each,)) for each in vector.type.data or ())
    return [by_symbols(Value("", each), ()) or Sizes("", each) for each in scalars]


def spelt(value: Sizes) -> Fixed:
    items = [
        _expression(python.parse(str(each), mode="eval").body) for each in value.type.data or ()
    ]
    syntax = ast.Array(0, 0, items) if value.type.shape else items[0]
    return Fixed(print_expression(syntax), syntax, has_symbols=True)


def _expression(node: python.expr) -> ast.Expression:
    match node:
        case python.BinOp():
            operands = [_expression(node.left), _expression(node.right)]
            return expressions.operation(_SYMBOLS[type(node.op)], operands)
        case python.UnaryOp(operand=python.Constant()):
            return number(python.unparse(node))
        case python.UnaryOp():
            return expressions.operation("neg", [_expression(node.operand)])
        case python.Name():
            return bare(node.id)
    return number(python.unparse(node))
