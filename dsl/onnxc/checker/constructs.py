"""What a piece of syntax demands of its operands, beyond what the node that it lowers to does.

In a def, only a call tells the types, so these are checked with the node and not as it is lowered.
"""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.checker.messages import division_errors, operand_errors
from onnxc.checker.scope import Scope
from onnxc.diagnostics import Problem, shorten
from onnxc.ir.graph import Attribute, Node
from onnxc.ir.origins import Site
from onnxc.ir.types import Type, differ
from onnxc.syntax import ast
from onnxc.tensors import nested, rounding
from onnxc.tensors.elements import BY_NUMBER, INT64, Element


def check(scope: Scope, node: Node, site: Site, inputs: Sequence[Type]) -> None:
    _CHECKS[site.construct](scope, node, site, inputs)


def _division(scope: Scope, node: Node, site: Site, inputs: Sequence[Type]) -> None:
    kinds = {BY_NUMBER[each.element].kind for each in inputs if each.element in BY_NUMBER}
    if kinds & {"int", "uint"} and kinds <= {"int", "uint", "undefined"}:
        div = "ai.onnx.Div" if "Div" in scope.unit.catalog.def_names.get("", ()) else "Div"
        known = inputs[0] if inputs[0].is_known else inputs[1]
        scope.unit.fail(division_errors.of_integers(site, known, div))


def _item(scope: Scope, node: Node, site: Site, inputs: Sequence[Type]) -> None:
    """A slice of a shape often has a length that is not known, and yet is 1."""
    type, shape = inputs[0], inputs[0].shape or ()
    is_wrong = any(differ(dim, 1) for dim in shape)
    if not is_wrong and all(dim == 1 or (dim is None and type.element == INT64) for dim in shape):
        return
    item = shorten(site.source.one_line(site.place))
    message = f"a list in brackets holds single values, but {item} is {type}"
    help = "give tensors as separate operands, as in `Concat <axis = 0> (a, b)`"
    if is_wrong:
        raise Problem("shape_mismatch", site.place, message, help=help)
    scope.unit.report(Problem("size_one", site.place, message, help=help, severity="warning"))


def _condition(scope: Scope, node: Node, site: Site, inputs: Sequence[Type]) -> None:
    """A loop's, which is made a scalar."""
    if any(isinstance(dim, str) for dim in inputs[0].shape or ()):
        text = shorten(site.source.one_line(site.place))
        message = f"a condition must be a single value, but {text} is {inputs[0]}"
        help = f"to go on while any element is true, write ReduceMax({text})"
        scope.unit.report(Problem("size_one", site.place, message, help=help, severity="warning"))


def _literal(scope: Scope, node: Node, site: Site, inputs: Sequence[Type]) -> None:
    """A literal in a function follows its neighbour's type, which must be able to hold it."""
    element, arguments = _target(node, inputs), scope.unit.arguments
    if not (element and site.literal) or arguments is None:
        return
    if isinstance(site.literal, ast.Reference):
        if BY_NUMBER[inputs[0].element].kind == "float":
            operand_errors.refuse_float(site.literal, element.number)
        leaves = _numbers_of(arguments.get(site.literal.name.value), site.literal)
    else:
        try:
            nested.read(site.literal, element.number)
        except Problem as problem:
            peer = operand_errors.shown(node, len(inputs) - 1)
            raise operand_errors.following(problem, peer, inputs[-1]) from None
        leaves = nested.flatten(site.literal)[1]
    if lost := rounding.first_lost(element, leaves):
        scope.unit.report(lost)


def _cast(scope: Scope, node: Node, site: Site, inputs: Sequence[Type]) -> None:
    element = _target(node, inputs)
    leaves = nested.flatten(site.literal)[1] if site.literal else ()
    find = rounding.first_wrapped if element and "int" in element.kind else rounding.first_lost
    if element and (lost := find(element, leaves)):
        scope.unit.report(lost)


def _target(node: Node, inputs: Sequence[Type]) -> Element | None:
    number = node.op.get("to") or (inputs[-1].element if len(inputs) == 2 else 0)
    return BY_NUMBER.get(number) if number else None


def _numbers_of(attribute: Attribute | None, place: ast.Reference) -> list[nested.Leaf]:
    value = attribute and attribute.value
    numbers = value if isinstance(value, tuple) else [] if value is None else [value]
    return [ast.Number(place.start, place.end, f"{each:.7g}") for each in numbers]


_CHECKS = {
    "/": _division,
    "item": _item,
    "condition": _condition,
    "literal": _literal,
    "cast": _cast,
}
