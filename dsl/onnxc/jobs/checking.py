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
from onnxc.syntax.parser import parse, parse_row
from onnxc.syntax.printer import spell_type

# For text that is printed only to be checked.
PRINTED = Options(keeps_references=True, is_printed=True)


def printed_source(binary: Binary, lifting: Lifting) -> tuple[Source, list[Problem]]:
    text, warnings = printing.to_text(binary, lifting)
    return Source(text, binary.name, binary.folder), warnings


def check_binary(binary: Binary, data: printing.ExternalData | None = None) -> list[Problem]:
    """Lines and columns are those of the text that `onnxc model.onnx` prints."""
    try:
        lifting = Lifting(summarises=True, find_data=data.find if data else None)
        source, warnings = printed_source(binary, lifting)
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
    for problem in problems:
        label, output = _node_at(file, problem.place.start)
        if label or output:
            problem.message += (
                f" (in the node {quoted(label) if label else f'that gives {quoted(output)}'})"
            )


def first_output_at(source: Source, offset: int) -> str:
    with limits.room_to_work:
        return _node_at(parse(source), offset)[1]


def _node_at(file: ast.File, offset: int) -> tuple[str, str]:
    """The label and the first output of the innermost node around an offset."""
    path = ast.path_to(file.items, offset)
    statements = [each for each in path if isinstance(each, (ast.Assign, ast.PlainNodes))]
    if not statements:
        return "", ""
    node = statements[-1]
    if isinstance(node, ast.PlainNodes):
        bounds = plain_nodes.row_bounds(node, file.source.text)
        row = sum(bound <= offset for bound in bounds[:-1]) - 1
        node = parse_row(file.source.text, *bounds[row : row + 2])
    label = node.label.value if node.label else ""
    return label, node.targets[0].name.value if node.targets else ""


def with_types(source: Source) -> str:
    """Printed text, with each value's inferred type before its name."""
    notes = Notes()
    with limits.room_to_work:
        file = parse(source, shortcuts=False)
        compiling.lower(file, PRINTED._replace(notes=notes))
    targets = sorted(each.start for each in ast.walk(file.items) if isinstance(each, ast.Target))
    lifting = Lifting()
    parts, position = [], 0
    for start in targets:
        if (type := notes.types.get(start)) and type.is_known:
            spelled = spell_type(types.written(type, lifting))
            parts.append(f"{source.text[position:start]}{spelled} ")
            position = start
    return format_source(Source("".join(parts) + source.text[position:], source.name))
