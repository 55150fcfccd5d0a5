"""Gives symbolic sizes of the inputs numbers, and so all sizes that are inferred to follow."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import partial

from onnxc.codec.references import change_sizes
from onnxc.diagnostics import quoted
from onnxc.ir import sizes
from onnxc.ir.types import UNKNOWN, Dim, Shape, declared_dim
from onnxc.passes.job import Job, Pass, Untransformable
from onnxc.passes.naming import symbols_in, unknown

LARGEST = (1 << 63) - 1


def fix_sizes(values: Mapping[str, int]) -> Pass:
    return Pass("cannot fix the sizes of {}", partial(_fix, values=values))


def _fix(job: Job, values: Mapping[str, int]) -> bool:
    graph = job.model.graph
    symbols = [each for each in symbols_in(graph.inputs) if each in graph.input_symbols()]
    for name, size in values.items():
        if name not in symbols:
            raise unknown("no input has the size", name, symbols)
        if not 0 <= size <= LARGEST:
            raise Untransformable(f"{quoted(name)} cannot be {size}")
    for each in graph.inputs:
        change_sizes(each, lambda _, dim: values.get(dim, dim) if isinstance(dim, str) else dim)
    follow_inputs(job, values.keys())
    return True


def follow_inputs(job: Job, gone: Collection[Dim]) -> None:
    """Declares the sizes that follow from the inputs, which no longer have these symbols."""
    job.retype()
    for graph in job.model.graph.all_graphs():
        for each in (*graph.inputs, *graph.outputs, *graph.value_infos):
            inferred = graph.types.get(each.name, UNKNOWN).shape or ()
            has_rank = len(inferred) == len(each.type.shape or ())
            change_sizes(each, partial(_size, inferred if has_rank else (), gone))


def _size(inferred: Shape, gone: Collection[Dim], axis: int, dim: Dim) -> Dim:
    """A declared name proves nothing: an exporter may call the number of detections `batch`."""
    known = inferred[axis] if inferred else None
    is_stale = declared_dim(dim) is None or not sizes.symbols_of(sizes.parse(dim)).isdisjoint(gone)
    return known if isinstance(known, int) or (known and is_stale) else dim
