"""One node: its operator, attributes and operands, checked together and then emitted."""

from __future__ import annotations

import re
from collections.abc import Sequence

from onnxc.diagnostics import Label, Problem, shorten
from onnxc.ir.types import POISONED, UNKNOWN, Type
from onnxc.lower import attribute_values, attributes, functions, graphs, imported_models
from onnxc.lower.callees import Callee
from onnxc.lower.name_errors import defined_at
from onnxc.lower.operator_errors import wrong_count
from onnxc.lower.scope import Scope, Value
from onnxc.operators import constraints, control_flow, inference
from onnxc.operators.operation import OPERAND_PATTERN, Mismatch, Operation, Use
from onnxc.records import NamedTuple
from onnxc.source import Placed, Span
from onnxc.syntax import ast
from onnxc.wire.encode import NODE

# What does no harm in a branch that is never taken.
_RUNTIME_CODES = ("shape_mismatch", "bad_axis", "bad_index", "input_count")
_MOST_LABELS = 4


class Results(NamedTuple):
    """The names that a node is to define, and its other fields, already encoded."""

    names: Sequence[str]
    label: bytes = b""
    annotation: bytes = b""


class Node(NamedTuple):
    callee: Callee
    attributes: attributes.Entries
    operands: Sequence[Value]
    results: Results
    place: Placed


def add(scope: Scope, node: Node, is_sound: bool = True) -> Sequence[Type]:
    """Emits a node and gives its outputs' types. If it is not sound, its mistake is reported."""
    unit, callee, names = scope.unit, node.callee, node.results.names
    outputs: Sequence[Type] = [UNKNOWN] * len(names)
    if unit.infers:
        is_sound = is_sound and not callee.is_broken and _counts_fit(scope, node)
        outputs = _checked_outputs(scope, node) if is_sound else [POISONED] * len(names)
        outputs = outputs if unit.checks else [UNKNOWN if t is POISONED else t for t in outputs]
    _lower_graphs(scope, node, None)
    inputs = [operand.name for operand in node.operands]
    if callee.model and is_sound:
        imported_models.inline(scope, callee.model, inputs, names, node.place)
    else:
        head = callee.encode(attributes.encode(scope, node.attributes))
        names_and_label = (
            NODE.texts("input", inputs) + NODE.texts("output", names) + node.results.label
        )
        scope.add_node(names_and_label + head + node.results.annotation)
    if notes := unit.notes:
        _note_places(scope, notes.places, names, node.place)
    return outputs


def _note_places(
    scope: Scope, places: dict[str, Span], names: Sequence[str], place: Placed
) -> None:
    """Names may repeat in subgraphs and functions; the main graph's win."""
    for name in names:
        if name not in places or not (scope.parent or scope.unit.function):
            places[name] = Span(place.start, place.end)


def _counts_fit(scope: Scope, node: Node) -> bool:
    signature, names = node.callee.signature, node.results.names
    if signature is None:
        return True
    for what, count, (low, high) in (
        ("input", len(node.operands), signature.input_counts),
        ("output", len(names), signature.output_counts),
    ):
        if not low <= count <= high:
            scope.unit.report(wrong_count(signature, what, count, node.place, node.callee.opset))
            return False
    for name, parameter in zip(names, signature.outputs, strict=False):
        if not name and parameter.option == "single" and signature.origin != "function":
            message = f"{signature.name}'s output `{parameter.name}` cannot be omitted"
            help = "give it a name; one that starts with `_` may go unused"
            scope.unit.report(Problem("output_count", node.place, message, help=help))
            return False
    return True


def operation_of(callee: Callee, entries: attributes.Entries, names: Sequence[str]) -> Operation:
    has_outputs = tuple(map(bool, names))
    return Operation(callee.signature, callee.opset, attributes.by_name(entries), has_outputs)


def results_of(
    scope: Scope, callee: Callee, operation: Operation, inputs: tuple[Type, ...], place: Placed
) -> Sequence[Type]:
    """Raises `Mismatch`, or a `Problem` for what is wrong inside a function."""
    results = inference.infer(operation, inputs)
    if callee.function and POISONED not in inputs:
        del operation.results[inputs]
        results = functions.check_call(scope.unit, callee.function, operation, inputs, place)
    return results


