"""What the functions of the Python API share: their arguments, errors and warnings."""

from __future__ import annotations

import operator
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from traceback import walk_stack
from typing import Any, TypeVar

import numpy
import onnx
from google.protobuf.message import DecodeError, Message

from onnxc.api.errors import CompileWarning, error_of
from onnxc.codec.encode import encoded
from onnxc.diagnostics import Problem, Refusal, file_warning, refusal
from onnxc.diagnostics.render import render
from onnxc.diagnostics.spelling import nearest
from onnxc.driver import compiling, reading
from onnxc.driver.loaded import Loaded
from onnxc.driver.reading import Binary
from onnxc.driver.settings import Settings, Transforms
from onnxc.ir.tensors import Tensor
from onnxc.lower.state.options import Options, Result
from onnxc.running.requests import RunSettings
from onnxc.source import Source
from onnxc.support import limits
from onnxc.tensors.dtypes import element_of
from onnxc.tensors.elements import BY_NUMBER
from onnxc.wire.encode import joined
from onnxc.wire.messages import serialized

__tracebackhide__ = True  # pytest then shows the diagnostic, and not these frames

T = TypeVar("T")
M = TypeVar("M", bound=Message)
Path = str | os.PathLike[str]
Paths = Sequence[Path]
Defines = Mapping[str, Any] | None
# A model, its text, or the path of either.
AnyModel = onnx.ModelProto | Path

# Fixtures have these on purpose.
_QUIET_CODES = ("unused", "unknown_rank")


def is_path(given: object) -> bool:
    return reading.is_file_name(given) if isinstance(given, str) else isinstance(given, os.PathLike)


def origin_of(given: AnyModel, name: str = "<model>") -> Source | Binary:
    if isinstance(given, onnx.ModelProto):
        return Binary(serialized(given), name)
    return (
        guarded(None, lambda: reading.read(os.fspath(given)))
        if is_path(given)
        else source_of(given)
    )


def source_of(text: object) -> Source:
    if isinstance(text, bytes):  # as onnx.parser takes them
        return guarded(None, lambda: reading.decode_source(text, "<string>")[0])
    if not isinstance(text, str):
        raise TypeError(f"expected the text of a model, not {type(text).__name__}")
    return Source(text)


def rules_of(given: str | os.PathLike[str] | None) -> tuple[str | Source, ...]:
    """A lone word is a module of the standard library."""
    if given is None:
        return ()
    is_named = is_path(given) or (isinstance(given, str) and given.isidentifier())
    return (os.fspath(given) if is_named else source_of(given),)


def log_remarks(loaded: Loaded) -> None:
    """It is a warning too if no rule at all has matched."""
    for line in loaded.all_remarks:
        import logging

        logging.getLogger("onnxc").info("%s", line)
    if not any(count for count, _ in loaded.rule_counts):
        lines = (line for _, line in loaded.rule_counts)
        loaded.warnings += [file_warning("transform", loaded.name, line) for line in lines]


def paths_of(given: Paths) -> list[str]:
    """A lone string is one path, and not a path for each letter."""
    paths = [given] if isinstance(given, (str, os.PathLike)) else given
    return [os.fspath(each) for each in paths]


def names_of(given: Iterable[str] | None) -> tuple[str, ...]:
    """A lone string is one name."""
    return (given,) if isinstance(given, str) else tuple(given or ())


def message_of(message: type[M], result: Result, name: str) -> M:
    with limits.room_to_work:
        pieces = encoded(result or b"")
    if sum(map(len, pieces)) > limits.MODEL_BYTES:
        help = "use the command line, which writes external data"
        raise refusal("limit", name, "the model is over 2 GB, which a ModelProto cannot hold", help)
    try:
        return message.FromString(joined(pieces))
    except DecodeError:
        raise refusal("limit", name, "the model is nested too deeply for protobuf") from None


def guarded(origin: Source | Binary | None, job: Callable[[], T]) -> T:
    try:
        return job()
    except Refusal as refused:
        problems = refused.problems
    raise error_of(in_callers_file(origin, problems))


def in_callers_file(
    origin: Source | Binary | None, problems: Sequence[Problem]
) -> Sequence[Problem]:
    if not isinstance(origin, Source) or origin.name != "<string>" or not problems:
        return problems
    from onnxc.fixtures.callers import placed_in_caller

    return placed_in_caller(origin, problems)


def warn(origin: Source | Binary | None, problems: Sequence[Problem]) -> None:
    shown = [each for each in problems if each.code not in _QUIET_CODES][: limits.SHOWN_DIAGNOSTICS]
    for problem in in_callers_file(origin, shown):
        warnings.warn(render(problem).rstrip(), CompileWarning, stacklevel=_depth_in_package())


def _depth_in_package() -> int:
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in walk_stack(sys._getframe()))
    return next((depth for depth, name in enumerate(modules) if not name.startswith("onnxc.")), 1)


