"""Finds the values and sizes that a user names, or says what may have been meant."""

from __future__ import annotations

from collections.abc import Iterable

from onnxc.diagnostics import listed, quoted
from onnxc.diagnostics.spelling import nearest
from onnxc.ir import sizes
from onnxc.ir.graph import Declared, Graph
from onnxc.passes.job import Untransformable

_FEW = 8


def symbols_in(values: Iterable[Declared]) -> list[str]:
    """Each size that is no number, as it is written, and the symbols in any that is computed."""
    found: dict[str, None] = {}
    for each in values:
        type = each.type
        while type.inner:
            type = type.inner
        for dim in type.shape or ():
            if isinstance(dim, str) and type.kind != "opaque":
                found |= dict.fromkeys([*sorted(sizes.symbols_of(sizes.parse(dim))), str(dim)])
    return list(found)


def declarations(graph: Graph) -> list[Declared]:
    """With those of its subgraphs. A function's symbols are its own."""
    return [
        each
        for inner in graph.all_graphs()
        for each in (*inner.inputs, *inner.outputs, *inner.value_infos)
    ]


def unknown(complaint: str, name: str, choices: Iterable[str]) -> Untransformable:
    choices, reason = list(choices), f"{complaint} {quoted(name)}"
    if meant := nearest(name, choices):
        return Untransformable(f"{reason}; did you mean {quoted(meant)}?")
    if 0 < len(choices) <= _FEW:
        return Untransformable(f"{reason}; use {listed(map(quoted, choices), 'or')}")
    return Untransformable(reason)


def unknown_value(
    graph: Graph, name: str, choices: Iterable[str], has_modules: bool = False
) -> Untransformable:
    for owner in graph.nodes:
        for attribute in owner.op.attributes:
            if name and any(
                name in inner.defined_names()
                for each in attribute.graphs
                for inner in each.all_graphs()
            ):
                part = "a branch" if owner.op.name == "If" else "the body"
                where = f"{part} of the {owner.op.name} that gives {quoted(owner.first_output)}"
                return Untransformable(f"{quoted(name)} is inside a subgraph: {where}")
    for node in graph.nodes:
        if node.name == name:
            meant = listed(map(quoted, filter(None, node.outputs)), "or")
            return Untransformable(f"{quoted(name)} is a node, not a value; did you mean {meant}?")
    return unknown(
        "there is no value or module" if has_modules else "there is no value", name, choices
    )
