"""Models in and out: loading, saving, transforming, printing and diffing."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Mapping
from typing import Any

import onnx

from onnxc.api.arguments import (
    AnyModel,
    Defines,
    Path,
    Paths,
    guarded,
    is_path,
    log_remarks,
    message_of,
    names_of,
    origin_of,
    rules_of,
    settings_for,
    settings_of,
    source_of,
    warn,
)
from onnxc.diagnostics.render import printable
from onnxc.driver import compiling, reading
from onnxc.driver.reading import Binary
from onnxc.driver.settings import PRECISIONS, Cuts, Precision, Settings, Transforms
from onnxc.source import Source
from onnxc.wire.messages import serialized

__tracebackhide__ = True  # pytest then shows the diagnostic, and not these frames

_PRINTABLE = {
    onnx.ModelProto: "Model",
    onnx.GraphProto: "Graph",
    onnx.FunctionProto: "Function",
    onnx.NodeProto: "Node",
}


def load(
    path: Path, *, defines: Defines = None, include_dirs: Paths = (), allow_dirs: Paths = ()
) -> onnx.ModelProto:
    """A binary model with its external data, or a source compiled."""
    is_text = isinstance(path, str) and "=>" in path
    origin = source_of(path) if is_text else guarded(None, lambda: reading.read(os.fspath(path)))
    return _transformed(
        origin,
        Transforms(),
        settings_of(defines=defines, include_dirs=include_dirs, allow_dirs=allow_dirs),
    )


def save(
    model: AnyModel, path: Path, *, external_data: bool = False, defines: Defines = None
) -> None:
    """Writes what the extension asks for, as the command line does."""
    from onnxc import convert

    origin, output = origin_of(model), os.fspath(path)
    if reading.extension_of(output) not in convert.EXTENSIONS:
        raise ValueError(f"the extension must be one of {' '.join(convert.EXTENSIONS)}")
    request = convert.Request(
        origin.name, output, convert.kind_of(output), keeps_data_apart=external_data
    )
    (settings,) = settings_for([origin], settings_of(defines=defines))
    product = guarded(origin, lambda: convert.convert(origin, request, settings))
    warn(origin, product.warnings)
    guarded(None, lambda: convert.write(product, request))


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
    shapes: Mapping[str, Iterable[int | str]] | None = None,
    precision: str | None = None,
    precision_io: bool = False,
    keep: Iterable[str] | None = None,
    strip: bool = False,
    defines: Defines = None,
) -> onnx.ModelProto:
    """A new model with the same results. Each keyword is a flag of the command line."""
    if optimize not in (0, 1, 2):
        raise ValueError(f"optimize is 0, 1 or 2, not {optimize!r}")
    cuts = Cuts(
        names_of(inputs),
        names_of(outputs),
        names_of(expose),
        dict(rename or {}),
        {name: operator.index(size) for name, size in (dims or {}).items()},
        {name: _shape(each) for name, each in (shapes or {}).items()},
    )
    wanted = Transforms(
        inline=inline,
        opset=opset,
        optimize=int(optimize),
        types=types,
        cuts=cuts,
        rules=rules_of(rewrite),
        precision=_precision(precision, precision_io, names_of(keep)),
        strip=strip,
    )
    return _transformed(origin_of(model), wanted, settings_of(defines=defines))


def _shape(sizes: Iterable[int | str]) -> tuple[int | str, ...]:
    if isinstance(sizes, str):
        raise TypeError(f"a shape is a list of numbers and names, not {sizes!r}")
    return tuple(each if isinstance(each, str) else operator.index(each) for each in sizes)


def _precision(name: str | None, converts_io: bool, kept: tuple[str, ...]) -> Precision | None:
    if name is None and (converts_io or kept):
        raise ValueError("precision_io and keep need a precision")
    if name not in (None, *PRECISIONS):
        raise ValueError(f"precision is one of {PRECISIONS}, not {name!r}")
    return Precision(name, converts_io, kept) if name else None


def _transformed(
    origin: Source | Binary, wanted: Transforms, settings: Settings
) -> onnx.ModelProto:
    from onnxc import convert

    loaded = guarded(origin, lambda: compiling.load(origin, settings))
    guarded(origin, lambda: convert.transform(loaded, wanted, settings))
    log_remarks(loaded)
    warn(origin, loaded.warnings)
    return guarded(origin, lambda: message_of(onnx.ModelProto, loaded.model, origin.name))


def diff(
    first: AnyModel, second: AnyModel, *, ignore_names: bool = False, defines: Defines = None
) -> str:
    """What `onnxc diff` prints, which is nothing if the two are the same."""
    from onnxc import diffing

    def loaded(origin: Source | Binary, settings: Settings) -> Any:
        return guarded(origin, lambda: diffing.load(origin, settings))

    origins = origin_of(first, "first"), origin_of(second, "second")
    old, new = map(loaded, origins, settings_for(origins, settings_of(defines=defines)))
    lines = guarded(None, lambda: diffing.differences(old, new, ignore_names, ignore_names))
    return "".join(f"{printable(line)}\n" for line in lines)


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
    from onnxc.decompile.driver import self_contained

    text, problems = guarded(None, lambda: self_contained(binary))
    warn(None, problems)
    return text


def format_source(text: str) -> str:
    """The same text in the canonical layout, with its comments."""
    from onnxc.driver import formatting

    source = source_of(text)
    return guarded(source, lambda: formatting.format_source(source))


def info(
    model: AnyModel,
    *,
    dims: Mapping[str, int] | None = None,
    depth: int | None = None,
    defines: Defines = None,
) -> dict[str, Any]:
    """What `onnxc info --modules --format json` prints."""
    from onnxc.modules import summary_with_modules

    origin, sizes = (
        origin_of(model),
        {name: operator.index(size) for name, size in (dims or {}).items()},
    )
    (settings,) = settings_for([origin], settings_of(defines=defines, allow=["external_data"]))
    loaded = guarded(origin, lambda: compiling.load(origin, settings, needs_data=False))
    return guarded(origin, lambda: summary_with_modules(loaded, sizes, depth))
