"""Hands an encoded model to onnxruntime, to the reference evaluator, or to a user's backend."""

from __future__ import annotations

import copy
import os
import re
import runpy
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, reduce
from importlib import import_module
from typing import Any

import numpy

from onnxc.diagnostics import counted, listed, quoted
from onnxc.running.requests import (
    EXTENSIONS,
    ONNXRUNTIME,
    OPTIMIZATIONS,
    REFERENCE,
    Failure,
    FailureKind,
    Reply,
    Request,
    is_built_in,
)

# onnx's own `BackendIsNotSupposedToImplementIt` is a `SkipTest`.
_UNSUPPORTED_ERRORS = {"NotImplementedError", "NotImplemented", "SkipTest"}
# Words are trusted only while a model is being prepared: later, they may be about a bug.
_UNSUPPORTED_WORDS = re.compile(
    r"not (yet )?(implemented|supported)|unimplemented|unsupported|no kernel|no conversion rule"
    r"|only \*guarantees\* support",
    re.IGNORECASE,
)
# What Python raises for a mistake in a program, whatever the words are.
_BUGS = (
    *(TypeError, AttributeError, NameError, KeyError, ImportError, SyntaxError),
    *(RecursionError, ZeroDivisionError, StopIteration, MemoryError, OSError),
)
_PYTHONS_OWN_WORDS = re.compile(r"(list|tuple|string) (assignment )?index out of|values to unpack")
Run = Callable[[dict[str, Any]], list[Any]]
_UNREGISTERED = re.compile(r"([\w.]*):(\w+)\(-?\d+\) is not a registered")


def execute(request: Request) -> Iterator[Reply]:
    """A reply for each of the request's feeds."""
    built_in = {ONNXRUNTIME: _in_onnxruntime, REFERENCE: _in_reference}
    prepare = built_in[request.backend] if is_built_in(request.backend) else _in_users_backend
    try:
        run = prepare(request)
    except Failure as failure:
        yield from [failure] * len(request.feeds)
        return
    for feeds in request.feeds:
        try:
            yield run(feeds)
        except Failure as failure:
            yield failure


def load(backend: Any) -> None:
    """Does the imports that `execute` will need. Raises `Failure`."""
    if backend in (ONNXRUNTIME, REFERENCE):
        import_module("onnx.reference" if backend == REFERENCE else "onnxc.support.runtime")
    else:
        import_module("onnx")
        _resolved(backend)


def _kind_of(error: BaseException, is_preparing: bool) -> FailureKind:
    classes = {each.__name__ for each in type(error).__mro__}
    if classes & _UNSUPPORTED_ERRORS or (is_preparing and _UNSUPPORTED_WORDS.search(str(error))):
        return "unsupported"
    return "error"


def _in_onnxruntime(request: Request) -> Run:
    from onnxc.support import runtime

    options, providers = _options(request), _providers(request)
    with _onnxruntime_errors(is_preparing=True):
        session = runtime.session_of(request.model, options, providers, request.is_temporary)
    session.disable_fallback()  # or a provider's failure would be hidden by a run on the CPU
    # onnxruntime only warns of a provider that it cannot start.
    if missing := [each for each in providers if each not in session.get_providers()]:
        raise Failure("setup", f"the provider {quoted(missing[0])} did not start", ONNXRUNTIME)

    def run(feeds: dict[str, Any]) -> list[Any]:
        with _onnxruntime_errors(is_preparing=False):
            results = list(runtime.run(session, request.wanted, feeds))
        if request.profile_prefix and feeds is request.feeds[-1]:
            session.end_profiling()
        return results

    return run


@contextmanager
def _onnxruntime_errors(is_preparing: bool) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # onnxruntime's errors share no other base
        if unknown := _UNREGISTERED.search(str(error)):
            raise Failure("unloaded", str(error), unknown[2]) from None
        raise Failure(_kind_of(error, is_preparing), str(error)) from None


def _options(request: Request) -> Any:
    import onnxruntime

    from onnxc.support.runtime import quiet_options

    options = quiet_options()
    level = OPTIMIZATIONS[request.optimization]
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    if request.profile_prefix:
        options.enable_profiling, options.profile_file_prefix = True, request.profile_prefix
    for library in request.custom_ops:
        _register(options, library)
    return options


def _providers(request: Request) -> list[str]:
    """`CUDA` is short for `CUDAExecutionProvider`. onnxruntime would only warn of a missing one."""
    import onnxruntime

    def short(name: str) -> str:
        return name.lower().removesuffix("executionprovider")

    available = {short(each): each for each in onnxruntime.get_available_providers()}
    for name in request.providers:
        if short(name) not in available:
            message = f"the installed onnxruntime has no provider {quoted(name)}"
            raise Failure("setup", message, ONNXRUNTIME, f"it has {listed(available.values())}")
    return [available[short(name)] for name in request.providers or ["cpu"]]


def _register(options: Any, library: str) -> None:
    is_python = library.lower().endswith(".py")
    path = os.path.abspath(library)
    if is_python or library == EXTENSIONS:
        try:
            import onnxruntime_extensions
        except ImportError:
            help = 'install the extra "custom-ops", or onnxruntime-extensions itself'
            message = "onnxruntime-extensions is not installed"
            raise Failure("setup", message, library, help, "missing_tool") from None
        path = onnxruntime_extensions.get_library_path()
    try:
        if is_python:
            _globals_of(os.path.realpath(library))
        options.register_custom_ops_library(path)
    except Exception as error:  # the user's own program may raise anything
        raise Failure("setup", f"cannot load these custom operators: {error}", library) from None


