"""Applies rules to a whole model, each in its turn, until none matches."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from graphlib import CycleError, TopologicalSorter

import numpy

from onnxc.checker.context import Catalog, Definition
from onnxc.checker.rewrite_rules import Rule
from onnxc.ir.editing import unshadow
from onnxc.ir.graph import Declared, Function, FunctionKey, Graph, Model
from onnxc.ir.types import UNKNOWN, Type, either
from onnxc.passes import cleanup
from onnxc.passes.job import Job, Untransformable
from onnxc.passes.rewriting.applying import Applier, Budget
from onnxc.passes.rewriting.forms import forms_of
from onnxc.passes.rewriting.index import Index
from onnxc.passes.rewriting.matching import Miss
from onnxc.passes.rewriting.replacing import Template
from onnxc.source import Source
from onnxc.support.records import NamedTuple

# Gives the rules as they are at these opsets, for a body with these operators.
Rules = Callable[[Mapping[str, int], set[str]], Sequence[Rule]]


class Outcome(NamedTuple):
    """Of one rule. `miss` is the nearest, and None if no node has its last operator."""

    rule: Rule
    matches: int
    miss: Miss | None = None
    last_operator: str = ""


class Rewriter:
    def __init__(self, job: Job, rules: Rules, is_wary: bool = False) -> None:
        self._job, self._rules, self._is_wary = job, rules, is_wary
        self._budget = Budget(len(job.model.all_nodes()))
        self._calls: dict[FunctionKey, list[list[Type]]] = {}
        self._functions = {each.key: each for each in job.model.functions}
        self.outcomes: list[Outcome] = []

    def run(self) -> bool:
        """Callers go first, so that a function's inputs have the types that all calls agree on."""
        model = self._job.model
        if [body for body in model.bodies() if unshadow(body, self._job.names)]:
            self._job.retype()
        with numpy.errstate(all="ignore"):  # a literal may overflow the type that it is given
            self._rewrite(model.graph, None)
            for function in _callers_first(model):
                self._type_by_calls(function)
                self._rewrite(function.body, function)
        return any(each.matches for each in self.outcomes)

    def _rewrite(self, body: Graph, function: Function | None) -> None:
        model = self._job.model
        opsets = function.opsets if function else model.opsets
        appliers: list[Applier] = []
        for rule in self._rules(opsets, {node.op.name for node in body.all_nodes()}):
            self.outcomes.append(Outcome(rule, 0))  # so that they are in the order of the rules
            if rule.fails_at_match or not rule.obstacle:
                appliers += self._appliers(rule, opsets)
        owner = _owner(function) if function else None
        while appliers and _walk(body, None, appliers, owner):
            pass
        for each in appliers:
            matcher = each.matcher
            self.outcomes.append(Outcome(each.rule, each.count, matcher.nearest, matcher.key[1]))
            if each.template:
                for domain, version in each.template.domains.items():
                    if each.count:
                        opsets.setdefault(domain, model.opsets.setdefault(domain, version))
        if model.functions:
            self._note_calls(body, {})

    def _appliers(self, rule: Rule, opsets: Mapping[str, int]) -> Iterator[Applier]:
        template = (
            None
            if rule.obstacle
            else Template(rule.replacement, forms_of(rule.replacement)[0], opsets)
        )
        for form in forms_of(rule.pattern):
            yield Applier(
                rule, form, template, opsets, self._job.names, self._budget, self._is_wary
            )

    def _note_calls(self, graph: Graph, outer: Mapping[str, Type]) -> None:
        for node in graph.nodes:
            given = [graph.types.get(name) or outer.get(name, UNKNOWN) for name in node.inputs]
            self._calls.setdefault(node.op.key, []).append(given)
            for subgraph in node.op.graphs:
                self._note_calls(subgraph, ChainMap(graph.types, outer))  # type: ignore[arg-type]

    def _type_by_calls(self, function: Function) -> None:
        """Checks its nodes as those of a main graph, whose inputs have the calls' types."""
        calls, body = self._calls.get(function.key), function.body
        if not calls:
            return
        view = Model(Graph(), self._job.model.header)
        for position, each in enumerate(body.inputs):
            given = (call[position] if position < len(call) else UNKNOWN for call in calls)
            view.graph.inputs.append(Declared(each.name, reduce(_common, given).without_data()))
        view.graph.nodes, view.opsets = body.nodes, dict(function.opsets)
        view.functions = cleanup.called_from(view.graph, self._functions)
        self._job.retype(view)
        body.types = view.graph.types


def _common(first: Type, second: Type) -> Type:
    is_known = first.is_known and second.is_known
    return (either(first, second) if is_known else None) or UNKNOWN


def _owner(function: Function) -> Definition:
    """What a replacement is checked within, since it may pass on the function's attributes."""
    owner = Definition(function, Catalog(Source("")), None)
    owner.attribute_kinds = dict.fromkeys((each.name for each in function.attributes), "")
    return owner


def _callers_first(model: Model) -> Iterator[Function]:
    functions, order = {each.key: each for each in model.functions}, TopologicalSorter[Function]()
    for function in model.functions:
        order.add(function)
        for node in function.body.all_nodes():
            if node.op.key in functions:
                order.add(functions[node.op.key], function)
    try:
        return iter(list(order.static_order()))
    except CycleError:
        raise Untransformable("its functions call each other in a circle") from None


def _walk(
    graph: Graph, outer: Index | None, appliers: Sequence[Applier], owner: Definition | None
) -> bool:
    """An earlier rule has the whole graph before a later one, which might match a part of it."""
    index, has_matched = Index(graph, outer), False
    for applier in appliers:
        has_matched |= applier.apply(index, owner)
    for subgraph in (each for node in graph.nodes for each in node.op.graphs):
        has_matched |= _walk(subgraph, index, appliers, owner)
    cleanup.name_outputs_directly(
        graph, [each for each in index.renamings if each not in index.removed], index.pinned
    )
    _drop_freed(graph, index, outer)
    return has_matched


def _drop_freed(graph: Graph, index: Index, outer: Index | None) -> None:
    """Only what the rules have left unused goes, and not what was unused before."""
    if not index.freed:
        return
    now = Index(graph, outer)  # since a subgraph may have let go of a value
    now.drop_unneeded(now.producers[name] for name in index.freed if name in now.producers)
    graph.nodes = [node for node in graph.nodes if node not in now.removed]
    freed = (index.freed | now.freed) - {each.name for each in graph.inputs}
    if outer:
        outer.freed |= freed
    graph.initializers = [
        each for each in graph.initializers if each.name not in freed or now.is_needed(each.name)
    ]
    defined = set(graph.defined_names())
    graph.value_infos = [each for each in graph.value_infos if each.name in defined]
