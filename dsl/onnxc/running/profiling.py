"""`run --profile`: the time that onnxruntime's profiler gives each node, by module and operator."""

from __future__ import annotations

import json
import os
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from onnxc.analysis.modules import Module, ModuleTree
from onnxc.driver.loaded import Loaded
from onnxc.ir.graph import Node
from onnxc.running import backends, runs
from onnxc.running.requests import RunSettings
from onnxc.support.records import NamedTuple

RUNS = 5
_LEAST_SHARE = 0.01


class Profile(NamedTuple):
    """Microseconds in one run. A node that onnxruntime has made itself counts by operator alone."""

    by_node: Counter[Node]
    by_operator: Counter[str]


def profile(loaded: Loaded, inputs: Mapping[str, Any], how: RunSettings) -> Profile:
    """The median of several runs, after one that warms the runtime up."""
    fed, wanted = runs.all_inputs(loaded, inputs, how), runs.with_outputs(loaded, [])
    with TemporaryDirectory() as folder:
        how = how._replace(profile_prefix=os.path.join(folder, "profile"))
        for result in backends.compute_each(loaded, [fed] * (RUNS + 1), wanted, how):
            if isinstance(result, backends.RunFailure):
                raise result
        events = json.loads(next(Path(folder).iterdir()).read_bytes())
    nodes, found = loaded.model.graph.all_nodes(), Profile(Counter(), Counter())
    for (name, operator), time in _medians(events).items():
        label = re.search("#([0-9]+)#", name)
        node = nodes[int(label[1])] if label and int(label[1]) < len(nodes) else None
        if not (node and node.op.graphs):  # whose time is that of the nodes within
            found.by_operator[operator] += time
            found.by_node.update({node: time} if node else {})
    return found


def _medians(events: list[dict[str, Any]]) -> dict[tuple[str, str], int]:
    times, run = defaultdict[tuple[str, str], list[int]](lambda: [0] * (RUNS + 1)), 0
    for event in events:
        if event["name"] == "model_run":
            run += 1
        elif event["name"].endswith("_kernel_time") and run <= RUNS:
            times[event["name"], event["args"]["op_name"]][run] += event["dur"]
    return {key: statistics.median_low(each[1:]) for key, each in times.items()}


def lines(found: Profile, tree: ModuleTree) -> Iterator[str]:
    total = found.by_operator.total() or 1
    modules = list(_module_rows([tree.root], found, total, 0))
    if (rest := found.by_operator.total() - found.by_node.total()) > 0:
        modules.append(("(nodes that onnxruntime made)", rest))
    tables = {"module": modules, "operator": found.by_operator.most_common()}
    width = max(len(name) for rows in tables.values() for name, _ in [("operator", 0), *rows])
    for title, rows in tables.items():
        yield f"{title:<{width}}  {'ms':>9}  share"
        yield from (
            f"{name:<{width}}  {time / 1000:9.3f}  {time / total:5.0%}" for name, time in rows
        )
        yield ""
    yield f"each node's time is its median in {RUNS} runs"


def _module_rows(
    alike: list[Module], found: Profile, total: int, depth: int
) -> Iterator[tuple[str, int]]:
    """The modules of a list are summed, and so are their parts."""
    time = sum(
        found.by_node[node] for module in alike for each in module.walk() for node in each.nodes
    )
    if depth and time < _LEAST_SHARE * total:
        return
    name = _own_name(alike[0]) or "(model)"
    yield "  " * depth + (f"{name} × {len(alike)}" if name.endswith("*") else name), time
    groups = defaultdict[str, list[Module]](list)
    for child in (child for each in alike for child in each.children):
        groups[_own_name(child)].append(child)
    for group in groups.values():
        yield from _module_rows(group, found, total, depth + 1)


def _own_name(module: Module) -> str:
    own = module.path[len(module.parent.path) :] if module.parent else ()
    return ".".join("*" if each.isdecimal() else each for each in own)
