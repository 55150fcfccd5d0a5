"""Every value of a run. No backend shows those inside a body, so each body is run again alone."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from itertools import count
from typing import Any, NamedTuple

import numpy

from onnxc.analysis.arrays import array_of
from onnxc.diagnostics import Refusal
from onnxc.driver.loaded import Loaded
from onnxc.ir.graph import Function, Graph, Node
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import Type
from onnxc.passes.instances import instantiate
from onnxc.running import backends, parts, runs
from onnxc.running.backends import RunFailure
from onnxc.running.requests import BOTH, RunSettings
from onnxc.support import limits


class TraceEntry(NamedTuple):
    """`key` is unique in a trace. `turns` has the turn of each loop that the value is in."""

    key: str
    name: str
    value: Any
    node: Node | None
    depth: int = 0
    turns: tuple[int, ...] = ()


class Trace:
    """After a `failure`, it has the steps before it. It `is_cut` if it left bodies out."""

    def __init__(self) -> None:
        self.steps: list[TraceEntry] = []
        self.values: dict[str, Any] = {}
        self.failure: Refusal | None = None
        self.is_cut = False


def all_values(loaded: Loaded, inputs: Mapping[str, Any], how: RunSettings) -> dict[str, Any]:
    found = trace(loaded, inputs, how)
    if found.failure:
        raise found.failure
    return found.values


def trace(loaded: Loaded, inputs: Mapping[str, Any], how: RunSettings) -> Trace:
    graph, fed = loaded.model.graph, runs.all_inputs(loaded, inputs, how)
    tracer = _Tracer(how, set(graph.defined_names()))
    frame = _Frame(loaded, ChainMap(dict(fed), dict(parts.constants_of(graph))), graph.types)
    result, ran = tracer.trace, len(graph.nodes)
    values: dict[str, Any] = {}
    try:
        wanted = runs.with_outputs(loaded, runs.intermediates(loaded))
        values = backends.compute(loaded, fed, wanted, how)
        if how.backend == BOTH:
            runs.hold_to_reference(loaded, fed, values, how)
    except Refusal as refused:
        if isinstance(refused, RunFailure) and refused.kind == "setup":
            raise
        result.failure = refused
        if not values:
            values, ran = parts.run_until_failure(
                loaded, graph.nodes, frame.values, graph.types, how
            )
    for name, value in fed.items():
        tracer.record(frame, name, value, None)
    frame.values.update(values)
    with limits.room_to_work:
        tracer.walk(frame, graph.nodes, ran)
    result.values |= values  # with any output that is a constant
    return result


class _Frame(NamedTuple):
    """One run of a graph. `names_from` is the prefix that a function's values have been given."""

    loaded: Loaded
    values: ChainMap[str, Any]
    types: Mapping[str, Type]
    path: str = ""
    names_from: str = ""
    depth: int = 0
    turns: tuple[int, ...] = ()

    def array(self, name: str) -> Any:
        value = self.values[name]
        return array_of(value) if isinstance(value, Tensor) else value


