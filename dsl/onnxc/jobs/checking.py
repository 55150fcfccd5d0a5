"""Checks a binary model through its text, and adds the checker's types to a text."""

from __future__ import annotations

from onnxc import limits
from onnxc.diagnostics import Problem, Refusal, quoted
from onnxc.jobs import compiling, printing
from onnxc.jobs.formatting import format_source
from onnxc.jobs.reading import Binary
from onnxc.lift import types
from onnxc.lift.context import Lifting
from onnxc.lower.options import Notes, Options
from onnxc.source import Source
from onnxc.syntax import ast, plain_nodes
from onnxc.syntax.parser import parse
from onnxc.syntax.printer import spell_type

# For text that is printed only to be checked.
PRINTED = Options(keeps_references=True, accepts_summaries=True)


def printed_source(binary: Binary, lifting: Lifting) -> tuple[Source, list[Problem]]:
    text, warnings = printing.to_text(binary, lifting)
    return Source(text, binary.name, binary.folder), warnings


def check_binary(binary: Binary, data: printing.ExternalData | None = None) -> list[Problem]:
    """Lines and columns are those of the text that `onnxc model.onnx` prints."""
    try:
        source, warnings = printed_source(binary, Lifting(summarises=True, find_data=data and data.find))
    except Refusal as refusal:
        return refusal.problems
    with limits.room_to_work:
        file = parse(source)
        problems = compiling.lower(file, PRINTED).problems
        _name_nodes(file, [each for each in problems if each.is_error][: limits.SHOWN_DIAGNOSTICS])
    missing = list(data.problems.values()) if data else []
    for problem in missing:
        problem.severity = "error"
    for problem in problems:
        problem.fix = None  # there is no text to apply it to
    return missing + warnings + problems


def _name_nodes(file: ast.File, problems: list[Problem]) -> None:
    """A binary model has no lines to go by, so a message says which node it is about."""
    statements = [each for each in ast.walk(file.items) if isinstance(each, (ast.Assign, ast.PlainNodes))] if problems else []
    for problem in problems:
        around = [each for each in statements if each.start <= problem.place.start < each.end]
        if around and (name := _node_name(around[-1], problem.place.start, file.source.text)):
            problem.message += f" (in the node {name})"


def _node_name(statement: ast.Assign | ast.PlainNodes, offset: int, text: str) -> str:
    if isinstance(statement, ast.PlainNodes):
        row = sum(bound <= offset for bound in plain_nodes.row_bounds(statement, text)) - 1
        label, output = statement.labels[row].strip('"'), statement.outputs[row].split(",")[0].strip('"')
    else:
        label = statement.label.value if statement.label else ""
        output = statement.targets[0].name.value if statement.targets else ""
    return quoted(label) if label else output and f"that gives {quoted(output)}"


def with_types(source: Source) -> str:
    """Printed text, with each value's inferred type before its name."""
    notes = Notes()
    with limits.room_to_work:
        file = parse(source, shortcuts=False)
        compiling.lower(file, PRINTED._replace(notes=notes))
    parts, position = [], 0
    for start in sorted(each.start for each in ast.walk(file.items) if isinstance(each, ast.Target)):
        if start in notes.types and notes.types[start].is_known:
            parts += [source.text[position:start], spell_type(types.written(notes.types[start])), " "]
            position = start
    return format_source(Source("".join(parts) + source.text[position:], source.name))
