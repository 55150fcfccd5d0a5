"""Graphs, functions and whole models."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from onnxc.lift import fast_declarations, fast_nodes, fields, nodes, tensors, types
from onnxc.lift.context import Lifting, field, items, word
from onnxc.source import Source
from onnxc.support.records import make
from onnxc.syntax import ast
from onnxc.syntax.keywords import KEYWORDS
from onnxc.tensors.elements import BY_NAME
from onnxc.wire.decode import Buffer, Fields
from onnxc.wire.schema import fields_of

_GRAPH_PARTS = frozenset(("node", "name", "initializer", "input", "output", "value_info"))
_NUMBER_WORDS = frozenset(("inf", "infinity", "nan"))
_FUNCTION_PARTS = ("name", "input", "output", "attribute", "attribute_proto", "node", "value_info")
_PLAIN_HEADERS = {
    "Model": """ir_version opset_import producer_name producer_version domain model_version
        doc_string metadata_props""",
    "Function": "domain overload opset_import doc_string",
}
# Left out, these would be given defaults when the text is compiled.
_ALWAYS_STATED = {"ir_version": 0, "opset_import": []}


def file_of(lifting: Lifting, message: str, data: Buffer) -> ast.File:
    """`message` is "Model", "Graph", "Function" or "Node"."""
    lifted: list[ast.Item]
    if message == "Model":
        lifted = _model(lifting, lifting.decode(message, data))
    elif message == "Function":
        lifted = _function(lifting, data)
    else:
        lifted = [(graph if message == "Graph" else nodes.node)(lifting, data, 1)]  # type: ignore[list-item]
    return ast.File(Source(""), lifted)


def _model(lifting: Lifting, decoded: Fields) -> list[ast.Item]:
    if "graph" not in decoded:
        lifting.note_unreadable("a model with no graph")
        given = _header(lifting, "Model", decoded, ()).items
        return [ast.Header(0, 0, [*given, field("graph", word("none"))])]
    header = _header(lifting, "Model", decoded, ("graph", "functions"))
    if lifting.notes:
        header = header._replace(items=[*header.items, field("notes", lifting.notes)])
    main = graph(lifting, decoded["graph"], 1)
    return [
        header,
        main,
        *(item for each in decoded.get("functions", ()) for item in _function(lifting, each)),
    ]


def _header(lifting: Lifting, message: str, decoded: Fields, done: tuple[str, ...]) -> ast.Header:
    specs, common = fields_of(message), _PLAIN_HEADERS[message].split()
    stated = _ALWAYS_STATED | {name: value for name, value in decoded.items() if value}
    given = [
        field(name, fields.value_of(lifting, specs[name], stated[name], 0))
        for name in common
        if name in stated
    ]
    rest = fields.remaining(lifting, message, decoded, (*done, *common), 0)
    return ast.Header(0, 0, given + rest)


def _function(lifting: Lifting, data: Buffer) -> list[ast.Item]:
    decoded = lifting.decode("Function", data)
    header = _header(lifting, "Function", decoded, _FUNCTION_PARTS)
    given = [
        ast.Attribute(0, 0, lifting.name(name), None, None, None, None)
        for name in decoded.get("attribute", ())
    ]
    given += nodes.attributes(lifting, decoded.get("attribute_proto", ()), 2, states_kinds=True)
    inputs, outputs = (
        items([ast.Declaration(0, 0, None, lifting.name(name)) for name in decoded.get(part, ())])
        for part in ("input", "output")
    )
    locals = items(_value_infos(lifting, decoded.get("value_info", ()), 2))
    body = items(fast_nodes.statements(lifting, decoded.get("node", ()), 2))
    name = _name_with_no_type(lifting, decoded)
    return [header, ast.Graph(0, 0, name, inputs, outputs, None, locals, body, items(given))]


def _name_with_no_type(lifting: Lifting, decoded: Fields) -> ast.Name:
    """Quoted also where onnx.parser would take it for a type or a number."""
    name = decoded.get("name", "")
    is_word = name in KEYWORDS or name in BY_NAME or name.lower() in _NUMBER_WORDS
    return ast.Name(0, 0, f'"{name}"', name) if is_word else lifting.name(name)


def graph(lifting: Lifting, data: Buffer, depth: int) -> ast.Graph:
    decoded = lifting.decode("Graph", data, depth)
    inputs = _value_infos(lifting, decoded.get("input", ()), depth + 1)
    outputs = _value_infos(lifting, decoded.get("output", ()), depth + 1)
    locals = _value_infos(lifting, decoded.get("value_info", ()), depth + 1)
    if "initializer" in decoded or "sparse_initializer" in decoded:
        locals[:0] = _take_initializers(lifting, decoded, depth + 1)
    body = items(fast_nodes.statements(lifting, decoded.pop("node", ()), depth + 1))
    annotation = fields.annotation(lifting, "Graph", decoded, _GRAPH_PARTS, depth)
    heading = _name_with_no_type(lifting, decoded), items(inputs), items(outputs), annotation
    return make(ast.Graph, (0, 0, *heading, items(locals), body, None, False))


def _take_initializers(lifting: Lifting, decoded: Fields, depth: int) -> list[ast.Declaration]:
    """Sparse ones stay among the graph's fields unless all have a readable form."""
    lifted = [tensors.tensor(lifting, each, depth) for each in decoded.pop("initializer", ())]
    sparse = decoded.get("sparse_initializer", ())
    if not lifting.is_plain and all(tensors.has_readable_form(lifting, each) for each in sparse):
        decoded.pop("sparse_initializer", None)
        lifted += filter(None, [tensors.sparse_tensor(lifting, each, depth) for each in sparse])
    return [
        ast.Declaration(
            0, 0, each.type, each.name or lifting.name(""), None, each.data, each.annotation
        )
        for each in lifted
    ]


def _value_infos(
    lifting: Lifting, encoded: Sequence[Buffer], depth: int
) -> list[fast_declarations.Lifted]:
    if not encoded:
        return []
    in_general = partial(_value_info, lifting, depth=depth)
    if lifting.takes_fast_paths:
        return fast_declarations.declarations(encoded, in_general)
    return list(map(in_general, encoded))


def _value_info(lifting: Lifting, data: Buffer, depth: int) -> ast.Declaration:
    decoded = lifting.decode("ValueInfo", data)
    type = types.type_of(lifting, bytes(decoded["type"]), depth + 1) if "type" in decoded else None
    done = ("name", "type") if type else ("name",)
    annotation = fields.annotation(lifting, "ValueInfo", decoded, done, depth)
    if type is None and lifting.is_plain:
        return ast.Declaration(0, 0, None, _name_with_no_type(lifting, decoded))
    name = lifting.name(decoded.get("name", ""))
    return ast.Declaration(0, 0, type or word(ast.UNTYPED), name, None, None, annotation)
