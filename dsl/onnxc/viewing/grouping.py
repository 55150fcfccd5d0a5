"""The groups that a model's author made: modules, calls, turns and subgraphs."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping

from onnxc.analysis.modules import Module, ModuleTree
from onnxc.diagnostics import Label
from onnxc.export.summary import title_of
from onnxc.ir.graph import Graph, Node
from onnxc.syntax import ast
from onnxc.viewing.dataflow import Dataflow
from onnxc.viewing.groups import Group

_Owner = Module | Label | Node


class Grouper:
    """`trails` has, for the nodes of a text, the calls and turns that they were written in."""

    def __init__(
        self, flow: Dataflow, tree: ModuleTree, trails: Mapping[Node, list[Label]]
    ) -> None:
        self._flow, self._tree, self._trails = flow, tree, trails

    def model(self, graph: Graph) -> Group:
        title = self._tree.root.kind or graph.name or "model"
        return self._filled(Group("model", title), graph, set())

    def _filled(self, top: Group, graph: Graph, entered: set[int]) -> Group:
        """`entered` has the owners that are around the graph as a whole."""
        top.graph = graph
        groups: dict[Hashable, Group] = {}
        for node in graph.nodes:
            group, owners = top, [each for each in self._owners(node) if id(each) not in entered]
            for owner in owners:
                key = group, id(owner)
                if key not in groups:
                    groups[key] = _group_for(owner)
                    group.items.append(groups[key])
                group = groups[key]
            if node in self._flow.constants:
                group.constants.append(node)
            elif node.op.graphs:
                group.items.append(self._flow_group(node, entered.union(map(id, owners))))
            else:
                group.items.append(node)
        return top

    def _flow_group(self, node: Node, entered: set[int]) -> Group:
        group = Group("flow", title_of(node.op), node.name or "")
        group.node = node
        named = [(each.name, graph) for each in node.op.attributes for graph in each.graphs]
        for name, graph in sorted(named, key=lambda each: each[0] != "then_branch"):
            group.items.append(self._filled(Group("subgraph", name), graph, entered))
        return group

    def _owners(self, node: Node) -> Iterator[_Owner]:
        """From the outermost."""
        outermost, *inner = [*reversed(list(self._flow.calls_around(node))), node]
        if outermost in self._trails:
            yield from reversed(self._trails[outermost])
        else:
            yield from self._modules(outermost)
        yield from [outermost, *inner][:-1]

    def _modules(self, node: Node) -> list[Module]:
        module, chain = self._tree.modules[self._tree.paths.get(node, ())], []
        while module.parent:
            chain.append(module)
            module = module.parent
        return chain[::-1]


def _group_for(owner: _Owner) -> Group:
    if isinstance(owner, Module):
        assert owner.parent is not None
        name = ".".join(owner.path[len(owner.parent.path) :])
        group = Group("module", owner.kind, name)
        group.path = owner.name
        if owner.path[-1].isdecimal():
            group.series = f"{name.rpartition('.')[0]}."
    elif isinstance(owner, Node):
        group = Group("call", owner.op.name, owner.name or "")
        group.node, group.series = owner, title_of(owner.op)
    elif isinstance(owner.place, ast.Call):
        group = Group("call", owner.place.operator.name)
        group.series = owner.place.operator.text
    else:
        group = Group("turn", "", owner.message.rpartition("where ")[2])
        group.series = f"turn {owner.place.start}"
    return group
