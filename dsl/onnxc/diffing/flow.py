"""A body and its subgraphs as one web of vertices, which are linked by values and not by names."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Iterator

from onnxc.analysis.constants import constant_of
from onnxc.diffing.elements import glance_at
from onnxc.ir.graph import Attribute, Declared, Graph, Node, Op
from onnxc.ir.tensors import Tensor

INPUT, OUTPUT, CONSTANT, OPERATION, UNDEFINED = "input", "output", "constant", "node", "undefined"


class Vertex:
    """A node, an initializer, an input, an output of the body, or a name that nothing defines.

    `sources` are a node's inputs, and then its subgraphs' outputs. The four hashes are ever finer
    accounts of the vertex alone: `kind`; `operator`; `form`, with attributes; and `content`, with
    a glance at the constants that it is or reads.
    """

    __slots__ = (
        *("kind", "names", "scope", "node", "tensor", "declared", "sources", "users"),
        *("operator", "form", "content"),
    )

    def __init__(self, kind: str, names: list[str], scope: Scope, identity: object = None) -> None:
        self.kind, self.names, self.scope = kind, names, scope
        self.node: Node | None = None
        self.tensor: Tensor | None = None
        self.declared: Declared | None = None
        self.sources: list[Value | None] = []
        self.users: list[Use] = []
        self.operator = self.form = self.content = hash((kind, identity))


# A vertex, and which of its outputs.
Value = tuple[Vertex, int]
# The user, which of its sources this is, and which output it reads.
Use = tuple[Vertex, int, int]


class Scope:
    """A graph. `place` says which of its owner's it is, and `path` where it is by names."""

    def __init__(self, graph: Graph, owner: Vertex | None, place: tuple[str, int]) -> None:
        self.graph, self.owner, self.place = graph, owner, place
        self.values: ChainMap[str, Value] = owner.scope.values.new_child() if owner else ChainMap()
        self.path: int = hash((owner.scope.path, *owner.names, place)) if owner else 0


class Flow:
    """Takes any graph, valid or not. A vertex follows its sources, if the nodes are sorted."""

    def __init__(self, body: Graph) -> None:
        self.vertices: list[Vertex] = []
        self.scopes: list[Scope] = []
        self._forms: dict[Op, int] = {}
        self.top = Scope(body, None, ("", 0))
        self._add_graph(self.top)
        for index, each in enumerate(body.outputs):
            output = Vertex(OUTPUT, [each.name], self.top, index)
            output.declared = each
            self._add(output, [self._value(self.top, each.name)])

    def of_kind(self, kind: str) -> list[Vertex]:
        """Of the body itself."""
        return [each for each in self.vertices if each.kind == kind and each.scope is self.top]

    def _add_graph(self, scope: Scope) -> None:
        self.scopes.append(scope)
        bound = list(_bound_vertices(scope))
        computed = [self._vertex_of(node, scope) for node in scope.graph.nodes]
        for vertex in (*bound, *computed):
            for index, name in enumerate(vertex.names):
                scope.values[name] = vertex, index
        self.vertices += bound
        for vertex, node in zip(computed, scope.graph.nodes, strict=True):
            sources = [self._value(scope, name) for name in node.inputs]
            while sources and sources[-1] is None:
                sources.pop()
            for place, graph in subgraphs_of(node.op):
                inner = Scope(graph, vertex, place)
                self._add_graph(inner)
                sources += [self._value(inner, name) for name in graph.output_names]
            self._add(vertex, sources)

    def _add(self, vertex: Vertex, sources: list[Value | None]) -> None:
        vertex.sources = sources
        for slot, value in enumerate(sources):
            if value:
                value[0].users.append((vertex, slot, value[1]))
                if value[0].kind == CONSTANT:
                    vertex.content = hash((vertex.content, slot, value[0].content))
        self.vertices.append(vertex)

    def _value(self, scope: Scope, name: str) -> Value | None:
        if not name:
            return None
        try:
            return scope.values[name]
        except KeyError:
            self.vertices.append(Vertex(UNDEFINED, [name], self.top, name))
            return self.top.values.setdefault(name, (self.vertices[-1], 0))

    def _vertex_of(self, node: Node, scope: Scope) -> Vertex:
        if (tensor := constant_of(node)) is not None:
            vertex = _constant(tensor, node.outputs, scope)
        else:
            vertex = Vertex(OPERATION, node.outputs, scope, node.op.key)
            if node.op not in self._forms:
                attributes = sorted(map(_hash_of, node.op.attributes))
                self._forms[node.op] = hash((vertex.operator, *attributes))
            vertex.form = vertex.content = self._forms[node.op]
        vertex.node = node
        return vertex


def subgraphs_of(op: Op) -> Iterable[tuple[tuple[str, int], Graph]]:
    """Each with its place, whatever the order of the attributes."""
    if not op.graphs:
        return ()
    attributes = sorted(op.attributes, key=lambda each: each.name)
    return [((each.name, n), graph) for each in attributes for n, graph in enumerate(each.graphs)]


def _bound_vertices(scope: Scope) -> Iterator[Vertex]:
    graph = scope.graph
    stored = {each.name: each for each in graph.initializers}
    for index, each in enumerate(graph.inputs):
        vertex = Vertex(INPUT, [each.name], scope, (index, scope.place))
        vertex.declared, vertex.tensor = each, stored.get(each.name)
        yield vertex
    inputs = {each.name for each in graph.inputs}
    for tensor in graph.initializers:
        if tensor.name not in inputs:
            yield _constant(tensor, [tensor.name or ""], scope)


def _constant(tensor: Tensor, names: list[str], scope: Scope) -> Vertex:
    vertex = Vertex(CONSTANT, names, scope)
    vertex.tensor, vertex.form = tensor, hash((tensor.element, tensor.dims))
    vertex.content = hash(glance_at(tensor))
    return vertex


def _hash_of(attribute: Attribute) -> int:
    name, kind, value, _, reference, _ = attribute
    if value is not None and kind.startswith("tensor"):
        value = list(map(glance_at, value if kind == "tensors" else [value]))
    # As text, since a NaN equals nothing and -1 has the hash of -2.
    return hash((name, kind, reference, repr(len(attribute.graphs) or value)))
