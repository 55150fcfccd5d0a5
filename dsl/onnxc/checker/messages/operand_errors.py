"""The wording of mistakes with a node's inputs, in the user's own names and expressions."""

from __future__ import annotations

import re
from collections.abc import Sequence

from onnxc.checker import places
from onnxc.checker.messages.name_errors import defined_at
from onnxc.checker.scope import Scope
from onnxc.diagnostics import Fix, Label, Problem, quoted, shorten
from onnxc.ir.graph import Node
from onnxc.ir.origins import Site, expression_site
from onnxc.ir.types import Type
from onnxc.operators.operation import OPERAND_PATTERN, Mismatch, operand_name
from onnxc.source import Span
from onnxc.syntax import ast
from onnxc.tensors.elements import BOOL, BY_NUMBER

_MOST_LABELS = 4
_SYMBOLS = {
    **{"Add": "+", "Sub": "-", "Neg": "-", "Mul": "*", "Div": "/", "MatMul": "@", "Pow": "**"},
    **{"Equal": "==", "Less": "<", "LessOrEqual": "<=", "Greater": ">", "GreaterOrEqual": ">="},
}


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

    message, advice = _as_written(node, mismatch.message, mismatch.help)
    message = re.sub(OPERAND_PATTERN, spelt, message)
    wrong = list(mentioned.values())
    fix = _bool_as_number(node, inputs, wrong, mismatch) or _scalar_as_list(
        node, inputs, wrong, mismatch
    )
    if fix:
        advice = (
            f"a bool is no number; write {fix.replacement}"
            if mismatch.code == "type_mismatch"
            else f"write {fix.replacement}"
        )
    if advice and advice.startswith("convert one"):
        advice = _conversion(scope, node, inputs, list(mentioned.values())) or advice
    help = advice and re.sub(OPERAND_PATTERN, spelt, advice)
    labels = [
        Label(place, f"{shorten(name)} is {inputs[index]}")
        for name, index in list(mentioned.items())[:_MOST_LABELS]
        if isinstance(places.operand(node, index), ast.Name) and (place := defined_at(scope, name))
    ]
    return Problem(
        mismatch.code, places.site(node).place, message, help=help, labels=labels, fix=fix
    )


def _as_written(node: Node, message: str, help: str | None) -> tuple[str, str | None]:
    """With the user's own words in the place of an operator that only the compiler chose."""
    words = words_for(node)
    if words is None:
        return message, help
    message = re.sub(r" as its input `\w+`", "", message)
    message = re.sub(rf"^{node.op.name}\b", lambda _: words, message)
    return message, help and re.sub(r"^`\w+` may be", "it may be", help)


def words_for(node: Node) -> str | None:
    """The text that gave a node whose operator the user did not name."""
    site = expression_site(node.origin)
    if site is None or site.call or _is_spelt_by_symbol(site, node.op.name):
        return None
    return quoted(site.source.one_line(site.place))


def _is_spelt_by_symbol(site: Site, operator: str) -> bool:
    """As Add is by `+`."""
    operands = site.operands
    if not 1 <= len(operands) <= 2:
        return False
    start = operands[0].end if operands[1:] else site.place.start
    return site.source.text[start : operands[-1].start].strip("() \n") == _SYMBOLS.get(operator)


def _bool_as_number(
    node: Node, inputs: Sequence[Type], wrong: list[int], mismatch: Mismatch
) -> Fix | None:
    if mismatch.code != "type_mismatch" or len(wrong) != 1 or inputs[wrong[0]].element != BOOL:
        return None
    allowed = (mismatch.help or "").replace(",", " ").split()
    peers = (BY_NUMBER[each.element].name for each in inputs if each.element in BY_NUMBER)
    element = next((each for each in (*peers, "int64", "float") if each in allowed), None)
    bools = [places.operand(node, at) for at, each in enumerate(inputs) if each.element == BOOL]
    # Both sides of `a + b` need the cast, but a literal follows its neighbour.
    is_pair = len(bools) == len(inputs) == 2 and not isinstance(bools[1], ast.Number)
    first, last = bools if is_pair else [places.operand(node, wrong[0])] * 2
    source, place = places.site(node).source, Span(first.start, last.end)
    casts = [f"Cast <to = {element}> ({source.excerpt(each)})" for each in (first, last)]
    text = source.text[first.end : last.start].join(casts) if is_pair else casts[0]
    return Fix(place, text) if element and 0 < place.end - place.start < 80 else None


def _scalar_as_list(
    node: Node, inputs: Sequence[Type], wrong: list[int], mismatch: Mismatch
) -> Fix | None:
    """For `ReduceSum(x, 1)` and its kin. To Split, NumPy's one number is a count of parts."""
    is_vector = (
        re.search("of rank 1,|one-dimensional", mismatch.message) and node.op.name != "Split"
    )
    if not (is_vector and wrong and places.site(node).call) or inputs[wrong[-1]].shape != ():
        return None
    place = places.operand(node, wrong[-1])
    return Fix(place, f"[{places.site(node).source.excerpt(place)}]")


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
        example = f"[0.0], or {element}[0] {{}} for an empty one" if inputs[whole].shape else "0.0"
        advice = f"start it as a {element}, such as {example}"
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
        if problem.message.endswith(("`true`", "`false`")):
            problem.help = "a bool is no number; write 1 or 0"
        elif type.element == BOOL:
            problem.help = f"to compute with a bool, write Cast <to = float> ({peer})"
            problem.fix = None
        elif problem.code == "bad_literal" and BY_NUMBER[type.element].kind in ("int", "uint"):
            # Without its point, the literal would divide or overflow as an integer does.
            problem.help, problem.fix = f"to work in floats, write Cast <to = float> ({peer})", None
        problem.help = f"{reason}; {problem.help}" if problem.help else reason
    return problem
