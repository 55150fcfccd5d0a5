"""What is checked of a function apart from its nodes."""

from __future__ import annotations

from collections.abc import Callable

from onnxc.checker import places
from onnxc.checker.context import Catalog, Definition, Unit
from onnxc.diagnostics import NOWHERE, Label, Problem, quoted
from onnxc.ir.graph import Function, has_default
from onnxc.operators.signature import AttributeSpec, Parameter, Signature
from onnxc.source import Placed
from onnxc.syntax import ast


def _syntax(function: Function) -> ast.Graph | None:
    return function.body.origin.graph if function.body.origin else None


def name_of(function: Function) -> ast.Name:
    syntax = _syntax(function)
    return syntax.name if syntax else places.name_at(NOWHERE, function.key[1])


def defined_twice(name: str, place: Placed, first: Placed) -> Problem:
    labels = [Label(first, "also defined here")]
    return Problem("duplicate", place, f"{quoted(name)} is defined twice", labels=labels)


def register(catalog: Catalog, definition: Definition, report: Callable[[Problem], object]) -> bool:
    """False if the catalog has such a function already."""
    function = definition.function
    if not function.is_def:
        catalog.function_domains.add(function.key[0])
    first = catalog.functions.setdefault(function.key, definition)
    if first is not definition:
        report(defined_twice(function.key[1], name_of(function), name_of(first.function)))
    return first is definition


def check_attributes(unit: Unit, definition: Definition) -> None:
    """Holds each default to the kind that the body has been found to use."""
    function, kinds, seen = definition.function, definition.attribute_kinds, set()

    def report(index: int, code: str, message: str) -> None:
        syntax = _syntax(function)
        place = ast.items_of(syntax.attributes)[index] if syntax else NOWHERE
        unit.report(Problem(code, place, message))

    for index, attribute in enumerate(function.attributes):
        name, kind = attribute.name, attribute.kind
        if name in seen:
            report(index, "duplicate", f"the attribute {quoted(name)} is declared twice")
        seen.add(name)
        if has_default(attribute) and kind:
            if kinds[name] not in ("", kind):
                message = f"{quoted(name)} is used as {kinds[name]}, but its default is {kind}"
                report(index, "bad_attribute", message)
            kinds[name] = kind


def signature_of(definition: Definition) -> Signature:
    """A call of an ONNX function may leave out any input or attribute, and later outputs."""
    function = definition.function
    inputs, outputs = (
        [Parameter(each.name, option="optional") for each in group]
        for group in (function.body.inputs, function.body.outputs)
    )
    specs = {name: AttributeSpec(kind) for name, kind in definition.attribute_kinds.items()}
    counts = (0, len(inputs)), (min(1, len(outputs)), len(outputs))
    return Signature(*function.key[:2], inputs, outputs, specs, *counts, "function")
