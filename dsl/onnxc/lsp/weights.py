"""Paths into weight files: what may follow one, and what one leads to."""

from __future__ import annotations

import re
from collections.abc import Iterator

from onnxc.diagnostics import Problem, counted
from onnxc.lower.values.weights import tensor_of
from onnxc.lsp.document import Document
from onnxc.lsp.index import Index
from onnxc.source import Span
from onnxc.syntax.strings import is_bare
from onnxc.tensors.trees import Tree

_PATH = re.compile(r"([A-Za-z_]\w*(?:\.\w+|\[[^]]*\])*)\.\w*\Z")


def described(index: Index, tree: Tree) -> str:
    if not tree.is_tensor:
        return f"a group of {counted(len(tree.children), 'item')}"
    try:
        return str(tensor_of(index.module.unit, tree, Span(0, 0)).type)
    except Problem as problem:
        return problem.message


def at(index: Index, offset: int) -> tuple[Span, Tree] | None:
    """The shortest path that reaches as far as the offset."""
    around = [each for each in index.symbol_table.weights if each.start <= offset <= each.end]
    place = min(around, key=lambda each: each.end - each.start, default=None)
    return place and (place, index.symbol_table.weights[place])


def children(document: Document, offset: int) -> Iterator[tuple[str, str]]:
    """Names and descriptions, if a dot after a path is being completed."""
    text, line = (
        document.source.text,
        document.source.line_span(document.source.position(offset)[0]),
    )
    path = document.index.module.trees and _PATH.search(
        text[max(line.start, offset - 500) : offset]
    )
    if not path:
        return
    dot = offset - len(path[0]) + len(path[1])
    # The path is followed with the unfinished part left out, or else all else on its line.
    for before, after in (
        (text[:dot], re.sub(r"^\w+", "", text[offset:])),
        (f"{text[: line.start]}_ = {path[1]}", text[line.end :]),
    ):
        index = document.index_of(before + after)
        if tree := index.symbol_table.weights.get(Span(len(before) - len(path[1]), len(before))):
            named = (name for name in tree.children if is_bare(name))
            yield from ((name, described(index, tree.children[name])) for name in named)
            return
