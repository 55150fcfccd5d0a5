"""Warnings about the text itself."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from onnxc.diagnostics import Label, Problem, quoted
from onnxc.syntax import ast

if TYPE_CHECKING:
    from onnxc.lower.toplevel.modules import Module

_STDLIB_OPSET = 18
_OPSET_CODES = (
    "needs_opset",
    "unknown_attribute",
    "input_count",
    "unknown_operator",
    "type_mismatch",
)


def second_graphs(module: Module) -> Iterator[Problem]:
    """With no header and no call, what follows the main graph was hardly meant as a function."""
    if not module.main:
        return
    units = [module.unit, *(each.unit for each in module.all_functions if each.unit)]
    called = {callee for unit in units for callee in unit.needs.callees}
    help = "a file has one graph, which all its tests run; move this one to a file of its own"
    for function in module.all_functions:
        if not (function.syntax.is_def or function.header or function in called):
            name, labels = function.syntax.name, [Label(module.main.name, "this is the graph")]
            message = f"{quoted(name.value)} is read as an unused function, not as a second graph"
            yield Problem(
                "second_graph", name, message, help=help, labels=labels, severity="warning"
            )


def with_one_for_an_old_opset(module: Module, problems: list[Problem]) -> list[Problem]:
    """What the standard library lacks at an old opset is one mistake, which is the importer's."""
    opsets = module.compilation.opsets
    opset = opsets.version_of("")
    if opset >= _STDLIB_OPSET or not problems:
        return problems
    standard = {
        each.source
        for each in module.compilation.libraries.values()
        if each.domain.startswith("onnxc.")
    }

    def is_its(problem: Problem) -> bool:
        inner = (
            problem.labels[0].source
            if problem.labels and " fails: " in problem.message
            else problem.source
        )
        return (
            inner in standard
            and problem.code in _OPSET_CODES
            and (inner is problem.source or problem.code != "type_mismatch")
        )

    if not any(map(is_its, problems)):
        return problems
    imports = [each for each in module.items if isinstance(each, ast.Import)]
    culprit = next(
        each.labels[0].source if " fails: " in each.message else each.source
        for each in problems
        if is_its(each)
    )
    item = next(
        (
            each
            for each in imports
            if getattr(module.libraries.get((each.alias or each.target).value), "source", None)
            is culprit
        ),
        imports[0],
    )
    place = opsets.places.get("")
    problem = Problem(
        "needs_opset",
        item,
        f"the standard library needs opset {_STDLIB_OPSET} here, but this is opset {opset}",
        help=f"write it at opset {_STDLIB_OPSET} or later, then compile with `--opset {opset}`",
        labels=[Label(place, "the opset is chosen here")] if place else [],
        source=module.source,
    )
    return [problem, *(each for each in problems if not is_its(each))]
