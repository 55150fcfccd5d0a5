"""Marks what a syntax error touched as `Broken`, so that the checker says nothing more about it."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from onnxc.diagnostics import Problem
from onnxc.syntax import ast
from onnxc.syntax.columns import bare_names

_NAMES = r'"([^"\n]*)"|([A-Za-z_]\w*)'


def names_in(text: str, is_statement: bool) -> tuple[str, ...]:
    """The names that skipped text may have defined: in a statement, those left of each `=`."""
    parts = [text[:10_000]]
    if is_statement:
        parts = [line.partition("=")[0] for line in parts[0].splitlines() if "=" in line] or parts
    return tuple(string or word for part in parts for string, word in re.findall(_NAMES, part))


def marked(items: list[Any], problems: Sequence[Problem]) -> list[Any]:
    offsets = sorted(problem.place.start for problem in problems)
    return [_Marker(offsets).within(item) for item in items]


class _Marker:
    def __init__(self, offsets: list[int]) -> None:
        self._offsets = offsets
        self._claimed = 0

    def within(self, node: Any) -> Any:
        if isinstance(node, list):
            runs = (
                each.expand() if isinstance(each, ast.DeclarationRun) else [each] for each in node
            )
            return [self.within(each) for run in runs for each in run]
        if not hasattr(node, "_make") or isinstance(node, ast.NodeRun):
            return node
        errors = self._errors_in(node) if hasattr(node, "start") else 1
        if not errors:
            return node
        declared_before = self._claimed
        rebuilt = node._make(map(self.within, node))
        if isinstance(rebuilt, ast.If) and isinstance(rebuilt.orelse, ast.Broken):
            rebuilt = rebuilt._replace(orelse=ast.Items(*rebuilt.orelse[:2], [rebuilt.orelse]))
        if isinstance(node, ast.Broken):
            self._claimed += errors
        elif self._claimed - declared_before < errors and (names := _defined_by(node)) is not None:
            self._claimed = declared_before + errors
            return ast.Broken(node.start, node.end, names)
        return rebuilt

    def _errors_in(self, node: Any) -> int:
        return bisect_left(self._offsets, node.end + 1) - bisect_left(self._offsets, node.start)


def _assigned_in_block(node: Any) -> Sequence[str]:
    if isinstance(node, ast.NodeRun):
        return ",".join(bare_names(node.outputs)).split(",")
    if isinstance(node, ast.Broken):
        return node.names
    return [node.name.value] if isinstance(node, (ast.Target, ast.Yield)) else []


def _defined_by(node: Any) -> tuple[str, ...] | None:
    if isinstance(node, (ast.Declaration, ast.Family)):
        return (node.name.value, *filter(None, [ast.word_of(node.type)]))
    if isinstance(node, ast.Assign):
        words = (ast.word_of(target.type) for target in node.targets)
        return (*(target.name.value for target in node.targets), *filter(None, words))
    if isinstance(node, (ast.Const, ast.Update, ast.Yield)):
        return (node.name.value,)
    if isinstance(node, (ast.If, ast.For)):
        return tuple(name for inner in ast.walk(node) for name in _assigned_in_block(inner))
    return None
