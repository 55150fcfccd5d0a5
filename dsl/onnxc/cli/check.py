"""`onnxc check`"""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from functools import partial

from onnxc.cli import files, output
from onnxc.cli.settings import settings_of
from onnxc.diagnostics import Problem, Refusal, refusal
from onnxc.driver import compiling, reading
from onnxc.driver.settings import Settings
from onnxc.source import Source


def execute(arguments: Namespace) -> int:
    paths = files.expanded(arguments.paths, (*reading.TEXT_EXTENSIONS, ".onnx", ".py"))
    if (arguments.fix or arguments.upgrade) and reading.STANDARD_STREAM in paths:
        flag = "--fix" if arguments.fix else "--upgrade"
        raise refusal(
            "wrong_format", "<stdin>", f"`{flag}` rewrites files, so it needs their paths"
        )
    if arguments.upgrade:
        from onnxc.cli.upgrade import upgrade_files

        upgrade_files(paths, settings_of(arguments))
    colour = output.has_colour(sys.stderr)
    job = partial(_report, settings_of(arguments), arguments.fix, arguments.format, colour)
    status, gap = 0, ""
    for text, has_errors in files.results(job, paths):
        status |= has_errors
        if text and arguments.format == "text":
            sys.stderr.write(gap + text)
            gap = "\n"
        elif text:
            output.write_text(text)
    return status


def _report(
    settings: Settings, fixes: bool, format: str, colour: bool, path: str
) -> tuple[str, bool]:
    try:
        if fixes and reading.extension_of(path) not in (".py", *reading.MODEL_EXTENSIONS):
            _fix(path, settings)
        problems = settings.judged(_problems(path, settings))
    except Refusal as refusal:
        problems = refusal.problems
    if not problems:
        return "", False
    import json

    from onnxc.diagnostics import render

    if format == "text":
        text = render.render_all(problems, colour)
    elif format == "json":
        text = "".join(f"{json.dumps(render.as_record(each))}\n" for each in problems)
    else:
        text = "".join(f"{render.as_annotation(each)}\n" for each in problems)
    return text, any(each.is_error for each in problems)


def _fix(path: str, settings: Settings) -> None:
    from onnxc.driver import fixing, writing

    source, saved = reading.decode_source(reading.read_bytes(path), path)
    if (fixed := fixing.fixed(source, settings)) is not source:
        writing.write_files([(path, [saved.encode(fixed.text)])], inputs=())


def _problems(path: str, settings: Settings) -> list[Problem]:
    if reading.extension_of(path) == ".py":
        from onnxc.fixtures import jobs

        data = reading.read_bytes(path)
        return (
            jobs.check(jobs.read_python(data, path, os.path.dirname(path) or "."), settings)
            if b"onnx" in data
            else []
        )
    origin = reading.read_lazily(path)
    if isinstance(origin, Source):
        return compiling.lower(origin, compiling.options_of(settings)).problems
    from onnxc.driver.loaded import check_binary

    return check_binary(origin, settings)
