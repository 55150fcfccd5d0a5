"""Gives the nodes that a pass has made the module of those that they replace."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from itertools import count
from typing import TypeVar

from onnxc.analysis.scopes import SCOPE_KEYS
from onnxc.ir.graph import Model, Node
from onnxc.ir.notes import encoded_metadata, metadata_of

T = TypeVar("T")


class Inheritance:
    """Made before a pass. A node has its module in its metadata, or in its label's slashes."""

    def __init__(self, model: Model) -> None:
        nodes = model.all_nodes()
        scoped = (node for node in nodes if b"name_scopes" in node.extra)
        self._notes = {name: node.extra for node in scoped for name in node.outputs}
        self._folders = {
            name: node.name.rpartition("/")[0]
            for node in nodes
            if node.name and "/" in node.name
            for name in node.outputs
        }
        has_modules = self._notes or self._folders
        self._old = {name for node in nodes for name in node.outputs} if has_modules else set()

    def hand_down(self, model: Model) -> None:
        if not self._old:
            return
        nodes = model.all_nodes()
        for node, notes in _heirs(nodes, self._notes, self._old):
            if not node.extra:
                metadata = metadata_of("Node", notes)
                scopes = {key: metadata[key] for key in SCOPE_KEYS if key in metadata}
                node.extra = encoded_metadata("Node", scopes)
        labels, numbers = {node.name for node in nodes}, count(1)
        for node, folder in _heirs(nodes, self._folders, self._old):
            if not node.name:
                choices = (f"{folder}/{node.op.name}__{each}" for each in numbers)
                node.name = next(each for each in choices if each not in labels)


def _heirs(
    nodes: list[Node], estates: Mapping[str, T], old: Collection[str]
) -> Iterator[tuple[Node, T]]:
    """A node inherits if it gives an old node's value, or a new value for one that inherits."""
    handed: dict[str, T] = {}
    for node in reversed(nodes) if estates else ():
        found = ((estates if name in old else handed).get(name) for name in node.outputs if name)
        if (estate := next((each for each in found if each is not None), None)) is not None:
            handed |= dict.fromkeys(node.inputs, estate)
            yield node, estate
