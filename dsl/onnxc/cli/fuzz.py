"""`onnxc fuzz`"""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections import Counter
from contextlib import closing

from onnxc.cli import output, running
from onnxc.cli.reproducers import Reproducer
from onnxc.diagnostics import counted, refusal
from onnxc.driver import ownership
from onnxc.fuzzing.faults import Group, Groups
from onnxc.fuzzing.pool import Pool
from onnxc.fuzzing.trial import Plan, Report, try_model
from onnxc.running.isolation import Worker
from onnxc.running.requests import title_of
from onnxc.shrinking.candidates import Candidate
from onnxc.shrinking.faults import Fault

# So that runs with different seeds share no model.
_MODELS_PER_SEED = 1_000_000
_WORDS = ("passed", "faulty", "unsupported", "undecided")


def execute(arguments: Namespace) -> int:
    if not arguments.count:
        arguments.usage_error("--count is at least 1")
    with Worker(arguments.timeout, is_quiet=True) as worker:
        how = running.run_settings(arguments)._replace(worker=worker, seed=0)
        plan = Plan(how, arguments.ops, arguments.opset, running.tolerances_of(arguments))
        try:
            plan.model(0)
        except ValueError as mistake:
            arguments.usage_error(str(mistake))
        campaign = _Campaign(arguments, plan)
        _make_folder(arguments.output)
        try:
            campaign.run()
        finally:
            output.write_printable(campaign.summary())
    if not (campaign.groups.found or campaign.tally["passed"]):
        help = "choose operators that it has with --ops, or another --opset"
        raise refusal("run", title_of(how.backend), "no model ran whole, so little is shown", help)
    return int(bool(campaign.groups.found))


def _make_folder(path: str) -> None:
    try:
        os.makedirs(path, exist_ok=True)
    except OSError as error:
        raise refusal("io", path, f"cannot make the folder: {error.strerror}") from None


class _Campaign:
    def __init__(self, arguments: Namespace, plan: Plan) -> None:
        self._arguments, self._plan, self._seed = arguments, plan, 0
        self.groups, self.tally = Groups(plan, self._keep), Counter[str]()
        self._paths: list[str] = []

    def run(self) -> None:
        first = self._arguments.seed * _MODELS_PER_SEED
        seeds = range(first, first + self._arguments.count)
        with closing(Pool(self._plan, self._arguments.timeout)) as pool:
            for seed, found in pool.reports(seeds, self._would_hang):
                self._seed, report = seed, found or self._try_apart(seed)
                self.tally[report.word] += 1
                for finding in report.findings:
                    self.groups.add(finding)
                self._show_progress()

    def _would_hang(self, seed: int) -> bool:
        """In a way that is known, so that waiting for it would show nothing new."""
        hangs = [each for each in list(self.groups.found) if each.symptom.kind == "hang"]
        return any(each.explains(each.symptom, self._plan.model(seed), True) for each in hangs)

    def _try_apart(self, seed: int) -> Report:
        """Each run goes to the worker, so that a crash or a hang is put down to its backend."""
        return Report("undecided") if self._would_hang(seed) else try_model(seed, self._plan)

    def _keep(self, group: Group, best: Candidate, fault: Fault) -> None:
        stem = os.path.join(self._arguments.output, f"{group.subject}.{group.symptom.kind}")
        path = ownership.first_usable(stem, ".onnxtxt", lambda each: not os.path.lexists(each))
        self._paths.append(path)
        Reproducer(self._arguments, path, fault).write_readable(best)
        output.progress(f"{path}: {fault.title}, in the model of seed {self._seed}", is_kept=True)

    def _show_progress(self) -> None:
        done, count = self.tally.total(), self._arguments.count
        is_milestone = done * 10 // count > (done - 1) * 10 // count
        if sys.stderr.isatty() or (is_milestone and done < count):
            text = f"{done:,} of {count:,} models, {counted(len(self.groups.found), 'fault')}"
            output.progress(text, is_kept=not sys.stderr.isatty())

    def summary(self) -> str:
        output.progress("", is_kept=False)
        lines = [
            f"{path}: {group.symptom.text}, seen {counted(group.count, 'time')}"
            for path, group in zip(self._paths, self.groups.found, strict=False)
        ]
        parts = ", ".join(f"{self.tally[word]:,} {word}" for word in _WORDS if self.tally[word])
        faults = counted(len(lines), "distinct fault") if lines else "no fault"
        total = counted(self.tally.total(), "model")
        return "\n".join([*lines, f"{faults} in {total}{parts and f': {parts}'}", ""])
