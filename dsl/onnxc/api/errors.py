"""Diagnostics as the Python API gives them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import onnx.parser

from onnxc.diagnostics import Problem
from onnxc.diagnostics.render import as_record, render, render_all


@dataclass(frozen=True)
class Diagnostic:
    """The fields of `onnxc check --format json`. `str()` draws it with its source line."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int
    severity: str
    code: str
    message: str
    help: str | None
    labels: list[dict[str, Any]] = field(compare=False)
    fix: dict[str, Any] | None = field(compare=False)
    _drawing: str = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self._drawing


class CompileError(onnx.parser.ParseError):
    """The input has errors. `diagnostics` lists them, with any warnings."""

    def __init__(self, message: str, diagnostics: Sequence[Diagnostic] = ()) -> None:
        super().__init__(message)
        self.diagnostics = list(diagnostics)


class CompileWarning(UserWarning):
    """Something that compiles or prints, but is probably not what was meant."""


for _public in (Diagnostic, CompileError, CompileWarning):
    _public.__module__ = "onnxc"


def diagnostic_of(problem: Problem) -> Diagnostic:
    return Diagnostic(**as_record(problem), _drawing=render(problem).rstrip())


def error_of(problems: Sequence[Problem]) -> CompileError:
    return CompileError(render_all(problems).rstrip(), list(map(diagnostic_of, problems)))
