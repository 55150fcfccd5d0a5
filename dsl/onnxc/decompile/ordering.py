"""Puts each step shortly before its first reader. Optimisers leave them in any order that runs."""

from __future__ import annotations

from onnxc.decompile.flow import Body, Step, Value
from onnxc.support.ordering import post_order


def reorder(body: Body) -> None:
    """Of a step's operands, the one with the longest history is computed first."""
    needs = {step: _makers(_all_read(step), body) for step in body.steps}
    depths: dict[Step, int] = {}
    for step in body.steps:
        depths[step] = 1 + max((depths[each] for each in needs[step]), default=0)
        needs[step].sort(key=lambda each: (-depths[each], each.position))
    ordered = post_order([*_makers(body.results, body), *body.steps], needs.__getitem__)
    for step, position in zip(ordered, [each.position for each in body.steps], strict=True):
        step.position = position
    body.steps = ordered


def _all_read(step: Step) -> list[Value]:
    values = step.values
    for block in step.blocks.values():
        values += [each for inner in block.steps for each in _all_read(inner)] + block.results
    return values


def _makers(values: list[Value], body: Body) -> list[Step]:
    return [*dict.fromkeys(each.step for each in values if each.step and each.step.body is body)]
