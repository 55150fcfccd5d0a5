"""`static if` and `static for`, which the compiler works through, leaving no node of their own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from onnxc.diagnostics import Label, Problem
from onnxc.lower.consteval import arithmetic, evaluation
from onnxc.lower.exprs import expressions, variables
from onnxc.lower.exprs.literals import Demand
from onnxc.lower.state.bindings import Const, Gone, assigned_in, names_read, statements_of
from onnxc.lower.state.context import Abandoned
from onnxc.lower.state.scope import Scope
from onnxc.lower.stmts import bodies
from onnxc.support import limits
from onnxc.syntax import ast

if TYPE_CHECKING:
    from onnxc.lower.state.bindings import Binding

    _Yields = dict[str, tuple[ast.Name, Binding]]


def choose(scope: Scope, statement: ast.If) -> None:
    taken, left = statement.body.items, statements_of(statement.orelse)
    if not evaluation.truth(scope, statement.condition):
        taken, left = left, taken
    names = scope.names
    in_block, names.in_block = names.in_block, True
    bodies.lower_all(scope, taken)
    names.in_block = in_block
    _pass_over(scope, left, "the branch that assigns it is not taken")


def _pass_over(scope: Scope, body: Sequence[ast.Statement], reason: str) -> None:
    """What is left out still counts as a use, since another value of a const may need it."""
    for name in assigned_in(body):
        if scope.binding(name.value) is None:
            scope.names.bindings[name.value] = Gone(
                name, reason, "assign it above, or in every case"
            )
    scope.used += names_read(body)
    if scope.frame:
        scope.frame.mention_all(body)


def unroll(scope: Scope, statement: ast.For) -> None:
    assert statement.target is not None and statement.iterable is not None
    unit, body, items = scope.unit, statement.body.items, _items(scope, statement.iterable)
    if unit.turns * len(items) > limits.REPEATED_STATEMENTS:
        unit.compilation.spend_statements(unit.turns * len(items), statement.iterable)
    unit.compilation.spend_statements(len(items) * variables.count_of(body), statement.iterable)
    stacks: dict[str, list[tuple[ast.Name, Binding]]] = {}
    with _in_loop(scope, statement.target, len(items)):
        for item in items:
            variables.assign(scope, statement.target, item)
            if statement.condition and not evaluation.truth(scope, statement.condition):
                break
            for name, given in _turn(scope, statement, item).items():
                stacks.setdefault(name, []).append(given)
    if not items:
        _pass_over(scope, body, "the loop that assigns it has no turn")
    for turns in stacks.values():
        _stack(scope, turns)


def _items(scope: Scope, iterable: ast.Expression) -> list[Binding]:
    if tree := evaluation.tree_of(scope, iterable):
        return list(tree.in_order())
    items = evaluation.evaluate(scope, iterable)
    if not isinstance(items, list):
        message = (
            f"`static for` goes over a range, a list or weights, not {arithmetic.shown(items)}"
        )
        raise Problem("type_mismatch", iterable, message)
    return list(map(Const, items))


@contextmanager
def _in_loop(scope: Scope, index: ast.Name, turns: int) -> Iterator[None]:
    unit, names = scope.unit, scope.names
    saved = names.in_block, names.in_loop, names.yields, unit.trail, unit.turns
    hidden, was_assigned = names.bindings.get(index.value), index.value in names.assigned
    names.in_block = names.in_loop = True
    unit.turns *= turns
    try:
        yield
    finally:
        names.in_block, names.in_loop, names.yields, unit.trail, unit.turns = saved
        names.bindings.pop(index.value, None)
        if hidden is not None:
            names.bindings[index.value] = hidden
        if not was_assigned:
            names.assigned.pop(index.value, None)


def _turn(scope: Scope, statement: ast.For, item: Binding) -> _Yields:
    """After a turn with a mistake the rest are left out, since they would repeat it."""
    assert statement.target is not None
    unit = scope.unit
    yields: _Yields = {}
    value = arithmetic.shown(item.value) if isinstance(item, Const) else getattr(item, "title", "")
    turn = f"in the turn where {statement.target.text} = {value}"
    count, errors, trail = len(unit.findings.problems), unit.findings.error_count, unit.trail
    unit.trail, scope.names.yields = (Label(statement.target, turn, unit.source), *trail), yields
    bodies.lower_all(scope, statement.body.items)
    unit.trail = trail
    if unit.findings.error_count > errors:
        for problem in unit.findings.problems[count:]:
            problem.message += f" ({turn})" if problem.is_error and problem.code != "limit" else ""
        raise Abandoned
    if unit.emitted.is_expanded and unit.function:
        raise Abandoned
    return yields


def _stack(scope: Scope, turns: list[tuple[ast.Name, Binding]]) -> None:
    name = turns[0][0]
    consts = [each for _, each in turns if isinstance(each, Const)]
    if len(consts) == len(turns):
        return scope.names.assign(name, Const([each.value for each in consts]))
    emit = expressions.Emitter(scope, name)
    peer = next(
        variables.value_of(scope, each, name) for _, each in turns if not isinstance(each, Const)
    )
    demand = Demand(peer.type.element, peer)
    rows = [
        emit.with_axes("Unsqueeze", variables.value_of(scope, each, place, demand), [0])
        for place, each in turns
    ]
    scope.names.assign(name, emit("Concat", *rows, axis=0).name)
