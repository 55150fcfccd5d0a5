"""Whether two sides give the same results: two models in one backend, or one in two backends.

`compare`, `=> reference`, rule tests, `shrink`, `fuzz` and `assert_equivalent` all ask here.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy

from onnxc.analysis.arrays import widened
from onnxc.diagnostics import listed, quoted
from onnxc.driver.loaded import Loaded
from onnxc.ir.types import UNKNOWN
from onnxc.running import arrays, backends, runs
from onnxc.running.backends import RunFailure, Values
from onnxc.running.inputs import feeds, open_sizes, rounds
from onnxc.running.inputs.rounds import Round
from onnxc.running.requests import ONNXRUNTIME, REFERENCE, RunSettings, is_built_in
from onnxc.running.tolerances import Allowance, disturbed, scale_of

Result = Values | RunFailure
_DISTURBED_RUNS = 3
_MOST_LARGER_ELEMENTS = 1 << 20


class Side(NamedTuple):
    """Inputs, outputs and random values go by the expected side's names; these lead to its own."""

    loaded: Loaded
    how: RunSettings
    inputs: Mapping[str, str]
    outputs: Mapping[str, str]
    drawn: Mapping[str, str]

    @classmethod
    def of(cls, loaded: Loaded, how: RunSettings) -> Side:
        graph = loaded.model.graph
        groups = feeds.input_types(graph), graph.output_names, runs.random_values(loaded.model)
        return cls(loaded, how, *({name: name for name in group} for group in groups))

    def run(self, fed: Sequence[Values], draws: Sequence[Values] | None = None) -> list[Result]:
        """With `draws`, its random values are those, and not its own."""
        pinned = self.drawn if draws is not None else {}
        names = {
            name: own for name, own in {**self.drawn, **self.outputs}.items() if name not in pinned
        }
        taken = [self._pinned(each) for each in draws] if draws is not None else [{}] * len(fed)
        own_feeds = [self._feeds(each) | more for each, more in zip(fed, taken, strict=True)]
        wanted = list(dict.fromkeys(names.values()))
        results: Sequence[Result] = [{}] * len(fed)
        if wanted:
            results = backends.compute_each(
                self.loaded, own_feeds, wanted, self.how, [*pinned.values()]
            )
        return [
            {name: (each | more)[own] for name, own in {**names, **pinned}.items()}
            if isinstance(each, dict)
            else each
            for each, more in zip(results, taken, strict=True)
        ]

    def _feeds(self, fed: Values) -> Values:
        graph = self.loaded.model.graph
        types = feeds.input_types(graph)
        given = {
            own: feeds.in_precision(fed[name], types[own])
            for name, own in self.inputs.items()
            if name in fed
        }
        if given.keys() >= set(feeds.required_inputs(graph)) and all(
            name == own for name, own in self.inputs.items()
        ):
            return given
        symbols = graph.input_symbols()
        dims = {name: size for name, size in self.how.dims.items() if name in symbols}
        return runs.all_inputs(self.loaded, given, self.how._replace(dims=dims))

    def _pinned(self, draws: Values) -> Values:
        types = self.loaded.model.graph.types
        return {
            own: feeds.in_precision(draws[name], types.get(own, UNKNOWN))
            for name, own in self.drawn.items()
        }


class Question(NamedTuple):
    """An expected side that `is_oracle` is right where it gives numbers, and silent elsewhere.

    The `arbiter` is asked before the actual side is blamed in an unusual round, or with
    `always_arbitrates` in any. With `mixes_precisions`, two floats need not have one type.
    """

    expected: Side
    actual: Side
    tolerances: Mapping[str, float] = {}
    is_oracle: bool = False
    arbiter: Side | None = None
    always_arbitrates: bool = False
    mixes_precisions: bool = False


def against_reference(
    loaded: Loaded, how: RunSettings, tolerances: Mapping[str, float]
) -> Question:
    """The evaluator has faults of its own, so plain onnxruntime arbitrates for other backends."""
    plain = how._replace(backend=ONNXRUNTIME, optimization="none", providers=())
    is_plain = is_built_in(how.backend) and how.optimization == "none" and not how.providers
    expected, actual = Side.of(loaded, how._replace(backend=REFERENCE)), Side.of(loaded, how)
    return Question(
        expected, actual, tolerances, True, None if is_plain else Side.of(loaded, plain)
    )


