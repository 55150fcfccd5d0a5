"""`onnxc run`"""

from __future__ import annotations

import gc
import os
from argparse import Namespace
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy

from onnxc.cli import output, running
from onnxc.diagnostics import Refusal
from onnxc.diagnostics.render import printable
from onnxc.driver import reading, writing
from onnxc.driver.loaded import Loaded
from onnxc.running import arrays, runs
from onnxc.running.inputs import input_values, open_sizes
from onnxc.running.requests import ONNXRUNTIME, RunSettings


def execute(arguments: Namespace) -> int:
    if arguments.output and reading.extension_of(arguments.output) != ".npz":
        arguments.usage_error("the outputs are saved as a .npz file")
    if arguments.profile and (
        arguments.trace or arguments.output or arguments.backend != ONNXRUNTIME
    ):
        arguments.usage_error("--profile is for onnxruntime, and goes with neither --trace nor -o")
    if arguments.trace or arguments.backend != ONNXRUNTIME:
        gc.enable()  # each of many runs may leave cycles behind
    loaded = running.load(arguments, arguments.file)
    read = running.files_read(arguments, loaded)
    writing.refuse_clashes([arguments.output] if arguments.output else [], read)

    def save(values: Mapping[str, Any]) -> None:
        writing.write_files([(arguments.output, [running.npz(values, arguments.output)])], read)

    inputs = input_values.read_all(loaded, arguments.input)
    with running.backend_of(arguments) as how:
        if arguments.profile:
            return _profile(loaded, inputs, how)
        if arguments.trace:
            return _trace(loaded, inputs, how, save if arguments.output else None)
        if how.backend == ONNXRUNTIME and _is_model_file(arguments.file):
            how = how._replace(file=arguments.file)
        with output.working("running"):
            job = partial(runs.run, loaded, inputs)
            results, sizes = runs.at_working_sizes(loaded, inputs, how, job)
    _told(sizes)
    if arguments.output:
        save(results)
    else:
        output.write_text(_rows(results))
    return 0


def _is_model_file(path: str) -> bool:
    return reading.extension_of(path) == ".onnx" and os.path.isfile(path)


def _trace(
    loaded: Loaded,
    inputs: Mapping[str, Any],
    how: RunSettings,
    save: Callable[[Mapping[str, Any]], None] | None,
) -> int:
    from onnxc.running import trace_report, tracing

    with output.working("tracing"):
        trace = tracing.trace(loaded, inputs, how)
    if trace.failure:
        with suppress(Refusal):
            sizes = runs.at_working_sizes(loaded, inputs, how, partial(runs.run, loaded, inputs))[1]
            trace = tracing.trace(loaded, inputs, how._replace(dims={**how.dims, **_told(sizes)}))
    output.write_text("".join(f"{line}\n" for line in trace_report.lines(trace)))
    if save:
        save({name: each for name, each in trace.values.items() if _has_tensors(each)})
    elif not trace.failure:
        results = {name: trace.values[name] for name in loaded.model.graph.output_names}
        output.write_text("\n" + _rows(results))
    output.write_text(trace_report.conclusion(trace))
    if trace.failure:
        raise trace.failure
    return 0


def _profile(loaded: Loaded, inputs: Mapping[str, Any], how: RunSettings) -> int:
    from onnxc import modules
    from onnxc.running import profiling

    with output.working("profiling"):
        job = partial(profiling.profile, loaded, inputs)
        found, sizes = runs.at_working_sizes(loaded, inputs, how, job)
    _told(sizes)
    lines = profiling.lines(found, modules.find(loaded.model))
    output.write_text("".join(f"{printable(line)}\n" for line in lines))
    return 0


def _told(sizes: dict[str, int]) -> dict[str, int]:
    if sizes:
        output.tell(
            [f"the model does not run with sizes of 1, so they are {open_sizes.shown(sizes)}"]
        )
    return sizes


def _rows(results: Mapping[str, Any]) -> str:
    return "".join(map(_row, results, results.values()))


def _row(name: str, value: Any) -> str:
    text = arrays.shown(value)
    gap = "\n" if "\n" in text else " "
    return f"{printable(name)}: {arrays.type_text(value)} ={gap}{text}\n"


def _has_tensors(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return all(isinstance(each, numpy.ndarray) for each in items)
