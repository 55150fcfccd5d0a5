"""Runs two models on the same inputs, and finds where their values part."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import dropwhile
from typing import Any, NamedTuple

import numpy

from onnxc.analysis.arrays import widened
from onnxc.diagnostics import counted, listed, quoted, refusal
from onnxc.driver.loaded import Loaded
from onnxc.ir.editing import producers, reads, use_counts
from onnxc.ir.graph import Model, Node
from onnxc.operators import traits
from onnxc.running import arrays, runs, verdicts
from onnxc.running.backends import RunFailure, Values
from onnxc.running.inputs import feeds, open_sizes, rounds
from onnxc.running.requests import RunSettings
from onnxc.running.tolerances import Allowance, scale_of
from onnxc.running.verdicts import Outcome, Question, Side
from onnxc.source import Source

_WORST = 5
_MOST_OUTPUTS = 8
_MOST_TRIED = 4
_NOISE = 1e-3
_NUMBERED = re.compile(r"(val_|onnx::\w+)?\d+")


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
    """`leads` are the values on the way to an output that differs, in the first model's order."""

    outcome: Outcome
    shared_count: int
    differing_count: int
    leads: list[Difference]
    outputs: dict[str, Difference | None]
    operators: Mapping[str, str]

    @property
    def agrees(self) -> bool:
        return not (any(self.outputs.values()) or self.outcome.unproven)


def question_of(
    first: Loaded, second: Loaded, how: RunSettings, tolerances: Mapping[str, float]
) -> Question:
    one, other = first.model.graph, second.model.graph
    inputs = paired(feeds.required_inputs(one), feeds.required_inputs(other))
    both = feeds.input_types(one).keys() & feeds.input_types(other).keys()
    inputs |= {name: name for name in both if name not in (*inputs, *inputs.values())}
    drawn, operands = _shared_draws(first.model, second.model)
    outputs = operands | paired(one.output_names, other.output_names)
    expected = Side.of(first, how._replace(dims=_own(how.dims, first, second)))
    expected = expected._replace(outputs={name: name for name in (*operands, *one.output_names)})
    return Question(expected, Side(second, how, inputs, outputs, drawn), tolerances)


def _shared_draws(first: Model, second: Model) -> tuple[dict[str, str], dict[str, str]]:
    """The random values that the second takes from the first, and the operands that must agree."""
    ours, theirs = producers(first.graph), producers(second.graph)
    drawn, operands = dict[str, str](), dict[str, str]()
    for name, own in paired(runs.random_values(first), runs.random_values(second)).items():
        node, other = ours[name], theirs[own]
        if _distribution(node) == _distribution(other) or not (
            _distribution(node) and _distribution(other)
        ):
            drawn[name] = own
        if (
            _distribution(node)
            and node.op.name == other.op.name
            and not node.op.name.endswith("Like")
        ):
            operands |= {a: b for a, b in zip(node.inputs, other.inputs, strict=False) if a and b}
    return drawn, operands


def _distribution(node: Node) -> tuple[object, ...]:
    """Empty for a call or a subgraph that draws within."""
    name = node.op.standard_name
    if name not in traits.RANDOM and name != "Dropout":
        return ()
    parameters = {"mean": 0, "scale": 1, "low": 0, "high": 1}
    return name.removesuffix("Like"), *(node.op.get(*each) for each in parameters.items())


def outcome_of(question: Question, inputs: Mapping[str, Any]) -> Outcome:
    """A model that does not run is an error."""
    try:
        outcome = verdicts.decide(question, inputs)
    except verdicts.NoExpectation as lack:
        raise lack.failure from None
    if outcome.failure:
        problem = outcome.failure.problems[0]
        if outcome.circumstances and not problem.help:
            problem.help = f"the other model runs {outcome.circumstances}"
        raise outcome.failure
    return outcome


