"""Cases as ONNX's backend test data: a folder for each, with a model and its values."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy
from onnx import numpy_helper

from onnxc.codec.encode import encoded
from onnxc.diagnostics import refusal
from onnxc.driver.ownership import refuse_foreign
from onnxc.driver.writing import refuse_clashes, write_files
from onnxc.ir.editing import copied_model
from onnxc.ir.graph import Graph
from onnxc.ir.types import UNKNOWN, Type
from onnxc.running import arrays, backends, runs
from onnxc.running.backends import RunFailure
from onnxc.running.cases import Case
from onnxc.running.test_runner import Trial
from onnxc.support import limits
from onnxc.tensors.external import FileSlice
from onnxc.wire.encode import Piece, chunks_of

_LONGEST_NAME = 150
_DATA_SET = "test_data_set_0"
_ELSEWHERE = "export to another folder"


class Unexportable(Exception):
    """The format cannot hold a case, for the reason that is given."""


class Exporter:
    """Cases wait in a temporary file, since one that is yet to run may read from the folder."""

    def __init__(self, folder: str, staging: str) -> None:
        self._folder, self._staging = Path(folder), os.path.join(staging, "cases")
        self._taken: set[str] = set()
        self._staged: dict[Path, list[tuple[str, list[Piece]]]] = {}

    def add(self, case: Case, trial: Trial) -> None:
        files, folder = list(_files(trial)), self._folder / self._name(case)
        with open(self._staging, "ab") as staging:
            for name, pieces in files:
                piece = FileSlice(self._staging, staging.tell(), sum(map(len, pieces)))
                staging.writelines(chunks_of(pieces))
                self._staged.setdefault(folder, []).append((str(folder / name), [piece]))

    def write(self, files_read: Iterable[str]) -> None:
        outdated = [path for each in self._staged for path in self._outdated(each)]
        written = [path for files in self._staged.values() for path, _ in files]
        refuse_clashes([*written, *outdated], files_read)
        for folder, files in self._staged.items():
            for path in (folder, folder / _DATA_SET, *(Path(path) for path, _ in files)):
                if path.is_symlink() or path.name == "model.onnx":
                    refuse_foreign(str(path), _ELSEWHERE)
        for folder, files in self._staged.items():
            present = [
                *self._outdated(folder),
                *(path for path, _ in files if os.path.exists(path)),
            ]
            if present and not (folder / "model.onnx").is_file():
                message = "this file is of no earlier export, so it is not overwritten"
                raise refusal("io", present[0], message, _ELSEWHERE)
        for folder, files in self._staged.items():
            try:
                (folder / _DATA_SET).mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise refusal("io", str(folder), f"cannot write here: {error.strerror}") from None
            write_files(files, inputs=())
        for name in outdated:
            os.remove(name)

    def _outdated(self, folder: Path) -> list[str]:
        """onnx's runner counts the files, so those of an earlier export must go."""
        kept = {path for path, _ in self._staged[folder]}
        found = (each for each in (folder / _DATA_SET).glob("*.pb") if str(each) not in kept)
        return [str(each) for each in found if re.fullmatch(r"(in|out)put_\d+\.pb", each.name)]

    def _name(self, case: Case) -> str:
        """onnx's runner makes it a method's name. Some file systems ignore case."""
        words = re.findall("[A-Za-z0-9]+", f"test {Path(case.source.name).stem} {case.title}")
        name = stem = "_".join(words)[:_LONGEST_NAME]
        number = 1
        while name.lower() in self._taken:
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name.lower())
        return name


def _files(trial: Trial) -> Iterator[tuple[str, list[Piece]]]:
    if trial.test.expects == "error":
        raise Unexportable("the format cannot expect an error")
    model, expected = copied_model(trial.loaded.model), _expected(trial)
    inputs = backends.by_position(model, trial.inputs)
    with limits.room_to_work:
        pieces = list(encoded(model))
    if sum(map(len, pieces)) > limits.MODEL_BYTES:
        raise Unexportable("the model is over 2 GB")
    yield "model.onnx", pieces
    for role, values in (("input", inputs), ("output", expected)):
        names = list(inputs) if role == "input" else model.graph.output_names
        for index, name in enumerate(names):
            data = serialized(values[name], name, _type_of(trial.loaded.model.graph, name))
            yield f"{_DATA_SET}/{role}_{index}.pb", [data]
    tolerances = {**_loosest(expected.values()), **trial.test.tolerances}
    yield "data.json", [json.dumps(tolerances).encode() + b"\n"]


def _expected(trial: Trial) -> dict[str, Any]:
    """The format has every output. Those that a test leaves out are the reference evaluator's."""
    if trial.stated.keys() >= set(trial.loaded.model.graph.output_names):
        return trial.stated
    if runs.random_values(trial.loaded.model):
        raise Unexportable("its outputs are random")
    try:
        return trial.reference | trial.stated
    except RunFailure as failure:
        raise Unexportable(failure.problems[0].message) from None


def _type_of(graph: Graph, name: str) -> Type:
    declared = (each.type for each in (*graph.inputs, *graph.outputs) if each.name == name)
    return graph.types.get(name) or next(declared, UNKNOWN)


def serialized(value: Any, name: str, type: Type) -> bytes:
    """As a .pb file holds it."""
    if type.kind == "optional":
        return numpy_helper.from_optional(value, name).SerializeToString()
    if isinstance(value, list):
        return numpy_helper.from_list(value, name).SerializeToString()
    if not isinstance(value, numpy.ndarray):
        raise Unexportable(f"the format cannot hold a value of type {type}")
    return numpy_helper.from_array(value, name).SerializeToString()


def _loosest(values: Iterable[Any]) -> dict[str, float]:
    """The format has one pair of tolerances for all outputs."""
    items = (item for each in values for item in (each if isinstance(each, list) else [each]))
    found = [arrays.default_tolerances(each) for each in items if arrays.is_float(each)]
    return max(found, key=lambda each: each["rtol"], default={"rtol": 0.0, "atol": 0.0})
