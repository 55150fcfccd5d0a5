"""A function's body, checked again with the types and attributes of a call."""

from __future__ import annotations

import re
from collections.abc import Sequence

from onnxc.checker import graphs, places
from onnxc.checker.context import Definition, Session, Unit
from onnxc.checker.scope import Scope
from onnxc.diagnostics import Label, Problem
from onnxc.ir.graph import Attribute, Node, has_default
from onnxc.ir.types import ABSENT, POISONED, UNKNOWN, Type
from onnxc.operators.operation import Operation
from onnxc.source import Placed
from onnxc.support import limits
from onnxc.tensors.elements import BY_NUMBER, FLOAT, INT64

# What is said at a call, though found in the body. A body's other warnings are its author's affair.
CALLERS_WARNINGS = ("underflow", "out_of_range", "size_one")
_MOST_LABELS = 6
# Setting a call up takes about as long as checking this many nodes.
_NODES_FOR_A_CALL = 30
# A transform checks a model many times, so each of its checks gets a share of the limit.
_CHECKS_IN_A_TRANSFORM = 10


def check_call(
    scope: Scope,
    node: Node,
    function: Definition,
    given: Sequence[Attribute],
    operation: Operation,
    inputs: tuple[Type, ...],
) -> Sequence[Type]:
    """The outputs' types for these inputs; raises what goes wrong inside, placed on the call."""
    # A graph sees the values around the call, which the function's own scope lacks.
    arguments = {each.name: each._replace(value=None) if each.graphs else each for each in given}
    key = inputs, *operation.attributes.items()
    if key not in function.calls:
        function.calls[key] = _outcome(scope.unit.session, function, arguments, inputs)
    outputs, problem = function.calls[key]
    if problem:
        problem = placed_on_call(node.op.name, places.site(node).place, problem)
        if problem.code in ("type_mismatch", "integer_division"):
            problem.help = _of_a_literal(node, inputs) or problem.help
        if problem.is_error:
            raise problem
        if problem.code != "size_one" or not scope.parent:
            scope.unit.report(problem)
    return outputs[: len(node.outputs)]


def _of_a_literal(node: Node, inputs: Sequence[Type]) -> str | None:
    """A parameter with no type demands none of a literal, which is then int64 or float."""
    site = places.site(node)
    for place, type in zip(site.operands, inputs, strict=False):
        text = site.source.excerpt(place)
        if re.fullmatch(r"[\d\s.e()*/+-]*\d[\s.)]*", text) and type.element in (INT64, FLOAT):
            floats = (BY_NUMBER[each.element] for each in inputs if each.element not in (0, FLOAT))
            meant = next((each.name for each in floats if each.kind == "float"), "float")
            if meant != BY_NUMBER[type.element].name:
                return f"the argument {text} is {type}; write Cast <to = {meant}> ({text})"
    return None


def placed_on_call(name: str, place: Placed, inner: Problem) -> Problem:
    """What was found inside a function, for the caller to see."""
    reason = re.sub(r"^(this call of .+? fails|in this call of .+?): ", "", inner.message)
    opening = f"this call of {name} fails" if inner.is_error else f"in this call of {name}"
    labels = [Label(inner.place, "it fails here" if inner.is_error else "here", inner.source)]
    labels += [label._replace(source=label.source or inner.source) for label in inner.labels]
    return Problem(
        inner.code,
        place,
        f"{opening}: {reason}",
        help=inner.help,
        labels=labels[:_MOST_LABELS],
        severity=inner.severity,
        upgrade=inner.upgrade,
    )


def _outcome(
    session: Session,
    function: Definition,
    arguments: dict[str, Attribute],
    inputs: tuple[Type, ...],
) -> tuple[Sequence[Type], Problem | None]:
    """The outputs' types, and the first error, or else the first warning that the call causes."""
    body = function.function.body
    budget = limits.CHECKED_CALL_NODES // (
        1 if session.trusts_declarations else _CHECKS_IN_A_TRANSFORM
    )
    if session.checked_call_nodes > budget:
        function.doubles_cast_to.add(0)
        return [UNKNOWN] * len(body.outputs), None
    session.checked_call_nodes += len(body.all_nodes()) + _NODES_FOR_A_CALL
    defaults = {each.name: each for each in function.function.attributes if has_default(each)}
    unit = Unit(session, function.catalog, function, defaults | arguments)
    scope = Scope(unit, body)
    graphs.open_function(scope, inputs)
    graphs.check_nodes(scope)
    outputs = graphs.close_graph(scope)
    if errors := [problem for problem in unit.findings.problems if problem.is_error]:
        return [], errors[0]
    if all(type.is_known or type is ABSENT for type in inputs):
        function.doubles_cast_to |= unit.needs.doubles_cast_to
    known = (
        {(each.code, each.place) for each in function.unit.findings.problems}
        if function.unit
        else ()
    )
    caused = (each for each in unit.findings.problems if (each.code, each.place) not in known)
    warning = next((each for each in caused if each.code in CALLERS_WARNINGS), None)
    return [UNKNOWN if type in (ABSENT, POISONED) else type for _, type in outputs], warning
