"""The wording of mistakes with the names of values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from onnxc.checker import places
from onnxc.checker.messages import foreign_names
from onnxc.checker.scope import Scope
from onnxc.diagnostics import Fix, Label, Problem, quoted, shorten
from onnxc.diagnostics.spelling import nearest
from onnxc.ir.graph import Node
from onnxc.ir.origins import GraphText
from onnxc.ir.types import Type, merged
from onnxc.source import Placed
from onnxc.syntax import ast
from onnxc.syntax.strings import spell_name


def defined_at(scope: Scope, name: str) -> ast.Name | None:
    """The innermost definition of a value that is in scope."""
    found = [entry[1] for each in scope.chain() if (entry := each.text.find(name))]
    return found[0] if found else None


def undefined(scope: Scope, name: ast.Name, visible: Iterable[str]) -> Problem:
    shown = quoted(name.value)
    if later := defined_at(scope, name.value):
        is_own = later.start < name.start
        help = "a node cannot use its own output" if is_own else "move its node above this one"
        message = f"{shown} is used before it is defined"
        labels = [Label(later, "defined here" if is_own else "defined here, further down")]
        return Problem("used_before_definition", name, message, help=help, labels=labels)
    problem = Problem("undefined_name", name, f"{shown} is not defined")
    function = scope.unit.function
    if (declaration := scope.text.declaration_of(name.value)) and not _is_output(scope, name):
        problem.labels.append(Label(declaration, "this gives its type, but no value"))
        problem.help = "give it data with `= {...}`, or make it an input"
    elif function and name.value in function.attribute_kinds:
        problem.fix = Fix(name, f"@{name.text}", is_safe=True)
        problem.help = f"an attribute is written `@{shorten(name.text)}`"
    elif scope.unit.session.may_suggest():
        _suggest(scope, name, problem, visible)
    return problem


def _is_output(scope: Scope, name: ast.Name) -> bool:
    return name.value in scope.graph.output_names


def _suggest(scope: Scope, name: ast.Name, problem: Problem, visible: Iterable[str]) -> None:
    for subgraph in _subgraphs(scope.text.graph):
        if found := GraphText.of(scope.text.source, subgraph).find(name.value):
            problem.labels.append(Label(found[1], "this one is visible only inside its subgraph"))
            problem.help = "make it an output of the subgraph, and use the node's output"
            return
    if word := foreign_names.WORDS.get(name.text):
        problem.help, problem.fix = f"write `{word}`", Fix(name, word, is_safe=True)
    elif name.value in foreign_names.NAMES:
        problem.help = foreign_names.NAMES[name.value]
    elif meant := nearest(name.value, _written(scope, visible)):
        problem.help = f"did you mean {quoted(meant)}?"
        problem.fix = Fix(name, spell_name(meant))
    elif name.text.startswith('"') and "/" not in name.value:
        problem.help = (
            f"an operand in quotes is a value's name; a string is `string {{{shorten(name.text)}}}`"
        )
    elif scope.unit.function:
        problem.help = "a function sees only its own parameters and values"


def _written(scope: Scope, names: Iterable[str]) -> Iterator[str]:
    """Without the compiler's own names for the parts of an expression."""
    return (name for name in names if "__" not in name or defined_at(scope, name))


def _subgraphs(graph: ast.Graph | None) -> Iterator[ast.Graph]:
    if graph:
        for statement in graph.body.items:
            if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Call):
                values = (each.value for each in ast.items_of(statement.value.attributes))
                yield from (value for value in values if isinstance(value, ast.Graph))


def redefined(scope: Scope, name: ast.Name) -> Problem:
    found = (each.text.find(name.value) for each in scope.chain())
    earlier = [entry[1] for entry in found if entry and entry[1].start < name.start]
    return Problem(
        "redefinition",
        name,
        f"{quoted(name.value)} is already defined",
        help="a value is assigned once, also across subgraphs; choose a new name",
        labels=[Label(place, "first defined here") for place in earlier[:1]],
    )


def never_assigned(scope: Scope, name: ast.Name) -> Problem:
    shown = quoted(name.value)
    if name.value in scope.types:
        outer = defined_at(scope, name.value)
        return Problem(
            "outer_output",
            name,
            f"the output {shown} belongs to an outer graph, and a subgraph must give its own",
            help=f"copy it with `result = Identity({shorten(name.text)})`, and give `result`",
            labels=[Label(outer, "defined out here")] if outer else [],
        )
    problem = Problem("undefined_output", name, f"the output {shown} is never assigned")
    problem.help = f"add a node that computes it: `{shorten(name.text)} = ...`"
    if scope.unit.session.may_suggest():
        spare = sorted(_written(scope, scope.own_types().keys() - {"", *scope.used}))
        # After another mistake, the one spare value may be spare because of that.
        is_only_one = len(spare) == 1 and not scope.unit.findings.error_count
        meant = nearest(name.value, spare) or (spare[0] if is_only_one else "")
        if (found := scope.text.find(meant)) and found[0] == "value":
            problem.help = f"did you mean to assign it in place of {quoted(meant)}?"
            problem.labels.append(Label(found[1], "this is never used"))
            problem.fix = Fix(found[1], name.text)
    return problem


def contradiction(name: str, type: Type, declared: Type, node: Placed, place: Placed) -> Problem:
    is_shape = merged(declared.without_shape(), type) is not None
    written = getattr(place, "type", None)
    return Problem(
        "shape_mismatch" if is_shape else "type_mismatch",
        node,
        f"{shorten(name)} is {type}, but is declared as {declared}",
        help="change the declared type, or the node" if written else None,
        fix=Fix(written, str(type).replace(",", ", ")) if written and type.is_known else None,
        labels=[Label(written, f"declared as {declared} here")] if written else [],
    )


def narrower(name: str, type: Type, declared: Type, node: Placed, place: Placed) -> Problem:
    problem = contradiction(name, type, declared, node, place)
    problem.code, problem.severity = "narrow_declaration", "warning"
    problem.message += ", which holds only for some inputs"
    problem.help = "declare the wider type, or fix the size of the input"
    return problem


def vague_interface(place: Placed, name: ast.Name, role: str, type: Type) -> Problem:
    """For an input or output of the main graph that has no type, or no rank."""
    shown = quoted(name.value)
    if type.is_known:
        message = f"the {role} {shown} has no known rank, which onnx's checker refuses"
        help = "give it a shape, with `?` for each size that is not known; a scalar has no brackets"
        return Problem("unknown_rank", place, message, help=help)
    message = f"the input {shown} has no type"
    if role == "output":
        message = f"the type of the output {shown} cannot be inferred"
    help = f"write one before it, as in `float[N] {name.text}`"
    return Problem("missing_type", place, message, help=help)


def unused(kind: str, name: ast.Name) -> Problem:
    return Problem(
        "unused",
        name,
        f"the {kind} {quoted(name.value)} is never used",
        help="remove it, or start its name with `_`",
        severity="warning",
    )


def duplicate_label(scope: Scope, node: Node) -> Problem:
    site = places.site(node)
    label = site.label or places.name_at(site.place, node.name or "")
    first = scope.text.label(label.value)
    return Problem(
        "duplicate",
        label,
        f"two nodes are labelled {quoted(label.value)}",
        help="onnxruntime refuses a graph in which labels repeat",
        labels=[Label(first, "first used here")] if first else [],
    )
