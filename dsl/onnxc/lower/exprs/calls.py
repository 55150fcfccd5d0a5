"""A call of an operator, a function, a def or an imported model."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.checker.messages import foreign_names
from onnxc.diagnostics import Problem, quoted
from onnxc.diagnostics.spelling import misspelt
from onnxc.ir.types import Type
from onnxc.lower.consteval import evaluation
from onnxc.lower.exprs import call_habits, casts, expansion, expressions, imported_models
from onnxc.lower.exprs.literals import Demand
from onnxc.lower.state import callees, nodes
from onnxc.lower.state.scope import Results, Scope
from onnxc.lower.values import attributes
from onnxc.operators import registry
from onnxc.operators.signature import Signature
from onnxc.syntax import ast
from onnxc.tensors.elements import BY_NUMBER, INT32, INT64


def lower(scope: Scope, call: ast.Call, results: Results, demand: Demand) -> Sequence[Type]:
    unit = scope.unit
    if (operator := callees.named_by_const(scope, call.operator)) is not call.operator:
        call = call._replace(operator=operator)
    resolved = callees.resolve(unit, operator)
    if unit.symbol_table:
        unit.symbol_table.call(call, resolved)
    signature, function = resolved.callee.signature, resolved.callee.function
    if signature is None and function is None and call.operator.domain:
        _refuse_method(scope, call)
    call, arguments = _positional(scope, call, signature)
    arguments = _without_none(scope, arguments)
    if signature and not function:
        call_habits.refuse(scope, call, arguments, signature)
        call_habits.warn_of_no_reduction(scope, call, arguments, is_nested=not results.targets)
    if function and function.function.is_def and signature:
        has_tree = any(
            (tree := evaluation.tree_of(scope, each)) and tree.children for each in arguments
        )
        if function.is_expanded or has_tree:
            return expansion.lower(scope, resolved, call, arguments, results)
    errors_before = unit.findings.error_count
    op = resolved.op(attributes.lower_all(scope, resolved, call))
    is_sound = unit.findings.error_count == errors_before
    if is_sound and not function and casts.applies(scope, op, arguments):
        return casts.lower(scope, op, arguments, results, call)
    if resolved.callee.is_broken and any(evaluation.tree_of(scope, each) for each in arguments):
        arguments = [each for each in arguments if not evaluation.tree_of(scope, each)]
    operands = expressions.operands_of(scope, signature, arguments, demand)
    if function and is_sound and callees.assumes_usual_types(function):
        if any(_is_unusual(each.type) for each in operands):
            return expansion.lower(scope, resolved, call, operands, results)
        unit.emitted.assumes_usual_types |= not all(each.type.is_known for each in operands)
    node = nodes.node_of(scope, op, operands, results, call)
    if resolved.model:
        return imported_models.inline(scope, resolved.model, node, call, is_sound)
    return nodes.add(scope, node, is_sound, resolved.is_lost)


def _without_none(scope: Scope, arguments: list[ast.Expression]) -> list[ast.Expression]:
    """`None` leaves an operand out."""
    kept = []
    for at, each in enumerate(arguments):
        if isinstance(each, ast.Name) and evaluation.is_none(scope, each):
            scope.mention(each)
            arguments[at] = ast.Name(each.start, each.end, '""', "")
        else:
            kept.append(at)
    return arguments[: max(kept, default=-1) + 1]


def _is_unusual(type: Type) -> bool:
    """Indexing and `**` need other nodes for these than for a value of unknown type."""
    if type.kind != "tensor":
        return type.kind == "seq"
    return BY_NUMBER[type.element].kind in ("int", "uint") and type.element not in (INT32, INT64)


def _refuse_method(scope: Scope, call: ast.Call) -> None:
    operator = call.operator
    if scope.unit.infers and callees.is_method(scope, operator):
        meant = foreign_names.operator_for(operator.name, registry.names_in(""))
        if meant:
            message = f"{quoted(operator.domain)} is a value, and values have no methods"
            raise Problem(
                "unknown_operator", operator, message, help=f"write {meant}({operator.domain}, ...)"
            )


def _positional(
    scope: Scope, call: ast.Call, signature: Signature | None
) -> tuple[ast.Call, list[ast.Expression]]:
    """Moves each named operand to its input's position, or among the attributes."""
    items = call.arguments.items
    given = [each for each in items if not isinstance(each, ast.NamedOperand)]
    if len(given) == len(items):
        return call, given
    scope.unit.require_types()
    inputs = [each.name for each in signature.inputs] if signature else []
    slots, settings = dict(enumerate(given)), list(ast.items_of(call.attributes))
    if list(items[: len(given)]) != given:
        raise Problem(
            "syntax", given[-1], "an operand with no name cannot follow one that has a name"
        )
    for each in items[len(given) :]:
        assert isinstance(each, ast.NamedOperand)
        name = each.name.value
        if name in inputs:
            if slots.setdefault(inputs.index(name), each.value) is not each.value:
                raise Problem("duplicate", each, f"the input {quoted(name)} is given twice")
        elif signature and name not in signature.attributes:
            message = f"{signature.name} has no input or attribute {quoted(name)}"
            known = [*inputs, *signature.attributes]
            problem = misspelt("unknown_attribute", each.name, message, name, known)
            if advice := foreign_names.for_keyword(signature.name, name, known):
                problem.help, problem.fix = advice, None
            raise problem
        else:
            settings.append(
                ast.Attribute(*each[:2], each.name, None, None, None, _as_value(each.value))
            )
    omitted = ast.Name(call.end - 1, call.end - 1, '""', "")
    arguments = [slots.get(at, omitted) for at in range(max(slots, default=-1) + 1)]
    listed = call.arguments._replace(items=arguments)
    return call._replace(attributes=ast.Items(*call[:2], settings), arguments=listed), arguments


def _as_value(expression: ast.Expression) -> ast.Value:
    """What the same text would be after `=` among attributes."""
    start, end = expression.start, expression.end
    if isinstance(expression, ast.Name):
        is_quoted = expression.text.endswith('"')
        return (
            ast.String._make(expression)
            if is_quoted
            else ast.TensorType(start, end, expression.text, None)
        )
    if isinstance(expression, ast.Array):
        return ast.ListValue(start, end, list(map(_as_value, expression.items)))
    if isinstance(expression, (ast.Number, ast.Reference, ast.Tensor)):
        return expression
    return ast.Parenthesized(start, end, expression)
