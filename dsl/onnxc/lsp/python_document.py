"""An open Python file. Each of its fixtures answers requests as a document of its own."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from lsprotocol import types

from onnxc.diagnostics import Problem, Refusal
from onnxc.fixtures import jobs
from onnxc.fixtures.finding import Fixture, fixtures_in
from onnxc.lower.state.options import Options
from onnxc.lsp.document import Document
from onnxc.lsp.rechecking import Rechecker
from onnxc.source import Placed, Source, Span
from onnxc.support import limits


class PythonDocument(Document):
    @cached_property
    def _fixtures(self) -> list[Fixture]:
        """None while the file is no valid Python, which its own server will say."""
        with suppress(Refusal), limits.room_to_work:
            return fixtures_in(self.source) if "onnx" in self.source.text else []
        return []

    @cached_property
    def problems(self) -> Sequence[Problem]:
        found = jobs.problems_in(self._fixtures, self._settings, self._buffers)
        for problem in found:
            if problem.fix and not _is_safe_in_a_string(problem.fix.replacement):
                problem.fix = None
        return [each for each in found if each.code != "unused"]

    def part_at(self, position: types.Position) -> Document | None:
        offset = self.offset(position)
        for fixture in self._fixtures:
            parts = fixture.literal.parts
            if any(each.start(3) <= offset <= each.end(3) for each in parts):
                return _FixtureDocument(self, fixture)
        return None


def _is_safe_in_a_string(text: str) -> bool:
    return not set(text) & set("\"'\\\n")


class _FixtureDocument(Document):
    """Its text is the fixture's, and its positions are the Python file's."""

    def __init__(self, python: PythonDocument, fixture: Fixture) -> None:
        self.uri, self.newline = python.uri, python.newline
        self._settings, self._buffers = python._settings, python._buffers
        self._python, self._fixture, self._rechecker = python, fixture, Rechecker()
        self.source, self._start = jobs.as_model(fixture)
        end = fixture.literal.parts[-1].end(3)
        self._characters = [*fixture.literal.characters(), Span(end, end)]

    def _options(self) -> Options:
        return jobs.options_of(self._fixture, self._settings, self._buffers)

    def offset(self, position: types.Position) -> int:
        outer = self._python.offset(position)
        return self._start + bisect_left(self._characters, outer, key=lambda each: each.start)

    def position(self, offset: int, source: Source | None = None) -> types.Position:
        if source and source is not self.source:
            return self._python.position(offset, source)
        inner = min(max(offset - self._start, 0), len(self._characters) - 1)
        return self._python.position(self._characters[inner].start)

    def edit(self, place: Placed, text: str) -> types.TextEdit:
        """A quoted name must not close the Python string."""
        part = self._fixture.literal.parts[0]
        is_escaped = part[2] == '"' and "r" not in part[1].lower()
        return super().edit(place, text.replace('"', '\\"') if is_escaped else text)
