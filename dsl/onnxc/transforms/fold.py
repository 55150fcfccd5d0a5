"""Replaces nodes whose results are the same at every run by those results."""

from __future__ import annotations

import math
from typing import Any

import numpy
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper

from onnxc import limits
from onnxc.ir.types import Shape
from onnxc.operators import registry, versions
from onnxc.transforms import cleanup, evaluation, graphs, inline
from onnxc.transforms.facts import Facts, constant_of, with_types
from onnxc.transforms.graphs import Names, Untransformable
from onnxc.transforms.weights import Weights

_RANDOM = (
    "RandomNormal RandomNormalLike RandomUniform RandomUniformLike Multinomial Bernoulli Dropout"
)
# Runtimes look for quantisation pairs, to run what is between them on integers.
_NEVER_FOLDED = frozenset((*_RANDOM.split(), "QuantizeLinear", "DequantizeLinear"))
# Each round may learn shapes from the constants of the last.
_MOST_ROUNDS = 20


def optimise(model: ModelProto, weights: Weights) -> None:
    if model.training_info:
        raise Untransformable("its training graphs may change the initializers")
    for function in model.functions:
        cleanup.drop_dead(function)
    for _ in range(_MOST_ROUNDS):
        cleanup.drop_dead(model.graph)
        folder = _Folder(model, weights)
        folder.fold(Facts(model.graph, with_types(model).graph))
        if not folder.has_changed:
            break
    cleanup.drop_dead(model.graph)
    cleanup.merge_constants(model, weights)
    inputs = {each.name for each in model.graph.input}
    if any(
        each.name not in inputs
        for graph in graphs.all_graphs(model.graph)
        for each in graph.initializer
    ):
        model.ir_version = max(model.ir_version, versions.IR_VERSIONS["initializer"])


class _Folder:
    def __init__(self, model: ModelProto, weights: Weights) -> None:
        self._model, self._weights, self._names = model, weights, Names(model)
        self._opset = graphs.opsets_of(model).get("", 0)
        ranges = (node for node in graphs.all_nodes(model.graph) if node.op_type == "Range")
        self._range_inputs = {name for node in ranges for name in node.input}
        self.has_changed = False

    def fold(self, facts: Facts) -> None:
        graph = facts.body
        assert isinstance(graph, GraphProto)
        outputs, shapes = set(graphs.output_names(graph)), dict[str, Shape]()
        nodes: list[NodeProto] = []
        for node, inner in facts.nodes():
            for each in inner:
                self.fold(each)
            is_final = node.op_type == "Constant" and node.output[0] in outputs
            values = None if is_final else self._values(node, facts, shapes)
            if values is None:
                nodes += self._taken_branch(node, facts, graph) or [node]
                continue
            self.has_changed = True
            for name, value in zip(filter(None, node.output), values, strict=True):
                facts.constants[name] = value
                # Not every runtime takes an initializer for an output.
                if name in outputs:
                    nodes.append(helper.make_node("Constant", [], [name], value=value))
                else:
                    graph.initializer.append(value)
                    graph.initializer[-1].name = name
        graphs.replace(graph.node, nodes)

    def _values(
        self, node: NodeProto, facts: Facts, shapes: dict[str, Shape]
    ) -> list[TensorProto] | None:
        if (value := constant_of(node)) is not None:
            return [value]
        is_pure = (
            graphs.is_standard(node)
            and node.op_type not in _NEVER_FOLDED
            and not any(graphs.subgraphs(node))
        )
        if not is_pure or not node.input or not self._runs_alike(node):
            return None
        arrays = self._from_shapes(node, facts, shapes) or self._computed(node, facts)
        # onnxruntime takes a list of one for Range's scalars, but not if it is an initializer.
        if arrays is None or (
            self._range_inputs.intersection(node.output) and any(each.ndim for each in arrays)
        ):
            return None
        return [self._weights.tensor(array, "") for array in arrays]

    def _runs_alike(self, node: NodeProto) -> bool:
        known = registry.versions_of("", node.op_type)
        return bool(known) and not any(
            versions.newest_runtime_opset() < each <= self._opset for each in known
        )

    def _from_shapes(
        self, node: NodeProto, facts: Facts, shapes: dict[str, Shape]
    ) -> list[Any] | None:
        """`shapes` collects the results of Shape that are known only in part."""
        dims: Any = facts.type(node.input[0]).shape
        if node.op_type == "Shape" and dims is not None:
            bounds = {each.name: each.i for each in node.attribute}
            dims = shapes[node.output[0]] = dims[bounds.get("start", 0) : bounds.get("end")]
        elif node.op_type == "Gather" and node.input[0] in shapes:
            known = facts.constants.get(node.input[1])
            indices = None if known is None else self._weights.array(known)
            rank = len(shapes[node.input[0]])
            if indices is None or ((indices < -rank) | (indices >= rank)).any():
                return None
            dims = numpy.array(shapes[node.input[0]], object).take(indices)
        elif node.op_type != "Size" or dims is None:
            return None
        if not all(isinstance(dim, int) for dim in numpy.array(dims, object).flat):
            return None
        return [numpy.array(math.prod(dims) if node.op_type == "Size" else dims, numpy.int64)]

    def _computed(self, node: NodeProto, facts: Facts) -> list[Any] | None:
        names = set(filter(None, node.input))
        inputs = {name: value for name in names if (value := facts.constants.get(name)) is not None}
        if len(inputs) < len(names):
            return None
        # The results may be as large as the inputs that go away with the node.
        freed = [
            value
            for name, value in inputs.items()
            if name in facts.constants.maps[0] and facts.uses[name] == list(node.input).count(name)
        ]
        most_bytes = max(
            sum(evaluation.byte_count(each.data_type, each.dims) for each in freed),
            limits.INLINE_TENSOR_BYTES,
        )
        return evaluation.evaluate(node, inputs, self._model, self._weights, most_bytes)

    def _taken_branch(
        self, node: NodeProto, facts: Facts, graph: GraphProto
    ) -> list[NodeProto] | None:
        known = (
            facts.constants.get(node.input[0])
            if node.op_type == "If" and graphs.is_standard(node)
            else None
        )
        condition = None if known is None else self._weights.array(known)
        if condition is None or condition.size != 1:
            return None
        name = "then_branch" if condition.item() else "else_branch"
        branch = next(each.g for each in node.attribute if each.name == name)
        inline.splice(branch, self._names.fresh(node.output[0]), {}, node.output)
        graph.initializer.extend(branch.initializer)
        graph.sparse_initializer.extend(branch.sparse_initializer)
        self.has_changed = True
        return list(branch.node)
