"""`onnxc test`"""

from __future__ import annotations

from argparse import Namespace
from collections import Counter

from onnxc.cli import files, output
from onnxc.cli.settings import settings_of
from onnxc.diagnostics import Refusal
from onnxc.diagnostics.render import printable
from onnxc.driver import compiling, reading
from onnxc.running import runs, test_runner


def execute(arguments: Namespace) -> int:
    counts = Counter({"passed": 0, "failed": 0})
    for path in files.expanded(arguments.paths, reading.TEXT_EXTENSIONS):
        try:
            _test_file(arguments, path, counts)
        except Refusal as refusal:
            output.show(refusal.problems)
            counts["not compiled"] += 1
    output.write_text(", ".join(f"{count} {what}" for what, count in counts.items()) + "\n")
    return int(counts.total() > counts["passed"])


def _test_file(arguments: Namespace, path: str, counts: Counter[str]) -> None:
    source = reading.read_source(path)
    if not test_runner.blocks_in(source):
        return
    loaded = compiling.load(source, settings_of(arguments))
    how = runs.RunSettings(arguments.backend, custom_ops=arguments.custom_ops)
    for case in loaded.tests:
        failures = test_runner.failures(loaded, case, how)
        counts["failed" if failures else "passed"] += 1
        place = f"{source.name}:{source.position(case.place.start)[0]}"
        output.write_text(
            printable(f"{'FAIL' if failures else 'ok  '} {place} {case.title}") + "\n"
        )
        output.show(failures)
