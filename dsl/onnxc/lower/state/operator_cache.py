"""Fast path: keeps what a compilation learnt of standard operators, for the next one.

That pays off for many small fixtures. An operator means the same in two texts if their versions are
the same, and neither defines or imports anything.
"""

from __future__ import annotations

from onnxc.checker.context import Callee
from onnxc.ir.graph import Op
from onnxc.lower.state.context import Unit
from onnxc.operators.operation import Operation

_MOST_KEPT = 256
_LONGEST_HEAD = 200
_learnt: dict[object, tuple[dict[str, Op | None], dict[Op, tuple[Callee, Operation]]]] = {}


def _key(unit: Unit) -> object:
    module, options, opsets = unit.module, unit.compilation.options, unit.opsets
    if (
        not (module.is_alone and options.checks)
        or options.models
        or options.symbol_table
        or module.file.problems
    ):
        return None
    return opsets.header.ir_version, opsets.is_listed, options.default_opset, *opsets.stated.items()


def recall(unit: Unit) -> None:
    if found := _learnt.get(_key(unit)):
        unit.caches.ops_by_head, unit.caches.operations = found[0].copy(), found[1].copy()


def keep(unit: Unit) -> None:
    if (key := _key(unit)) is None or unit.compilation.totals.hides_structure:
        return
    earlier = _learnt.get(key, ({}, {}))
    if unit.caches.ops_by_head.keys() <= earlier[0].keys():
        return
    if len(_learnt) >= _MOST_KEPT or len(earlier[0]) >= _MOST_KEPT:
        _learnt.clear()
        earlier = {}, {}
    heads, operations = earlier[0].copy(), earlier[1].copy()
    for head in list(unit.caches.ops_by_head.keys() - heads.keys())[:_MOST_KEPT]:
        op = unit.caches.ops_by_head[head]
        known = (
            op and not op.domain and len(head) <= _LONGEST_HEAD and unit.caches.operations.get(op)
        )
        if op and known and known[0].signature and known[0].signature.origin == "onnx":
            heads[head], operations[op] = op, known
    _learnt[key] = heads, operations  # as a whole, since another thread may be reading
