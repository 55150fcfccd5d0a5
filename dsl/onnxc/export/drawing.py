"""Writes a picture of every node as Graphviz's DOT or as Mermaid, for other tools to lay out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from onnxc.export.picture import Box, Cluster, Picture
from onnxc.ir.graph import Model

_FILLS = {"input": "#dbeafe", "output": "#dcfce7", "operator": "#f8fafc"}


def draw(model: Model, extension: str) -> bytes:
    lines = (_mermaid if extension == ".mmd" else _dot)(Picture(model))
    return "".join(f"{line}\n" for line in lines).encode()


def _dot_text(lines: Sequence[str]) -> str:
    escaped = (
        line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines
    )
    return '"' + "\\n".join(escaped) + '"'


def _dot(picture: Picture) -> Iterator[str]:
    def parts(items: Sequence[Box | Cluster], indent: str) -> Iterator[str]:
        for item in items:
            if isinstance(item, Cluster):
                yield f"{indent}subgraph cluster_{item.id} {{"
                yield f"{indent}  label={_dot_text([item.title])}"
                yield from parts(item.parts, f"{indent}  ")
                yield f"{indent}}}"
            else:
                shape = "box" if item.role == "operator" else "ellipse"
                look = f'shape={shape}, fillcolor="{_FILLS[item.role]}"'
                yield f"{indent}{item.id} [{look}, label={_dot_text(item.lines)}]"

    yield "digraph model {"
    yield '  graph [fontname="Helvetica", fontsize=11, style="rounded", color="#94a3b8"]'
    yield '  node [fontname="Helvetica", fontsize=11, style="filled,rounded", color="#475569"]'
    yield '  edge [fontname="Helvetica", fontsize=9, color="#475569"]'
    yield from parts(picture.parts, "  ")
    for arrow in picture.arrows:
        style = (
            "style=dashed"
            if arrow.is_dashed
            else f"label={_dot_text([f' {each}' for each in arrow.lines])}"
        )
        yield f"  {arrow.start} -> {arrow.end} [{style}]"
    yield "}"


def _mermaid_text(lines: Sequence[str]) -> str:
    """Mermaid reads HTML, Markdown and directives in labels, so little is left unescaped."""
    escaped = (
        "".join(c if c.isalnum() or c in " .,=?/[]-" else f"#{ord(c)};" for c in line)
        for line in lines
    )
    return '"' + ("<br/>".join(escaped) or " ") + '"'


def _mermaid(picture: Picture) -> Iterator[str]:
    def parts(items: Sequence[Box | Cluster], indent: str) -> Iterator[str]:
        for item in items:
            if isinstance(item, Cluster):
                yield f"{indent}subgraph {item.id} [{_mermaid_text([item.title])}]"
                yield from parts(item.parts, f"{indent}  ")
                yield f"{indent}end"
            else:
                text = _mermaid_text(item.lines)
                yield (
                    f"{indent}{item.id}[{text}]"
                    if item.role == "operator"
                    else f"{indent}{item.id}([{text}])"
                )

    yield "flowchart TD"
    yield from parts(picture.parts, "  ")
    for arrow in picture.arrows:
        label = f"|{_mermaid_text(arrow.lines)}|" if arrow.lines else ""
        yield f"  {arrow.start} {'-.->' if arrow.is_dashed else '-->'}{label} {arrow.end}"
