"""A list of statements. The general path is imported only when one needs it, for a quick start."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.lower.state.scope import Scope
from onnxc.lower.stmts import fast_nodes
from onnxc.syntax import ast


def lower_all(scope: Scope, items: Sequence[ast.Statement]) -> None:
    label: ast.Name | None = None
    for following, item in enumerate(items, 1):
        if isinstance(item, ast.NodeRun):
            for index in fast_nodes.lower(scope, item, skipped=bool(label)):
                label = _lower_in_full(scope, scope.text.row(item, index), label, ())
        else:
            label = _lower_in_full(scope, item, label, items[following : following + 1])


def _lower_in_full(
    scope: Scope, item: ast.Statement, label: ast.Name | None, following: Sequence[ast.Statement]
) -> ast.Name | None:
    """Takes the label that the last statement ended in, and gives the one that this ends in."""
    from onnxc.lower.stmts import labels, statements

    if isinstance(item, ast.Assign):
        item, label = labels.split(scope, item._replace(label=label) if label else item, following)
    statements.lower(scope, item)
    return label