def compare(
    first: Loaded,
    second: Loaded,
    inputs: Mapping[str, Any],
    how: RunSettings,
    tolerances: Mapping[str, float],
) -> Comparison:
    question = question_of(first, second, how, tolerances)._replace(mixes_precisions=True)
    if not question.actual.outputs:
        raise refusal("run", second.name, f"it has no output in common with {first.name}")
    outcome, graph = outcome_of(question, inputs), first.model.graph
    outputs: dict[str, Difference | None] = dict.fromkeys(graph.output_names)
    for name, text in outcome.differences.items():
        outputs[name] = _measured(name, text, outcome.expected[name], outcome.actual[name])
    for name in {*graph.output_names} - question.actual.outputs.keys():
        outputs[name] = Difference(name, f"is not in {second.name}")
    inner = _InnerValues(question, outcome)
    operators = {name: node.op.name for name, node in producers(graph).items()}
    return Comparison(
        outcome, len(inner.shared), len(inner.differences), inner.leads(outputs), outputs, operators
    )


class _InnerValues:
    """Those with one name in both models. They get a run of their own, as they cannot be fused."""

    def __init__(self, question: Question, outcome: Outcome) -> None:
        self._question, self._outcome = question, outcome
        first, second = question.expected, question.actual
        self.shared = [
            name for name in _shared_names(first.loaded, second.loaded) if name not in second.drawn
        ]
        self._theirs = _as_read(second.loaded, self.shared)
        self._ours = self._run(first, _as_read(first.loaded, self.shared), outcome.expected)
        found = self._run(second, self._theirs, outcome.expected)
        differences = (
            self._difference(name, self._ours[name], found[name]) for name in self.shared
        )
        self.differences = {each.name: each for each in differences if each}

    def _run(self, side: Side, wanted: Mapping[str, str], draws: Values) -> Values:
        (result,) = side._replace(outputs=wanted).run([self._outcome.round.feeds], [draws])
        if isinstance(result, RunFailure):
            raise result
        return result

    def _difference(self, name: str, a: Any, b: Any) -> Difference | None:
        allowance = Allowance(self._question.tolerances, min(scale_of(a), 1))
        actual, expected, allowance = verdicts.in_one_precision(b, a, allowance)
        text = allowance.mismatch(actual, expected)
        return _measured(name, text, a, b) if text else None

    def leads(self, outputs: Mapping[str, Difference | None]) -> list[Difference]:
        """A value that differs is no cause if all the next shared values agree again."""
        graph = self._question.expected.loaded.model.graph
        harm = {name: each.distance for name, each in outputs.items() if each}
        leads = []
        for node in reversed(graph.nodes):
            for name in (each for each in node.outputs if each in harm):
                if own := self.differences.get(name):
                    leads.append(own._replace(distance=min(own.distance, harm[name])))
                if own or name not in self._theirs or outputs.get(name):
                    passed = own.distance if own else harm[name]
                    harm |= {each: max(passed, harm.get(each, 0)) for each in reads(node)}
        leads.reverse()
        # Deep in a model, rounding alone takes a few elements past the tolerance.
        noise = min(_NOISE, max((each.distance for each in leads), default=0) / 100)
        leads = list(dropwhile(lambda each: each.distance < noise, leads))
        first = next(
            (at for at, each in enumerate(leads[:_MOST_TRIED]) if self._matters(each.name)), 0
        )
        return leads[first:]

    def _matters(self, name: str) -> bool:
        """Whether the second model's outputs change if it is given the first's value."""
        second, outcome = self._question.actual, self._outcome
        pinning = second._replace(drawn={**second.drawn, name: self._theirs[name]})
        try:
            found = self._run(pinning, second.outputs, outcome.expected | {name: self._ours[name]})
        except RunFailure:
            return True
        return any(
            self._difference(each, outcome.actual[each], found[each])
            for each in outcome.differences
        )


