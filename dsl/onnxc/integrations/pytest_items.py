"""The `test` blocks of a source as pytest items."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from onnxc.driver.loaded import Loaded
    from onnxc.driver.settings import Settings
    from onnxc.running.cases import Case
    from onnxc.running.requests import RunSettings
    from onnxc.running.rule_tests import RuleCase
    from onnxc.running.test_runner import Verdict
    from onnxc.source import Source
    from onnxc.syntax import ast


def has_tests(path: Path) -> bool:
    """Other files are left alone, even broken ones: a project may keep those as test data."""
    from onnxc.syntax.outline import has_test_block

    return path.is_file() and has_test_block(path.read_text("utf-8", "replace"))


class SourceFile(pytest.File):
    source: Source

    @property
    def location(self) -> Path:
        return Path(getattr(self, "path", None) or self.fspath)  # `path` came with pytest 7

    @property
    def settings(self) -> Settings:
        from onnxc.driver.settings import Settings

        return Settings(workspace=(".", str(self.config.rootpath)))

    def collect(self) -> Iterator[pytest.Item]:
        from onnxc.diagnostics import Refusal
        from onnxc.diagnostics.render import printable, render_all
        from onnxc.driver import reading
        from onnxc.running.rule_tests import rules_in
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
            for position, title in enumerate(self._titles(index, block)):
                name, key = printable(title), (index, position)
                yield Block.from_parent(self, name=name, key=key, line=line)
        for index, rule in enumerate(rules_in(self.source)):
            name, line = f"rule {rule.pattern.name.value}", self.source.position(rule.start)[0]
            yield RuleItem.from_parent(self, name=printable(name), key=(index, 0), line=line)

    def _titles(self, index: int, block: ast.Test) -> list[str]:
        """Only a matrix needs the file compiled. If that fails, one item will say why."""
        from onnxc.diagnostics import Refusal

        with suppress(Refusal):
            if block.matrix:
                return [each.title for each in self.cases[index]]
        return [block.title.value]

    def update(self, block: int) -> None:
        """Once for all the cases of a block. They are then read again."""
        from onnxc.api.arguments import warn
        from onnxc.diagnostics import file_warning
        from onnxc.driver.reading import read_source
        from onnxc.running.updating import update

        if block in self._updated:
            return
        self._updated.add(block)
        path, how = str(self.location), _settings_of(self.config)
        for title, _, obstacle in update(path, self.settings, how, lambda at, _: at == block):
            if obstacle:
                warn(
                    None, [file_warning("bad_test", path, f'"{title}" is not updated: {obstacle}')]
                )
        self.source = read_source(path)
        for name in ("cases", "loaded"):
            vars(self).pop(name, None)

    @cached_property
    def _updated(self) -> set[int]:
        return set()

    @cached_property
    def cases(self) -> list[list[Case]]:
        """Those of each block."""
        from onnxc.running.cases import cases_of

        return [cases_of(self.loaded, block, self.settings) for block in self.loaded.tests]

    @cached_property
    def rules(self) -> list[RuleCase]:
        from onnxc.running.rule_tests import cases_in

        return cases_in(self.source, self.settings)

    @cached_property
    def loaded(self) -> Loaded:
        from onnxc.driver.compiling import load

        return load(self.source, self.settings)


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
    def __init__(self, *, key: tuple[int, int], **details: Any) -> None:
        super().__init__(**details)
        self._key = key

    def _verdict(self) -> Verdict:
        from onnxc.api.arguments import warn
        from onnxc.running.test_runner import judge

        if self.config.getoption("onnxc_update"):
            self.parent.update(self._key[0])
        verdict = judge(self.parent.cases[self._key[0]][self._key[1]], _settings_of(self.config))
        warn(None, (verdict.trial.loaded if verdict.trial else self.parent.loaded).warnings)
        return verdict

    def runtest(self) -> None:
        from onnxc.diagnostics import Refusal
        from onnxc.diagnostics.render import render_all
        from onnxc.running import test_runner

        try:
            verdict = self._verdict()
        except Refusal as refused:
            verdict = test_runner.Verdict("failed", refused.problems)
        if self.config.getoption("onnxc_strict"):
            verdict = verdict.strictly()
        if verdict.status == "failed":
            pytest.fail(render_all(verdict.problems), pytrace=False)
        if verdict.status != "passed":
            pytest.skip(f"{verdict.status}: {verdict.reason}")


class RuleItem(Block):
    def _verdict(self) -> Verdict:
        from onnxc.api.arguments import warn
        from onnxc.running.rule_tests import judge

        warn(None, self.parent.rules[self._key[0]].warnings)
        return judge(self.parent.rules[self._key[0]], _settings_of(self.config))


@cache
def _settings_of(config: pytest.Config) -> RunSettings:
    """One worker process serves all of a session's blocks."""
    from onnxc.running.isolation import Worker
    from onnxc.running.requests import EXTENSIONS, RunSettings

    libraries = [
        each if each == EXTENSIONS else str(config.rootpath / each)
        for each in config.getini("onnxc_custom_ops")
    ]
    worker = Worker(float(config.getini("onnxc_timeout")))
    config.add_cleanup(worker.close)
    backend = config.getoption("onnxc_backend") or config.getini("onnxc_backend")
    return RunSettings(backend, custom_ops=libraries, worker=worker)
