"""Text to an encoded model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from onnxc import limits
from onnxc.diagnostics import Problem, refuse_errors
from onnxc.jobs.imports import FileLoader
from onnxc.lower import model
from onnxc.lower.options import Lowered, Options
from onnxc.records import NamedTuple
from onnxc.source import Source
from onnxc.syntax import ast
from onnxc.syntax.parser import parse


class Settings(NamedTuple):
    """What the command line can say of any compilation."""

    checks: bool = True
    include_folders: Sequence[str] = ()
    allowed_folders: Sequence[str] = ()
    allowed_codes: Sequence[str] = ()
    is_strict: bool = False

    def options(self, buffers: Mapping[str, str] | None = None) -> Options:
        loader = FileLoader(self.include_folders, self.allowed_folders, buffers or {})
        return Options(self.checks, loader, self.allowed_folders)

    def judged(self, problems: Sequence[Problem]) -> list[Problem]:
        """Without the allowed warnings, and with the others as errors if that is asked for."""
        kept = [each for each in problems if each.is_error or each.code not in self.allowed_codes]
        for problem in kept if self.is_strict else ():
            problem.severity = "error"
        return kept


def lower(text: Source | ast.File, options: Options, kind: str = "model") -> Lowered:
    """Never raises on bad input."""
    with limits.room_to_work:
        return model.lower(parse(text) if isinstance(text, Source) else text, options, kind)


def compile_model(text: Source | ast.File, settings: Settings, options: Options) -> Lowered:
    """Raises `Refusal` unless there is a model; the problems that it gives are warnings."""
    lowered = lower(text, options)
    problems = settings.judged(lowered.problems)
    refuse_errors(problems)
    if lowered.pieces is None:
        problem = model.no_graph().found_in(text if isinstance(text, Source) else text.source)
        problem.help = "a library is not compiled by itself: import it from a file that has a graph"
        refuse_errors([problem])
    return lowered._replace(problems=problems)


def files_used(lowered: Lowered, options: Options) -> list[str]:
    """All that the model was made from, besides its source."""
    imported = options.loader.used if isinstance(options.loader, FileLoader) else ()
    return [*dict.fromkeys((*imported, *lowered.data_files))]
