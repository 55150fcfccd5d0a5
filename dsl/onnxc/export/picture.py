"""A model as boxes, arrows and clusters, apart from any notation."""

from __future__ import annotations

from typing import NamedTuple

from onnxc.analysis.graph_view import GraphView
from onnxc.diagnostics import shorten
from onnxc.diagnostics.render import printable
from onnxc.export.attribute_text import attribute_text
from onnxc.ir.graph import Model, Node

_MOST_LINES = 8
_LINE_LENGTH = 48


class Box(NamedTuple):
    """`role` is "input", "output" or "operator"."""

    id: str
    role: str
    lines: list[str]


class Arrow(NamedTuple):
    start: str
    end: str
    lines: list[str]
    is_dashed: bool = False


class Cluster(NamedTuple):
    id: str
    title: str
    parts: list[Box | Cluster]


def _line(text: str) -> str:
    return printable(shorten(text, _LINE_LENGTH))


class Picture:
    """Initializers are listed in the boxes that use them, which spares most of the arrows."""

    def __init__(self, model: Model) -> None:
        self.arrows: list[Arrow] = []
        self._count = 0
        self.parts = self._graph(GraphView(model.graph), {}, None)

    def _id(self) -> str:
        self._count += 1
        return f"n{self._count}"

    def _graph(
        self, view: GraphView, outer: dict[str, str], owner: str | None
    ) -> list[Box | Cluster]:
        graph = view.graph
        stored = {each.name for each in graph.initializers}
        makers = {name: id for name, id in outer.items() if name not in stored}
        parts: list[Box | Cluster] = []
        for name in (each.name for each in graph.inputs if each.name not in stored):
            parts.append(box := Box(self._id(), "input", [_line(name)]))
            makers[name] = box.id
        for node in graph.nodes:
            parts.append(box := Box(self._id(), "operator", _node_lines(node, view, makers)))
            self._connect(view, makers, node.inputs, box.id)
            titles = [each.name for each in node.op.attributes for _ in each.graphs]
            for title, subgraph in zip(titles, view.within(node), strict=True):
                parts.append(
                    Cluster(self._id(), _line(title), self._graph(subgraph, makers, box.id))
                )
            makers |= dict.fromkeys(filter(None, node.outputs), box.id)
        for name in graph.output_names:
            parts.append(box := Box(self._id(), "output", [_line(name)]))
            self._connect(view, makers, [name], box.id)
            self.arrows += [Arrow(box.id, owner, [], is_dashed=True)] if owner else []
        return parts

    def _connect(self, view: GraphView, makers: dict[str, str], names: list[str], end: str) -> None:
        for name in names:
            if name in makers:
                type = view.type(name)
                self.arrows.append(
                    Arrow(makers[name], end, [_line(str(type))] if type.is_known else [])
                )


def _node_lines(node: Node, view: GraphView, makers: dict[str, str]) -> list[str]:
    details = [
        f"{each.name} = {attribute_text(each)}" for each in node.op.attributes if not each.graphs
    ]
    details += [
        f"{shorten(str(name), 24)}: {view.type(name)}"
        for name in node.inputs
        if name and name not in makers
    ]
    title = f"{node.op.domain}.{node.op.name}" if node.op.domain else node.op.name
    return list(
        map(_line, [title, *details[:_MOST_LINES], *["..."] * (len(details) > _MOST_LINES)])
    )
