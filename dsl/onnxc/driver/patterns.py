"""The texts in which `_` stands for any value: a pattern, and a graph that a test expects."""

from __future__ import annotations

import re

from onnxc.checker.messages.operator_errors import STDLIB_MODULES
from onnxc.diagnostics import Problem
from onnxc.driver import compiling
from onnxc.driver.settings import Settings
from onnxc.ir.editing import replace_uses
from onnxc.ir.graph import Graph
from onnxc.lower.state.options import Options
from onnxc.source import Source, Span

# No type is known behind a `_`.
_OPEN_TYPES = ("missing_type", "unknown_rank", "unused")
# A pattern's other names are open too, and it need not spell out a whole node.
_OPEN_NODES = ("undefined_name", "missing_attribute", "output_count", "needs_opset")
_STATEMENT = re.compile(r'(?:\s|#.*)*+[\w\s,"]+=(?!=)').match


def is_operator(pattern: str) -> bool:
    """Whether it is a name and no more, which stands for any node of that operator."""
    return bool(re.fullmatch(r"\s*[A-Za-z][\w.]*\s*", pattern))


def has_holes(text: str) -> bool:
    """Whether `_` may be an operand in it."""
    return bool(re.search(r"(?<![\w.\"])_(?![\w\"]|[\w\s,]*=(?!=))", text))


def options_with_holes(settings: Settings, is_pattern: bool = False) -> Options:
    codes = [*settings.allowed_codes, *_OPEN_TYPES, *(_OPEN_NODES if is_pattern else ())]
    return compiling.options_of(settings._replace(allowed_codes=codes))._replace(has_holes=True)


def drop_casts_of_literals(body: Graph) -> None:
    """A literal beside a hole is cast to its type, which the actual model has no need of."""
    for graph in body.all_graphs():
        casts = {node for node in graph.nodes if getattr(node.origin, "construct", "") == "literal"}
        graph.nodes = [node for node in graph.nodes if node not in casts]
        replace_uses(graph, {node.outputs[0]: node.inputs[0] for node in casts})


def as_graph(pattern: Source) -> tuple[Source, int]:
    """An expression or some statements as a whole text, and where they start in it."""
    libraries = (each for each in STDLIB_MODULES if re.search(rf"(?<![\w.]){each}\.", pattern.text))
    opening = "".join(f"import {each}\n" for each in libraries) + "pattern () => () { "
    opening += "" if _STATEMENT(pattern.text) else "_ = "
    return Source(f"{opening}{pattern.text}\n}}", pattern.name, pattern.folder), len(opening)


def in_pattern(problems: list[Problem], pattern: Source, start: int) -> list[Problem]:
    """Moves them from the text of `as_graph`."""
    for problem in problems:
        ends = (min(max(each - start, 0), len(pattern.text)) for each in problem.place)
        problem.source, problem.place = pattern, Span(*ends)
        problem.labels, problem.fix = [], None
        if problem.code == "unknown_operator":  # else `count=0` would pass on a misspelling
            problem.severity = "error"
    return problems
