"""Renames values and symbolic sizes, all at once, in the main graph and its subgraphs."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import partial

from onnxc.codec.references import change_annotated_names, change_sizes
from onnxc.diagnostics import quoted
from onnxc.ir import sizes
from onnxc.ir.editing import rename_values
from onnxc.ir.fresh_names import ModelNames
from onnxc.ir.sizes import Dim
from onnxc.ir.types import declared_dim
from onnxc.passes.job import Job, Pass, Untransformable
from onnxc.passes.naming import declarations, symbols_in, unknown_value


def rename(names: Mapping[str, str]) -> Pass:
    return Pass("cannot rename in {}", partial(_rename, names=names))


def _rename(job: Job, names: Mapping[str, str]) -> bool:
    main = job.model.graph
    values = dict.fromkeys(name for graph in main.all_graphs() for name in graph.defined_names())
    symbols = symbols_in(declarations(main))
    for old, new in names.items():
        if old not in values and old not in symbols:
            raise unknown_value(main, old, [*symbols, *values])
        if not new or (old in symbols and (new.isdigit() or declared_dim(new) is None)):
            raise Untransformable(f"{quoted(new)} cannot be the name of {quoted(old)}")
    of_values = {old: new for old, new in names.items() if old in values}
    _refuse_clashes(of_values, values)
    for graph in main.all_graphs():
        rename_values(graph, of_values)
        change_annotated_names(graph, lambda name: of_values.get(name, name))
    if of_sizes := {old: new for old, new in names.items() if old in symbols}:
        for each in declarations(main):
            change_sizes(each, lambda _, dim: _substituted(dim, of_sizes))
    job.names = ModelNames(job.model)
    return True


def _refuse_clashes(names: Mapping[str, str], values: Collection[str]) -> None:
    owners = {name: name for name in values if name not in names}
    for old, new in names.items():
        if owners.setdefault(new, old) != old:
            both = f"{quoted(old)} and {quoted(owners[new])}"
            raise Untransformable(f"{both} would both be named {quoted(new)}")


def _substituted(dim: Dim, values: Mapping[str, Dim]) -> Dim:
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
