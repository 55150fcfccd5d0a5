"""The `%%onnxc` cell magic."""

from __future__ import annotations

import shlex
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any, NoReturn

import onnx
from IPython.core.error import UsageError
from IPython.display import display

from onnxc.api import CompileError, pages
from onnxc.api.arguments import guarded, message_of, tensors_of, warn
from onnxc.diagnostics.render import render_all
from onnxc.driver import compiling
from onnxc.driver.loaded import Loaded
from onnxc.driver.settings import Settings
from onnxc.running import test_runner
from onnxc.running.cases import cases_of
from onnxc.running.isolation import Worker
from onnxc.running.requests import RunSettings
from onnxc.source import Source

_TEST_SECONDS = 60


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def register(shell: Any) -> None:
    def onnxc(line: str, cell: str) -> None:
        """%%onnxc [name] [-D NAME=VALUE] [--no-view]

        Compiles the cell into a variable, `model` unless it is named, shows it, and runs its tests.
        """
        parser = _parser()
        arguments = parser.parse_args(shlex.split(line))
        if not arguments.name.isidentifier():
            parser.error(f"{arguments.name!r} is not a name for a variable")
        try:
            _run_cell(
                Source("\n" + cell, "<cell>"), arguments, shell.user_ns
            )  # line 1 is the magic
        except CompileError as error:
            print(error, file=sys.stderr)
        else:
            return
        parser.error("the cell has errors")

    shell.register_magic_function(onnxc, magic_kind="cell")


def _parser() -> _Parser:
    parser = _Parser("%%onnxc", add_help=False)
    parser.add_argument("name", nargs="?", default="model")
    parser.add_argument("-D", dest="defines", action="append", default=[])
    parser.add_argument("--no-view", action="store_true")
    return parser


def _run_cell(source: Source, arguments: Namespace, variables: dict[str, Any]) -> None:
    pairs = (each.partition("=") for each in arguments.defines)
    settings = Settings(defines={name: Source(text, f"<-D {name}>") for name, _, text in pairs})
    settings = _with_arrays(source, settings, variables)
    loaded = guarded(None, lambda: compiling.load(source, settings))
    warn(None, loaded.warnings)
    variables[arguments.name] = guarded(
        None, lambda: message_of(onnx.ModelProto, loaded.model, source.name)
    )
    if not arguments.no_view:
        _show(source, settings)
    if loaded.tests:
        guarded(None, lambda: _test(loaded, settings))


def _with_arrays(source: Source, settings: Settings, variables: Mapping[str, Any]) -> Settings:
    """Only a name that the cell leaves undefined is looked for among the notebook's."""
    bound: dict[str, Any] = {}
    while True:
        problems = compiling.lower(source, compiling.options_of(settings)).problems
        places = (each.place for each in problems if each.source is source and each.is_error)
        lacking = {source.excerpt(place).partition(".")[0] for place in places}
        found = {
            name: variables[name]
            for name in sorted(lacking - bound.keys())
            if _holds_arrays(variables.get(name))
            and any(
                each.code == "undefined_name" and f"`{name}" in each.message for each in problems
            )
        }
        if not found:
            return settings
        bound |= found
        settings = settings._replace(tensors=tensors_of(bound))


def _holds_arrays(value: object) -> bool:
    if isinstance(value, Mapping):
        return bool(value) and all(map(_holds_arrays, value.values()))
    return hasattr(value, "__array__") and not isinstance(value, type)


def _show(source: Source, settings: Settings) -> None:
    if find_spec("pygraphviz"):
        display(pages.page_of([source], settings))  # type: ignore[no-untyped-call]
    else:
        print('to see the model here, install onnxc\'s extra "view"')


def _test(loaded: Loaded, settings: Settings) -> None:
    """In a process of their own, so that a backend's crash does not take the notebook with it."""
    with Worker(_TEST_SECONDS) as worker:
        for case in (each for block in loaded.tests for each in cases_of(loaded, block, settings)):
            verdict = test_runner.judge(case, RunSettings(worker=worker))
            print(verdict.line(case.title))
            if verdict.status == "failed":
                print(render_all(verdict.problems), file=sys.stderr)
