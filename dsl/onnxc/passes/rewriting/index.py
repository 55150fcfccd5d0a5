"""Who makes and who uses each value of a graph, kept true while nodes come and go."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from onnxc.analysis.constants import constant_of
from onnxc.analysis.graph_view import GraphView
from onnxc.ir.editing import reads, replace_uses
from onnxc.ir.graph import Graph, Node
from onnxc.passes import cleanup


class Index(GraphView):
    """No name may hide one of an outer graph."""

    def __init__(self, graph: Graph, outer: Index | None = None) -> None:
        super().__init__(graph, outer)
        self._outer = outer
        self.pinned = cleanup.pinned(graph)
        self.producers: dict[str, Node] = {}
        self.users = defaultdict[str, dict[Node, None]](dict)
        self.removed: set[Node] = set()
        self.freed: set[str] = set()
        # The Identity nodes that are there only to give an output its name.
        self.renamings: list[Node] = []
        for node in graph.nodes:
            self._link(node)

    def maker(self, name: str) -> Node | None:
        """In this graph or one around it."""
        return self.producers.get(name) or (self._outer.maker(name) if self._outer else None)

    def add(self, node: Node) -> None:
        if (value := constant_of(node)) is not None:
            self.set_constant(node.first_output, value)
        self._link(node)

    def _link(self, node: Node) -> None:
        self.producers |= {name: node for name in node.outputs if name}
        for name in reads(node):
            self.users[name][node] = None

    def redirect(self, name: str, same: str) -> None:
        readers = Graph()
        readers.nodes = list(self.users.pop(name, ()))
        replace_uses(readers, {name: same})
        self.users[same] |= dict.fromkeys(readers.nodes)

    def drop_unneeded(self, nodes: Iterable[Node]) -> None:
        """These nodes if nothing needs them, and then what only they needed."""
        pending = list(nodes)
        while pending:
            node = pending.pop()
            outputs = list(filter(None, node.outputs))
            if node in self.removed or any(self.is_needed(name) for name in outputs):
                continue
            self.removed.add(node)
            for name in reads(node):
                self.users[name].pop(node, None)
                self.freed.add(name)
                if name in self.producers:
                    pending.append(self.producers[name])

    def is_needed(self, name: str) -> bool:
        return bool(self.users.get(name)) or name in self.pinned

    def depends_on(self, names: Iterable[str], sources: set[str]) -> bool:
        pending, seen = list(names), set[str]()
        while pending:
            name = pending.pop()
            if name in sources:
                return True
            if name not in seen and name in self.producers:
                seen.add(name)
                pending += reads(self.producers[name])
        return False
