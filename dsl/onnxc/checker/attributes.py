"""A node's attributes, held to its operator's signature."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.checker import places, tensors
from onnxc.checker.context import Callee, Unit
from onnxc.checker.messages import attribute_errors
from onnxc.checker.scope import Scope
from onnxc.codec.encode import Encoder
from onnxc.diagnostics import Label, Problem, quoted
from onnxc.diagnostics.spelling import misspelt
from onnxc.ir.graph import Attribute, Node
from onnxc.ir.types import UNKNOWN
from onnxc.operators import choices
from onnxc.operators.operation import AttributeValue, Operation
from onnxc.support import limits
from onnxc.syntax import ast
from onnxc.tensors import values
from onnxc.wire.encode import joined

_MOST_SHARED = 4096
_LONGEST_SHARED = 2048
# Standard operators mean the same in every model, so all that use one share what was inferred.
_shared: dict[object, Operation] = {}
_ENCODER = Encoder()


def resolved(unit: Unit, node: Node) -> list[Attribute | None]:
    """In a call, each reference becomes the call's attribute, or None if that is left out."""
    if unit.arguments is None:
        return list(node.op.attributes)
    found = (
        (each, each if each.reference is None else unit.arguments.get(each.reference))
        for each in node.op.attributes
    )
    return [value and value._replace(name=each.name) for each, value in found]


def check(scope: Scope, node: Node, callee: Callee, attributes: Sequence[Attribute | None]) -> None:
    unit = scope.unit
    signature, errors_before = callee.signature, unit.findings.error_count
    seen: dict[str, int] = {}
    for index, attribute in enumerate(attributes):
        if attribute is None:
            _check_left_out(unit, node, index)
            continue
        name = attribute.name
        _check_contents(unit, node, index, attribute)
        if seen.setdefault(name, index) != index:
            message = f"the attribute {quoted(name)} is given twice"
            labels = [Label(places.attribute(node, seen[name]), "first given here")]
            unit.report(Problem("duplicate", places.attribute(node, index), message, labels=labels))
        elif signature and name in signature.attributes:
            _check_value(scope, node, callee, index, attribute)
        elif signature and not name.startswith("__"):
            written = places.attribute(node, index)
            unit.report(
                attribute_errors.unknown_attribute(unit, callee, places.call(node), written)
            )
    # A misspelt attribute is very likely the missing one.
    if signature and unit.findings.error_count == errors_before:
        specs = signature.attributes.items()
        if missing := [name for name, spec in specs if spec.is_required and name not in seen]:
            unit.report(attribute_errors.missing_attributes(signature, places.call(node), missing))


def _check_left_out(unit: Unit, node: Node, index: int) -> None:
    if node.op.standard_name == "Constant":
        shown = quoted(f"@{node.op.attributes[index].reference}")
        message = f"{shown} is an operand, so the call must give it"
        unit.report(Problem("missing_attribute", places.site(node).place, message))


def _check_contents(unit: Unit, node: Node, index: int, attribute: Attribute) -> None:
    if attribute.reference is not None and unit.arguments is None:
        known = unit.function.attribute_kinds if unit.function else {}
        if attribute.reference not in known:
            written = places.attribute(node, index)
            given = written.value
            if not isinstance(given, ast.Reference):
                given = ast.Reference(*written[:2], places.name_at(written, attribute.reference))
            unit.report(attribute_errors.unknown_reference(given, known, unit.function is not None))
    elif attribute.kind.startswith("tensor") and attribute.value is not None:
        for tensor in attribute.value if attribute.kind == "tensors" else [attribute.value]:
            if tensor.form == "decoded":
                tensors.check(unit, tensor, lambda: places.attribute(node, index).value)


def _check_value(
    scope: Scope, node: Node, callee: Callee, index: int, attribute: Attribute
) -> None:
    unit, name, signature = scope.unit, attribute.name, callee.signature
    assert signature is not None
    wanted = signature.attributes[name].kind
    if wanted and attribute.kind and attribute.kind != wanted:
        written = places.attribute(node, index)
        shape = scope.types.get("".join(node.inputs[:1]), UNKNOWN).shape
        rank = None if shape is None else len(shape)
        unit.report(attribute_errors.wrong_kind(unit, signature, written, attribute.kind, rank))
    elif attribute.kind in ("string", "strings") and attribute.value:
        allowed = choices.choices_for(signature, name, callee.opset)
        words = attribute.value if attribute.kind == "strings" else [attribute.value]
        for position, word in enumerate(words):
            if allowed and not choices.is_among(word, allowed, signature, name):
                written = places.attribute(node, index)
                place: values.Item | ast.Attribute = written.value or written
                if isinstance(place, ast.ListValue):
                    place = place.items[position]
                message = f"{quoted(word)} is not a value of {signature.name}'s {quoted(name)}"
                unit.report(misspelt("bad_attribute", place, message, word, allowed, '"'))
                break


def operation_of(
    callee: Callee, attributes: Sequence[Attribute | None], outputs: Sequence[str]
) -> Operation:
    seen = {each.name: _as_rules_see(each) for each in attributes if each}
    signature, has_outputs = callee.signature, tuple(map(bool, outputs))
    if signature is None or signature.origin != "onnx":
        return Operation(signature, callee.opset, seen, has_outputs)
    # Each operation keeps its signature alive, so the identity stays its own.
    key = id(signature), callee.opset, has_outputs, *seen.items()
    operation = _shared.get(key)
    if operation is None:
        operation = Operation(signature, callee.opset, seen, has_outputs)
        if len(_shared) >= _MOST_SHARED:
            _shared.clear()
        if all(len(each.payload) <= _LONGEST_SHARED for each in seen.values()):
            _shared[key] = operation
    return operation


def _as_rules_see(attribute: Attribute) -> AttributeValue:
    kind, value = attribute.kind, attribute.value
    if kind.startswith("graph"):
        return AttributeValue(kind, b"")
    if kind == "tensor" and value is not None:
        if value.byte_count > limits.INLINE_TENSOR_BYTES and attribute.name == "value":
            # Of a Constant's elements, rules need no more than its type holds.
            attribute = attribute._replace(value=value._replace(raw=None, storage=()))
        value = value.type
    elif kind == "tensors" and value is not None:
        value = tuple(each.type for each in value)
    return AttributeValue(kind, joined(_ENCODER.payload(attribute)), value)
