"""Gives the first of two matched graphs the names and the order of the second.

Their texts then differ only where their dataflow does.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from onnxc.diffing.flow import UNDEFINED, Scope
from onnxc.diffing.matching import Matching
from onnxc.ir.editing import rename_values
from onnxc.ir.graph import Node

T = TypeVar("T")


class Alignment:
    """Notes what it changes, since that is a difference too."""

    def __init__(self) -> None:
        self.renamed_values: list[tuple[str, str]] = []
        self.renamed_nodes: list[tuple[str, str]] = []
        self.reordered: dict[str, None] = {}

    def adopt_attribute_order(self, matching: Matching) -> None:
        for ours, theirs in _node_pairs(matching):
            if len(ours.op.attributes) > 1:
                wanted = [each.name for each in theirs.op.attributes]
                attributes = _in_order(ours.op.attributes, wanted, lambda each: each.name)
                ours.op = ours.op.with_attributes(attributes)

    def adopt_names(self, matching: Matching, fixed: set[str]) -> None:
        """The body's `fixed` names stay. No two values of a graph come to have one name."""
        for ours, theirs in _node_pairs(matching):
            if ours.op.key == theirs.op.key and (ours.name or "") != (theirs.name or ""):
                self.renamed_nodes.append((ours.name or "", theirs.name or ""))
                ours.name = theirs.name
        flow = matching.first
        fixed = fixed | {each.names[0] for each in flow.of_kind(UNDEFINED)}
        own = self._new_names(matching, fixed)
        taken = {
            name for each in (*flow.vertices, *matching.second.vertices) for name in each.names
        }
        visible: dict[Scope, ChainMap[str, str]] = {}
        adopted = {name for names in own.values() for name in names.values()}
        for scope in flow.scopes:
            names = own.get(scope, {})
            for name in scope.graph.defined_names():
                if name not in names:
                    names[name] = _spare(name, taken) if name in adopted else name
            owner = scope.owner
            visible[scope] = visible[owner.scope].new_child(names) if owner else ChainMap(names)
            rename_values(scope.graph, visible[scope])

    def _new_names(self, matching: Matching, fixed: set[str]) -> dict[Scope, dict[str, str]]:
        top = matching.first.top
        own = {top: {name: name for name in fixed}}
        used = {(top, name) for name in fixed}
        for ours, theirs in matching.pairs():
            names = own.setdefault(ours.scope, {})
            for old, new in zip(ours.names, theirs.names, strict=False):
                if old and new and old not in names and (ours.scope, new) not in used:
                    names[old] = new
                    used.add((ours.scope, new))
                    if old != new:
                        self.renamed_values.append((old, new))
        return own

    def adopt_order(self, matching: Matching) -> None:
        """After the names, by which declarations are found."""
        partners = dict(_node_pairs(matching))
        for scope, other in matching.scope_pairs():
            ours, theirs = scope.graph, other.graph
            ours.nodes = self._ordered("nodes", ours.nodes, theirs.nodes, partners.get)
            ours.initializers = self._ordered(
                "initializers",
                ours.initializers,
                [each.name for each in theirs.initializers],
                lambda each: each.name,
            )
            ours.value_infos = self._ordered(
                "declared types",
                ours.value_infos,
                [each.name for each in theirs.value_infos],
                lambda each: each.name,
            )

    def _ordered(
        self, what: str, items: list[T], wanted: Sequence[Hashable], key: Callable[[T], Hashable]
    ) -> list[T]:
        if list(map(key, items)) == wanted:
            return items
        ordered = _in_order(items, wanted, key)
        if any(a is not b for a, b in zip(items, ordered, strict=True)):
            self.reordered[what] = None
        return ordered


def _node_pairs(matching: Matching) -> Iterable[tuple[Node, Node]]:
    return ((a.node, b.node) for a, b in matching.pairs() if a.node and b.node)


def _in_order(
    items: Sequence[T], wanted: Sequence[Hashable], key: Callable[[T], Hashable]
) -> list[T]:
    """An item that has no place in the wanted order stays behind the one before it."""
    places = {each: index for index, each in enumerate(wanted)}
    place, placed = -1, []
    for item in items:
        place = places.get(key(item), place)
        placed.append((place, item))
    return [item for _, item in sorted(placed, key=lambda each: each[0])]


def _spare(name: str, taken: set[str]) -> str:
    """For a value that is gone, and whose name another now has."""
    spare = f"{name}_old"
    while spare in taken:
        spare += "_old"
    return spare
