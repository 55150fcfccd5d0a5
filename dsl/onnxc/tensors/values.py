"""Single numbers and strings, and lists of them, wherever a value may stand."""

from __future__ import annotations

import struct
from collections.abc import Sequence

from onnxc.diagnostics import Fix, Problem, quoted
from onnxc.syntax import ast
from onnxc.syntax.parsing import fast_numbers
from onnxc.tensors import literals
from onnxc.tensors.elements import BY_NAME

FLOAT_WORDS = ("inf", "infinity", "nan")
TRUTH_WORDS = ("false", "true")

Item = ast.Value | ast.Pair


def is_list(value: object) -> bool:
    return isinstance(value, (ast.ListValue, ast.Numbers))


def items(value: Item) -> Sequence[Item]:
    if isinstance(value, ast.Numbers):
        return list(fast_numbers.items(value))
    if isinstance(value, ast.ListValue):
        return value.items
    raise expected("a list in brackets", value)


def as_number(value: object) -> ast.Number | None:
    """A number, or a word such as `inf` or `true` that stands for one."""
    word = ast.word_of(value)
    if isinstance(value, ast.TensorType) and word:
        is_number = word.lower() in FLOAT_WORDS or word in TRUTH_WORDS
        return ast.Number(value.start, value.end, word) if is_number else None
    return value if isinstance(value, ast.Number) else None


def integer(value: Item, kind: str = "int64") -> int:
    number = as_number(value)
    if number is None:
        raise expected("an integer", value)
    if number.text in TRUTH_WORDS:
        return TRUTH_WORDS.index(number.text)
    return literals.integer(BY_NAME[kind], number, BY_NAME[kind].bounds)


def float_bits(value: Item, kind: str = "float") -> bytes:
    number = as_number(value)
    if number is None:
        raise expected("a number", value)
    element = BY_NAME[kind]
    return struct.pack(f"<{element.array_code}", literals.float_code(element, number))


def string(value: Item) -> str:
    if isinstance(value, ast.String):
        return value.value
    problem = expected("a string", value)
    if text := ast.word_of(value) or (isinstance(value, ast.Number) and value.text):
        problem.help, problem.fix = "put it in double quotes", Fix(value, f'"{text}"')
    raise problem


def expected(what: str, value: Item) -> Problem:
    return Problem("bad_literal", value, f"expected {what}, found {described(value)}")


def described(value: Item) -> str:
    if isinstance(value, (ast.Number, ast.String)):
        return quoted(value.text)
    if word := ast.word_of(value):
        return quoted(word)
    kinds = {ast.Graph: "a graph", ast.Tensor: "a tensor", ast.Pair: "a pair"}
    kinds |= {ast.Reference: "a reference", ast.Message: "fields in braces"}
    return "a list" if is_list(value) else kinds.get(type(value), "a type")
