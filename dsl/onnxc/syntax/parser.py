"""Text to AST."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from onnxc.diagnostics import NOWHERE, Problem
from onnxc.source import Source, Span
from onnxc.support import limits
from onnxc.syntax import ast
from onnxc.syntax.parsing import fast_phrases, tables
from onnxc.syntax.parsing.lalr import Driver, KnownRuns
from onnxc.syntax.strings import is_bare

_STATEMENTS = tables.START_STATES["statements"]
_LONGEST_HEADER = 300


def parse(
    source: Source,
    *,
    fast_paths: bool = True,
    start: str = "file",
    known: KnownRuns | None = None,
) -> ast.File:
    """Never raises: syntax errors are in the file's `problems`, and `Broken` nodes in its tree."""
    first = 1 if source.text.startswith("\ufeff") else 0
    driver = Driver(
        source.text, tables.START_STATES[start], first, parse_head if fast_paths else None
    )
    driver.known = known
    try:
        _refuse_unreadable(source.text)
        if fast_paths and start == "file" and (header := _known_header(source.text)):
            driver.feed("header", header.start, header.end, header)
        misfit = driver.run()
        if misfit is None and start == "file":
            driver.problems += map(misplaced_family, _families_of_callables(driver.values[-1]))
        if misfit is None and not driver.problems:
            return ast.File(source, driver.values[-1], driver.comments)
        from onnxc.syntax.parsing.recovery import finish

        items = finish(driver, misfit)
    except Problem as problem:
        driver.problems.append(problem)
        items = [ast.Broken(0, len(source.text), ())]
    problems = [problem.found_in(source) for problem in driver.problems]
    return ast.File(source, items, sorted(set(driver.comments)), problems)


def _known_header(text: str) -> ast.Header | None:
    end = text.find(">", 0, _LONGEST_HEADER) + 1
    return _header_alone(text[:end]) if end and text[:end].lstrip()[0] == "<" else None


@lru_cache(maxsize=256)
def _header_alone(text: str) -> ast.Header | None:
    """Fast path: a suite's fixtures start with the same few headers, so each is parsed once."""
    driver = Driver(text, tables.START_STATES["file"], 0, parse_head)
    with suppress(Problem):
        if driver.run() is None and not (driver.problems or driver.comments):
            (header,) = driver.values[-1]
            return header if isinstance(header, ast.Header) else None
    return None


def _families_of_callables(items: Sequence[object]) -> Iterator[ast.Family]:
    """The grammar gives defs, externs and rules the parameters of a graph."""
    for item in items:
        heading = item.pattern if isinstance(item, ast.Rule) else item
        if isinstance(heading, ast.Extern) or (isinstance(heading, ast.Graph) and heading.is_def):
            parameters = (*ast.items_of(heading.inputs), *heading.outputs.items)
            yield from (each for each in parameters if isinstance(each, ast.Family))


def misplaced_family(family: ast.Family) -> Problem:
    help = "pass a family, or a part of one, to a parameter that has no type"
    return Problem(
        "syntax", family, "only the main graph's inputs and outputs can be a family", help=help
    )


def _refuse_unreadable(text: str) -> None:
    if len(text) > limits.SOURCE_BYTES:
        raise Problem("limit", NOWHERE, f"the text is longer than {limits.SOURCE_BYTES:,} bytes")
    if not text.isascii() and (found := re.search("[\ud800-\udfff]", text)):
        place = Span(*found.span())
        raise Problem("encoding", place, "the text holds a lone surrogate, which is not Unicode")


@lru_cache(maxsize=4096)
def parse_head(head: str) -> ast.Call | None:
    """A plain node's operator and attributes as a call, whose spans mean nothing."""
    if is_bare(head):
        operator = ast.Operator(0, 0, head, "", head)
        return ast.Call(0, 0, operator, None, ast.Items(0, 0, ()))
    if call := fast_phrases.head(head):
        return call
    driver = Driver(f"={head}()", _STATEMENTS, parse_head=lambda _: None)
    try:
        if driver.run() is not None or driver.problems:
            return None
    except Problem:
        return None
    statement, *others = driver.values[-1]
    return statement.value if isinstance(statement.value, ast.Call) and not others else None


def parse_row(text: str, start: int, end: int) -> ast.Assign:
    """One node of a plain run in full; `fast_nodes.row_bounds` gives its bounds."""
    driver = Driver(text, _STATEMENTS, start)
    driver.run(stop=end)
    statement: ast.Assign = driver.values[-1][0]
    return statement
