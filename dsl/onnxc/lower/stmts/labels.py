"""`a = F(x)[name] b = ...`, which onnx.parser reads with a label for the second node."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.diagnostics import Fix, Problem, Upgrade, quoted
from onnxc.lower.consteval import evaluation
from onnxc.lower.state.scope import Scope
from onnxc.source import Span
from onnxc.syntax import ast


def split(
    scope: Scope, statement: ast.Assign, following: Sequence[ast.Statement]
) -> tuple[ast.Assign, ast.Name | None]:
    """Takes a last index off a statement, as the next one's label, if no such name is in scope."""
    if statement.annotation or not (following and _lacks_a_label(following[0])):
        return statement, None
    found = _without_last_index(statement.value)
    if found is None or _is_index(scope, *found[1:]):
        return statement, None
    value, index, name = found
    gap = Span(index.items.start, index.items.start)
    # At the end of a line, a space alone would not tell it from an index.
    moved = Fix(
        Span(gap.start, following[0].start),
        f"{scope.unit.source.text[index.items.end : following[0].start] or ' '}[{name.text}] ",
    )
    message = f"{quoted(name.value)} is not defined, so this would be the next node's label"
    meant = scope.undefined(name).fix if scope.unit.session.gives_warnings else None
    help = "a label stands at the start of its own statement"
    scope.unit.report(
        Problem(
            "index_or_label",
            index.items,
            message,
            help=f"did you mean {quoted(meant.replacement)}?" if meant else help,
            fix=meant or moved,
            upgrade=Upgrade(scope.unit.source, gap, " "),
        )
    )
    return statement._replace(end=value.end, value=value), name


def _lacks_a_label(statement: ast.Statement) -> bool:
    if isinstance(statement, ast.NodeRun):
        return not statement.labels[0]
    return isinstance(statement, ast.Assign) and statement.label is None


def _without_last_index(
    expression: ast.Expression,
) -> tuple[ast.Expression, ast.Index, ast.Name] | None:
    if isinstance(expression, ast.Index):
        name, *others = expression.items.items
        return (
            None
            if others or not isinstance(name, ast.Name)
            else (expression.base, expression, name)
        )
    if isinstance(expression, ast.Negation) and (found := _without_last_index(expression.operand)):
        return expression._replace(end=found[0].end, operand=found[0]), *found[1:]
    if isinstance(expression, ast.Chain) and (
        found := _without_last_index(expression.steps[-1].operand)
    ):
        steps = [*expression.steps[:-1], expression.steps[-1]._replace(operand=found[0])]
        return expression._replace(end=found[0].end, steps=steps), *found[1:]
    return None


def _is_index(scope: Scope, index: ast.Index, name: ast.Name) -> bool:
    # Only a text that onnx.parser or an earlier onnxc can read may mean a label.
    if not isinstance(
        index.base, (ast.Name, ast.Call, ast.Parenthesized, ast.Array, ast.Reference)
    ):
        return True
    if (
        name.text == "None"
        or scope.names.in_block
        or scope.names.renames
        or scope.size_source(name.text)
    ):
        return True
    if not scope.unit.infers:
        earlier = (each.text.find(name.value) for each in scope.chain())
        return any(found and found[1].start < index.start for found in earlier)
    function = scope.unit.function
    may_be_key = (
        name.text.endswith('"')
        and function is not None
        and function.function.is_def
        and isinstance(index.base, ast.Name)
    )
    return (
        scope.binding(name.value) is not None
        or may_be_key
        or bool(evaluation.tree_of(scope, index.base))
    )
