"""Hovers and inlay hints."""

from __future__ import annotations

from lsprotocol import types

from onnxc.diagnostics.render import printable
from onnxc.lower.consteval import arithmetic
from onnxc.lsp import markdown, weights
from onnxc.lsp.document import Document
from onnxc.syntax import ast
from onnxc.syntax.strings import spell_name


def hover(document: Document, params: types.HoverParams) -> types.Hover | None:
    index, offset = document.index, document.offset(params.position)
    found = index.at(offset)
    if weight := weights.at(index, offset):
        text = f"{weight[1].title}: {weights.described(index, weight[1])}"
        return types.Hover(markdown.code(text, "text"), document.range(weight[0]))
    if found and (const := index.symbol_table.consts.get(found.symbol.place)):
        text = f"const {spell_name(found.symbol.name)} = {arithmetic.shown(const.value)}"
        return types.Hover(markdown.code(text, "onnxtxt"), document.range(found.place))
    if found and found.symbol.kind == "value":
        text = f"{spell_name(found.symbol.name)}: {index.type_of(found.symbol)}"
        return types.Hover(markdown.code(text, "onnxtxt"), document.range(found.place))
    path = index.path_to(offset)
    if (
        found
        and found.symbol.kind == "function"
        and len(path) == 2
        and isinstance(path[0], (ast.Graph, ast.Extern))
    ):
        return types.Hover(markdown.definition(index.file, path[0]), document.range(found.place))
    if (
        path
        and isinstance(path[-1], ast.Operator)
        and (manual := markdown.manual(index.resolve(path[-1])))
    ):
        return types.Hover(manual, document.range(path[-1]))
    return None


def inlay_hints(document: Document, params: types.InlayHintParams) -> list[types.InlayHint]:
    index, asked = document.index, document.span(params.range)
    return [
        types.InlayHint(
            document.position(name.start),
            printable(str(type)),
            types.InlayHintKind.Type,
            padding_right=True,
        )
        for name, type in index.untyped_names(asked)
        if type.is_known and asked.start <= name.start <= asked.end
    ]
