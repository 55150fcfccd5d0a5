"""A function's body with one call's names and attributes in it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from onnxc.ir.editing import copied, spliced
from onnxc.ir.graph import Attribute, Function, Graph, Node, Op, has_default
from onnxc.ir.origins import place_only


def instantiate(
    function: Function, call: Node, prefix: str, defaults: Sequence[Attribute] = ()
) -> Graph:
    """Its nodes take the call's place in the text."""
    given = {
        each.name: call.inputs[index] if index < len(call.inputs) else ""
        for index, each in enumerate(function.body.inputs)
    }
    origin = place_only(call.origin)
    body = spliced(function.body, prefix, given, call.outputs, origin)
    own = filter(has_default, function.attributes)
    values = {each.name: each for each in (*defaults, *own, *call.op.attributes)}
    for graph in list(body.all_graphs()):
        for node in graph.nodes:
            node.origin = origin
            if any(each.reference is not None for each in node.op.attributes):
                node.op = _resolved(node.op, values)
    return body


def _resolved(op: Op, values: Mapping[str, Attribute]) -> Op:
    attributes = []
    for attribute in op.attributes:
        if attribute.reference is None:
            attributes.append(attribute)
        elif value := values.get(attribute.reference):
            if value.graphs:  # which no two nodes may share
                graphs = tuple(map(copied, value.graphs))
                value = value._replace(value=graphs if value.kind == "graphs" else graphs[0])
            attributes.append(value._replace(name=attribute.name))
    return op.with_attributes(attributes)
