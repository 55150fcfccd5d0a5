"""A model as boxes, arrows and clusters, apart from any notation."""

from __future__ import annotations

import re
from typing import NamedTuple

from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, helper

from onnxc.diagnostics import shorten
from onnxc.diagnostics.render import printable
from onnxc.tensors.elements import ELEMENT_ATTRIBUTES, element_name
from onnxc.transforms import graphs
from onnxc.transforms.facts import Facts, with_types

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
    return printable(shorten(re.sub(r"\bunk__\d+", "?", str(text)), _LINE_LENGTH))


class Picture:
    """Initializers are listed in the boxes that use them, which spares most of the arrows."""

    def __init__(self, model: ModelProto) -> None:
        self.arrows: list[Arrow] = []
        self._count = 0
        self.parts = self._graph(Facts(model.graph, with_types(model).graph), {}, None)

    def _id(self) -> str:
        self._count += 1
        return f"n{self._count}"

    def _graph(self, facts: Facts, outer: dict[str, str], owner: str | None) -> list[Box | Cluster]:
        graph = facts.body
        assert isinstance(graph, GraphProto)
        stored = {each.name for each in graph.initializer}
        makers = {name: id for name, id in outer.items() if name not in stored}
        parts: list[Box | Cluster] = []
        for name in (each.name for each in graph.input if each.name not in stored):
            parts.append(box := Box(self._id(), "input", [_line(name)]))
            makers[name] = box.id
        for node, inner in facts.nodes():
            parts.append(box := Box(self._id(), "operator", _node_lines(node, facts, makers)))
            self._connect(facts, makers, list(node.input), box.id)
            titles = [
                each.name
                for each in node.attribute
                for _ in ([each.g] if each.HasField("g") else each.graphs)
            ]
            for title, subgraph in zip(titles, inner, strict=True):
                parts.append(
                    Cluster(self._id(), _line(title), self._graph(subgraph, makers, box.id))
                )
            makers |= dict.fromkeys(filter(None, node.output), box.id)
        for name in graphs.output_names(graph):
            parts.append(box := Box(self._id(), "output", [_line(name)]))
            self._connect(facts, makers, [name], box.id)
            self.arrows += [Arrow(box.id, owner, [], is_dashed=True)] if owner else []
        return parts

    def _connect(self, facts: Facts, makers: dict[str, str], names: list[str], end: str) -> None:
        for name in names:
            if name in makers:
                type = facts.type(name)
                self.arrows.append(
                    Arrow(makers[name], end, [_line(str(type))] if type.is_known else [])
                )


def _node_lines(node: NodeProto, facts: Facts, makers: dict[str, str]) -> list[str]:
    details = [
        f"{each.name} = {_value(each)}"
        for each in node.attribute
        if not (each.HasField("g") or each.graphs)
    ]
    details += [
        f"{shorten(str(name), 24)}: {facts.type(name)}"
        for name in node.input
        if name and name not in makers
    ]
    title = f"{node.domain}.{node.op_type}" if node.domain else node.op_type
    return list(
        map(_line, [title, *details[:_MOST_LINES], *["..."] * (len(details) > _MOST_LINES)])
    )


def _value(attribute: AttributeProto) -> str:
    if attribute.ref_attr_name or not attribute.type:
        return f"@{attribute.ref_attr_name}"
    if attribute.HasField("t"):
        return f"{element_name(attribute.t.data_type)}{list(attribute.t.dims) or ''}"
    value = helper.get_attribute_value(attribute)
    if attribute.name in ELEMENT_ATTRIBUTES and isinstance(value, int):
        return element_name(value)
    items = [_item(each) for each in (value[:_LINE_LENGTH] if isinstance(value, list) else [value])]
    return f"[{', '.join(items)}]" if isinstance(value, list) else items[0]


def _item(value: object) -> str:
    if isinstance(value, bytes):
        return f'"{value.decode("utf-8", "replace")}"'
    if isinstance(value, float):
        return f"{value:.6g}"
    return str(value) if isinstance(value, int) else "..."
