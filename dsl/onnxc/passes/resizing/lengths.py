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
from onnxc.passes.resizing.baked import BakedNumbers

Sizes = tuple[int, ...]


def open_lengths(job: Job, inputs: Mapping[str, Type], old_sizes: Mapping[str, int]) -> None:
    """`inputs` has the new types, and `old_sizes` the number that each new symbol stood for."""
    graph, opset = job.model.graph, job.model.opsets.setdefault("", 13)
    view, change = GraphView(graph), OpsetChange(opset, opset, job.names, set())
    types, infer = job.stepwise(
        {name: view.type(name) for name in graph.bound_names()} | dict(inputs)
    )
    nodes: list[Node] = []
    baked = BakedNumbers(view, types, old_sizes)
    for node in graph.nodes:
        rewrite, rule = Rewrite(node, view, change), _RULES.get(node.op.standard_name)
        if rule and len(node.inputs) == 2 and (shape := types[node.inputs[0]].shape):
            is_baked = types[node.inputs[1]].data == view.type(node.inputs[1]).data
            if is_baked and any(sizes.symbols_of(dim) & old_sizes.keys() for dim in shape):
                rule(rewrite, shape, old_sizes)
        for each in rewrite.nodes():
            infer(each)
            nodes.append(each)
        baked.refuse(node)
    graph.nodes = nodes


def _groups(source: Sizes, result: Sizes) -> Iterator[tuple[range, range]]:
    """The runs of axes that a Reshape turns into each other."""
    ends = [0, 0]
    while ends[0] < len(source) and ends[1] < len(result):
        starts, ends = ends, [ends[0] + 1, ends[1] + 1]
        while (have := prod(source[: ends[0]])) != (need := prod(result[: ends[1]])):
            ends[have > need] += 1
        yield range(starts[0], ends[0]), range(starts[1], ends[1])


def _reshape(rewrite: Rewrite, shape: Shape, old_sizes: Mapping[str, int]) -> None:
    before, after = rewrite.shape(), rewrite.view.shape(rewrite.original.first_output)
    if after is None or not is_fixed(before + after) or 0 in before:
        return  # it computes its shape, or else the trial at other sizes finds it out
    source, result = cast(Sizes, before), cast(Sizes, after)
    # For each axis of the result that varies, those of the input that it is a multiple of.
    factors: dict[int, list[int]] = {}
    for have, need in _groups(source, result):
        if varying := [axis for axis in have if not isinstance(shape[axis], int)]:
            size = prod(_without_factor(shape[axis], old_sizes) for axis in varying)
            span = prod(source[: varying[0]]), prod(source[: varying[-1] + 1])
            factors[_varying_axis(rewrite, result, need, size, span)] = varying
    rewrite.require(factors, "it drops the size that is to vary")
    rewrite.pop("allowzero")
    rewrite.set_input(1, _target(rewrite, source, result, factors))


def _varying_axis(
    rewrite: Rewrite, result: Sizes, axes: range, size: int, span: tuple[int, int]
) -> int:
    """The one that its author left open; else the only one; else one of that size and place."""
    asked = rewrite.type(1).data or result
    choices = [axis for axis in axes if asked[axis] == -1]
    choices = choices or [axis for axis in axes if result[axis] != 1] or [axes[0]]
    if len(choices) > 1:
        choices = [
            axis
            for axis in choices
            if result[axis] == size and span[0] <= prod(result[:axis]) <= span[1] // size
        ]
    rewrite.require(len(choices) == 1, "it is not clear which of its sizes is to vary")
    return choices[0]


def _target(rewrite: Rewrite, source: Sizes, result: Sizes, factors: dict[int, list[int]]) -> str:
    *copied, last = factors
    if all(factors[axis] == [axis] and source[axis] == result[axis] for axis in copied):
        marks = dict.fromkeys(copied, 0) | {last: -1}
        return rewrite.literal([marks.get(axis, dim) for axis, dim in enumerate(result)])
    add, literal = rewrite.before, rewrite.literal
    dims, parts = add("Shape", rewrite.input(0)), [literal([dim]) for dim in result]
    for axis, varying in factors.items():
        for each in varying:
            parts[axis] = add("Mul", parts[axis], add("Gather", dims, literal([each])))
        parts[axis] = add("Div", parts[axis], literal([prod(source[each] for each in varying)]))
    return add("Concat", *parts, axis=0)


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
