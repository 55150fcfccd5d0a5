"""A call of a whole model, which is replaced by that model's nodes."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.checker.nodes import check_node
from onnxc.diagnostics import Problem
from onnxc.ir.editing import spliced
from onnxc.ir.graph import Model, Node
from onnxc.ir.origins import place_only
from onnxc.ir.types import Type
from onnxc.lower.state import nodes
from onnxc.lower.state.scope import Results, Scope
from onnxc.source import Placed
from onnxc.support import limits


def inline(scope: Scope, model: Model, call: Node, place: Placed, is_sound: bool) -> Sequence[Type]:
    """The call is held to the model's signature. Its nodes were checked when it was loaded."""
    unit, graph = scope.unit, model.graph
    check_node(scope, call, is_sound)
    if len(call.inputs) != len(graph.inputs) or len(call.outputs) != len(graph.outputs):
        if not unit.findings.error_count:  # it was waived, but cannot be lowered
            unit.fail(Problem("import", place, "this call does not fit the model"))
    elif _is_within_limit(scope, len(graph.all_nodes()), place):
        prefix, compilation = unit.fresh_names.new(), unit.compilation
        compilation.totals.inlined_ir_version = max(
            compilation.totals.inlined_ir_version, model.ir_version or 0
        )
        for domain, version in model.opsets.items():
            unit.needs.domains.setdefault(domain, version)
        stored = _weights(scope, model, prefix, place)
        given = {each.name or "": f"{stored}/{each.name}" for each in graph.initializers}
        given |= {each.name: name for each, name in zip(graph.inputs, call.inputs, strict=True)}
        body = spliced(graph, prefix, given, call.outputs, None)
        origin = place_only(call.origin)
        for inner in body.all_graphs():
            inner.origin = None
            for node in inner.nodes:
                node.origin = origin
        scope.graph.nodes += body.nodes
    return [scope.types[name] for name in call.outputs]


def _is_within_limit(scope: Scope, count: int, place: Placed) -> bool:
    compilation = scope.unit.compilation
    compilation.totals.inlined_nodes += count
    if compilation.totals.inlined_nodes > limits.INLINED_NODES:
        message = f"imported models expand to more than {limits.INLINED_NODES:,} nodes"
        scope.unit.fail(Problem("limit", place, message))
    return compilation.totals.inlined_nodes <= limits.INLINED_NODES


def _weights(scope: Scope, model: Model, prefix: str, place: Placed) -> str:
    """Adds the weights unless an earlier call did, and gives the prefix of their names."""
    unit = scope.unit
    if model in unit.emitted.imported_weights:
        return unit.emitted.imported_weights[model]
    for each in model.graph.initializers:
        name = f"{prefix}/{each.name}"
        tensor = each._replace(name=name, origin=None)
        if unit.function:  # which has no initializers
            nodes.emit(scope, nodes.constant_op(tensor), [], Results([name]), place)
        else:
            unit.emitted.hoisted.append(tensor._replace(form="linked"))
            scope.hoist(name, tensor.type)
    if not unit.function:
        unit.emitted.imported_weights[model] = prefix
    return prefix
