"""The `test` blocks of a source as pytest items."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from onnxc.driver.loaded import Loaded
    from onnxc.source import Source


def has_tests(path: Path) -> bool:
    """Other files are left alone, even broken ones: a project may keep those as test data."""
    from onnxc.syntax.outline import has_test_block

    return path.is_file() and has_test_block(path.read_text("utf-8", "replace"))


class SourceFile(pytest.File):
    source: Source

    @property
    def location(self) -> Path:
        return Path(getattr(self, "path", None) or self.fspath)  # `path` came with pytest 7

    def collect(self) -> Iterator[pytest.Item]:
        from onnxc.diagnostics import Refusal
        from onnxc.diagnostics.render import printable, render_all
        from onnxc.driver import reading
        from onnxc.running.test_runner import blocks_in

        try:
            self.source = reading.read_source(str(self.location))
            blocks = blocks_in(self.source)
        except Refusal as refused:
            # An error of collection would keep every other test from runs.
            yield Unreadable.from_parent(self, name="syntax", report=render_all(refused.problems))
            return
        for index, block in enumerate(blocks):
            line = self.source.position(block.start)[0]
            yield Block.from_parent(self, name=printable(block.title.value), index=index, line=line)

    @cached_property
    def loaded(self) -> Loaded:
        from onnxc.driver.compiling import load
        from onnxc.driver.settings import Settings

        return load(self.source, Settings())


class _Item(pytest.Item):
    parent: SourceFile

    def __init__(self, *, line: int = 1, **details: Any) -> None:
        super().__init__(**details)
        self._line = line
        self.funcargs: dict[str, object] = {}  # other plugins take every item for a function

    def reportinfo(self) -> tuple[str, int, str]:
        return str(self.parent.location), self._line - 1, self.name


class Unreadable(_Item):
    def __init__(self, *, report: str, **details: Any) -> None:
        super().__init__(**details)
        self._report = report

    def runtest(self) -> None:
        pytest.fail(self._report, pytrace=False)


class Block(_Item):
    def __init__(self, *, index: int, **details: Any) -> None:
        super().__init__(**details)
        self._index = index

    def runtest(self) -> None:
        from onnxc.diagnostics import Refusal
        from onnxc.diagnostics.render import render_all
        from onnxc.running import backends, runs, test_runner

        named = self.config.getini("onnxc_custom_ops")
        libraries = [
            each if each == backends.EXTENSIONS else str(self.config.rootpath / each)
            for each in named
        ]
        try:
            loaded = self.parent.loaded
            failures = test_runner.failures(
                loaded, loaded.tests[self._index], runs.RunSettings(custom_ops=libraries)
            )
        except Refusal as refused:
            failures = refused.problems
        if failures:
            pytest.fail(render_all(failures), pytrace=False)
