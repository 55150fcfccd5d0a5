"""Names that are assigned more than once. Each assignment makes a new value in the IR."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from onnxc.checker.messages import name_errors
from onnxc.checker.nodes import define
from onnxc.diagnostics import Problem
from onnxc.ir.editing import producers, reads, replace_uses
from onnxc.ir.graph import Graph
from onnxc.ir.types import POISONED, UNKNOWN
from onnxc.lower.exprs import constants
from onnxc.lower.exprs.literals import NO_DEMAND, Demand
from onnxc.lower.state import callees, nodes
from onnxc.lower.state.bindings import Const, Gone, statements_of
from onnxc.lower.state.context import Abandoned, NeedsCall
from onnxc.lower.state.scope import Results, Scope, Value
from onnxc.lower.values import weights
from onnxc.source import Placed
from onnxc.syntax import ast

if TYPE_CHECKING:
    from onnxc.lower.state.bindings import Binding

_THROWAWAY = "_"


def count_of(statements: Sequence[ast.Statement]) -> int:
    """At least 1, so that repeating nothing is not free."""
    total = 0
    for each in statements:
        if isinstance(each, (ast.If, ast.For)):
            total += count_of(each.body.items) + count_of(
                statements_of(getattr(each, "orelse", None))
            )
        else:
            total += len(each.heads) if isinstance(each, ast.NodeRun) else 1
    return max(total, 1)


def name_for(scope: Scope, target: ast.Name) -> str:
    """What an assignment's value is called in the IR."""
    name, names = target.value, scope.names
    if not name or not scope.unit.infers:
        return name
    is_indirect = name in names.bindings or name in names.body.varying or names.renames
    if not (names.in_block or is_indirect or (name == _THROWAWAY and name in scope.types)):
        return name
    refuse_second(scope, target)
    return scope.unit.fresh_names.new(name)


def refuse_second(scope: Scope, target: ast.Name) -> None:
    """Outside blocks, a name is assigned once."""
    name, names = target.value, scope.names
    is_bound = not isinstance(names.bindings.get(name, Gone(target, "", "")), Gone)
    is_defined = is_bound or (name in scope.types and not names.renames)
    if is_defined and not names.in_block and name != _THROWAWAY:
        problem = name_errors.redefined(scope, target)
        problem.help = "outside a block, a name is assigned once; choose a new name"
        scope.unit.report(problem)


def assign(scope: Scope, target: ast.Name, binding: Binding) -> None:
    if scope.frame:
        type = scope.types.get(binding, UNKNOWN) if isinstance(binding, str) else UNKNOWN
        scope.frame.define(
            target, type, is_new=scope.binding(target.value) is None or binding == target.value
        )
    if binding != target.value and target.value:
        scope.names.assign(target, binding)


def value_of(
    scope: Scope, binding: Binding | None, place: ast.Name, demand: Demand = NO_DEMAND
) -> Value:
    if isinstance(binding, str):
        return Value(binding, scope.types[binding], place)
    if isinstance(binding, Const):
        results = scope.fresh()
        return Value(
            results.names[0], constants.lower(scope, place, results, demand, binding)[0], place
        )
    if binding is None or isinstance(binding, Gone):
        raise Abandoned
    return weights.value_of(scope, binding, place)


def settle_all(scope: Scope, syntax: ast.Graph) -> None:
    """At the end of a body, the last value of each name that has had several gets that name."""
    names = scope.names
    groups = ast.declarations_of(syntax.locals), ast.declarations_of(syntax.outputs)
    declared = {each.name.value: each.name for group in groups for each in group}
    wanted = {
        target: _last_value(scope, target, declared[name])
        for name, target in names.assigned.items()
        if name in declared
    }
    free = _made_up(scope, producers(scope.graph)) - {each.name for each in wanted.values()}
    for name, target in names.assigned.items():
        found = names.bindings.get(name)
        if (
            isinstance(found, str)
            and found in free
            and name not in scope.types
            and not names.renames
        ):
            wanted[target] = Value(found, scope.types[found], target)
            free.remove(found)
    pairs = [
        (names.given.get(target.value, target.value), value) for target, value in wanted.items()
    ]
    settle(scope, pairs, 0, Results([], list(wanted)), None)
    scope.used += [name for name, _ in pairs]


def _made_up(scope: Scope, names: Iterable[str]) -> set[str]:
    """Those that the text does not use, which are free to change."""
    return {name for name in names if scope.text.find(name) is None}


def _last_value(scope: Scope, target: ast.Name, declaration: ast.Name) -> Value:
    found = scope.names.bindings.get(target.value)
    type = scope.declared.get(scope.names.given.get(target.value, target.value), UNKNOWN)
    try:
        if isinstance(found, Gone):
            raise found.problem(declaration)
        return value_of(scope, found, target, Demand(type.element))
    except Problem as problem:
        scope.unit.fail(problem)
    except NeedsCall:
        scope.unit.emitted.is_expanded = True
    return Value(scope.poisoned(), POISONED, target)


def settle(
    scope: Scope,
    wanted: Sequence[tuple[str, Value]],
    since: int,
    results: Results,
    call: Placed | None,
) -> None:
    """Gives values other names: in place if a node from `since` on makes them, else by a copy."""
    part = Graph()
    part.nodes = scope.graph.nodes[since:]
    made = {name for node in part.nodes for name in node.outputs}
    made = made if call else _made_up(scope, made)
    renamed: dict[str, str] = {}
    copies = []
    for at, (name, value) in enumerate(wanted):
        single, place = Results([name], results.targets[at : at + 1]), call or results.targets[at]
        if name and value.name in made and value.name not in renamed and name not in scope.types:
            renamed[value.name] = name
            node = nodes.node_of(scope, callees.standard_op("Identity"), [], single, place)
            define(scope, node, [scope.types.pop(value.name, POISONED)])
        elif name:
            copies.append((single, value, place))
    for node in part.nodes:
        node.outputs = [renamed.get(name, name) for name in node.outputs]
    replace_uses(part, renamed)
    for each in scope.graph.value_infos:
        each.name = renamed.get(each.name, each.name)
    scope.used += [name for node in part.nodes for name in reads(node)]
    for single, value, place in copies:
        source = value._replace(name=renamed.get(value.name, value.name))
        nodes.emit(scope, callees.standard_op("Identity"), [source], single, place)
