"""Adds a node to its graph, and has it checked."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.checker.nodes import check_node, skip_node
from onnxc.ir.graph import Attribute, Node, Op
from onnxc.ir.origins import Site
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import UNKNOWN, Type
from onnxc.lower.state.scope import Results, Scope, Value
from onnxc.source import Placed
from onnxc.support.records import make
from onnxc.syntax import ast
from onnxc.tensors.nested import Nested


def node_of(
    scope: Scope,
    op: Op,
    operands: Sequence[Value],
    results: Results,
    place: Placed,
) -> Node:
    names, targets, label, extra = results
    call = place if isinstance(place, ast.Call) else None
    places = [each.place for each in operands]
    unit = scope.unit
    site = make(Site, (unit.source, place, call, places, targets, label, unit.trail, "", None))
    name = label and label.value
    if name and name in scope.labels and (scope.names.in_block or scope.names.renames):
        name = scope.unit.fresh_names.new(name)  # for a statement that is repeated
    return Node(op, [each.name for each in operands], list(names), site, name, extra)


def add(scope: Scope, node: Node, is_sound: bool = True, is_lost: bool = False) -> Sequence[Type]:
    """Gives the outputs' types. The mistake of an unsound or a lost node has been reported."""
    scope.graph.nodes.append(node)
    if is_lost:
        skip_node(scope, node)
    elif scope.unit.infers:
        check_node(scope, node, is_sound)
    if scope.pending:
        scope.fill_pending(node.op.graphs)
    if len(node.outputs) == 1:
        return [scope.types.get(node.outputs[0], UNKNOWN)]
    return [scope.types.get(name, UNKNOWN) for name in node.outputs]


def emit(
    scope: Scope, op: Op, operands: Sequence[Value], results: Results, place: Placed
) -> Sequence[Type]:
    return add(scope, node_of(scope, op, operands, results, place))


def emit_construct(
    scope: Scope,
    construct: str,
    op: Op,
    operands: Sequence[Value],
    results: Results,
    place: Placed,
    literal: Nested | None = None,
) -> Sequence[Type]:
    """A node that `checker/constructs.py` holds to more than its operator asks.

    It gets an `Op` of its own, since the checker does not look at a node whose results it knows.
    """
    node = node_of(scope, op.with_attributes(op.attributes), operands, results, place)
    assert isinstance(node.origin, Site)
    node.origin = node.origin._replace(construct=construct, literal=literal)
    return add(scope, node)


def value(scope: Scope, op: Op, operands: Sequence[Value], place: Placed) -> Value:
    """As `emit`, for one result that has no name."""
    results = scope.fresh()
    return Value(results.names[0], emit(scope, op, operands, results, place)[0], place)


def constant_op(tensor: Tensor) -> Op:
    return Op("Constant", [Attribute("value", "tensor", tensor)], states_domain=True)
