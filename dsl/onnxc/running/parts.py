"""Some of a model's nodes as a model of their own, fed with the values of a run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

import numpy

from onnxc.driver.loaded import Loaded
from onnxc.ir.editing import captured
from onnxc.ir.graph import Declared, Graph, Node
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import UNKNOWN, Type
from onnxc.running import backends
from onnxc.running.backends import RunFailure
from onnxc.running.inputs.feeds import type_of
from onnxc.running.requests import RunSettings


def type_of_value(value: Any, known: Type) -> Type:
    """Only what is `known` can tell an optional, or what an empty sequence would hold."""
    if known.kind in ("optional", "seq", "map") and known.is_known:
        return known.without_shape()
    if isinstance(value, list) and value:
        return Type("seq", inner=type_of_value(value[0], UNKNOWN).without_shape())
    return type_of(value) if isinstance(value, numpy.ndarray) else known


def run_nodes(
    loaded: Loaded,
    nodes: Sequence[Node],
    values: Mapping[str, Any],
    types: Mapping[str, Type],
    how: RunSettings,
) -> dict[str, Any]:
    """All that the nodes compute. `values` has what they read, as arrays or as constants."""
    graph = Graph("part")
    graph.nodes = list(nodes)
    wanted = [name for node in nodes for name in node.outputs if name]
    if not wanted:
        return {}
    feeds = {}
    for name in dict.fromkeys(filter(values.__contains__, captured(graph))):
        if isinstance(value := values[name], Tensor):
            graph.initializers.append(value._replace(name=name))
        else:
            graph.inputs.append(Declared(name, type_of_value(value, types.get(name, UNKNOWN))))
            feeds[name] = value
    model = copy(loaded.model)
    model.graph, model.ir_version = graph, max(model.ir_version or 0, 4)
    part = Loaded(loaded.origin, loaded.source, model)
    part.infer_types()
    backends.declare_outputs(model, wanted)
    return backends.compute(part, feeds, wanted, how)


def run_until_failure(
    loaded: Loaded,
    nodes: Sequence[Node],
    values: Mapping[str, Any],
    types: Mapping[str, Type],
    how: RunSettings,
) -> tuple[dict[str, Any], int]:
    """What the first nodes compute, and how many ran. A crash names no node, so this bisects."""
    found: dict[str, Any] = {}
    good, bad, tried = 0, len(nodes) + 1, len(nodes)
    while tried > good:
        try:
            found, good = run_nodes(loaded, nodes[:tried], values, types, how), tried
        except RunFailure as failure:
            if failure.kind == "setup":
                raise
            bad = tried
        tried = (good + bad) // 2
    return found, good


def constants_of(graph: Graph) -> dict[str, Tensor]:
    return {each.name or "": each for each in graph.initializers}
