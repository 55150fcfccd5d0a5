"""Replaces nodes whose results are the same at every run by those results."""

from __future__ import annotations

import numpy

from onnxc import limits
from onnxc.ir.editing import spliced
from onnxc.ir.graph import Node
from onnxc.ir.origins import place_only
from onnxc.ir.tensors import Tensor
from onnxc.operators import registry, versions
from onnxc.passes import cleanup
from onnxc.passes.arrays import Array, array_of, byte_count, dtype_of, make_node, tensor_of
from onnxc.passes.declarations import unlist_weights
from onnxc.passes.evaluator import Evaluator
from onnxc.passes.facts import Facts, constant_of
from onnxc.passes.job import Job, Pass, Untransformable
from onnxc.tensors.elements import FLOAT, INT32, INT64
from onnxc.wire.decode import decode

_RANDOM = (
    "RandomNormal RandomNormalLike RandomUniform RandomUniformLike Multinomial Bernoulli Dropout"
)
# Runtimes look for quantisation pairs, to run what is between them on integers.
_NEVER_FOLDED = frozenset((*_RANDOM.split(), "QuantizeLinear", "DequantizeLinear"))
# Each round may learn shapes from the constants of the last.
_MOST_ROUNDS = 20
_CONSTANTS_OF_ANY_TYPE = 9


def _fold(job: Job) -> bool:
    model = job.model
    if "training_info" in decode("Model", model.header.encoded):
        raise Untransformable("its training graphs may change the initializers")
    unlist_weights(model)
    evaluator = Evaluator(model.opsets.get("", 0), job.notices)
    for function in model.functions:
        cleanup.drop_dead(function.body)
    for _ in range(_MOST_ROUNDS):
        cleanup.drop_dead(model.graph)
        folder = _Folder(job, evaluator)
        folder.fold(Facts(model.graph))
        if not folder.has_changed:
            break
        job.retype()
    cleanup.drop_dead(model.graph)
    cleanup.merge_constants(model)
    inputs = {each.name for each in model.graph.inputs}
    if any(
        each.name not in inputs for graph in model.graph.all_graphs() for each in graph.initializers
    ):
        model.ir_version = max(model.ir_version or 0, versions.IR_VERSIONS["initializer"])
    return True


FOLD = Pass("cannot optimise {}", _fold)


class _Folder:
    def __init__(self, job: Job, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._job, self._opset = job, job.model.opsets.get("", 0)
        ranges = (node for node in job.model.graph.all_nodes() if node.op.name == "Range")
        self._range_inputs = {name for node in ranges for name in node.inputs}
        self.has_changed = False

    def fold(self, facts: Facts) -> None:
        graph = facts.graph
        outputs, nodes = set(graph.output_names), list[Node]()
        folded, made, pinned = set[str](), dict[str, Tensor](), cleanup.annotated(graph)
        for node in graph.nodes:
            for each in facts.within(node):
                self.fold(each)
            is_final = node.first_output in outputs and self._only_hands_on(node, facts)
            values = None if is_final else self._values(node, facts)
            if values is None:
                nodes += self._taken_branch(node, facts) or [node]
                continue
            self.has_changed = True
            folded.update(node.outputs)
            for name, value in zip(filter(None, node.outputs), values, strict=True):
                facts.constants[name] = value
                # Not every runtime takes an initializer for an output.
                if name in outputs:
                    nodes.append(self._output(name, value, node, facts))
                else:
                    made[name] = value._replace(name=name, form="decoded", origin=None)
            # A chain of large results must not all be held at once.
            facts.uses.subtract(node.inputs)
            for name in made.keys() & node.inputs:
                if not facts.uses[name] and name not in pinned:
                    del made[name], facts.constants[name]
        graph.initializers += made.values()
        graph.nodes = nodes
        # A constant has its own type, which a stale declaration would contradict.
        graph.value_infos = [each for each in graph.value_infos if each.name not in folded]

    def _output(self, name: str, value: Tensor, source: Node, facts: Facts) -> Node:
        origin = place_only(source.origin)
        if self._opset >= _CONSTANTS_OF_ANY_TYPE or value.element == FLOAT:
            return make_node("Constant", [], [name], origin, value=value)
        stored = self._job.names.fresh(name)
        facts.graph.initializers.append(value._replace(name=stored, form="decoded", origin=None))
        return make_node("Identity", [stored], [name], origin)

    def _only_hands_on(self, node: Node, facts: Facts) -> bool:
        """Whether the node is as `_output` would make it."""
        if node.op.name == "Identity" and self._opset < _CONSTANTS_OF_ANY_TYPE:
            return facts.type(node.first_output).element != FLOAT
        return node.op.name == "Constant"

    def _values(self, node: Node, facts: Facts) -> list[Tensor] | None:
        if (value := constant_of(node)) is not None:
            return [value]
        name = node.op.standard_name
        is_pure = name and name not in _NEVER_FOLDED and not node.op.graphs
        if not is_pure or not node.inputs or not self._runs_alike(name):
            return None
        arrays = _inferred(node, facts) or self._computed(node, facts)
        # onnxruntime takes a list of one for Range's scalars, but not if it is an initializer.
        if arrays is None or (
            self._range_inputs.intersection(node.outputs) and any(each.ndim for each in arrays)
        ):
            return None
        return list(map(tensor_of, arrays))

    def _runs_alike(self, operator: str) -> bool:
        known = registry.versions_of("", operator)
        return bool(known) and not any(
            self._evaluator.opset < each <= self._opset for each in known
        )

    def _computed(self, node: Node, facts: Facts) -> list[Array] | None:
        names = set(filter(None, node.inputs))
        inputs = {name: value for name in names if (value := facts.constants.get(name)) is not None}
        if len(inputs) < len(names):
            return None
        # The results may be as large as the inputs that go away with the node.
        freed = [
            value
            for name, value in inputs.items()
            if name in facts.constants.maps[0] and facts.uses[name] == node.inputs.count(name)
        ]
        most_bytes = max(
            sum(max(byte_count(each.element, each.dims), each.byte_count) for each in freed),
            limits.INLINE_TENSOR_BYTES,
        )
        return self._evaluator.evaluate(node, inputs, most_bytes)

    def _taken_branch(self, node: Node, facts: Facts) -> list[Node] | None:
        known = facts.constants.get(node.inputs[0]) if node.op.standard_name == "If" else None
        condition = None if known is None else array_of(known)
        if condition is None or condition.size != 1:
            return None
        branch = node.op.get("then_branch" if condition.item() else "else_branch")
        prefix = self._job.names.fresh(node.first_output)
        body = spliced(branch, prefix, {}, node.outputs, place_only(node.origin))
        facts.graph.initializers += body.initializers
        self.has_changed = True
        return body.nodes


def _inferred(node: Node, facts: Facts) -> list[Array] | None:
    """The integers that the checker has followed, such as a known shape."""
    type = facts.type(node.first_output)
    is_known = (
        type.element in (INT32, INT64) and type.integers is not None and type.shape is not None
    )
    if (
        len(node.outputs) != 1
        or not is_known
        or not all(isinstance(dim, int) for dim in type.shape or ())
    ):
        return None
    array = numpy.array(type.integers, dtype_of(type.element)).reshape(type.shape)  # type: ignore[arg-type]
    return [array] if array.nbytes <= limits.INLINE_TENSOR_BYTES else None
