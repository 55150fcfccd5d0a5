"""What differs between two models, for each side of the page."""

from __future__ import annotations

from typing import NamedTuple

from onnxc import diffing
from onnxc.diffing.flow import Vertex
from onnxc.driver.loaded import Loaded
from onnxc.export.attribute_text import attribute_text
from onnxc.export.summary import title_of
from onnxc.ir.editing import copied_model
from onnxc.ir.graph import Node


class Change(NamedTuple):
    """`number` is the same on both sides. With no `node`, it is of the weight of this `name`."""

    number: int
    kind: str
    node: Node | None
    name: str
    details: list[str]


class Changes(NamedTuple):
    summary: list[str]
    old: list[Change]
    new: list[Change]


def changes_between(first: Loaded, second: Loaded) -> Changes:
    # Comparing takes the exporter's notes off, and those tell the modules.
    copies = [
        Loaded(each.origin, each.source, copied_model(each.model)) for each in (first, second)
    ]
    originals = {
        twin: node
        for copy, loaded in zip(copies, (first, second), strict=True)
        for twin, node in zip(copy.model.all_nodes(), loaded.model.all_nodes(), strict=True)
    }
    summary, edits = diffing.edits(*copies)
    changes = Changes(summary, [], [])
    for number, edit in enumerate(edits):
        details = list(filter(None, (edit.detail, *_details(edit.old, edit.new))))
        for side, vertex in ((changes.old, edit.old), (changes.new, edit.new)):
            if vertex:
                node = originals[vertex.node] if vertex.node else None
                side.append(Change(number, edit.kind, node, "".join(vertex.names[:1]), details))
    return changes


def _details(old: Vertex | None, new: Vertex | None) -> list[str]:
    if not (old and old.node and new and new.node):
        return []
    before, after = (
        {
            "operator": title_of(node.op),
            "inputs": f"({', '.join(node.inputs)})" if old.form == new.form else "",
            **{each.name: attribute_text(each) for each in node.op.attributes if not each.graphs},
        }
        for node in (old.node, new.node)
    )
    return [
        f"{name}: {before.get(name, 'none')} -> {after.get(name, 'none')}"
        for name in before | after
        if before.get(name) != after.get(name)
    ]
