"""Manuals as Markdown. What comes from a user's file stays text: no link, image or HTML."""

from __future__ import annotations

import re

from lsprotocol import types

from onnxc.diagnostics.render import printable
from onnxc.driver import reference
from onnxc.lower.state.callees import Resolved
from onnxc.syntax import ast


def _content(*parts: str) -> types.MarkupContent:
    return types.MarkupContent(types.MarkupKind.Markdown, "\n\n".join(filter(None, parts)))


def _fenced(text: str, language: str = "onnxtxt") -> str:
    """In a fence that the text cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    safe = "\n".join(map(printable, text.expandtabs().split("\n")))
    return f"{fence}{language}\n{safe}\n{fence}"


def _prose(comment: str) -> str:
    """Of all Markdown, a comment keeps only `code`."""
    lines = (printable(each).strip() for each in comment.split("\n"))
    return re.sub(
        r"(?<!`)`[^`\n]+`(?!`)|([][\\`*_<>&!#|~])",
        lambda found: f"\\{found[1]}" if found[1] else found[0],
        "\n".join(lines),
    )


def code(text: str, language: str) -> types.MarkupContent:
    return _content(_fenced(text, language))


def definition(
    file: ast.File, item: ast.Graph | ast.Extern, has_heading: bool = True
) -> types.MarkupContent:
    heading = _fenced(reference.heading_of(item, file)) if has_heading else ""
    return _content(heading, _prose(reference.doc_comment(file, item)))


def manual(resolved: Resolved, has_heading: bool = True) -> types.MarkupContent | None:
    """Signature help shows the heading itself, so it asks for none."""
    signature = resolved.callee.signature
    if resolved.definition:
        return definition(*resolved.definition, has_heading)
    if signature is None:
        return None
    heading = _fenced(reference.call_heading(signature)) if has_heading else ""
    if resolved.model:
        return _content(heading)
    found = reference.operator_manual(signature, resolved.callee.opset)
    sections = (
        f"**{title}**\n\n" + "\n".join(f"- `{name}` {note}".rstrip() for name, note in rows)
        for title, rows in found.sections.items()
    )
    return _content(heading, *map(_from_onnx, (found.doc, f"*{found.origin}*", *sections)))


def _from_onnx(doc: str) -> str:
    """Its relative links lead nowhere here, and `Tensor<T>` would be taken for HTML."""
    unlinked = re.sub(r"\[([^]]+)\]\((?!http)[^)]*\)", r"\1", doc)
    return re.sub(r"(`+)[\s\S]*?\1|(<)(?=\w)", lambda each: "\\<" if each[2] else each[0], unlinked)
