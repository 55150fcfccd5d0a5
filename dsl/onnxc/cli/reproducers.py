"""Writes a shrunk model, with the test block or the inputs that show its fault."""

from __future__ import annotations

import os
import shlex
from argparse import Namespace
from collections.abc import Iterator, Sequence

import numpy

from onnxc import convert
from onnxc.cli import output, running
from onnxc.diagnostics import Refusal, file_warning
from onnxc.diagnostics.render import printable
from onnxc.driver import compiling, ownership, reading, writing
from onnxc.driver.reading import Binary
from onnxc.driver.settings import Settings
from onnxc.running.requests import ONNXRUNTIME
from onnxc.shrinking.candidates import Candidate
from onnxc.shrinking.faults import Fault
from onnxc.shrinking.fixtures import Fixture
from onnxc.support.records import NamedTuple


class Reproducer(NamedTuple):
    """The files that were `read` must survive."""

    arguments: Namespace
    path: str
    fault: Fault
    read: Sequence[str] = ()

    def write_readable(self, best: Candidate) -> None:
        """Readable text compiles to the same results, but not always to the same nodes."""
        self.write(best, is_readable=True)
        if convert.kind_of(self.path) == convert.BINARY:
            return
        try:
            written = compiling.load(reading.read(self.path), Settings())
            if self.fault.shows(Candidate(written, best.feeds, best.how)):
                return
        except Refusal:
            pass
        self.write(best, is_readable=False)
        message = "the text is in the lossless form, since the readable one does not show the fault"
        output.show([file_warning("not_readable", self.path, message)])

    def write(self, best: Candidate, is_readable: bool) -> None:
        arguments, path, fault, read = self
        kind = convert.kind_of(path)
        is_text = kind == convert.TEXT
        request = convert.Request(
            "<shrunk>", path, kind, is_readable=is_readable and is_text, holds_small_weights=True
        )
        product = convert.convert(Binary(best.data, path), request, Settings())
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
            output.tell([f"its inputs are in {inputs}"])
        writing.write_files([(name, [data]) for name, data in files.items()], read)
        convert.write(product._replace(files_used=read), request)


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
