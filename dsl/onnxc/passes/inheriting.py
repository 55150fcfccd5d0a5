"""Gives the nodes that a pass has made the module of those that they replace."""

from __future__ import annotations

from onnxc.analysis.scopes import SCOPE_KEYS
from onnxc.ir.graph import Model
from onnxc.ir.notes import encoded_metadata, metadata_of


class Inheritance:
    """Made before a pass. A module in a node's names needs none, since fresh names keep a stem."""

    def __init__(self, model: Model) -> None:
        nodes = model.all_nodes()
        self._notes = {
            name: node.extra
            for node in nodes
            if b"name_scopes" in node.extra
            for name in node.outputs
        }
        self._bare = (
            {name for node in nodes if not node.extra for name in node.outputs}
            if self._notes
            else set()
        )

    def hand_down(self, model: Model) -> None:
        """A new node gives an old node's value, or feeds a new node that does."""
        if not self._notes:
            return
        inherited: dict[str, bytes] = {}
        for node in reversed(model.all_nodes()):
            if not node.extra and self._bare.isdisjoint(node.outputs):
                found = (self._notes.get(name) or inherited.get(name) for name in node.outputs)
                metadata = metadata_of("Node", next(filter(None, found), None))
                node.extra = encoded_metadata(
                    "Node", {key: metadata[key] for key in SCOPE_KEYS if key in metadata}
                )
            if node.extra:
                inherited |= dict.fromkeys(node.inputs, node.extra)
