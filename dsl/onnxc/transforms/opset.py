"""Moves a model to another opset, one opset at a time, so that it is whole between steps.

onnx's own converter drops functions, gives wrong numbers for Softmax and lacks most of the way
down, so the adapters are ours. A node with no adapter is relabelled if it fits the other schema,
else replaced by its operator's function body, else refused.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from onnx import FunctionProto, ModelProto, NodeProto, defs, helper

from onnxc.codec.types import encode_type
from onnxc.diagnostics import quoted
from onnxc.operators import registry, versions
from onnxc.operators.constraints import constraint
from onnxc.operators.signature import Signature, parameter_at
from onnxc.transforms import graphs, inline
from onnxc.transforms.downgrades import DOWNGRADES
from onnxc.transforms.facts import Facts, with_types
from onnxc.transforms.graphs import Body, Names, Untransformable
from onnxc.transforms.rewrite import Rewrite
from onnxc.transforms.upgrades import UPGRADES
from onnxc.transforms.weights import Weights

# These matter only for types that the other opset refuses anyway, or never did.
_HARMLESS = ("saturate", "round_mode", "consumed_inputs", "output_sequence")
_MOST_EXPANSIONS = 8


def convert(model: ModelProto, target: int, weights: Weights) -> list[str]:
    """Gives notices of what had to change besides."""
    if not 1 <= target <= defs.onnx_opset_version():
        raise Untransformable(f"the installed onnx knows opsets 1 to {defs.onnx_opset_version()}")
    if model.training_info and graphs.opsets_of(model).get("") != target:
        raise Untransformable("its training graphs cannot be converted")
    notices, names = [], Names(model)
    converted = [FunctionProto.FromString(each.SerializeToString()) for each in model.functions]
    try:
        for function in converted:
            _Converter(function, names, weights).move_to(target)
        graphs.replace(model.functions, converted)
    except Untransformable as obstacle:
        # A call has the types and the attributes that a function alone lacks.
        inline_functions(model, weights)
        names = Names(model)
        notices.append(f"the functions are inlined, since in one of them {obstacle.reason}")
    _Converter(model, names, weights).move_to(target)
    return notices


def inline_functions(model: ModelProto, weights: Weights) -> None:
    inline.inline(model, lambda body, opset, names: _Converter(body, names, weights).move_to(opset))


class _Converter:
    def __init__(self, owner: ModelProto | FunctionProto, names: Names, weights: Weights) -> None:
        self._owner, self._names, self._weights = owner, names, weights
        self._body: Body = owner.graph if isinstance(owner, ModelProto) else owner
        self._opset = graphs.opsets_of(owner).get("", 0)
        self._next = self._opset

    def move_to(self, target: int) -> None:
        self._opset = self._opset or target
        while self._opset != target:
            self._next = self._opset + (1 if target > self._opset else -1)
            self._step()
            self._opset = self._next
            self._label()
        self._label()

    def _label(self) -> None:
        imports = [each for each in self._owner.opset_import if each.domain in ("", "ai.onnx")]
        for each in imports or [self._owner.opset_import.add(domain="")]:
            each.version = self._opset

    def _changes(self, node: NodeProto) -> bool:
        boundary = max(self._opset, self._next)
        return graphs.is_standard(node) and boundary in registry.versions_of("", node.op_type)

    def _step(self) -> None:
        """Expands what cannot be adapted, until all can."""
        for _ in range(_MOST_EXPANSIONS):
            if not any(map(self._changes, graphs.all_nodes(self._body))):
                return
            owner = self._owner
            typed = with_types(owner).graph if isinstance(owner, ModelProto) else self._copy()
            if not self._expand(Facts(self._body, typed)):
                self._adapt_all(Facts(self._body, typed))
                return
        raise Untransformable("operators keep expanding into others that do not convert")

    def _copy(self) -> Body:
        return type(self._body).FromString(self._body.SerializeToString())

    def _expand(self, facts: Facts) -> bool:
        nodes, has_changed = list[NodeProto](), False
        for node, inner in facts.nodes():
            has_changed |= any([self._expand(each) for each in inner])  # noqa: C419
            try:
                self._adapted(node, facts)
                nodes.append(node)
            except Untransformable:
                body = self._function_body(node, facts)
                if body is None:
                    raise
                nodes += body
                has_changed = True
        if has_changed:
            graphs.replace(facts.body.node, nodes)
        return has_changed

    def _adapt_all(self, facts: Facts) -> None:
        nodes: list[NodeProto] = []
        for node, inner in facts.nodes():
            for each in inner:
                self._adapt_all(each)
            nodes += self._adapted(node, facts)
        # A constant that became an attribute would be left over.
        before, after = facts.uses, {name for node in nodes for name in graphs.reads(node)}
        spare = {
            name
            for name in before
            if name not in after and facts.constants.maps[0].get(name) is not None
        }
        spare -= set(graphs.output_names(facts.body))
        graphs.replace(
            facts.body.node, (node for node in nodes if not spare.intersection(node.output))
        )
        if spare and not isinstance(facts.body, FunctionProto):
            graphs.replace(
                facts.body.initializer,
                (each for each in facts.body.initializer if each.name not in spare),
            )

    def _adapted(self, node: NodeProto, facts: Facts) -> list[NodeProto]:
        if not self._changes(node):
            return [node]
        rewrite, is_up = Rewrite(node, facts, self._names, self._weights), self._next > self._opset
        rewrite.require(
            is_up or self._next >= versions.OLDEST_RUNTIME_OPSET,
            f"there is no way below opset {self._opset}",
        )
        adapter = (UPGRADES if is_up else DOWNGRADES).get(
            (node.op_type, max(self._opset, self._next))
        )
        if adapter:
            adapter(rewrite)
        new = registry.find("", rewrite.node.op_type, self._next)
        if new is None or new.origin != "onnx":
            raise rewrite.refuse(f"there is no {node.op_type} before opset {self._opset}")
        old = registry.find("", node.op_type, self._opset)
        if old and old.origin == "onnx" and old.name == new.name:
            _fit_attributes(rewrite, old, new, self._next)
        _fit_operands(rewrite, new, self._next)
        return rewrite.nodes

    def _function_body(self, node: NodeProto, facts: Facts) -> list[NodeProto] | None:
        signature = registry.find("", node.op_type, self._opset)
        schema = signature and signature.schema
        if schema is None or any(each.ref_attr_name for each in node.attribute):
            return None
        encoded = next(_bodies(schema, node, facts, self._opset), b"")
        if not encoded:
            return None
        defaults = [
            each.default_value
            for each in defs.get_schema(node.op_type, self._opset).attributes.values()
        ]
        prefix = self._names.fresh(next(filter(None, node.output), node.op_type))
        body = inline.instantiate(
            FunctionProto.FromString(encoded),
            node,
            prefix,
            [each for each in defaults if each.type],
        )
        _Converter(body, self._names, self._weights).move_to(self._opset)
        return list(body.node)


def _bodies(schema: Any, node: NodeProto, facts: Facts, opset: int) -> Iterator[bytes]:
    for version in sorted(
        (each for each in schema.function_opset_versions if each <= opset), reverse=True
    ):
        yield schema.get_function_with_opset_version(version)
    types = [facts.type(name) for name in node.input]
    if all(type.is_known or not name for name, type in zip(node.input, types, strict=True)):
        for version in sorted(
            (each for each in schema.context_dependent_function_opset_versions if each <= opset),
            reverse=True,
        ):
            encoded = list(map(encode_type, types))
            yield schema.get_context_dependent_function_with_opset_version(
                version, node.SerializeToString(), encoded
            )


def _default(signature: Signature, name: str) -> Any:
    value = defs.get_schema(signature.name, signature.since).attributes[name].default_value
    found = helper.get_attribute_value(value) if value.type else None
    return found.decode() if isinstance(found, bytes) else found


def _fit_attributes(rewrite: Rewrite, old: Signature, new: Signature, opset: int) -> None:
    for name in [each.name for each in rewrite.node.attribute]:
        if name in new.attributes:
            kinds = {new.attributes[name].kind, old.attributes.get(name, new.attributes[name]).kind}
            rewrite.require(
                len(kinds) == 1, f"its {quoted(name)} is of another kind at opset {opset}"
            )
        elif name in old.attributes:
            value = rewrite.pop(name)
            is_neutral = value == _default(old, name) or (name == "dilations" and set(value) == {1})
            rewrite.require(
                is_neutral or name in _HARMLESS,
                f"it has no attribute {quoted(name)} at opset {opset}",
            )
    given = {each.name for each in rewrite.node.attribute}
    for name in sorted(old.attributes.keys() & new.attributes.keys() - given):
        if (value := _default(old, name)) not in (None, _default(new, name)):
            rewrite.set(name, value)


def _fit_operands(rewrite: Rewrite, new: Signature, opset: int) -> None:
    node = rewrite.node
    sides = (
        ("inputs", node.input, new.inputs, new.input_counts),
        ("outputs", node.output, new.outputs, new.output_counts),
    )
    for role, names, parameters, (fewest, most) in sides:
        while len(names) > fewest and not names[-1] and parameters[-1].option != "variadic":
            names.pop()
        rewrite.require(
            fewest <= len(names) <= most, f"it cannot have {len(names)} {role} at opset {opset}"
        )
        for index, name in enumerate(names):
            type, allowed = rewrite.facts.type(name), parameter_at(parameters, index).allowed
            is_allowed = not type.is_known or not allowed or constraint(type) in allowed
            rewrite.require(is_allowed, f"{quoted(name)} cannot be {type} at opset {opset}")