def _own(dims: Mapping[str, int], loaded: Loaded, other: Loaded) -> dict[str, int]:
    """Without the sizes that only the other model has."""
    foreign = other.model.graph.input_symbols() - loaded.model.graph.input_symbols()
    return {name: size for name, size in dims.items() if name not in foreign}


def paired(first: Sequence[str], second: Sequence[str]) -> dict[str, str]:
    """By name, and the rest by position if both have as many."""
    pairs = {name: name for name in first if name in second}
    rest = [[name for name in names if name not in pairs] for names in (first, second)]
    return pairs | (dict(zip(*rest, strict=True)) if len(rest[0]) == len(rest[1]) else {})


def _shared_names(first: Loaded, second: Loaded) -> list[str]:
    """Two compilations or exports may number unrelated values alike."""
    ours, theirs = (producers(each.model.graph) for each in (first, second))
    texts = [each.origin.text for each in (first, second) if isinstance(each.origin, Source)]

    def is_same(name: str) -> bool:
        if re.search(r"__\d+", name):
            return len(texts) == 2 and all(name in each for each in texts)
        return not _NUMBERED.fullmatch(name) or ours[name].inputs == theirs[name].inputs

    return [name for name in ours if name in theirs and is_same(name)]


def _as_read(loaded: Loaded, names: Sequence[str]) -> dict[str, str]:
    """A value that is only quantised is compared once it is dequantised, since that may clip it."""
    graph = loaded.model.graph
    uses, makers, pairs = use_counts(graph), producers(graph), dict[str, str]()
    for node in graph.nodes:
        quantiser = makers.get(node.inputs[0]) if node.op.name == "DequantizeLinear" else None
        if quantiser and quantiser.op.name == "QuantizeLinear" and uses[quantiser.inputs[0]] == 1:
            pairs[quantiser.inputs[0]] = node.first_output
    return {name: pairs.get(name, name) for name in names}


def _measured(name: str, text: str, a: Any, b: Any) -> Difference:
    are_numbers = all(isinstance(x, numpy.ndarray) and x.dtype.kind not in "OUS" for x in (a, b))
    if (
        not are_numbers
        or a.shape != b.shape
        or (a.dtype != b.dtype and not (arrays.is_float(a) and arrays.is_float(b)))
    ):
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

    outcome, total = found.outcome, counted(found.shared_count, "shared value")
    if outcome.differences and outcome.circumstances:
        yield f"the models differ {outcome.circumstances}"
    elif outcome.round.style is not rounds.GIVEN:
        sizes = f", with {open_sizes.shown(outcome.sizes)}" if outcome.sizes else ""
        yield f"{counted(outcome.rounds, 'round')} of inputs{sizes}"
    if found.leads:
        earliest = found.leads[0]
        yield f"the earliest value that differs is {title(earliest)}: {earliest.measures}"
        if earliest.error is not None:
            yield f"  in the second model it {earliest.text}"
        if len(found.leads) > 1:
            yield f"{found.differing_count:,} of {total} differ; the worst are:"
            for each in sorted(found.leads, key=lambda each: -each.distance)[:_WORST]:
                yield f"  {title(each)}: {each.measures}"
    elif found.agrees and found.differing_count:
        yield f"{found.differing_count:,} of {total} differ, but no output follows them"
    elif found.agrees:
        yield f"{total}, all within tolerance"
    if outcome.unproven:
        yield outcome.lack_of_proof
    wrong = list(filter(None, found.outputs.values()))
    for each in wrong[:_MOST_OUTPUTS]:
        yield f"the output {quoted(each.name)} differs: {each.measures}"
    if others := wrong[_MOST_OUTPUTS:]:
        yield f"so do {listed(quoted(each.name) for each in others)}"
    if same := [
        quoted(name)
        for name, difference in found.outputs.items()
        if not difference and name not in outcome.unproven
    ]:
        yield f"outputs that agree: {listed(same)}"
