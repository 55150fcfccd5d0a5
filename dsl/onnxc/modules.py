"""The modules of any model, and what they cost. Where a model names none, its repeats are taken."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from onnxc.analysis.costs import Costs
from onnxc.analysis.modules import ModuleTree, module_tree
from onnxc.checker.model import infer_types
from onnxc.driver.loaded import Loaded
from onnxc.export import module_table
from onnxc.export.summary import summary_of
from onnxc.ir.graph import Model
from onnxc.ir.types import Type
from onnxc.passes.job import Job, Untransformable
from onnxc.passes.naming import unknown
from onnxc.support import limits


def find(model: Model) -> ModuleTree:
    """The model's types must be up to date."""
    tree = module_tree(model)
    if tree.root.children:
        return tree
    from onnxc.decompile.found_modules import from_repeats

    return from_repeats(model) or tree


def summary_with_modules(
    loaded: Loaded, dims: Mapping[str, int], depth: int | None
) -> dict[str, Any]:
    """The model is used up."""
    model = loaded.model
    with limits.room_to_work:
        _fix_sizes(loaded, dims)
        summary = summary_of(model)
        if model.functions:
            from onnxc.passes.inline import INLINE

            with suppress(Untransformable):  # the calls are then named as not counted
                INLINE.run(Job(model, loaded.source))
        infer_sizes(loaded)
        return summary | module_table.entries_of(find(model), Costs(model), depth)


def infer_sizes(loaded: Loaded) -> None:
    """From the inputs' symbols where that is enough, since exporters declare names of their own."""
    infer_types(loaded.model, loaded.source, trusts_declarations=False)
    if _lacks_sizes(loaded.model):
        infer_types(loaded.model, loaded.source, trusts_declarations=True)


def _fix_sizes(loaded: Loaded, dims: Mapping[str, int]) -> None:
    graph = loaded.model.graph
    for name in dims.keys() - graph.input_symbols():
        reason = unknown("no input has the size", name, sorted(graph.input_symbols())).reason
        raise loaded.refusal("bad_input", reason)

    def fixed(type: Type) -> Type:
        shape = type.shape and tuple(
            dims.get(dim, dim) if isinstance(dim, str) else dim for dim in type.shape
        )
        return type._replace(shape=shape) if type.kind == "tensor" else type

    for each in (*graph.inputs, *graph.outputs, *graph.value_infos):
        each.type = fixed(each.type)


def _lacks_sizes(model: Model) -> bool:
    """Behind a custom operator, only the declarations can tell them."""
    types = model.graph.types.values()
    return any(each.kind in ("tensor", "unknown") and None in (each.shape or ()) for each in types)
