"""Functions and defs: each is lowered once on its own, and checked again at its calls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from onnxc import limits
from onnxc.diagnostics import Label, Problem, quoted
from onnxc.ir.types import ABSENT, POISONED, UNKNOWN, Type
from onnxc.lower import (
    attribute_values,
    attributes,
    declarations,
    fields,
    graphs,
    name_errors,
    operator_errors,
    signatures,
    statements,
)
from onnxc.lower.context import Compilation, Unit
from onnxc.lower.scope import Scope
from onnxc.operators.operation import Operation
from onnxc.source import Placed
from onnxc.syntax import ast
from onnxc.wire.encode import FUNCTION, OPSET, joined

if TYPE_CHECKING:
    from onnxc.lower.modules import Function

_MOST_LABELS = 6


def define_for_call(caller: Unit, function: Function, operator: ast.Operator) -> Problem | None:
    """Makes sure that a function is lowered, or says why it cannot be called here."""
    stack = caller.compilation.open_functions
    if function in stack:
        cycle = stack[stack.index(function) :]
        steps = [
            (f.graph.name.value, Label(f.graph.name, "defined here", f.module.source))
            for f in cycle
        ]
        return operator_errors.recursion(operator, steps)
    if len(stack) < limits.CALL_DEPTH:
        define(caller.compilation, function)
    if len(stack) + function.depth > limits.CALL_DEPTH and not function.is_broken:
        return Problem("limit", operator, f"calls are nested more than {limits.CALL_DEPTH} deep")
    return None


def define(compilation: Compilation, function: Function) -> Unit:
    if function.unit is None:
        unit = function.unit = Unit(compilation, function.module, function)
        compilation.open_functions.append(function)
        function.encoded = _encode(Scope(unit, function.graph), function)
        compilation.open_functions.pop()
        function.depth = 1 + max((callee.depth for callee in unit.callees), default=0)
        function.is_broken = unit.error_count > 0 or any(each.is_broken for each in unit.callees)
        is_library = unit.source is not compilation.source
        compilation.problems += [each for each in unit.problems if each.is_error or not is_library]
    return function.unit


def _encode(scope: Scope, function: Function) -> bytes:
    graph = function.graph
    header = fields.encode(scope, "Function", function.header.items if function.header else ())
    given = ast.items_of(graph.attributes)
    _note_attribute_kinds(scope, function, given)
    infos = _declare(scope, graph)
    function.outputs = _lower_body(scope, graph, None)
    parts = [
        FUNCTION.text("name", graph.name.value),
        FUNCTION.texts("input", [each.name.value for each in ast.declarations_of(graph.inputs)]),
        FUNCTION.texts("output", [each.name.value for each in ast.declarations_of(graph.outputs)]),
        *(_attribute(scope, function, attribute) for attribute in given),
        joined(scope.nodes),
        header,
        _implied_header(scope.unit, function),
        *(FUNCTION.block("value_info", info) for info in infos if not graph.is_def),
        fields.annotation(scope, "Function", graph.annotation),
    ]
    if infos and not graph.is_def:
        scope.unit.use_feature("function_value_info")
    function.signature = signatures.of_function(scope.unit, function)
    return b"".join(parts)


def _note_attribute_kinds(scope: Scope, function: Function, given: Sequence[ast.Attribute]) -> None:
    """A kind that is not stated is learnt from the body, or failing that from the default."""
    for attribute in given:
        if attribute.name.value in function.attribute_kinds:
            message = f"the attribute {quoted(attribute.name.value)} is declared twice"
            scope.unit.report(Problem("duplicate", attribute, message))
        function.attribute_kinds[attribute.name.value] = signatures.declared_kind(scope, attribute)


def _attribute(scope: Scope, function: Function, attribute: ast.Attribute) -> bytes:
    name, kinds = attribute.name.value, function.attribute_kinds
    if attribute.value is None and attribute.annotation is None:
        return FUNCTION.text("attribute", name)
    scope.unit.use_feature("attribute_proto")
    try:
        if isinstance(attribute.value, ast.Reference):
            value = attributes.reference(
                scope, attribute.value, attribute_values.stated_kind(attribute), ""
            )
        else:
            value = attribute_values.lower(
                scope, attribute, kinds[name] if scope.unit.infers else ""
            )
    except Problem as problem:
        scope.unit.fail(problem)
        return b""
    if value:
        if kinds[name] not in ("", value.kind):
            message = f"{quoted(name)} is used as {kinds[name]}, but its default is {value.kind}"
            scope.unit.report(Problem("bad_attribute", attribute, message))
        function.defaults[name], kinds[name] = value, value.kind
    return FUNCTION.block("attribute_proto", attributes.named(scope, attribute, value))


def _implied_header(unit: Unit, function: Function) -> bytes:
    """A def's domain, and the imports that no header states."""
    if not unit.checks and not function.graph.is_def:
        return b""
    stated = function.opsets.stated if function.opsets else {}
    used = unit.domains if function.opsets else {"": unit.opsets.version_of(""), **unit.domains}
    imports = [
        FUNCTION.block(
            "opset_import", OPSET.text("domain", domain) + OPSET.integer("version", version)
        )
        for domain, version in used.items()
        if domain not in stated and (domain or not unit.opsets.lacks(""))
    ]
    return b"".join(imports) + (
        FUNCTION.text("domain", function.domain) if function.graph.is_def else b""
    )


