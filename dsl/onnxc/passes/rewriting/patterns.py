"""A rule's pattern, as the steps that a match takes."""

from __future__ import annotations

from collections.abc import Iterator

from onnxc import limits
from onnxc.checker.context import Definition
from onnxc.checker.rules import Rule
from onnxc.ir.editing import copied, producers
from onnxc.ir.graph import Attribute, Graph, Node
from onnxc.passes import cleanup
from onnxc.passes.instances import instantiate
from onnxc.passes.job import Untransformable
from onnxc.records import NamedTuple

CASTS = ("Cast", "CastLike")


def flattened(definition: Definition) -> Graph:
    """A copy of a body, with the nodes of the defs that it calls, and no dead ones."""
    body = copied(definition.function.body)
    callees, pending = {}, [definition]
    while pending:
        unit = pending.pop().unit
        for each in unit.callees if unit else ():
            if each.function.is_def and each.function.key not in callees:
                callees[each.function.key] = each.function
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


class Step(NamedTuple):
    """A node, found as the producer of a value that is bound by then, or among its users."""

    node: Node
    value: str
    is_user: bool


class Pattern:
    """`literals` has the attribute of each Constant, by its name and by that of a Cast of it."""

    def __init__(self, rule: Rule) -> None:
        self.rule, self.body = rule, flattened(rule.pattern)
        self.literals: dict[str, Attribute] = {}
        self.inputs = {each.name: each for each in rule.inputs}
        self.typed = {each.name: each for each in (*rule.inputs, *rule.outputs)}
        outputs, nodes = self.body.output_names, list[Node]()
        for node in self.body.nodes:
            name, operator = node.first_output, node.op.standard_name
            if operator == "Constant" and name not in outputs:
                self.literals[name] = node.op.attributes[0]
            elif operator in CASTS and node.inputs[0] in self.literals and name not in outputs:
                self.literals[name] = self.literals[node.inputs[0]]
            else:
                nodes.append(node)
        self.steps = self._steps(nodes)

    def _steps(self, nodes: list[Node]) -> list[Step]:
        """From the last node backwards, since a value has one producer but may have many users."""
        made_by, left = producers(self.body), dict.fromkeys(nodes[:-1])
        steps = [Step(nodes[-1], "", False)]
        bound = dict.fromkeys(self._values(nodes[-1]))
        while left:
            behind = (
                Step(made_by[name], name, False) for name in bound if made_by.get(name) in left
            )
            ahead = (
                Step(node, name, True) for node in left for name in node.inputs if name in bound
            )
            step = next(behind, None) or next(ahead, None)
            if step is None:
                raise Untransformable(
                    f"the pattern of {self.rule.name} has parts that share no value"
                )
            steps.append(step)
            del left[step.node]
            bound |= dict.fromkeys(self._values(step.node))
        return steps

    def _values(self, node: Node) -> list[str]:
        return [
            name for name in (*node.inputs, *node.outputs) if name and name not in self.literals
        ]
