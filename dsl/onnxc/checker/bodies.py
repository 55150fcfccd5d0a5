"""The subgraphs of a node: what it passes into them, and what it takes back."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest

from onnxc.checker import graphs
from onnxc.checker.scope import Named, Passed, Scope
from onnxc.diagnostics import Problem
from onnxc.ir import loops
from onnxc.ir.graph import Declared, Graph, Node
from onnxc.ir.types import POISONED, Type, either, merged
from onnxc.operators import constraints, control_flow, inference
from onnxc.operators.operation import Mismatch, Operation, Use

# Each loop that is followed multiplies the work for those inside it.
_DEEPEST_FOLLOWED_LOOP = 3
_MOST_TURNS = 8


def visit(scope: Scope, graph: Graph, passed: Passed | None = None) -> Named:
    if graph in scope.pending:
        return scope.pending.pop(graph)(passed)
    return graphs.check_graph(Scope(scope.unit, graph, scope, passed), passed)


def visit_all(scope: Scope, node: Node) -> None:
    for graph in node.op.graphs:
        visit(scope, graph)


def through(
    scope: Scope, node: Node, operation: Operation, inputs: tuple[Type, ...]
) -> Sequence[Type] | None:
    """Checks the subgraphs whatever happens. None if they have no say in the results."""
    try:
        use = _use(operation, inputs)
        passed = control_flow.body_inputs(use) if use else []
    except Mismatch:
        visit_all(scope, node)
        raise
    if use is None:
        visit_all(scope, node)
        return None
    errors_before, bodies = scope.unit.findings.error_count, dict[str, Named]()
    for attribute in node.op.attributes:
        for graph in attribute.graphs:
            is_dead = control_flow.is_dead_branch(use, attribute.name)
            bodies[attribute.name] = visit(scope, graph, Passed(use.name, passed, is_dead))
    if any(type is POISONED for body in bodies.values() for _, type in body):
        return [POISONED] * len(use.outputs)
    wanted = [name for name, spec in use.signature.attributes.items() if spec.kind == "graph"]
    if not bodies.keys() >= set(wanted):
        return use.outputs  # a reference hides one of the bodies
    results = control_flow.results(use, bodies)
    inference.check_outputs(use, results)
    is_followed = use.name == "Loop" and scope.loop_depth < _DEEPEST_FOLLOWED_LOOP
    if (
        is_followed
        and len(inputs) > 2
        and scope.unit.findings.error_count == errors_before
        and not scope.unit.findings.is_damaged
    ):
        results = _with_carried_shapes(scope, node.op.get("body"), use, passed, results)
    return _with_turns(scope, node.op.get("body"), use, results) if use.name == "Loop" else results


def _with_turns(scope: Scope, body: Graph, use: Use, results: list[Type]) -> list[Type]:
    """After no turn, onnxruntime gives a stack the sizes that its items declare, and else 0."""
    count, has_turn = loops.turns(use.input(0), use.input(1), body)
    is_trusted, carried = (
        has_turn or scope.unit.session.trusts_declarations,
        max(len(use.inputs) - 2, 0),
    )

    def stacked(type: Type, item: Declared) -> Type:
        if not type.shape:
            return type
        pairs = zip_longest(type.shape[1:], (item.type.shape or ())[: len(type.shape) - 1])
        dims = [
            dim if is_trusted or (isinstance(dim, int) and dim == own) else None
            for dim, own in pairs
        ]
        return type._replace(shape=(count, *dims))

    return (
        [*results[:carried], *map(stacked, results[carried:], body.outputs[carried + 1 :])]
        if len(body.outputs) == len(results) + 1
        else results
    )


def _use(operation: Operation, inputs: tuple[Type, ...]) -> Use | None:
    signature = operation.signature
    if signature is None or POISONED in inputs:
        return None
    if (outputs := operation.outputs.get(inputs)) is None:
        outputs = constraints.output_types(signature, inputs, len(operation.has_outputs))
        if signature.name == "If":  # whose one input has few types
            operation.outputs[inputs] = outputs
    use = Use(operation, signature, inputs, outputs)
    return use if control_flow.is_control_flow(use) else None


def _with_carried_shapes(
    scope: Scope, body: Graph, use: Use, passed: list[Type], results: list[Type]
) -> list[Type]:
    """Starts from the first turn's shapes, and forgets each size that a turn may change."""
    carried = [each.without_data() for each in use.inputs[2:]]
    if len(passed) != len(body.inputs):
        return results
    # onnxruntime gives the turn's number the rank that the body declares.
    if (shape := body.inputs[0].type.shape) in ((), (1,)):
        passed = [passed[0]._replace(shape=shape), *passed[1:]]
    first_types = {graph: graph.types for graph in body.all_graphs()}
    for turn in range(_MOST_TURNS):
        given = Passed("Loop", [*passed[:2], *carried], trusts_declarations=False)
        outputs, errors = _quietly(scope, body, given)
        if errors and not turn:
            return [scope.unit.report(errors[0])] * len(results)
        pairs = zip(carried, outputs[1:], strict=False)
        widened = [
            either(before, after.without_data()) if after.is_known else None
            for before, (_, after) in pairs
        ]
        if errors or None in widened:
            break
        if widened == carried:
            for graph, types in first_types.items():
                graph.types = {
                    name: _better(each, graph.types.get(name, each)) for name, each in types.items()
                }
            stacked = control_flow.results(use, {"body": outputs})[len(carried) :]
            return list(map(_better, results, [*carried, *stacked]))
        carried = list(filter(None, widened))
    for graph, types in first_types.items():
        graph.types = types
    return results


def _better(first: Type, second: Type) -> Type:
    return merged(first, second) or first


def _quietly(scope: Scope, body: Graph, passed: Passed) -> tuple[Named, list[Problem]]:
    """Checks a body again, and takes back all that this reports."""
    mark = scope.unit.findings.mark()
    outputs = graphs.check_graph(Scope(scope.unit, body, scope, passed), passed)
    return outputs, [each for each in scope.unit.findings.take_back(mark) if each.is_error]
