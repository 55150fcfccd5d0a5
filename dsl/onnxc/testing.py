"""Assertions for tests of models. docs/testing.md is their manual."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from operator import index
from typing import Any, NoReturn

import numpy
import onnx

from onnxc import api, diffing
from onnxc.api.arguments import (
    AnyModel,
    Defines,
    guarded,
    loaded_of,
    message_of,
    origin_of,
    run_settings,
    settings_for,
    settings_of,
    source_of,
)
from onnxc.diagnostics import counted, listed, quoted
from onnxc.diagnostics.render import printable
from onnxc.diffing import containing, sameness
from onnxc.driver import compiling, patterns
from onnxc.driver.loaded import Loaded
from onnxc.driver.reading import Binary
from onnxc.driver.settings import Settings
from onnxc.ir.graph import Graph
from onnxc.ir.types import merged
from onnxc.lower.state.options import Options
from onnxc.running import arrays, comparing
from onnxc.running.inputs import feeds
from onnxc.source import Source
from onnxc.wire.messages import serialized

__all__ = [
    "assert_contains",
    "assert_equivalent",
    "assert_outputs",
    "assert_same_graph",
    "assert_same_model",
    "random_model",
]
__tracebackhide__ = True
_MOST_SHOWN = 5
_COMPILE_KEYWORDS = ("defines", "tensors", "opset", "allow", "check")


def assert_same_model(
    actual: AnyModel, expected: AnyModel, *, ignore_names: bool = False, defines: Defines = None
) -> None:
    """Every field must agree, but for how tensors are stored and the order of attributes."""
    first, second = (_proto(*each) for each in _with_settings([expected, actual], defines))
    if lines := _differences(first, second, ("expected", "actual"), ignore_names):
        raise AssertionError("\n".join(["the models differ", *lines]))


def assert_same_graph(
    actual: AnyModel,
    expected: AnyModel,
    *,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    defines: Defines = None,
) -> None:
    """The same dataflow, whatever the names, the order, the defaults and the kind of constant.

    In the expected text, `_` stands for any value, with all the nodes that compute it.
    """
    (wanted, settings), given = _with_settings([expected, actual], defines)
    has_holes = isinstance(wanted, Source) and patterns.has_holes(wanted.text)
    first = _decoded(wanted, settings, patterns.options_with_holes(settings) if has_holes else None)
    if lines := sameness.first_difference(first.model, _decoded(*given).model, (rtol, atol)):
        _fail(f"the graphs differ: {lines[0]}", *lines[1:])


def assert_contains(
    model: AnyModel, pattern: str, count: int | None = None, *, defines: Defines = None
) -> None:
    """That an expression such as `Relu(_ @ _)` occurs: at least once, or else `count` times."""
    if count is not None and index(count) < 0:
        raise ValueError(f"count cannot be {count}")
    loaded, source = _decoded(*_with_settings([model], defines)[0]), source_of(pattern)
    found, miss = guarded(source, lambda: containing.places_of(source, loaded))
    shown = quoted(" ".join(pattern.split()))
    if not found and count != 0:
        _fail(f"the model does not contain {shown}: {miss[0]}", *miss[1:])
    if count not in (None, len(found)):
        lines = (line for node in found[:_MOST_SHOWN] for line in containing.shown(node))
        _fail(f"the model contains {shown} {counted(len(found), 'time')}, not {count}", *lines)


def assert_equivalent(
    actual: AnyModel,
    expected: AnyModel,
    inputs: Mapping[str, Any] | None = None,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    dims: Mapping[str, int] | None = None,
    seed: int = 0,
    **options: Any,
) -> None:
    """The same outputs for the same inputs. Those that are not given get seeded random data."""
    compile_options, run_options = _divided(options)
    both = _with_settings([expected, actual], **compile_options)
    first, second = (loaded_of(*each) for each in both)
    _require_same_interface(first.model.graph, second.model.graph)
    how = run_settings(dims=dims, seed=seed, **run_options)
    question = comparing.question_of(first, second, how, _tolerances(rtol, atol))
    outcome = guarded(None, lambda: comparing.outcome_of(question, inputs or {}))
    where = f" {outcome.circumstances}" if outcome.circumstances else ""
    for name, difference in outcome.differences.items():
        fed = (
            f"  {each}: {arrays.type_text(value)} = {' '.join(arrays.shown(value, 12).split())}"
            for each, value in outcome.round.feeds.items()
        )
        lines = [
            f"the results differ: {question.actual.outputs[name]} {difference}",
            *([where.strip()] if where else []),
            *fed,
        ]
        _fail(*lines)
    if outcome.unproven:
        raise AssertionError(printable(outcome.lack_of_proof))


def assert_outputs(
    model: AnyModel,
    inputs: Mapping[str, Any],
    expected: Mapping[str, Any] | Sequence[Any],
    *,
    rtol: float | None = None,
    atol: float | None = None,
    **run_options: Any,
) -> None:
    """Runs a model as `onnxc.run` does, and compares the outputs that are named, or listed."""
    if not len(expected):
        raise ValueError("no output is expected, so nothing would be checked")
    outputs = api.run(model, inputs, **run_options)
    if not isinstance(expected, Mapping):
        if not isinstance(expected, (list, tuple)) or len(expected) != len(outputs):
            raise TypeError(f"expected a dict, or a list of the outputs {', '.join(outputs)}")
        expected = dict(zip(outputs, expected, strict=True))
    tolerances = _tolerances(rtol, atol)
    faults = []
    for name, value in expected.items():
        if name not in outputs:
            faults.append(f"there is no output {name!r}, only {', '.join(outputs)}")
        elif difference := arrays.mismatch(outputs[name], _like(outputs[name], value), tolerances):
            faults.append(f"{name} {difference}")
    if faults:
        loaded = loaded_of(*_with_settings([model], **_divided(run_options)[0])[0])
        if drawn := [
            each for each in feeds.required_inputs(loaded.model.graph) if each not in inputs
        ]:
            faults.append(f"random data stood for what was not given: {listed(map(quoted, drawn))}")
        raise AssertionError("\n".join(faults))


def random_model(
    seed: int, ops: Iterable[str] | None = None, opset: int = 21, nodes: int = 8
) -> onnx.ModelProto:
    """A valid model, the same for the same arguments. `ops` are the operators that it may have."""
    from onnxc.fuzzing import models

    return message_of(
        onnx.ModelProto, models.random_model(seed, ops, index(opset), index(nodes)), "<random>"
    )


def _tolerances(rtol: float | None, atol: float | None) -> dict[str, float]:
    return {name: value for name, value in (("rtol", rtol), ("atol", atol)) if value is not None}


def _fail(*lines: str) -> NoReturn:
    raise AssertionError("\n".join(map(printable, lines)))


def _divided(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords of `onnxc.run`: those for compiling, and the others."""
    own = {key: each for key, each in options.items() if key in _COMPILE_KEYWORDS}
    return own, {key: each for key, each in options.items() if key not in own}


