"""What stands around the statements. It is lifted as the lossless text lifts it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from copy import copy

from onnxc.codec.encode import encoded
from onnxc.decompile.flow import Body, Value
from onnxc.ir import sizes
from onnxc.ir.graph import Declared, Graph, Model
from onnxc.ir.notes import separated
from onnxc.lift import graphs
from onnxc.lift.context import Lifting
from onnxc.passes.annotate import complete_declarations
from onnxc.syntax import ast
from onnxc.wire.encode import joined


def heading_of(
    body: Body, lifting: Lifting, known: Mapping[Value, ast.Expression], outputs: Sequence[ast.Name]
) -> ast.Graph:
    """The graph without its nodes, and with its values under their new names."""

    def name_of(value: Value) -> str:
        name = known[value]
        assert isinstance(name, ast.Name)
        return name.value

    graph, shell = body.graph, Graph(body.graph.name)
    inputs = {each.name: each for each in graph.inputs}
    shell.inputs = [inputs[each.name].renamed(name_of(each)) for each in body.inputs]
    shell.outputs = [
        each.renamed(name.value) for each, name in zip(graph.outputs, outputs, strict=True)
    ]
    shell.initializers = [
        tensor._replace(name=name_of(value)) for value, tensor in body.declared.items()
    ]
    shell.extra = graph.extra
    return graphs.graph(lifting, joined(encoded(shell)), 1)


def surroundings(
    model: Model, lifting: Lifting, ir_version: int
) -> tuple[ast.Item, Sequence[ast.Item]]:
    """The model's header, and its own functions."""
    shell = copy(model)
    shell.graph, shell.ir_version = Graph(""), ir_version
    header, _, *functions = graphs.file_of(lifting, "Model", joined(encoded(shell))).items
    return header, functions


def drop_exporters_notes(model: Model) -> None:
    """From all that the text shows as it is: signatures and the model's own functions."""
    for graph in model.all_graphs():
        graph.extra = _without_notes("Graph", graph.extra)
        for each in (*graph.inputs, *graph.outputs, *graph.value_infos):
            each.encoded = each.encoded and _without_notes("ValueInfo", each.encoded)
        graph.initializers = [
            each._replace(extra=_without_notes("Tensor", each.extra)) for each in graph.initializers
        ]
    for node in (node for each in model.functions for node in each.body.all_nodes()):
        node.extra = _without_notes("Node", node.extra)


def _without_notes(message: str, encoded: bytes) -> bytes:
    return separated(message, encoded)[1] if b"pkg." in encoded else encoded


def unify_numbered_outputs(graph: Graph) -> None:
    """Exporters hide a family: they write `past + seq` for one cache and `seq + past` for the next,
    or make up other symbols for each."""
    numbered = copy(graph)
    numbered.outputs = [each for each in graph.outputs if re.match(r"\w+\.\d", each.name)]
    complete_declarations(numbered)
    firsts: dict[object, Declared] = {}
    for each in (
        each for each in numbered.outputs if each.type.kind == "tensor" and each.type.shape
    ):
        first = firsts.setdefault(
            (each.type.element, *map(sizes.parse, each.type.shape or ())), each
        )
        if first.type != each.type:
            each.type, each.encoded = first.type, first.encoded
