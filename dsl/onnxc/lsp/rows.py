"""Statements as the server keeps them between edits: with no tree and no place."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from sys import intern

from onnxc.support.records import NamedTuple
from onnxc.syntax import ast

_WORDS = re.compile(r"[A-Za-z_]\w*").findall
_IS_SIMPLE_NAME = re.compile(r'[^\s,"\0]+').fullmatch
# These have names of their own, read files, or count towards a limit.
_NOT_KEPT = ast.Graph, ast.Tensor, ast.Message, ast.Broken, ast.Reference


class Row(NamedTuple):
    """`form` is the text with a number for each value's name, so that alike statements share it.

    `words` has the `targets`, the `operands`, and then each word that is left in the form.
    """

    form: str
    targets: tuple[str, ...]
    operands: tuple[str, ...]
    words: tuple[str, ...]
    mentions: str  # every name but the targets, with commas


def row_of(statement: ast.Statement, text: str, consts: Collection[str]) -> Row | None:
    """None for a statement that does more than give new names to the results of some operators."""
    if not isinstance(statement, ast.Assign) or statement.label or statement.annotation:
        return None
    targets = [each.name for each in statement.targets]
    names, spelt = list[ast.Name](), set[int]()
    for node in ast.walk(statement.value):
        if isinstance(node, ast.Name):
            names.append(node)
        elif isinstance(node, _NOT_KEPT) or _needs_a_tree(node, statement):
            return None
        else:
            spelt.update(name.start for name in _names_of_no_value(node))
    is_simple = all(_IS_SIMPLE_NAME(each.value) for each in (*targets, *names))
    if not (targets and is_simple) or any(
        each.type or isinstance(each, ast.MemberTarget) for each in statement.targets
    ):
        return None
    defined = tuple(each.value for each in targets)
    operands = [each for each in names if each.start not in spelt and each.value not in consts]
    read = tuple(dict.fromkeys(each.value for each in operands))
    if "_" in defined or len({*defined, *read}) < len(defined) + len(read):
        return None
    form = _form(statement, text, [*targets, *operands], (*defined, *read))
    others = {*_WORDS(form), *(each.value for each in names)}.difference(read)
    words = (*defined, *read, *sorted(others))
    return Row(form, defined, read, words, ",".join(each.value for each in names))


def as_one(rows: Sequence[Row], text: str) -> Row:
    """A run of rows, whose form is its very text."""
    targets = tuple(name for row in rows for name in row.targets)
    operands = tuple(name for row in rows for name in row.operands)
    words = tuple(sorted({word for row in rows for word in row.words}))
    return Row(text, targets, operands, words, "")


def _needs_a_tree(node: object, statement: ast.Assign) -> bool:
    """A last `[name]` may be the next node's label, and ONNX-ML's calls choose its opset."""
    if isinstance(node, ast.Index) and node.end == statement.end:
        return len(node.items.items) == 1 and isinstance(node.items.items[0], ast.Name)
    return isinstance(node, ast.Operator) and node.domain == "ai.onnx.ml"


def _names_of_no_value(node: object) -> Iterator[ast.Name]:
    if isinstance(node, (ast.Attribute, ast.NamedOperand, ast.Member)):
        yield node.name
    elif isinstance(node, ast.Index):
        names = (each for each in node.items.items if isinstance(each, ast.Name))
        yield from (name for name in names if name.text == "None")


def _form(statement: ast.Assign, text: str, names: list[ast.Name], order: tuple[str, ...]) -> str:
    numbers = {name: number for number, name in enumerate(order)}
    parts, position = list[str](), statement.start
    for name in sorted(names):
        parts += text[position : name.start], f"\0{numbers[name.value]}\0"
        position = name.end
    return intern("".join(parts) + text[position : statement.end])
