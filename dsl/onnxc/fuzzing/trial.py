"""One random model in the backend under test, and the nodes that are to blame."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from onnxc.codec.encode import encoded
from onnxc.driver.loaded import Loaded, load_binary
from onnxc.driver.reading import Binary
from onnxc.driver.settings import Settings
from onnxc.fuzzing.models import random_model
from onnxc.ir.graph import Model
from onnxc.running import verdicts
from onnxc.running.requests import ONNXRUNTIME, RunSettings
from onnxc.shrinking import candidates, structure
from onnxc.shrinking.candidates import Candidate
from onnxc.shrinking.faults import Symptom, symptom_of
from onnxc.support.records import NamedTuple
from onnxc.wire.encode import joined

_NODES = 8
# "undecided" is where onnxruntime and the reference evaluator do not agree on the results.
Word = Literal["passed", "faulty", "unsupported", "undecided"]


class Plan(NamedTuple):
    how: RunSettings
    operators: Sequence[str] | None
    opset: int
    tolerances: Mapping[str, float]

    def model(self, seed: int) -> Model:
        return random_model(seed, self.operators, self.opset, _NODES)


class Verdict(NamedTuple):
    word: Word
    symptom: Symptom | None = None
    feeds: Mapping[str, Any] = {}


class Finding(NamedTuple):
    """A model, or one node of it, with the inputs that show a fault. It can be pickled."""

    symptom: Symptom
    data: bytes
    feeds: dict[str, Any]
    is_one_node: bool

    def candidate(self, how: RunSettings) -> Candidate:
        return Candidate(loaded_from(self.data), self.feeds, how)


class Report(NamedTuple):
    word: Word
    findings: Sequence[Finding] = ()


def loaded_from(data: bytes) -> Loaded:
    loaded = load_binary(Binary(data, "<random>"), Settings())
    loaded.infer_types()
    return loaded


def judge(loaded: Loaded, given: Mapping[str, Any], plan: Plan) -> Verdict:
    """The backend is blamed only where onnxruntime and the reference evaluator agree against it."""
    plain = plan.how._replace(backend=ONNXRUNTIME, optimization="none", providers=())
    question = verdicts.against_reference(loaded, plan.how, plan.tolerances)._replace(
        arbiter=verdicts.Side.of(loaded, plain), always_arbitrates=True
    )
    try:
        outcome = verdicts.decide(question, given)
    except verdicts.NoExpectation as lack:
        is_lacking = lack.other is not None and lack.other.kind in ("unsupported", "unloaded")
        return Verdict("unsupported" if is_lacking else "undecided")
    if outcome.failure and outcome.failure.kind in ("unsupported", "unloaded"):
        return Verdict("unsupported")
    if outcome.failure or outcome.differences:
        symptom = symptom_of(plan.how.backend, outcome.failure)
        return Verdict("faulty", symptom, outcome.round.feeds)
    return Verdict("undecided" if outcome.unproven else "passed")


def try_model(seed: int, plan: Plan) -> Report:
    """Unless the whole passes, each node runs alone: one that is lacking hides no other's fault."""
    loaded = loaded_from(joined(encoded(plan.model(seed))))
    verdict = judge(loaded, {}, plan)
    if verdict.word == "passed":
        return Report("passed")
    whole = candidates.first(loaded, verdict.feeds, plan.how)
    findings = list(_in_single_nodes(whole, plan))
    # As a test block would feed it, since that is what is written.
    if verdict.symptom and not findings and (symptom := judge(loaded, whole.feeds, plan).symptom):
        findings = [Finding(symptom, whole.data, whole.feeds, is_one_node=False)]
    if findings:
        return Report("faulty", findings)
    return Report("undecided" if verdict.symptom else verdict.word)


def _in_single_nodes(whole: Candidate, plan: Plan) -> Iterator[Finding]:
    keys = structure.keys_of(whole.graph.nodes)
    if whole.runs_to_its_end:
        for key in keys:
            part = structure.without(whole, {*keys} - {key}, kept_inputs=(), with_defaults=False)
            if part and (symptom := judge(part.loaded, part.feeds, plan).symptom):
                yield Finding(symptom, part.data, part.feeds, is_one_node=True)