class Outcome(NamedTuple):
    """`round` is the first with a difference or the actual side's `failure`, or else the first.

    `unproven` has the outputs of which no round has shown anything, with the word for why.
    """

    sizes: dict[str, int]
    rounds: int
    round: Round
    expected: Values
    actual: Values
    differences: Mapping[str, str] = {}
    failure: RunFailure | None = None
    unproven: Mapping[str, str] = {}

    @property
    def circumstances(self) -> str:
        """Such as "on large inputs, with N = 2"."""
        parts = [] if self.round.style is rounds.GIVEN else [f"on {self.round.style.name} inputs"]
        return ", ".join(
            [*parts, *([f"with {open_sizes.shown(self.sizes)}"] if self.sizes else [])]
        )

    @property
    def lack_of_proof(self) -> str:
        facts = listed(f"{quoted(name)} is {word}" for name, word in self.unproven.items())
        return f"nothing is proven, since {facts}{' in every round' if self.rounds > 1 else ''}"


class NoExpectation(Exception):
    """The expected side does not run. `other` is the actual side's failure, if it has one too."""

    def __init__(self, failure: RunFailure, other: RunFailure | None = None) -> None:
        self.failure, self.other = failure, other


def decide(question: Question, given: Mapping[str, Any]) -> Outcome:
    """Raises `NoExpectation`, and `Refusal` for bad inputs or a backend that is lacking."""
    expected, actual = question.expected, question.actual
    loaded, how = expected.loaded, expected.how
    is_other = actual.loaded is not loaded
    others = [feeds.Use(actual.loaded.model, actual.inputs)] if is_other else []
    for side in (expected, actual):
        runs.ensure_types(side.loaded)
    with runs.input_errors(loaded):
        settled = feeds.settled_sizes(loaded.model, given, how.dims)
    symbols = open_sizes.open_symbols(loaded.model, given, settled)

    def trial(sizes: dict[str, int], most_rounds: int | None = None) -> Outcome:
        made = rounds.rounds_of(loaded.model, others, given, {**how.dims, **sizes}, how.seed)
        with runs.input_errors(loaded):
            inputs = list(islice(made, most_rounds))
        return _Trial(question, inputs, sizes).outcome()

    outcome = _at_first_that_runs(
        question, trial, open_sizes.distinct(loaded.model, symbols, settled, others)
    )
    if outcome.failure or outcome.differences or not symbols or rounds.is_heavy(loaded.model):
        return outcome
    larger = next(open_sizes.distinct(loaded.model, symbols, settled, others, open_sizes.LARGER))
    if (
        larger != outcome.sizes
        and feeds.element_count(loaded.model, settled | larger) <= _MOST_LARGER_ELEMENTS
    ):
        with suppress(NoExpectation):
            second = trial(larger, most_rounds=1)
            if second.failure or second.differences:
                return second
    return outcome


def _at_first_that_runs(
    question: Question,
    trial: Callable[[dict[str, int]], Outcome],
    choices: Iterator[dict[str, int]],
) -> Outcome:
    lacks = []
    for sizes in choices:
        try:
            return trial(sizes)
        except NoExpectation as lack:
            lacks.append(lack)
            if lack.failure.kind != "error" or (question.is_oracle and not lack.other):
                break
    raise lacks[0]