def _declare(scope: Scope, graph: ast.Graph) -> list[bytes]:
    """Notes the declared types, and gives them as ValueInfoProtos."""
    infos = []
    for group in (graph.inputs, graph.outputs, graph.locals):
        for declaration in ast.declarations_of(group):
            if declaration.data:
                help = "use a literal or a Constant node in its body"
                scope.unit.fail(
                    Problem("syntax", declaration.data, "a function has no initializers", help=help)
                )
                scope.poison((declaration.name.value,))
            if declaration.type or group is graph.locals:
                encoded, type = declarations.value_info(scope, declaration)
                declarations.declare(scope, declaration, type)
                infos.append(encoded)
    return infos


def _lower_body(scope: Scope, graph: ast.Graph, inputs: Sequence[Type] | None) -> list[Type]:
    for index, parameter in enumerate(ast.declarations_of(graph.inputs)):
        if parameter.name.value in scope.types and parameter.name.value and not parameter.data:
            scope.unit.report(name_errors.redefined(scope, parameter.name))
        given = UNKNOWN if inputs is None else inputs[index] if index < len(inputs) else ABSENT
        if given is ABSENT:
            scope.declared.pop(parameter.name.value, None)
        if scope.unit.infers:
            scope.bind(parameter.name, given)
    graphs.poison_broken(scope, graph)
    statements.lower_all(scope, graph.body.items)
    return [type for _, type in graphs.finish(scope, graph)]


def check_call(
    caller: Unit, function: Function, operation: Operation, inputs: tuple[Type, ...], place: Placed
) -> Sequence[Type]:
    """The outputs' types for these inputs; raises what goes wrong inside, placed on the call."""
    key = inputs, tuple((name, value.payload) for name, value in operation.attributes.items())
    if key not in function.calls:
        function.calls[key] = _outcome(caller.compilation, function, operation, inputs)
    outcome = function.calls[key]
    if not isinstance(outcome, Problem):
        return outcome[: len(operation.has_outputs)]
    reason = outcome.message.split(" fails: ")[-1]
    labels = [Label(outcome.place, "it fails here", outcome.source)]
    labels += [label._replace(source=label.source or outcome.source) for label in outcome.labels]
    message = f"this call of {function.graph.name.value} fails: {reason}"
    raise Problem(outcome.code, place, message, help=outcome.help, labels=labels[:_MOST_LABELS])


def _outcome(
    compilation: Compilation, function: Function, operation: Operation, inputs: tuple[Type, ...]
) -> Sequence[Type] | Problem:
    if compilation.checked_call_nodes > limits.CHECKED_CALL_NODES:
        return [UNKNOWN] * len(function.outputs)
    unit = Unit(compilation, function.module, function, function.defaults | operation.attributes)
    unit.checks = True
    unit.domains = dict(function.unit.domains) if function.unit else {}
    scope = Scope(unit, function.graph)
    if function.graph.is_def:
        _declare(scope, function.graph)
    outputs = _lower_body(scope, function.graph, inputs)
    compilation.checked_call_nodes += unit.node_count
    errors = [problem for problem in unit.problems if problem.is_error]
    if errors:
        return errors[0]
    return [UNKNOWN if type in (ABSENT, POISONED) else type for type in outputs]
