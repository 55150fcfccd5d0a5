"""Opens a batch, so that each of its rows gives what it gave alone."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping

import numpy

from onnxc.analysis.arrays import make_node, tensor_of
from onnxc.analysis.graph_view import GraphView
from onnxc.ir.editing import producers, reads
from onnxc.ir.graph import Node
from onnxc.passes.conversion.adapting import OpsetChange
from onnxc.passes.job import Job, Untransformable
from onnxc.passes.resizing.batch_rules import RULES
from onnxc.passes.resizing.rows import Batch, Rows, Step


def open_batch(job: Job, axes: Mapping[str, int], size: int) -> None:
    """`axes` has its place in each input. The inputs' declarations are left to the caller."""
    graph, opset = job.model.graph, job.model.opsets.setdefault("", 13)
    first, axis = next(iter(axes.items()))
    shape, index, count = (job.names.new("batch") for _ in range(3))
    counting = [
        make_node("Shape", [first], [shape]),
        make_node("Constant", [], [index], value=tensor_of(numpy.array([axis], numpy.int64))),
        make_node("Gather", [shape, index], [count]),
    ]
    batch = Batch(size, count, {name: Rows(at) for name, at in axes.items()}, {})
    original = list(graph.nodes)
    _open(GraphView(graph), OpsetChange(opset, opset, job.names, set()), batch)
    _refuse_unbatched_outputs(original, graph.output_names, batch)
    if any(count in reads(node) for node in graph.nodes):
        graph.nodes[:0] = counting


def _refuse_unbatched_outputs(nodes: list[Node], outputs: list[str], batch: Batch) -> None:
    """One that has only the shape of a batch, as `zeros_like` gives, would stay at the old size."""
    following = set(batch.rows)
    for node in nodes:
        operands = node.inputs[:1] if node.op.standard_name == "CastLike" else reads(node)
        if not following.isdisjoint(operands):
            following.update(filter(None, node.outputs))
            if any(name in outputs and name not in batch.rows for name in node.outputs):
                raise Untransformable(
                    "its result rests on the batch's shape, but has no rows", node
                )


def _open(view: GraphView, change: OpsetChange, batch: Batch) -> None:
    makers = ChainMap(producers(view.graph), batch.makers)  # type: ignore[arg-type]
    batch, nodes = batch._replace(makers=makers), list[Node]()
    for node in view.graph.nodes:
        if batch.rows.keys().isdisjoint(reads(node)):
            nodes.append(node)
        elif node.op.standard_name == "If" and node.inputs[0] not in batch.rows:
            _open_branches(node, view, change, batch)
            nodes.append(node)
        elif rule := RULES.get(".".join(filter(None, node.op.key[:2]))):
            rule(step := Step(node, view, change, batch))
            nodes += step.nodes()
        else:
            raise Untransformable("nothing shows that it keeps the rows of a batch apart", node)
    view.graph.nodes = nodes


def _open_branches(node: Node, view: GraphView, change: OpsetChange, batch: Batch) -> None:
    found = []
    for branch in view.within(node):
        _open(branch, change, inner := batch._replace(rows=dict(batch.rows)))
        found.append([inner.rows.get(name) for name in branch.graph.output_names])
    if found[0] != found[1]:
        raise Untransformable("its branches have the batch in different places", node)
    batch.rows.update(
        {name: rows for name, rows in zip(node.outputs, found[0], strict=True) if rows}
    )
