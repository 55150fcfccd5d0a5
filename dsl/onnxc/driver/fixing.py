"""Applies the fixes that cannot change what was meant, and puts nodes in order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from onnxc.diagnostics import Fix, Problem
from onnxc.driver import compiling
from onnxc.driver.settings import Settings
from onnxc.ir.origins import GraphText
from onnxc.lower.state.bindings import Body, assigned_in, names_read
from onnxc.source import Source, Span
from onnxc.support.ordering import post_order
from onnxc.syntax import ast, edits
from onnxc.syntax.parser import parse
from onnxc.syntax.strings import value_of

# One fix may uncover another, as a node that is put in order can then be checked.
_MOST_ROUNDS = 50


def fixed(source: Source, settings: Settings) -> Source:
    for _ in range(_MOST_ROUNDS):
        file = parse(source)
        found = compiling.lower(file, compiling.options_of(settings)).problems
        problems = [each for each in found if each.source is source]
        fixes = [each.fix for each in problems if each.fix and each.fix.is_safe]
        text = edits.applied(source.text, fixes or _reorderings(file, problems))
        if text == source.text:
            break
        source = Source(text, source.name, source.folder)
    return source


def _reorderings(file: ast.File, problems: Sequence[Problem]) -> Iterator[Fix]:
    spelt = (
        file.source.excerpt(each.place)
        for each in problems
        if each.code == "used_before_definition"
    )
    early = {value_of(each) if each.endswith('"') else each for each in spelt}
    if early and not file.problems:
        for graph in ast.walk(file.items):
            if isinstance(graph, ast.Graph):
                statements = _statements(file.source, graph)
                order = _in_order(_needs(statements, early, Body(graph).varying))
                if order and order != sorted(order):
                    yield _moved(file.source.text, graph.body, statements, order)


def _statements(source: Source, graph: ast.Graph) -> list[ast.Statement]:
    text, statements = GraphText.of(source, graph), list[ast.Statement]()
    for each in graph.body.items:
        statements += (
            [text.row(each, at) for at in range(len(each.heads))]
            if isinstance(each, ast.NodeRun)
            else [each]
        )
    return statements


def _needs(
    statements: Sequence[ast.Statement], early: set[str], varying: set[str]
) -> list[list[int]]:
    """What must come before each statement. Uses of a name with several values keep their order."""
    makers = {
        name.value: at
        for at, each in reversed(list(enumerate(statements)))
        for name in assigned_in([each])
    }
    needs, last_varying = [], list[int]()
    for at, statement in enumerate(statements):
        read = [name for name in names_read([statement]) if name in makers]
        steady = [name for name in read if name not in varying]
        needs.append(
            [
                makers[name]
                for name in steady
                if makers[name] < at or (makers[name] > at and name in early)
            ]
        )
        if varying.intersection([*read, *(name.value for name in assigned_in([statement]))]):
            needs[-1] += last_varying
            last_varying = [at]
    return needs


def _in_order(needs: Sequence[Sequence[int]]) -> list[int] | None:
    """Each statement is moved up only as far as it must be. None if they go round in a circle."""
    order = post_order(range(len(needs)), lambda at: sorted(needs[at]))
    places = {at: place for place, at in enumerate(order)}
    is_sound = all(places[each] < places[at] for at in order for each in needs[at])
    return order if is_sound else None


def _moved(
    text: str, body: ast.Items[ast.Statement], statements: Sequence[ast.Statement], order: list[int]
) -> Fix:
    """A statement takes along the comments above it and the one beside it."""
    ends = [body.start + 1, *(each.end for each in statements)]
    starts = [*(each.start for each in statements), body.end - 1]
    cuts = [max(text.find("\n", end, start), end) for end, start in zip(ends, starts, strict=True)]
    gap = "\n  " if "\n" in text[body.start : body.end] else " "
    pieces = [text[cuts[at] : cuts[at + 1]] for at in order]
    moved = "".join(each if each.startswith("\n") else gap + each.lstrip() for each in pieces)
    may_end_in_comment = cuts[order[-1] + 1] > ends[order[-1] + 1] and text[cuts[-1]] != "\n"
    return Fix(Span(cuts[0], cuts[-1]), moved + "\n" * may_end_in_comment)
