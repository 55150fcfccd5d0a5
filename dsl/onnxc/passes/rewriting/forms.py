"""A rule's body as plain nodes: its defs expanded, and one form for each choice that it offers."""

from __future__ import annotations

from collections.abc import Iterator

from onnxc.checker.context import Definition
from onnxc.ir.editing import copied, producers, rename_values, replace_uses
from onnxc.ir.graph import Function, FunctionKey, Graph, Node, Op
from onnxc.passes import cleanup
from onnxc.passes.instances import instantiate
from onnxc.passes.job import Untransformable
from onnxc.support import limits

# The defs of the standard library's `match`.
EITHER, WHEN = (("onnxc.match", name, "") for name in ("Either", "When"))


def forms_of(definition: Definition) -> list[Graph]:
    """The earlier operand of an `Either` comes first."""
    forms, pending = list[Graph](), [_expanded(definition)]
    while pending:
        body = pending.pop()
        choices = [at for at, node in enumerate(body.nodes) if node.op.key == EITHER]
        if choices:
            pending += (_chosen(body, choices[-1], operand) for operand in (1, 0))
        else:
            forms.append(body)
        if len(forms) + len(pending) > limits.RULE_FORMS:
            raise Untransformable(f"a rule has more than {limits.RULE_FORMS:,} forms")
    return forms


def without_conditions(body: Graph) -> Graph:
    while found := [at for at, node in enumerate(body.nodes) if node.op.key == WHEN]:
        body = _chosen(body, found[0], 0)
    return body


def _chosen(body: Graph, position: int, operand: int) -> Graph:
    """A copy in which a node has given way to one of its operands."""
    body = copied(body)
    node = body.nodes[position]
    source, result = node.inputs[operand], node.outputs[0]
    if result not in body.output_names:
        replace_uses(body, {result: source})
        rename_values(body, {result: source})
    elif source in producers(body) and source not in body.output_names:
        rename_values(body, {source: result})
    else:
        node.op, node.inputs = Op("Identity"), [source]
        cleanup.drop_dead(body)
        return body
    del body.nodes[position]
    cleanup.drop_dead(body)
    return body


def _expanded(definition: Definition) -> Graph:
    """A copy of a body, with the nodes of the defs that it calls, and no dead ones."""
    body = copied(definition.function.body)
    callees, pending = dict[FunctionKey, Function](), [definition]
    while pending:
        unit = pending.pop().unit
        if unit:
            for each in unit.needs.callees:
                key = each.function.key
                if each.function.is_def and key not in callees and key not in (EITHER, WHEN):
                    callees[key] = each.function
                    pending.append(each)
    calls = 0

    def expanded(nodes: list[Node]) -> Iterator[Node]:
        nonlocal calls
        for node in nodes:
            if function := callees.get(node.op.key):
                if (calls := calls + len(function.body.nodes)) > limits.RULE_NODES:
                    raise Untransformable(f"a rule has more than {limits.RULE_NODES:,} nodes")
                yield from expanded(instantiate(function, node, f"\0{calls}").nodes)
            else:
                for graph in node.op.graphs:
                    graph.nodes = list(expanded(graph.nodes))
                yield node

    body.nodes = list(expanded(body.nodes))
    cleanup.drop_dead(body)
    return body
