"""What it means for a variant to still show the fault."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from onnx import ModelProto

from onnxc.diagnostics import refusal
from onnxc.passes.arrays import array_of
from onnxc.running import arrays, backends, runs
from onnxc.running.backends import RunFailure
from onnxc.running.requests import REFERENCE, title_of
from onnxc.running.shrinking.specimens import Specimen
from onnxc.running.shrinking.tensors import constants_in

# The share of their words that two reports of one error have in common.
_ALIKE = 0.8


class Fault(NamedTuple):
    """It `is_fed` if it sees a specimen's inputs, and not only its model."""

    title: str
    shows: Callable[[Specimen], bool]
    is_fed: bool = False
    # Whether the reference evaluator has the NaN too, so that its result is no use to a test.
    is_models_nan: bool = False


class _Symptom(NamedTuple):
    kind: str
    text: str
    words: frozenset[str] = frozenset()


def of_function(start: Specimen, check: Callable[[ModelProto], object]) -> Fault:
    def shows(variant: Specimen) -> bool:
        try:
            return bool(check(ModelProto.FromString(variant.data)))
        except Exception:  # as for a command: it may rely on an input that the variant lacks
            return False

    if not check(ModelProto.FromString(start.data)):
        raise ValueError("the check is false for the model as it is, so there is nothing to keep")
    return Fault("the check holds", shows)


def of_backend(start: Specimen, tolerances: Mapping[str, float]) -> Fault:
    """Raises `Refusal` if the backend has none on this model."""
    first = _symptom(start, tolerances)
    if first is None:
        message = f"{title_of(start.how.backend)} shows no fault on these inputs"
        help = "give other inputs, or say with --check what to look for"
        raise refusal("run", start.loaded.name, message, help)

    def shows(variant: Specimen) -> bool:
        found = _symptom(variant, tolerances)
        if found is None or found.kind != first.kind:
            return False
        names = {*start.graph.defined_names(), *variant.graph.defined_names()}
        ours, theirs = first.words - names, found.words - names
        return len(ours & theirs) >= _ALIKE * len(ours | theirs)

    return Fault(first.text, shows, True, first.kind == "NaN in both")


def _symptom(specimen: Specimen, tolerances: Mapping[str, float]) -> _Symptom | None:
    loaded, how = specimen.loaded, specimen.how
    backend = title_of(how.backend)
    wanted = runs.with_outputs(loaded, runs.random_values(loaded.model))
    try:
        values = backends.compute(loaded, specimen.feeds, wanted, how)
    except RunFailure as failure:
        if failure.kind in ("setup", "unloaded"):
            raise
        verb = {"crash": "crashes", "hang": "hangs"}.get(failure.kind, "fails")
        return _Symptom(failure.kind, f"{backend} {verb}", _words(failure.reason))
    expected: dict[str, Any] | None = None
    if how.backend != REFERENCE:
        with suppress(RunFailure):
            expected = runs.reference_outputs(loaded, specimen.feeds, values, how)
    if _has_nan(list(values.values())) and not _is_given_nan(specimen):
        is_shared = expected is None or _has_nan(list(expected.values()))
        return _Symptom("NaN in both" if is_shared else "NaN", f"{backend} gives a NaN")
    for name, value in (expected or {}).items():
        if arrays.mismatch(values[name], value, {**arrays.scaled_tolerances(value), **tolerances}):
            return _Symptom("wrong", f"{backend} differs from the reference")
    return None


def _words(reason: str) -> frozenset[str]:
    """Without names and numbers, which change as the model does."""
    unquoted = re.sub(r"""(?<!\w)(['"`]).*?\1|\S*[\d/]\S*""", " ", reason)
    return frozenset(re.findall(r"\w+", unquoted))


def _has_nan(values: list[Any]) -> bool:
    return any(
        _has_nan(each) if isinstance(each, list) else arrays.oddity(each) == "NaN"
        for each in values
    )


def _is_given_nan(specimen: Specimen) -> bool:
    """Then the node that made it has been cut away."""
    constants = (array_of(each) for _, each in constants_in(specimen.model))
    return _has_nan([*specimen.feeds.values(), *constants])
