"""Finds runs of alike groups on one level, such as the layers of a transformer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise

from onnxc.analysis.costs import Costs, are_alike
from onnxc.viewing.dataflow import Dataflow
from onnxc.viewing.groups import Group, Item, cost_of, nodes_in

# Some authors keep a list for each sublayer, and take one module from each in turn.
_LONGEST_TURN = 6
NewTurn = Callable[[str, str, list[Item]], Group]


def folded(items: list[Item], flow: Dataflow, costs: Costs, new_turn: NewTurn) -> list[Item]:
    """`items` are in the order in which they end. Loose nodes within a run join its turns."""
    places = [at for at, each in enumerate(items) if isinstance(each, Group) and each.has_level]
    groups = [each for each in items if isinstance(each, Group) and each.has_level]
    finder, result, done, first = _Finder(groups, flow, costs), list[Item](), 0, 0
    while first < len(groups):
        period, count = finder.longest_run(first)
        if count < 2:
            first += 1
            continue
        ends = [places[first + turn * period - 1] + 1 for turn in range(1, count + 1)]
        turns = [items[start:end] for start, end in pairwise([places[first], *ends])]
        heads = [groups[first + turn * period :][:period] for turn in range(count)]
        result += [*items[done : places[first]], _repeat(turns, heads, new_turn)]
        done, first = ends[-1], first + period * count
    return result + items[done:]


class _Finder:
    def __init__(self, groups: list[Group], flow: Dataflow, costs: Costs) -> None:
        self._groups, self._flow = groups, flow
        self._costs = {each: cost_of(each, costs) for each in groups if each.series}

    def longest_run(self, first: int) -> tuple[int, int]:
        """How many groups a turn has, and how many turns there are."""
        runs = [(each, self._turns(first, each)) for each in range(1, _LONGEST_TURN + 1)]
        return max(runs, key=lambda each: (each[0] * each[1] * (each[1] > 1), -each[0]))

    def _turns(self, first: int, period: int) -> int:
        groups, at = self._groups, first + period
        while at < len(groups) and self._follows(groups[at - period], groups[at], period):
            at += 1
        return (at - first) // period

    def _follows(self, first: Group, second: Group, period: int) -> bool:
        if not first.series or (first.series, first.title) != (second.series, second.title):
            return False
        ours, theirs = self._costs[first], self._costs[second]
        # The first layer often holds tables that all of them read.
        is_same_work = bool(first.title) and ours.macs.value() == theirs.macs.value() != 0
        figures = ((each.parameters, each.macs.value()) for each in (ours, theirs))
        if not (is_same_work or are_alike(*figures)):
            return False
        if first.kind == "call" and not first.series.startswith("turn "):
            return period == 1 and self._feeds(first, second)
        return bool(first.title) or ours.nodes <= 2 * theirs.nodes <= 4 * ours.nodes

    def _feeds(self, first: Group, second: Group) -> bool:
        """Two calls side by side, as for a query and a key, are no repeat."""
        makers = set(nodes_in(first))
        return any(v.maker in makers for node in nodes_in(second) for v in self._flow.read_by(node))


def _repeat(turns: list[list[Item]], heads: list[list[Group]], new_turn: NewTurn) -> Group:
    words = (each.title or (each.series.strip(".") if each.path else "") for each in heads[0])
    title = " + ".join(dict.fromkeys(filter(None, words)))
    members: Sequence[Group] = [each[0] for each in heads]
    if any(len(each) > 1 for each in turns):
        members = [
            new_turn(title, head.name, items) for head, items in zip(members, turns, strict=True)
        ]
    first, last = members[0].name, members[-1].name
    stem = first.rstrip("0123456789")
    name = f"{first}–{last.removeprefix(stem)}" if first != last else ""
    return Group("repeat", members[0].title or title, name, members)
