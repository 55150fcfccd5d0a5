"""Folds the tree of groups until no level is too large to read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from onnxc.analysis.costs import Costs
from onnxc.ir.graph import Node
from onnxc.support.ordering import post_order
from onnxc.viewing import repeats
from onnxc.viewing.dataflow import SMALL_MODEL, Dataflow
from onnxc.viewing.groups import Group, Item, nodes_in

# The first level is shown whole, so it has fewer boxes than the others may.
MOST_BOXES, _MOST_FIRST_BOXES = 48, SMALL_MODEL
# Among modules, loose nodes are folded if the level has more boxes than this.
_FEW_BOXES = 12
_SMALLEST_PART, _MOST_PARTS = 4, 10
# A module with this share of the model's nodes only wraps it, and is opened on the first level.
_WRAPPING = 0.6


class Folder:
    def __init__(self, flow: Dataflow, costs: Costs) -> None:
        self._flow, self._costs = flow, costs
        self._positions = {node: at for at, node in enumerate(flow.inputs)}
        # For a node that is drawn in the place of its module, the module's own name.
        self.module_names: dict[Node, str] = {}

    def fold(self, model: Group) -> None:
        self._drop_thin_groups(model)
        self._open_wrappers(model)
        self._fold(model, _MOST_FIRST_BOXES)

    def _drawn(self, group: Group) -> list[Item]:
        return [each for each in group.items if each not in self._flow.sizes]

    def _drop_thin_groups(self, group: Group) -> None:
        """A module of one node is drawn as that node. A turn that is one call is that call."""
        items: list[Item] = []
        for item in group.items:
            if isinstance(item, Node):
                items.append(item)
                continue
            self._drop_thin_groups(item)
            drawn = self._drawn(item)
            is_thin = len(drawn) <= 1 and item.kind in ("module", "turn")
            if is_thin and drawn and isinstance(only := drawn[0], Group) and only.has_level:
                is_thin = self._inherits(only, item)
            elif is_thin and drawn and isinstance(only, Node) and item.kind == "module":
                self.module_names[only] = _joined(item.name, self.module_names.get(only, ""))
            items += item.items if is_thin else [item]
            group.constants += item.constants if is_thin else ()
        group.items = items

    def _inherits(self, inner: Group, outer: Group) -> bool:
        """Whether the only item of a group takes its place."""
        if outer.kind == "turn":
            inner.name, inner.series = outer.name, outer.series
        elif not (outer.series or outer.title):
            inner.name = _joined(outer.name, inner.name)
        else:
            return False
        return True

    def _open_wrappers(self, model: Group) -> None:
        total = _size(model)
        while wrapper := next((each for each in model.items if _wraps(each, total)), None):
            assert isinstance(wrapper, Group)
            for item in wrapper.items:
                if isinstance(item, Group) and item.kind == "module":
                    item.name = _joined(wrapper.name, item.name)
                    item.series = item.series and _joined(wrapper.name, item.series)
                elif isinstance(item, Node) and item in self.module_names:
                    self.module_names[item] = _joined(wrapper.name, self.module_names[item])
            at = model.items.index(wrapper)
            model.items[at : at + 1] = wrapper.items
            model.constants += wrapper.constants

    def _fold(self, group: Group, most: int = MOST_BOXES) -> None:
        for item in group.items:
            if isinstance(item, Group):
                self._fold(item)
        if not group.has_level:
            return
        sizes = [each for each in group.items if each in self._flow.sizes]
        items = sorted(self._drawn(group), key=self._end)
        items = repeats.folded(items, self._flow, self._costs, self._turn)
        group.items = self._divided(self._with_parts(items), most)
        if sizes:
            group.items.append(Group("sizes", "Sizes", "", self._divided(sizes, MOST_BOXES)))

    def _turn(self, title: str, name: str, items: list[Item]) -> Group:
        return Group("turn", title, name, self._divided(self._with_parts(items), MOST_BOXES))

    def _end(self, item: Item) -> int:
        return max((self._positions[each] for each in nodes_in(item)), default=0)

    def _sources(self, items: Sequence[Item]) -> dict[Item, list[Item]]:
        """For each item, those that it has arrows from."""
        flow, owners = self._flow, {node: item for item in items for node in nodes_in(item)}
        sources: dict[Item, dict[Item, None]] = {item: {} for item in items}
        for node, item in owners.items():
            results = (value for graph in node.op.graphs for value in flow.given_by(graph))
            for value in (*flow.read_by(node), *results):
                source = owners.get(value.maker) if value.maker else None
                is_drawn = not value.is_inline or node in flow.sizes
                if source and source is not item and is_drawn:
                    sources[item][source] = None
        return {item: list(each) for item, each in sources.items()}

    def _with_parts(self, items: list[Item]) -> list[Item]:
        """Among modules, each connected set of loose nodes becomes a part, the largest first."""
        if len(items) <= _FEW_BOXES or not any(map(_is_layer, items)):
            return items
        count, parts = len(items), dict[Item, Group]()
        if count <= MOST_BOXES and 2 * sum(map(_size, filter(_is_layer, items))) < count:
            return items  # the loose nodes are what the level is about
        for members in sorted(self._loose_sets(items), key=len, reverse=True):
            if len(members) < _SMALLEST_PART or count <= _FEW_BOXES:
                break
            part = Group("part", "", "", self._divided(members, MOST_BOXES))
            parts |= dict.fromkeys(members, part)
            count -= len(members) - 1
        return sorted({parts.get(each, each): None for each in items}, key=self._end)

    def _loose_sets(self, items: list[Item]) -> Iterator[list[Item]]:
        """The nodes of a set come after the same module, so no module lies between two of them."""
        sources, stages = self._sources(items), dict[Item, int]()
        neighbours: dict[Item, list[Item]] = {each: [] for each in items if not _is_layer(each)}
        for at, item in enumerate(items):
            earlier = (stages.get(each, -1) for each in sources[item])
            stages[item] = max(earlier, default=-1) if item in neighbours else at
        # A node that feeds only loose nodes goes with the earliest of them.
        latest: dict[Item, int] = {}
        for item in reversed(items):
            if item in neighbours:
                stages[item] = max(stages[item], latest.get(item, -1))
            for source in sources[item]:
                stage = stages[item] if item in neighbours else -1
                latest[source] = min(latest.get(source, stage), stage)
        for item in neighbours:
            for source in sources[item]:
                if source in neighbours and stages[source] == stages[item]:
                    neighbours[item].append(source)
                    neighbours[source].append(item)
        seen: set[Item] = set()
        for item in neighbours:
            if item not in seen:
                members = post_order([item], neighbours.__getitem__)
                seen.update(members)
                yield sorted(members, key=self._end)

    def _divided(self, items: Sequence[Item], most: int) -> list[Item]:
        """Into parts of about one size, with cuts where the fewest arrows cross."""
        if len(items) <= most:
            return list(items)
        sources = self._sources(items)
        read = {each for item in items for each in sources[item]}
        # From the results backwards, so that each node comes just before it is needed.
        ends = [each for each in items if each not in read]
        order = post_order([*ends, *items], sources.__getitem__)
        parts = [order[start:end] for start, end in pairwise(_cuts(order, sources))]
        return [
            Group("part", "", f"part {at} of {len(parts)}", self._divided(each, MOST_BOXES))
            for at, each in enumerate(parts, 1)
        ]


def _cuts(order: list[Item], sources: dict[Item, list[Item]]) -> list[int]:
    positions = {item: at for at, item in enumerate(order)}
    last_reads = {source: at for at, item in enumerate(order) for source in sources[item]}
    steps = Counter[int]()
    for item, last in last_reads.items():
        if last > positions[item]:
            steps[positions[item] + 1] += 1
            steps[last + 1] -= 1
    crossing = list(accumulate(steps[at] for at in range(len(order))))
    count = -(-len(order) // (MOST_BOXES // 2))
    while count > _MOST_PARTS:  # each part is then divided again
        count = max(-(-count // _MOST_PARTS), 2)
    width, cuts = len(order) / count, [0]
    for number in range(1, count):
        ideal, reach = round(number * width), int(width / 3)
        near = range(ideal - reach, ideal + reach + 1)
        cuts.append(min((crossing[at], abs(at - ideal), at) for at in near)[2])
    return [*cuts, len(order)]


def _size(item: Item) -> int:
    return sum(1 for _ in nodes_in(item))


def _is_layer(item: Item) -> bool:
    return isinstance(item, Group) and item.kind in ("module", "call", "turn", "repeat")


def _wraps(item: Item, total: int) -> bool:
    is_module = isinstance(item, Group) and item.kind == "module" and not item.series
    return is_module and _size(item) >= _WRAPPING * total


def _joined(outer: str, inner: str) -> str:
    return f"{outer}.{inner}" if inner else outer
