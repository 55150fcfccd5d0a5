"""Text to protos: `compile`, `check`, and the drop-ins for `onnx.parser`."""

from __future__ import annotations

import os
import pathlib
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import onnx
from google.protobuf.message import Message

from onnxc.api.arguments import (
    AnyModel,
    Defines,
    Path,
    Paths,
    guarded,
    in_callers_file,
    is_path,
    loaded_of,
    message_of,
    origin_of,
    settings_of,
    source_of,
    warn,
)
from onnxc.api.errors import CompileError, Diagnostic, diagnostic_of
from onnxc.diagnostics import NOWHERE, Problem, refuse_errors
from onnxc.driver import compiling, reading
from onnxc.driver.settings import Settings
from onnxc.lower.state.options import Result
from onnxc.source import Source
from onnxc.support import limits
from onnxc.syntax.parser import parse

__tracebackhide__ = True  # pytest then shows the diagnostic, and not these frames

M = TypeVar("M", bound=Message)


def compile(
    text: Path,
    *,
    tensors: Mapping[str, Any] | None = None,
    models: Mapping[str, AnyModel] | None = None,
    defines: Defines = None,
    opset: int | None = None,
    allow: Iterable[str] = (),
    check: bool = True,
    include_dirs: Paths = (),
    allow_dirs: Paths = (),
) -> onnx.ModelProto:
    """Checks a text and gives its model. `tensors` binds arrays by name, and `models` callees."""
    source = (
        guarded(None, lambda: reading.read_source(os.fspath(text)))
        if is_path(text)
        else source_of(text)
    )
    settings = settings_of(
        defines=defines,
        tensors=tensors,
        opset=opset,
        allow=allow,
        check=check,
        include_dirs=include_dirs,
        allow_dirs=allow_dirs,
    )
    return _compile(source, settings, models)


def compile_file(path: Path, **keywords: Any) -> onnx.ModelProto:
    """As `compile`, with its keywords; imports and weights are found beside the file."""
    return compile(pathlib.Path(path), **keywords)


def check(
    text_or_model: AnyModel,
    *,
    tensors: Mapping[str, Any] | None = None,
    defines: Defines = None,
    opset: int | None = None,
    allow: Iterable[str] = (),
    include_dirs: Paths = (),
    allow_dirs: Paths = (),
) -> list[Diagnostic]:
    """Every error and warning. Bad input never makes it raise."""
    settings = settings_of(
        defines=defines,
        tensors=tensors,
        opset=opset,
        allow=allow,
        include_dirs=include_dirs,
        allow_dirs=allow_dirs,
    )
    try:
        origin = origin_of(text_or_model)
    except CompileError as unreadable:
        return unreadable.diagnostics
    if isinstance(origin, Source):
        problems = compiling.lower(origin, compiling.options_of(settings)).problems
    else:
        from onnxc.driver.loaded import check_binary

        # A proto does not know which folder its external data is in.
        problems = check_binary(
            origin if is_path(text_or_model) else origin._replace(folder=""), settings
        )
    return list(map(diagnostic_of, in_callers_file(origin, settings.judged(problems))))


def parse_model(model_text: str, *, defines: Defines = None) -> onnx.ModelProto:
    """As `onnx.parser.parse_model`: no type check, and no defaults."""
    return _as_written(model_text, "model", onnx.ModelProto, defines)


def parse_graph(graph_text: str, *, defines: Defines = None) -> onnx.GraphProto:
    """As `onnx.parser.parse_graph`."""
    return _as_written(graph_text, "graph", onnx.GraphProto, defines)


def parse_function(function_text: str, *, defines: Defines = None) -> onnx.FunctionProto:
    """As `onnx.parser.parse_function`."""
    return _as_written(function_text, "function", onnx.FunctionProto, defines)


def parse_node(node_text: str) -> onnx.NodeProto:
    """As `onnx.parser.parse_node`."""
    return _as_written(node_text, "node", onnx.NodeProto)


def load_model(text: str | bytes, path: str | None) -> onnx.ModelProto:
    """For `onnx.load`, which reads external data itself. Checks only a text with no versions."""
    source = source_of(text)
    source = Source(source.text, path, os.path.dirname(path) or ".") if path else source
    model = _as_written(source, "model", onnx.ModelProto, verifies=bool(path))
    if model.HasField("ir_version") and model.opset_import:
        return model
    options = compiling.options_of(Settings())._replace(keeps_references=True)
    lowered = guarded(None, lambda: compiling.compile_model(source, Settings(), options))
    warn(None, lowered.problems)
    return guarded(None, lambda: message_of(onnx.ModelProto, lowered.result, source.name))


def _compile(
    source: Source, settings: Settings, models: Mapping[str, AnyModel] | None
) -> onnx.ModelProto:
    origins = {name: origin_of(each, f"<{name}>") for name, each in (models or {}).items()}
    options = compiling.options_of(settings, models=origins)
    result: Result
    if settings.opset is None:
        lowered = guarded(source, lambda: compiling.compile_model(source, settings, options))
        warn(source, lowered.problems)
        result = lowered.result
    else:
        result = loaded_of(source, settings, options).model
    return guarded(source, lambda: message_of(onnx.ModelProto, result, source.name))


def _as_written(
    text: str | Source, kind: str, message: type[M], defines: Defines = None, verifies: bool = False
) -> M:
    source = text if isinstance(text, Source) else source_of(text)
    options = compiling.options_of(settings_of(defines=defines)._replace(checks=False))
    options = options._replace(keeps_references=True, verifies_references=verifies)

    def lower() -> M:
        with limits.room_to_work:
            file = parse(source, start="statements" if kind == "node" else "file")
        lowered = compiling.lower(file, options, kind)
        refuse_errors(lowered.problems)
        if lowered.result is None:
            refuse_errors(
                [Problem("no_graph", NOWHERE, "there is no graph in this text", source=source)]
            )
        warn(source, lowered.problems)
        return message_of(message, lowered.result, source.name)

    return guarded(source, lower)
