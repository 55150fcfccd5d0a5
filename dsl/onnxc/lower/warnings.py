"""Warnings about the text itself, and the comments that allow a warning."""

from __future__ import annotations

import re
from collections.abc import Iterator

from onnxc.diagnostics import Fix, Problem
from onnxc.source import Span
from onnxc.syntax import ast, tables

_ALLOWANCE = r"onnxc:\s*allow\s+([\w\s,]+)"


def plain_escapes(text: str) -> Iterator[Problem]:
    """`"a\\nb"` is `anb`, as onnx.parser reads it."""
    if "\\" not in text:
        return
    tokens = "|".join(tables.PATTERNS[each] for each in ("COMMENT", "ESCAPED_STRING", "STRING"))
    for token in re.finditer(tokens, text):
        escapes = re.findall(r"\\([\s\S])", token[0]) if token[0][0] == '"' else ()
        if dropped := [letter for letter in escapes if letter not in '\\"']:
            place, is_known = Span(*token.span()), set(dropped) <= set("nrt0")
            yield Problem(
                "plain_escape",
                place,
                f"in a plain string, `\\{dropped[0]}` is just `{dropped[0]}`",
                help='write e"..." for real escapes, or `\\\\` for a backslash',
                fix=Fix(place, f"e{token[0]}") if is_known else None,
                severity="warning",
            )


def not_allowed(file: ast.File, problems: list[Problem]) -> list[Problem]:
    """`# onnxc: allow code` silences a warning on its line, or on the next if it stands alone."""
    source, allowed = file.source, set[tuple[int, str]]()
    for comment in file.comments if problems else ():
        if found := re.search(_ALLOWANCE, source.excerpt(comment)):
            line = source.position(comment.start)[0]
            stands_alone = not source.text[source.line_span(line).start : comment.start].strip()
            allowed.update((line + stands_alone, code) for code in re.findall(r"\w+", found[1]))
    if not allowed:
        return problems

    def is_allowed(problem: Problem) -> bool:
        key = source.position(problem.place.start)[0], problem.code
        return not problem.is_error and problem.source is source and key in allowed

    return [problem for problem in problems if not is_allowed(problem)]