def settings_for(origins: Sequence[Source | Binary], settings: Settings) -> list[Settings]:
    return guarded(None, lambda: compiling.settings_for_each(origins, settings))


def loaded_of(
    origin: Source | Binary, settings: Settings, options: Options | None = None
) -> Loaded:
    """A model that states another opset than the one asked for is converted."""
    from onnxc import convert

    if isinstance(origin, Binary):
        (settings,) = settings_for([origin], settings)
    loaded = guarded(origin, lambda: compiling.load(origin, settings, options))
    if settings.opset not in (None, loaded.model.opsets.get("", settings.opset)):
        guarded(
            origin, lambda: convert.transform(loaded, Transforms(opset=settings.opset), settings)
        )
    warn(origin, settings.judged(loaded.warnings))
    return loaded


def run_settings(
    backend: Any = "onnxruntime",
    dims: Mapping[str, int] | None = None,
    seed: int = 0,
    custom_ops: Paths = (),
    ort_optimize: str = "none",
    providers: Sequence[str] = (),
) -> RunSettings:
    """From the keywords of `onnxc.run`."""
    from onnxc.running import adapters, requests

    if ort_optimize not in requests.OPTIMIZATIONS:
        raise ValueError(f"ort_optimize is one of {', '.join(requests.OPTIMIZATIONS)}")
    if (providers or ort_optimize != "none") and backend not in (
        requests.ONNXRUNTIME,
        requests.BOTH,
    ):
        raise ValueError("ort_optimize and providers are for onnxruntime")
    if not requests.is_built_in(backend):
        try:
            adapters.load(backend)
        except requests.Failure as failure:
            raise ValueError(f"{failure.subject}: {failure.message}; {failure.help}") from None
    libraries = paths_of(custom_ops)
    return RunSettings(
        backend, dict(dims or {}), seed, libraries, ort_optimize, paths_of(providers)
    )


def settings_of(
    *,
    defines: Defines = None,
    tensors: Mapping[str, Any] | None = None,
    opset: int | None = None,
    allow: Iterable[str] = (),
    check: bool = True,
    include_dirs: Paths = (),
    allow_dirs: Paths = (),
) -> Settings:
    """From the keywords of `onnxc.compile`."""
    return Settings(
        True,
        paths_of(include_dirs),
        paths_of(allow_dirs),
        _codes(names_of(allow), check),
        defines={name: _static(value) for name, value in defines.items()} if defines else {},
        tensors=tensors_of(tensors) if tensors else {},
        opset=None if opset is None else operator.index(opset),
    )


def _codes(allowed: Sequence[str], check: bool) -> Sequence[str]:
    """To waive them all keeps what inference can fill in, which `parse_model` would not."""
    if check and not allowed:
        return ()
    from onnxc.driver.reference import code_manuals

    for code in (each for each in allowed if each not in code_manuals()):
        meant = nearest(code, code_manuals())
        raise ValueError(
            f"there is no code {code!r}" + (f"; did you mean {meant!r}?" if meant else "")
        )
    return allowed if check else list(code_manuals())


def tensors_of(given: Mapping[str, Any]) -> dict[str, Tensor | Mapping[str, Tensor]]:
    """A dict, or a list of dicts, is a tree."""
    return {
        name: dict(_leaves(each, "")) if _is_tree(each) else _tensor(each, name)
        for name, each in given.items()
    }


def _is_tree(value: object) -> bool:
    if isinstance(value, (list, tuple)):
        return any(isinstance(each, Mapping) for each in value)
    return isinstance(value, Mapping)


def _leaves(tree: Any, path: str) -> Iterator[tuple[str, Tensor]]:
    for key, each in tree.items() if isinstance(tree, Mapping) else enumerate(tree):
        if _is_tree(each):
            yield from _leaves(each, f"{path}{key}.")
        elif each is not None:  # as PyTorch has for a layer without a bias
            yield f"{path}{key}", _tensor(each, f"{path}{key}")


def _tensor(value: object, name: str) -> Tensor:
    from onnxc.analysis.arrays import tensor_of

    array = numpy.asarray(value)
    if array.dtype == object and not all(isinstance(each, (str, bytes)) for each in array.flat):
        raise TypeError(f"the tensor {name!r} is not an array of numbers or strings: {value!r:.60}")
    return tensor_of(array, name)


def _static(value: Any) -> Any:
    if isinstance(value, (numpy.ndarray, numpy.generic)):
        return value.tolist()
    if isinstance(value, (list, tuple, range)):
        return list(map(_static, value))
    if value is None or isinstance(value, (int, float, str)):
        return value
    is_type = isinstance(value, numpy.dtype) or (
        isinstance(value, type) and issubclass(value, (numpy.generic, int, float, str))
    )
    if not (is_type and (element := element_of(numpy.dtype(value)))):
        raise TypeError(
            f"a const is a number, a boolean, a string, a list, a dtype or None, not {value!r}"
        )
    return BY_NUMBER[element]
