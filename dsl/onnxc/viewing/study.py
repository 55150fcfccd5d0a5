"""A model as it is drawn: its calls expanded, its values linked and its nodes in groups."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress

from onnxc import modules
from onnxc.analysis.costs import Costs
from onnxc.analysis.modules import ModuleTree, module_tree
from onnxc.diagnostics import Label
from onnxc.driver.loaded import Loaded
from onnxc.ir.graph import Node
from onnxc.ir.origins import site_of
from onnxc.passes.inline import Expansion, inline
from onnxc.passes.job import Job, Untransformable
from onnxc.source import Source
from onnxc.support import limits
from onnxc.viewing.dataflow import SMALL_MODEL, Dataflow
from onnxc.viewing.folding import Folder
from onnxc.viewing.grouping import Grouper


class Study:
    """The model's types must be up to date. It is used up. `noted` nodes are always drawn."""

    def __init__(self, loaded: Loaded, noted: Collection[Node] = ()) -> None:
        self.model = model = loaded.model
        trails = _trails(loaded)
        is_divided = trails or len(model.graph.all_nodes()) <= SMALL_MODEL
        self.tree: ModuleTree = module_tree(model) if is_divided else modules.find(model)
        # Each call has a body of its own, since its shapes and costs are its own.
        self.expansions: dict[Node, Expansion] = {}
        if model.functions:
            with suppress(Untransformable):  # the calls are then drawn as plain nodes
                self.expansions = inline(Job(model, loaded.source), limits.PAGE_NODES)
        modules.infer_sizes(loaded)
        self.costs = Costs(model)
        self.flow = Dataflow(model.graph, self.expansions, noted)
        self.root = Grouper(self.flow, self.tree, trails).model(model.graph)
        folder = Folder(self.flow, self.costs)
        folder.fold(self.root)
        self.module_names = folder.module_names

    def module_of(self, node: Node) -> str:
        *_, outermost = node, *self.flow.calls_around(node)
        return ".".join(self.tree.paths.get(outermost, ()))


def _trails(loaded: Loaded) -> dict[Node, list[Label]]:
    """Where a text has calls or turns, those are its modules."""
    if not isinstance(loaded.origin, Source):
        return {}
    nodes = loaded.model.graph.all_nodes()
    trails = {node: list(site.trail) for node in nodes if (site := site_of(node.origin))}
    return trails if any(trails.values()) else {}
