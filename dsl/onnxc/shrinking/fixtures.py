"""The test block that feeds a shrunk model."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy

from onnxc.driver import formatting, ownership
from onnxc.running import arrays, backends, runs, test_data
from onnxc.shrinking.candidates import Candidate
from onnxc.shrinking.faults import Fault
from onnxc.source import Source
from onnxc.syntax.strings import spell_name, spell_string

_MOST_WRITTEN_ELEMENTS = 256


class Fixture:
    """`text` is the block. `files` has the values that are too long for it, by their paths."""

    def __init__(
        self, candidate: Candidate, fault: Fault, tolerances: Mapping[str, float], output: str
    ) -> None:
        self.files: dict[str, bytes] = {}
        self._candidate, self._stem = candidate, os.path.splitext(output)[0]
        options = ", ".join(f"{name} = {value!r}" for name, value in tolerances.items())
        inputs = self._bindings(candidate.feeds, "input")
        expected = (
            self._bindings(self._without_nans(), "output") if fault.is_models_nan else "reference"
        )
        heading = f"test {spell_string(fault.title)} {options and f'<{options}>'}"
        self.text = formatting.format_source(Source(f"{heading} {inputs} => {expected}"))

    def _without_nans(self) -> dict[str, Any]:
        """Nobody knows the right value, but any number makes the test fail on the NaN."""
        candidate = self._candidate
        wanted = runs.with_outputs(candidate.loaded, [])
        outputs = backends.compute(candidate.loaded, candidate.feeds, wanted, candidate.how)

        def mended(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(mended, value))
            return numpy.where(value != value, numpy.zeros_like(value), value)

        return {name: mended(value) for name, value in outputs.items() if arrays.oddity(value)}

    def _bindings(self, values: Mapping[str, Any], role: str) -> str:
        items = (
            f"{spell_name(name)} = {self._value(name, value, f'{self._stem}.{role}_{index}')}"
            for index, (name, value) in enumerate(values.items())
        )
        return f"({', '.join(items)})"

    def _value(self, name: str, value: Any, stem: str) -> str:
        is_real = arrays.is_numpys_own(value) and value.dtype.kind != "c"
        if is_real and 0 < value.size <= _MOST_WRITTEN_ELEMENTS:
            return arrays.shown(value, _MOST_WRITTEN_ELEMENTS)
        data = test_data.serialized(value, name, self._candidate.graph.types[name])
        self.files[path := ownership.path_for_bytes(stem, ".pb", data)] = data
        return f"{{file: {spell_string(os.path.basename(path))}}}"
