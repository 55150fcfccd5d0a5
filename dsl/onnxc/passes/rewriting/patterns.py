"""A rule's pattern, as the steps that a match takes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from onnxc.ir.editing import producers
from onnxc.ir.graph import Attribute, Graph, Node
from onnxc.operators.signature import Parameter
from onnxc.passes.job import Untransformable
from onnxc.passes.rewriting.forms import without_conditions
from onnxc.passes.rewriting.literals import literal_of
from onnxc.support.records import NamedTuple

_GLANCE = 3


def inner_types(signature: Sequence[Parameter], body: Graph) -> dict[str, Parameter]:
    """Those that stand on the pattern's assignments."""
    outer = {each.name for each in signature}
    typed = (each for each in body.value_infos if each.name not in outer)
    return {each.name: Parameter(each.name, pattern=each.type) for each in typed}


class PatternNode(NamedTuple):
    """A node, found as the producer of a value that is bound by then, or among its users."""

    node: Node
    value: str
    is_user: bool


class Pattern:
    """One form of a rule's. `literals` has each constant, as the attribute of a Constant."""

    def __init__(self, name: str, body: Graph, signature: Sequence[Parameter] = ()) -> None:
        """`signature` has the inputs and outputs, as far as they are declared."""
        self.name, self.body = name, without_conditions(body)
        self.literals: dict[str, Attribute] = {}
        self.typed = {each.name: each for each in signature}
        self.inner = inner_types(signature, self.body)
        outputs, nodes = self.body.output_names, list[Node]()
        cast: set[str] = set()
        for node in self.body.nodes:
            literal = literal_of(node, self.literals, cast)
            if literal and node.first_output not in outputs:
                self.literals[node.first_output] = literal
            else:
                nodes.append(node)
        self.steps = self._steps(nodes)
        made_by = {name: node for node in nodes for name in node.outputs if name}
        self._sources = {
            node: [made_by[name] for name in node.inputs if name in made_by] for node in nodes
        }

    def may_end_at(self, node: Node, made_by: Mapping[str, Node]) -> bool:
        """A glance at the operators of the last few nodes, which rules most places out."""

        def fits(wanted: Node, found: Node, depth: int) -> bool:
            if wanted.op.name != found.op.name or not depth:
                return wanted.op.name == found.op.name
            sources = [made_by[name] for name in found.inputs if name in made_by]
            return all(
                any(fits(own, each, depth - 1) for each in sources) for own in self._sources[wanted]
            )

        return fits(self.steps[0].node, node, _GLANCE)

    def _steps(self, nodes: list[Node]) -> list[PatternNode]:
        """From the last node backwards, since a value has one producer but may have many users."""
        made_by, left = producers(self.body), dict.fromkeys(nodes[:-1])
        steps = [PatternNode(nodes[-1], "", False)]
        bound = dict.fromkeys(self._values(nodes[-1]))
        while left:
            behind = (
                PatternNode(made_by[name], name, False)
                for name in bound
                if made_by.get(name) in left
            )
            ahead = (
                PatternNode(node, name, True)
                for node in left
                for name in node.inputs
                if name in bound
            )
            step = next(behind, None) or next(ahead, None)
            if step is None:
                raise Untransformable(f"{self.name} has parts that share no value")
            steps.append(step)
            del left[step.node]
            bound |= dict.fromkeys(self._values(step.node))
        return steps

    def _values(self, node: Node) -> list[str]:
        return [
            name for name in (*node.inputs, *node.outputs) if name and name not in self.literals
        ]
