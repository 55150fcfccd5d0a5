"""Sweeps the whole model until nothing changes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy

from onnxc.ir.editing import unshadow
from onnxc.ir.graph import Graph, Model
from onnxc.operators import versions
from onnxc.passes import cleanup
from onnxc.passes.declarations import has_training_graphs, unlist_weights
from onnxc.passes.job import Job, Pass, Untransformable
from onnxc.passes.optimise import layout, no_ops, shapes, weight_fusion
from onnxc.passes.optimise.constant_folding import Folder
from onnxc.passes.optimise.editor import CONSTANTS_OF_ANY_TYPE, Body, merged_tables
from onnxc.passes.optimise.sweep import Sweep
from onnxc.passes.rewriting.rewriter import Rewriter, Rules
from onnxc.support import limits

_EXACT = merged_tables(no_ops.TABLE, shapes.TABLE, layout.TABLE)
_ROUNDING = merged_tables(_EXACT, weight_fusion.TABLE)
# Each round may learn shapes from the constants of the last.
_MOST_ROUNDS = 40


def optimiser(rules: Rules | None = None) -> Pass:
    """With rules it is `-O2`."""
    return Pass("cannot optimise {}", lambda job: _optimise(job, rules))


def _optimise(job: Job, rules: Rules | None) -> bool:
    model = job.model
    if has_training_graphs(model):
        raise Untransformable("its training graphs may change the initializers")
    unlist_weights(model)
    _drop_unused(model)
    renamed = [body for body in model.bodies() if unshadow(body, job.names)]
    # A constant that overflows is noticed by its value.
    with _named_sizes(job) as has_named, numpy.errstate(all="ignore"):
        if renamed or has_named:
            job.retype()
        _settle(job, rules)
    inputs = {each.name for each in model.graph.inputs}
    if any(
        each.name not in inputs for graph in model.graph.all_graphs() for each in graph.initializers
    ):
        model.ir_version = max(model.ir_version or 0, versions.IR_VERSIONS["initializer"])
    return True


def _settle(job: Job, rules: Rules | None) -> None:
    folder = Folder(job, limits.FOLDED_GROWTH_BYTES if rules else 0)
    exact = Sweep(job.model, _EXACT, folder)
    if rules is None:
        _sweep(job, exact, folder, _MOST_ROUNDS)
        return
    # The rules go before the scales in their patterns are moved into weights.
    rounding = Sweep(job.model, _ROUNDING, folder)
    _sweep(job, exact, folder, 1)
    Rewriter(job, rules, is_wary=True).run()
    if _sweep(job, rounding, folder, _MOST_ROUNDS) and Rewriter(job, rules, is_wary=True).run():
        _sweep(job, rounding, folder, _MOST_ROUNDS)


def _sweep(job: Job, sweep: Sweep, folder: Folder, rounds: int) -> bool:
    """False if there was nothing to do."""
    for done in range(rounds):
        folder.start_round()
        sweep.has_changed = False
        for graph, body in _bodies(job):
            sweep.run(graph, body)
        _drop_unused(job.model)
        has_merged = cleanup.merge_constants(job.model)
        if folder.has_news:
            job.retype()
        elif not (sweep.has_changed or has_merged):
            return done > 0
    return True


def _bodies(job: Job) -> Iterator[tuple[Graph, Body]]:
    updated = cleanup.updated_in_place(job.model)
    yield job.model.graph, Body(job.model.opsets.get("", 0), False, job.names, updated)
    for function in job.model.functions:
        if (opset := function.opsets.get("", 0)) >= CONSTANTS_OF_ANY_TYPE:
            yield function.body, Body(opset, True, job.names, updated)


def _drop_unused(model: Model) -> None:
    for body in model.bodies():
        cleanup.drop_dead(body)
    cleanup.drop_uncalled(model)


@contextmanager
def _named_sizes(job: Job) -> Iterator[bool]:
    """Gives each of the inputs' unknown sizes a symbol for a while, so that it is followed too."""
    vague = {None, *job.model.graph.loose_symbols()}
    unnamed = {
        each: each.type
        for each in job.model.graph.inputs
        if each.type.kind == "tensor" and not vague.isdisjoint(each.type.shape or ())
    }
    for each, type in unnamed.items():
        dims = (job.names.new("size") if dim in vague else dim for dim in type.shape or ())
        each.type = type._replace(shape=tuple(dims))
    try:
        yield bool(unnamed)
    finally:
        for each, type in unnamed.items():
            each.type = type
