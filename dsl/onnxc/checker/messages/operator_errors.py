"""The wording of mistakes with operators."""

from __future__ import annotations

import re

from onnxc.checker.context import Unit
from onnxc.checker.messages import foreign_names
from onnxc.diagnostics import NOWHERE, Fix, Label, Problem, listed, quoted
from onnxc.diagnostics.spelling import nearest
from onnxc.operators import registry
from onnxc.operators.signature import UNBOUNDED, Signature
from onnxc.source import Placed, Span
from onnxc.syntax import ast
from onnxc.syntax.strings import spell_name, spell_string

_SUCCESSORS = {
    "Upsample": "Resize",
    "Scatter": "ScatterElements",
    "GroupNormalization": "it at opset 21 or later",
    **dict.fromkeys(("TreeEnsembleClassifier", "TreeEnsembleRegressor"), "TreeEnsemble"),
}
STDLIB_MODULES = ("nn", "math", "losses", "vision", "extensions")


def must_be_known(unit: Unit, domain: str, name: str) -> bool:
    """Any operator of someone else's domain is taken on trust."""
    if domain in registry.ONNX_DOMAINS or domain in unit.catalog.function_domains:
        return True
    if domain in registry.RUNTIME_DOMAINS:  # builds of onnxruntime differ in what they have
        return nearest(name, registry.names_in(domain)) is not None
    return domain in STDLIB_MODULES and domain not in unit.opsets.stated


def name_place(operator: ast.Operator) -> Placed:
    is_plain = operator.text.endswith(operator.name)
    return Span(operator.end - len(operator.name), operator.end) if is_plain else operator


def unknown_operator(unit: Unit, operator: ast.Operator, opset: int) -> Problem:
    domain, name, catalog = registry.canonical_domain(operator.domain), operator.name, unit.catalog
    if versions := registry.versions_of(domain, name):
        return _needs_opset(unit, operator, versions[0], opset)
    where = f"in the domain {quoted(domain)}" if domain else f"in opset {opset}"
    problem = Problem("unknown_operator", operator, f"there is no operator {quoted(name)} {where}")
    overloads = [key[2] for key in catalog.functions if key[:2] == (domain, name)]
    if domain in STDLIB_MODULES and domain not in catalog.function_domains:
        unit.findings.unimported.add(operator.text)
        problem.message = f"the library {quoted(domain)} is not imported"
        problem.help = f"add `import {domain}` after the header"
    elif overloads:
        problem.message = f"the function {quoted(name)} has no such overload"
        problem.help = (
            f"use {listed((quoted(f'{name}:{each}'.rstrip(':')) for each in overloads), 'or')}"
        )
    elif unit.session.may_suggest():
        _suggest(unit, operator, problem)
    return problem


def _suggest(unit: Unit, operator: ast.Operator, problem: Problem) -> None:
    domain, name, catalog = registry.canonical_domain(operator.domain), operator.name, unit.catalog
    own = [key[1] for key in [*catalog.functions, *catalog.externs] if key[0] == domain]
    own += [] if domain else [*catalog.def_names.get("", ()), *catalog.models]
    homes = [key[0] for key in [*catalog.functions, *catalog.externs] if key[1] == name]
    homes += [prefix for prefix, names in catalog.def_names.items() if name in names]
    meant = nearest(name, own + registry.names_in(domain))
    if not meant or meant.lower() != name.lower():
        homes += registry.domains_with(name)
    if homes:
        whole = f"{homes[0]}.{spell_name(name)}".removeprefix(".")
        problem.help, problem.fix = f"did you mean {quoted(whole)}?", Fix(operator, whole)
        if homes[0] not in catalog.def_names and unit.opsets.lacks(homes[0]):
            problem.help += f" Then add {spell_string(homes[0])} to opset_import"
            problem.fix = None
    elif not domain and name in foreign_names.REDUCTIONS:
        each = "" if name == "prod" else f" {meant} works element by element, on several tensors"
        problem.help = f"did you mean {quoted(foreign_names.REDUCTIONS[name])}?{each}"
        problem.fix = Fix(name_place(operator), foreign_names.REDUCTIONS[name])
    elif (
        not domain
        and (meant or "").lower() != name.lower()
        and (advice := foreign_names.for_operator(name))
    ):
        problem.help = advice
    elif meant:
        problem.help = f"did you mean {quoted(meant)}?"
        # `MAX` may mean the reduction, so a change of case alone is not always sure.
        is_sure = meant.lower() == name.lower() and meant == foreign_names.operator_for(
            name, [meant]
        )
        problem.fix = Fix(name_place(operator), spell_name(meant), is_sure)
    elif name and name in catalog.def_names:
        problem.help = (
            f"{quoted(name)} is a library; call one of its functions, as {name}.Name(...)"
        )
    elif domain in catalog.function_domains:
        problem.help = "this file defines the domain; declare a custom operator in it with `extern`"
    else:
        problem.help = "a custom operator is written with its domain, as in my.domain.Op(...)"


def _needs_opset(unit: Unit, operator: ast.Operator, needed: int, opset: int) -> Problem:
    domain = registry.canonical_domain(operator.domain)
    stated = unit.opsets.places.get(domain) if unit.opsets.source is unit.source else None
    header = f'add a header: <opset_import: ["{domain}" : {needed}]>'
    return Problem(
        "needs_opset",
        operator,
        f"{operator.name} needs opset {needed}, but this is opset {opset}",
        help=f"raise the import to {needed}" if domain in unit.opsets.stated else header,
        fix=Fix(stated, str(needed)) if isinstance(stated, ast.Number) else None,
        labels=unit.opsets.labels(domain),
    )


