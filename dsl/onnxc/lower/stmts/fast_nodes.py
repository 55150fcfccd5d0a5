"""Fast path: makes the nodes of a plain run without making a tree for each.

It checks nothing itself. A row that needs more than its head's operator goes to the general path.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from onnxc.checker.nodes import check_node
from onnxc.ir.graph import Node, Op
from onnxc.lower.consteval import evaluation
from onnxc.lower.state import callees
from onnxc.lower.state.scope import Scope
from onnxc.lower.values import attributes
from onnxc.syntax import ast
from onnxc.syntax.columns import bare_names

# Such a tensor counts anew at each use.
_IS_STORED_OR_FILLED = re.compile(r'\.\.\.|\{[^}]*:|"\s*:').search


def lower(scope: Scope, run: ast.NodeRun, skipped: bool = False) -> Iterator[int]:
    """Yields each row that the caller must lower, when it is due; with `skipped`, the first too."""
    unit, names = scope.unit, scope.names
    recall = unit.compilation.options.recall
    is_recalled = run.bounds and recall and not (skipped or scope.parent or unit.function)
    is_special = run.bounds or '""' in run.labels or names.in_block or names.renames
    if is_special and not is_recalled:
        yield from range(len(run.heads))
        return
    if scope.frame:
        scope.frame.define_run(run)
    if is_recalled and recall:
        yield from recall(scope, run)
        return
    ops, infers, add = unit.caches.ops_by_head, unit.infers, scope.graph.nodes.append
    site, types = scope.text.sites_in(run, unit.trail), scope.types
    # Any name of these, and any input that is not a value, may mean something else than it says.
    indirect = {*names.bindings, *names.body.varying}
    rows = zip(
        bare_names(run.labels),
        bare_names(run.outputs),
        run.heads,
        bare_names(run.inputs),
        strict=True,
    )
    for index, (label, results, head, operands) in enumerate(rows):
        inputs = operands.split(",") if operands or run.inputs[index] else []
        outputs = results.split(",")
        op = ops.get(head) or _learn(scope, run.calls[head], head)
        if infers:
            for name in inputs:
                if name not in types:
                    op = None
            if (
                "_" in outputs
                or "_" in inputs
                or (indirect and not indirect.isdisjoint(inputs + outputs))
            ):
                op = None
        if op is None or (skipped and not index):
            yield index
            indirect.update(name for name in outputs if name in names.bindings)
            continue
        add(node := Node(op, inputs, outputs, (site, index), label or None))
        if infers:
            check_node(scope, node)


def _learn(scope: Scope, call: ast.Call, head: str) -> Op | None:
    ops, findings = scope.unit.caches.ops_by_head, scope.unit.findings
    if head not in ops:
        mark, count = findings.mark(), findings.count
        ops[head] = _op_of(scope, call, head)
        if findings.count > count:
            # The parsed head has no places, so the general path must find these again.
            findings.take_back(mark)
            ops[head] = None
    return ops[head]


def _op_of(scope: Scope, call: ast.Call, head: str) -> Op | None:
    if ("{" in head or "[" in head) and _IS_STORED_OR_FILLED(head):
        return None
    name = call.operator.name
    if name in scope.names.bindings or name in scope.unit.module.consts.items:
        return None
    resolved = callees.resolve(scope.unit, call.operator)
    function = resolved.callee.function
    is_special = evaluation.built_in(scope, call) or callees.is_method(scope, call.operator)
    if (
        resolved.is_lost
        or resolved.model
        or (function and (function.is_expanded or callees.assumes_usual_types(function)))
        or is_special
    ):
        return None
    if call.attributes and scope.may_have_consts:
        return None
    return resolved.op(attributes.lower_all(scope, resolved, call))
