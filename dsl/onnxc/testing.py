"""Assertions for tests of models. docs/testing.md is their manual."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy
import onnx

from onnxc import api
from onnxc.calling import AnyModel, is_path
from onnxc.diagnostics.render import printable
from onnxc.driver.reading import Binary
from onnxc.driver.settings import Settings
from onnxc.export import diffing
from onnxc.running import arrays
from onnxc.wire.messages import serialized

__all__ = ["assert_outputs", "assert_same_model"]
__tracebackhide__ = True


def assert_same_model(actual: AnyModel, expected: AnyModel, *, ignore_names: bool = False) -> None:
    """Every field must agree, though not how tensors are stored. A text is compiled first."""
    first, second = (_proto(each) for each in (expected, actual))
    if lines := _differences(first, second, ("expected", "actual"), ignore_names):
        raise AssertionError("\n".join(["the models differ", *lines]))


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
    tolerances = {
        name: value for name, value in (("rtol", rtol), ("atol", atol)) if value is not None
    }
    faults = []
    for name, value in expected.items():
        if name not in outputs:
            faults.append(f"there is no output {name!r}, only {', '.join(outputs)}")
        elif difference := arrays.mismatch(outputs[name], _like(outputs[name], value), tolerances):
            faults.append(f"{name} {difference}")
    if faults:
        raise AssertionError("\n".join(faults))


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