class _Trial:
    def __init__(self, question: Question, inputs: list[Round], sizes: dict[str, int]) -> None:
        self._question, self._rounds, self._sizes = question, inputs, sizes
        fed = [each.feeds for each in inputs]
        # A backend under test makes its own random values, so that its operators for them run.
        if question.is_oracle:
            self._actual = _started(question.actual.run(fed))
            self._expected = self._follow(question.expected, self._actual)
        else:
            self._expected = _started(question.expected.run(fed))
            self._actual = self._follow(question.actual, self._expected)
        if isinstance(first := self._expected[0], RunFailure):
            other = self._actual[0]
            raise NoExpectation(first, other if isinstance(other, RunFailure) else None)
        self._usual = first
        self._usual_scales = cache(self._find_usual_scales)
        self._arbiter = cache(self._ask_arbiter)

    def _follow(self, side: Side, leader: list[Result]) -> list[Result]:
        """In a round where the leader has failed, there are no random values to follow."""
        if not side.drawn:
            if isinstance(leader[0], RunFailure) and self._settles(leader[0]):
                return leader
            return _started(side.run([each.feeds for each in self._rounds]))
        pairs = [
            (each.feeds, drawn)
            for each, drawn in zip(self._rounds, leader, strict=True)
            if isinstance(drawn, dict)
        ]
        found = iter(_started(side.run([fed for fed, _ in pairs], [drawn for _, drawn in pairs])))
        return [next(found) if isinstance(each, dict) else each for each in leader]

    def _settles(self, failure: RunFailure) -> bool:
        """Whether the verdict is the same whatever the other side gives."""
        if self._question.always_arbitrates:
            return failure.kind in ("unsupported", "unloaded")
        return failure.kind != "error"

    def _ask_arbiter(self) -> list[Result]:
        assert self._question.arbiter
        return self._follow(self._question.arbiter, self._expected)

    def outcome(self) -> Outcome:
        proven: set[str] = set()
        for index, (round, expected) in enumerate(zip(self._rounds, self._expected, strict=True)):
            if isinstance(expected, RunFailure) or self._has_overflowed(round, expected):
                continue
            actual = self._actual[index]
            outcome = Outcome(self._sizes, len(self._rounds), round, expected, {})
            if isinstance(actual, RunFailure):
                outcome = outcome._replace(failure=actual)
            else:
                outcome = outcome._replace(
                    actual=actual, differences=self._differences(round, expected, actual)
                )
            if not (outcome.failure or outcome.differences):
                proven.update(name for name, value in expected.items() if _has_numbers(value))
            elif not self._is_disputed(index, expected, outcome):
                return outcome
        first = self._actual[0] if isinstance(self._actual[0], dict) else {}
        unproven = dict(self._unproven(proven))
        return Outcome(
            self._sizes, len(self._rounds), self._rounds[0], self._usual, first, unproven=unproven
        )

    def _has_overflowed(self, round: Round, expected: Values) -> bool:
        """Near an overflow the finite results are inexact too, so the smaller round must do."""
        return round.style is rounds.HUGE and any(
            arrays.oddity(each) and not arrays.oddity(self._usual[name])
            for name, each in expected.items()
        )

    def _is_disputed(self, index: int, expected: Values, outcome: Outcome) -> bool:
        """Whether the arbiter differs from the expected side too."""
        question, round = self._question, self._rounds[index]
        is_usual = round.style in (feeds.ORDINARY, rounds.GIVEN)
        if question.arbiter is None or (is_usual and not question.always_arbitrates):
            return False
        opinion = self._arbiter()[index]
        if isinstance(opinion, RunFailure):
            return question.always_arbitrates or opinion.kind == "error"
        if outcome.failure and not question.always_arbitrates:
            return False
        return any(
            self._mismatch(name, opinion[name], expected[name], self._allowance(round, name))
            for name in question.actual.outputs
        )

    def _differences(self, round: Round, expected: Values, actual: Values) -> dict[str, str]:
        def found(names: Sequence[str], nearby: Sequence[Values]) -> dict[str, str]:
            texts = {}
            for name in names:
                allowance = self._allowance(round, name)._replace(
                    nearby=[each[name] for each in nearby]
                )
                texts[name] = self._mismatch(name, actual[name], expected[name], allowance)
            return {name: text for name, text in texts.items() if text}

        differences = found(list(self._question.actual.outputs), ())
        if differences and (nearby := self._nearby(round, expected)):
            return found(list(differences), nearby)
        return differences

    def _mismatch(self, name: str, actual: Any, expected: Any, allowance: Allowance) -> str | None:
        if self._question.mixes_precisions:
            actual, expected, allowance = in_one_precision(actual, expected, allowance)
        # To find the usual scale may take a run, which is spared where it would change nothing.
        if allowance.is_made_up or allowance._replace(usual_scale=1e-30).mismatch(actual, expected):
            scale = self._usual_scales().get(name, 1)
            return allowance._replace(usual_scale=scale).mismatch(actual, expected)
        return None

    def _allowance(self, round: Round, name: str) -> Allowance:
        question, style = self._question, round.style
        has_grown = style.scale > 1 and not arrays.oddity(self._usual[name])
        is_unusual = style not in (feeds.ORDINARY, rounds.GIVEN)
        return Allowance(
            question.tolerances,
            is_made_up=style is not rounds.GIVEN,
            is_exact=round.is_exact,
            ignores_nan=has_grown or (question.is_oracle and is_unusual),
            ignores_infinity=has_grown,
        )

    def _find_usual_scales(self) -> dict[str, float]:
        round, side = self._rounds[0], self._question.expected
        if round.style is not rounds.GIVEN:
            draws = zip(self._rounds, self._expected, strict=True)
            usual = [
                found
                for each, found in draws
                if each.style is feeds.ORDINARY and isinstance(found, dict)
            ]
            return {name: max(scale_of(each[name]) for each in usual) for name in self._usual}
        if rounds.may_not_end(side.loaded.model):
            return {}
        generator = numpy.random.default_rng(0)
        ordinary = {
            name: numpy.asarray(generator.standard_normal(each.shape)).astype(each.dtype)
            if arrays.is_float(each)
            else each
            for name, each in round.feeds.items()
        }
        (found,) = side.run([ordinary])
        return (
            {name: min(scale_of(each), 1) for name, each in found.items()}
            if isinstance(found, dict)
            else {}
        )

    def _nearby(self, round: Round, expected: Values) -> list[Values]:
        """What rounding alone does to the expected results. A stated `atol` is not stretched."""
        stated, side = self._question.tolerances, self._question.expected
        is_usual = round.style in (feeds.ORDINARY, rounds.GIVEN)
        if "atol" in stated and (is_usual or not any(stated.values())):
            return []
        generator = numpy.random.default_rng(0)
        fed = [
            {name: disturbed(each, stated, generator) for name, each in round.feeds.items()}
            for _ in range(_DISTURBED_RUNS)
        ]
        results = side.run(fed, [expected] * len(fed) if side.drawn else None)
        return [each for each in results if isinstance(each, dict)]

    def _unproven(self, proven: set[str]) -> Iterator[tuple[str, str]]:
        """One that its type makes empty needs no more proof, if another output has some."""
        types, outputs = (
            self._question.expected.loaded.model.graph.types,
            self._question.actual.outputs,
        )
        for name in (each for each in outputs if each not in proven):
            if proven.isdisjoint(outputs) or 0 not in (types.get(name, UNKNOWN).shape or ()):
                value = self._usual[name]
                yield (
                    name,
                    "disputed"
                    if _has_numbers(value)
                    else "all NaN"
                    if arrays.oddity(value)
                    else "empty",
                )


def _started(results: list[Result]) -> list[Result]:
    if results and isinstance(results[0], RunFailure) and results[0].kind == "setup":
        raise results[0]
    return results


def _has_numbers(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_has_numbers, value))
    if not isinstance(value, numpy.ndarray):
        return True
    return bool(value.size) and not (arrays.is_float(value) and numpy.isnan(widened(value)).all())


def in_one_precision(
    actual: Any, expected: Any, allowance: Allowance
) -> tuple[Any, Any, Allowance]:
    """Two floats of different types are held to the tolerance of the coarser."""
    if (
        not (arrays.is_float(actual) and arrays.is_float(expected))
        or actual.dtype == expected.dtype
    ):
        return actual, expected, allowance
    coarser = min(actual.dtype, expected.dtype, key=lambda each: each.itemsize)
    with numpy.errstate(all="ignore"):
        nearby = [each.astype(coarser) for each in allowance.nearby]
        return actual.astype(coarser), expected.astype(coarser), allowance._replace(nearby=nearby)
