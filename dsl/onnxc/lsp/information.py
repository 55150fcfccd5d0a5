"""Hovers and inlay hints."""

from __future__ import annotations

import re

from lsprotocol import types

from onnxc.diagnostics.render import printable
from onnxc.driver import reference
from onnxc.lower.consteval import arithmetic
from onnxc.lower.state.callees import Resolved
from onnxc.lsp import weights
from onnxc.lsp.document import Document
from onnxc.syntax import ast
from onnxc.syntax.strings import spell_name


def fenced(text: str, language: str = "") -> types.MarkupContent:
    """In a fence that the text cannot close, since names and comments come from the file."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    safe = "\n".join(map(printable, text.expandtabs().split("\n")))
    return types.MarkupContent(types.MarkupKind.Markdown, f"{fence}{language}\n{safe}\n{fence}")


def manual_of(resolved: Resolved) -> str | None:
    signature = resolved.callee.signature
    if resolved.definition:
        return reference.definition_manual(*resolved.definition)
    if signature and resolved.model:
        return reference.call_heading(signature)
    return signature and reference.operator_manual(signature, resolved.callee.opset)


def hover(document: Document, params: types.HoverParams) -> types.Hover | None:
    index, offset = document.index, document.offset(params.position)
    found = index.at(offset)
    if weight := weights.at(index, offset):
        text = f"{weight[1].title}: {weights.described(index, weight[1])}"
        return types.Hover(fenced(text, "text"), document.range(weight[0]))
    if found and (const := index.symbol_table.consts.get(found.symbol.place)):
        text = f"const {spell_name(found.symbol.name)} = {arithmetic.shown(const.value)}"
        return types.Hover(fenced(text, "onnxtxt"), document.range(found.place))
    if found and found.symbol.kind == "value":
        text = f"{spell_name(found.symbol.name)}: {index.type_of(found.symbol)}"
        return types.Hover(fenced(text, "onnxtxt"), document.range(found.place))
    path = index.path_to(offset)
    if (
        found
        and found.symbol.kind == "function"
        and len(path) == 2
        and isinstance(path[0], (ast.Graph, ast.Extern))
    ):
        return types.Hover(
            fenced(reference.definition_manual(index.file, path[0])), document.range(found.place)
        )
    if (
        path
        and isinstance(path[-1], ast.Operator)
        and (manual := manual_of(index.resolve(path[-1])))
    ):
        return types.Hover(fenced(manual, "text"), document.range(path[-1]))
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
