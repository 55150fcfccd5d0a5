"""A function's body, checked again with the types and attributes of a call."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc import limits
from onnxc.checker import graphs, places
from onnxc.checker.context import Definition, Session, Unit
from onnxc.checker.scope import Scope
from onnxc.diagnostics import Label, Problem
from onnxc.ir.graph import Attribute, Node, has_default
from onnxc.ir.types import ABSENT, POISONED, UNKNOWN, Type
from onnxc.operators.operation import Operation
from onnxc.source import Placed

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
    outcome = function.calls[key]
    if not isinstance(outcome, Problem):
        return outcome[: len(node.outputs)]
    raise failed_call(node.op.name, places.site(node).place, outcome)


def failed_call(name: str, place: Placed, outcome: Problem) -> Problem:
    """What went wrong inside a function, placed on its call."""
    reason = outcome.message.split(" fails: ")[-1]
    labels = [Label(outcome.place, "it fails here", outcome.source)]
    labels += [label._replace(source=label.source or outcome.source) for label in outcome.labels]
    message = f"this call of {name} fails: {reason}"
    return Problem(outcome.code, place, message, help=outcome.help, labels=labels[:_MOST_LABELS])


def _outcome(
    session: Session,
    function: Definition,
    arguments: dict[str, Attribute],
    inputs: tuple[Type, ...],
) -> Sequence[Type] | Problem:
    body = function.function.body
    budget = limits.CHECKED_CALL_NODES // (1 if session.trusts_claims else _CHECKS_IN_A_TRANSFORM)
    if session.checked_call_nodes > budget:
        function.doubles_cast_to.add(0)
        return [UNKNOWN] * len(body.outputs)
    session.checked_call_nodes += len(body.all_nodes()) + _NODES_FOR_A_CALL
    defaults = {each.name: each for each in function.function.attributes if has_default(each)}
    unit = Unit(session, function.catalog, function, defaults | arguments)
    scope = Scope(unit, body)
    graphs.open_function(scope, inputs)
    graphs.check_nodes(scope)
    outputs = graphs.close_graph(scope)
    if errors := [problem for problem in unit.problems if problem.is_error]:
        return errors[0]
    if all(type.is_known or type is ABSENT for type in inputs):
        function.doubles_cast_to |= unit.doubles_cast_to
    return [UNKNOWN if type in (ABSENT, POISONED) else type for _, type in outputs]
