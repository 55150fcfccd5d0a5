"""Drops what no output needs, and merges equal constants."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence

from onnxc.ir.editing import producers, reads, replace_uses
from onnxc.ir.graph import Function, FunctionKey, Graph, Model, Node
from onnxc.ir.tensors import Tensor
from onnxc.tensors.digests import digest_of
from onnxc.tensors.external import FileSlice
from onnxc.wire.decode import decode
from onnxc.wire.encode import chunks_of, joined

_GLANCE = 256


def annotated(graph: Graph) -> set[str]:
    """Quantisation annotations refer to values by name, so those stay as they are."""
    names, fields = set(), decode("Graph", graph.extra if graph.name is not None else b"")
    for note in (
        decode("TensorAnnotation", each) for each in fields.get("quantization_annotation", ())
    ):
        pairs = (
            decode("StringStringEntry", each)
            for each in note.get("quant_parameter_tensor_names", ())
        )
        names |= {note.get("tensor_name", ""), *(pair.get("value", "") for pair in pairs)}
    return names


def pinned(graph: Graph) -> set[str]:
    """The names that must stay defined in a graph."""
    return annotated(graph).union(*(each.output_names for each in graph.all_graphs()))


def updated_in_place(model: Model) -> set[str]:
    """The statistics of a BatchNormalization in training, which onnxruntime writes to."""
    nodes = model.all_nodes()
    training = [
        each for each in nodes if each.op.name == "BatchNormalization" and len(each.outputs) > 1
    ]
    names = {name for node in training for name in node.inputs[3:]}
    if training:  # a function may be given them
        callees = {each.key for each in model.functions}
        names.update(name for node in nodes if node.op.key in callees for name in node.inputs)
    return names


def name_outputs_directly(graph: Graph, copies: Sequence[Node], fixed: set[str]) -> bool:
    """Drops these Identity nodes where the node before can take the output's name."""
    made_by, names, dropped = producers(graph) if copies else {}, dict[str, str](), set[Node]()
    for node in copies:
        source = node.inputs[0]
        is_free = source in made_by and source not in fixed and source not in names
        if is_free and node.first_output in fixed and node not in dropped:
            names[source] = node.first_output
            made_by[source].outputs = [names.get(each, each) for each in made_by[source].outputs]
            dropped.add(node)
    if names:
        graph.nodes = [node for node in graph.nodes if node not in dropped]
        graph.value_infos = [each for each in graph.value_infos if each.name not in names]
        replace_uses(graph, names)
    return bool(names)


def drop_dead(graph: Graph) -> None:
    live = {*graph.output_names, *annotated(graph), *(each.name for each in graph.inputs)}
    kept = []
    for node in reversed(graph.nodes):
        if any(name and name in live for name in node.outputs):
            for subgraph in node.op.graphs:
                drop_dead(subgraph)
            live.update(reads(node))
            kept.append(node)
    graph.nodes = kept[::-1]
    graph.initializers = [each for each in graph.initializers if each.name in live]
    defined = set(graph.defined_names())
    graph.value_infos = [each for each in graph.value_infos if each.name in defined]


def called_from(graph: Graph, functions: Mapping[FunctionKey, Function]) -> list[Function]:
    """The functions that a graph calls, directly or through others."""
    called, bodies = dict[FunctionKey, Function](), [graph]
    while bodies and functions:
        for key in (node.op.key for node in bodies.pop().all_nodes()):
            if key in functions and key not in called:
                called[key] = functions[key]
                bodies += _graphs_of(functions[key])
    return list(called.values())


def _graphs_of(function: Function) -> list[Graph]:
    return [function.body, *(graph for each in function.attributes for graph in each.graphs)]


def drop_uncalled(model: Model) -> None:
    """Drops the functions that the main graph does not reach, and their domains' imports."""
    called = set(called_from(model.graph, {each.key: each for each in model.functions}))
    lost = {each.key[0] for each in model.functions if each not in called}
    model.functions = [each for each in model.functions if each in called]
    if lost:
        graphs = [model.graph, *(graph for each in called for graph in _graphs_of(each))]
        used = {node.op.key[0] for graph in graphs for node in graph.all_nodes()}
        for domain in lost - used - {""}:
            model.opsets.pop(domain, None)


def merge_constants(model: Model) -> bool:
    """No name may hide one of an outer graph. False if no two were equal."""
    has_merged, updated = False, updated_in_place(model)
    for graph in model.graph.all_graphs():
        fixed = {each.name for each in (*graph.inputs, *graph.outputs)} | annotated(graph)
        free = [
            each
            for each in graph.initializers
            if not (each.name in fixed or each.name in updated or each.is_sparse)
        ]
        twins = [group for alike in _groups(free, True) for group in _groups(alike, False)]
        names = {each.name or "": group[0].name or "" for group in twins for each in group[1:]}
        if names:
            replace_uses(graph, names)
            graph.initializers = [each for each in graph.initializers if each.name not in names]
            has_merged = True
    return has_merged


def _groups(tensors: Iterable[Tensor], at_a_glance: bool) -> list[list[Tensor]]:
    groups: dict[Hashable, list[Tensor]] = {}
    for tensor in tensors:
        key = tensor.element, tensor.dims, _content(tensor, at_a_glance)
        groups.setdefault(key, []).append(tensor)
    return [group for group in groups.values() if len(group) > 1]


def _content(tensor: Tensor, at_a_glance: bool) -> Hashable:
    """A large tensor is read in full only if it starts like another."""
    if tensor.raw is None or tensor.byte_count <= _GLANCE:
        return joined(tensor.raw or tensor.storage or ())
    if not at_a_glance:
        return digest_of(tensor.raw, length=64)
    first = tensor.raw[0]
    start = FileSlice(first.path, first.offset, _GLANCE) if isinstance(first, FileSlice) else first
    return bytes(next(chunks_of([start]))[:_GLANCE])
