"""The statements of a graph's or a function's body."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.checker import claims
from onnxc.diagnostics import Problem
from onnxc.ir.graph import Declared
from onnxc.ir.types import POISONED, UNKNOWN, Type
from onnxc.lower import declarations, expressions, fields, plain_nodes
from onnxc.lower.constants import NO_DEMAND, Demand
from onnxc.lower.scope import Results, Scope
from onnxc.syntax import ast


def lower_all(scope: Scope, statements: Sequence[ast.Statement]) -> None:
    for statement in statements:
        if isinstance(statement, ast.PlainNodes):
            for index in plain_nodes.lower(scope, statement):
                _assign(scope, scope.text.row(statement, index))
        elif isinstance(statement, ast.Assign):
            _assign(scope, statement)
        else:
            _broken(scope, statement)


def _broken(scope: Scope, statement: ast.Broken) -> None:
    scope.poison(statement.names)
    scope.unit.is_damaged = True
    if scope.frame:
        for name in statement.names:
            scope.frame.define(ast.Name(statement.end, statement.end, name, name), POISONED)


def _assign(scope: Scope, statement: ast.Assign) -> None:
    unit, targets = scope.unit, statement.targets
    names = [target.name.value for target in targets]
    stated = [_stated_type(scope, target) for target in targets]
    outer_stem, unit.fresh_names.stem = unit.fresh_names.stem, (names and names[0]) or "value"
    try:
        extra = fields.annotation(scope, "Node", statement.annotation)
        results = Results(names, [target.name for target in targets], statement.label, extra)
        expressions.lower(scope, statement.value, results, _demand(scope, names, stated))
    except Problem as problem:
        unit.fail(problem)
        scope.poison(names)
        if scope.frame:
            scope.frame.mention_all(statement.value)
    unit.fresh_names.stem = outer_stem
    for target, wanted in zip(targets, stated, strict=True):
        if target.type and unit.infers and target.name.value:
            _hold(scope, target, wanted, statement)
        if scope.frame:
            scope.frame.define(target.name, scope.types.get(target.name.value, UNKNOWN))


def _stated_type(scope: Scope, target: ast.Target) -> Type:
    if target.type is None:
        return UNKNOWN
    scope.unit.require_types()
    return declarations.type_of(scope, target.type)[1]


def _demand(scope: Scope, names: Sequence[str], stated: Sequence[Type]) -> Demand:
    """Where nothing else types a literal, the type that is declared for the result does."""
    if len(names) != 1:
        return NO_DEMAND
    type = stated[0] if stated[0] is not UNKNOWN else scope.declared.get(names[0], UNKNOWN)
    return Demand(type.element) if type.kind == "tensor" else NO_DEMAND


def _hold(scope: Scope, target: ast.Target, wanted: Type, statement: ast.Assign) -> None:
    name = target.name.value
    inferred = scope.types[name]
    agreed = claims.held_to(scope, name, wanted, inferred, lambda: (statement.value, target))
    scope.types[name] = agreed
    # The model keeps the type only if it says more than a runtime can work out.
    is_news = agreed != inferred and agreed.is_known and name not in scope.declared
    if is_news and not scope.unit.function:
        scope.graph.value_infos.append(Declared(name, agreed.without_data(), None, target, "noted"))
    elif agreed is not POISONED:
        scope.graph.value_infos.append(Declared(name, wanted, None, target, "checked"))
