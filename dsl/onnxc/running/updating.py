"""`test --update`: writes what the backend gives into the tests that state other outputs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy

from onnxc.diagnostics import Refusal, refusal
from onnxc.driver import compiling, reading, writing
from onnxc.driver.loaded import Loaded
from onnxc.driver.settings import Settings
from onnxc.lower.state.options import DataFile, TestCase
from onnxc.running import arrays, runs, test_runner, value_text
from onnxc.running.cases import cases_of
from onnxc.running.requests import RunSettings
from onnxc.source import Source, Span
from onnxc.syntax import ast
from onnxc.syntax.parser import parse

# A value of more elements belongs in a file.
_MOST_ELEMENTS = 10_000
# So many other processes may get in ahead, as under pytest-xdist.
_MOST_TRIES = 50
_ELEMENT = re.compile(r'#.*|(e?"(?:[^"\\]|\\[\s\S])*"|[^\s,\[\]]+)')


class Update(NamedTuple):
    """`obstacle` says why the test stays as it is, if it does."""

    title: str
    line: int
    obstacle: str = ""


class _Obstacle(Exception):
    pass


class _Overtaken(Exception):
    pass


def update(
    path: str, settings: Settings, how: RunSettings, wanted: Callable[[int, int], bool]
) -> list[Update]:
    """`wanted` takes a block's position among the file's, and its line. Raises `Refusal`."""
    for _ in range(_MOST_TRIES):
        with suppress(_Overtaken):
            return _attempt(path, settings, how, wanted)
    raise refusal("io", path, "the file keeps changing, so it is not updated")


def _attempt(
    path: str, settings: Settings, how: RunSettings, wanted: Callable[[int, int], bool]
) -> list[Update]:
    data = reading.read_bytes(path)
    source, saved = reading.decode_source(data, path)
    if not test_runner.blocks_in(source):
        return []
    loaded, updates, edits = compiling.load(source, settings), [], dict[Span, str]()
    for position, block in enumerate(loaded.tests):
        line = source.position(block.place.start)[0]
        if block.expects == "values" and wanted(position, line):
            try:
                found = _edits_of(loaded, block, settings, how)
            except _Obstacle as obstacle:
                updates.append(Update(block.title, line, str(obstacle)))
                continue
            edits |= found
            updates += [Update(block.title, line)] * bool(found)

    def guard() -> None:
        if reading.read_bytes(path) != data:
            raise _Overtaken

    if edits:
        writing.write_files([(path, [saved.encode(_edited(source, edits))])], (), guard)
    return updates


def _edited(source: Source, edits: Mapping[Span, str]) -> str:
    parts, done = [], 0
    for span in sorted(edits):
        parts += [source.text[done : span.start], edits[span]]
        done = span.end
    text = "".join(parts) + source.text[done:]
    if parse(Source(text)).problems:
        raise refusal(
            "transform", source.name, "the new values would not read back, so none is written"
        )
    return text


def _edits_of(
    loaded: Loaded, block: TestCase, settings: Settings, how: RunSettings
) -> dict[Span, str]:
    """A test that does not run is left for the report."""
    try:
        trials = [test_runner.Trial(case, how) for case in cases_of(loaded, block, settings)]
        results = [runs.run(each.loaded, each.inputs, each.how) for each in trials]
    except Refusal:
        return {}
    edits, tolerances = dict[Span, str](), block.tolerances
    for name, stated in trials[0].test.expected.items():
        pairs = [
            (found[name], trial.stated[name]) for found, trial in zip(results, trials, strict=True)
        ]
        if not any(arrays.mismatch(*each, tolerances) for each in pairs):
            continue
        pairs.sort(key=lambda each: arrays.is_float(each[0]))  # a whole number serves any type
        if isinstance(stated, DataFile):
            raise _Obstacle(f"{name} is in a file")
        if not all(value_text.are_alike(each, pairs[0][0], tolerances) for each, _ in pairs):
            raise _Obstacle(f"its cases give different values of {name}")
        if value_text.count_of(pairs[0][0]) > _MOST_ELEMENTS:
            raise _Obstacle(f"{name} has over {_MOST_ELEMENTS:,} elements; keep it in a file")
        binding = trials[0].test.places[name]
        assert isinstance(binding, ast.Attribute) and binding.value is not None
        edits |= dict(_replacements(loaded.source, binding.value, *pairs[0], tolerances))
    return edits


def _replacements(
    source: Source, written: ast.Value, actual: Any, stated: Any, tolerances: Mapping[str, float]
) -> Iterator[tuple[Span, str]]:
    """Where the shape stays, only the wrong elements change, and so nothing of the layout."""
    place = Span(written.start, written.end)
    elements = [Span(*each.span()) for each in _ELEMENT.finditer(source.text, *place) if each[1]]
    is_listed = isinstance(written, (ast.Numbers, ast.ListValue)) and value_text.is_plain(actual)
    is_alike = is_listed and arrays.type_text(actual) == arrays.type_text(stated)
    if is_alike and len(elements) == actual.size:
        for at in numpy.flatnonzero(~arrays.is_close(actual, stated, tolerances)):
            yield elements[at], value_text.element_text(actual.flat[at])
        return
    line = source.excerpt(source.line_span(source.position(place.start)[0]))
    margin = line[: len(line) - len(line.lstrip())]
    comments = [each[0] for each in _ELEMENT.finditer(source.text, *place) if not each[1]]
    is_typed = isinstance(written, ast.Tensor)
    text = value_text.spelt(actual, margin, source.position(place.start)[1], is_typed)
    yield place, "".join(f"{each}\n{margin}  " for each in comments) + text
