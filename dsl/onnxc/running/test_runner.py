"""Runs the `test` blocks of a source."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc import limits
from onnxc.diagnostics import Label, Problem, Refusal, listed, quoted, refuse_errors
from onnxc.driver.loaded import Loaded
from onnxc.lower.options import TestCase
from onnxc.running import arrays, feeds, runs
from onnxc.running.input_values import decoded
from onnxc.source import Source
from onnxc.syntax import ast
from onnxc.syntax.parser import parse


def blocks_in(source: Source) -> list[ast.Test]:
    """Raises `Refusal` for a syntax error, which might hide one."""
    with limits.room_to_work:
        file = parse(source)
    refuse_errors(file.problems)
    return [item for item in file.items if isinstance(item, ast.Test)]


def failures(loaded: Loaded, case: TestCase, how: runs.RunSettings) -> Sequence[Problem]:
    """Empty if the test passes."""
    source, title = loaded.origin, f'test "{case.title}"'
    assert isinstance(source, Source)
    required = feeds.required_inputs(loaded.model.graph)
    if missing := [quoted(name) for name in required if name not in case.inputs]:
        message = f"{title} gives no value for {listed(missing)}"
        return [Problem("bad_test", case.place, message, source=source)]
    inputs = {name: decoded(value) for name, value in case.inputs.items()}
    try:
        outputs = runs.run(loaded, inputs, how)
    except Refusal as refused:
        return [_in_test(problem, case, source) for problem in refused.problems]
    found = []
    for name, value in case.expected.items():
        if text := arrays.mismatch(outputs[name], decoded(value), case.tolerances):
            message = f"{title} fails: {name} {text}"
            labels = [Label(case.places[name], "expected here")]
            found.append(Problem("test_failed", case.place, message, labels=labels, source=source))
    return found


def _in_test(problem: Problem, case: TestCase, source: Source) -> Problem:
    if problem.source is source:
        problem.labels.append(Label(case.place, "in this test"))
        return problem
    return Problem(problem.code, case.place, problem.message, help=problem.help, source=source)
