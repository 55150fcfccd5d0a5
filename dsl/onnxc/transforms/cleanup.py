"""Drops what no output needs, and merges equal constants."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from hashlib import sha256

from onnx import GraphProto, ModelProto, TensorProto

from onnxc.tensors.external import FileSlice
from onnxc.transforms import graphs
from onnxc.transforms.graphs import Body, Names
from onnxc.transforms.weights import Weights
from onnxc.wire.encode import chunks_of

_GLANCE = 256


def _annotated(graph: GraphProto) -> set[str]:
    """Quantisation annotations refer to values by name, so those stay as they are."""
    notes = graph.quantization_annotation
    return {
        name
        for each in notes
        for name in (each.tensor_name, *(pair.value for pair in each.quant_parameter_tensor_names))
    }


def drop_dead(body: Body) -> None:
    live = set(graphs.output_names(body))
    if isinstance(body, GraphProto):
        live |= _annotated(body) | {each.name for each in body.input}
    kept = []
    for node in reversed(body.node):
        if any(name and name in live for name in node.output):
            for graph in graphs.subgraphs(node):
                drop_dead(graph)
            live.update(graphs.reads(node))
            kept.append(node)
    graphs.replace(body.node, reversed(kept))
    if isinstance(body, GraphProto):
        graphs.replace(body.initializer, (each for each in body.initializer if each.name in live))
        graphs.replace(
            body.sparse_initializer,
            (each for each in body.sparse_initializer if each.values.name in live),
        )
    defined = set(graphs.defined_names(body))
    graphs.replace(body.value_info, (each for each in body.value_info if each.name in defined))


def merge_constants(model: ModelProto, weights: Weights) -> None:
    definitions = Names(model).definitions
    for graph in graphs.all_graphs(model.graph):
        fixed = {each.name for each in (*graph.input, *graph.output)} | _annotated(graph)
        # A name that is defined twice may be hidden where the other constant is used.
        free = [
            each
            for each in graph.initializer
            if each.name not in fixed and definitions[each.name] == 1
        ]
        twins = [
            group
            for alike in _groups(free, weights, True)
            for group in _groups(alike, weights, False)
        ]
        names = {each.name: group[0].name for group in twins for each in group[1:]}
        for node in graphs.all_nodes(graph) if names else ():
            node.input[:] = [names.get(name, name) for name in node.input]
    drop_dead(model.graph)


def _groups(
    tensors: Iterable[TensorProto], weights: Weights, at_a_glance: bool
) -> list[list[TensorProto]]:
    groups: dict[Hashable, list[TensorProto]] = {}
    for tensor in tensors:
        key = tensor.data_type, tuple(tensor.dims), _content(tensor, weights, at_a_glance)
        groups.setdefault(key, []).append(tensor)
    return [group for group in groups.values() if len(group) > 1]


def _content(tensor: TensorProto, weights: Weights, at_a_glance: bool) -> Hashable:
    """A large tensor is read in full only if it starts like another."""
    pieces = weights.pieces(tensor)
    if pieces is None:
        array = weights.array(tensor)
        return tensor.name if array is None else tuple(tensor.string_data) or array.tobytes()
    first = pieces[0]
    if at_a_glance and isinstance(first, FileSlice):
        return next(FileSlice(first.path, first.offset, _GLANCE).chunks())
    digest = sha256()
    for chunk in chunks_of(pieces):
        if at_a_glance:
            return bytes(chunk[:_GLANCE])
        digest.update(chunk)
    return digest.digest()
