"""One statement of a body or of a block."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, assert_never

from onnxc.checker import declared_types
from onnxc.diagnostics import Problem
from onnxc.ir.graph import Declared
from onnxc.ir.types import POISONED, UNKNOWN, Type
from onnxc.lower.consteval import evaluation
from onnxc.lower.exprs import expressions, variables
from onnxc.lower.exprs.literals import NO_DEMAND, Demand
from onnxc.lower.state.bindings import Gone, assigned_in
from onnxc.lower.state.context import Abandoned, NeedsCall
from onnxc.lower.state.scope import Results, Scope
from onnxc.lower.stmts import branches, fast_forms, loops, unrolling
from onnxc.lower.values import declarations, families, fields
from onnxc.syntax import ast

if TYPE_CHECKING:
    from onnxc.lower.state.bindings import Binding


def lower(scope: Scope, statement: ast.Statement) -> None:
    unit = scope.unit
    stem = unit.fresh_names.stem
    try:
        return _lower(scope, statement)
    except Problem as problem:
        unit.fail(problem)
    except NeedsCall:
        unit.emitted.is_expanded = unit.findings.is_damaged = True
    except Abandoned:
        unit.findings.is_damaged = True
    finally:
        unit.fresh_names.stem = stem
    give_up(scope, statement)


def give_up(scope: Scope, statement: ast.Statement) -> None:
    """Defines what a statement assigns, so that nothing more is said about it."""
    for name in assigned_in([statement]):
        is_plain = isinstance(statement, (ast.Assign, ast.Broken)) and not scope.names.in_block
        if is_plain and name.value not in scope.names.body.varying and not scope.names.renames:
            scope.poison([name.value])
            variables.assign(scope, name, name.value)
        else:
            variables.assign(scope, name, scope.poisoned())
    if any(isinstance(each, ast.MemberTarget) for each in ast.walk(statement)):
        scope.unit.findings.undefined_names.update(scope.graph.output_names)
    if scope.frame:
        scope.frame.mention_all(statement)


def _lower(scope: Scope, statement: ast.Statement) -> None:
    if isinstance(statement, ast.Assign):
        return fast_forms.lower(scope, statement, _assign)
    if isinstance(statement, (ast.Broken, ast.NodeRun)):
        raise Abandoned
    scope.unit.require_types()
    match statement:
        case ast.Update():
            _assign(scope, _spelt_out(statement))
        case ast.Yield():
            _yield(scope, statement)
        case ast.If():
            (unrolling.choose if statement.is_static else branches.lower)(scope, statement)
        case ast.For():
            (unrolling.unroll if statement.is_static else loops.lower)(scope, statement)
        case _:
            assert_never(statement)


def _spelt_out(update: ast.Update) -> ast.Assign:
    start, end, name, symbol, value = update
    whole: ast.Expression = ast.Chain(start, end, name, [ast.ChainLink(symbol, value)])
    whole = ast.Power(start, end, name, value) if symbol == "**" else whole
    return ast.Assign(start, end, None, [ast.Target(name.start, name.end, None, name)], whole)


def _yield(scope: Scope, statement: ast.Yield) -> None:
    yields, name = scope.names.yields, statement.name
    if yields is None:
        help = "every turn must reach it; assign a value in an `if`, and yield it below"
        raise Problem(
            "syntax", statement, "`yield` stands directly in a loop, and not here", help=help
        )
    if name.value in yields:
        raise Problem("duplicate", name, f"`{name.text}` is yielded twice in one turn")
    target = ast.Target(name.start, name.end, None, name)
    _assign(scope, ast.Assign(statement.start, statement.end, None, [target], statement.value))
    yields[name.value] = name, scope.names.bindings[name.value]


def _assign(scope: Scope, statement: ast.Assign) -> None:
    unit, targets = scope.unit, [families.plain_target(scope, each) for each in statement.targets]
    if targets != statement.targets:
        statement = statement._replace(targets=targets)
    unit.fresh_names.stem = (targets[0].name.value if targets else "") or "value"
    if (binding := _without_a_node(scope, statement)) is not None:
        variables.refuse_second(scope, targets[0].name)
        return variables.assign(scope, targets[0].name, binding)
    stated = [_stated_type(scope, target) for target in targets]
    names = [variables.name_for(scope, target.name) for target in targets]
    if names.count("_") > 1 and unit.infers:
        names = [
            unit.fresh_names.new("_") if name == "_" and "_" in names[:at] else name
            for at, name in enumerate(names)
        ]
    extra = fields.annotation(scope, "Node", statement.annotation)
    results = Results(names, [target.name for target in targets], statement.label, extra)
    expressions.lower(scope, statement.value, results, _demand(scope, targets, stated))
    for target, name, wanted in zip(targets, names, stated, strict=True):
        if target.type and unit.infers and name:
            _hold(scope, name, target, wanted, statement)
        variables.assign(scope, target.name, name)


def _without_a_node(scope: Scope, statement: ast.Assign) -> Binding | None:
    """A name for a group of weights, or the first of several values; in a block, for anything."""
    value, targets = statement.value, statement.targets
    if (
        len(targets) != 1
        or targets[0].type
        or statement.label
        or statement.annotation
        or not scope.unit.infers
    ):
        return None
    if isinstance(value, (ast.Call, ast.Chain)) and not scope.names.in_block:
        return None
    tree = evaluation.tree_of(scope, value)
    if not scope.names.in_block:
        if tree and tree.children:
            return tree
        is_copy = isinstance(value, ast.Name) and isinstance(scope.binding(value.value), str)
        if not (is_copy and targets[0].name.value in scope.names.body.varying):
            return None
    if tree or isinstance(value, ast.Name):
        found = tree or scope.binding(value.value)  # type: ignore[union-attr]
        if found and not isinstance(found, Gone):
            if isinstance(value, ast.Name):
                scope.mention(value)
            return found
    return evaluation.const_of(scope, value) if evaluation.is_static(scope, value) else None


def _stated_type(scope: Scope, target: ast.Target) -> Type:
    if target.type is None:
        return UNKNOWN
    scope.unit.require_types()
    return declarations.type_of(scope, target.type)[1]


def _demand(scope: Scope, targets: Sequence[ast.Target], stated: Sequence[Type]) -> Demand:
    """Where nothing else types a literal, the type that is declared for the result does."""
    if len(targets) != 1:
        return NO_DEMAND
    type = stated[0]
    if type is UNKNOWN and not scope.names.renames:
        type = scope.declared.get(targets[0].name.value, UNKNOWN)
    return Demand(type.element) if type.kind == "tensor" else NO_DEMAND


def _hold(scope: Scope, name: str, target: ast.Target, wanted: Type, statement: ast.Assign) -> None:
    inferred = scope.types[name]
    if scope.names.renames:
        wanted = declared_types.without_symbols(wanted)
    agreed = declared_types.held_to(
        scope, target.name.value, wanted, inferred, lambda: (statement.value, target)
    )
    scope.types[name] = agreed
    # The model keeps the type only if it says more than a runtime can work out.
    is_news = agreed != inferred and agreed.is_known and name not in scope.declared
    if is_news and not scope.unit.function:
        scope.graph.value_infos.append(Declared(name, agreed.without_data(), None, target, "noted"))
    elif agreed is not POISONED:
        scope.graph.value_infos.append(Declared(name, wanted, None, target, "checked"))
