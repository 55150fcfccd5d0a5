"""Gives symbolic sizes numbers, wherever a type is declared."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from onnxc.codec.references import change_sizes
from onnxc.diagnostics import quoted
from onnxc.ir import sizes
from onnxc.ir.types import UNKNOWN, Dim, Shape
from onnxc.passes.job import Job, Pass, Untransformable
from onnxc.passes.naming import symbols_in, unknown

_LARGEST = (1 << 63) - 1


def fix_sizes(values: Mapping[str, int]) -> Pass:
    return Pass("cannot fix the sizes of {}", partial(_fix, values=values))


def substituted(dim: Dim, values: Mapping[str, Dim]) -> Dim:
    """A written size is a name, and may also spell an expression over other names."""
    if not isinstance(dim, str):
        return dim
    if dim in values:
        return values[dim]
    expression = sizes.parse(dim)
    if sizes.symbols_of(expression).isdisjoint(values):
        return dim
    size = sizes.substitute(expression, values)
    if size is None or (isinstance(size, int) and size < 0):
        outcome = "have no value" if size is None else f"be {size}"
        raise Untransformable(f"the size {quoted(dim)} would {outcome}")
    return size


def _fix(job: Job, values: Mapping[str, int]) -> bool:
    graph = job.model.graph
    symbols = symbols_in(graph.inputs)
    for name, size in values.items():
        if name not in symbols:
            raise unknown("no input has the size", name, symbols)
        if not 0 <= size <= _LARGEST:
            raise Untransformable(f"{quoted(name)} cannot be {size}")
    for each in graph.inputs:
        change_sizes(each, lambda _, dim: substituted(dim, values))
    job.retype()
    for inner in graph.all_graphs():
        for each in (*inner.inputs, *inner.outputs, *inner.value_infos):
            inferred = inner.types.get(each.name, UNKNOWN).shape or ()
            has_rank = len(inferred) == len(each.type.shape or ())
            change_sizes(each, partial(_size, values, inferred if has_rank else ()))
    return True


def _size(values: Mapping[str, int], inferred: Shape, axis: int, dim: Dim) -> Dim:
    """Exporters name sizes loosely, so one that inference now knows goes first."""
    known = inferred[axis] if inferred else None
    return known if isinstance(known, int) else substituted(dim, values)
