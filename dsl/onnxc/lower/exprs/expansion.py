"""A def that depends on its call, lowered in the call's place.

That is one which uses a tree of weights, a graph, `given`, or an attribute or a type that must be
known while compiling. It leaves no function in the model.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from onnxc.checker import declared_types
from onnxc.checker.calls import CALLERS_WARNINGS, placed_on_call
from onnxc.checker.nodes import check_node
from onnxc.diagnostics import Label, Problem
from onnxc.ir.graph import Attribute, has_default
from onnxc.ir.origins import GraphText
from onnxc.ir.types import POISONED, UNKNOWN, Type
from onnxc.lower.consteval import evaluation
from onnxc.lower.exprs import expressions, variables
from onnxc.lower.exprs.literals import NO_DEMAND, Demand
from onnxc.lower.state import nodes
from onnxc.lower.state.bindings import GraphArgument, Names
from onnxc.lower.state.callees import Resolved
from onnxc.lower.state.context import Abandoned
from onnxc.lower.state.scope import Argument, Context, Results, Scope, Value
from onnxc.lower.stmts import bodies
from onnxc.lower.values import attributes, declarations
from onnxc.support import limits
from onnxc.syntax import ast

if TYPE_CHECKING:
    from onnxc.lower.state.bindings import Binding
    from onnxc.lower.toplevel.functions import Function


def lower(
    scope: Scope,
    resolved: Resolved,
    call: ast.Call,
    arguments: Sequence[Argument],
    results: Results,
) -> Sequence[Type]:
    unit, function = scope.unit, cast("Function", resolved.callee.function)
    if _depends_on_its_caller(scope, call):
        unit.needs_call()
    unit.compilation.totals.has_expanded = True
    if unit.expansion_depth >= limits.CALL_DEPTH:
        raise Problem(
            "limit", call.operator, f"calls are nested more than {limits.CALL_DEPTH} deep"
        )
    unit.compilation.spend_statements(variables.count_of(function.syntax.body.items), call)
    names = _bound(scope, resolved, function, call, arguments, len(results.names))
    here, since = Label(call, "in this call", unit.source), len(scope.graph.nodes)
    text = GraphText.of(function.module.source, function.syntax)
    mark = unit.findings.mark()
    unit.expansion_depth += 1
    try:
        with scope.within(Context(names, text, None, function.module, (here, *unit.trail))):
            outputs = _lower_body(scope, function.syntax)
    finally:
        unit.expansion_depth -= 1
    found = unit.findings.take_back(mark)
    if inner := next((each for each in found if each.is_error), None):
        inner.labels = [each for each in inner.labels if each not in (here, *unit.trail)]
        raise placed_on_call(function.syntax.name.value, call, inner)
    for each in found:
        if each.source is unit.compilation.source:
            unit.findings.problems.append(each)
        elif each.code in CALLERS_WARNINGS:
            each.labels = [label for label in each.labels if label not in (here, *unit.trail)]
            unit.report(placed_on_call(function.syntax.name.value, call, each))
    variables.settle(scope, list(zip(results.names, outputs, strict=True)), since, results, call)
    return [scope.types[name] for name in results.names]


def _depends_on_its_caller(scope: Scope, call: ast.Call) -> bool:
    """Whether a call passes on an attribute or an optional parameter of the def that it is in."""
    function = cast("Function | None", scope.unit.function)
    if function is None or scope.names.renames:
        return False
    parameters = ast.declarations_of(function.syntax.inputs)
    optional = {each.name.value for each in parameters if each.marker == "?"}
    return any(
        isinstance(each, ast.Reference) or (isinstance(each, ast.Name) and each.value in optional)
        for each in ast.walk(call)
    )


def _bound(
    scope: Scope,
    resolved: Resolved,
    function: Function,
    call: ast.Call,
    arguments: Sequence[Argument],
    count: int,
) -> Names:
    """Holds the call to the def's signature, as a node that is then thrown away."""
    unit, syntax, errors = scope.unit, function.syntax, scope.unit.findings.error_count
    parameters = ast.declarations_of(syntax.inputs)
    known = _known(scope, parameters, arguments)
    (stand_in,) = scope.fresh().names
    scope.bind(stand_in, UNKNOWN)
    given: list[Argument] = [
        Value(stand_in, UNKNOWN, each) if at in known and not isinstance(each, Value) else each
        for at, each in enumerate(arguments)
    ]
    operands = expressions.operands_of(scope, resolved.callee.signature, given, NO_DEMAND)
    settings, graphs = _attributes(scope, resolved, call)
    outputs = Results([unit.fresh_names.new() for _ in range(count)])
    was_expanded, function.is_expanded = function.is_expanded, True
    check_node(
        scope,
        nodes.node_of(scope, resolved.op(settings), operands, outputs, call),
        unit.findings.error_count == errors,
    )
    function.is_expanded = was_expanded
    if (
        unit.findings.error_count > errors
        or function.is_broken
        or any(each.type is POISONED for each in operands)
    ):
        raise Abandoned
    if count != len(function.function.body.outputs):  # which was waived, but cannot be lowered
        raise Problem("output_count", call, "this call does not name all of the def's outputs")

    for each in operands:
        if each.name not in scope.types:  # which has been reported, or waived
            scope.bind(each.name, each.type)
    names = Names(syntax)
    defaults = {each.name: each for each in function.function.attributes if has_default(each)}
    names.attributes = {**defaults, **{each.name: each for each in settings}, **graphs}
    for at, parameter in enumerate(parameters):
        names.bindings[parameter.name.value] = known.get(
            at, operands[at].name if at < len(operands) else ""
        )
        if (symbol_table := unit.compilation.options.symbol_table) and at in known:
            symbol_table.weight(function.module.source, parameter.name, known[at])
    names.signatures = [(syntax.inputs, dict(names.bindings))]
    return names


