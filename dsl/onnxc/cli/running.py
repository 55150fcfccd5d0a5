"""What the commands that run models share."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from onnxc.cli import output
from onnxc.cli.settings import settings_of
from onnxc.driver import compiling, reading
from onnxc.driver.loaded import Loaded
from onnxc.running import input_values, runs
from onnxc.running.isolation import Worker
from onnxc.running.requests import BOTH, ONNXRUNTIME, RunSettings, is_built_in


def load(arguments: Namespace, path: str) -> Loaded:
    loaded = compiling.load(reading.read(path), settings_of(arguments))
    output.show([*loaded.warnings, *runs.findings(loaded)])
    return loaded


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
    with Worker(arguments.timeout) as worker:
        is_apart = arguments.timeout or not is_built_in(how.backend)
        yield how._replace(worker=worker if is_apart else None)


def tolerances_of(arguments: Namespace) -> dict[str, float]:
    given = {"rtol": arguments.rtol, "atol": arguments.atol}
    return {name: value for name, value in given.items() if value is not None}
