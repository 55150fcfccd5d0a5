"""Chooses a type for the nodes that only move data, so that the fewest values need a Cast.

That is a minimum cut between the nodes that keep their type and those that take the new one, where
each value costs 1 if it has nodes on both sides.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable

OLD, NEW = "old", "new"
_UNCUT = 1 << 30
_Network = dict[Hashable, dict[Hashable, int]]


def staying(values: Iterable[set[Hashable]]) -> set[Hashable]:
    """Each value is the set of its free nodes, with `OLD` and `NEW` for the others.

    Gives the free nodes that keep their type. Where it costs the same, they take the new one.
    """
    network: _Network = defaultdict(dict)

    def link(start: Hashable, end: Hashable, capacity: int) -> None:
        network[start][end] = capacity
        network[end].setdefault(start, 0)

    entries: list[Hashable] = []
    for number, ends in enumerate(values):
        if len(ends) < 2 or {OLD, NEW} <= ends:
            continue
        entry, exit = (number, "in"), (number, "out")
        link(entry, exit, 1)
        for end in ends - {OLD, NEW}:
            link(end, entry, _UNCUT)
            link(exit, end, _UNCUT)
        if NEW in ends:
            link(exit, NEW, _UNCUT)
        if OLD in ends:
            entries.append(entry)
    cut_off: set[Hashable] = set()
    for each in entries:
        while each not in cut_off:
            _augment(network, each, cut_off)
    return cut_off


def _augment(network: _Network, start: Hashable, cut_off: set[Hashable]) -> None:
    """Sends one unit to `NEW`. If there is no way, none will open for all that was reached."""
    came_from, pending = {start: start}, deque([start])
    while pending and NEW not in came_from:
        here = pending.popleft()
        for there, capacity in network[here].items():
            if capacity and there not in came_from and there not in cut_off:
                came_from[there] = here
                pending.append(there)
    if NEW not in came_from:
        cut_off.update(came_from)
        return
    end: Hashable = NEW
    while end != start:
        network[came_from[end]][end] -= 1
        network[end][came_from[end]] += 1
        end = came_from[end]
