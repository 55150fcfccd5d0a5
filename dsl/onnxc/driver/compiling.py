"""Text to the IR, with all that it imports."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from onnxc.codec.encode import encoded
from onnxc.diagnostics import NOWHERE, Problem, Refusal, quoted, refusal, refuse_errors
from onnxc.driver.imports import Files
from onnxc.driver.reading import Binary
from onnxc.driver.settings import Settings
from onnxc.ir.graph import Graph, Header, Model
from onnxc.lower.state.options import Lowered, Options
from onnxc.source import Source
from onnxc.support import limits
from onnxc.syntax import ast
from onnxc.syntax.parser import parse
from onnxc.wire.encode import joined

if TYPE_CHECKING:
    from onnxc.driver.loaded import Loaded


class Loader(Files):
    """Compiles and converts each whole model that is imported, before its importer goes on."""

    def __init__(self, settings: Settings, buffers: Mapping[str, str]) -> None:
        super().__init__(settings, buffers)
        self._settings = settings._replace(
            checks=True, is_strict=False, defines={}, tensors={}, opset=None
        )
        self._open: list[str] = []
        self._outcomes: dict[tuple[object, ...], Model | Problem | list[Problem]] = {}

    def model(self, path: str, opsets: Mapping[str, int]) -> Model:
        """Once for each file, since the ways to reach it can double at each level of imports."""
        key = path, *opsets.items()
        if key not in self._outcomes:
            try:
                self._outcomes[key] = self._prepared(path, opsets)
            except Problem as problem:
                self._outcomes[key] = problem
            except Refusal as refused:
                self._outcomes[key] = [*{id(each): each for each in refused.problems}.values()]
        outcome = self._outcomes[key]
        if isinstance(outcome, Model):
            return outcome
        raise Refusal(outcome) if isinstance(outcome, list) else outcome

    def _prepared(self, path: str, opsets: Mapping[str, int]) -> Model:
        from onnxc.driver.importable import prepared

        if path in self._open:
            chain = " -> ".join(
                map(os.path.basename, [*self._open[self._open.index(path) :], path])
            )
            raise Problem("import_cycle", NOWHERE, f"these files import each other: {chain}")
        if len(self._open) >= limits.IMPORT_DEPTH:
            raise Problem(
                "limit", NOWHERE, f"imports are nested more than {limits.IMPORT_DEPTH} deep"
            )
        self._open.append(path)
        try:
            options = options_of(self._settings)._replace(loader=self)
            loaded = load(self.content(path), self._settings, options)
        finally:
            self._open.pop()
        self.used |= dict.fromkeys(loaded.files)
        return prepared(loaded, opsets)


def options_of(
    settings: Settings,
    buffers: Mapping[str, str] = {},
    models: Mapping[str, Source | Binary] = {},
) -> Options:
    """`buffers` are an editor's unsaved texts, and `models` are called with no import."""
    loader, paths = Loader(settings, buffers), {name: f"<{name}>" for name in models}
    for name, origin in models.items():
        loader.contents[paths[name]] = parse(origin) if isinstance(origin, Source) else origin
    return Options(
        settings.checks,
        loader,
        settings.allowed_folders,
        settings.allowed_codes,
        settings.include_folders,
        settings.defines,
        settings.tensors,
        models=paths,
        default_opset=settings.opset,
    )


def settings_for_each(origins: Sequence[Source | Binary], settings: Settings) -> list[Settings]:
    """Each model takes the defines that it has consts for. One that none has is an error."""
    if not settings.defines:
        return [settings] * len(origins)
    texts = {each: const_names(parse(each)) for each in origins if isinstance(each, Source)}
    if not texts:
        message = f"a binary model has no consts, so {quoted(min(settings.defines))} cannot be set"
        raise refusal("undefined_name", origins[0].name, message)
    unknown = set(settings.defines).difference(*texts.values())
    own = (unknown | texts[each] if isinstance(each, Source) else () for each in origins)
    return [with_defines_among(settings, names) for names in own]


def const_names(file: ast.File) -> set[str]:
    return {each.name.value for each in file.items if isinstance(each, ast.Const)}


def with_defines_among(settings: Settings, names: Collection[str]) -> Settings:
    return settings._replace(
        defines={key: each for key, each in settings.defines.items() if key in names}
    )


def lower(text: Source | ast.File, options: Options, kind: str = "model") -> Lowered:
    """Never raises on bad input."""
    from onnxc.lower.toplevel import model  # which a binary model does without

    with limits.room_to_work:
        return model.lower(parse(text) if isinstance(text, Source) else text, options, kind)


def compile_model(text: Source | ast.File, settings: Settings, options: Options) -> Lowered:
    """Raises `Refusal` unless there is a model; the problems that it gives are warnings."""
    lowered = lower(text, options)
    problems = settings.judged(lowered.problems)
    refuse_errors(problems)
    if lowered.result is None:
        from onnxc.lower.toplevel.model import no_graph

        problem = no_graph().found_in(text if isinstance(text, Source) else text.source)
        problem.help = "a library is not compiled by itself: import it from a file that has a graph"
        refuse_errors([problem])
    return _with_imports(lowered._replace(problems=problems), options)


def _with_imports(lowered: Lowered, options: Options) -> Lowered:
    imported = options.loader.used if isinstance(options.loader, Files) else ()
    return lowered._replace(data_files=[*dict.fromkeys((*imported, *lowered.data_files))])


def load(
    origin: Source | ast.File | Binary,
    settings: Settings,
    options: Options | None = None,
    needs_data: bool = True,
) -> Loaded:
    from onnxc.driver.loaded import load_binary

    if isinstance(origin, Binary):
        return load_binary(origin, settings, needs_data)
    lowered = compile_model(origin, settings, options or options_of(settings))
    return _loaded(origin if isinstance(origin, Source) else origin.source, lowered, settings)


def load_despite_errors(source: Source, settings: Settings, options: Options) -> Loaded:
    """As much of the model as could be lowered, to be looked at. `warnings` has the errors too."""
    lowered = _with_imports(lower(source, options), options)
    problems = settings.judged(lowered.problems)
    if any(each.is_error for each in problems):
        lowered = lowered._replace(hides_structure=False)  # it may not be encoded
    if not isinstance(lowered.result, Model):
        lowered = lowered._replace(result=Model(Graph(), Header()))
    return _loaded(source, lowered._replace(problems=problems), settings)


def _loaded(source: Source, lowered: Lowered, settings: Settings) -> Loaded:
    from onnxc.driver.loaded import Loaded

    result, is_checked = lowered.result, settings.checks
    if lowered.hides_structure or not isinstance(result, Model):
        from onnxc.codec.decode import Decoder

        with limits.room_to_work:
            result, is_checked = Decoder().model(joined(encoded(result or b""))), False
    loaded = Loaded(source, source, result)
    loaded.warnings, loaded.tests, loaded.files = (
        lowered.problems,
        lowered.tests,
        [*lowered.data_files],
    )
    loaded.is_checked, loaded.waived_codes = is_checked, {*settings.allowed_codes}
    if settings.checks:
        loaded.waived_codes = {*settings.allowed_codes, *lowered.waived_codes}
    return loaded
