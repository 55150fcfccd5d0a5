"""A call's attributes. Each takes its kind from the operator."""

from __future__ import annotations

from onnxc.diagnostics import Problem, quoted
from onnxc.ir.graph import Attribute
from onnxc.lower.consteval import substitution
from onnxc.lower.state.callees import Resolved
from onnxc.lower.state.scope import Scope
from onnxc.lower.values import attribute_values, fields
from onnxc.syntax import ast
from onnxc.tensors.elements import BY_NAME, ELEMENT_ATTRIBUTES


def lower_all(scope: Scope, resolved: Resolved, call: ast.Call) -> list[Attribute]:
    lowered = []
    given = scope.names.attributes
    for attribute in ast.items_of(call.attributes):
        if (
            given is not None
            and isinstance(attribute.value, ast.Reference)
            and attribute.value.name.value not in given
        ):
            continue  # the call of this def leaves it out
        if substitution.is_none(scope, attribute.value):
            continue
        try:
            lowered.append(annotated(scope, _lower_one(scope, resolved, attribute), attribute))
        except Problem as problem:
            scope.unit.fail(problem)
            lowered.append(Attribute(attribute.name.value, ""))
    return lowered


def annotated(scope: Scope, attribute: Attribute, written: ast.Attribute) -> Attribute:
    if written.annotation is None:
        return attribute
    return attribute._replace(extra=fields.annotation(scope, "Attribute", written.annotation))


def _lower_one(scope: Scope, resolved: Resolved, attribute: ast.Attribute) -> Attribute:
    name, signature = attribute.name.value, resolved.callee.signature
    if attribute.marker or not (attribute.value or attribute.annotation):
        help = f"write `{attribute.name.text} = ...`"
        raise Problem("bad_attribute", attribute, f"{quoted(name)} needs a value", help=help)
    spec = signature and signature.attributes.get(name)
    wanted = spec.kind if spec else ""
    if (
        not resolved.domain
        and name in ELEMENT_ATTRIBUTES
        and ast.word_of(attribute.value) in BY_NAME
    ):
        wanted = wanted or "int"
    return attribute_values.lower(scope, attribute, wanted)
