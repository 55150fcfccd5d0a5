"""Opens sizes that layers work along, such as a picture's height or a sequence's length."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from math import gcd, prod
from typing import cast

from onnxc.analysis.graph_view import GraphView
from onnxc.ir import sizes
from onnxc.ir.graph import Node
from onnxc.ir.types import Shape, Type, is_fixed
from onnxc.passes.conversion.adapting import OpsetChange, Rewrite
from onnxc.passes.job import Job


def open_lengths(job: Job, inputs: Mapping[str, Type], old_sizes: Mapping[str, int]) -> None:
    """`inputs` has the new types, and `old_sizes` the number that each new symbol stood for."""
    graph, opset = job.model.graph, job.model.opsets.setdefault("", 13)
    view, change = GraphView(graph), OpsetChange(opset, opset, job.names, set())
    types, infer = job.stepwise(
        {name: view.type(name) for name in graph.bound_names()} | dict(inputs)
    )
    nodes: list[Node] = []
    for node in graph.nodes:
        rewrite, rule = Rewrite(node, view, change), _RULES.get(node.op.standard_name)
        if rule and len(node.inputs) == 2 and (shape := types[node.inputs[0]].shape):
            is_baked = types[node.inputs[1]].data == view.type(node.inputs[1]).data
            if is_baked and any(sizes.symbols_of(dim) & old_sizes.keys() for dim in shape):
                rule(rewrite, shape, old_sizes)
        for each in rewrite.nodes():
            infer(each)
            nodes.append(each)
    graph.nodes = nodes


def _groups(source: Shape, result: Shape) -> Iterator[tuple[list[int], list[int]]]:
    """The runs of axes that a Reshape turns into each other."""
    ends = [0, 0]
    while ends[0] < len(source) and ends[1] < len(result):
        starts, ends = ends, [ends[0] + 1, ends[1] + 1]
        while True:
            have, need = (
                prod(cast(list[int], shape[a:b]))
                for shape, a, b in zip((source, result), starts, ends, strict=True)
            )
            if have == need:
                break
            ends[have > need] += 1
            if ends[0] > len(source) or ends[1] > len(result):
                return
        yield list(range(starts[0], ends[0])), list(range(starts[1], ends[1]))


def _reshape(rewrite: Rewrite, shape: Shape, old_sizes: Mapping[str, int]) -> None:
    source, result = rewrite.shape(), rewrite.view.shape(rewrite.original.first_output)
    if result is None or not is_fixed(source + result) or 0 in source:
        return  # it computes its shape, or else the trial at other sizes finds it out
    open_axes = {axis for axis, dim in enumerate(shape) if not isinstance(dim, int)}
    # For each axis of the result that varies, those of the input that it is a multiple of.
    factors: dict[int, list[int]] = {}
    for have, need in _groups(source, result):
        varying = [axis for axis in have if axis in open_axes]
        if varying:
            size = prod(_without_factor(shape[axis], old_sizes) for axis in varying)
            choices = [axis for axis in need if result[axis] != 1] or need[:1]
            if len(choices) > 1:
                choices = [axis for axis in choices if result[axis] == size]
            rewrite.require(len(choices) == 1, "it is not clear which of its sizes is to vary")
            factors[choices[0]] = varying
    rewrite.require(factors, "it drops the size that is to vary")
    rewrite.pop("allowzero")
    last = max(factors)
    if all(
        factors[axis] == [axis] and source[axis] == result[axis] for axis in factors if axis != last
    ):
        wanted = [
            -1 if axis == last else 0 if axis in factors else dim for axis, dim in enumerate(result)
        ]
        rewrite.set_input(1, rewrite.literal(wanted))
        return
    dims, parts = rewrite.before("Shape", rewrite.input(0)), []
    for axis, dim in enumerate(result):
        part = rewrite.literal([dim])
        for each in factors.get(axis, ()):
            part = rewrite.before(
                "Mul", part, rewrite.before("Gather", dims, rewrite.literal([each]))
            )
        if axis in factors:
            old = prod(cast(int, source[each]) for each in factors[axis])
            part = rewrite.before("Div", part, rewrite.literal([old]))
        parts.append(part)
    rewrite.set_input(1, rewrite.before("Concat", *parts, axis=0))


def _without_factor(dim: sizes.Dim, old_sizes: Mapping[str, int]) -> int:
    """The old value of `S` in `4 * S`."""
    factor = gcd(*sizes.coefficients(dim)) or 1
    old = sizes.substitute(dim, old_sizes)
    return old // factor if isinstance(old, int) else 0


def _expand(rewrite: Rewrite, shape: Shape, old_sizes: Mapping[str, int]) -> None:
    if (wanted := rewrite.known(1)) is not None:
        wanted, source = wanted.copy(), rewrite.shape()
        for axis in range(-min(len(shape), len(wanted)), 0):
            if not isinstance(shape[axis], int) and wanted[axis] == source[axis]:
                wanted[axis] = 1
        rewrite.set_input(1, rewrite.literal(wanted))


_RULES = {"Reshape": _reshape, "Expand": _expand}
