"""Keeps float64 out of a model that does not compute in it.

A def's literal that follows an unknown type is a double under a CastLike, so that it serves any
call. Once all calls are known, it is stored as a float if none of them needs more.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import cast

from onnxc.checker.context import Definition
from onnxc.diagnostics import Problem
from onnxc.ir.graph import Graph
from onnxc.lower.state import nodes
from onnxc.lower.state.context import Unit
from onnxc.lower.values import tensors
from onnxc.tensors.elements import BY_NUMBER, FLOAT


def narrow_literals(main: Graph, functions: Sequence[Definition]) -> None:
    units = [cast(Unit, each.unit) for each in functions if each.unit and _needs_no_double(each)]
    literals = [pair for unit in units for pair in unit.emitted.wide_literals]
    if literals and all(each.function.is_def for each in functions) and _has_typed_calls(main):
        for node, literal in literals:
            with suppress(Problem):  # too large for a float
                node.op = nodes.constant_op(tensors.of_nested(literal, FLOAT))


def _needs_no_double(function: Definition) -> bool:
    elements = [BY_NUMBER[each] for each in function.doubles_cast_to]
    return all(each.kind == "float" and each.bits <= 32 for each in elements)


def _has_typed_calls(main: Graph) -> bool:
    graphs = list(main.all_graphs())
    typed = {name for graph in graphs for name, type in graph.types.items() if type.is_known}
    calls = (node for graph in graphs for node in graph.nodes if node.op.domain)
    return all(name in typed for node in calls for name in node.inputs if name)
