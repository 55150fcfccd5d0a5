"""The wording of mistakes with a node's inputs, in the user's own names and expressions."""

from __future__ import annotations

import re
from collections.abc import Sequence

from onnxc.checker import places
from onnxc.checker.messages.name_errors import defined_at
from onnxc.checker.scope import Scope
from onnxc.diagnostics import Label, Problem, quoted, shorten
from onnxc.ir.graph import Node
from onnxc.ir.types import Type
from onnxc.operators.operation import OPERAND_PATTERN, Mismatch, operand_name
from onnxc.syntax import ast
from onnxc.tensors.elements import BY_NUMBER

_MOST_LABELS = 4


def shown(node: Node, index: int) -> str:
    place = places.operand(node, index)
    if isinstance(place, ast.Name):
        return shorten(place.value)
    return shorten(places.site(node).source.one_line(place))


def placed(scope: Scope, node: Node, inputs: Sequence[Type], mismatch: Mismatch) -> Problem:
    mentioned: dict[str, int] = {}

    def spelt(found: re.Match[str]) -> str:
        index = int(found[1])
        if index >= len(inputs):  # the marker was part of some name
            return found[0]
        name = shown(node, mentioned.setdefault(node.inputs[index], index))
        return f"{name}: {shorten(str(inputs[index]), 120)}" if found[2] == "t" else name

    message = re.sub(OPERAND_PATTERN, spelt, mismatch.message)
    advice = mismatch.help
    if advice and advice.startswith("convert one"):
        advice = _conversion(scope, node, inputs, list(mentioned.values())) or advice
    help = advice and re.sub(OPERAND_PATTERN, spelt, advice)
    labels = [
        Label(place, f"{shorten(name)} is {inputs[index]}")
        for name, index in list(mentioned.items())[:_MOST_LABELS]
        if isinstance(places.operand(node, index), ast.Name) and (place := defined_at(scope, name))
    ]
    return Problem(mismatch.code, places.site(node).place, message, help=help, labels=labels)


def _conversion(scope: Scope, node: Node, inputs: Sequence[Type], indices: list[int]) -> str | None:
    """Of an integer and a float, it is the integer that can be converted without loss."""
    by_kind = {
        BY_NUMBER[inputs[at].element].kind == "float": at
        for at in indices
        if inputs[at].element in BY_NUMBER
    }
    if len(by_kind) != 2:
        return None
    whole, element = by_kind[False], BY_NUMBER[inputs[by_kind[True]].element].name
    carried = (
        each.name for outer in scope.chain() if outer.loop_depth for each in outer.graph.inputs[2:]
    )
    if node.inputs[whole] in carried:
        advice = f"start it as a {element}, such as 0.0"
        return f"{operand_name(whole)} has the type that it starts the loop with; {advice}"
    return f"convert one: Cast <to = {element}> ({operand_name(whole)})"


def refuse_float(given: ast.Reference, element: int) -> None:
    """For an attribute that is a float, as an operand of some element type."""
    if BY_NUMBER[element].kind != "float":
        name = quoted(f"@{given.name.value}")
        message = f"{name} is a float, but {BY_NUMBER[element].name} is needed here"
        raise Problem("type_mismatch", given, message)


def following(problem: Problem, peer: str, type: Type) -> Problem:
    """Says why a literal has the type that it does not fit."""
    if problem.code in ("bad_literal", "out_of_range"):
        reason = f"the literal takes the element type of {peer}: {type}"
        if problem.code == "bad_literal" and BY_NUMBER[type.element].kind in ("int", "uint"):
            # Without its point, the literal would divide or overflow as an integer does.
            problem.help, problem.fix = f"to work in floats, write Cast <to = float> ({peer})", None
        problem.help = f"{reason}; {problem.help}" if problem.help else reason
    return problem
