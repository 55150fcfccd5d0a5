"""Finds what an operator's name stands for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from onnxc.diagnostics import Problem, quoted
from onnxc.lower import functions, operator_errors
from onnxc.lower.options import ImportedModel
from onnxc.operators import registry
from onnxc.operators.signature import Signature
from onnxc.records import NamedTuple
from onnxc.syntax import ast
from onnxc.wire.encode import NODE

if TYPE_CHECKING:
    from onnxc.lower.context import Unit
    from onnxc.lower.modules import Function, Module


class Callee(NamedTuple):
    """`domain` and `name` are the node's. `is_broken` says that a mistake has been reported."""

    domain: str
    name: str
    overload: str | None = None
    signature: Signature | None = None
    opset: int = 1
    function: Function | None = None
    model: ImportedModel | None = None
    is_broken: bool = False

    def encode(self, attributes: bytes) -> bytes:
        overload = b"" if self.overload is None else NODE.text("overload", self.overload)
        return (
            NODE.text("op_type", self.name)
            + attributes
            + NODE.text("domain", self.domain)
            + overload
        )


def resolve(unit: Unit, operator: ast.Operator) -> Callee:
    callee = Callee(operator.domain, operator.name, operator.overload)
    if unit.infers:
        callee = _named_by_module(unit, operator, callee) or in_domain(unit, operator, callee)
        if operator.overload:
            unit.use_feature("overload")
        if notes := unit.notes:
            notes.callees[operator.start] = callee
    return callee


def _named_by_module(unit: Unit, operator: ast.Operator, callee: Callee) -> Callee | None:
    """Defs and imports, whose names hide those of operators and domains."""
    module, alias = unit.module, operator.domain or operator.name
    if not operator.domain and operator.name in module.defs:
        return _function(unit, operator, module.defs[operator.name])
    if alias in module.broken_imports:
        return callee._replace(is_broken=True)
    if not operator.domain and alias in module.models:
        model, signature = module.models[alias]
        return callee._replace(signature=signature, model=model)
    if operator.domain in module.libraries:
        return _in_library(unit, operator, module.libraries[operator.domain])
    return None


def _in_library(unit: Unit, operator: ast.Operator, library: Module) -> Callee:
    if operator.name in library.defs:
        return _function(unit, operator, library.defs[operator.name])
    for (domain, name), signature in library.externs.items():
        if name == operator.name:
            return _extern(unit, Callee(domain, name), signature)
    if not library.is_damaged:
        unit.fail(operator_errors.not_in_library(operator, library))
    return Callee(operator.domain, operator.name, is_broken=True)


def in_domain(unit: Unit, operator: ast.Operator, callee: Callee) -> Callee:
    module, domain = unit.module, registry.canonical_domain(operator.domain)
    if (domain, operator.name) in module.externs:
        return _extern(unit, callee, module.externs[domain, operator.name])
    if not domain and operator.name in module.defs:
        callee = callee._replace(domain="")  # `ai.onnx.` only served to get past the def
    opset = unit.opsets.version_of(domain)
    signature = registry.find(domain, operator.name, opset)
    function = module.functions.get((domain, operator.name, operator.overload or ""))
    if not signature and not function and operator_errors.must_be_known(unit, operator):
        if not module.is_damaged and operator.text not in unit.missing_names:
            unit.report(operator_errors.unknown_operator(unit, operator, opset))
        return callee._replace(is_broken=True)
    _import_domain(unit, operator, domain, opset)
    if function and not (signature and signature.origin == "onnx"):
        return _function(unit, operator, function)._replace(domain=callee.domain)
    if signature and (warning := operator_errors.discouraged(unit, operator, signature, opset)):
        unit.report(warning)
    return callee._replace(signature=signature, opset=opset)


def _import_domain(unit: Unit, operator: ast.Operator, domain: str, opset: int) -> None:
    is_library = unit.source is not unit.compilation.source
    if unit.opsets.lacks(domain) and domain not in unit.domains and not is_library:
        unit.report(unit.opsets.missing_import(domain, operator))
    unit.domains[domain] = opset


def _extern(unit: Unit, callee: Callee, signature: Signature | None) -> Callee:
    domain = registry.canonical_domain(callee.domain)
    unit.domains[domain] = opset = unit.opsets.version_of(domain)
    return callee._replace(signature=signature, opset=opset, is_broken=signature is None)


def _function(unit: Unit, operator: ast.Operator, function: Function) -> Callee:
    callee = Callee(function.domain, operator.name, operator.overload)
    if function.graph.is_def and operator.overload is not None:
        unit.fail(
            Problem(
                "unknown_operator", operator, f"the def {quoted(operator.name)} has no overloads"
            )
        )
    if problem := functions.define_for_call(unit, function, operator):
        unit.fail(problem)
        return callee._replace(is_broken=True)
    unit.callees[function] = None
    unit.domains[function.domain] = unit.opsets.version_of(function.domain)
    return callee._replace(
        signature=function.signature, function=function, is_broken=function.is_broken
    )
