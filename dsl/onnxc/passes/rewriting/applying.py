"""Applies one rule throughout one graph."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import repeat

from onnxc.checker.context import Definition
from onnxc.checker.rewrite_rules import Rule
from onnxc.diagnostics import NOWHERE, Problem, quoted
from onnxc.ir.editing import in_dataflow_order
from onnxc.ir.fresh_names import ModelNames
from onnxc.ir.graph import Graph, Node
from onnxc.ir.types import merged
from onnxc.operators.defaults import Defaults
from onnxc.passes.job import Untransformable
from onnxc.passes.rewriting.index import Index
from onnxc.passes.rewriting.matching import Match, Matcher
from onnxc.passes.rewriting.patterns import Pattern
from onnxc.passes.rewriting.replacing import Template, settled
from onnxc.support import limits


class Unfit(Untransformable):
    """A replacement that is wrong where its pattern matched."""

    def __init__(self, rule: Rule, reason: str, node: Node) -> None:
        super().__init__(f"the rule {quoted(rule.name)} matches here, but {reason}", node)
        self.rule = rule


class Budget:
    """How many more matches it takes to show that the rules never settle."""

    def __init__(self, nodes: int) -> None:
        self._left = self._total = limits.REWRITES + limits.REWRITES_PER_NODE * nodes

    def spend(self, rule: Rule, node: Node) -> None:
        self._left -= 1
        if self._left < 0:
            reason = f"after {self._total:,} matches, {quoted(rule.name)} still matches here"
            raise Untransformable(f"the rules never settle: {reason}", node)


class Applier:
    """If it `is_wary`, it passes over a match that is wrong, or that would leave a node needed."""

    def __init__(
        self,
        rule: Rule,
        form: Graph,
        template: Template | None,
        opsets: Mapping[str, int],
        names: ModelNames,
        budget: Budget,
        is_wary: bool,
    ) -> None:
        self.rule, self.template, self.count = rule, template, 0
        pattern = Pattern(rule.name, form, [*rule.inputs, *rule.outputs])
        self.matcher = Matcher(pattern, Defaults(opsets))
        self._names, self._budget, self._is_wary = names, budget, is_wary
        self._outputs = [each.name for each in self.rule.outputs]

    def apply(self, index: Index, function: Definition | None) -> bool:
        """New nodes are tried at once, so that one walk follows a chain of matches."""
        graph, before = index.graph, self.count
        if not any(map(self._may_match, graph.nodes, repeat(index))):
            return False
        self._index, self._function = index, function
        pending, order = graph.nodes[::-1], list[Node]()
        while pending:
            order.append(node := pending.pop())
            if node not in index.removed and self._may_match(node, index):
                match = self.matcher.match(index, node, self._objection)
                pending += self._replace(match)[::-1] if match else ()
        if self.count > before:
            graph.nodes = [node for node in order if node not in index.removed]
            if len(self._outputs) > 1:
                graph.nodes = in_dataflow_order(graph.nodes)
        return self.count > before

    def _may_match(self, node: Node, index: Index) -> bool:
        """The nearest miss is of no interest to one that is wary."""
        if node.op.name != self.matcher.key[1] or node.op.key != self.matcher.key:
            return False
        return not self._is_wary or self.matcher.pattern.may_end_at(node, index.producers)

    def _objection(self, match: Match) -> str:
        index, outputs = self._index, {match.values[name] for name in self._outputs}
        inputs = [match.values.get(each.name, "") for each in self.rule.inputs]
        if len(outputs) < len(self._outputs):
            return "two of the pattern's outputs are one value"
        if not any(map(index.is_needed, outputs)):
            return "nothing uses its result"
        if len(outputs) > 1 and index.depends_on(inputs, outputs):
            return "one of the pattern's inputs is computed from one of its outputs"
        is_copy = [node.op.name for node in match.nodes] == ["Identity"] and outputs <= index.pinned
        if is_copy and self.template and self.template.renames == [True]:
            self._index.renamings.append(match.nodes[0])
            return "it only gives an output its name"
        inner = {name for node in match.nodes for name in node.outputs if name} - outputs
        if self._is_wary and any(
            name in index.pinned or index.users[name].keys() - match.nodes for name in inner
        ):
            return "another node needs a value from within it"
        try:
            attributes = settled(self.rule, match.attributes, match.variables)
        except Problem as problem:
            return problem.message
        return "" if not self.template or self.template.holds(attributes) else "a condition fails"

    def _replace(self, match: Match) -> list[Node]:
        index, root = self._index, match.nodes[0]
        outputs = [match.values[name] for name in self._outputs]
        try:
            body = self._checked(match, outputs)
        except Problem as problem:
            if self._is_wary:
                return []
            raise Unfit(self.rule, f"its replacement fails: {problem.message}", root) from None
        self._budget.spend(self.rule, root)
        self.count += 1
        for name in outputs:  # the old node stays if another of its outputs is needed
            old, unused = index.producers[name], self._names.new(name)
            old.outputs = [unused if each == name else each for each in old.outputs]
            index.producers[unused], index.types[unused] = old, index.type(name)
        index.types.update(body.types | {name: index.type(name) for name in outputs})
        for node in body.nodes:
            index.add(node)
        self._see_through_renamings(outputs)
        index.drop_unneeded([*match.nodes, *body.nodes])
        if root in index.removed and body.nodes[-1].name is None:
            body.nodes[-1].name = root.name
        return body.nodes

    def _checked(self, match: Match, outputs: list[str]) -> Graph:
        if self.template is None:
            raise self.rule.obstacle or AssertionError
        index, origin = self._index, match.nodes[0].origin
        inputs = [match.values.get(each.name, "") for each in self.rule.inputs]
        prefix = self._names.new(outputs[0])
        attributes = settled(self.rule, match.attributes, match.variables)
        body = self.template.instance(inputs, outputs, attributes, prefix, origin)
        types = {name: index.type(name) for name in inputs if name}
        self.template.check(body, types, self._function)
        for own, name in zip(self._outputs, outputs, strict=True):
            old, new = index.type(name).without_data(), body.types[name].without_data()
            if merged(old, new) is None:
                message = f"it gives {quoted(own)} as {new}, in the place of {old}"
                raise Problem("type_mismatch", NOWHERE, message)
        return body

    def _see_through_renamings(self, outputs: list[str]) -> None:
        assert self.template
        for name, is_renaming in zip(outputs, self.template.renames, strict=True):
            node = self._index.producers[name]
            if is_renaming and name in self._index.pinned:
                self._index.renamings.append(node)
            elif is_renaming:
                self._index.redirect(name, node.inputs[0])