def _with_settings(
    models: list[AnyModel], defines: Defines = None, **options: Any
) -> list[tuple[Source | Binary, Settings]]:
    origins, settings = list(map(origin_of, models)), settings_of(defines=defines, **options)
    return list(zip(origins, settings_for(origins, settings), strict=True))


def _decoded(origin: Source | Binary, settings: Settings, options: Options | None = None) -> Loaded:
    """A text must pass the checker, and counts only for its bytes. Weights stay in their files."""
    binary = (
        origin
        if isinstance(origin, Binary)
        else Binary(serialized(_proto(origin, settings, options)))
    )
    return guarded(None, lambda: compiling.load(binary, Settings()))


def _require_same_interface(expected: Graph, actual: Graph) -> None:
    inputs = feeds.required_inputs(expected), feeds.required_inputs(actual)
    for noun, pair in (("input", inputs), ("output", (expected.output_names, actual.output_names))):
        if len(pair[0]) != len(pair[1]):
            ours, theirs = (listed(map(quoted, each)) or "none" for each in pair)
            raise AssertionError(printable(f"the {noun}s differ: they are {theirs}, not {ours}"))
    wanted, found = feeds.input_types(expected), feeds.input_types(actual)
    for name, other in comparing.paired(*inputs).items():
        if merged(found[other], wanted[name]) is None:
            message = f"the inputs differ: {quoted(name)} is {found[other]}, not {wanted[name]}"
            raise AssertionError(printable(message))


def _proto(
    origin: Source | Binary, settings: Settings, options: Options | None = None
) -> onnx.ModelProto:
    if isinstance(origin, Binary) and origin.name == "<model>":
        return onnx.ModelProto.FromString(origin.data)
    model = loaded_of(origin, settings, options).model
    if options and options.has_holes:
        patterns.drop_casts_of_literals(model.graph)
    return guarded(origin, lambda: message_of(onnx.ModelProto, model, origin.name))


def _like(actual: Any, expected: Any) -> Any:
    """Python's own numbers and lists take the output's type, unless that would round them."""
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return list(map(_like, actual, expected))
    if not isinstance(actual, numpy.ndarray):
        return expected
    natural = numpy.asarray(expected)
    if natural.dtype == numpy.float64 and arrays.is_float(actual):  # as an oracle in NumPy gives
        with numpy.errstate(over="ignore"):
            return natural.astype(actual.dtype)
    if isinstance(expected, (numpy.ndarray, numpy.generic)) and natural.dtype.kind != "U":
        return natural
    if (natural.dtype.kind == "U") != (actual.dtype == object):
        return natural
    converted = natural.astype(actual.dtype)
    return converted if actual.dtype.kind not in "biu" or (converted == natural).all() else natural


def _differences(
    first: onnx.ModelProto, second: onnx.ModelProto, names: tuple[str, str], ignore_names: bool
) -> list[str]:
    binaries = (
        Binary(serialized(model), name) for model, name in zip((first, second), names, strict=True)
    )
    before, after = (diffing.load(each, Settings()) for each in binaries)
    return list(map(printable, diffing.differences(before, after, ignore_names)))
