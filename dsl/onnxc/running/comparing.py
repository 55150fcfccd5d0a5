"""Runs two models on the same inputs, and finds where their values part."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy

from onnxc.diagnostics import counted, listed, quoted, refusal
from onnxc.driver.loaded import Loaded
from onnxc.ir.editing import producers
from onnxc.passes.arrays import widened
from onnxc.running import arrays, backends, feeds, runs
from onnxc.running.requests import RunSettings
from onnxc.source import Source

_WORST = 5


class Difference(NamedTuple):
    """The measures are None where the two values are not numbers of one shape."""

    name: str
    text: str
    error: float | None = None
    cosine: float | None = None
    distance: float = float("inf")  # relative to the values' size, so that values can be ranked

    @property
    def measures(self) -> str:
        if self.error is None:
            return self.text
        return f"max error {self.error:.3g}, cosine {self.cosine:.6f}"


class Comparison(NamedTuple):
    """`values` are in the order in which the first model computes them."""

    shared_count: int
    values: list[Difference]
    outputs: dict[str, Difference | None]
    operators: Mapping[str, str]

    @property
    def differs(self) -> bool:
        return any(self.outputs.values())


def compare(
    first: Loaded,
    second: Loaded,
    inputs: Mapping[str, Any],
    how: RunSettings,
    tolerances: Mapping[str, float],
) -> Comparison:
    one, other = first.model.graph, second.model.graph
    outputs = _paired(one.output_names, other.output_names)
    if not outputs:
        raise refusal("run", second.name, f"it has no output in common with {first.name}")
    fed = runs.all_inputs(first, inputs, how._replace(dims=_own(how.dims, first, second)))
    types = feeds.input_types(other)
    names = _paired(feeds.required_inputs(one), feeds.required_inputs(other))
    names |= {name: name for name in fed if name in types and name not in names.values()}
    given = {b: feeds.in_precision(fed[a], types[b]) for a, b in names.items()}
    fed_second = runs.all_inputs(second, given, how._replace(dims=_own(how.dims, second, first)))
    drawn = _paired(runs.random_values(first.model), runs.random_values(second.model))
    theirs = set(_named_values(second))
    shared = [name for name in _named_values(first) if name in theirs and name not in drawn]

    def run_both(inner: list[str]) -> tuple[dict[str, Any], dict[str, Any]]:
        ours = backends.compute(first, fed, runs.with_outputs(first, [*inner, *drawn]), how)
        pinned = {
            b: feeds.in_precision(ours[a], other.types[b])
            for a, b in drawn.items()
            if b in other.types
        }
        wanted = runs.with_outputs(second, inner)
        return ours, backends.compute(second, fed_second, wanted, how, pinned) | pinned

    a, b = run_both(shared)
    values = [_difference(name, a[name], b[name], tolerances) for name in shared]
    if how.optimization != "none":  # to show a value keeps it from being fused away
        a, b = run_both([])
    results = {x: _difference(x, a[x], b[y], tolerances) for x, y in outputs.items()}
    for name in {*one.output_names} - outputs.keys():
        results[name] = Difference(name, f"is not in {second.name}")
    operators = {name: node.op.name for name, node in producers(one).items()}
    return Comparison(len(shared), [each for each in values if each], results, operators)


def _own(dims: Mapping[str, int], loaded: Loaded, other: Loaded) -> dict[str, int]:
    """Without the sizes that only the other model has."""
    foreign = other.model.graph.input_symbols() - loaded.model.graph.input_symbols()
    return {name: size for name, size in dims.items() if name not in foreign}


def _paired(first: Sequence[str], second: Sequence[str]) -> dict[str, str]:
    """By name, and the rest by position if both have as many."""
    pairs = {name: name for name in first if name in second}
    rest = [[name for name in names if name not in pairs] for names in (first, second)]
    return pairs | (dict(zip(*rest, strict=True)) if len(rest[0]) == len(rest[1]) else {})


def _named_values(loaded: Loaded) -> list[str]:
    """Two texts may generate one name for values that have nothing to do with each other."""
    text = loaded.origin.text if isinstance(loaded.origin, Source) else ""
    names = runs.intermediates(loaded)
    return [name for name in names if not re.search(r"__\d+", name) or name in text]


def _difference(name: str, a: Any, b: Any, tolerances: Mapping[str, float]) -> Difference | None:
    if arrays.is_float(a) and arrays.is_float(b) and a.dtype != b.dtype:
        coarser = min(a, b, key=lambda each: each.itemsize)
        tolerances = {**arrays.default_tolerances(coarser), **tolerances}
        a, b = widened(a), widened(b)
    if (text := arrays.mismatch(b, a, tolerances)) is None:
        return None
    are_numbers = all(isinstance(x, numpy.ndarray) and x.dtype.kind not in "OUS" for x in (a, b))
    if not are_numbers or feeds.type_of(a) != feeds.type_of(b):
        return Difference(name, text)
    x, y = widened(a).ravel(), widened(b).ravel()
    # Infinities and NaNs on which the two agree, as in a mask, are no error.
    counts = numpy.isfinite(x) | ~((x == y) | (numpy.isnan(x) & numpy.isnan(y)))
    x, y, norm = x[counts], y[counts], numpy.linalg.norm
    with numpy.errstate(all="ignore"):
        cosine = float(numpy.vdot(x, y).real / (norm(x) * norm(y)))
        distance = float(numpy.nan_to_num(norm(x - y) / max(norm(x), norm(y)), nan=numpy.inf))
        return Difference(name, text, float(abs(x - y).max()), cosine, distance)


def lines(found: Comparison) -> Iterator[str]:
    def title(each: Difference) -> str:
        return f"{quoted(each.name)} ({found.operators[each.name]})"

    total = counted(found.shared_count, "shared value")
    if found.values:
        earliest = found.values[0]
        yield f"the earliest value that differs is {title(earliest)}: {earliest.measures}"
        if earliest.error is not None:
            yield f"  in the second model it {earliest.text}"
        if len(found.values) > 1:
            yield f"{len(found.values):,} of {total} differ; the worst are:"
            for each in sorted(found.values, key=lambda each: -each.distance)[:_WORST]:
                yield f"  {title(each)}: {each.measures}"
    elif not found.differs:
        yield f"{total}, all within tolerance"
    for name, difference in found.outputs.items():
        if difference:
            yield f"the output {quoted(name)} differs: {difference.measures}"
    if same := [quoted(name) for name, difference in found.outputs.items() if not difference]:
        yield f"outputs that agree: {listed(same)}"
