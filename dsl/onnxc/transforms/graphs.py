"""Walking and renaming the graphs of a ModelProto."""

from __future__ import annotations

import re
from collections import ChainMap, Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from onnx import FunctionProto, GraphProto, ModelProto, NodeProto

from onnxc.operators.registry import canonical_domain

Body = GraphProto | FunctionProto


class Untransformable(Exception):
    def __init__(self, reason: str, node: NodeProto | None = None) -> None:
        self.reason, self.node = reason, node


def is_standard(node: NodeProto) -> bool:
    return node.domain in ("", "ai.onnx")


def opsets_of(owner: ModelProto | FunctionProto) -> dict[str, int]:
    return {canonical_domain(each.domain): each.version for each in owner.opset_import}


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def all_graphs(body: Body) -> Iterator[Any]:
    """A body, and every graph within it."""
    yield body
    for node in body.node:
        for graph in subgraphs(node):
            yield from all_graphs(graph)


def all_nodes(body: Body) -> Iterator[NodeProto]:
    return (node for graph in all_graphs(body) for node in graph.node)


def bodies_of(model: ModelProto) -> list[Body]:
    return [model.graph, *model.functions]


def nodes_of(model: ModelProto) -> list[NodeProto]:
    """Those of its functions and subgraphs too."""
    return [node for body in bodies_of(model) for node in all_nodes(body)]


def bound_names(body: Body) -> list[str]:
    """The inputs and the initializers."""
    if isinstance(body, FunctionProto):
        return list(body.input)
    sparse = [each.values for each in body.sparse_initializer]
    return [*dict.fromkeys(each.name for each in (*body.input, *body.initializer, *sparse))]  # type: ignore[attr-defined]


def defined_names(body: Body) -> list[str]:
    return bound_names(body) + [name for node in body.node for name in node.output if name]


def output_names(body: Body) -> list[str]:
    return (
        list(body.output)
        if isinstance(body, FunctionProto)
        else [each.name for each in body.output]
    )


def reads(node: NodeProto) -> list[str]:
    """A node's inputs, with all that its subgraphs use, which may include their own values."""
    return [*node.input, *(name for graph in subgraphs(node) for name in use_counts(graph))]


def use_counts(body: Body) -> Counter[str]:
    return Counter([*(name for node in body.node for name in reads(node)), *output_names(body)])


def replace(repeated: Any, items: Iterable[Any]) -> None:
    """Sets a repeated field; the items may be its own."""
    kept = list(items)
    del repeated[:]
    repeated.extend(kept)


def rename(body: Body, given: Mapping[str, str], fresh: Callable[[str], str]) -> None:
    """Renames the values in `given` as it says, and all others that the body defines by `fresh`."""
    names = {name: fresh(name) for name in defined_names(body) if name not in given} | dict(given)
    _rename(body, names, fresh)


def _rename(body: Body, names: Mapping[str, str], fresh: Callable[[str], str]) -> None:
    for node in body.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
        for graph in subgraphs(node):
            own = {name: fresh(name) for name in defined_names(graph)}
            _rename(graph, ChainMap(own, names), fresh)  # type: ignore[arg-type]
    named: list[Any] = list(body.value_info)
    if isinstance(body, GraphProto):
        named += [
            *body.input,
            *body.output,
            *body.initializer,
            *(each.values for each in body.sparse_initializer),
        ]
    else:
        body.input[:], body.output[:] = (
            [names.get(n, n) for n in group] for group in (body.input, body.output)
        )
    for each in named:
        each.name = names.get(each.name, each.name)


def put_under(body: Body, prefix: str, given: Mapping[str, str]) -> None:
    """Makes a body fit to be spliced into another: its own names and labels get a prefix."""
    rename(body, given, lambda name: f"{prefix}/{name}")
    for node in body.node:
        if node.name:
            node.name = f"{prefix}/{node.name}"


class Names:
    """Makes names that nothing in a model has, nor starts with."""

    def __init__(self, model: ModelProto) -> None:
        bodies = [graph for body in bodies_of(model) for graph in all_graphs(body)]
        self.definitions = Counter(name for body in bodies for name in defined_names(body))
        labels = (node.name for body in bodies for node in body.node)
        self._taken = set(
            re.findall("__([0-9]+)", " ".join(map(str, (*self.definitions, *labels))))
        )
        self._count = 0

    def fresh(self, stem: str) -> str:
        self._count += 1
        while str(self._count) in self._taken:
            self._count += 1
        return f"{stem[:80]}__{self._count}"
