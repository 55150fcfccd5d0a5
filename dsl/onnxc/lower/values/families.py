"""Families of inputs and outputs, such as `past.{range(30)}.{key, value}`.

A family is spelt out as plain declarations before its graph is lowered. Its name is bound to a
tree, so that it is indexed, counted and passed to a def as weights are.
"""

from __future__ import annotations

import math
from itertools import product
from typing import Any

from onnxc.diagnostics import Problem, quoted
from onnxc.lower.consteval import arithmetic, evaluation
from onnxc.lower.state.context import Abandoned
from onnxc.lower.state.scope import Scope, Value
from onnxc.source import Placed
from onnxc.support import limits
from onnxc.syntax import ast
from onnxc.syntax.parsing import foreign_syntax
from onnxc.syntax.strings import spell_name
from onnxc.tensors.trees import Imported, Tree


class FamilyTree(Tree):
    """Its leaves are values, and `key` is their name."""

    @property
    def title(self) -> str:
        return self.key


def spelt_out(scope: Scope, syntax: ast.Graph) -> tuple[ast.Graph, dict[ast.Name, FamilyTree]]:
    """The main graph with plain declarations alone, and the tree for each family's name."""
    roots, keys = dict[str, ast.Name](), list[str]()

    def plain(group: ast.Declarations | None) -> Any:
        items: list[Any] = []
        for each in ast.items_of(group):
            if isinstance(each, ast.Family):
                members = _members(scope, each)
                roots.setdefault(each.name.value, each.name)
                keys.extend(member.name.value for member in members)
                items += members
            else:
                items.append(each)
        return group and group._replace(items=items)

    syntax = syntax._replace(inputs=plain(syntax.inputs), outputs=plain(syntax.outputs))
    whole = FamilyTree.of(Imported("", "", None), keys)
    found = {name: whole.find(word) for word, name in roots.items()}
    return syntax, {name: tree for name, tree in found.items() if isinstance(tree, FamilyTree)}


def _members(scope: Scope, family: ast.Family) -> list[ast.Declaration]:
    try:
        levels = [_choices(scope, each) for each in family.levels]
        if math.prod(map(len, levels)) > limits.REPEATED_STATEMENTS:
            message = f"this family has more than {limits.REPEATED_STATEMENTS:,} members"
            raise Problem("limit", family, message)
    except (Problem, Abandoned) as problem:
        if isinstance(problem, Problem):
            scope.unit.fail(problem)
        scope.unit.findings.undefined_names.add(family.name.value)
        return []
    names = (".".join((family.name.value, *parts)) for parts in product(*levels))
    start, end = family.name.start, family.end
    return [
        ast.Declaration(
            family.start, end, family.type, ast.Name(start, end, spell_name(each), each)
        )
        for each in names
    ]


def _choices(scope: Scope, level: ast.Name | ast.Items[ast.Expression]) -> list[str]:
    """A lone word is itself. Anything else is worked out, and a list gives each of its items."""
    if isinstance(level, ast.Name):
        return [level.value]
    choices: list[str] = []
    for each in level.items:
        value = each.value if isinstance(each, ast.Name) else evaluation.evaluate(scope, each)
        for item in value if isinstance(value, list) else [value]:
            if type(item) not in (int, str):
                message = f"expected a whole number or a word, found {arithmetic.shown(item)}"
                raise Problem("bad_literal", each, message)
            choices.append(str(item))
    return choices


def value_of(scope: Scope, member: FamilyTree, place: Placed) -> Value:
    _require_one(member, place)
    main = scope.unit.compilation.main_names if scope.names.renames else scope.names
    assert main is not None
    name = main.bindings.get(member.key, member.key)
    if not isinstance(name, str) or name not in scope.types:
        raise Problem("used_before_definition", place, f"{quoted(member.key)} has no value yet")
    return Value(name, scope.types[name], place)


def _require_one(member: FamilyTree, place: Placed) -> None:
    if not member.is_tensor:
        first = member.in_order()[0].key.rpartition(".")[2]
        help = f"choose one, as with {quoted(f'[{first}]' if first.isdecimal() else f'.{first}')}"
        raise Problem(
            "type_mismatch",
            place,
            f"{quoted(member.key)} is a family of values, not one",
            help=help,
        )


def plain_target(scope: Scope, target: ast.Target | ast.MemberTarget) -> ast.Target:
    if isinstance(target, ast.Target):
        return target
    if not isinstance(scope.binding(target.name.value), FamilyTree):
        help = foreign_syntax.without_assigning(target.name.text)
        message = f"a part of {quoted(target.name.value)} cannot be assigned"
        raise Problem("syntax", target, message, help=help)
    if scope.parent or scope.names.renames:
        help = "assign a name here, and give that to the member in the main graph"
        raise Problem(
            "syntax",
            target,
            "a family's member cannot be assigned in a subgraph or a def",
            help=help,
        )
    member = evaluation.tree_of(scope, target.path)
    if not isinstance(member, FamilyTree):
        raise Problem("syntax", target, "a part of a tensor cannot be assigned")
    _require_one(member, target)
    name = ast.Name(target.start, target.end, spell_name(member.key), member.key)
    return ast.Target(target.start, target.end, None, name)
