"""A rule's body for given values and attributes, checked with their types."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from onnxc.analysis.arrays import array_of, make_node, tensor_of
from onnxc.analysis.constants import constant_of
from onnxc.checker import nodes
from onnxc.checker.context import Definition, Session, Unit
from onnxc.checker.opsets import Opsets
from onnxc.checker.rewrite_rules import Rule
from onnxc.checker.scope import Scope
from onnxc.diagnostics import NOWHERE, Problem
from onnxc.ir.editing import producers
from onnxc.ir.graph import Attribute, Function, Graph, Header, Node, Op, has_default
from onnxc.ir.origins import NodeOrigin, place_only, site_of
from onnxc.ir.types import Type
from onnxc.passes import cleanup
from onnxc.passes.instances import instantiate
from onnxc.passes.rewriting.forms import WHEN, without_conditions
from onnxc.passes.rewriting.literals import CASTS
from onnxc.tensors.dtypes import dtype_of
from onnxc.tensors.elements import BY_NUMBER, STRING


def settled(
    rule: Rule, bound: Mapping[str, Attribute | None], variables: Mapping[tuple[str, str], Any]
) -> dict[str, Attribute | None]:
    """All attributes at a match, with those that the replacement computes. Raises `Problem`."""
    defaults = {each.name: each for each in rule.pattern.function.attributes if has_default(each)}
    attributes: dict[str, Attribute | None] = {**defaults, **bound}
    known = {name: each for name, each in attributes.items() if each}
    sizes = {
        name: size
        for (kind, name), size in variables.items()
        if kind == "size" and isinstance(size, int)
    }
    return attributes | {name: compute(known, sizes) for name, compute in rule.computed.items()}


class Template:
    """`domains` is the version of each domain that the body uses."""

    def __init__(self, definition: Definition, body: Graph, opsets: Mapping[str, int]) -> None:
        assert definition.unit
        self._conditions = [node.op.attributes[0] for node in body.nodes if node.op.key == WHEN]
        own, body = definition.function, without_conditions(body)
        self._function = Function(own.key, body, Header())
        self._function.attributes = own.attributes
        used = {node.op.key[0] for node in body.all_nodes()}
        self.domains = {each: definition.unit.opsets.version_of(each) for each in used}
        catalog = definition.catalog
        listed = Opsets(Header(opsets={**self.domains, **opsets}), catalog.source, is_listed=False)
        session = Session(catalog.source, listed, trusts_declarations=False)
        session.gives_warnings = False
        self._unit = Unit(session, catalog)
        made_by = producers(body)
        # Whether each output is only another name for a value, as in `y = x`.
        self.renames = [_is_renaming(made_by.get(name)) for name in body.output_names]

    def holds(self, attributes: Mapping[str, Attribute | None]) -> bool:
        """Whether each `When` lets the rule apply."""
        given = (
            attributes.get(each.reference) if each.reference else each for each in self._conditions
        )
        return all(each is not None and each.value for each in given)

    def instance(
        self,
        inputs: Sequence[str],
        outputs: Sequence[str],
        attributes: Mapping[str, Attribute | None],
        prefix: str,
        origin: NodeOrigin = None,
    ) -> Graph:
        given = [each._replace(name=name) for name, each in attributes.items() if each]
        call = Node(Op("", given), list(inputs), list(outputs), origin)
        return instantiate(self._function, call, prefix)

    def check(
        self, body: Graph, types: Mapping[str, Type], function: Definition | None = None
    ) -> None:
        """Fills in the body's types, and gives literals theirs. Raises its first `Problem`."""
        unit = self._unit
        unit.findings.problems, unit.function = [], function
        scope = Scope(unit, body)
        scope.types |= types
        constants: dict[str, Node] = {}
        for position, node in enumerate(body.nodes):
            if node.op.standard_name in CASTS and node.inputs[0] in constants:
                node = body.nodes[position] = _typed(node, constants[node.inputs[0]], scope.types)
            if node.op.standard_name == "Constant":
                constants[node.first_output] = node
            nodes.check_node(scope, node)
            if error := next((each for each in unit.findings.problems if each.is_error), None):
                raise error
        cleanup.drop_dead(body)
        body.types = {
            name: scope.types[name] for node in body.nodes for name in node.outputs if name
        }


def _is_renaming(node: Node | None) -> bool:
    if node is None or node.op.standard_name != "Identity":
        return False
    site = site_of(node.origin)
    return site is None or not site.source.excerpt(site.place).startswith("Identity")


def _typed(cast: Node, constant: Node, types: Mapping[str, Type]) -> Node:
    """One Constant for a cast of one, if that changes no more than rounding."""
    is_like = cast.op.name == "CastLike"
    element = types[cast.inputs[1]].element if is_like else cast.op.get("to")
    tensor = constant_of(constant)
    array = array_of(tensor) if tensor and tensor.element != STRING else None
    if array is None or not element or element == STRING or BY_NUMBER[element].bits < 8:
        return cast
    converted = array.astype(dtype_of(element))
    is_float = BY_NUMBER[element].kind == "float" and BY_NUMBER[element].bits > 8
    if not is_float and (converted != array).any():
        if is_like:
            raise Problem("type_mismatch", NOWHERE, f"{array} is no {BY_NUMBER[element].name}")
        return cast
    origin = place_only(cast.origin)
    return make_node("Constant", [], cast.outputs, origin, value=tensor_of(converted))
