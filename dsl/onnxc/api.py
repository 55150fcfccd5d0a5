"""The Python API. docs/api.md is its manual."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from traceback import walk_stack
from typing import Any, TypeVar

import numpy
import onnx
from google.protobuf.message import DecodeError, Message

from onnxc import limits
from onnxc.diagnostics import NOWHERE, Problem, Refusal, refusal, refuse_errors
from onnxc.diagnostics.render import render
from onnxc.errors import CompileError, CompileWarning, Diagnostic, diagnostic_of, error_of
from onnxc.jobs import compiling, reading
from onnxc.jobs.compiling import Settings
from onnxc.source import Source
from onnxc.syntax.parser import parse
from onnxc.wire.encode import Piece, joined
from onnxc.wire.messages import encoded

__all__ = ["CompileError", "CompileWarning", "Diagnostic"]
__tracebackhide__ = True  # pytest then shows the diagnostic, and not these frames

T = TypeVar("T")
M = TypeVar("M", bound=Message)
Paths = Sequence[str | os.PathLike[str]]
_PRINTABLE = {
    onnx.ModelProto: "Model",
    onnx.GraphProto: "Graph",
    onnx.FunctionProto: "Function",
    onnx.NodeProto: "Node",
}


def compile(
    text: str,
    *,
    tensors: Mapping[str, Any] | None = None,
    include_dirs: Paths = (),
    allow_dirs: Paths = (),
) -> onnx.ModelProto:
    """Checks a text and gives its model. `tensors` binds arrays as named constants."""
    source = _source(text)
    return _guarded(source, lambda: _compile(source, tensors, _settings(include_dirs, allow_dirs)))


def compile_file(
    path: str | os.PathLike[str],
    *,
    tensors: Mapping[str, Any] | None = None,
    include_dirs: Paths = (),
    allow_dirs: Paths = (),
) -> onnx.ModelProto:
    """As `compile`; imports and weights are found beside the file."""
    source = _guarded(None, lambda: reading.read_source(os.fspath(path)))
    return _guarded(None, lambda: _compile(source, tensors, _settings(include_dirs, allow_dirs)))


def check(
    text_or_model: str | onnx.ModelProto, *, include_dirs: Paths = (), allow_dirs: Paths = ()
) -> list[Diagnostic]:
    """Every error and warning. Bad input never makes it raise."""
    if isinstance(text_or_model, onnx.ModelProto):
        from onnxc.jobs.checking import check_binary

        problems: Sequence[Problem] = check_binary(reading.Binary(encoded(text_or_model)))
    else:
        source = _source(text_or_model)
        lowered = compiling.lower(source, _settings(include_dirs, allow_dirs).options())
        problems = _in_callers_file(source, lowered.problems)
    return list(map(diagnostic_of, problems))


def to_text(proto: onnx.ModelProto | onnx.GraphProto | onnx.FunctionProto | onnx.NodeProto) -> str:
    """Lossless text, with every tensor that the proto holds written out."""
    from onnxc.jobs import printing
    from onnxc.lift.context import Lifting

    if type(proto) not in _PRINTABLE:
        raise TypeError(f"expected a model, graph, function or node, not {type(proto).__name__}")
    binary = reading.Binary(encoded(proto))
    text, problems = _guarded(
        None, lambda: printing.to_text(binary, Lifting(), _PRINTABLE[type(proto)])
    )
    _warn(None, problems)
    return text


def format_source(text: str) -> str:
    """The same text in the canonical layout, with its comments."""
    from onnxc.jobs import formatting

    source = _source(text)
    return _guarded(source, lambda: formatting.format_source(source))


def run(
    text_or_model: str | onnx.ModelProto,
    inputs: Mapping[str, Any] | None = None,
    *,
    backend: str = "onnxruntime",
    dims: Mapping[str, int] | None = None,
    seed: int = 0,
    custom_ops: Paths = (),
) -> dict[str, Any]:
    """The outputs by name. Inputs that are not given get seeded random data."""
    from onnxc.tools import loading, running

    given: Source | reading.Binary
    if isinstance(text_or_model, onnx.ModelProto):
        given, source = reading.Binary(encoded(text_or_model)), None
    else:
        given = source = _source(text_or_model)
    how = running.RunSettings(backend, dict(dims or {}), seed, _paths(custom_ops))
    loaded = _guarded(source, lambda: loading.load(given, Settings()))
    return _guarded(source, lambda: running.run(loaded, inputs or {}, how))


def parse_model(model_text: str) -> onnx.ModelProto:
    """As `onnx.parser.parse_model`: no type check, and no defaults."""
    return _as_written(model_text, "model", onnx.ModelProto)


def parse_graph(graph_text: str) -> onnx.GraphProto:
    """As `onnx.parser.parse_graph`."""
    return _as_written(graph_text, "graph", onnx.GraphProto)


def parse_function(function_text: str) -> onnx.FunctionProto:
    """As `onnx.parser.parse_function`."""
    return _as_written(function_text, "function", onnx.FunctionProto)


def parse_node(node_text: str) -> onnx.NodeProto:
    """As `onnx.parser.parse_node`."""
    return _as_written(node_text, "node", onnx.NodeProto)


def register_serializer() -> None:
    """Makes `onnx.load` and `onnx.save` use onnxc for .onnxtxt and .onnxtext files."""
    from onnxc.serializer import Serializer

    onnx.serialization.registry.register(Serializer())


def compile_source(source: Source) -> onnx.ModelProto:
    return _guarded(source, lambda: _compile(source, None, Settings()))


def load_model(text: str | bytes) -> onnx.ModelProto:
    """For `onnx.load`, which reads external data itself. Checks only a text with no versions."""
    model = parse_model(text)  # type: ignore[arg-type]
    if model.HasField("ir_version") and model.opset_import:
        return model
    source, options = _source(text), Settings().options()._replace(keeps_references=True)
    pieces = _guarded(None, lambda: compiling.compile_model(source, Settings(), options).pieces)
    return _message(onnx.ModelProto, pieces or [], source)


def _source(text: object) -> Source:
    if isinstance(text, bytes):  # as onnx.parser takes them
        return _guarded(None, lambda: reading.decode_source(text, "<string>")[0])
    if not isinstance(text, str):
        raise TypeError(f"expected the text of a model, not {type(text).__name__}")
    return Source(text)


def _paths(given: Paths) -> list[str]:
    """A lone string is one path, and not a path for each letter."""
    paths = [given] if isinstance(given, (str, os.PathLike)) else given
    return [os.fspath(each) for each in paths]


def _settings(include_dirs: Paths, allow_dirs: Paths) -> Settings:
    return Settings(True, _paths(include_dirs), _paths(allow_dirs))


def _compile(
    source: Source, tensors: Mapping[str, Any] | None, settings: Settings
) -> onnx.ModelProto:
    options = settings.options()
    if tensors:
        arrays = {
            name: onnx.numpy_helper.from_array(numpy.asarray(each), name)
            for name, each in tensors.items()
        }
        options = options._replace(
            tensors={name: each.SerializeToString() for name, each in arrays.items()}
        )
    lowered = compiling.compile_model(source, settings, options)
    _warn(
        source, [each for each in lowered.problems if each.code not in ("unused", "unknown_rank")]
    )
    return _message(onnx.ModelProto, lowered.pieces or [], source)


def _as_written(text: str, kind: str, message: type[M]) -> M:
    source = _source(text)

    def lower() -> M:
        with limits.room_to_work:
            file = parse(source, start="statements" if kind == "node" else "file")
        lowered = compiling.lower(
            file, Settings(checks=False).options()._replace(keeps_references=True), kind
        )
        refuse_errors(lowered.problems)
        if lowered.pieces is None:
            refuse_errors(
                [Problem("no_graph", NOWHERE, "there is no graph in this text", source=source)]
            )
        _warn(source, lowered.problems)
        return _message(message, lowered.pieces or [], source)

    return _guarded(source, lower)


def _message(message: type[M], pieces: Sequence[Piece], source: Source) -> M:
    if sum(map(len, pieces)) > limits.MODEL_BYTES:
        help = "compile it with the command line, which writes external data"
        raise refusal(
            "limit", source.name, "the model is over 2 GB, which a ModelProto cannot hold", help
        )
    try:
        return message.FromString(joined(pieces))
    except DecodeError:
        raise refusal("limit", source.name, "the model is nested too deeply for protobuf") from None


def _guarded(source: Source | None, job: Callable[[], T]) -> T:
    try:
        return job()
    except Refusal as refused:
        problems = refused.problems
    raise error_of(_in_callers_file(source, problems))


def _in_callers_file(source: Source | None, problems: Sequence[Problem]) -> Sequence[Problem]:
    if source is None or source.name != "<string>" or not problems:
        return problems
    from onnxc.fixtures.callers import placed_in_caller

    return placed_in_caller(source, problems)


def _warn(source: Source | None, problems: Sequence[Problem]) -> None:
    for problem in _in_callers_file(source, problems[: limits.SHOWN_DIAGNOSTICS]):
        warnings.warn(render(problem).rstrip(), CompileWarning, stacklevel=_depth_in_package())


def _depth_in_package() -> int:
    modules = (frame.f_globals.get("__name__") for frame, _ in walk_stack(sys._getframe()))
    return next((depth for depth, name in enumerate(modules) if name != __name__), 1)
