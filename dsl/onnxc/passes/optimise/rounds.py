"""Sweeps the whole model until nothing changes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy

from onnxc import limits
from onnxc.ir.editing import unshadow
from onnxc.ir.graph import Graph, Model
from onnxc.operators import versions
from onnxc.passes import cleanup
from onnxc.passes.declarations import unlist_weights
from onnxc.passes.job import Job, Pass, Untransformable
from onnxc.passes.optimise import idle, layout, shapes, weights
from onnxc.passes.optimise.editor import CONSTANTS_OF_ANY_TYPE, Body, merged_tables
from onnxc.passes.optimise.folding import Folder
from onnxc.passes.optimise.sweep import Sweep
from onnxc.wire.decode import decode

_EXACT = merged_tables(idle.TABLE, shapes.TABLE, layout.TABLE)
_ROUNDING = merged_tables(_EXACT, weights.TABLE)
# Each round may learn shapes from the constants of the last.
_MOST_ROUNDS = 40


def optimiser(level: int) -> Pass:
    return Pass("cannot optimise {}", lambda job: _optimise(job, level))


def _optimise(job: Job, level: int) -> bool:
    model = job.model
    if "training_info" in decode("Model", model.header.encoded):
        raise Untransformable("its training graphs may change the initializers")
    unlist_weights(model)
    _drop_unused(model)
    renamed = [body for body in model.bodies() if unshadow(body, job.names)]
    # A constant that overflows is noticed by its value.
    with _named_sizes(job) as has_named, numpy.errstate(all="ignore"):
        if renamed or has_named:
            job.retype()
        _settle(job, level)
    inputs = {each.name for each in model.graph.inputs}
    if any(
        each.name not in inputs for graph in model.graph.all_graphs() for each in graph.initializers
    ):
        model.ir_version = max(model.ir_version or 0, versions.IR_VERSIONS["initializer"])
    return True


def _settle(job: Job, level: int) -> None:
    model = job.model
    folder = Folder(job, limits.FOLDED_GROWTH_BYTES if level > 1 else 0)
    sweep = Sweep(model, _ROUNDING if level > 1 else _EXACT, folder)
    for _ in range(_MOST_ROUNDS):
        folder.start_round()
        sweep.has_changed = False
        for graph, body in _bodies(job):
            sweep.run(graph, body)
        _drop_unused(model)
        has_merged = cleanup.merge_constants(model)
        if folder.has_news:
            job.retype()
        elif not (sweep.has_changed or has_merged):
            return


def _bodies(job: Job) -> Iterator[tuple[Graph, Body]]:
    yield job.model.graph, Body(job.model.opsets.get("", 0), False, job.names)
    for function in job.model.functions:
        if (opset := function.opsets.get("", 0)) >= CONSTANTS_OF_ANY_TYPE:
            yield function.body, Body(opset, True, job.names)


def _drop_unused(model: Model) -> None:
    for body in model.bodies():
        cleanup.drop_dead(body)
    cleanup.drop_uncalled(model)


@contextmanager
def _named_sizes(job: Job) -> Iterator[bool]:
    """Gives each of the inputs' unknown sizes a symbol for a while, so that it is followed too."""
    unnamed = {
        each: each.type
        for each in job.model.graph.inputs
        if each.type.kind == "tensor" and None in (each.type.shape or ())
    }
    for each, type in unnamed.items():
        dims = (job.names.fresh("size") if dim is None else dim for dim in type.shape or ())
        each.type = type._replace(shape=tuple(dims))
    try:
        yield bool(unnamed)
    finally:
        for each, type in unnamed.items():
            each.type = type
