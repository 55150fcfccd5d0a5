"""The values at which `--from`, `--to` and `--expose` cut, where they name modules."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cached_property

from onnxc.analysis.modules import ModuleTree
from onnxc.diagnostics import quoted
from onnxc.ir.editing import producers, reads
from onnxc.ir.graph import Model, Node
from onnxc.passes.job import Untransformable
from onnxc.passes.naming import unknown_value

FindModules = Callable[[Model], ModuleTree]
_LAYERS = re.compile("MatMul|Gemm|Conv|Gather|Einsum|Embed|Attention|RNN|GRU|LSTM")


class Boundaries:
    """Where a name is both a value and a module, the value wins.

    An exporter computes masks, sizes and positions once, inside whichever module needs them first.
    So only what is *learnt* crosses a boundary: a value that rests on the product of an input and a
    weight. The rest is computed again from the inputs, on whichever side needs it.
    """

    def __init__(self, model: Model, find_modules: FindModules) -> None:
        self._model, self._graph, self._find_modules = model, model.graph, find_modules
        self._values = dict.fromkeys(model.graph.defined_names())

    @cached_property
    def _tree(self) -> ModuleTree:
        return self._find_modules(self._model)

    def is_module(self, name: str) -> bool:
        return name not in self._values

    def _nodes_of(self, name: str) -> set[Node]:
        nodes = self._tree.nodes_in(name)
        if not nodes:
            modules = [each.name for each in self._tree.root.walk() if each.path]
            raise unknown_value(self._graph, name, [*self._values, *modules], bool(modules))
        if nodes.isdisjoint(self._graph.nodes):
            raise Untransformable(f"the module {quoted(name)} is inside a branch or a loop's body")
        return nodes

    def entering(self, names: Sequence[str]) -> list[str]:
        return [
            value
            for name in names
            for value in (self._entering(name) if self.is_module(name) else [name])
        ]

    def leaving(self, names: Sequence[str]) -> list[str]:
        return [
            value
            for name in names
            for value in (self._leaving(name) if self.is_module(name) else [name])
        ]

    def _entering(self, name: str) -> list[str]:
        nodes, makers = self._nodes_of(name), producers(self._graph)
        read = (value for node in self._graph.nodes if node in nodes for value in reads(node))
        crossing = [each for each in dict.fromkeys(read) if makers.get(each) not in nodes]
        return self._telling([each for each in crossing if each in self._variable])

    def _leaving(self, name: str) -> list[str]:
        nodes = self._nodes_of(name)
        read = {value for node in self._graph.nodes if node not in nodes for value in reads(node)}
        read.update(self._graph.output_names)
        made = (value for node in self._graph.nodes if node in nodes for value in node.outputs)
        return self._telling([each for each in made if each in read])

    def _telling(self, crossing: list[str]) -> list[str]:
        outputs = set(self._graph.output_names)
        return [each for each in crossing if each in self._learnt or each in outputs] or crossing

    def finished_outputs(self, ends: Sequence[str]) -> list[str]:
        """The model's outputs that are computed on the way to these, such as earlier caches."""
        needed = set(ends)
        for node in reversed(self._graph.nodes):
            if not needed.isdisjoint(node.outputs):
                needed.update(reads(node))
        return [name for name in self._graph.output_names if name in needed]

    def later_outputs(self, starts: Sequence[str]) -> list[str]:
        """The model's outputs that depend on these."""
        reached = self._following(set(starts), lambda node: True)
        return [name for name in self._graph.output_names if name in reached]

    def _following(self, sources: set[str], passes_on: Callable[[Node], bool]) -> set[str]:
        for node in self._graph.nodes:
            if passes_on(node) and not sources.isdisjoint(reads(node)):
                sources.update(filter(None, node.outputs))
        return sources

    @cached_property
    def _variable(self) -> set[str]:
        stored = {each.name for each in self._graph.initializers}
        return self._following(
            {each.name for each in self._graph.inputs} - stored, lambda node: True
        )

    @cached_property
    def _learnt(self) -> set[str]:
        types, variable = self._graph.types, self._variable

        def is_weight(name: str) -> bool:
            shape = types[name].shape if name in types and name not in variable else None
            return sum(dim != 1 for dim in shape or ()) > 1

        layers = (node for node in self._graph.nodes if _LAYERS.search(node.op.name))
        sources = {
            name for node in layers if any(map(is_weight, node.inputs)) for name in node.outputs
        }
        return self._following(
            sources & variable, lambda node: node.op.name not in ("Shape", "Size")
        )
