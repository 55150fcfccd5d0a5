"""Fast path: a statement with the form of an earlier one gets copies of that one's nodes.

A form is the text without the names of its values, together with their types. Generated text
repeats a few forms many times. Each copy is checked as any other node is.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from onnxc.checker.nodes import check_node
from onnxc.ir.fresh_names import FreshNames
from onnxc.ir.graph import Node, Op
from onnxc.ir.origins import Moved, Site
from onnxc.lower.state.scope import Scope
from onnxc.support.records import NamedTuple
from onnxc.syntax import ast
from onnxc.tensors.elements import BY_NAME

# The words that cannot be an operator's or an attribute's name.
_split = re.compile(r"(?<![\w.])([A-Za-z_]\w*+)(?!\s*+[(=<.])").split
_words = re.compile(r"[A-Za-z_]\w*+").findall
_LONGEST = 400


class Form(NamedTuple):
    """Each step is a node's operator, its operands and its result, as indices into a list of names:
    the statement's values, then its target, then the fresh names in the order of their making."""

    statement: ast.Assign
    steps: list[tuple[Op, list[int], int]]
    sites: list[Site]


def lower(
    scope: Scope, statement: ast.Assign, in_full: Callable[[Scope, ast.Assign], None]
) -> None:
    """A form is noted when it is met the second time, so that other statements cost little more."""
    forms, (key, names) = scope.unit.caches.forms, _key(scope, statement)
    if isinstance(form := forms.get(key), Form):
        return _copy(scope, statement, form, names)
    before = _progress(scope) if form else None
    in_full(scope, statement)
    if before:
        forms[key] = _noted(scope, statement, names, before) or False
    elif key:
        forms.setdefault(key, True)


def _key(scope: Scope, statement: ast.Assign) -> tuple[tuple[object, ...], list[str]]:
    """With the values and the target. Empty unless each name means just what it says."""
    _, _, label, targets, value, annotation = statement
    unit, names, types = scope.unit, scope.names, scope.types
    target = targets[0] if len(targets) == 1 else None
    if not isinstance(target, ast.Target) or target.type or label or annotation or not unit.infers:
        return (), []
    if unit.function or unit.symbol_table or names.in_block or names.renames or names.bindings:
        return (), []
    name, text = target.name.value, unit.source.text[value.start : value.end]
    is_new = name not in types and name not in scope.declared and name not in names.body.varying
    if not is_new or name == "_" or len(text) > _LONGEST or '"' in text or "{" in text:
        return (), []
    parts: list[Any] = _split(text)
    values = list(dict.fromkeys([word for word in parts[1::2] if word in types]))
    # Each value must be left out at every place, as in `x.T @ x`, and must be no type at any.
    if not types.keys().isdisjoint(_words(" ".join(parts[::2]))) or BY_NAME.keys() & values:
        return (), []
    parts[1::2] = [values.index(word) if word in types else word for word in parts[1::2]]
    return (unit.module, *parts, *map(types.get, values)), [*values, name]


def _progress(scope: Scope) -> tuple[object, int, int]:
    """All that a copy could not repeat; then the counts of nodes and of fresh names."""
    unit, graph = scope.unit, scope.graph
    effects = (
        unit.snapshot(),
        len(graph.initializers),
        len(scope.names.bindings),
        {**unit.emitted.sizes},
    )
    return effects, len(graph.nodes), unit.fresh_names.made


def _noted(
    scope: Scope, statement: ast.Assign, names: list[str], before: tuple[object, int, int]
) -> Form | None:
    """None if it did more than add plain nodes, each of which has one of its fresh names."""
    effects, _, made = _progress(scope)
    nodes, stem = scope.graph.nodes[before[1] :], names[-1][: FreshNames.longest_stem]
    fresh = [name for node in nodes for name in node.outputs if name != names[-1]]
    if effects != before[0] or not len(fresh) == made - before[2] == len(nodes) - 1:
        return None
    # A number with more digits is later.
    slots = {name: at for at, name in enumerate(names + sorted(fresh, key=lambda n: (len(n), n)))}
    sites = [node.origin for node in nodes if isinstance(node.origin, Site)]
    if (
        len(sites) < len(nodes)
        or any(each.construct for each in sites)
        or any(name.rpartition("__")[0] != stem for name in fresh)
        or any(len(node.outputs) != 1 or not slots.keys() >= {*node.inputs} for node in nodes)
    ):
        return None
    steps = [(n.op, [slots[name] for name in n.inputs], slots[n.outputs[0]]) for n in nodes]
    return Form(statement, steps, sites)


def _copy(scope: Scope, statement: ast.Assign, form: Form, names: list[str]) -> None:
    new, stem = scope.unit.fresh_names.new, names[-1]
    names += [new(stem) for _ in form.steps[1:]]
    moved, name_at = Moved(form.sites, form.statement, statement), names.__getitem__
    for index, (op, operands, result) in enumerate(form.steps):
        node = Node(op, list(map(name_at, operands)), [names[result]], (moved, index))
        scope.graph.nodes.append(node)
        check_node(scope, node)
