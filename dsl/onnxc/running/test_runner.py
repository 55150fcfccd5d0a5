"""Runs one case of a `test` block, and judges it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from onnxc.diagnostics import Label, Problem, Refusal, listed, quoted, refuse_errors
from onnxc.diagnostics.render import printable
from onnxc.running import arrays, backends, cases, runs, verdicts
from onnxc.running.backends import RunFailure
from onnxc.running.cases import Case
from onnxc.running.inputs import feeds, open_sizes
from onnxc.running.inputs.input_values import decoded
from onnxc.running.requests import BOTH, ONNXRUNTIME, REFERENCE, RunSettings, title_of
from onnxc.source import Source
from onnxc.support import limits
from onnxc.syntax import ast
from onnxc.syntax.parser import parse

_MARKS = {"passed": "ok  ", "failed": "FAIL", "skipped": "skip", "unsupported": "unsupported"}


class Verdict(NamedTuple):
    """`status` is "passed", "failed", "unsupported" or "skipped". `problems` say why."""

    status: str
    problems: Sequence[Problem] = ()
    trial: Trial | None = None

    @property
    def reason(self) -> str:
        first = self.problems[0]
        return f"{first.message}; {first.help}" if first.help else first.message

    def line(self, title: str) -> str:
        """What a report says of the case."""
        if self.trial and self.trial.sizes:
            title += f" (with {open_sizes.shown(self.trial.sizes)})"
        reason = f": {self.reason}" if self.status in ("skipped", "unsupported") else ""
        return printable(f"{_MARKS[self.status]} {title}{reason}")

    def strictly(self) -> Verdict:
        return self if self.status == "passed" else self._replace(status="failed")


def blocks_in(source: Source) -> list[ast.Test]:
    """Raises `Refusal` for a syntax error, which might hide one."""
    with limits.room_to_work:
        file = parse(source)
    refuse_errors(file.problems)
    return [item for item in file.items if isinstance(item, ast.Test)]


def judge(case: Case, how: RunSettings) -> Verdict:
    """Raises `RunFailure` only if the backend cannot be started at all."""
    trial, status = None, "failed"
    try:
        trial = Trial(case, how)
        return trial.verdict()
    except Refusal as refused:
        if isinstance(refused, RunFailure):
            if refused.kind == "setup":
                raise
            status = {"unsupported": "unsupported", "unloaded": "skipped"}.get(refused.kind, status)
        errors = [_in_test(each, case) for each in refused.problems if each.is_error]
        return Verdict(status, errors, trial)


class Trial:
    """A case with its model and its data. Raises `Refusal` if those cannot be had."""

    def __init__(self, case: Case, how: RunSettings) -> None:
        self._case = case
        self.loaded, self.test = cases.compiled(case)
        self.how = how._replace(dims=case.chosen("size"))
        self._given = {name: decoded(value) for name, value in self.test.inputs.items()}
        self.inputs = self._inputs(self._given)
        self.stated = {name: decoded(value) for name, value in self.test.expected.items()}
        self.sizes: Mapping[str, int] = {}  # those that were left open

    def _inputs(self, given: dict[str, Any]) -> dict[str, Any]:
        graph, test = self.loaded.model.graph, self.test
        missing = [quoted(name) for name in feeds.required_inputs(graph) if name not in test.inputs]
        if missing and test.expects == "values":
            raise Refusal([self._problem("bad_test", f" gives no value for {listed(missing)}")])
        if test.expects == "error":  # an input that does not fit may be the point
            with suppress(Refusal):
                return runs.all_inputs(self.loaded, given, self.how)
            return runs.all_inputs(self.loaded, {}, self.how) | given
        return runs.all_inputs(self.loaded, given, self.how)

    def verdict(self) -> Verdict:
        if self.test.expects == "error":
            return self._refused()
        if self.test.expects == "values":
            return self._held_to_stated(runs.run(self.loaded, self.inputs, self.how))
        return self._held_to_reference()

    def _held_to_reference(self) -> Verdict:
        question = verdicts.against_reference(self.loaded, self.how, self.test.tolerances)
        try:
            outcome = verdicts.decide(question, self._given)
        except verdicts.NoExpectation as lack:
            if lack.other:
                raise lack.other from None
            return Verdict("skipped", [_in_test(lack.failure.problems[0], self._case)], self)
        self.inputs, self.sizes = outcome.round.feeds, outcome.sizes
        where = f" {outcome.circumstances}" if outcome.circumstances else ""
        if outcome.failure:
            outcome.failure.problems[0].help = (
                outcome.failure.problems[0].help or where.strip() or None
            )
            raise outcome.failure
        self.reference = {name: outcome.expected[name] for name in question.expected.outputs}
        help = "the expected values are the reference evaluator's"
        problems = [
            self._problem("test_failed", f" fails{where}: {name} {text}", help)
            for name, text in outcome.differences.items()
        ]
        if outcome.unproven and not self._is_about_nothing():
            help = "give inputs for which it has numbers, or state the outputs"
            problems.append(self._problem("test_failed", f" fails: {outcome.lack_of_proof}", help))
        return Verdict("failed" if problems else "passed", problems, self)

    def _is_about_nothing(self) -> bool:
        """Whether what becomes of an empty tensor or of a NaN is the very point of the test."""
        return any(
            arrays.oddity(each) or not getattr(each, "size", 1) for each in self.inputs.values()
        )

    @cached_property
    def reference(self) -> dict[str, Any]:
        wanted = runs.with_outputs(self.loaded, [])
        return backends.compute(
            self.loaded, self.inputs, wanted, self.how._replace(backend=REFERENCE)
        )

    def _refused(self) -> Verdict:
        wanted = runs.with_outputs(self.loaded, [])
        tried = [ONNXRUNTIME, REFERENCE] if self.how.backend == BOTH else [self.how.backend]
        for backend in tried:
            try:
                backends.compute(
                    self.loaded, self.inputs, wanted, self.how._replace(backend=backend)
                )
            except RunFailure as failure:
                if failure.kind != "error":
                    raise
            else:
                words = f" fails: it expects an error, but {title_of(backend)} runs the model"
                return Verdict("failed", [self._problem("test_failed", words)], self)
        return Verdict("passed", trial=self)

    def _held_to_stated(self, values: Mapping[str, Any]) -> Verdict:
        problems = []
        for name, value in self.stated.items():
            if text := arrays.mismatch(values[name], value, self.test.tolerances):
                problems.append(problem := self._problem("test_failed", f" fails: {name} {text}"))
                problem.labels.append(Label(self.test.places[name], "expected here"))
        return Verdict("failed" if problems else "passed", problems, self)

    def _problem(self, code: str, words: str, help: str | None = None) -> Problem:
        case, message = self._case, f'test "{self._case.title}"{words}'
        return Problem(code, case.block.place, message, help=help, source=case.source)


def _in_test(problem: Problem, case: Case) -> Problem:
    place, source = case.block.place, case.source
    if problem.source is not source:
        return Problem(problem.code, place, problem.message, help=problem.help, source=source)
    if problem.place.start != place.start:
        problem.labels.append(Label(place, "in this test"))
    return problem
