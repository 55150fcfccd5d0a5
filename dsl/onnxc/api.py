"""The Python API. docs/api.md is its manual."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy
import onnx
from google.protobuf.message import Message

from onnxc import limits
from onnxc.calling import (
    AnyModel,
    Path,
    Paths,
    guarded,
    in_callers_file,
    is_path,
    loaded_to_run,
    message_of,
    names_of,
    origin_of,
    paths_of,
    rules_of,
    run_settings,
    source_of,
    tell_of_rules,
    warn,
)
from onnxc.diagnostics import NOWHERE, Problem, file_warning, refuse_errors
from onnxc.diagnostics.render import printable
from onnxc.driver import compiling, reading
from onnxc.driver.reading import Binary
from onnxc.driver.settings import Cuts, Settings, Transforms
from onnxc.errors import CompileError, CompileWarning, Diagnostic, diagnostic_of
from onnxc.source import Source
from onnxc.syntax.parser import parse
from onnxc.tensors.elements import BY_NUMBER
from onnxc.wire.messages import serialized

__all__ = ["CompileError", "CompileWarning", "Diagnostic"]
__tracebackhide__ = True  # pytest then shows the diagnostic, and not these frames

M = TypeVar("M", bound=Message)
_PRINTABLE = {
    onnx.ModelProto: "Model",
    onnx.GraphProto: "Graph",
    onnx.FunctionProto: "Function",
    onnx.NodeProto: "Node",
}


def compile(
    text: Path,
    *,
    tensors: Mapping[str, Any] | None = None,
    models: Mapping[str, AnyModel] | None = None,
    defines: Mapping[str, Any] | None = None,
    include_dirs: Paths = (),
    allow_dirs: Paths = (),
) -> onnx.ModelProto:
    """Checks a text and gives its model. `tensors` binds arrays by name, and `models` callees."""
    source = (
        guarded(None, lambda: reading.read_source(os.fspath(text)))
        if is_path(text)
        else source_of(text)
    )
    return _compile(source, _settings(include_dirs, allow_dirs, defines), tensors, models)


def compile_file(
    path: Path,
    *,
    tensors: Mapping[str, Any] | None = None,
    models: Mapping[str, AnyModel] | None = None,
    defines: Mapping[str, Any] | None = None,
    include_dirs: Paths = (),
    allow_dirs: Paths = (),
) -> onnx.ModelProto:
    """As `compile`; imports and weights are found beside the file."""
    source = guarded(None, lambda: reading.read_source(os.fspath(path)))
    return _compile(source, _settings(include_dirs, allow_dirs, defines), tensors, models)


def load(path: Path, *, include_dirs: Paths = (), allow_dirs: Paths = ()) -> onnx.ModelProto:
    """A binary model with its external data, or a source compiled."""
    is_text = isinstance(path, str) and "=>" in path
    origin = source_of(path) if is_text else guarded(None, lambda: reading.read(os.fspath(path)))
    return _transformed(origin, Transforms(), _settings(include_dirs, allow_dirs))


def save(model: AnyModel, path: Path, *, external_data: bool = False) -> None:
    """Writes what the extension asks for, as the command line does."""
    from onnxc.export import converting

    origin, output = origin_of(model), os.fspath(path)
    if reading.extension_of(output) not in converting.EXTENSIONS:
        raise ValueError(f"the extension must be one of {' '.join(converting.EXTENSIONS)}")
    request = converting.Request(
        origin.name, output, converting.kind_of(output), keeps_data_apart=external_data
    )
    product = guarded(origin, lambda: converting.convert(origin, request, Settings()))
    warn(origin, product.warnings)
    guarded(None, lambda: converting.write(product, request))


def transform(
    model: AnyModel,
    *,
    opset: int | None = None,
    inline: bool = False,
    optimize: int = 0,
    rewrite: str | os.PathLike[str] | None = None,
    types: bool = False,
    inputs: Iterable[str] | None = None,
    outputs: Iterable[str] | None = None,
    expose: Iterable[str] | None = None,
    rename: Mapping[str, str] | None = None,
    dims: Mapping[str, int] | None = None,
) -> onnx.ModelProto:
    """A new model with the same results. Each keyword is a flag of the command line."""
    if optimize not in (0, 1, 2):
        raise ValueError(f"optimize is 0, 1 or 2, not {optimize!r}")
    wanted = Transforms(inline=inline, opset=opset, optimize=int(optimize), types=types)
    sizes = {name: operator.index(size) for name, size in (dims or {}).items()}
    cuts = Cuts(names_of(inputs), names_of(outputs), names_of(expose), dict(rename or {}), sizes)
    return _transformed(
        origin_of(model), wanted._replace(cuts=cuts, rules=rules_of(rewrite)), Settings()
    )


def diff(first: AnyModel, second: AnyModel, *, ignore_names: bool = False) -> str:
    """What `onnxc diff` prints, which is nothing if the two are the same."""
    from onnxc.export import diffing

    def loaded(given: AnyModel, name: str) -> Any:
        origin = origin_of(given, name)
        return guarded(origin, lambda: diffing.load(origin, Settings()))

    pair = loaded(first, "first"), loaded(second, "second")
    lines = guarded(None, lambda: diffing.differences(*pair, ignore_names, ignore_names))
    return "".join(f"{printable(line)}\n" for line in lines)


def check(
    text_or_model: AnyModel, *, include_dirs: Paths = (), allow_dirs: Paths = ()
) -> list[Diagnostic]:
    """Every error and warning. Bad input never makes it raise."""
    settings = _settings(include_dirs, allow_dirs)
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
    return list(map(diagnostic_of, in_callers_file(origin, problems)))


def to_text(
    proto: AnyModel | onnx.GraphProto | onnx.FunctionProto | onnx.NodeProto,
    *,
    readable: bool = False,
) -> str:
    """Text with every tensor written out: lossless, or for a model as a person would write it."""
    from onnxc.driver import printing
    from onnxc.lift.context import Lifting

    if isinstance(proto, (str, os.PathLike)) and is_path(proto):
        proto = load(proto)
    if type(proto) not in _PRINTABLE:
        raise TypeError(f"expected a model, graph, function or node, not {type(proto).__name__}")
    binary = reading.Binary(serialized(proto))
    if readable:
        if type(proto) is not onnx.ModelProto:
            raise TypeError(f"only a model has a readable form, not a {type(proto).__name__}")
        return _readable_text(binary)
    text, problems = guarded(
        None, lambda: printing.to_text(binary, Lifting(), _PRINTABLE[type(proto)])
    )
    warn(None, problems)
    return text


def _readable_text(binary: Binary) -> str:
    from onnxc.export.readable import self_contained

    text, problems = guarded(None, lambda: self_contained(binary))
    warn(None, problems)
    return text


def format_source(text: str) -> str:
    """The same text in the canonical layout, with its comments."""
    from onnxc.driver import formatting

    source = source_of(text)
    return guarded(source, lambda: formatting.format_source(source))


def run(
    text_or_model: AnyModel,
    inputs: Mapping[str, Any] | None = None,
    *,
    backend: Any = "onnxruntime",
    dims: Mapping[str, int] | None = None,
    seed: int = 0,
    custom_ops: Paths = (),
    trace: bool = False,
    ort_optimize: str = "none",
    providers: Sequence[str] = (),
) -> dict[str, Any]:
    """The outputs by name, or with `trace` every value. Inputs that are not given are random."""
    from onnxc.running import runs, tracing

    how = run_settings(backend, dims, seed, custom_ops, ort_optimize, providers)
    origin, job = origin_of(text_or_model), tracing.all_values if trace else runs.run
    loaded, given = loaded_to_run(origin), inputs or {}
    return guarded(
        origin, lambda: runs.at_working_sizes(loaded, given, how, partial(job, loaded, given))[0]
    )


def shrink(
    model: AnyModel,
    check: Callable[[onnx.ModelProto], object] | None = None,
    inputs: Mapping[str, Any] | None = None,
    *,
    backend: Any = "onnxruntime",
    dims: Mapping[str, int] | None = None,
    seed: int = 0,
    custom_ops: Paths = (),
    timeout: float = 60,
) -> onnx.ModelProto:
    """The smallest model found for which `check` is true; with none, that `backend` gets wrong."""
    from onnxc.running.isolation import Worker
    from onnxc.running.requests import RunSettings
    from onnxc.running.shrinking import faults, specimens
    from onnxc.running.shrinking.search import Search

    origin = origin_of(model)
    loaded = loaded_to_run(origin)

    def smallest(how: RunSettings) -> bytes:
        start = specimens.first(loaded, inputs or {}, how)
        search = Search(
            *(
                (start, faults.of_function(start, check))
                if check
                else faults.of_backend(start, inputs or {}, how, {})
            )
        )
        try:
            search.run()
        except KeyboardInterrupt:
            warn(None, [file_warning("run", origin.name, "interrupted; this is the best so far")])
        return search.best.data

    with Worker(timeout, is_quiet=True) as worker:
        how = RunSettings(backend, dict(dims or {}), seed, paths_of(custom_ops), worker=worker)
        return onnx.ModelProto.FromString(guarded(origin, lambda: smallest(how)))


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
    return _compile(source, Settings(), None, None)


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


def _settings(
    include_dirs: Paths, allow_dirs: Paths, defines: Mapping[str, Any] | None = None
) -> Settings:
    consts = {name: _static(value) for name, value in (defines or {}).items()}
    return Settings(True, paths_of(include_dirs), paths_of(allow_dirs), defines=consts)


def _static(value: Any) -> Any:
    if isinstance(value, (numpy.ndarray, numpy.generic)):
        return value.tolist()
    if isinstance(value, (list, tuple, range)):
        return list(map(_static, value))
    if isinstance(value, (int, float, str)):
        return value
    if not isinstance(value, (type, numpy.dtype)):
        raise TypeError(
            f"a const is a number, a boolean, a string, a list or a dtype, not {value!r}"
        )
    return BY_NUMBER[onnx.helper.np_dtype_to_tensor_dtype(numpy.dtype(value))]


def _compile(
    source: Source,
    settings: Settings,
    tensors: Mapping[str, Any] | None,
    models: Mapping[str, AnyModel] | None,
) -> onnx.ModelProto:
    origins = {name: origin_of(each, f"<{name}>") for name, each in (models or {}).items()}
    options = compiling.options_of(settings, models=origins)
    if tensors:
        from onnxc.passes.arrays import tensor_of

        bound = {name: tensor_of(numpy.asarray(each), name) for name, each in tensors.items()}
        options = options._replace(tensors=bound)
    lowered = guarded(source, lambda: compiling.compile_model(source, settings, options))
    warn(source, lowered.problems)
    return guarded(source, lambda: message_of(onnx.ModelProto, lowered.result, source.name))


def _transformed(
    origin: Source | Binary, wanted: Transforms, settings: Settings
) -> onnx.ModelProto:
    from onnxc.driver import transforming

    loaded = guarded(origin, lambda: compiling.load(origin, settings))
    guarded(origin, lambda: transforming.transform(loaded, wanted))
    tell_of_rules(loaded)
    warn(origin, loaded.warnings)
    return guarded(origin, lambda: message_of(onnx.ModelProto, loaded.model, origin.name))


def _as_written(text: str | Source, kind: str, message: type[M], verifies: bool = False) -> M:
    source = text if isinstance(text, Source) else source_of(text)
    options = compiling.options_of(Settings(checks=False))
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