def _operation(scope: Scope, node: Node) -> Operation:
    """Standard operators with no attributes, as in expressions, share what was inferred."""
    callee, names, known = node.callee, node.results.names, scope.unit.bare_operations
    if node.attributes or not (callee.signature and callee.signature.schema) or "" in names:
        return operation_of(callee, node.attributes, names)
    key = callee.domain, callee.name, len(names)
    if key not in known:
        known[key] = operation_of(callee, [], names)
    return known[key]


def _checked_outputs(scope: Scope, node: Node) -> Sequence[Type]:
    operation = _operation(scope, node)
    inputs = tuple([operand.type for operand in node.operands])
    try:
        has_bodies = any(value is None for _, value in node.attributes)
        if has_bodies and (outputs := _through_bodies(scope, node, operation, inputs)) is not None:
            return outputs
        return results_of(scope, node.callee, operation, inputs, node.place)
    except Mismatch as mismatch:
        problem = _placed(scope, node, mismatch)
        if mismatch.results is not None:
            problem.severity = "warning"
            scope.unit.report(problem)
            return mismatch.results
    except Problem as raised:
        problem = raised
    if scope.is_dead and problem.code in _RUNTIME_CODES:
        problem.severity = "warning"
    scope.unit.report(problem)
    return [POISONED if problem.is_error else UNKNOWN] * len(node.results.names)


def _through_bodies(
    scope: Scope, node: Node, operation: Operation, inputs: tuple[Type, ...]
) -> Sequence[Type] | None:
    signature = operation.signature
    if signature is None or POISONED in inputs:
        return None
    outputs = constraints.output_types(signature, inputs, len(node.results.names))
    use = Use(operation, signature, inputs, outputs)
    if not control_flow.is_control_flow(use):
        return None
    bodies = _lower_graphs(scope, node, use)
    if any(type is POISONED for body in bodies.values() for _, type in body):
        return [POISONED] * len(outputs)
    if len(bodies) < sum(spec.kind == "graph" for spec in signature.attributes.values()):
        return outputs  # a reference hides one of the bodies
    results = control_flow.results(use, bodies)
    inference.check_outputs(use, results)
    return results


def _lower_graphs(scope: Scope, node: Node, use: Use | None) -> dict[str, control_flow.BodyOutputs]:
    """Fills in the graphs that still wait among a node's attributes."""
    bodies: dict[str, control_flow.BodyOutputs] = {}
    for index, (attribute, value) in enumerate(node.attributes):
        if value is None and isinstance(attribute.value, ast.Graph):
            name = attribute.name.value
            passed = None
            if use:
                is_dead = control_flow.is_dead_branch(use, name)
                passed = graphs.Passed(use.name, control_flow.body_inputs(use), is_dead)
            encoded, bodies[name] = graphs.lower_subgraph(scope, attribute.value, passed)
            node.attributes[index] = attribute, attribute_values.of_graph(encoded)
    return bodies


def _placed(scope: Scope, node: Node, mismatch: Mismatch) -> Problem:
    """Puts the user's own names and expressions into a message."""
    mentioned: dict[str, Value] = {}

    def spelt(found: re.Match[str]) -> str:
        index = int(found[1])
        if index >= len(node.operands):  # the marker was part of some name
            return found[0]
        operand = mentioned.setdefault(node.operands[index].name, node.operands[index])
        written = scope.unit.source.excerpt(operand.place)
        shown = shorten(
            operand.name if isinstance(operand.place, ast.Name) else " ".join(written.split())
        )
        return f"{shown}: {shorten(str(operand.type), 120)}" if found[2] == "t" else shown

    message = re.sub(OPERAND_PATTERN, spelt, mismatch.message)
    help = mismatch.help and re.sub(OPERAND_PATTERN, spelt, mismatch.help)
    labels = [
        Label(place, f"{shorten(name)} is {operand.type}")
        for name, operand in list(mentioned.items())[:_MOST_LABELS]
        if isinstance(operand.place, ast.Name) and (place := defined_at(scope, name))
    ]
    return Problem(mismatch.code, node.place, message, help=help, labels=labels)
