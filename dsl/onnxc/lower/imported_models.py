"""A call of a whole model, which is replaced by that model's nodes."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc import limits
from onnxc.diagnostics import Problem
from onnxc.lower import constants, nodes, tensors
from onnxc.lower.options import ImportedModel
from onnxc.lower.scope import Scope
from onnxc.source import Placed
from onnxc.wire.encode import GRAPH


def inline(
    scope: Scope, model: ImportedModel, inputs: Sequence[str], outputs: Sequence[str], place: Placed
) -> None:
    unit, compilation = scope.unit, scope.unit.compilation
    if unit.arguments is not None:  # a call is only being checked
        return
    compilation.inlined_nodes += model.node_count
    if compilation.inlined_nodes > limits.INLINED_NODES:
        if compilation.inlined_nodes - model.node_count <= limits.INLINED_NODES:
            message = f"imported models expand to more than {limits.INLINED_NODES:,} nodes"
            unit.fail(Problem("limit", place, message))
        return
    prefix = unit.fresh_names.next()
    for domain, version in model.opsets.items():
        unit.domains.setdefault(domain, version)
    unit.ir_version = max(unit.ir_version, model.ir_version)
    for node in model.nodes(inputs, outputs, prefix, _weights(scope, model, prefix, place)):
        scope.add_node(node)


def _weights(scope: Scope, model: ImportedModel, prefix: str, place: Placed) -> str:
    """Emits the weights unless an earlier call did, and gives the prefix of their names."""
    unit = scope.unit
    if unit.function:  # which has no initializers
        for name, encoded in model.weights(prefix):
            type = tensors.type_of_encoded(encoded)
            constants.constant_node(scope, encoded, type, nodes.Results([name]), place)
        return prefix
    if model not in unit.imported_weights:
        unit.imported_weights[model] = prefix
        for _, encoded in model.weights(prefix):
            unit.hoisted += GRAPH.pieces("initializer", tensors.stored(scope, encoded))
            unit.use_feature("initializer")
    return unit.imported_weights[model]
