"""Which integers an input may hold: all of its type, unless a use of it asks for fewer."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from onnxc.ir.graph import Function, Graph, Node
from onnxc.ir.types import UNKNOWN, Shape

Range = tuple[int, int]  # with both ends
# The body that a name is in, the name, and whether it holds the input's elements unchanged.
_Value = tuple[Graph, str, bool]

_BIT, _ZERO, _ONE, _SIZE, _DIVISOR = (0, 1), (0, 0), (1, 1), (1, 4), (1, 9)
_NEGATIVE_DIVISOR = (-9, -2)  # the least integer over -1 overflows


def _table(*rows: tuple[Range, str]) -> dict[tuple[str, int], Range]:
    uses = ((each.split(":"), limits) for limits, names in rows for each in names.split())
    return {(name, int(position)): limits for (name, position), limits in uses}


# By operator and operand. An operand that is not here, and not the first, is `_BIT`.
_LIMITS = _table(
    (_DIVISOR, "Div:1 Mod:1"),
    (_SIZE, "ConstantOfShape:0 Range:1 Tile:1 Loop:0 OneHot:1 Resize:3 Slice:2"),
    (_SIZE, "HannWindow:0 HammingWindow:0 BlackmanWindow:0"),
    (_ONE, "Range:2 Slice:4 Expand:1 Reshape:1 TopK:1 RNN:4 GRU:4 LSTM:4 ReverseSequence:1"),
    (_ZERO, "CumSum:1 Squeeze:1 Unsqueeze:1 Slice:3 SequenceAt:1 SequenceErase:1"),
    (_BIT, "Range:0 MelWeightMatrix:0"),
    ((0, 3), "Pow:1 OneHot:0"),
    ((0, 7), "BitShift:1"),
    # ONNX leaves overflow open, and onnxruntime works these out in floats.
    ((-2, 2), "ReduceProd:0"),
    ((-9, 9), "Pow:0 ReduceSum:0 ReduceMean:0 ReduceL1:0 ReduceL2:0 ReduceSumSquare:0"),
    ((1, 9), "ReduceLogSum:0 ReduceLogSumExp:0"),
)
INDEXING = ("Gather", "GatherElements", "GatherND", "Scatter", "ScatterElements", "ScatterND")
# Every operand of these is data.
_ARITHMETIC = """Add Sub Mul Max Min Sum Mean Clip PRelu MatMul Gemm Einsum BitwiseAnd BitwiseOr
    BitwiseXor MatMulInteger ConvInteger QLinearMatMul QLinearConv QuantizeLinear DequantizeLinear
    Scatter ScatterElements ScatterND Concat Where SequenceConstruct""".split()  # noqa: SIM905
_MOVING = """Identity Cast CastLike Reshape Flatten Squeeze Unsqueeze Transpose Expand Tile Slice
    Split Concat Where Gather GatherElements GatherND Compress""".split()  # noqa: SIM905
# However large their operands are, their results are not.
_FORGETTING = """Shape Size Equal Less LessOrEqual Greater GreaterOrEqual ArgMax ArgMin NonZero
    Sign""".split()  # noqa: SIM905
# What only its name tells apart from data.
_NAMED = ((re.compile("mask", re.I), _BIT), (re.compile("length|(^|_)lens?$", re.I), _SIZE))


class Uses:
    """Follows an input through nodes, subgraphs and functions."""

    def __init__(self, graph: Graph, functions: Sequence[Function]) -> None:
        self._graph = graph
        self._bodies = {each.key: each.body for each in functions}

    def ranges_of(
        self, name: str, feeds: Mapping[str, Any], dims: Mapping[str, int], is_negative: bool
    ) -> list[Range]:
        """One for each use that limits it. If it `is_negative`, indices and divisors are."""
        found = [limits for pattern, limits in _NAMED if pattern.search(name)]
        pending: list[_Value] = [(self._graph, name, True)]
        seen = set(pending)
        while pending:
            body, value, is_exact = pending.pop()
            reached = [(*each, is_exact) for each in self._passed_on[body, value]]
            for node, position in self._readers[body, value]:
                operator = node.op.standard_name
                if operator in INDEXING and position == 1:
                    size = self._indexed_size(body, node, feeds, dims)
                    usual = (0, size - 1 if is_exact else min(size - 1, 1))
                    found.append((-size, -1) if is_negative and is_exact else usual)
                elif is_negative and is_exact and _limits_of(node, position) is _DIVISOR:
                    found.append(_NEGATIVE_DIVISOR)
                elif limits := _limits_of(node, position):
                    found.append(limits)
                if _is_data(node, position) and operator not in _FORGETTING:
                    stays = is_exact and operator in _MOVING
                    reached += [(body, each, stays) for each in node.outputs if each]
            pending += [each for each in reached if each not in seen]
            seen.update(reached)
        return found

    @cached_property
    def _nodes(self) -> list[tuple[Graph, Node]]:
        bodies = self._graph, *self._bodies.values()
        return [(body, node) for body in bodies for node in body.all_nodes()]

    @cached_property
    def _readers(self) -> dict[tuple[Graph, str], list[tuple[Node, int]]]:
        readers = defaultdict(list)
        for body, node in self._nodes:
            if node.op.key not in self._bodies:
                for position, name in enumerate(node.inputs):
                    readers[body, name].append((node, position))
        return readers

    @cached_property
    def _passed_on(self) -> dict[tuple[Graph, str], list[tuple[Graph, str]]]:
        """Into and out of calls and subgraphs."""
        links = defaultdict(list)
        for body, node in self._nodes:
            if callee := self._bodies.get(node.op.key):
                for outer, inner in zip(node.inputs, callee.inputs, strict=False):
                    links[body, outer].append((callee, inner.name))
                for name, outer in zip(callee.output_names, node.outputs, strict=False):
                    links[callee, name].append((body, outer))
            for source, target in _subgraph_links(node):
                links[body, source].append((body, target))
        return links

    def _indexed_size(
        self, body: Graph, node: Node, feeds: Mapping[str, Any], dims: Mapping[str, int]
    ) -> int:
        """1 if it is not known."""
        shape = self._shape(body, node.inputs[0], feeds, set())
        sizes = [dim if isinstance(dim, int) else dims.get(dim or "", 1) for dim in shape]
        axis = node.op.get("axis", 0)
        has_axis = isinstance(axis, int) and -len(sizes) <= axis < len(sizes)
        if has_axis and not node.op.name.endswith("ND"):
            return max(sizes[axis], 1)
        return max(min(sizes, default=1), 1)

    def _shape(self, body: Graph, name: str, feeds: Mapping[str, Any], seen: set[Graph]) -> Shape:
        if body is self._graph and hasattr(feeds.get(name), "shape"):
            return tuple(feeds[name].shape)
        for graph in body.all_graphs():
            stored = (each.dims for each in graph.initializers if each.name == name)
            declared = (each.type.shape for each in graph.inputs if each.name == name)
            known = graph.types.get(name, UNKNOWN).shape
            if shape := next(stored, None) or known or next(declared, None):
                return shape
        calls = [each for each in self._nodes if self._bodies.get(each[1].op.key) is body]
        parameters = [each.name for each in body.inputs]
        if len(calls) != 1 or name not in parameters or body in seen:
            return ()
        given = dict(zip(parameters, calls[0][1].inputs, strict=False))
        return self._shape(calls[0][0], given.get(name, ""), feeds, {*seen, body})


def _is_data(node: Node, position: int) -> bool:
    operator = node.op.standard_name
    if operator in INDEXING and position == 1:
        return False
    return position == 0 or operator in (*_ARITHMETIC, *_FORGETTING, "CastLike")


def _limits_of(node: Node, position: int) -> Range | None:
    """Nothing is known of a custom operator, so it gets what is least likely to harm."""
    operator = node.op.standard_name
    if (operator, position) in _LIMITS:
        return _LIMITS[operator, position]
    if operator and (node.op.graphs or _is_data(node, position)):
        return None
    return _ZERO if operator.startswith("Reduce") else _BIT


def _subgraph_links(node: Node) -> Iterator[tuple[str, str]]:
    """Operands and results match a body's own from the last backwards."""
    for graph in node.op.graphs:
        inputs = [each.name for each in graph.inputs]
        yield from zip(reversed(node.inputs), reversed(inputs), strict=False)
        yield from zip(reversed(graph.output_names), reversed(node.outputs), strict=False)
        if node.op.name == "Loop":
            yield from zip(graph.output_names[1:], inputs[2:], strict=False)
