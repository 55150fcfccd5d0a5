"""A test block's cases, one for each combination of its matrix, and the model of each."""

from __future__ import annotations

from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

from onnxc.analysis.modules import module_tree
from onnxc.diagnostics import Refusal
from onnxc.driver import compiling, transforming
from onnxc.driver.loaded import Loaded
from onnxc.driver.settings import Settings, Transforms
from onnxc.lower.consteval import arithmetic
from onnxc.lower.state.options import Combination, TestCase
from onnxc.source import Source


class Case(NamedTuple):
    """`values` has one for each axis of the block."""

    file: Loaded
    block: TestCase
    settings: Settings
    values: tuple[Any, ...]

    @property
    def title(self) -> str:
        pairs = zip(self.block.axes, self.values, strict=True)
        chosen = ", ".join(f"{axis.name}={arithmetic.shown(value)}" for axis, value in pairs)
        return f"{self.block.title} [{chosen}]" if chosen else self.block.title

    @property
    def source(self) -> Source:
        return self.file.source

    @property
    def line(self) -> int:
        return self.source.position(self.block.place.start)[0]

    def chosen(self, role: str) -> dict[str, Any]:
        pairs = zip(self.block.axes, self.values, strict=True)
        return {axis.name: value for axis, value in pairs if axis.role == role}


def cases_of(loaded: Loaded, block: TestCase, settings: Settings) -> list[Case]:
    combinations = product(*(axis.values for axis in block.axes))
    return [Case(loaded, block, settings, each) for each in combinations]


def compiled(case: Case) -> tuple[Loaded, TestCase]:
    """The model and the values of one case. Raises `Refusal`."""
    if not case.values:
        return case.file, case.block
    try:
        loaded = _at_opset(case, case.chosen("opset").get("opset"))
    except Refusal as refused:
        if case.block.expects != "error":
            raise
        # What the checker rejects is just what the backend is to refuse.
        waived = [*case.settings.allowed_codes, *(each.code for each in refused.problems)]
        lenient = case._replace(settings=case.settings._replace(allowed_codes=waived))
        loaded = _at_opset(lenient, case.chosen("opset").get("opset"))
    return loaded, loaded.tests[0]


def _at_opset(case: Case, opset: int | None) -> Loaded:
    """As it is written if it can be, so that the backend gets the very operators in the text."""
    try:
        loaded = _compile(case, opset)
    except Refusal:
        if opset is not None:
            with suppress(Refusal):
                return _converted(_compile(case, None), opset)
        raise
    return _converted(loaded, opset)


def _converted(loaded: Loaded, opset: int | None) -> Loaded:
    if opset is not None and loaded.model.opsets.get("") != opset:
        transforming.transform(loaded, Transforms(opset=opset), Settings(), module_tree)
    return loaded


def _compile(case: Case, default_opset: int | None) -> Loaded:
    defines = {**case.settings.defines, **case.chosen("const")}
    settings = case.settings._replace(
        defines=defines, is_strict=False, opset=default_opset or case.settings.opset
    )
    combination = Combination(case.block.place.start, case.chosen("size"))
    options = compiling.options_of(settings)
    options = options._replace(combination=combination)
    return compiling.load(case.source, settings, options)
