"""Turns the name that a call uses into the domain and the name of its node."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from onnxc.checker.callees import MODEL_DOMAIN, look_up
from onnxc.checker.context import Callee, Definition
from onnxc.checker.messages.operator_errors import name_place
from onnxc.diagnostics import Problem, quoted
from onnxc.diagnostics.spelling import misspelt
from onnxc.ir.graph import Attribute, Model, Op, canonical_domain
from onnxc.lower.state.bindings import Const
from onnxc.lower.state.context import Unit
from onnxc.lower.state.scope import Scope
from onnxc.operators import registry, table
from onnxc.support.records import NamedTuple
from onnxc.syntax import ast

if TYPE_CHECKING:
    from onnxc.lower.toplevel.functions import Function
    from onnxc.lower.toplevel.modules import Module


class Resolved(NamedTuple):
    """`is_lost` says that the name leads nowhere, and that this has been reported."""

    domain: str
    name: str
    overload: str | None = None
    callee: Callee = Callee()
    model: Model | None = None
    definition: tuple[ast.File, ast.Graph | ast.Extern] | None = None
    is_lost: bool = False

    def op(self, attributes: Sequence[Attribute] = ()) -> Op:
        if not (attributes or self.domain) and self.overload is None:
            return standard_op(self.name)
        return Op(self.name, attributes, self.domain, self.overload, states_domain=True)


@lru_cache(maxsize=1024)
def standard_op(name: str) -> Op:
    """One for all uses, so that the checker remembers it."""
    return Op(name, states_domain=True)


def resolve(unit: Unit, operator: ast.Operator) -> Resolved:
    """Defs and imports hide the names of operators and domains."""
    module, (domain, name) = unit.module, (operator.domain, operator.name)
    if not unit.infers:
        return Resolved(domain, name, operator.overload)
    if not domain and name in module.defs:
        return _def(unit, operator, module.defs[name])
    if (domain or name) in module.broken_imports:
        return Resolved(domain, name, is_lost=True)
    if not domain and name in module.models:
        return _in_domain(unit, MODEL_DOMAIN, name)._replace(model=module.models[name])
    if domain in module.libraries:
        return _in_library(unit, operator, module.libraries[domain])
    if name in module.defs and not canonical_domain(domain):
        domain = ""  # `ai.onnx.` only served to get past the def
    if operator.text == name and name in table.OPERATORS and module.is_alone:
        return standard(unit, name)
    return _in_domain(unit, domain, name, operator.overload)


def is_known(unit: Unit, domain: str, name: str) -> bool:
    """Whether a call of this name would mean something. It reports nothing."""
    module = unit.module
    imports = (each for each in module.items if isinstance(each, ast.Import))
    if domain and any(
        domain == (each.alias or each.target).value.partition(".")[0] for each in imports
    ):
        return True  # a const may be worked out before the imports are loaded
    own = (
        each
        for each in module.items
        if isinstance(each, (ast.Graph, ast.Extern)) and each is not module.main
    )
    names = (each.name.value if isinstance(each, ast.Graph) else each.operator.name for each in own)
    return bool(registry.versions_of(canonical_domain(domain), name)) or name in names


def named_by_const(scope: Scope, operator: ast.Operator) -> ast.Operator:
    """A const that is a string names the operator, unless one has the const's own name."""
    if operator.domain or not (scope.may_have_consts and scope.unit.infers):
        return operator
    is_const = (
        operator.name in scope.names.bindings or operator.name in scope.unit.module.consts.items
    )
    found = (
        scope.binding(operator.name)
        if is_const and not is_known(scope.unit, "", operator.name)
        else None
    )
    if not isinstance(found, Const):
        return operator
    if not isinstance(found.value, str):
        message = f"the const {quoted(operator.name)} names no operator, since it is not a string"
        raise Problem("unknown_operator", operator, message, help='give it a name, such as "Relu"')
    scope.mention(ast.Name(operator.start, operator.end, operator.text, operator.name))
    domain, _, name = found.value.rpartition(".")
    return operator._replace(domain=domain, name=name)


def standard(unit: Unit, name: str) -> Resolved:
    """One of ONNX's operators, even if a def has its name."""
    if name not in unit.caches.standard_operators:
        unit.caches.standard_operators[name] = _in_domain(unit, "", name)
    return unit.caches.standard_operators[name]


def _in_domain(unit: Unit, domain: str, name: str, overload: str | None = None) -> Resolved:
    key = canonical_domain(domain), name, overload or ""
    callee = look_up(unit, key)
    definition = unit.module.definition_of(key, callee.function) if unit.symbol_table else None
    return Resolved(domain, name, overload, callee, None, definition)


def _def(unit: Unit, operator: ast.Operator, function: Function) -> Resolved:
    if operator.overload is not None:
        message = f"the def {quoted(operator.name)} has no overloads"
        unit.fail(Problem("unknown_operator", operator, message))
    domain, name, _ = key = function.function.key
    unit.catalog.imported[key] = function
    unit.needs.imported_domains.add(domain)
    return _in_domain(unit, domain, name)


def _in_library(unit: Unit, operator: ast.Operator, library: Module) -> Resolved:
    if operator.name in library.defs:
        return _def(unit, operator, library.defs[operator.name])
    for domain, name in library.catalog.externs:
        if name == operator.name:
            return _in_domain(unit, domain, name)
    if not library.catalog.is_damaged:
        message = (
            f"{quoted(os.path.basename(library.source.name))} has no def {quoted(operator.name)}"
        )
        names = [*library.defs, *(name for _, name in library.catalog.externs)]
        unit.fail(misspelt("unknown_operator", name_place(operator), message, operator.name, names))
    return Resolved(operator.domain, operator.name, is_lost=True)


def is_method(scope: Scope, operator: ast.Operator) -> bool:
    """Whether what reads as a custom operator's domain is a value, as in `x.reshape(...)`."""
    is_like_one = operator.name[:1].islower() and operator.domain not in scope.unit.opsets.stated
    return is_like_one and bool(operator.domain and scope.binding(operator.domain))


def assumes_usual_types(function: Definition) -> bool:
    """Such a def is expanded at a call that gives it others."""
    is_sound_def = function.function.is_def and not function.is_broken
    return (
        is_sound_def
        and isinstance(function.unit, Unit)
        and function.unit.emitted.assumes_usual_types
    )
