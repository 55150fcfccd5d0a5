"""`onnxc test`"""

from __future__ import annotations

from argparse import Namespace
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from tempfile import TemporaryDirectory

from onnxc.cli import files, output, running
from onnxc.cli.settings import settings_of
from onnxc.diagnostics import Problem, Refusal, file_warning, refusal
from onnxc.diagnostics.render import printable
from onnxc.driver import compiling, reading
from onnxc.running import rule_tests, test_runner
from onnxc.running.cases import Case, cases_of
from onnxc.running.isolation import Workers
from onnxc.running.requests import RunSettings
from onnxc.running.rule_tests import RuleCase
from onnxc.running.test_data import Exporter, Unexportable
from onnxc.running.test_runner import Verdict
from onnxc.support.processes import core_count

# So that one slow case does not leave the other cores idle, nor all results stay in memory.
_CASES_AHEAD = 64


def execute(arguments: Namespace) -> int:
    if arguments.update and reading.STANDARD_STREAM in arguments.paths:
        arguments.usage_error("--update needs a file to write to")
    if arguments.update:
        _update(arguments)
    with TemporaryDirectory() as staging:
        exporter = Exporter(arguments.export, staging) if arguments.export else None
        report = _Report(arguments.strict, exporter)
        _run_all(arguments, report)
        if exporter:
            exporter.write(report.files_read)
    counts = report.counts
    output.write_text(", ".join(f"{count} {what}" for what, count in counts.items()) + "\n")
    if counts["failed"] or counts["not compiled"]:
        return 1
    if not counts["passed"]:
        raise refusal("test_failed", arguments.paths[0], "no case ran, so nothing was tested")
    return 0


def _update(arguments: Namespace) -> None:
    """The run that follows reports what is still wrong, such as a file that does not compile."""
    from onnxc.running.updating import update

    settings = settings_of(arguments)
    with running.backend_of(arguments) as how:
        for path in files.expanded(arguments.paths, reading.TEXT_EXTENSIONS):
            try:
                updates = update(
                    path, settings, how, lambda _, line: arguments.line in (None, line)
                )
            except Refusal as refused:
                output.show([each for each in refused.problems if each.code in ("io", "transform")])
                continue
            for title, line, obstacle in updates:
                words = (
                    f"not updated {path}:{line} {title}: {obstacle}"
                    if obstacle
                    else f"updated {path}:{line} {title}"
                )
                output.write_text(printable(words) + "\n")


def _run_all(arguments: Namespace, report: _Report) -> None:
    cores = core_count()
    pending: deque[tuple[Case | RuleCase, Future[Verdict]]] = deque()
    with Workers(cores, arguments.timeout) as workers:
        how, pool = (
            running.run_settings(arguments)._replace(worker=workers),
            ThreadPoolExecutor(cores),
        )
        try:
            cases = _cases(arguments, report)
            for case in (each for each in cases if arguments.line in (None, each.line)):
                pending.append((case, pool.submit(_judge, case, how)))
                while pending and (len(pending) > _CASES_AHEAD or pending[0][1].done()):
                    report.add(*pending.popleft())
            while pending:
                report.add(*pending.popleft())
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def _judge(case: Case | RuleCase, how: RunSettings) -> Verdict:
    return (
        rule_tests.judge(case, how) if isinstance(case, RuleCase) else test_runner.judge(case, how)
    )


def _cases(arguments: Namespace, report: _Report) -> Iterator[Case | RuleCase]:
    settings = settings_of(arguments)
    for path in files.expanded(arguments.paths, reading.TEXT_EXTENSIONS):
        try:
            source = reading.read_source(path)
            report.files_read.add(path)
            if test_runner.blocks_in(source):
                loaded = compiling.load(source, settings)
                report.files_read.update(loaded.files)
                report.warn(loaded.warnings)
                for block in loaded.tests:
                    yield from cases_of(loaded, block, settings)
            yield from rule_tests.cases_in(source, settings)
        except Refusal as refused:
            output.show(refused.problems)
            report.counts["not compiled"] += 1


class _Report:
    def __init__(self, is_strict: bool, exporter: Exporter | None) -> None:
        self.counts = Counter({"passed": 0, "failed": 0})
        self.files_read: set[str] = set()
        self._is_strict, self._exporter = is_strict, exporter
        self._said: set[object] = set()

    def warn(self, warnings: Sequence[Problem]) -> None:
        """Each once, though every case of a matrix is compiled anew."""
        keys = {
            (each.source and each.source.name, each.place.start, each.message): each
            for each in warnings
        }
        output.show([each for key, each in keys.items() if key not in self._said])
        self._said.update(keys)

    def add(self, case: Case | RuleCase, outcome: Future[Verdict]) -> None:
        with output.working(f"testing {case.title}"):
            verdict = outcome.result().strictly() if self._is_strict else outcome.result()
        self.counts[verdict.status] += 1
        if isinstance(case, RuleCase):
            self.warn(case.warnings)
        elif verdict.trial and verdict.trial.test.expects != "error":  # else faulty on purpose
            self.warn(verdict.trial.loaded.warnings)
        output.write_text(verdict.line(f"{case.source.name}:{case.line} {case.title}") + "\n")
        if verdict.status == "failed":
            output.show(verdict.problems)
        if self._exporter and verdict.trial and isinstance(case, Case):
            self.files_read.update(verdict.trial.loaded.files)
            try:
                self._exporter.add(case, verdict.trial)
            except Unexportable as reason:
                message = f'test "{case.title}" is not exported: {reason}'
                output.show([file_warning("bad_test", case.source.name, message)])
