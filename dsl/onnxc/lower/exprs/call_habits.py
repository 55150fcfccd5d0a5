"""Calls that are written as NumPy's or PyTorch's are, and what to write instead.

They are looked for before the operands are lowered, since each would else be blamed on those.
"""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.checker.messages import foreign_names
from onnxc.diagnostics import Fix, Problem, counted, quoted, shorten
from onnxc.ir.types import POISONED, differ
from onnxc.lower.consteval import evaluation
from onnxc.lower.exprs import literals
from onnxc.lower.state.context import Abandoned
from onnxc.lower.state.scope import Scope
from onnxc.operators import choices
from onnxc.operators.signature import UNBOUNDED, Signature
from onnxc.syntax import ast
from onnxc.tensors.elements import BY_NAME, ELEMENT_ATTRIBUTES, INT64

_ELEMENTWISE = ("Sum", "Mean", "Max", "Min")


def refuse(
    scope: Scope, call: ast.Call, arguments: Sequence[ast.Expression], signature: Signature
) -> None:
    """Raises `Abandoned`, unless the call has no such mistake or the user waives it."""
    problem = _list_of_tensors(scope, call, arguments, signature) or _attribute_as_operand(
        scope, call, arguments, signature
    )
    if problem and scope.unit.report(problem) is POISONED:
        raise Abandoned


def warn_of_no_reduction(
    scope: Scope, call: ast.Call, arguments: Sequence[ast.Expression], is_nested: bool
) -> None:
    """`x - Mean(x)` and `Sum(x, [1])`. Exporters write the whole statement `y = Sum(x)`."""
    name, count = call.operator.text, len(arguments)
    if name not in _ELEMENTWISE or not scope.unit.session.gives_warnings:
        return
    has_axes = count == 2 and name in ("Sum", "Mean") and evaluation.is_static(scope, arguments[1])
    if has_axes and literals.natural_element(scope, arguments[1:]) == INT64:
        message = f"{name} takes this for a value, and not for an axis"
    elif count == 1 and is_nested:
        message = f"{name} of one tensor is that tensor"
    else:
        return
    help = foreign_names.to_reduce(name)
    scope.unit.report(Problem("no_reduction", call, message, help=help, severity="warning"))


def _list_of_tensors(
    scope: Scope, call: ast.Call, arguments: Sequence[ast.Expression], signature: Signature
) -> Problem | None:
    """`Concat([a, b])`. A list of single values is a vector, and so one operand."""
    listed, rest = next(iter(arguments), None), list(arguments[1:])
    if (
        signature.input_counts[1] != UNBOUNDED
        or len(signature.inputs) != 1
        or not isinstance(listed, ast.Array)
    ):
        return None
    names = (scope.binding(each.value) for each in listed.items if isinstance(each, ast.Name))
    shapes = [scope.types[each].shape for each in names if isinstance(each, str)]
    if not any(differ(size, 1) for shape in shapes for size in shape or ()):
        return None
    settings = _settings(scope, call)
    if "axis" in signature.attributes and "axis" not in settings:
        is_axis = len(rest) == 1 and evaluation.is_static(scope, rest[0])
        settings["axis"] = _as_attribute(scope, rest.pop()) if is_axis else "0"
    message = f"{signature.name} takes its tensors one by one, not in a list"
    return _rewritten(
        "shape_mismatch", scope, call, listed, message, settings, [*listed.items, *rest]
    )


def _attribute_as_operand(
    scope: Scope, call: ast.Call, arguments: Sequence[ast.Expression], signature: Signature
) -> Problem | None:
    """`Softmax(x, 1)`, `Cast(x, float16)` or `Einsum("ij->i", x)`."""
    for at, argument in enumerate(arguments):
        is_word = isinstance(argument, ast.Name) and scope.binding(argument.value) is None
        is_extra = at >= signature.input_counts[1] and evaluation.is_static(scope, argument)
        if not (is_word or is_extra) or not (meant := _attribute_for(scope, argument, signature)):
            continue
        settings = _settings(scope, call)
        if meant in settings:
            continue
        is_type = isinstance(argument, ast.Name) and meant in ELEMENT_ATTRIBUTES
        settings[meant] = argument.value if is_type else _as_attribute(scope, argument)  # type: ignore[union-attr]
        message = f"{quoted(meant)} is an attribute of {signature.name}, and so needs its name"
        if is_extra:
            message += f"; it takes {counted(signature.input_counts[1], 'input')}"
        others = [*arguments[:at], *arguments[at + 1 :]]
        code = "input_count" if is_extra else "undefined_name"
        return _rewritten(code, scope, call, argument, message, settings, others)
    return None


def _attribute_for(scope: Scope, argument: ast.Expression, signature: Signature) -> str | None:
    """The one that an operand evidently stands for."""
    specs = signature.attributes
    if isinstance(argument, ast.Name) and not evaluation.is_static(scope, argument):
        if argument.value in BY_NAME:
            return next((name for name in specs if name in ELEMENT_ATTRIBUTES), None)
        opset = scope.unit.opsets.version_of(signature.domain)
        fitting = [
            name
            for name, spec in specs.items()
            if spec.kind == "string" and argument.text.endswith('"')
            if argument.value in choices.choices_for(signature, name, opset) or name == "equation"
        ]
    else:
        kind = {int: "int", list: "ints"}.get(type(evaluation.evaluate(scope, argument)), "float")
        fitting = [name for name, spec in specs.items() if spec.kind == kind]
        fitting = ["axis"] if "axis" in fitting else fitting
    return fitting[0] if len(fitting) == 1 else None


def _settings(scope: Scope, call: ast.Call) -> dict[str, str]:
    excerpt = scope.unit.source.excerpt
    return {
        each.name.text: excerpt(each.value) for each in ast.items_of(call.attributes) if each.value
    }


def _as_attribute(scope: Scope, argument: ast.Expression) -> str:
    text = scope.unit.source.excerpt(argument)
    return text if isinstance(argument, (ast.Number, ast.Name, ast.Array)) else f"({text})"


def _rewritten(
    code: str,
    scope: Scope,
    call: ast.Call,
    place: ast.Expression,
    message: str,
    settings: dict[str, str],
    operands: Sequence[ast.Expression],
) -> Problem:
    attributes = ", ".join(f"{name} = {text}" for name, text in settings.items())
    given = ", ".join(scope.unit.source.excerpt(each) or '""' for each in operands)
    text = f"{call.operator.text}{f' <{attributes}> ' if attributes else ''}({given})"
    return Problem(code, place, message, help=f"write {shorten(text, 200)}", fix=Fix(call, text))
