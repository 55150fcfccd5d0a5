"""The inside of one group, as boxes with arrows between them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from onnxc.ir.graph import Node
from onnxc.viewing.dataflow import Dataflow, Value
from onnxc.viewing.groups import Group, Item, nodes_in

_FEW_PORTS, _MOST_PORTS = 3, 8


class Port:
    """Values that enter a level, or leave it. `side` is "input" or "output"."""

    def __init__(self, side: str, values: list[Value]) -> None:
        self.side, self.values = side, values


Box = Item | Port


class Arrow(NamedTuple):
    """`start` and `end` count the level's boxes."""

    start: int
    end: int
    values: list[Value]


class Level(NamedTuple):
    """`gives` has, for each item, the values that are read outside it."""

    group: Group
    boxes: list[Box]
    arrows: list[Arrow]
    gives: dict[Item, list[Value]]


def all_levels(group: Group, flow: Dataflow, gives: Sequence[Value] = ()) -> Iterator[Level]:
    """Each before those within it. Those of repeats and flows are not shown."""
    level = level_of(group, flow, gives)
    yield level
    for item in group.items:
        if isinstance(item, Group):
            yield from all_levels(item, flow, level.gives[item])


def level_of(group: Group, flow: Dataflow, gives: Sequence[Value] = ()) -> Level:
    """`gives` are the values of the group that are read outside it."""
    owners = {node: item for item in group.items for node in nodes_in(item)}
    # What works out sizes has arrows only among itself.
    is_sizes = bool(owners) and flow.sizes.issuperset(owners)
    readers: dict[Value, dict[Item, None]] = {}
    if group.graph:
        readers = {each: {} for each in flow.read_by(group.graph)}
        gives = flow.given_by(group.graph)
    for node, item in owners.items():
        results = (value for graph in node.op.graphs for value in flow.given_by(graph))
        for value in (*flow.read_by(node), *results):
            if not _is_within(value, item, owners):
                readers.setdefault(value, {})[item] = None
    made: dict[Item, list[Value]] = {item: [] for item in group.items}
    for value in dict.fromkeys((*readers, *gives)):
        if value.maker in owners:
            made[owners[value.maker]].append(value)

    def is_drawn(value: Value) -> bool:
        return not value.is_inline or (is_sizes and value.role == "value")

    drawn = {
        value: [each for each in items if is_sizes or not _is_sizes(each)]
        for value, items in readers.items()
        if is_drawn(value)
    }
    if not group.graph:  # a graph shows even the inputs that nothing reads
        drawn = {value: items for value, items in drawn.items() if items}
    leaving = [each for each in dict.fromkeys(gives) if is_drawn(each)]
    return Level(group, *_connected(group.items, owners, drawn, leaving), made)


def _is_sizes(item: Item) -> bool:
    return isinstance(item, Group) and item.kind == "sizes"


def _is_within(value: Value, item: Item, owners: dict[Node, Item]) -> bool:
    """The inputs of a subgraph are within the node that has it."""
    return owners.get(value.maker or value.owner) is item  # type: ignore[arg-type]


def _connected(
    items: list[Item],
    owners: dict[Node, Item],
    readers: dict[Value, list[Item]],
    results: list[Value],
) -> tuple[list[Box], list[Arrow]]:
    entering = [each for each in dict.fromkeys((*readers, *results)) if each.maker not in owners]
    inputs = _ports("input", entering, lambda each: tuple(readers.get(each, ())))
    starts: dict[Value, Box] = {value: port for port in inputs for value in port.values}
    starts |= {v: owners[v.maker] for v in (*readers, *results) if v.maker and v.maker in owners}
    outputs = _ports("output", results, starts.__getitem__)
    boxes: list[Box] = [*inputs, *items, *outputs]
    numbers = {box: at for at, box in enumerate(boxes)}
    ends: list[tuple[Value, Box]] = [(value, item) for value in readers for item in readers[value]]
    ends += [(value, port) for port in outputs for value in port.values]
    arrows: dict[tuple[int, int], list[Value]] = {}
    for value, end in ends:
        arrows.setdefault((numbers[starts[value]], numbers[end]), []).append(value)
    return boxes, [Arrow(*pair, values) for pair, values in arrows.items()]


def _ports(side: str, values: list[Value], neighbours: Callable[[Value], Hashable]) -> list[Port]:
    """Of many values, those that go to the same boxes share a port."""
    is_few = len(values) <= _FEW_PORTS
    ports = [[each] for each in values] if is_few else grouped(values, neighbours)
    if len(ports) > _MOST_PORTS:
        ports[_MOST_PORTS - 1 :] = [[each for port in ports[_MOST_PORTS - 1 :] for each in port]]
    return [Port(side, each) for each in ports]


def grouped(values: list[Value], key: Callable[[Value], Hashable]) -> list[list[Value]]:
    groups: dict[Hashable, list[Value]] = {}
    for value in values:
        groups.setdefault(key(value), []).append(value)
    return list(groups.values())
