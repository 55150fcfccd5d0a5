"""What stands around the statements. It is lifted as the lossless text lifts it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy

from onnxc.codec.encode import encoded
from onnxc.decompile.flow import Body, Value
from onnxc.ir.graph import Graph, Model
from onnxc.lift import graphs
from onnxc.lift.context import Lifting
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
