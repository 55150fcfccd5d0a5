"""A rewrite rule as its users see it, and what is checked of it apart from its two bodies."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

from onnxc.checker import places
from onnxc.checker.context import Definition
from onnxc.diagnostics import Problem, quoted
from onnxc.ir.editing import producers
from onnxc.ir.graph import Attribute, Graph, Node, has_default
from onnxc.operators.signature import Parameter
from onnxc.support.records import NamedTuple
from onnxc.syntax import ast

# From the attributes and the fixed sizes of a match. It raises `Problem` if they do not suffice.
Compute = Callable[[Mapping[str, Attribute], Mapping[str, int]], Attribute]


class Rule(NamedTuple):
    """Both bodies are defs with the same signature, which `inputs` and `outputs` give.

    `obstacle` is why the rule cannot be used at the opset that it was lowered for. If it
    `fails_at_match`, the pattern is sound, and a match is an error. `computed` has the
    replacement's attributes that only a match can work out, by the names that it refers to.
    """

    syntax: ast.Rule
    pattern: Definition
    replacement: Definition
    inputs: Sequence[Parameter]
    outputs: Sequence[Parameter]
    obstacle: Problem | None = None
    fails_at_match: bool = False
    computed: Mapping[str, Compute] = {}

    @property
    def name(self) -> str:
        return self.syntax.pattern.name.value


def unmatchable(rule: Rule) -> Iterator[Problem]:
    """For a rule whose bodies are sound."""
    function, syntax = rule.pattern.function, rule.syntax.pattern
    body = function.body
    if holder := next((node for node in body.nodes if node.op.graphs), None):
        help = "a rule matches within subgraphs, but not the node that holds one"
        yield Problem("bad_rule", places.site(holder).place, "a pattern has no blocks", help=help)
        return
    nodes, made_by = _needed(body), producers(body)
    read = {name for node in nodes for name in node.inputs}
    for each in ast.declarations_of(syntax.inputs):
        if each.name.value not in read:
            message = f"the pattern does not use {quoted(each.name.value)}, so nothing binds it"
            yield Problem("bad_rule", each.name, message)
    bound = {each.reference for node in nodes for each in node.op.attributes}
    for attribute, written in zip(
        function.attributes, ast.items_of(syntax.attributes), strict=True
    ):
        if attribute.name not in bound and not has_default(attribute):
            message = (
                f"the pattern does not use {quoted('@' + attribute.name)}, so nothing binds it"
            )
            yield Problem("bad_rule", written.name, message)
    if not body.outputs:
        yield Problem("bad_rule", syntax.outputs, "a rule needs an output")
    for each in ast.declarations_of(syntax.outputs):
        node = made_by.get(each.name.value)
        if node is None or node.op.standard_name == "Constant":
            message = f"no operator of the pattern computes {quoted(each.name.value)}"
            yield Problem("bad_rule", each.name, message)
            return
    if nodes and not _is_connected(nodes):
        message = "the pattern has parts that share no value"
        yield Problem("bad_rule", syntax.body, message, help="write a rule for each part")


def _needed(body: Graph) -> list[Node]:
    live, nodes = set(body.output_names), []
    for node in reversed(body.nodes):
        if live.intersection(filter(None, node.outputs)):
            live.update(node.inputs)
            nodes.append(node)
    return nodes


def _is_connected(nodes: list[Node]) -> bool:
    parts: list[set[str]] = []
    for node in nodes:
        values = {*node.inputs, *node.outputs} - {""}
        apart = [part for part in parts if part.isdisjoint(values)]
        parts = [*apart, values.union(*(part for part in parts if part not in apart))]
    return len(parts) == 1
