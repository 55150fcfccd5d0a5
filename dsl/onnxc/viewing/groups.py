"""What a box can stand for, other than one node."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from onnxc.analysis.costs import Cost, Costs
from onnxc.ir.graph import Graph, Node


class Group:
    """`kind` is one of these:

    - "model", "module", or "call", of a function or a def;
    - "turn", of a `static for` or of a run of several modules;
    - "part", some nodes that belong together, and "sizes", those that work out sizes;
    - "repeat", whose items are alike, and "flow", a node whose items are each a "subgraph". These
      two have no level: they are entered at one of their items.

    `title` says what it is, and `name` which one. `node` is that of a call or a flow, and `path` a
    module's. Groups with the same `series`, if they have one, may be a repeat.
    """

    def __init__(self, kind: str, title: str, name: str = "", items: Sequence[Item] = ()) -> None:
        self.kind, self.title, self.name, self.items = kind, title, name, list(items)
        self.constants: list[Node] = []
        self.node: Node | None = None
        self.graph: Graph | None = None
        self.cost: Cost | None = None
        self.path = self.series = ""

    @property
    def has_level(self) -> bool:
        return self.kind not in ("repeat", "flow")

    def walk(self) -> Iterator[Group]:
        """Itself, and then all within it."""
        yield self
        for item in self.items:
            if isinstance(item, Group):
                yield from item.walk()


Item = Group | Node


def nodes_in(item: Item) -> Iterator[Node]:
    """Those of the model, whose calls have been replaced by their nodes."""
    if isinstance(item, Node):
        yield item
        return
    for group in item.walk():
        if group.node and group.kind == "flow":
            yield group.node
        yield from (each for each in group.items if isinstance(each, Node))
        yield from group.constants


def cost_of(item: Item, costs: Costs) -> Cost:
    """A group's is kept, so its nodes must not change after this."""
    if isinstance(item, Node):
        return costs.of_nodes[item]
    if item.cost is None:
        item.cost = Cost()
        own = [item.node] if item.node and item.kind == "flow" else []
        for each in (*own, *item.items, *item.constants):
            item.cost.include(cost_of(each, costs))
    return item.cost
