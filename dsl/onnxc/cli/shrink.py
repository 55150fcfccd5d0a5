"""`onnxc shrink`"""

from __future__ import annotations

import os
from argparse import Namespace

from onnxc import convert
from onnxc.cli import output, running
from onnxc.cli.reproducers import Reproducer
from onnxc.diagnostics import listed, refusal
from onnxc.diagnostics.render import printable
from onnxc.driver import reading, writing
from onnxc.running import arrays
from onnxc.running.inputs import input_values
from onnxc.running.isolation import Worker
from onnxc.shrinking import candidates, faults
from onnxc.shrinking.candidates import Candidate
from onnxc.shrinking.commands import Command
from onnxc.shrinking.faults import Fault
from onnxc.shrinking.search import Search


def execute(arguments: Namespace) -> int:
    if reading.extension_of(arguments.output) not in (convert.BINARY, *reading.TEXT_EXTENSIONS):
        arguments.usage_error("the output is a .onnxtxt or a .onnx file")
    try:
        command = None if arguments.check is None else Command(arguments.check, arguments.timeout)
    except ValueError as mistake:
        arguments.usage_error(f"--check: {mistake}")
    loaded = running.load(arguments, arguments.file)
    read = running.files_read(arguments, loaded)
    writing.refuse_clashes([arguments.output], read)
    if not os.path.isdir(os.path.dirname(arguments.output) or "."):  # now, not after the search
        raise refusal("io", arguments.output, "cannot write the file: there is no such folder")
    with Worker(arguments.timeout, is_quiet=True) as worker:
        how = running.run_settings(arguments)._replace(worker=worker)
        given = input_values.read_all(loaded, arguments.input)
        start = candidates.first(loaded, given, how)
        if command:
            fault = _checked(start, command)
        else:
            start, fault = faults.of_backend(start, given, how, running.tolerances_of(arguments))
        shapes = (f"{name}: {arrays.type_text(each)}" for name, each in start.feeds.items())
        fed = f", on {listed(shapes)}" if start.feeds else ""
        output.tell([f"{fault.title}: {start.size_text}{fed}"])
        reproducer = Reproducer(arguments, arguments.output, fault, read)
        search = Search(start, fault, _show_progress)
        try:
            search.run()
        except BaseException:
            reproducer.write(search.best, is_readable=False)
            best = search.best.size_text
            output.progress(
                f"stopped; {arguments.output} has the best so far: {best}", is_kept=True
            )
            raise
        output.progress("", is_kept=False)
        reproducer.write_readable(search.best)
    summary = f"{arguments.output}: {search.best.size_text}, after {search.tries:,} tries"
    output.write_text(printable(summary) + "\n")
    return 0


def _checked(start: Candidate, command: Command) -> Fault:
    if (status := command.status(start)) != 0:
        outcome = "runs out of time" if status is None else f"exits {status}"
        help = "it must exit 0, within --timeout, for as long as the fault is there"
        raise refusal("run", start.loaded.name, f"the check {outcome} on the model as it is", help)
    return Fault("the check finds the fault", lambda variant: command.status(variant) == 0)


def _show_progress(search: Search, is_better: bool) -> None:
    output.progress(f"try {search.tries}: {search.best.size_text}", is_kept=is_better)