def doubtful_domain(unit: Unit, domain: str, name: str) -> Problem | None:
    """A warning for a custom operator that looks like a slip for a known one."""
    if domain in unit.opsets.stated or domain in registry.RUNTIME_DOMAINS:
        return None
    known = [*registry.ONNX_DOMAINS, *registry.RUNTIME_DOMAINS, "ai.onnx", *unit.catalog.def_names]
    known += [each for each, _ in unit.catalog.externs] + sorted(unit.catalog.function_domains)
    if domain in foreign_names.MODULES or re.fullmatch(r"opset\d+", domain):
        meant = foreign_names.operator_for(name, registry.names_in(""))
        help = f"write {meant}, with no prefix" if meant else foreign_names.for_operator(name)
    elif (home := nearest(domain, known)) and _has(unit, registry.canonical_domain(home), name):
        help = f"did you mean {quoted(f'{home}.{name}')}?"
    else:
        return None
    message = f"{quoted(domain)} is taken for a domain of custom operators, which nothing checks"
    return Problem("unknown_operator", NOWHERE, message, help=help, severity="warning")


def _has(unit: Unit, domain: str, name: str) -> bool:
    catalog = unit.catalog
    is_own = (domain, name) in catalog.externs or (domain, name, "") in catalog.functions
    return is_own or name in catalog.def_names.get(domain, ()) or name in registry.names_in(domain)


def discouraged(unit: Unit, signature: Signature, opset: int) -> Problem | None:
    """A warning for an operator that onnx's checker refuses, though a runtime may run it."""

    def warning(code: str, message: str, help: str | None) -> Problem:
        return Problem(code, NOWHERE, message, help=help, severity="warning")

    name, domain = signature.name, signature.domain
    if signature.is_deprecated:
        help = f"use {_SUCCESSORS[name]}" if name in _SUCCESSORS else None
        return warning("deprecated", f"{name} is deprecated since opset {signature.since}", help)
    if signature.origin == "onnxruntime" and not domain:
        later = registry.versions_of(domain, name)
        help = f"ONNX has it from opset {later[0]}" if later else "other runtimes will not know it"
        return warning("runtime_operator", f"at opset {opset}, only onnxruntime has {name}", help)
    model_opset = unit.session.opsets.stated.get(domain, opset)
    in_model = registry.find(domain, name, model_opset) if model_opset != opset else signature
    if in_model is None or in_model.since != signature.since:
        message = (
            f"{name} differs between this function's opset {opset} and the model's {model_opset}"
        )
        return warning("opset_conflict", message, "import the same opset in both")
    return None


def default_domain(name: str, is_hidden: bool) -> Problem:
    """For a call of a function that has no domain."""
    message = (
        f"this calls ONNX's {name}, and not the function of that name"
        if is_hidden
        else f"onnxruntime cannot call {quoted(name)}, a function in the default domain"
    )
    help = 'make it a `def`, or give it `domain: "local"` in its header and call it by that'
    return Problem("default_domain", NOWHERE, message, help=help, severity="warning")


def wrong_count(signature: Signature, what: str, count: int, place: Placed, opset: int) -> Problem:
    """`what` is "input" or "output"."""
    is_input = what == "input"
    low, high = signature.input_counts if is_input else signature.output_counts
    span = f"{low} or more" if high == UNBOUNDED else f"{low} to {high}" if low < high else str(low)
    verb, plural = "takes" if is_input else "gives", "" if low == high == 1 else "s"
    given = f"{count} {'is' if count == 1 else 'are'} {'given' if is_input else 'named'}"
    parameters = signature.inputs if is_input else signature.outputs
    marks = {"single": "", "optional": "?" if low < high else "", "variadic": "..."}
    names = listed(each.name + marks[each.option] for each in parameters)
    help = f"its {what}s are {names}" if len(parameters) > 1 else None
    if is_input and count > high and signature.origin == "onnx":
        help = _later_input(signature, count, opset) or help
    return Problem(
        f"{what}_count",
        place,
        f"{signature.name} {verb} {span} {what}{plural}, but {given}",
        help=help,
    )


def _later_input(signature: Signature, count: int, opset: int) -> str | None:
    for version in registry.versions_of(signature.domain, signature.name):
        later = registry.find(signature.domain, signature.name, version)
        if later and version > opset and count <= len(later.inputs):
            name = later.inputs[count - 1].name
            now = f"; at opset {opset} it is an attribute" if name in signature.attributes else ""
            return f"{quoted(name)} is an input from opset {version}{now}"
    return None


def recursion(operator: ast.Operator, cycle: list[tuple[str, Label]], is_def: bool) -> Problem:
    path = " -> ".join([*(name for name, _ in cycle), operator.name])
    help, fix = "ONNX has no recursion; use Loop or Scan", None
    if (
        is_def
        and len(cycle) == 1
        and not operator.domain
        and registry.versions_of("", operator.name)
    ):
        own = f"ai.onnx.{operator.name}"
        help, fix = (
            f"the def hides the operator of its name; call that as {own}",
            Fix(operator, own),
        )
    return Problem(
        "recursion",
        operator,
        f"{quoted(operator.name)} calls itself: {path}",
        help=help,
        fix=fix,
        labels=[label for _, label in cycle[:4]],
    )
