"""Moves a graph to another opset, one opset at a time, so that it is whole between steps.

onnx's own converter drops functions, gives wrong numbers for Softmax and lacks most of the way
down, so the adapters are ours. A node with no adapter is relabelled if it fits the other schema,
else replaced by its operator's function body, else refused.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

from onnxc.analysis.arrays import FLOAT16, make_node
from onnxc.analysis.graph_view import GraphView
from onnxc.codec.decode import Decoder
from onnxc.codec.encode import encoded
from onnxc.codec.types import encode_type
from onnxc.diagnostics import quoted
from onnxc.ir.editing import use_counts
from onnxc.ir.graph import Attribute, Declared, Graph, Header, Model, Node
from onnxc.operators import native, registry, versions
from onnxc.operators.constraints import constraint
from onnxc.operators.signature import Signature, parameter_at
from onnxc.passes.conversion.adapting import OpsetChange, Rewrite
from onnxc.passes.conversion.downgrades import DOWNGRADES
from onnxc.passes.conversion.upgrades import UPGRADES
from onnxc.passes.instances import instantiate
from onnxc.passes.job import Job, Untransformable
from onnxc.support.records import NamedTuple
from onnxc.tensors.elements import FLOAT
from onnxc.wire.encode import joined

# These matter only for types that the other opset refuses anyway, or never did.
_HARMLESS = ("saturate", "round_mode", "consumed_inputs", "output_sequence")
_MOST_EXPANSIONS = 8
# Their function bodies overflow or cancel where their kernels do not.
_UNSTABLE_BODIES = (
    *("LayerNormalization", "GroupNormalization", "MeanVarianceNormalization"),
    *("ReduceLogSumExp", "Softplus"),
)


class _Plan(NamedTuple):
    """What is to replace nodes of a graph: at the next opset, and else at the present one."""

    view: GraphView
    adapted: dict[Node, list[Node]]
    bodies: dict[Node, list[Node]]

    def carry_out(self, replacements: Mapping[Node, list[Node]]) -> None:
        if not replacements:
            return
        graph, constants = self.view.graph, self.view.own_constants
        graph.nodes = [each for node in graph.nodes for each in replacements.get(node, (node,))]
        # A constant that became an attribute would be left over.
        read = {name for node in replacements for name in node.inputs}
        spare = {name for name in read if name in constants}
        if spare := spare and spare - use_counts(graph).keys():
            graph.nodes = [node for node in graph.nodes if spare.isdisjoint(node.outputs)]
            graph.initializers = [each for each in graph.initializers if each.name not in spare]
            graph.value_infos = [each for each in graph.value_infos if each.name not in spare]


def _lacks_types(view: GraphView, changing: set[str]) -> bool:
    """A value keeps its type through a conversion, so only one that is new needs a check."""

    def has_new(view: GraphView, names: list[str]) -> bool:
        return any(name and name not in view.types for name in names)

    for node in view.graph.nodes:
        changes = node.op.standard_name in changing
        if changes and has_new(view, node.inputs + node.outputs):
            return True
        for inner in view.within(node):
            if _lacks_types(inner, changing):
                return True
            if changes and has_new(inner, inner.graph.output_names):
                return True
    return False


class Converter:
    def __init__(self, job: Job, model: Model) -> None:
        self._job, self._model = job, model
        self._opset = self._next = self._target = model.opsets.get("", 0)
        self._marks: set[str] = set()

    @classmethod
    def of_part(cls, job: Job, body: Graph, opsets: Mapping[str, int]) -> Converter:
        """For a function's body, which is checked as if it were a model."""
        part = Model(body, Header(ir_version=job.model.ir_version, opsets=dict(opsets)))
        return cls(job, part)

    def move_to(self, target: int) -> None:
        self._opset, self._target = self._opset or target, target
        while self._opset != target:
            self._next = self._opset + (1 if target > self._opset else -1)
            self._step()
            self._opset = self._model.opsets[""] = self._next
        self._model.opsets[""] = target

    def _changing(self, graph: Graph) -> set[str]:
        """The graph's operators that differ between the two opsets."""
        boundary = max(self._opset, self._next)
        return {
            name
            for name in {node.op.standard_name for node in graph.all_nodes()}
            if boundary in registry.versions_of("", name) or self._adapter(name)
        }

    def _step(self) -> None:
        """Expands what cannot be adapted, until all can."""
        graph = self._model.graph
        for _ in range(_MOST_EXPANSIONS):
            if not (changing := self._changing(graph)):
                return
            view = GraphView(graph)
            if _lacks_types(view, changing):
                self._job.retype(self._model)
                view = GraphView(graph)
            plans = list(self._plans(view, changing))
            is_final = not any(plan.bodies for plan in plans)
            for plan in plans:
                plan.carry_out(plan.adapted if is_final else plan.bodies)
            if is_final:
                return
        raise Untransformable("operators keep expanding into others that do not convert")

    def _plans(self, view: GraphView, changing: set[str]) -> Iterator[_Plan]:
        plan = _Plan(view, {}, {})
        step = OpsetChange(self._next, self._target, self._job.names, self._marks)
        # With no adapter, a node's fate follows from its operator and its operands' types.
        unchanged: set[object] = set()
        for node in view.graph.nodes:
            for each in view.within(node):
                yield from self._plans(each, changing)
            if node.op.standard_name not in changing:
                continue
            names = (*node.inputs, *node.outputs)
            kind = node.op, len(node.inputs), *(name and view.type(name) for name in names)
            if kind in unchanged:
                continue
            try:
                if (nodes := self._adapted(Rewrite(node, view, step))) != [node]:
                    plan.adapted[node] = nodes
                elif self._adapter(node.op.standard_name) is None:
                    unchanged.add(kind)
            except Untransformable:
                if (body := self._function_body(node, view)) is None:
                    raise
                plan.bodies[node] = body
        yield plan

    def _adapter(self, operator: str) -> Callable[[Rewrite], object] | None:
        adapters = UPGRADES if self._next > self._opset else DOWNGRADES
        return adapters.get((operator, max(self._opset, self._next)))

    def _adapted(self, rewrite: Rewrite) -> list[Node]:
        name, is_up = rewrite.operator, self._next > self._opset
        rewrite.require(
            is_up or self._next >= versions.OLDEST_RUNTIME_OPSET,
            f"there is no way below opset {self._opset}",
        )
        if adapter := self._adapter(name):
            adapter(rewrite)
        new = registry.find("", rewrite.operator, self._next)
        if new is None or new.origin != "onnx":
            raise rewrite.refuse(f"there is no {name} before opset {self._opset}")
        old = registry.find("", name, self._opset)
        if old and old.origin == "onnx" and old.name == new.name:
            _fit_attributes(rewrite, old, new, self._next)
        _fit_operands(rewrite, new, self._next)
        return rewrite.nodes()

    def _widened(self, node: Node, view: GraphView) -> list[Node]:
        """The same in float, for a function body whose products would overflow float16."""
        rewrite = Rewrite(
            node, view, OpsetChange(self._opset, self._target, self._job.names, set())
        )
        for index, name in enumerate(node.inputs):
            if view.type(name).element == FLOAT16:
                rewrite.inputs[index] = rewrite.cast(name, FLOAT16, FLOAT)
        narrowings = []
        for index, name in enumerate(node.outputs):
            if view.type(name).element == FLOAT16:
                wide = rewrite.outputs[index] = rewrite.fresh()
                narrowings.append(make_node("Cast", [wide], [name], rewrite.origin, to=FLOAT16))
        return rewrite.nodes() + narrowings

    def _function_body(self, node: Node, view: GraphView) -> list[Node] | None:
        if node.op.name in _UNSTABLE_BODIES:
            return None
        if node.op.name == "Attention" and view.type(node.inputs[0]).element == FLOAT16:
            return self._widened(node, view)
        signature = registry.find("", node.op.name, self._opset)
        if not (signature and signature.schema) or any(
            each.reference for each in node.op.attributes
        ):
            return None
        found = next(_bodies(signature.schema, node, view, self._opset), b"")
        if not found:
            return None
        function = Decoder().function(found)
        defaults = [
            _default(name, signature.name, signature.since) for name in signature.attributes
        ]
        prefix = self._job.names.new(node.first_output or node.op.name)
        body = instantiate(function, node, prefix, [each for each in defaults if each.kind])
        body.inputs = [
            Declared(name, view.type(name)) for name in dict.fromkeys(node.inputs) if name
        ]
        Converter.of_part(self._job, body, function.opsets).move_to(self._opset)
        return body.nodes


