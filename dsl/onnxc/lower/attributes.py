"""A call's attributes, held to the operator's signature."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from onnxc.diagnostics import Label, Problem, quoted
from onnxc.diagnostics.spelling import misspelt
from onnxc.lower import attribute_errors, attribute_values, fields, values
from onnxc.lower.callees import Callee
from onnxc.lower.scope import Scope
from onnxc.operators import choices
from onnxc.operators.operation import AttributeValue
from onnxc.syntax import ast
from onnxc.tensors.elements import BY_NAME, ELEMENT_ATTRIBUTES
from onnxc.wire.encode import ATTRIBUTE, NODE

# In source order. A value is None while it is a graph that waits for its inputs' types.
Entries = list[tuple[ast.Attribute, AttributeValue | None]]


def lower_all(scope: Scope, callee: Callee, call: ast.Call) -> Entries:
    entries: Entries = []
    for attribute in ast.items_of(call.attributes):
        try:
            if isinstance(attribute.value, ast.Graph) and _kind_allows_graph(attribute):
                entries.append((attribute, None))
            elif value := _lower_one(scope, callee, attribute):
                entries.append((attribute, value))
        except Problem as problem:
            scope.unit.fail(problem)
            entries.append((attribute, AttributeValue("", b"")))
    if scope.unit.infers:
        _check(scope, callee, call, entries)
    return entries


def _kind_allows_graph(attribute: ast.Attribute) -> bool:
    return attribute.kind is None or attribute.kind.value == "graph"


def by_name(entries: Entries) -> dict[str, AttributeValue]:
    return {each.name.value: value or AttributeValue("graph", b"") for each, value in entries}


def encode(scope: Scope, entries: Entries) -> bytes:
    return b"".join([NODE.block("attribute", named(scope, *entry)) for entry in entries])


def named(scope: Scope, attribute: ast.Attribute, value: AttributeValue | None) -> bytes:
    annotation = fields.annotation(scope, "Attribute", attribute.annotation)
    return (
        ATTRIBUTE.text("name", attribute.name.value)
        + (value.payload if value else b"")
        + annotation
    )


def _lower_one(scope: Scope, callee: Callee, attribute: ast.Attribute) -> AttributeValue | None:
    name = attribute.name.value
    if attribute.marker or not (attribute.value or attribute.annotation):
        help = f"write `{attribute.name.text} = ...`"
        raise Problem("bad_attribute", attribute, f"{quoted(name)} needs a value", help=help)
    spec = callee.signature and callee.signature.attributes.get(name)
    wanted = spec.kind if spec and not scope.unit.compilation.options.is_printed else ""
    if isinstance(attribute.value, ast.Reference):
        return reference(scope, attribute.value, attribute_values.stated_kind(attribute), wanted)
    if not callee.domain and name in ELEMENT_ATTRIBUTES and ast.word_of(attribute.value) in BY_NAME:
        wanted = wanted or "int"
    return attribute_values.lower(scope, attribute, wanted)


def reference(
    scope: Scope, given: ast.Reference, stated: str, wanted: str
) -> AttributeValue | None:
    """None if this is a call that leaves the attribute out."""
    unit, name = scope.unit, given.name.value
    if unit.arguments is not None:
        return unit.arguments.get(name)
    kind = stated
    if unit.infers:
        known = unit.function.attribute_kinds if unit.function else {}
        if name not in known:
            unit.report(attribute_errors.unknown_reference(given, known, unit.function is not None))
        elif not known[name]:
            known[name] = stated or wanted
        kind = stated or known.get(name) or wanted
    payload = attribute_values.kind_field(kind) + ATTRIBUTE.text("ref_attr_name", name)
    return AttributeValue(kind, payload)


def _check(scope: Scope, callee: Callee, call: ast.Call, entries: Entries) -> None:
    unit, signature = scope.unit, callee.signature
    errors_before = unit.error_count
    seen: dict[str, ast.Attribute] = {}
    for attribute, value in entries:
        name = attribute.name.value
        if seen.setdefault(name, attribute) is not attribute:
            message = f"the attribute {quoted(name)} is given twice"
            labels = [Label(seen[name], "first given here")]
            unit.report(Problem("duplicate", attribute, message, labels=labels))
        elif signature and name in signature.attributes:
            _check_value(scope, callee, attribute, value or AttributeValue("graph", b""))
        elif signature and not name.startswith("__"):
            unit.report(attribute_errors.unknown_attribute(scope, callee, call, attribute))
    # A misspelt attribute is very likely the missing one.
    if signature and unit.error_count == errors_before and (missing := _missing(callee, seen)):
        unit.report(attribute_errors.missing_attributes(callee, call, missing))


def _missing(callee: Callee, given: Mapping[str, object]) -> Sequence[str]:
    specs = callee.signature.attributes if callee.signature else {}
    return [name for name, spec in specs.items() if spec.is_required and name not in given]


def _check_value(
    scope: Scope, callee: Callee, attribute: ast.Attribute, value: AttributeValue
) -> None:
    name, signature = attribute.name.value, callee.signature
    assert signature is not None
    wanted = signature.attributes[name].kind
    if wanted and value.kind and value.kind != wanted:
        scope.unit.report(attribute_errors.wrong_kind(scope, signature, attribute, value.kind))
    elif value.kind in ("string", "strings") and value.value and attribute.value:
        allowed = choices.choices_for(signature, name, callee.opset)
        is_list = values.is_list(attribute.value)
        places = values.items(attribute.value) if is_list else [attribute.value]
        words = value.value if value.kind == "strings" else [value.value]
        for word, place in zip(words, places, strict=False) if allowed else ():
            if not choices.is_among(word, allowed, signature, name):
                message = f"{quoted(word)} is not a value of {signature.name}'s {quoted(name)}"
                scope.unit.report(misspelt("bad_attribute", place, message, word, allowed, '"'))
                break
