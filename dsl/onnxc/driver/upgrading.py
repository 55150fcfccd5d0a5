"""Migrates sources from format 1. Only what has become an error is rewritten."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from onnxc.diagnostics import Fix, Problem
from onnxc.driver import compiling
from onnxc.driver.settings import Settings
from onnxc.driver.truncating import truncations
from onnxc.lower.state.symbol_table import SymbolTable
from onnxc.lower.toplevel import misreadings
from onnxc.source import Source, Span
from onnxc.support import limits
from onnxc.syntax import edits
from onnxc.syntax.parser import parse
from onnxc.syntax.parsing import tables
from onnxc.syntax.parsing.automaton import END
from onnxc.syntax.parsing.lalr import Driver
from onnxc.syntax.parsing.lexer import next_token

# The checker's errors that are new. No text says the same without them, so they are waived.
_WAIVED = ("needs_vector",)

Lower = Callable[[Source, SymbolTable | None], Sequence[Problem]]


def upgraded(sources: Sequence[Source], settings: Settings) -> list[Source]:
    """All together, since a call in one file may show what must change in a library."""
    current = {os.path.realpath(each.name): each for each in sources}

    def lower(source: Source, symbol_table: SymbolTable | None) -> Sequence[Problem]:
        texts = {path: each.text for path, each in current.items()}
        options = compiling.options_of(settings, texts)._replace(symbol_table=symbol_table)
        return compiling.lower(source, options).problems

    has_changed, divided = True, set[str]()
    while has_changed:
        has_changed = False
        for path in current:
            for target, text in _step(current[path], lower, current, divided):
                has_changed |= text != current[target].text
                current[target] = _with_text(current[target], text)
    return [current[os.path.realpath(each.name)] for each in sources]


def upgraded_alone(source: Source, lower: Lower) -> Source:
    """For a text that no other imports."""
    path, divided = os.path.realpath(source.name), set[str]()
    while (text := dict(_step(source, lower, {}, divided)).get(path, source.text)) != source.text:
        source = _with_text(source, text)
    return source


def _with_text(source: Source, text: str) -> Source:
    return Source(text, source.name, source.folder)


def _step(
    source: Source, lower: Lower, others: Mapping[str, Source], divided: set[str]
) -> Iterator[tuple[str, str]]:
    """The new text of each file that one round changes, by its real path.

    `divided` has the files in which a round has written `//`, which is then no comment.
    """

    def errors_of(text: str) -> list[Problem]:
        return [each for each in lower(_with_text(source, text), None) if each.is_error]

    own_path, symbol_table = os.path.realpath(source.name), SymbolTable(source)
    problems = lower(source, symbol_table)
    errors = [each for each in problems if each.is_error]
    if not errors:
        return
    if own_path not in divided and (
        comments := _comments(source, problems, lambda text: len(errors_of(text)))
    ):
        yield own_path, edits.applied(source.text, comments)
        return
    fixes: dict[str, list[Fix]] = {}
    for upgrade in filter(None, (each.upgrade for each in errors)):
        path = os.path.realpath(upgrade.source.name)
        if path == own_path or path in others:
            fixes.setdefault(path, []).append(Fix(upgrade.place, upgrade.replacement))
    for path, found in fixes.items():
        yield path, edits.applied(source.text if path == own_path else others[path].text, found)
    if not fixes:
        # An error that the next round can mend is as good as none.
        text = truncations(
            symbol_table,
            len(errors),
            lambda text: sum(not each.upgrade for each in errors_of(text)),
        )
        if text:
            divided.add(own_path)
        yield own_path, text or edits.applied(source.text, _waivers(source, errors))


def _comments(
    source: Source, problems: Sequence[Problem], count_errors: Callable[[str], int]
) -> list[Fix]:
    """Format 1 took each `//` for a comment. One that is a sound division now is left alone."""
    comments = list(_slashes_after_operands(source.text))
    marks = {each: Fix(Span(each.start, each.start + 2), "#") for each in comments}
    if not comments or (file := parse(Source(edits.applied(source.text, marks.values())))).problems:
        return []
    if not parse(source).problems:
        faults = [each.place for each in problems if each.is_error or each.code == "floor_division"]
        return [
            fix
            for comment, fix in marks.items()
            if any(each.start < comment.end and comment.start < each.end for each in faults)
        ]
    words, fewest = misreadings.words_of(file), count_errors(file.source.text)
    for comment in (each for each in comments if misreadings.reads_as_divisor(source, each, words)):
        others = [fix for each, fix in marks.items() if each != comment]
        if count_errors(edits.applied(source.text, others)) <= fewest:
            del marks[comment]
    return list(marks.values())


def _slashes_after_operands(text: str) -> Iterator[Span]:
    """Each, to the end of its line, as the text parses if it is a comment."""
    if not re.search(r"\S[^\S\n]*//", text):
        return
    driver = Driver(text, tables.START_STATES["file"])
    with limits.room_to_work:
        while True:
            terminal, start, end = next_token(text, driver.position, driver.states, [])
            if terminal in ("//", "//="):
                driver.position = text.find("\n", start) % (len(text) + 1)
                yield Span(start, driver.position)
            elif terminal == END or not driver.feed(terminal, start, end, text[start:end]):
                return


def _waivers(source: Source, errors: Sequence[Problem]) -> Iterator[Fix]:
    for problem in errors:
        if problem.code in _WAIVED and problem.source is source:
            # In a function, the first label is the node itself.
            inner = [each.place for each in problem.labels[:1] if each.source is source]
            place = inner[0] if inner and " fails: " in problem.message else problem.place
            line = source.line_span(source.position(place.start)[0])
            waiver = f"  # onnxc: allow {problem.code}"
            if waiver not in source.excerpt(line):
                yield Fix(Span(line.end, line.end), waiver)
