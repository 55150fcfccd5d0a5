"""Models and nodes as lines of text, without their weights."""

from __future__ import annotations

from copy import copy

from onnxc.codec.encode import encoded
from onnxc.codec.held import Held
from onnxc.driver import printing
from onnxc.driver.reading import Binary
from onnxc.ir.graph import Model, Node
from onnxc.lift.context import Lifting
from onnxc.lift.graphs import file_of
from onnxc.syntax import ast
from onnxc.syntax.printer import print_file
from onnxc.wire.encode import joined


def model_lines(model: Model, name: str) -> list[str]:
    """The main graph's weights are left out unread, since they are compared apart."""
    bare = copy(model)
    bare.graph = copy(model.graph)
    bare.graph.initializers = [
        each if each.raw is None else each._replace(raw=None, storage=())
        for each in model.graph.initializers
    ]
    held = Held(bare)
    with printing.decoding(Binary(held.data, name)):
        file = file_of(Lifting(summarises=True, find_data=held.find), "Model", held.data)
        items = list(file.items)
        if len(items) > 1 and isinstance(main := items[1], ast.Graph) and main.locals:
            elided = list(map(_elided, ast.declarations_of(main.locals)))
            items[1] = main._replace(locals=main.locals._replace(items=elided))
        return print_file(file._replace(items=items)).split("\n")[:-1]


def _elided(declaration: ast.Declaration) -> ast.Declaration:
    data = declaration.data
    is_summary = isinstance(data, ast.Message) and data.items[0].name.value == "summary"
    if is_summary or isinstance(data, (ast.Numbers, ast.Elements)):
        return declaration._replace(data=ast.Elements(0, 0, (), fills=True))
    return declaration


def node_lines(node: Node) -> list[str]:
    """Without its label and its notes."""
    binary = Binary(joined(encoded(Node(node.op, node.inputs, node.outputs))))
    return printing.to_text(binary, Lifting(summarises=True), "Node")[0].split("\n")[:-1]
