"""A whole model that was decoded or transformed."""

from __future__ import annotations

from collections.abc import Callable

from onnxc.checker import callees, functions, graphs, versions
from onnxc.checker.context import Catalog, Definition, Session, Unit
from onnxc.checker.opsets import Opsets
from onnxc.checker.scope import Scope
from onnxc.diagnostics import NOWHERE, Problem
from onnxc.ir.graph import Model
from onnxc.source import Source
from onnxc.support import limits

_SAID_ONCE = (("limit", "error"), ("limit", "warning"), ("bit_patterns", "warning"))


class _Decoded(Definition):
    def build(self, session: Session) -> Unit:
        unit, function = Unit(session, self.catalog, self), self.function
        self.attribute_kinds = {each.name: each.kind for each in function.attributes}
        for node in function.body.all_nodes():
            for each in node.op.attributes:
                if each.reference is not None and self.attribute_kinds.get(each.reference) == "":
                    self.attribute_kinds[each.reference] = each.kind
        scope = Scope(unit, function.body)
        graphs.open_function(scope, None)
        graphs.check_nodes(scope)
        graphs.close_graph(scope)
        functions.check_attributes(unit, self)
        self.signature = functions.signature_of(self)
        return unit


def check_model(
    model: Model,
    source: Source,
    *,
    waives: Callable[[Problem], bool] = lambda _: False,
    trusts_declarations: bool = True,
    gives_warnings: bool = True,
) -> list[Problem]:
    """`source` is the text that the model's origins point into."""
    header = model.header._replace(ir_version=model.ir_version, opsets=model.opsets)
    session = Session(source, Opsets(header, source), waives, trusts_declarations)
    session.ir_version, session.gives_warnings = model.ir_version, gives_warnings
    catalog = Catalog(source)
    unit = Unit(session, catalog)
    definitions = [
        _Decoded(each, catalog, Opsets(each.header._replace(opsets=each.opsets), source))
        for each in model.functions
    ]
    for definition in definitions:
        functions.register(catalog, definition, unit.report)
    graphs.check_graph(Scope(unit, model.graph))
    for definition in definitions:
        callees.define(session, definition)
    session.ir_version = model.ir_version or 0
    finish(unit)
    return in_order([*unit.findings.problems, *session.problems], source)


def infer_types(model: Model, source: Source, *, trusts_declarations: bool) -> None:
    """Only brings each graph's `types` up to date."""
    check_model(
        model,
        source,
        waives=lambda _: True,
        trusts_declarations=trusts_declarations,
        gives_warnings=False,
    )


def finish(unit: Unit) -> None:
    """The checks of a model as a whole; `unit` is its main graph's."""
    session = unit.session
    for problem in versions.problems(session.ir_version, session.opsets, session.gives_warnings):
        unit.report(problem)
    if session.checked_call_nodes > limits.CHECKED_CALL_NODES:
        message = f"after {limits.CHECKED_CALL_NODES:,} nodes, the bodies of calls went unchecked"
        unit.report(Problem("limit", NOWHERE, message, severity="warning"))


def in_order(problems: list[Problem], source: Source) -> list[Problem]:
    """By place, and without those that only follow from others."""
    if any(problem.is_error for problem in problems):
        # A misspelt name leaves the right one unused.
        problems = [problem for problem in problems if problem.code != "unused"]
    said: dict[object, Problem] = {}
    kept = (
        each
        for each in problems
        if (each.code, each.severity) not in _SAID_ONCE
        or said.setdefault((each.message, each.code != "limit" and each.source), each) is each
    )
    # What is unrolled would else say the same at each turn.
    unique: dict[object, Problem] = {}
    for each in kept:
        unique.setdefault((each.source, each.place, each.message), each)
    return sorted(unique.values(), key=lambda each: (each.source is not source, each.place.start))
