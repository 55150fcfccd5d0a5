"""One version of an open text, and the protocol's way of counting places in it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property

from lsprotocol import types
from pygls import uris

from onnxc.diagnostics import Problem
from onnxc.driver import compiling
from onnxc.driver.settings import Settings
from onnxc.lower.state.options import Options
from onnxc.lsp.index import Index
from onnxc.lsp.rechecking import Rechecker
from onnxc.source import Placed, Source, Span

# The codec for each way of counting columns, and the bytes in one of its units.
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def with_plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


class Document:
    def __init__(
        self,
        uri: str,
        text: str,
        settings: Settings,
        buffers: Mapping[str, str],
        encoding: str,
        rechecker: Rechecker,
    ) -> None:
        path = uris.to_fs_path(uri) or "<unsaved>"
        self.uri = uri
        self.newline = "\r\n" if "\r\n" in text else "\n"
        self.source = Source(with_plain_newlines(text), path, os.path.dirname(path) or ".")
        self._settings, self._buffers = settings, buffers
        self._rechecker = rechecker
        self._codec, self._unit = _CODECS[encoding]

    @cached_property
    def index(self) -> Index:
        """One check gives the diagnostics, and answers every request."""
        return self._rechecker.check(self.source, self._options())

    @cached_property
    def problems(self) -> Sequence[Problem]:
        return self.index.problems

    def part_at(self, position: types.Position) -> Document | None:
        """What answers a request there."""
        return self

    def _options(self) -> Options:
        return compiling.options_of(self._settings, self._buffers)

    def index_of(self, text: str) -> Index:
        """As if this file held another text."""
        source = Source(text, self.source.name, self.source.folder)
        return Rechecker().check(source, self._options())

    def offset(self, position: types.Position) -> int:
        source = self.source
        if position.line >= len(source.line_starts):
            return len(source.text)
        line = source.line_span(position.line + 1)
        before = source.excerpt(line).encode(self._codec, "replace")[
            : position.character * self._unit
        ]
        return line.start + len(before.decode(self._codec, "ignore"))

    def position(self, offset: int, source: Source | None = None) -> types.Position:
        source = source or self.source
        line, column = source.position(offset)
        if source.text.isascii():
            return types.Position(line - 1, column - 1)
        before = source.text[offset - column + 1 : offset]
        return types.Position(line - 1, len(before.encode(self._codec, "replace")) // self._unit)

    def span(self, range: types.Range) -> Span:
        return Span(self.offset(range.start), self.offset(range.end))

    def range(self, place: Placed, source: Source | None = None) -> types.Range:
        return types.Range(self.position(place.start, source), self.position(place.end, source))

    def location(self, place: Placed, source: Source | None = None) -> types.Location:
        is_here = source is None or source is self.source
        uri = (
            self.uri
            if is_here or source is None
            else uris.from_fs_path(os.path.abspath(source.name))
        )
        return types.Location(uri or self.uri, self.range(place, source))

    def edit(self, place: Placed, text: str) -> types.TextEdit:
        return types.TextEdit(self.range(place), text.replace("\n", self.newline))
