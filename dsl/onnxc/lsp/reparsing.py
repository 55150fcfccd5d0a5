"""Parses an edited text, and steps over the runs of statements that the edit has left alone."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, takewhile

from onnxc.lsp.rows import Row, as_one, row_of
from onnxc.source import Source, Span
from onnxc.support.records import NamedTuple
from onnxc.syntax import ast
from onnxc.syntax.parser import parse, parse_row
from onnxc.syntax.parsing import fast_nodes

RUN_LENGTH = 64
# The parser's recovery from a syntax error looks back less far than this.
_MARGIN = 500
# So few plain nodes join the statements around them. More are fast as they are.
_SHORT_RUN = 16


class Run(NamedTuple):
    """Statements of the main graph. `comments` and `reach` count from the start of `nodes`.

    Only what comes next shows that a statement has ended, so `reach` is the end of the next one.
    """

    nodes: ast.NodeRun
    rows: Sequence[Row]
    whole: Row
    comments: Sequence[Span]
    reach: int

    def moved(self, shift: int) -> Run:
        nodes = self.nodes
        return self._replace(nodes=nodes._replace(start=nodes.start + shift, end=nodes.end + shift))

    def is_clear_of(self, start: int, end: int) -> bool:
        first = self.nodes.start
        return end < first - _MARGIN or first + self.reach + _MARGIN < start


class Reparser:
    def __init__(self) -> None:
        self._text = ""
        self._consts: set[str] = set()
        # Those of the last text, by where they start.
        self.runs: dict[int, Run] = {}

    def parse(self, source: Source) -> ast.File:
        """As `parse`, but the main graph's simple statements are in runs."""
        untouched = {run.nodes.start: run for run in self._untouched(source.text)}
        kept: dict[int, Run] = {}

        def take(start: int) -> ast.NodeRun | None:
            if start not in untouched:
                return None
            kept[start] = untouched[start]
            return kept[start].nodes

        file = parse(source, known=take)
        # A row spells out the consts that it names, and must not do so for any other operand.
        if kept and not (self._consts <= _consts_of(file) and _still_hold(file, kept)):
            kept, file = {}, parse(source)
        self._text, self._consts, self.runs = source.text, _consts_of(file), kept
        main = _main_graph(file)
        if main is None:
            return file
        comments = {
            Span(start + run.nodes.start, end + run.nodes.start)
            for run in kept.values()
            for start, end in run.comments
        }
        file = file._replace(comments=sorted(comments.union(file.comments)))
        body = main.body._replace(items=list(self._in_runs(main.body.items, file)))
        items = [main._replace(body=body) if each is main else each for each in file.items]
        return file._replace(items=items)

    def _untouched(self, text: str) -> Iterator[Run]:
        old = self._text
        start = _common_length(old, text)
        end = len(old) - _common_length(old[start:][::-1], text[start:][::-1])
        for run in self.runs.values():
            if run.is_clear_of(start, end):
                yield run if run.nodes.start < start else run.moved(len(text) - len(old))

    def _in_runs(self, items: Sequence[ast.Statement], file: ast.File) -> Iterator[ast.Statement]:
        text = file.source.text
        statements = list(_without_short_runs(items, text))
        rows = [row_of(each, text, self._consts) for each in statements[:-1]]
        for has_row, group in groupby(range(len(rows)), lambda index: rows[index] is not None):
            indices = list(group)
            for first in indices[::RUN_LENGTH]:
                last = min(first + RUN_LENGTH, indices[-1] + 1)
                found = [row for row in rows[first:last] if row]
                run = _run_of(statements[first : last + 1], found, file) if has_row else None
                if run and all(run.is_clear_of(*each.place) for each in file.problems):
                    self.runs[run.nodes.start] = run
                    yield run.nodes
                else:
                    yield from statements[first:last]
        yield from statements[-1:]


def _common_length(one: str, other: str) -> int:
    """Of their beginnings. Slices compare far faster than characters in a loop."""
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect_left(lengths, True, key=lambda length: not other.startswith(one[:length]))


def _main_graph(file: ast.File) -> ast.Graph | None:
    graphs = (each for each in file.items if isinstance(each, ast.Graph) and not each.is_def)
    return next(graphs, None)


def _consts_of(file: ast.File) -> set[str]:
    items = takewhile(lambda each: not isinstance(each, ast.Broken), file.items)
    return {each.name.value for each in items if isinstance(each, ast.Const)}


def _is_run(statement: ast.Statement) -> bool:
    return isinstance(statement, ast.NodeRun) and bool(statement.bounds)


def _still_hold(file: ast.File, runs: dict[int, Run]) -> bool:
    """An edit far away may have put the runs in a block, a string or a broken part."""
    main = _main_graph(file)
    met = sum(map(_is_run, main.body.items)) if main else 0
    return met == len(runs) and all(
        run.is_clear_of(*problem.place) for problem in file.problems for run in runs.values()
    )


def _without_short_runs(items: Sequence[ast.Statement], text: str) -> Iterator[ast.Statement]:
    for each in items:
        is_short = isinstance(each, ast.NodeRun) and len(each.heads) < _SHORT_RUN
        if isinstance(each, ast.NodeRun) and is_short and not each.bounds:
            bounds = fast_nodes.row_bounds(each, text)
            yield from (parse_row(text, *pair) for pair in pairwise(bounds))
        else:
            yield each


def _run_of(statements: Sequence[ast.Statement], rows: list[Row], file: ast.File) -> Run:
    """The last of the statements is the one that follows the run."""
    *own, following = statements
    start, end = own[0].start, own[-1].end
    nodes = ast.NodeRun(
        start,
        end,
        labels=[""] * len(rows),
        outputs=[",".join(row.targets) for row in rows],
        heads=[""] * len(rows),
        inputs=[row.mentions for row in rows],
        calls={},
        bounds=[0, *(each.end - start for each in own)],
    )
    first, last = (bisect_left(file.comments, Span(at, at)) for at in (start, end))
    comments = [Span(each.start - start, each.end - start) for each in file.comments[first:last]]
    return Run(
        nodes, rows, as_one(rows, file.source.excerpt(nodes)), comments, following.end - start
    )
