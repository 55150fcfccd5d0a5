"""`onnxc fmt`"""

from __future__ import annotations

import re
import sys
from argparse import Namespace
from functools import partial

from onnxc.cli import files, output
from onnxc.diagnostics import Refusal, refusal
from onnxc.driver import reading, writing
from onnxc.driver.formatting import format_source
from onnxc.support.records import NamedTuple


class _Outcome(NamedTuple):
    has_failed: bool
    message: str = ""
    diff: list[str] | None = None


def execute(arguments: Namespace) -> int:
    paths = files.expanded(arguments.paths, reading.TEXT_EXTENSIONS)
    job = partial(_format, arguments.check, arguments.diff, output.has_colour(sys.stderr))
    status = 0
    for outcome in files.results(job, paths):
        status |= outcome.has_failed
        sys.stderr.write(outcome.message)
        if outcome.diff:
            output.write_diff(outcome.diff)
    return status


def _format(only_checks: bool, shows_diff: bool, colour: bool, path: str) -> _Outcome:
    try:
        before = reading.read_bytes(path)
        after = _formatted(before, path)
        if only_checks or shows_diff:
            return _compared(before, after, reading.name_of(path), shows_diff)
        if path == reading.STANDARD_STREAM:
            output.write([after])
        elif after != before:
            writing.write_files([(path, [after])], inputs=())
        return _Outcome(False)
    except Refusal as refused:
        from onnxc.diagnostics.render import render_all

        return _Outcome(True, render_all(refused.problems, colour))


def _formatted(data: bytes, path: str) -> bytes:
    if reading.extension_of(path) in reading.MODEL_EXTENSIONS:
        raise refusal(
            "wrong_format", path, "a binary model has no layout", "print it with `onnxc model.onnx`"
        )
    if reading.extension_of(path) == ".py":
        from onnxc.fixtures import jobs

        return jobs.edited(data, path, jobs.format_python)
    source, saved = reading.decode_source(data, path)
    return saved.encode(format_source(source))


def _compared(before: bytes, after: bytes, name: str, shows_diff: bool) -> _Outcome:
    from difflib import unified_diff

    from onnxc.diagnostics.render import printable

    if before == after:
        return _Outcome(False)
    old, new = (
        re.split("\r?\n", each.decode("utf-8-sig", "replace").removesuffix("\n").removesuffix("\r"))
        for each in (before, after)
    )
    diff = list(unified_diff(old, new, name, name, lineterm="")) if shows_diff else None
    return _Outcome(True, "" if diff else f"{printable(name)}: would be reformatted\n", diff)