class _Tracer:
    def __init__(self, how: RunSettings, main_names: set[str]) -> None:
        self.trace, self._how, self._main_names = Trace(), how, main_names
        self._bodies_left = limits.TRACED_BODIES

    def record(self, frame: _Frame, name: str, value: Any, node: Node | None) -> None:
        name = name.removeprefix(frame.names_from)
        key = frame.path + name
        while frame.depth and (key in self._main_names or key in self.trace.values):
            key += "'"
        self.trace.values[key] = value
        self.trace.steps.append(TraceEntry(key, name, value, node, frame.depth, frame.turns))

    def walk(self, frame: _Frame, nodes: Sequence[Node], ran: int) -> None:
        """Records what the first `ran` nodes gave, and goes into the next, which failed."""
        for index, node in enumerate(nodes[: ran + 1]):
            self._enter(frame, node)
            if index < ran:
                for name in filter(None, node.outputs):
                    self.record(frame, name, frame.values[name], node)

    def _enter(self, frame: _Frame, node: Node) -> None:
        functions = (each for each in frame.loaded.model.functions if each.key == node.op.key)
        function, operator = next(functions, None), node.op.standard_name
        if not (function or node.op.graphs) or frame.depth > limits.CALL_DEPTH:
            return
        path = f"{frame.path}{node.first_output.removeprefix(frame.names_from)}/"
        try:
            if function:
                self._call(frame._replace(path=path), node, function)
            elif operator == "If":
                is_true = frame.array(node.inputs[0]).item()
                self._body(frame, node.op.get("then_branch" if is_true else "else_branch"), [])
            elif operator == "Loop":
                self._loop(frame._replace(path=path), node)
            elif operator in ("Scan", "SequenceMap"):
                self._scan(frame._replace(path=path), node)
        except (KeyError, ValueError, IndexError, TypeError):
            if not self.trace.failure:  # otherwise these operands are what the backend refused
                self.trace.is_cut = True

    def _body(self, outer: _Frame, graph: Graph, inputs: Sequence[Any]) -> list[Any] | None:
        """Its outputs, or None if it did not run to its end."""
        if not self._bodies_left:
            self.trace.is_cut = True
            return None
        self._bodies_left -= 1
        given = dict(zip((each.name for each in graph.inputs), inputs, strict=False))
        values = outer.values.new_child({**parts.constants_of(graph), **given})
        types = {**outer.types, **{each.name: each.type for each in graph.inputs}, **graph.types}
        frame = outer._replace(values=values, types=types, depth=outer.depth + 1)
        found, ran = parts.run_until_failure(frame.loaded, graph.nodes, values, types, self._how)
        values.update(found)
        self.walk(frame, graph.nodes, ran)
        if ran < len(graph.nodes):
            self.trace.is_cut |= not self.trace.failure
            return None
        return [frame.array(name) for name in graph.output_names]

    def _call(self, frame: _Frame, node: Node, function: Function) -> None:
        prefix = f"#{frame.depth}"
        # With no outputs to give, the body's results keep their own names.
        body = instantiate(function, Node(node.op, node.inputs, []), prefix)
        _restore_origins(body, function.body)
        body.inputs, body.outputs = [], []
        loaded = copy(frame.loaded)
        loaded.model = copy(loaded.model)
        loaded.model.opsets = loaded.model.opsets | function.opsets
        self._body(frame._replace(loaded=loaded, names_from=f"{prefix}/"), body, [])

    def _turn(self, frame: _Frame, node: Node, turn: int, inputs: list[Any]) -> list[Any] | None:
        frame = frame._replace(path=f"{frame.path}{turn}/", turns=(*frame.turns, turn))
        return self._body(frame, node.op.get("body"), inputs)

    def _loop(self, frame: _Frame, node: Node) -> None:
        most, goes_on, *carried = (frame.array(name) if name else None for name in node.inputs)
        goes_on = numpy.array(True) if goes_on is None else goes_on
        for turn in count() if most is None else range(most.item()):
            inputs = [numpy.array(turn, numpy.int64), goes_on, *carried]
            if not goes_on.item() or not (results := self._turn(frame, node, turn, inputs)):
                return
            goes_on, *carried = results[: len(carried) + 1]

    def _scan(self, frame: _Frame, node: Node) -> None:
        operands = list(map(frame.array, node.inputs))
        state_count = len(operands) - node.op.get("num_scan_inputs", len(operands))
        state = operands[:state_count]
        for turn, items in enumerate(_scanned(node, operands[state_count:])):
            if (results := self._turn(frame, node, turn, [*state, *items])) is None:
                return
            state = results[:state_count]


def _scanned(node: Node, operands: list[Any]) -> Iterator[list[Any]]:
    if node.op.name == "SequenceMap":
        for turn in range(len(operands[0])):
            yield [each[turn] if isinstance(each, list) else each for each in operands]
        return
    zeros = [0] * len(operands)
    axes, backwards = (node.op.get(f"scan_input_{each}", zeros) for each in ("axes", "directions"))
    rows = [
        numpy.moveaxis(operand, axis, 0)[:: -1 if is_backwards else 1]
        for operand, axis, is_backwards in zip(operands, axes, backwards, strict=True)
    ]
    for items in zip(*rows, strict=True):
        yield [numpy.array(item, row.dtype) for item, row in zip(items, rows, strict=True)]


def _restore_origins(instance: Graph, written: Graph) -> None:
    """An instance's nodes stand at the call, but a trace shows the function's own lines."""
    for node, original in zip(instance.nodes, written.nodes, strict=False):
        node.origin = original.origin
        for pair in zip(node.op.graphs, original.op.graphs, strict=False):
            _restore_origins(*pair)
