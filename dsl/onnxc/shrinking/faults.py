"""What it means for a variant to still show the fault."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from onnx import ModelProto

from onnxc.analysis.arrays import array_of
from onnxc.diagnostics import refusal
from onnxc.running import arrays, runs, verdicts
from onnxc.running.backends import RunFailure
from onnxc.running.requests import RunSettings, title_of
from onnxc.shrinking.candidates import Candidate
from onnxc.shrinking.tensors import constants_in

# The share of their words that two reports of one error have in common.
_ALIKE = 0.8


class Fault(NamedTuple):
    """It `is_fed` if it sees a specimen's inputs, and not only its model."""

    title: str
    shows: Callable[[Candidate], bool]
    is_fed: bool = False
    # Whether the reference evaluator has the NaN too, so that its result is no use to a test.
    is_models_nan: bool = False


class Symptom(NamedTuple):
    kind: str
    text: str
    words: frozenset[str] = frozenset()


def of_function(start: Candidate, check: Callable[[ModelProto], object]) -> Fault:
    def shows(variant: Candidate) -> bool:
        try:
            return bool(check(ModelProto.FromString(variant.data)))
        except Exception:  # as for a command: it may rely on an input that the variant lacks
            return False

    if not check(ModelProto.FromString(start.data)):
        raise ValueError("the check is false for the model as it is, so there is nothing to keep")
    return Fault("the check holds", shows)


def of_backend(
    start: Candidate, given: Mapping[str, Any], how: RunSettings, tolerances: Mapping[str, float]
) -> tuple[Candidate, Fault]:
    """With the first round of inputs that shows it. Raises `Refusal` if none does."""
    if _symptom(start, tolerances) is None:
        with suppress(verdicts.NoExpectation):
            outcome = verdicts.decide(
                verdicts.against_reference(start.loaded, how, tolerances), given
            )
            start = Candidate(start.loaded, outcome.round.feeds, how)
    first = _symptom(start, tolerances)
    if first is None:
        message = f"{title_of(start.how.backend)} shows no fault on these inputs"
        help = "give other inputs, or say with --check what to look for"
        raise refusal("run", start.loaded.name, message, help)

    def shows(variant: Candidate) -> bool:
        found = _symptom(variant, tolerances)
        if found is None or found.kind != first.kind:
            return False
        names = {*start.graph.defined_names(), *variant.graph.defined_names()}
        return are_alike(first.words - names, found.words - names)

    return start, Fault(first.text, shows, True, first.kind == "NaN in both")


def are_alike(ours: frozenset[str], theirs: frozenset[str]) -> bool:
    return len(ours & theirs) >= _ALIKE * len(ours | theirs)


def _symptom(candidate: Candidate, tolerances: Mapping[str, float]) -> Symptom | None:
    loaded, how = candidate.loaded, candidate.how
    try:
        outcome = verdicts.decide(
            verdicts.against_reference(loaded, how, tolerances), candidate.feeds
        )
        values, expected = outcome.actual, outcome.expected
    except verdicts.NoExpectation as lack:
        if lack.other:
            return symptom_of(how.backend, lack.other)
        values = expected = runs.run(loaded, candidate.feeds, how)
        outcome = None
    if _has_nan(list(values.values())) and not _is_given_nan(candidate):
        kind = "NaN in both" if _has_nan(list(expected.values())) else "NaN"
        return Symptom(kind, f"{title_of(how.backend)} gives a NaN")
    if outcome and (outcome.failure or outcome.differences):
        return symptom_of(how.backend, outcome.failure)
    return None


def symptom_of(backend: object, failure: RunFailure | None) -> Symptom:
    """With no failure, it is a wrong result."""
    if failure is None:
        return Symptom("wrong", f"{title_of(backend)} differs from the reference")
    if failure.kind in ("setup", "unloaded"):
        raise failure
    verb = {"crash": "crashes", "hang": "hangs"}.get(failure.kind, "fails")
    return Symptom(failure.kind, f"{title_of(backend)} {verb}", _words(failure.reason))


def _words(reason: str) -> frozenset[str]:
    """Without names and numbers, which change as the model does."""
    unquoted = re.sub(r"""(?<!\w)(['"`]).*?\1|\S*[\d/]\S*""", " ", reason)
    return frozenset(re.findall(r"\w+", unquoted))


def _has_nan(values: list[Any]) -> bool:
    return any(
        _has_nan(each) if isinstance(each, list) else arrays.oddity(each) == "NaN"
        for each in values
    )


def _is_given_nan(candidate: Candidate) -> bool:
    """Then the node that made it has been cut away."""
    constants = (array_of(each) for _, each in constants_in(candidate.model))
    return _has_nan([*candidate.feeds.values(), *constants])
