"""`info --modules`: the tree of modules with their costs, as JSON's list and as a table."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from onnxc.analysis.costs import Costs, are_alike
from onnxc.analysis.modules import Module, ModuleTree
from onnxc.diagnostics import counted

_MEASURES = ("nodes", "parameters", "macs", "activation_bytes")
_HEADS = ("module", "class", "nodes", "parameters", "MACs", "activation bytes")


def entries_of(tree: ModuleTree, costs: Costs, depth: int | None) -> dict[str, Any]:
    """A module's figures include those within it. The first, with an empty path, is the model."""
    modules = [_entry(each, costs, level) for each, level in _levels(tree.root, 0, depth)]
    uncounted = [
        {"operator": name, "nodes": count, "reason": reason}
        for (name, reason), count in costs.uncounted.items()
    ]
    return {
        "macs": modules[0]["macs"],
        "modules": modules,
        "uncounted": uncounted,
        "unsized_values": costs.unsized,
    }


def _levels(module: Module, level: int, depth: int | None) -> Iterator[tuple[Module, int]]:
    yield module, level
    if depth is None or level < depth:
        for child in module.children:
            yield from _levels(child, level + 1, depth)


def _entry(module: Module, costs: Costs, level: int) -> dict[str, Any]:
    cost = costs.of(module)
    return {
        "path": module.name,
        "class": module.kind,
        "depth": level,
        "nodes": cost.nodes,
        "parameters": cost.parameters,
        "macs": cost.macs.value(),
        "activation_bytes": cost.activation_bits.value(unit=8),
    }


def table_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    rows = [_HEADS, *_rows(summary["modules"], "")]
    widths = [max(len(row[at]) for row in rows) for at in range(len(_HEADS))]
    for row in rows:
        cells = (
            cell.rjust(width) if head in ("nodes", "parameters") else cell.ljust(width)
            for cell, width, head in zip(row, widths, _HEADS, strict=True)
        )
        yield "  ".join(cells).rstrip()
    for each in summary["uncounted"]:
        nodes = counted(each["nodes"], f"{each['operator']} node")
        yield f"MACs leave out {nodes}: {each['reason']}"
    if unsized := summary["unsized_values"]:
        yield f"activation bytes leave out {counted(unsized, 'value')} of unknown size"


def _rows(entries: Sequence[Mapping[str, Any]], outer: str) -> Iterator[tuple[str, ...]]:
    """Of alike modules in a row, the last is shown: the first often has what all of them share."""
    for run in _runs(_subtrees(entries)):
        head, *inner = run[-1]
        name = head["path"].removeprefix(f"{outer}.") if outer else head["path"]
        kind = head["class"]
        if len(run) > 1:
            first, last = (each[0]["path"].rpartition(".")[2] for each in (run[0], run[-1]))
            name, kind = f"{name.removesuffix(last)}{first}-{last}", f"{kind} × {len(run)}".strip()
        figures = (
            f"{head[key]:,}" if isinstance(head[key], int) else head[key] for key in _MEASURES
        )
        yield "  " * head["depth"] + (name or "(model)"), kind, *figures
        yield from _rows(inner, head["path"])


def _subtrees(entries: Sequence[Mapping[str, Any]]) -> list[list[Mapping[str, Any]]]:
    subtrees: list[list[Mapping[str, Any]]] = []
    for each in entries:
        if each["depth"] == entries[0]["depth"]:
            subtrees.append([])
        subtrees[-1].append(each)
    return subtrees


def _runs(subtrees: list[list[Mapping[str, Any]]]) -> list[list[list[Mapping[str, Any]]]]:
    runs: list[list[list[Mapping[str, Any]]]] = []
    for each in subtrees:
        if runs and _is_next(runs[-1][-1][0], each[0]):
            runs[-1].append(each)
        else:
            runs.append([each])
    return runs


def _is_next(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """The next of a list, of the same class and size."""
    owner, _, number = first["path"].rpartition(".")
    return (
        number.isdecimal()
        and second["path"] == f"{owner}.{int(number) + 1}".removeprefix(".")
        and first["class"] == second["class"]
        and are_alike(*((each["parameters"], each["macs"]) for each in (first, second)))
    )
