"""The pass: retypes constants, nodes and declarations, and puts in the Casts between them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy

from onnxc.analysis.arrays import attribute_of, make_node, tensor_of
from onnxc.analysis.constants import constant_of
from onnxc.codec.references import change_element
from onnxc.ir.editing import replace_uses, unshadow
from onnxc.ir.graph import Graph, Model, Node, Op
from onnxc.ir.origins import place_only
from onnxc.ir.tensors import Tensor
from onnxc.operators import registry, versions
from onnxc.passes import cleanup
from onnxc.passes.boundaries import FindModules
from onnxc.passes.declarations import has_training_graphs, unlist_weights
from onnxc.passes.job import Job, Pass, Untransformable
from onnxc.passes.naming import unknown
from onnxc.passes.precision.dataflow import Dataflow, Operation, Value
from onnxc.passes.precision.hazards import Hazards
from onnxc.passes.precision.operands import RETYPED, Target
from onnxc.passes.precision.plan import Plan
from onnxc.passes.precision.weights import converted
from onnxc.support import limits
from onnxc.tensors.elements import BY_NAME, element_name

# The opset from which Cast, Constant and ConstantOfShape can give the type.
_OLDEST_OPSETS = {"float16": 7, "float": 7, "bfloat16": 13}


def to_precision(name: str, converts_io: bool, keep: Sequence[str], find: FindModules) -> Pass:
    """For a model with no functions, since each call may need another type in the body."""
    run = partial(_convert, name=name, converts_io=converts_io, keep=keep, find=find)
    return Pass(f"cannot convert {{}} to {name}", run)


def _convert(
    job: Job, name: str, converts_io: bool, keep: Sequence[str], find: FindModules
) -> bool:
    model, element = job.model, BY_NAME[name]
    if has_training_graphs(model):
        raise Untransformable("its training graphs read the weights too")
    if model.opsets.setdefault("", _OLDEST_OPSETS[name]) < _OLDEST_OPSETS[name]:
        raise Untransformable(f"that needs opset {_OLDEST_OPSETS[name]}; add --opset")
    if any([unlist_weights(model), unshadow(model.graph, job.names)]):
        job.retype()
    flow, target = Dataflow(model.graph), Target(element.number, model.opsets)
    hazards = Hazards(flow, target, _asked_for(model, keep, find))
    plan = Plan(flow, target, hazards, converts_io)
    job.remarks += plan.remarks()
    _Conversion(job, plan).carry_out()
    model.ir_version = max(
        model.ir_version or 0, element.ir_version, versions.IR_VERSIONS["initializer"]
    )
    return True


def _asked_for(model: Model, names: Sequence[str], find_modules: FindModules) -> set[Node]:
    """An operator that the model lacks is no mistake, so that one list serves many models."""
    nodes, found = model.all_nodes(), set[Node]()
    tree = None
    for name in names:
        named = {node for node in nodes if name in (node.op.name, node.name)}
        if not named and not registry.versions_of("", name):
            tree = tree or find_modules(model)
            if not (named := tree.nodes_in(name)):
                modules = (each.name for each in tree.root.walk() if each.path)
                choices = [*dict.fromkeys(node.op.name for node in nodes), *modules]
                raise unknown("there is no operator, node or module", name, choices)
        found |= named
    return found


class _Conversion:
    """A value has a name for each type that it is needed in. It keeps its own for one of them."""

    def __init__(self, job: Job, plan: Plan) -> None:
        self._job, self._plan = job, plan
        self._names: dict[Value, dict[int, str]] = {}
        # By graph and then by a value's old name: the type and the name that it is made with,
        # and the other types that it is needed in, with their names.
        self._versions = defaultdict[Graph, dict[str, list[tuple[int, str]]]](dict)
        self._needless: set[Node] = set()

    def carry_out(self) -> None:
        flow = self._plan.flow
        wanted = self._wanted()
        for value in filter(self._plan.target.changes, flow.values):
            self._name(value, wanted[value])
        for operation in flow.operations:
            self._rewire(operation)
        graphs = list(self._job.model.graph.all_graphs())
        for graph in graphs:
            self._redefine(graph)
        for graph in graphs:
            self._drop_needless_casts(graph)

    def _wanted(self) -> dict[Value, dict[int, None]]:
        wanted = defaultdict[Value, dict[int, None]](dict)
        for operation in self._plan.flow.operations:
            for read in operation.reads:
                if element := self._plan.read(operation, read):
                    wanted[read.value][element] = None
        for value in self._plan.outputs:
            wanted[value][self._plan.given(value)] = None
        return wanted

    def _name(self, value: Value, wanted: dict[int, None]) -> None:
        plan = self._plan
        is_copied = value.constant is not None and not value.is_weight and wanted
        elements = list(wanted if is_copied else {plan.made(value): None} | wanted)
        own = plan.given(value) if value in plan.outputs else elements[0]
        names = self._names[value] = {
            each: value.name
            if each == own
            else self._job.names.new(f"{value.name}_{element_name(each)}")
            for each in elements
        }
        self._versions[value.graph][value.name] = list(names.items())

    def _rewire(self, operation: Operation) -> None:
        node, element = operation.node, 0
        for read in operation.reads:
            names = self._names.get(read.value, {read.value.type.element: read.value.name})
            element = self._plan.read(operation, read) or next(iter(names))
            if isinstance(read.place, int):
                node.inputs[read.place] = names[element]
            elif read.value in self._names:
                read.place.name = names[element]
                change_element(read.place, element)
        if (
            operation.name in RETYPED
            and operation.gives
            and (result := operation.gives[0]).is_float
        ):
            made = self._plan.made(result)
            node.op = _giving(node.op, made) if made != result.type.element else node.op
            if operation.name == "Cast" and made == element:
                self._needless.add(node)

    def _redefine(self, graph: Graph) -> None:
        versions = self._versions[graph]
        is_main = graph is self._job.model.graph
        for each in (*graph.inputs, *graph.value_infos, *(graph.outputs if is_main else ())):
            for element, name in versions.get(each.name, ()):
                if name == each.name:
                    change_element(each, element)
        inputs = {each.name for each in graph.inputs}
        nodes = [cast for each in graph.inputs for cast in _casts(versions.get(each.name, []))]
        initializers: list[Tensor] = []
        for tensor in graph.initializers:
            stored, casts = _stored(tensor, versions.get(tensor.name or ""), tensor.name in inputs)
            initializers += stored
            nodes += casts
        for node in graph.nodes:
            nodes += _with_casts(node, versions)
        graph.initializers, graph.nodes = initializers, nodes

    def _drop_needless_casts(self, graph: Graph) -> None:
        pinned = cleanup.pinned(graph)
        same: dict[str, str] = {}
        copies = [node for node in graph.nodes if node in self._needless]
        for node in copies:
            node.op = Op("Identity")
            if node.outputs[0] not in pinned:
                same[node.outputs[0]] = same.get(node.inputs[0], node.inputs[0])
        replace_uses(graph, same)
        graph.nodes = [node for node in graph.nodes if node.first_output not in same]
        graph.value_infos = [each for each in graph.value_infos if each.name not in same]
        copies = [node for node in copies if node.outputs[0] not in same]
        cleanup.name_outputs_directly(graph, copies, pinned)


_Versions = list[tuple[int, str]]


def _giving(op: Op, element: int) -> Op:
    """A Cast or a ConstantOfShape with another type of result."""
    if op.name == "Cast":
        changed = attribute_of("to", element)
    else:
        zero = tensor_of(numpy.zeros(1, numpy.float32))
        changed = attribute_of("value", converted(op.get("value", zero), element))
    return op.with_attributes([changed, *(a for a in op.attributes if a.name != changed.name)])


def _casts(versions: _Versions, near: Node | None = None) -> list[Node]:
    origin = place_only(near.origin) if near else None
    return [make_node("Cast", [versions[0][1]], [name], origin, to=to) for to, name in versions[1:]]


def _stored(
    tensor: Tensor, versions: _Versions | None, is_default: bool = False
) -> tuple[list[Tensor], list[Node]]:
    """A weight is stored once, and a small constant in each type."""
    if versions is None:
        return [tensor], []
    is_once = is_default or tensor.byte_count > limits.INLINE_TENSOR_BYTES
    stored = versions[:1] if is_once else versions
    tensors = [converted(tensor, element)._replace(name=name) for element, name in stored]
    return tensors, _casts(versions) if is_once and not is_default else []


def _with_casts(node: Node, versions: dict[str, _Versions]) -> list[Node]:
    changing = [versions[name] for name in node.outputs if name in versions]
    if changing and (constant := constant_of(node)) is not None:
        tensors, casts = _stored(constant, changing[0])
        origin = place_only(node.origin)
        nodes = [
            make_node("Constant", [], [each.name], origin, value=each._replace(name=constant.name))
            for each in tensors
        ]
        nodes[0].name, nodes[0].extra = node.name, node.extra
        return nodes + casts
    node.outputs = [versions[name][0][1] if name in versions else name for name in node.outputs]
    return [node, *(cast for each in changing for cast in _casts(each, node))]
