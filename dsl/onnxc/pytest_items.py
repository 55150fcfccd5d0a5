"""The `test` blocks of a source as pytest items."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from onnxc.source import Source
    from onnxc.tools.loading import Loaded


def may_have_tests(path: Path) -> bool:
    """Other files are left alone, even broken ones: a project may keep those as test data."""
    return bool(re.search(rb'\btest\s*e?"', path.read_bytes()))


class SourceFile(pytest.File):
    source: Source

    def collect(self) -> Iterator[pytest.Item]:
        from onnxc.diagnostics import Refusal
        from onnxc.diagnostics.render import printable, render_all
        from onnxc.jobs import reading
        from onnxc.tools.test_runner import blocks_in

        try:
            self.source = reading.read_source(str(self.path))
            blocks = blocks_in(self.source)
        except Refusal as refused:
            raise self.CollectError(render_all(refused.problems)) from None
        for index, block in enumerate(blocks):
            line = self.source.position(block.start)[0]
            yield Block.from_parent(self, name=printable(block.title.value), index=index, line=line)

    @cached_property
    def loaded(self) -> Loaded:
        from onnxc.jobs.compiling import Settings
        from onnxc.tools.loading import load

        return load(self.source, Settings())


class Block(pytest.Item):
    def __init__(self, *, index: int, line: int, **details: Any) -> None:
        super().__init__(**details)
        self._index, self._line = index, line
        self.funcargs: dict[str, object] = {}  # other plugins take every item for a function

    def runtest(self) -> None:
        from onnxc.diagnostics import Refusal
        from onnxc.diagnostics.render import render_all
        from onnxc.tools import backends, running, test_runner

        assert isinstance(self.parent, SourceFile)
        named = self.config.getini("onnxc_custom_ops")
        libraries = [
            each if each == backends.EXTENSIONS else str(self.config.rootpath / each)
            for each in named
        ]
        try:
            loaded = self.parent.loaded
            failures = test_runner.failures(
                loaded, loaded.tests[self._index], running.RunSettings(custom_ops=libraries)
            )
        except Refusal as refused:
            failures = refused.problems
        if failures:
            pytest.fail(render_all(failures), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._line - 1, self.name
