"""The signatures that functions, externs and imported models are called by."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from onnxc.checker.context import Definition
from onnxc.checker.functions import signature_of
from onnxc.codec.types import meaning_of
from onnxc.diagnostics import Problem, quoted
from onnxc.ir.graph import Declared, Model
from onnxc.ir.types import constraint_of
from onnxc.lower.consteval import substitution
from onnxc.lower.state.context import Abandoned, NeedsCall
from onnxc.lower.state.scope import Scope
from onnxc.lower.values import attribute_values, written_types
from onnxc.operators.signature import AttributeSpec, Parameter, Signature, counts_of
from onnxc.syntax import ast
from onnxc.tensors import values
from onnxc.tensors.elements import BY_NAME
from onnxc.tensors.literals import is_integer

_OPTIONS = {None: "single", "?": "optional", "...": "variadic"}


def declared_kind(scope: Scope, attribute: ast.Attribute) -> str:
    """The kind that a declaration states or its default shows; "" if the body may decide."""
    try:
        stated = attribute_values.stated_kind(attribute)
    except Problem as problem:
        if attribute.value is None:  # else lowering the default finds it
            scope.unit.fail(problem)
        return ""
    function, value = scope.unit.function, attribute.value
    if stated or value is None or (function and not function.function.is_def):
        return stated
    with suppress(Problem, Abandoned, NeedsCall):  # lowering the default finds these
        value = value if isinstance(value, ast.Reference) else substitution.value(scope, value)
    if not values.is_list(value):
        return _kind_shown_by([value])
    kind = _kind_shown_by(values.items(value))
    return kind and f"{kind}s"


def _kind_shown_by(items: Sequence[values.Item]) -> str:
    first = items[0] if items else None
    if isinstance(first, ast.Number):
        numbers = (each for each in items if isinstance(each, ast.Number))
        return "int" if all(is_integer(each.text) for each in numbers) else "float"
    if ast.word_of(first) in (*BY_NAME, *values.TRUTH_WORDS):
        return "int"
    return {ast.String: "string", ast.Tensor: "tensor"}.get(type(first), "")


def _specs(given: Sequence[ast.Attribute], kinds: dict[str, str]) -> dict[str, AttributeSpec]:
    return {
        each.name.value: AttributeSpec(kinds[each.name.value], not (each.value or each.marker))
        for each in given
    }


def of_function(scope: Scope, definition: Definition, syntax: ast.Graph) -> Signature | None:
    unit, parts = scope.unit, (*ast.items_of(syntax.inputs), *syntax.outputs.items)
    if any(isinstance(each, ast.Broken) for each in parts):
        return None
    signature, declared = signature_of(definition), ast.declarations_of(syntax.inputs)
    if syntax.is_def:
        inputs = (
            signature.inputs
            if unit.findings.error_count
            else [parameter(scope, each, {}) for each in declared]
        )
        signature = signature._replace(
            inputs=inputs,
            attributes=_specs(ast.items_of(syntax.attributes), definition.attribute_kinds),
            input_counts=counts_of(inputs),
            output_counts=(len(signature.outputs),) * 2,
            origin="def",
        )
    for each in declared:
        if each.marker == "...":
            unit.fail(Problem("syntax", each, "only an extern can take any number of inputs"))
    return signature


def of_extern(scope: Scope, extern: ast.Extern) -> Signature | None:
    """None if a mistake in it has been reported."""
    unit, given = scope.unit, ast.items_of(extern.attributes)
    if any(isinstance(each, ast.Broken) for each in (*extern.inputs.items, *extern.outputs.items)):
        return None
    try:
        allowed = {
            field.name.value: _allowed(field)
            for field in (extern.annotation.items if extern.annotation else ())
        }
        inputs, outputs = (
            _parameters(scope, group, allowed) for group in (extern.inputs, extern.outputs)
        )
        kinds = {each.name.value: attribute_values.lower(scope, each, "").kind for each in given}
    except Problem as problem:
        unit.fail(problem)
        return None
    except Abandoned:
        return None
    operator, counts = extern.operator, (counts_of(inputs), counts_of(outputs))
    return Signature(
        operator.domain,
        operator.name,
        inputs,
        outputs,
        _specs(given, kinds),
        *counts,
        "extern",
    )


def _allowed(field: ast.Field) -> frozenset[str]:
    """The types that `@{T: [float, double]}` allows for a variable."""
    if not field.name.value[0].isupper():
        message = f"{quoted(field.name.value)} is not a type variable, which starts with a capital"
        raise Problem("bad_type", field.name, message)
    allowed = []
    for item in values.items(field.value):
        if not isinstance(item, ast.Type):
            raise values.expected("a type", item)
        allowed.append(constraint_of(written_types.written_type(item)) or "")
    return frozenset(allowed)


def _parameters(
    scope: Scope, group: ast.Declarations, allowed: dict[str, frozenset[str]]
) -> list[Parameter]:
    declared = ast.declarations_of(group)
    for each in declared:
        if each.data or (each.marker == "..." and each is not declared[-1]):
            raise Problem(
                "syntax", each, "a parameter takes no data, and only the last may have `...`"
            )
    return [parameter(scope, each, allowed) for each in declared]


def parameter(
    scope: Scope, declaration: ast.Declaration, allowed: dict[str, frozenset[str]]
) -> Parameter:
    try:
        type = substitution.written_type(scope, declaration.type)
    except (NeedsCall, Abandoned):  # a size that an attribute gives is held at each call
        type = None
    variable = written_types.type_variable(type)
    pattern = meaning_of(written_types.pattern(type))
    return Parameter(
        declaration.name.value,
        variable,
        allowed.get(variable),
        _OPTIONS[declaration.marker],
        pattern,
    )


def of_model(name: str, model: Model) -> Signature:
    def parameters(group: Sequence[Declared], option: str) -> list[Parameter]:
        return [Parameter(each.name, option=option, pattern=each.type) for each in group]

    graph = model.graph
    inputs, outputs = parameters(graph.inputs, "single"), parameters(graph.outputs, "optional")
    counts = counts_of(inputs), (len(outputs), len(outputs))
    return Signature("", name, inputs, outputs, {}, *counts, "model")