def _bodies(schema: Any, node: Node, view: GraphView, opset: int) -> Iterator[bytes]:
    def newest_first(opsets: list[int]) -> list[int]:
        return sorted((each for each in opsets if each <= opset), reverse=True)

    for version in newest_first(schema.function_opset_versions):
        yield schema.get_function_with_opset_version(version)
    types = [view.type(name) for name in node.inputs]
    if all(type.is_known or not name for name, type in zip(node.inputs, types, strict=True)):
        given = joined(encoded(node)), [encode_type(each.without_data()) for each in types]
        for version in newest_first(schema.context_dependent_function_opset_versions):
            yield schema.get_context_dependent_function_with_opset_version(version, *given)


@cache
def _default(attribute: str, operator: str, since: int) -> Attribute:
    return Decoder().attribute(
        native.default_of(native.find_schema("", operator, since), attribute)
    )


def _fit_attributes(rewrite: Rewrite, old: Signature, new: Signature, opset: int) -> None:
    def default(signature: Signature, name: str) -> Any:
        return _default(name, signature.name, signature.since).value

    for name in [each.name for each in rewrite.attributes]:
        if name in new.attributes:
            kinds = {new.attributes[name].kind, old.attributes.get(name, new.attributes[name]).kind}
            rewrite.require(
                len(kinds) == 1, f"its {quoted(name)} is of another kind at opset {opset}"
            )
        elif name in old.attributes:
            value = rewrite.pop(name)
            is_neutral = value == default(old, name) or (name == "dilations" and set(value) == {1})
            rewrite.require(
                is_neutral or name in _HARMLESS,
                f"it has no attribute {quoted(name)} at opset {opset}",
            )
    given = {each.name for each in rewrite.attributes}
    for name in sorted(old.attributes.keys() & new.attributes.keys() - given):
        if (value := default(old, name)) not in (None, default(new, name)):
            rewrite.set(name, value)


def _fit_operands(rewrite: Rewrite, new: Signature, opset: int) -> None:
    sides = (
        ("inputs", rewrite.inputs, new.inputs, new.input_counts),
        ("outputs", rewrite.outputs, new.outputs, new.output_counts),
    )
    for role, names, parameters, (fewest, most) in sides:
        while len(names) > fewest and not names[-1] and parameters[-1].option != "variadic":
            names.pop()
        rewrite.require(
            fewest <= len(names) <= most, f"it cannot have {len(names)} {role} at opset {opset}"
        )
        for index, name in enumerate(names):
            type, allowed = rewrite.view.type(name), parameter_at(parameters, index).allowed
            if type.is_known and allowed and constraint(type) not in allowed:
                raise rewrite.refuse(f"{quoted(name)} cannot be {type} at opset {opset}")
