"""Runs a loaded model, in one backend or in both."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import numpy

from onnxc.analysis.arrays import widened
from onnxc.diagnostics import Problem, Refusal, quoted
from onnxc.driver.loaded import Loaded
from onnxc.ir.editing import producers
from onnxc.ir.graph import FunctionKey, Model, Node
from onnxc.operators import traits
from onnxc.running import backends
from onnxc.running.backends import RunFailure
from onnxc.running.inputs import feeds, open_sizes
from onnxc.running.requests import BOTH, REFERENCE
from onnxc.running.requests import RunSettings as RunSettings
from onnxc.running.tolerances import Allowance
from onnxc.source import Source

T = TypeVar("T")
# A tie may be rounded either way.
_ROUNDING = ("QuantizeLinear", "DynamicQuantizeLinear", "QLinearConv", "QLinearMatMul")


def run(loaded: Loaded, inputs: Mapping[str, Any], how: RunSettings) -> dict[str, Any]:
    values = values_of(loaded, inputs, how, with_intermediates=False)
    return {name: values[name] for name in loaded.model.graph.output_names}


def at_working_sizes(
    loaded: Loaded, inputs: Mapping[str, Any], how: RunSettings, job: Callable[[RunSettings], T]
) -> tuple[T, dict[str, int]]:
    """Open sizes are 1, unless the model refuses that. Gives the others that were taken."""
    try:
        return job(how), {}
    except RunFailure as failure:
        if failure.kind == "error":
            settled = feeds.settled_sizes(loaded.model, inputs, how.dims)
            symbols = open_sizes.open_symbols(loaded.model, inputs, settled)
            for sizes in open_sizes.smallest(loaded.model, symbols, settled):
                with suppress(Refusal):
                    return job(how._replace(dims={**how.dims, **sizes})), sizes
        raise


def intermediates(loaded: Loaded) -> list[str]:
    return [name for node in loaded.model.graph.nodes for name in node.outputs if name]


def ensure_types(loaded: Loaded) -> None:
    if not loaded.is_checked and not loaded.model.graph.types:
        loaded.infer_types()


@contextmanager
def input_errors(loaded: Loaded) -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        raise Refusal([problem.found_in(Source("", loaded.name))]) from None


def all_inputs(loaded: Loaded, given: Mapping[str, Any], how: RunSettings) -> dict[str, Any]:
    ensure_types(loaded)
    with input_errors(loaded):
        return feeds.complete(loaded.model, given, how.dims, how.seed)


def values_of(
    loaded: Loaded, inputs: Mapping[str, Any], how: RunSettings, with_intermediates: bool
) -> dict[str, Any]:
    """The inputs that were fed, and then the computed values in order."""
    fed, inner = all_inputs(loaded, inputs, how), list[str]()
    # A value that is an output cannot be fused away, so an optimised run gives as few as it can.
    if with_intermediates or (how.backend == BOTH and how.optimization == "none"):
        inner = intermediates(loaded)
    elif how.backend == BOTH:
        inner = random_values(loaded.model)
    values = backends.compute(loaded, fed, with_outputs(loaded, inner), how)
    if how.backend == BOTH:
        hold_to_reference(loaded, fed, values, how)
    return fed | values


def with_outputs(loaded: Loaded, names: list[str]) -> list[str]:
    return list(dict.fromkeys([*names, *loaded.model.graph.output_names]))


def random_values(model: Model) -> list[str]:
    """What the main graph draws at random, itself or in a subgraph or a function."""
    bodies = {each.key: each.body for each in model.functions}
    known: dict[FunctionKey, bool] = {}

    def draws(node: Node) -> bool:
        if (key := node.op.key) in bodies and key not in known:
            known[key] = False  # in case it calls itself
            known[key] = any(map(draws, bodies[key].nodes))
        operator = node.op.standard_name
        may_train = operator == "Dropout" and any(node.inputs[2:])
        inner = (each for graph in node.op.graphs for each in graph.nodes)
        return known.get(key) or may_train or operator in traits.RANDOM or any(map(draws, inner))

    return [name for node in model.graph.nodes if draws(node) for name in node.outputs if name]


def hold_to_reference(
    loaded: Loaded, fed: Mapping[str, Any], values: dict[str, Any], how: RunSettings
) -> None:
    """Each node gets the same operands in both, or rounding would add up through a deep model."""
    makers, drawn = producers(loaded.model.graph), set(random_values(loaded.model))
    pinned = {name: each for name, each in values.items() if name in makers and each is not None}
    wanted = [name for name in values if name not in drawn]
    if not wanted:
        return
    reference = backends.compute(loaded, fed, wanted, how._replace(backend=REFERENCE), pinned)
    for name, expected in reference.items():
        node = makers.get(name)
        if node and node.op.name in _ROUNDING and _is_off_by_one(values[name], expected):
            continue
        if text := Allowance().mismatch(values[name], expected):
            message = f"the backends first disagree on {quoted(name)}, which in onnxruntime {text}"
            raise loaded.refusal("backends_differ", message, node)


def _is_off_by_one(actual: Any, expected: Any) -> bool:
    is_alike = actual.dtype.kind in "iu" and feeds.type_of(actual) == feeds.type_of(expected)
    return is_alike and bool(numpy.all(abs(widened(actual) - widened(expected)) <= 1))


def findings(loaded: Loaded) -> list[Problem]:
    """A binary model's errors, as warnings: a runtime may run it all the same."""
    errors = loaded.errors()
    for each in errors:
        each.severity = "warning"
    return errors
