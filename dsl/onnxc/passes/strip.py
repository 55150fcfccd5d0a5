"""Drops every doc string and all metadata, but for the model's own `metadata_props`."""

from __future__ import annotations

from onnxc.ir.graph import Attribute, Graph, Op
from onnxc.ir.notes import without_notes
from onnxc.ir.tensors import Tensor
from onnxc.passes.job import Job, Pass
from onnxc.wire.encode import joined


def _strip(job: Job) -> bool:
    model = job.model
    model.header = model.header._replace(encoded=without_notes("Model", model.header.encoded))
    _strip_graph(model.graph)
    for function in model.functions:
        header = function.header
        function.header = header._replace(encoded=without_notes("Function", header.encoded))
        function.attributes = list(map(_attribute, function.attributes))
        _strip_graph(function.body, "Function")
    return False  # nothing that the checker reads has changed


def _strip_graph(graph: Graph, message: str = "Graph") -> None:
    graph.extra = without_notes(message, graph.extra)
    graph.initializers = list(map(_tensor, graph.initializers))
    for each in (*graph.inputs, *graph.outputs, *graph.value_infos):
        each.encoded = each.encoded and without_notes("ValueInfo", each.encoded)
    stripped: dict[Op, Op] = {}
    for node in graph.nodes:
        node.extra = without_notes("Node", node.extra)
        if node.op not in stripped:
            stripped[node.op] = node.op.with_attributes(list(map(_attribute, node.op.attributes)))
        node.op = stripped[node.op]


def _attribute(attribute: Attribute) -> Attribute:
    for graph in attribute.graphs:
        _strip_graph(graph)
    value = attribute.value
    if value is not None and attribute.kind.startswith("tensor"):
        value = _tensor(value) if attribute.kind == "tensor" else tuple(map(_tensor, value))
    return attribute._replace(
        value=value,
        encoded=attribute.encoded and without_notes("Attribute", attribute.encoded),
        extra=without_notes("Attribute", attribute.extra),
    )


def _tensor(tensor: Tensor) -> Tensor:
    if tensor.is_sparse:
        whole = without_notes("SparseTensor", joined(tensor.storage or ()))
        return tensor._replace(storage=[whole])
    return tensor._replace(extra=without_notes("Tensor", tensor.extra))


STRIP = Pass("cannot strip {}", _strip, keeps_modules=False)
