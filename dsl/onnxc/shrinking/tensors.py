"""Variants with smaller sizes and simpler numbers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy

from onnxc.analysis.arrays import Array, array_of, make_node, tensor_of, widened
from onnxc.analysis.constants import constant_of
from onnxc.ir.graph import Declared, Model
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import Type
from onnxc.running import arrays
from onnxc.running.inputs.random_integers import INDEXING
from onnxc.shrinking.candidates import Candidate
from onnxc.shrinking.structure import loosen, parameters_of
from onnxc.tensors.elements import BY_NUMBER, INT64

_HIGHEST_RANK = 8
Change = Callable[[str, Array], Array]


def constants_in(model: Model) -> Iterator[tuple[str, Tensor]]:
    for graph in model.all_graphs():
        yield from ((each.name or "", each) for each in graph.initializers)
        for node in graph.nodes:
            if (value := constant_of(node)) is not None:
                yield node.first_output, value


def _changed(candidate: Candidate, change: Change) -> tuple[Model, dict[str, Any]]:
    """A draft and its feeds, with every constant and every input put through `change`."""

    def of_tensor(name: str, tensor: Tensor) -> Tensor:
        array = array_of(tensor)
        new = array if array is None else change(name, array)
        return tensor if new is None or new is array else tensor_of(new, tensor.name)

    model = candidate.draft()
    for graph in model.all_graphs():
        graph.initializers = [of_tensor(each.name or "", each) for each in graph.initializers]
        for node in graph.nodes:
            old = constant_of(node)
            if old is not None and (new := of_tensor(node.first_output, old)) is not old:
                node.op = make_node("Constant", [], [], value=new).op
    feeds = {
        name: change(name, each) if isinstance(each, numpy.ndarray) else each
        for name, each in candidate.feeds.items()
    }
    return model, feeds


def _parameters(candidate: Candidate) -> set[str]:
    """The constants that hold sizes, or may be put together into a shape, and are no data."""
    read_as_such, names = parameters_of(candidate.model), set()
    for name, each in constants_in(candidate.model):
        is_short = len(each.dims) <= 1 and sum(each.dims) <= _HIGHEST_RANK
        if (
            is_short
            and name not in candidate.feeds
            and (each.element == INT64 or name in read_as_such)
        ):
            names.add(name)
    return names


def sizes_in(candidate: Candidate) -> list[int]:
    """Those over 1, largest first."""
    parameters = _parameters(candidate)
    shapes = [each.dims for name, each in constants_in(candidate.model) if name not in parameters]
    shapes += [getattr(each, "shape", ()) for each in candidate.feeds.values()]
    return sorted({size for shape in shapes for size in shape if size > 1}, reverse=True)


def resized(candidate: Candidate, kept: Mapping[int, range]) -> Candidate | None:
    """Every axis of one of these sizes keeps only a range of its items."""
    parameters, nodes = _parameters(candidate), candidate.model.all_nodes()
    indices = {node.inputs[1] for node in nodes if node.op.standard_name in INDEXING}
    indexed = max(kept)

    def change(name: str, array: Array) -> Array:
        if name not in parameters:
            for axis, size in enumerate(array.shape):
                array = array.take(kept[size], axis) if size in kept else array
        if name in indices:
            was_valid = (array >= 0) & (array < indexed)
            return numpy.where(was_valid, array % len(kept[indexed]), array)
        if name in parameters and array.dtype == numpy.int64:
            sizes = [len(kept[each]) if each in kept else each for each in array.ravel().tolist()]
            return numpy.array(sizes, array.dtype).reshape(array.shape)
        return array

    def declared(each: Declared) -> Declared:
        type = _resized_type(each.type, kept)
        return each if type == each.type else Declared(each.name, type)

    model, feeds = _changed(candidate, change)
    for graph in model.graph.all_graphs():
        graph.inputs, graph.outputs = (
            [*map(declared, graph.inputs)],
            [*map(declared, graph.outputs)],
        )
        graph.value_infos = []
    return candidate.variant(model, feeds, loosen(model))


def _resized_type(type: Type, kept: Mapping[int, range]) -> Type:
    if type.kind != "tensor" or not type.shape:
        return type
    shape = (len(kept[dim]) if isinstance(dim, int) and dim in kept else dim for dim in type.shape)
    return type._replace(shape=tuple(shape))


def float_names(candidate: Candidate) -> list[str]:
    constants = constants_in(candidate.model)
    names = [name for name, each in constants if BY_NUMBER[each.element].kind == "float"]
    fed = [name for name, each in candidate.feeds.items() if arrays.is_float(each)]
    return list(dict.fromkeys([*names, *fed]))


def simplified(
    candidate: Candidate, names: Collection[str], decimals: int | None
) -> Candidate | None:
    """These floats rounded, or with no `decimals` all ones."""

    def change(name: str, array: Array) -> Array:
        if name not in names or not arrays.is_float(array):
            return array
        if decimals is None:
            return numpy.ones_like(array)
        with numpy.errstate(all="ignore"):
            return numpy.asarray(widened(array).round(decimals) + 0.0).astype(array.dtype)

    return candidate.variant(*_changed(candidate, change))
