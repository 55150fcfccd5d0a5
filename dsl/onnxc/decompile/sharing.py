"""Moves what all layers share out of the first, where the exporter's CSE has left it."""

from __future__ import annotations

from collections import defaultdict

from onnxc.analysis.scopes import Path, common_path
from onnxc.decompile.flow import Body, Step, Weight


def hoist(main: Body) -> None:
    """Only what rests on none of that layer's weights: any other value is a result of the layer."""
    readers = defaultdict[Step, list[Step]](list)
    learnt_in: dict[Step, Path] = {}  # the innermost module in which a weight has gone into it
    steps = sorted(main.all_steps(), key=lambda each: each.index)
    for step in steps:
        makers = [each.step for each in step.values if each.step]
        for maker in makers:
            readers[maker].append(step)
        if any(isinstance(each, Weight) for each in step.values):
            learnt_in[step] = step.module
        elif around := [
            common_path([learnt_in[each], step.module]) for each in makers if each in learnt_in
        ]:
            learnt_in[step] = max(around, key=len)
    moved: set[Step] = set()
    for step in reversed(steps):
        outer = common_path([step.module, *(each.module for each in readers[step])])
        layer = step.module[: len(outer) + 1]
        if outer == step.module or len(learnt_in.get(step, ())) > len(outer):
            continue
        is_shared = layer[-1].isdigit() and any(
            each.module[: len(layer)] == layer for each in readers[step]
        )
        if is_shared or not moved.isdisjoint(readers[step]):
            step.module = outer
            moved.add(step)
