"""Assertions for tests of models. docs/testing.md is their manual."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy
import onnx

from onnxc import api
from onnxc.calling import AnyModel, guarded, is_path, origin_of
from onnxc.diagnostics import Problem, listed, quoted
from onnxc.diagnostics.render import printable
from onnxc.driver import compiling
from onnxc.driver.loaded import Loaded
from onnxc.driver.reading import Binary
from onnxc.driver.settings import Settings
from onnxc.errors import error_of
from onnxc.export import diffing
from onnxc.export.diffing import sameness
from onnxc.ir.graph import Graph, Model
from onnxc.ir.types import merged
from onnxc.running import arrays, feeds
from onnxc.source import Source
from onnxc.wire.messages import serialized

__all__ = ["assert_equivalent", "assert_outputs", "assert_same_graph", "assert_same_model"]
__tracebackhide__ = True

# For symbolic sizes, in turn. At a size of 1, a Softmax or a Transpose could do anything.
_SIZES = (2, 3, 4, 5)


def assert_same_model(actual: AnyModel, expected: AnyModel, *, ignore_names: bool = False) -> None:
    """Every field must agree, but for how tensors are stored and the order of attributes."""
    first, second = (_proto(each) for each in (expected, actual))
    if lines := _differences(first, second, ("expected", "actual"), ignore_names):
        raise AssertionError("\n".join(["the models differ", *lines]))


def assert_same_graph(
    actual: AnyModel, expected: AnyModel, *, rtol: float = 1e-5, atol: float = 1e-8
) -> None:
    """The same dataflow, whatever the names, the order, the defaults and the kind of constant."""
    first, second = (_loaded(each).model for each in (expected, actual))
    if lines := sameness.first_difference(first, second, (rtol, atol)):
        lines[0] = f"the graphs differ: {lines[0]}"
        raise AssertionError("\n".join(map(printable, lines)))


def assert_equivalent(
    actual: AnyModel,
    expected: AnyModel,
    inputs: Mapping[str, Any] | None = None,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    dims: Mapping[str, int] | None = None,
    seed: int = 0,
    **run_options: Any,
) -> None:
    """The same outputs for the same inputs. Those that are not given get seeded random data."""
    model = _loaded(expected).model
    ours, theirs = model.graph, _loaded(actual).model.graph
    takes = _counterparts("input", feeds.required_inputs(ours), feeds.required_inputs(theirs))
    gives = _counterparts("output", ours.output_names, theirs.output_names)
    fed = _shared_inputs(model, theirs, takes, inputs or {}, dims or {}, seed)
    wanted = api.run(expected, fed, **run_options)
    found = api.run(actual, {takes.get(name, name): fed[name] for name in fed}, **run_options)
    for name, other in gives.items():
        if difference := arrays.mismatch(found[other], wanted[name], _tolerances(rtol, atol)):
            shown = (
                f"\n  {printable(each)}: {arrays.type_text(value)} = {arrays.shown(value, 12)}"
                for each, value in fed.items()
            )
            raise AssertionError(
                f"the results differ: {printable(other)} {difference}{''.join(shown)}"
            )


def assert_outputs(
    model: AnyModel,
    inputs: Mapping[str, Any],
    expected: Mapping[str, Any],
    *,
    rtol: float | None = None,
    atol: float | None = None,
    **run_options: Any,
) -> None:
    """Runs a model as `onnxc.run` does, and compares the outputs that are named."""
    if not expected:
        raise ValueError("no output is expected, so nothing would be checked")
    outputs = api.run(model, inputs, **run_options)
    tolerances = _tolerances(rtol, atol)
    faults = []
    for name, value in expected.items():
        if name not in outputs:
            faults.append(f"there is no output {name!r}, only {', '.join(outputs)}")
        elif difference := arrays.mismatch(outputs[name], _like(outputs[name], value), tolerances):
            faults.append(f"{name} {difference}")
    if faults:
        raise AssertionError("\n".join(faults))


def _tolerances(rtol: float | None, atol: float | None) -> dict[str, float]:
    return {name: value for name, value in (("rtol", rtol), ("atol", atol)) if value is not None}


def _loaded(model: AnyModel) -> Loaded:
    """A text must pass the checker. A binary model's weights stay in their files."""
    origin = origin_of(model)
    binary = origin if isinstance(origin, Binary) else Binary(serialized(_proto(model)))
    return guarded(None, lambda: compiling.load(binary, Settings()))


def _counterparts(noun: str, expected: list[str], actual: list[str]) -> dict[str, str]:
    """By name, and by position among those that are left."""
    if len(expected) != len(actual):
        ours, theirs = (listed(map(quoted, each)) or "none" for each in (expected, actual))
        raise AssertionError(printable(f"the {noun}s differ: they are {theirs}, not {ours}"))
    shared = set(expected) & set(actual)
    others = (name for name in actual if name not in shared)
    return {name: name if name in shared else next(others, name) for name in expected}


def _shared_inputs(
    model: Model,
    actual: Graph,
    names: Mapping[str, str],
    given: Mapping[str, Any],
    dims: Mapping[str, int],
    seed: int,
) -> dict[str, Any]:
    """A size that either model fixes is kept. The others differ, so that no two are mistaken."""
    expected = model.graph
    theirs, turns = feeds.input_types(actual), cycle(_SIZES)
    sizes: dict[str, int] = {}
    for each in (each for each in expected.inputs if each.name in names):
        other = theirs[names[each.name]]
        if (agreed := merged(other, each.type)) is None:
            message = f"the inputs differ: {quoted(each.name)} is {other}, not {each.type}"
            raise AssertionError(printable(message))
        ours, both = ((type.inner or type).shape or () for type in (each.type, agreed))
        for dim, fixed in zip(ours, both, strict=False):
            if isinstance(dim, str) and (dim not in sizes or isinstance(fixed, int)):
                sizes[dim] = fixed if isinstance(fixed, int) else next(turns)
        if None in ours and each.type.kind == "tensor" and each.name not in given:
            known = (b if isinstance(b, int) else a for a, b in zip(ours, both, strict=True))
            shape = tuple(_SIZES[0] if dim is None else dim for dim in known)
            each.type = each.type._replace(shape=shape)
    bound = {dim for each in expected.inputs if each.name in given for dim in each.type.shape or ()}
    free = {name: size for name, size in sizes.items() if name not in bound}
    try:
        return feeds.complete(expected, given, free | dict(dims), seed, model.functions)
    except Problem as problem:
        raise error_of([problem.found_in(Source("", "expected"))]) from None


def _proto(model: AnyModel) -> onnx.ModelProto:
    if isinstance(model, onnx.ModelProto):
        return model
    return api.load(model) if is_path(model) else api.compile(model)


def _like(actual: Any, expected: Any) -> Any:
    """Python's own numbers and lists take the output's type, unless that would round them."""
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return list(map(_like, actual, expected))
    if not isinstance(actual, numpy.ndarray):
        return expected
    natural = numpy.asarray(expected)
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
