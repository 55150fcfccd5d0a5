"""What the commands that run models share."""

from __future__ import annotations

import io
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy

from onnxc.analysis.arrays import Array
from onnxc.cli import output
from onnxc.cli.settings import settings_of
from onnxc.diagnostics import refusal
from onnxc.driver import compiling, reading
from onnxc.driver.loaded import Loaded
from onnxc.running import arrays, runs
from onnxc.running.inputs import input_values
from onnxc.running.requests import BOTH, ONNXRUNTIME, RunSettings, is_built_in


def load(arguments: Namespace, path: str) -> Loaded:
    return load_all(arguments, [path])[0]


def load_all(arguments: Namespace, paths: list[str]) -> list[Loaded]:
    origins = list(map(reading.read_lazily, paths))
    with output.working("checking"):
        settings = compiling.settings_for_each(origins, settings_of(arguments))
        models = list(map(compiling.load, origins, settings))
        findings = [[*loaded.warnings, *runs.findings(loaded)] for loaded in models]
    for problems in findings:
        output.show(problems)
    return models


def files_read(arguments: Namespace, loaded: Loaded) -> list[str]:
    inputs = input_values.files_in(loaded, arguments.input)
    return [arguments.file, *loaded.files, *inputs, *arguments.custom_ops]


def run_settings(arguments: Namespace) -> RunSettings:
    is_tuned = arguments.provider or arguments.ort_optimize != "none"
    if is_tuned and arguments.backend not in (ONNXRUNTIME, BOTH):
        arguments.usage_error("--ort-optimize and --provider are for onnxruntime")
    return RunSettings(
        arguments.backend,
        dict(vars(arguments).get("dim", ())),
        arguments.seed,
        arguments.custom_ops,
        arguments.ort_optimize,
        arguments.provider,
    )


@contextmanager
def backend_of(arguments: Namespace) -> Iterator[RunSettings]:
    """A built-in one stays in this process if it can, which saves copying a large model."""
    how = run_settings(arguments)
    if is_built_in(how.backend) and not arguments.timeout:
        yield how
        return
    from onnxc.running.isolation import Worker

    with Worker(arguments.timeout) as worker:
        yield how._replace(worker=worker)


def tolerances_of(arguments: Namespace) -> dict[str, float]:
    given = {"rtol": arguments.rtol, "atol": arguments.atol}
    return {name: value for name, value in given.items() if value is not None}


def npz(results: Mapping[str, Any], path: str) -> bytes:
    """A sequence's items are saved as `name.0`, `name.1`. Nothing is pickled."""
    import zipfile

    flat: dict[str, Any] = {}
    for name, value in results.items():
        if isinstance(value, list):
            flat |= {f"{name}.{index}": each for index, each in enumerate(value)}
        else:
            flat[name] = value
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, value in flat.items():
            if not isinstance(value, numpy.ndarray):
                raise refusal("io", path, f"{name} is no tensor, so a .npz file cannot hold it")
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                numpy.save(member, _savable(value), allow_pickle=False)
    return buffer.getvalue()


def _savable(array: Array) -> Array:
    """NumPy's format lacks the narrow types, all of which float32 holds exactly."""
    if array.dtype.kind in "OUS":
        return array.astype(str)
    return array if arrays.is_numpys_own(array) else array.astype(numpy.float32)
