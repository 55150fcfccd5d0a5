"""The statements of a graph's or a function's body."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.codec.types import encode_type
from onnxc.diagnostics import Problem
from onnxc.ir.types import POISONED, UNKNOWN, Type, merged
from onnxc.lower import declarations, expressions, fields, name_errors, plain_nodes
from onnxc.lower.constants import NO_DEMAND, Demand
from onnxc.lower.nodes import Results
from onnxc.lower.scope import Scope
from onnxc.syntax import ast
from onnxc.wire.encode import GRAPH, NODE, VALUE_INFO


def lower_all(scope: Scope, statements: Sequence[ast.Statement]) -> None:
    for statement in statements:
        if isinstance(statement, ast.PlainNodes):
            for index in plain_nodes.lower(scope, statement):
                _assign(scope, scope.definitions.row(statement, index))
        elif isinstance(statement, ast.Assign):
            _assign(scope, statement)
        else:
            scope.poison(statement.names)


def _assign(scope: Scope, statement: ast.Assign) -> None:
    unit, targets = scope.unit, statement.targets
    names = [target.name.value for target in targets]
    stated = [_stated_type(scope, target) for target in targets]
    outer_stem, unit.fresh_names.stem = unit.fresh_names.stem, (names and names[0]) or "value"
    try:
        annotation = fields.annotation(scope, "Node", statement.annotation)
        results = Results(names, _label(scope, statement.label), annotation)
        outputs = expressions.lower(scope, statement.value, results, _demand(scope, names, stated))
    except Problem as problem:
        unit.fail(problem)
        outputs = [POISONED] * len(names)
    unit.fresh_names.stem = outer_stem
    for target, wanted, type in zip(targets, stated, outputs, strict=True) if unit.infers else ():
        if target.type:
            type = _held_to(scope, target, wanted, type, statement)
        scope.assign(target.name, type, statement.value)


def _label(scope: Scope, label: ast.Name | None) -> bytes:
    if label is None:
        return b""
    if label.value in scope.labels and label.value and scope.unit.function is None:
        scope.unit.report(name_errors.duplicate_label(scope, label))
    scope.labels.add(label.value)
    return NODE.text("name", label.value)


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


def _held_to(scope: Scope, target: ast.Target, wanted: Type, type: Type, node: ast.Assign) -> Type:
    name = target.name.value
    agreed = merged(wanted, type)
    if agreed is None:
        scope.unit.report(name_errors.contradiction(name, type, wanted, node.value, target))
        return POISONED
    # The model keeps the type only if it says more than a runtime can work out.
    if (
        agreed != type
        and agreed.is_known
        and not scope.unit.function
        and name not in scope.declared
    ):
        encoded = VALUE_INFO.text("name", name) + VALUE_INFO.block("type", encode_type(agreed))
        scope.other_fields.append(GRAPH.block("value_info", encoded))
    return agreed
