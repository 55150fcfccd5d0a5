"""`if` and `else`, as an If whose outputs are the names that the branches assign."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.checker.graphs import close_graph
from onnxc.checker.scope import Passed
from onnxc.diagnostics import Label, Problem, quoted
from onnxc.ir.graph import Graph
from onnxc.ir.types import UNKNOWN, Type, either
from onnxc.lower.exprs import variables
from onnxc.lower.exprs.literals import Demand, element_of
from onnxc.lower.state.bindings import Const, Gone, Names, statements_of
from onnxc.lower.state.scope import Scope, Value
from onnxc.lower.stmts import blocks, bodies
from onnxc.source import Span
from onnxc.support.records import NamedTuple
from onnxc.syntax import ast


class _Branch(NamedTuple):
    graph: Graph
    names: Names
    passed: Passed


def lower(scope: Scope, statement: ast.If, is_needed: str = "") -> None:
    """`is_needed` is a name to keep although the text does not read it."""
    condition = blocks.condition(scope, statement.condition)
    sides = {"then": statement.body.items, "else": statements_of(statement.orelse)}
    first, second = (
        _branch(scope, statement, name, body, is_dead=condition.type.data == (int(name == "else"),))
        for name, body in sides.items()
    )
    kept = []
    for name in (second.names.assigned | first.names.assigned).values():
        if not all(_has(scope, each, name.value) for each in (first, second)):
            help = "assign it in every branch, or above the `if`"
            scope.names.assign(name, Gone(name, "not every branch assigns it", help))
        elif name.value == is_needed or _is_read_later(scope, statement, name.value):
            kept.append(name)
    if kept:
        _join(scope, statement, condition, first, second, sorted(kept))


def _branch(
    scope: Scope, statement: ast.If, name: str, body: Sequence[ast.Statement], is_dead: bool
) -> _Branch:
    graph, passed = Graph(name), Passed("If", (), is_dead)
    inner = blocks.enter(scope, graph, passed, statement.condition)
    bodies.lower_all(inner, body)
    close_graph(inner)
    return _Branch(graph, inner.names, passed)


def _has(scope: Scope, branch: _Branch, name: str) -> bool:
    found = branch.names.bindings.get(name) or scope.binding(name)
    return bool(found) and not isinstance(found, Gone)


def _is_read_later(scope: Scope, statement: ast.If, name: str) -> bool:
    names = scope.names
    if names.body.is_read(name, statement, inside=False):
        return True
    # The next turn of a loop comes back to the statement itself.
    is_carried = names.in_loop and scope.binding(name) is not None
    return is_carried and names.body.is_read(name, statement, inside=True)


def _join(
    scope: Scope,
    statement: ast.If,
    condition: Value,
    first: _Branch,
    second: _Branch,
    kept: list[ast.Name],
) -> None:
    def known_type(branch: _Branch, name: str) -> Type:
        found = branch.names.bindings.get(name, name)
        return (
            branch.graph.types.get(found) or scope.types.get(found, UNKNOWN)
            if isinstance(found, str)
            else UNKNOWN
        )

    def demand(name: str) -> Demand:
        """A literal in one branch takes the type that the other gives, or that is declared."""
        types = (
            known_type(first, name),
            known_type(second, name),
            scope.declared.get(name, UNKNOWN),
        )
        element = next(
            (each.element for each in types if each.kind == "tensor" and each.element), 0
        )
        consts = [
            found
            for each in (first, second)
            if isinstance(found := each.names.bindings.get(name), Const)
        ]
        if not element and len(consts) == 1:
            scope.unit.needs_call()
        return Demand(element or (element_of([each.value for each in consts]) if consts else 0))

    demands, bodies = [demand(name.value) for name in kept], {}
    for key, branch in (("then_branch", first), ("else_branch", second)):
        inner = blocks.enter(scope, branch.graph, branch.passed, statement.condition)
        inner.names = branch.names
        try:
            values = [
                variables.value_of(inner, inner.binding(name.value), name, wanted)
                for name, wanted in zip(kept, demands, strict=True)
            ]
        except Exception:
            inner.close()
            raise
        bodies[key] = branch.graph, blocks.give(inner, values)
    for name, (_, one), (_, other) in zip(
        kept, *(types for _, types in bodies.values()), strict=True
    ):
        if either(one, other) is None:
            message = f"{quoted(name.value)} is {one} if the condition holds, and {other} if not"
            raise Problem(
                "type_mismatch",
                name,
                message,
                help="both branches must give it the same type",
                labels=[Label(statement.condition, "the condition")],
            )
    place = Span(statement.start, statement.condition.end)
    for name, result in zip(
        kept, blocks.add_node(scope, "If", bodies, [condition], kept, place), strict=True
    ):
        scope.names.assign(name, result)
