"""Tells a new fault from one that was seen before, and shrinks the new."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from onnxc.checker.versions import lowest_ir_version
from onnxc.codec.encode import encoded
from onnxc.fuzzing.trial import Finding, Plan, judge, loaded_from
from onnxc.ir.graph import Declared, Graph, Header, Model, Node, Op
from onnxc.ir.types import tensor
from onnxc.shrinking import candidates
from onnxc.shrinking.candidates import Candidate
from onnxc.shrinking.faults import Fault, Symptom, are_alike
from onnxc.shrinking.search import Search
from onnxc.tensors.elements import FLOAT, element_name
from onnxc.wire.encode import joined

# An error with this many words of its own is one fault, whichever operator raises it.
_TELLING_WORDS = 4


@dataclass
class Group:
    """One fault. With an `element`, even an Identity of that type has it, whatever the operator."""

    symptom: Symptom
    operators: frozenset[str]
    is_one_node: bool
    element: int = 0
    count: int = 1

    @property
    def subject(self) -> str:
        return element_name(self.element) if self.element else "_".join(sorted(self.operators))

    def explains(self, symptom: Symptom, model: Model, is_one_node: bool) -> bool:
        if not _is_same(self.symptom, symptom):
            return False
        if self.element:
            return self.element in (FLOAT, *_elements_in(model))
        is_telling = symptom.kind in ("error", "bug") and len(symptom.words) >= _TELLING_WORDS
        if is_telling and symptom.words == self.symptom.words:
            return True
        return self.operators <= _operators_in(model) and (is_one_node or not self.is_one_node)


class Groups:
    """`keep` gets each new fault once it is shrunk, or as far as it is when that is interrupted."""

    def __init__(self, plan: Plan, keep: Callable[[Group, Candidate, Fault], None]) -> None:
        self.found: list[Group] = []
        self._plan, self._keep = plan, keep
        self._probes: dict[int, tuple[Candidate, Symptom | None]] = {}
        self._probe(FLOAT)  # so that a backend that cannot start is refused at once

    def add(self, finding: Finding) -> None:
        start, symptom = finding.candidate(self._plan.how), finding.symptom
        if self._counts_as_known(symptom, start.model, finding.is_one_node):
            return
        element, start = next(self._in_identity(symptom, start.model), (0, start))
        fault = Fault(symptom.text, lambda variant: self._shows(symptom, variant), is_fed=True)
        search = Search(start, fault)
        try:
            search.run()
        finally:
            best = search.best
            is_one_node = len(_operators_in(best.model)) == 1 and finding.is_one_node
            # What still needs an operator that is known to be wrong is put down to that.
            if not self._counts_as_known(symptom, best.model, is_one_node=True):
                self.found.append(Group(symptom, _operators_in(best.model), is_one_node, element))
                self._keep(self.found[-1], best, fault)

    def _counts_as_known(self, symptom: Symptom, model: Model, is_one_node: bool) -> bool:
        for group in self.found:
            if group.explains(symptom, model, is_one_node):
                group.count += 1
                return True
        return False

    def _shows(self, symptom: Symptom, variant: Candidate) -> bool:
        return _is_same(symptom, judge(variant.loaded, variant.feeds, self._plan).symptom)

    def _in_identity(self, symptom: Symptom, model: Model) -> Iterator[tuple[int, Candidate]]:
        for element in dict.fromkeys([FLOAT, *_elements_in(model)]):
            candidate, found = self._probe(element)
            if _is_same(symptom, found):
                yield element, candidate

    def _probe(self, element: int) -> tuple[Candidate, Symptom | None]:
        if element not in self._probes:
            loaded = loaded_from(joined(encoded(_identity(element, self._plan.opset))))
            candidate = candidates.first(loaded, {}, self._plan.how)
            self._probes[element] = candidate, judge(loaded, candidate.feeds, self._plan).symptom
        return self._probes[element]


def _is_same(first: Symptom, second: Symptom | None) -> bool:
    return second is not None and first.kind == second.kind and are_alike(first.words, second.words)


def _operators_in(model: Model) -> frozenset[str]:
    names = {"call" if node.op.domain else node.op.name for node in model.all_nodes()}
    return frozenset(names - {"Constant", "Identity"} or names)


def _elements_in(model: Model) -> list[int]:
    graph = model.graph
    declared = {each.type.element for each in (*graph.inputs, *graph.outputs)}
    return sorted((declared | {each.element for each in graph.initializers}) - {0})


def _identity(element: int, opset: int) -> Model:
    graph = Graph("identity")
    graph.inputs, graph.outputs = ([Declared(name, tensor(element, (2, 3)))] for name in "xy")
    graph.nodes = [Node(Op("Identity"), ["x"], ["y"])]
    model = Model(graph, Header())
    model.opsets = {"": opset}
    model.ir_version = lowest_ir_version(model)
    return model
