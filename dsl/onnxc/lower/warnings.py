"""Warnings about the text itself."""

from __future__ import annotations

import re
from collections.abc import Iterator

from onnxc.diagnostics import Fix, Problem
from onnxc.source import Span
from onnxc.syntax import tables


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