def _known(
    scope: Scope, parameters: Sequence[ast.Declaration], arguments: Sequence[Argument]
) -> dict[int, Binding]:
    """The trees and the constants, by position. A parameter with a type takes a tensor."""
    known: dict[int, Binding] = {}
    for at, (parameter, argument) in enumerate(zip(parameters, arguments, strict=False)):
        if parameter.type or isinstance(argument, Value):
            continue
        if tree := evaluation.tree_of(scope, argument):
            known[at] = tree
        elif evaluation.is_static(scope, argument):
            known[at] = evaluation.const_of(scope, argument)
    return known


def _attributes(
    scope: Scope, resolved: Resolved, call: ast.Call
) -> tuple[list[Attribute], dict[str, GraphArgument]]:
    """A graph is not lowered until the def uses it, where its inputs' types are known."""
    graphs, others = {}, []
    for each in ast.items_of(call.attributes):
        passed_on = isinstance(each.value, ast.Reference) and (scope.names.attributes or {}).get(
            each.value.name.value
        )
        if isinstance(each.value, ast.Graph):
            graphs[each.name.value] = GraphArgument(each.value, scope.context)
        elif isinstance(passed_on, GraphArgument):
            graphs[each.name.value] = passed_on
        else:
            others.append(each)
    settings = attributes.lower_all(
        scope, resolved, call._replace(attributes=ast.Items(*call[:2], others))
    )
    return [*settings, *(Attribute(name, "graph") for name in graphs)], graphs


def _lower_body(scope: Scope, syntax: ast.Graph) -> list[Value]:
    for each in ast.declarations_of(syntax.inputs):
        if each.type and isinstance(given := scope.names.bindings[each.name.value], str) and given:
            _hold(scope, each, scope.types[given])
    bodies.lower_all(scope, syntax.body.items)
    outputs = []
    for each in ast.declarations_of(syntax.outputs):
        try:
            outputs.append(_output(scope, each))
        except Problem as problem:
            scope.unit.fail(problem)
        except Abandoned:
            outputs.append(Value(scope.poisoned(), POISONED, each))
    return outputs


def _output(scope: Scope, declaration: ast.Declaration) -> Value:
    claim = declarations.type_of(scope, declaration.type)[1]
    value = expressions.value_of(scope, declaration.name, Demand(claim.element))
    if declaration.type:
        _hold(scope, declaration, value.type)
    return value


def _hold(scope: Scope, declaration: ast.Declaration, type: Type) -> None:
    claim, name = declarations.type_of(scope, declaration.type)[1], declaration.name
    declared_types.held_to(
        scope, name.value, declared_types.without_symbols(claim), type, lambda: (name, declaration)
    )
