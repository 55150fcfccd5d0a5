"""Who uses which value, and copying a graph under other names."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Callable, Mapping, Sequence, Set
from copy import copy

from onnxc.ir.fresh_names import ModelNames
from onnxc.ir.graph import Attribute, Graph, Model, Node, Op
from onnxc.ir.origins import NodeOrigin
from onnxc.support.ordering import post_order

Rename = Callable[[str], str]


def reads(node: Node) -> list[str]:
    """A node's inputs, and the outer values that its subgraphs use."""
    if not node.op.graphs:
        return node.inputs
    return [*node.inputs, *(name for graph in node.op.graphs for name in captured(graph))]


def captured(graph: Graph) -> list[str]:
    """Each use of a value that an outer graph defines."""
    own = set(graph.defined_names())
    return [name for name in _uses(graph) if name not in own]


def use_counts(graph: Graph) -> Counter[str]:
    """Being an output counts as a use."""
    return Counter(_uses(graph))


def _uses(graph: Graph) -> list[str]:
    return [*(name for node in graph.nodes for name in reads(node)), *graph.output_names]


def producers(graph: Graph) -> dict[str, Node]:
    return {name: node for node in graph.nodes for name in node.outputs if name}


def in_dataflow_order(nodes: Sequence[Node]) -> list[Node]:
    """Each after those that it reads, and otherwise as given."""
    made_by = {name: node for node in nodes for name in node.outputs if name}
    return post_order(
        nodes, lambda node: [made_by[each] for each in reads(node) if each in made_by]
    )


def map_graphs(op: Op, change: Callable[[Graph], Graph]) -> Op:
    def mapped(attribute: Attribute) -> Attribute:
        graphs = tuple(map(change, attribute.graphs))
        if not graphs:
            return attribute
        return attribute._replace(value=graphs if attribute.kind == "graphs" else graphs[0])

    return op.with_attributes(list(map(mapped, op.attributes))) if op.graphs else op


def copied(graph: Graph, given: Mapping[str, str] = {}, fresh: Rename = str) -> Graph:
    """A deep copy. Values are renamed as `given` says, and its other own ones by `fresh`."""
    own = {name: fresh(name) for name in graph.defined_names() if name not in given}
    return _copied(graph, own | dict(given), fresh)


def _copied(graph: Graph, names: Mapping[str, str], fresh: Rename) -> Graph:
    def inner(subgraph: Graph) -> Graph:
        own = {name: fresh(name) for name in subgraph.defined_names()}
        return _copied(subgraph, ChainMap(own, names), fresh)  # type: ignore[arg-type]

    duplicate = Graph(graph.name, graph.origin)
    duplicate.inputs, duplicate.outputs, duplicate.value_infos = (
        [each.renamed(names.get(each.name, each.name)) for each in group]
        for group in (graph.inputs, graph.outputs, graph.value_infos)
    )
    duplicate.initializers = [
        each._replace(name=names.get(each.name or "", each.name)) for each in graph.initializers
    ]
    for node in graph.nodes:
        inputs = [names.get(name, name) for name in node.inputs]
        outputs = [names.get(name, name) for name in node.outputs]
        op = map_graphs(node.op, inner)
        duplicate.nodes.append(Node(op, inputs, outputs, node.origin, node.name, node.extra))
    duplicate.extra = graph.extra
    return duplicate


def replace_uses(graph: Graph, names: Mapping[str, str]) -> None:
    """Makes the nodes read other values. No subgraph may define one of the new names."""
    for node in graph.nodes:
        node.inputs = [names.get(name, name) for name in node.inputs]
        for subgraph in node.op.graphs:
            hidden = names.keys() & subgraph.bound_names()
            replace_uses(
                subgraph, {a: b for a, b in names.items() if a not in hidden} if hidden else names
            )


def rename_values(graph: Graph, names: Mapping[str, str]) -> None:
    """In place, where they are defined, declared and used; but not in subgraphs."""
    for each in (*graph.inputs, *graph.outputs, *graph.value_infos):
        each.name = names.get(each.name, each.name)
    graph.initializers = [
        each._replace(name=names.get(each.name or "", each.name)) for each in graph.initializers
    ]
    for node in graph.nodes:
        node.inputs = [names.get(name, name) for name in node.inputs]
        node.outputs = [names.get(name, name) for name in node.outputs]


def spliced(
    body: Graph, prefix: str, given: Mapping[str, str], outputs: Sequence[str], origin: NodeOrigin
) -> Graph:
    """A copy whose nodes compute `outputs` from the values in `given`, under a prefix."""
    names, computed = dict(given), producers(body)
    copies = []
    for index, (own, wanted) in enumerate(zip(body.output_names, outputs, strict=False)):
        if wanted and own in computed and own not in names:
            names[own] = wanted
        elif wanted:
            copies.append((index, wanted))
    duplicate = copied(body, names, lambda name: f"{prefix}/{name}")
    for node in duplicate.nodes:
        node.name = node.name and f"{prefix}/{node.name}"
    duplicate.nodes += [
        Node(Op("Identity"), [duplicate.outputs[index].name], [wanted], origin)
        for index, wanted in copies
    ]
    return duplicate


def unshadow(graph: Graph, names: ModelNames, outer: Sequence[Set[str]] = ()) -> bool:
    """Renames each value of a subgraph that has the name of one in a graph around it."""
    holders = [node for node in graph.nodes if node.op.graphs]
    scopes = [*outer, set(graph.defined_names())] if holders else []
    has_renamed = False

    def renamed(subgraph: Graph) -> Graph:
        nonlocal has_renamed
        hiding = {
            name: names.new(name)
            for name in subgraph.defined_names()
            if any(name in scope for scope in scopes)
        }
        subgraph = copied(subgraph, hiding) if hiding else subgraph
        has_renamed |= unshadow(subgraph, names, scopes) or bool(hiding)
        return subgraph

    for node in holders:
        node.op = map_graphs(node.op, renamed)
    return has_renamed


def copied_model(model: Model) -> Model:
    """Tensors and operators never change, so they are shared."""
    duplicate = copy(model)
    duplicate.graph, duplicate.opsets = copied(model.graph), dict(model.opsets)
    duplicate.functions = list(map(copy, model.functions))
    for function in duplicate.functions:
        function.body, function.opsets = copied(function.body), dict(function.opsets)
    return duplicate
