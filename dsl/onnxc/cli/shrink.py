"""`onnxc shrink`"""

from __future__ import annotations

import os
import shlex
import sys
from argparse import Namespace
from collections.abc import Iterator

import numpy

from onnxc.cli import output, running
from onnxc.diagnostics import Refusal, file_warning, listed, refusal
from onnxc.diagnostics.render import printable
from onnxc.driver import compiling, ownership, reading, writing
from onnxc.driver.reading import Binary
from onnxc.driver.settings import Settings
from onnxc.export import converting
from onnxc.running import arrays, input_values
from onnxc.running.isolation import Worker
from onnxc.running.requests import ONNXRUNTIME
from onnxc.running.shrinking import faults, specimens
from onnxc.running.shrinking.commands import Command
from onnxc.running.shrinking.faults import Fault
from onnxc.running.shrinking.fixtures import Fixture
from onnxc.running.shrinking.search import Search
from onnxc.running.shrinking.specimens import Specimen


def execute(arguments: Namespace) -> int:
    if reading.extension_of(arguments.output) not in (converting.BINARY, *reading.TEXT_EXTENSIONS):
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
        start = specimens.first(loaded, given, how)
        if command:
            fault = _checked(start, command)
        else:
            start, fault = faults.of_backend(start, given, how, running.tolerances_of(arguments))
        shapes = (f"{name}: {arrays.type_text(each)}" for name, each in start.feeds.items())
        _say(f"{fault.title}: {start.size_text}{', on ' * bool(start.feeds)}{listed(shapes)}")
        search = Search(start, fault, _show_progress)
        try:
            search.run()
        except BaseException:
            _write(arguments, search.best, fault, read, is_readable=False)
            _say(f"stopped; {arguments.output} has the best so far: {search.best.size_text}")
            raise
        _write_readable(arguments, search.best, fault, read)
    summary = f"{arguments.output}: {search.best.size_text}, after {search.tries:,} tries"
    output.write_text(printable(summary) + "\n")
    return 0


def _checked(start: Specimen, command: Command) -> Fault:
    if (status := command.status(start)) != 0:
        outcome = "runs out of time" if status is None else f"exits {status}"
        help = "it must exit 0, within --timeout, for as long as the fault is there"
        raise refusal("run", start.loaded.name, f"the check {outcome} on the model as it is", help)
    return Fault("the check finds the fault", lambda variant: command.status(variant) == 0)


def _say(text: str, end: str = "\n") -> None:
    print(printable(text), end=end, file=sys.stderr, flush=True)


def _show_progress(search: Search, is_better: bool) -> None:
    if is_better or sys.stderr.isatty():
        _say(f"try {search.tries}: {search.best.size_text}", "\n" if is_better else "\r")


def _write_readable(arguments: Namespace, best: Specimen, fault: Fault, read: list[str]) -> None:
    """Readable text compiles to a model with the same results, but not always the same nodes."""
    _write(arguments, best, fault, read, is_readable=True)
    if converting.kind_of(arguments.output) == converting.BINARY:
        return
    try:
        written = compiling.load(reading.read(arguments.output), Settings())
        if fault.shows(Specimen(written, best.feeds, best.how)):
            return
    except Refusal:
        pass
    _write(arguments, best, fault, read, is_readable=False)
    message = "the text is in the lossless form, since the readable one does not show the fault"
    output.show([file_warning("not_readable", arguments.output, message)])


def _write(
    arguments: Namespace, best: Specimen, fault: Fault, read: list[str], is_readable: bool
) -> None:
    path, kind = arguments.output, converting.kind_of(arguments.output)
    is_text = kind == converting.TEXT
    request = converting.Request(arguments.file, path, kind, is_readable=is_readable and is_text)
    product = converting.convert(Binary(best.data, path), request, Settings())
    files = {}
    if is_text:
        fixture = Fixture(best, fault, running.tolerances_of(arguments), path)
        command = printable(shlex.join(["onnxc", "test", path, *_backend_flags(arguments)]))
        ending = f"\n# {command}\n{fixture.text}".encode("utf-8", "backslashreplace")
        product, files = product._replace(pieces=[*product.pieces, ending]), fixture.files
    elif fault.is_fed and all(isinstance(each, numpy.ndarray) for each in best.feeds.values()):
        data = running.npz(best.feeds, path)
        inputs = ownership.path_for_bytes(f"{os.path.splitext(path)[0]}.inputs", ".npz", data)
        files = {inputs: data}
        _say(f"its inputs are in {inputs}")
    writing.write_files([(name, [data]) for name, data in files.items()], read)
    converting.write(product._replace(files_used=read), request)


def _backend_flags(arguments: Namespace) -> Iterator[str]:
    if arguments.backend != ONNXRUNTIME:
        yield from ("--backend", arguments.backend)
    if arguments.ort_optimize != "none":
        yield from ("--ort-optimize", arguments.ort_optimize)
    for flag, values in (
        ("--provider", arguments.provider),
        ("--custom-ops", arguments.custom_ops),
    ):
        for value in values:
            yield from (flag, value)
