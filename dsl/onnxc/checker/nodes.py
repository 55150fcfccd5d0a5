"""One node: its operator, attributes and inputs, checked together, and its outputs defined."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from onnxc.checker import attributes, bodies, callees, calls, declared_types, places, size_one
from onnxc.checker.context import Callee
from onnxc.checker.messages import name_errors, operand_errors
from onnxc.checker.messages.operator_errors import wrong_count
from onnxc.checker.scope import Scope
from onnxc.diagnostics import Problem
from onnxc.ir.graph import Attribute, Node
from onnxc.ir.origins import Site
from onnxc.ir.types import POISONED, UNKNOWN, Type
from onnxc.operators import inference
from onnxc.operators.operation import Mismatch, Operation
from onnxc.syntax import ast

# What does no harm in a branch that is never taken.
_RUNTIME_CODES = ("shape_mismatch", "bad_axis", "bad_index", "input_count")


def check_node(scope: Scope, node: Node, is_sound: bool = True) -> None:
    """Every node of every model comes through here. An unsound one's mistake has been reported."""
    types, outputs, label = scope.types, node.outputs, node.name
    if label:
        if label in scope.labels and scope.unit.function is None:
            scope.unit.report(name_errors.duplicate_label(scope, node))
        scope.labels.add(label)
    scope.used += node.inputs
    inputs = tuple(map(types.get, node.inputs))

    # What an operator makes of its inputs' types is remembered, if there was nothing to say of it.
    known = scope.unit.caches.operations.get(node.op)
    results = known[1].results.get(inputs) if known and len(outputs) == 1 and outputs[0] else None
    if results is None:
        results = _results(scope, node, inputs, is_sound)

    if len(outputs) == 1 and (name := outputs[0]) not in types and name not in scope.declared:
        types[name] = results[0]
    else:
        define(scope, node, results)


def skip_node(scope: Scope, node: Node) -> None:
    """For a node whose operator is a mistake that has been reported."""
    scope.used += node.inputs
    _inputs(scope, node, tuple(map(scope.types.get, node.inputs)))
    bodies.visit_all(scope, node)
    define(scope, node, [POISONED] * len(node.outputs))


def define(scope: Scope, node: Node, results: Sequence[Type]) -> None:
    for index, (name, type) in enumerate(zip(node.outputs, results, strict=True)):
        if name and name in scope.types:
            type = scope.unit.report(name_errors.redefined(scope, places.target(node, index)))
        elif name in scope.declared:
            type = declared_types.held(scope, name, type, lambda: places.site(node).place)
        scope.bind(name, type)


def report_undefined(scope: Scope, name: ast.Name, problem: Callable[[], Problem]) -> Type:
    """Once for each name."""
    unit = scope.unit
    if name.value not in unit.findings.undefined_names and unit.report(problem()) is not POISONED:
        return UNKNOWN
    unit.findings.undefined_names.add(name.value)
    return POISONED


def _undefined(scope: Scope, name: ast.Name) -> Type:
    return report_undefined(
        scope, name, lambda: name_errors.undefined(scope, name, reversed(scope.types))
    )


def _inputs(scope: Scope, node: Node, found: tuple[Type | None, ...]) -> tuple[Type, ...]:
    if None not in found:
        return found  # type: ignore[return-value]
    return tuple(type or _undefined(scope, _written(node, at)) for at, type in enumerate(found))


def _results(
    scope: Scope, node: Node, found: tuple[Type | None, ...], is_sound: bool
) -> Sequence[Type]:
    unit, count = scope.unit, len(node.outputs)
    errors_before, inputs = unit.findings.error_count, _inputs(scope, node, found)
    known = unit.caches.operations.get(node.op) if count == 1 and node.outputs[0] else None
    callee, operation = known or _prepare(scope, node)
    if operation and is_sound and _counts_fit(scope, node, callee):
        return _inferred(scope, node, callee, operation, inputs)
    bodies.visit_all(scope, node)
    is_reported = unit.findings.error_count > errors_before or callee.is_broken or not is_sound
    return [POISONED if is_reported else UNKNOWN] * count


def _prepare(scope: Scope, node: Node) -> tuple[Callee, Operation | None]:
    """The operation is None if the operator or its attributes are wrong."""
    unit, findings_before = scope.unit, scope.unit.findings.count
    callee, given = callees.admit(unit, node), attributes.resolved(unit, node)
    errors_before, waived_before = unit.findings.error_count, unit.findings.waived_count
    attributes.check(scope, node, callee, given)
    if callee.is_broken or (unit.findings.error_count, unit.findings.waived_count) != (
        errors_before,
        waived_before,
    ):
        return callee, None
    operation = attributes.operation_of(callee, given, node.outputs)
    is_usual = operation.has_outputs == (True,) and not node.op.graphs
    if is_usual and unit.findings.count == findings_before and _takes_one_output(callee):
        unit.caches.operations[node.op] = callee, operation
    return callee, operation


def _takes_one_output(callee: Callee) -> bool:
    low, high = callee.signature.output_counts if callee.signature else (1, 1)
    return low <= 1 <= high


def _counts_fit(scope: Scope, node: Node, callee: Callee) -> bool:
    signature, names = callee.signature, node.outputs
    if signature is None:
        return True
    for what, count, (low, high) in (
        ("input", len(node.inputs), signature.input_counts),
        ("output", len(names), signature.output_counts),
    ):
        if not low <= count <= high:
            place = places.site(node).place
            scope.unit.report(wrong_count(signature, what, count, place, callee.opset))
            return False
    for name, parameter in zip(names, signature.outputs, strict=False):
        if not name and parameter.option == "single" and signature.origin != "function":
            message = f"{signature.name}'s output `{parameter.name}` cannot be omitted"
            help = "give it a name; one that starts with `_` may go unused"
            scope.unit.report(Problem("output_count", places.site(node).place, message, help=help))
            return False
    return True


def _inferred(
    scope: Scope, node: Node, callee: Callee, operation: Operation, inputs: tuple[Type, ...]
) -> Sequence[Type]:
    looks_at_sizes = scope.unit.session.gives_warnings and operation.signature is not None
    try:
        if (
            node.op.graphs
            and (results := bodies.through(scope, node, operation, inputs)) is not None
        ):
            if looks_at_sizes and node.op.name == "If":
                size_one.check(scope, node, operation, inputs)
            return results
        is_construct = isinstance(node.origin, Site) and node.origin.construct
        if is_construct and POISONED not in inputs:
            from onnxc.checker import constructs

            constructs.check(scope, node, places.site(node), inputs)
        results = inference.infer(operation, inputs)
        if callee.function and not callee.function.is_expanded and POISONED not in inputs:
            operation.results.pop(inputs, None)  # which is only what the signature says
            given = list[Attribute](filter(None, attributes.resolved(scope.unit, node)))
            results = calls.check_call(scope, node, callee.function, given, operation, inputs)
            operation.results[inputs] = results
        elif looks_at_sizes and not is_construct:
            size_one.check(scope, node, operation, inputs)
        return results
    except Mismatch as mismatch:
        problem = operand_errors.placed(scope, node, inputs, mismatch)
        if mismatch.results is not None:
            problem.severity = "warning"
            scope.unit.report(problem)
            return mismatch.results
    except Problem as raised:
        problem = raised
    if scope.is_dead and problem.code in _RUNTIME_CODES:
        problem.severity = "warning"
    return [scope.unit.report(problem)] * len(node.outputs)


def _written(node: Node, index: int) -> ast.Name:
    place = places.operand(node, index)
    return place if isinstance(place, ast.Name) else places.name_at(place, node.inputs[index])
