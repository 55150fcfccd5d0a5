"""Runs a loaded model, in one backend or in both."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from onnxc.diagnostics import Problem, Refusal, quoted
from onnxc.driver.loaded import Loaded
from onnxc.running import arrays, backends, feeds
from onnxc.source import Source

BACKENDS = ("onnxruntime", "reference", "both")


class RunSettings(NamedTuple):
    backend: str = "onnxruntime"
    dims: Mapping[str, int] = {}
    seed: int = 0
    custom_ops: Sequence[str] = ()


def run(loaded: Loaded, inputs: Mapping[str, Any], how: RunSettings) -> dict[str, Any]:
    values = values_of(loaded, inputs, how, with_intermediates=False)
    return {name: values[name] for name in loaded.model.graph.output_names}


def intermediates(loaded: Loaded) -> list[str]:
    return [name for node in loaded.model.graph.nodes for name in node.outputs if name]


def values_of(
    loaded: Loaded, inputs: Mapping[str, Any], how: RunSettings, with_intermediates: bool
) -> dict[str, Any]:
    """The inputs that were fed, and then the computed values in order."""
    if how.backend not in BACKENDS:
        raise ValueError(f"the backend is one of {BACKENDS}, not {how.backend!r}")
    graph = loaded.model.graph
    try:
        fed = feeds.complete(graph, inputs, how.dims, how.seed)
    except Problem as problem:
        raise Refusal([problem.found_in(Source("", loaded.name))]) from None
    inner = intermediates(loaded) if with_intermediates or how.backend == "both" else []
    wanted = list(dict.fromkeys([*inner, *graph.output_names]))
    if how.backend == "reference":
        return fed | backends.run_reference(loaded, fed, wanted)
    values = backends.run_onnxruntime(loaded, fed, wanted, how.custom_ops)
    if how.backend == "both":
        _compare(loaded, values, backends.run_reference(loaded, fed, wanted))
    return fed | values


def _compare(loaded: Loaded, ours: dict[str, Any], reference: dict[str, Any]) -> None:
    for name, value in ours.items():
        if difference := arrays.mismatch(value, reference[name]):
            node = next((each for each in loaded.model.graph.nodes if name in each.outputs), None)
            message = (
                f"the backends first disagree on {quoted(name)}, which in onnxruntime {difference}"
            )
            raise loaded.refusal("backends_differ", message, node)


def findings(loaded: Loaded) -> list[Problem]:
    """A binary model's errors, as warnings: a runtime may run it all the same."""
    errors = loaded.errors()
    for each in errors:
        each.severity = "warning"
    return errors
