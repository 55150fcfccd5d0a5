"""Finds what an operator stands for, and whether it may be used here."""

from __future__ import annotations

from onnxc.checker import places
from onnxc.checker.context import Callee, Definition, Session, Unit
from onnxc.checker.messages import operator_errors
from onnxc.diagnostics import NOWHERE, Label, Problem
from onnxc.ir.graph import FunctionKey, Node
from onnxc.ir.types import POISONED
from onnxc.operators import registry
from onnxc.support import limits
from onnxc.syntax import ast

# The domain of a node that stands for a whole imported model, until that is inlined.
MODEL_DOMAIN = "\0model"


def look_up(unit: Unit, key: FunctionKey) -> Callee:
    """Notes what the model then needs, and reports nothing."""
    catalog, (domain, name, _) = unit.catalog, key
    if domain == MODEL_DOMAIN and name in catalog.models:
        return Callee(catalog.models[name])
    opset = unit.opsets.version_of(domain)
    if (domain, name) in catalog.externs:
        unit.needs.domains[domain], signature = opset, catalog.externs[domain, name]
        return Callee(signature, opset, is_broken=signature is None)
    signature = registry.find(domain, name, opset)
    function = catalog.imported.get(key) or catalog.functions.get(key)
    is_unknown = not (signature or function) and operator_errors.must_be_known(unit, domain, name)
    if not is_unknown:
        unit.needs.domains[domain] = opset
    if function and not (signature and signature.origin == "onnx"):
        return _function(unit, function, opset)
    return Callee(signature, opset, is_broken=is_unknown)


def _function(caller: Unit, function: Definition, opset: int) -> Callee:
    stack = caller.session.open_functions
    if function not in stack and len(stack) < limits.CALL_DEPTH:
        define(caller.session, function)
    if _is_out_of_reach(stack, function):
        return Callee(None, opset, function, is_broken=True)
    caller.needs.callees[function] = None
    return Callee(function.signature, opset, function, function.is_broken)


def _is_out_of_reach(stack: list[Definition], function: Definition) -> bool:
    is_too_deep = len(stack) + function.depth > limits.CALL_DEPTH and not function.is_broken
    return function in stack or is_too_deep


def define(session: Session, function: Definition) -> None:
    """Checks a function alone, unless that has been done."""
    if function.unit is None:
        session.open_functions.append(function)
        unit = function.unit = function.build(session)
        session.open_functions.pop()
        function.depth = 1 + max((callee.depth for callee in unit.needs.callees), default=0)
        function.is_broken = unit.findings.error_count > 0 or unit.findings.is_damaged
        function.is_broken |= any(each.is_broken for each in unit.needs.callees)
        is_library = unit.source is not session.source
        session.problems += [
            each for each in unit.findings.problems if each.is_error or not is_library
        ]


def admit(unit: Unit, node: Node) -> Callee:
    """As `look_up`, and reports what is wrong with using the operator."""
    domain, name, _ = key = node.op.key
    callee = look_up(unit, key)
    signature, function = callee.signature, callee.function
    if (domain, name) in unit.catalog.externs or (signature and signature.origin == "model"):
        return callee
    if callee.is_broken and not function:
        operator = places.call(node).operator
        if unit.catalog.is_damaged or operator.text in unit.findings.unimported:
            return callee
        if unit.report(operator_errors.unknown_operator(unit, operator, callee.opset)) is POISONED:
            return callee
        unit.needs.domains[domain] = callee.opset
        return Callee(None, callee.opset)
    if (
        unit.opsets.lacks(domain)
        and domain not in unit.needs.imported_domains
        and _is_held_to_imports(unit)
    ):
        unit.needs.imported_domains.add(domain)
        unit.report(unit.opsets.missing_import(domain, places.call(node).operator))
    if function and callee.is_broken and _is_out_of_reach(unit.session.open_functions, function):
        unit.fail(_unreachable(unit.session.open_functions, function, places.call(node).operator))
    elif (
        signature
        and not function
        and (advice := operator_errors.discouraged(unit, signature, callee.opset))
    ) or (
        not (signature or function)
        and (advice := operator_errors.doubtful_domain(unit, domain, name))
    ):
        unit.report(advice.at(places.call(node).operator))
    elif not domain and key in unit.catalog.functions and unit.arguments is None:
        problem = operator_errors.default_domain(name, is_hidden=function is None)
        unit.report(problem.at(places.call(node).operator))
    return callee


def _is_held_to_imports(unit: Unit) -> bool:
    return unit.source is unit.session.source and unit.arguments is None


def _unreachable(stack: list[Definition], function: Definition, operator: ast.Operator) -> Problem:
    if function not in stack:
        return Problem("limit", operator, f"calls are nested more than {limits.CALL_DEPTH} deep")

    def step(each: Definition) -> tuple[str, Label]:
        text = each.function.body.origin
        place = text.graph.name if text and text.graph else NOWHERE
        return each.function.key[1], Label(place, "defined here", each.catalog.source)

    cycle = list(map(step, stack[stack.index(function) :]))
    return operator_errors.recursion(operator, cycle, function.function.is_def)
