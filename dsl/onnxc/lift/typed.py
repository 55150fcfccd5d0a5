"""Puts the checker's types on the targets of a lifted model."""

from __future__ import annotations

from typing import Any

from onnxc.ir.graph import Graph, Model, Node
from onnxc.lift import types
from onnxc.lift.context import Lifting
from onnxc.syntax import ast


def with_types(file: ast.File, model: Model) -> ast.File:
    """The file must have a statement for each node, so no shortcut may have been taken."""
    bodies = iter(model.bodies())
    items = [
        _graph(each, next(bodies)) if isinstance(each, ast.Graph) else each for each in file.items
    ]
    return file._replace(items=items)


def _graph(syntax: ast.Graph, graph: Graph) -> ast.Graph:
    pairs = zip(syntax.body.items, graph.nodes, strict=True)
    statements = [
        _statement(each, node, graph) for each, node in pairs if isinstance(each, ast.Assign)
    ]
    return syntax._replace(body=syntax.body._replace(items=statements))


def _statement(statement: ast.Assign, node: Node, graph: Graph) -> ast.Assign:
    def typed(target: Any) -> Any:
        type = graph.types.get(target.name.value)
        return (
            target._replace(type=types.written(type, _LIFTING))
            if type and type.is_known
            else target
        )

    call, inner = statement.value, iter(node.op.graphs)

    def within(value: object) -> object:
        if isinstance(value, ast.ListValue):
            return value._replace(items=list(map(within, value.items)))  # type: ignore[arg-type]
        return _graph(value, next(inner)) if isinstance(value, ast.Graph) else value

    if node.op.graphs and isinstance(call, ast.Call) and call.attributes:
        attributes = [each._replace(value=within(each.value)) for each in call.attributes.items]  # type: ignore[arg-type]
        call = call._replace(attributes=call.attributes._replace(items=attributes))
    return statement._replace(targets=list(map(typed, statement.targets)), value=call)


_LIFTING = Lifting()