@cache
def _globals_of(path: str) -> dict[str, Any]:
    return runpy.run_path(path)


def _in_reference(request: Request) -> Run:
    from onnx.reference import ReferenceEvaluator

    with _reference_errors():
        evaluator = ReferenceEvaluator(request.model)

    def run(feeds: dict[str, Any]) -> list[Any]:
        with _reference_errors():
            values = evaluator.run(request.wanted, _copied(feeds))
        return [numpy.asarray(each) if isinstance(each, numpy.generic) else each for each in values]

    return run


@contextmanager
def _reference_errors() -> Iterator[None]:
    from onnx import NodeProto

    try:
        with numpy.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:  # each operator raises what NumPy does
        frames = (frame.f_locals for frame, _ in traceback.walk_tb(error.__traceback__))
        found = [getattr(each.get("self"), "onnx_node", each.get("node")) for each in frames]
        outputs = next((each.output for each in reversed(found) if isinstance(each, NodeProto)), ())
        reason = str(error.__cause__ or error).partition(", available")[0]
        # Some operators' missing versions are plain RuntimeErrors.
        is_missing = reason.startswith("No implementation for operator")
        kind = "unsupported" if is_missing else _kind_of(error, False)
        raise Failure(kind, reason, next(filter(None, outputs), "")) from None


def _copied(feeds: dict[str, Any]) -> dict[str, Any]:
    """A backend may write to its inputs."""
    return {name: copy.deepcopy(each) for name, each in feeds.items()}


def _in_users_backend(request: Request) -> Run:
    """It gets its inputs by position."""
    import onnx

    backend, given = _resolved(request.backend), request.model
    model = onnx.load(given) if isinstance(given, str) else onnx.ModelProto.FromString(given)
    outputs = copy.deepcopy(list(model.graph.output))
    with _users_errors(is_preparing=True):
        if hasattr(backend, "is_compatible") and not backend.is_compatible(model):
            raise NotImplementedError("its is_compatible says no")
        prepared = backend.prepare(model)

    def run(feeds: dict[str, Any]) -> list[Any]:
        with _users_errors(is_preparing=False):
            results = prepared.run(list(_copied(feeds).values()))
        try:
            return _wanted_of(results, outputs, request.wanted)
        except (TypeError, KeyError, ValueError) as error:
            raise Failure("bug", f"its results are not the model's outputs: {error}") from None

    return run


@contextmanager
def _users_errors(is_preparing: bool) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the user's own program may raise anything
        message = f"{type(error).__name__}: {error}".removesuffix(": ")
        is_bug = _kind_of(error, False) == "error" and (
            isinstance(error, _BUGS) or _PYTHONS_OWN_WORDS.search(message)
        )
        raise Failure("bug" if is_bug else _kind_of(error, is_preparing), message) from None


def _wanted_of(results: Any, outputs: list[Any], wanted: list[str]) -> list[Any]:
    """Backends give a sequence, a mapping by name, or a lone array."""
    if isinstance(results, Mapping):
        results = [results[each.name] for each in outputs]
    elif isinstance(results, (numpy.ndarray, numpy.generic)):
        results = [results]
    if len(results) != len(outputs):
        raise Failure("bug", f"it gave {counted(len(results), 'output')}, not {len(outputs)}")
    by_name = {
        output.name: numpy.array(value) if output.type.HasField("tensor_type") else value
        for output, value in zip(outputs, results, strict=True)
    }
    return [by_name[name] for name in wanted]


def _resolved(backend: Any) -> Any:
    """What has `prepare`: a module, a class or an object."""
    name = backend if isinstance(backend, str) else repr(backend)
    try:
        found = _named(backend, os.getcwd()) if isinstance(backend, str) else _instance(backend)
    except Exception as error:  # importing runs the user's own program
        help = "a backend is onnxruntime, reference, both, or MODULE[:NAME]"
        if isinstance(error, ImportError):
            help = f"it was looked for by {sys.executable}, which must have it installed; {help}"
        message = f"cannot load this backend: {type(error).__name__}: {error}"
        raise Failure("setup", message, name, help) from None
    if not callable(getattr(found, "prepare", None)):
        help = "name the class or object that has it, as MODULE:NAME"
        raise Failure("setup", "this backend has no `prepare`", name, help)
    return found


@cache
def _named(spec: str, folder: str) -> Any:
    """The current folder is searched too, as `python -m` would."""
    module, colon, path = spec.rpartition(":")
    if not colon or spec.endswith(".py"):  # a colon may also follow a drive's letter
        module, path = spec, ""
    if module.endswith(".py") and os.path.isfile(module):
        folder, module = os.path.split(os.path.abspath(module.removesuffix(".py")))
    if folder not in sys.path:
        sys.path.insert(0, folder)
    return _instance(reduce(getattr, filter(None, path.split(".")), import_module(module)))


def _instance(backend: Any) -> Any:
    """onnx's `prepare` is a class method; a class with an ordinary one is instantiated."""
    from inspect import getattr_static, isfunction

    if isinstance(backend, type) and isfunction(getattr_static(backend, "prepare", None)):
        return backend()
    return backend
