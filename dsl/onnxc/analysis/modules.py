"""The tree of modules: which part of its author's program each node of a model came from."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from onnxc.analysis.checkpoint import Provenance
from onnxc.analysis.scopes import Path, common_path, named_path, path_of, stated_scopes
from onnxc.ir.editing import producers, reads
from onnxc.ir.graph import Graph, Model, Node

_QUANTIZERS = ("QuantizeLinear", "DequantizeLinear")


class Module:
    """`kind` is its class, or empty. `nodes` are its own, in the main graph and in subgraphs."""

    def __init__(self, path: Path, kind: str, parent: Module | None) -> None:
        self.path, self.kind, self.parent = path, kind, parent
        self.children: list[Module] = []
        self.nodes: list[Node] = []

    @property
    def name(self) -> str:
        return ".".join(self.path)

    def walk(self) -> Iterator[Module]:
        """Itself, and then all within it."""
        yield self
        for child in self.children:
            yield from child.walk()


class ModuleTree:
    """A mere list of modules, such as `layers`, is a part of their paths but no module."""

    def __init__(self, paths: Mapping[Node, Path], classes: Mapping[Path, str]) -> None:
        self.paths = paths
        self.root = Module((), classes.get((), ""), None)
        self.modules = {(): self.root} | dict[Path, Module]()
        owners = set(paths.values())
        for path in dict.fromkeys(paths.values()):
            parent = self.root
            for end in range(1, len(path) + 1):
                here = path[:end]
                if here not in self.modules and (
                    here in owners or here in classes or not (classes or path[end].isdigit())
                ):
                    self.modules[here] = Module(here, classes.get(here, ""), parent)
                    parent.children.append(self.modules[here])
                parent = self.modules.get(here, parent)
        for node, path in paths.items():
            self.modules[path].nodes.append(node)
        # A quantiser moves each module's weights to the front, so a module is placed by its end.
        ends = {
            path[:end]: at for at, path in enumerate(paths.values()) for end in range(len(path) + 1)
        }
        for module in self.modules.values():
            module.children.sort(key=lambda each: ends[each.path])

    @classmethod
    def around(
        cls, model: Model, paths: dict[Node, Path], classes: Mapping[Path, str]
    ) -> ModuleTree:
        """From the modules of some nodes. The others join their neighbours."""
        if paths:
            _place_by_neighbours(model.graph, paths, ())
        return cls({node: paths.get(node, ()) for node in model.graph.all_nodes()}, classes)

    def nodes_in(self, name: str) -> set[Node]:
        """Of a module or a list of them, with all that is within. Empty if there is none."""
        path = path_of(name)
        return {node for node, own in self.paths.items() if path and own[: len(path)] == path}


def module_tree(model: Model, provenance: Provenance | None = None) -> ModuleTree:
    """From the exporter's metadata, or else its names. With neither, it is only a root."""
    nodes = model.graph.all_nodes()
    stated = {node: scopes for node in nodes if (scopes := stated_scopes(node)) is not None}
    classes = {path: kind for scopes in set(stated.values()) for path, kind in scopes}
    if stated:
        paths = {node: scopes[-1][0] if scopes else () for node, scopes in stated.items()}
        _place_by_weights(nodes, paths, classes, provenance or Provenance(model))
    else:
        paths = _named_paths(nodes)
    return ModuleTree.around(model, paths, classes)


def _named_paths(nodes: list[Node]) -> dict[Node, Path]:
    paths = {node: path for node in nodes if (path := named_path(node)) is not None}
    if any((each.name or each.first_output).startswith("/") for each in nodes):
        return paths
    # TensorFlow puts some levels around all modules.
    wrapping = len(common_path([*filter(None, paths.values())] or [()]))
    return {node: path[wrapping:] for node, path in paths.items()}


def _place_by_weights(
    nodes: list[Node], paths: dict[Node, Path], classes: dict[Path, str], provenance: Provenance
) -> None:
    """A quantiser's product has no scope, and a layer that took in its norm has the norm's."""
    for node in (each for each in nodes if len(each.inputs) > 1):
        weight = node.inputs[1]
        if node not in paths and "MatMul" in node.op.name:
            if source := provenance.only_source(weight):
                paths[node] = path_of(source)[:-1]
                classes.setdefault(paths[node], "Linear")
        elif node.op.name.startswith("Conv") and "BatchNorm" in classes.get(
            paths.get(node, ()), ""
        ):
            owner = path_of(weight)[:-1]
            if owner and owner[:-1] == paths[node][:-1]:
                paths[node] = owner
                classes.setdefault(owner, node.op.name)


def _place_by_neighbours(graph: Graph, paths: dict[Node, Path], outer: Path) -> None:
    """A value is quantised where it is made. Any other node with no module joins its readers."""
    makers = producers(graph)
    for node in graph.nodes:
        maker = makers.get(node.inputs[0]) if node.op.name in _QUANTIZERS and node.inputs else None
        if node not in paths and maker in paths:
            paths[node] = paths[maker]
    readers: dict[Node, list[Path]] = {}
    for node in reversed(graph.nodes):
        sources = [makers[name] for name in reads(node) if name in makers]
        if node not in paths:
            earlier = [paths[each] for each in sources if each in paths]
            paths[node] = common_path(readers.get(node) or earlier or [outer])
        for source in sources:
            readers.setdefault(source, []).append(paths[node])
        for subgraph in node.op.graphs:
            _place_by_neighbours(subgraph, paths, paths[node])
