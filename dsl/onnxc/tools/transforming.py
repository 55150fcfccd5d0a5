"""Applies transforms to a loaded model, and holds the result to the checker."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from onnx import NodeProto

from onnxc.diagnostics import Problem, Refusal, file_warning
from onnxc.jobs import checking, compiling
from onnxc.jobs.reading import Binary
from onnxc.lift.context import Lifting
from onnxc.lower.options import Lowered
from onnxc.tools.loading import Loaded, describe
from onnxc.transforms import graphs, opset
from onnxc.transforms.graphs import Untransformable


def transform(
    loaded: Loaded, target: int | None, inlines: bool = False, optimises: bool = False
) -> None:
    if target is None and not (inlines or optimises):
        return
    refuse_invalid(loaded)
    if inlines:
        with _refusing(loaded, "cannot inline {}"):
            opset.inline_functions(loaded.model, loaded.weights)
    if target is not None:
        _convert(loaded, target)
    if optimises:
        from onnxc.transforms.fold import optimise

        with _refusing(loaded, "cannot optimise {}"):
            optimise(loaded.model, loaded.weights)


def refuse_invalid(loaded: Loaded) -> None:
    """A transform relies on signatures and scopes. Text has been checked already."""
    if not loaded.is_checked:
        errors = _errors(_checked(loaded))
        if errors and isinstance(loaded.origin, Binary):
            errors = [
                each for each in checking.check_binary(loaded.origin) if each.is_error
            ] or errors
        if errors:
            raise Refusal(errors)


def _checked(loaded: Loaded) -> Lowered:
    binary = Binary(loaded.model.SerializeToString(), loaded.name)
    return compiling.lower(
        checking.printed_source(binary, Lifting(summarises=True))[0], checking.PRINTED
    )


def _errors(lowered: Lowered) -> list[Problem]:
    return [problem for problem in lowered.problems if problem.is_error]


def _convert(loaded: Loaded, target: int) -> None:
    model = loaded.model
    before = graphs.opsets_of(model).get("", target)
    with _refusing(loaded, f"cannot convert {{}} to opset {target}"):
        notices = opset.convert(model, target, loaded.weights)
        # Inside a function, or after a custom operator, only the checker knows the types.
        result = _checked(loaded)
        for error in _errors(result)[:1]:
            raise Untransformable(f"there, {error.message}", _node_at(loaded, error))
    loaded.warnings += [file_warning("transform", loaded.name, notice) for notice in notices]
    kept = min(model.ir_version, 4) if target < before else model.ir_version
    model.ir_version = max(kept, result.lowest_ir_version)


def _node_at(loaded: Loaded, error: Problem) -> NodeProto | None:
    assert error.source is not None
    name = checking.first_output_at(error.source, error.place.start)
    return next((node for node in graphs.nodes_of(loaded.model) if name in node.output), None)


@contextmanager
def _refusing(loaded: Loaded, template: str) -> Iterator[None]:
    try:
        yield
    except Untransformable as obstacle:
        subject = template.format(describe(obstacle.node))
        raise loaded.refusal("transform", f"{subject}: {obstacle.reason}", obstacle.node) from None
