"""How many turns a Loop takes, where that is known before it runs."""

from __future__ import annotations

from onnxc.ir import sizes
from onnxc.ir.graph import Graph
from onnxc.ir.sizes import Dim
from onnxc.ir.types import UNKNOWN, Type


def turns(most: Type, condition: Type, body: Graph) -> tuple[Dim, bool]:
    """How many turns a Loop takes, and whether it is sure to take one."""
    count = (most.data or [None])[0]
    count = None if isinstance(count, float) else sizes.maximum(count, 0)
    starts = condition.kind == "absent" or condition.data == (1,)
    has_turn = starts and (most.kind == "absent" or sizes.least(count) > 0)
    return count if starts and _goes_on(body) else None, has_turn


def _goes_on(body: Graph) -> bool:
    """Whether its condition is true, or the one that it was given."""
    if len(body.inputs) < 2 or not body.outputs:
        return False
    name = body.outputs[0].name
    for node in reversed(body.nodes):
        if node.op.standard_name == "Identity" and node.outputs == [name] and node.inputs:
            name = node.inputs[0]
    return name == body.inputs[1].name or body.types.get(name, UNKNOWN).data == (1,)
