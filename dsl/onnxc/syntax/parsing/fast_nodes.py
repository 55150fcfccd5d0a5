"""Fast path: a run of plain nodes as one token.

A node is plain if it has outputs, its attributes come before its inputs and hold no graph or
reference, and its operands are names of printable ASCII with no space, comma or backslash. That is
nearly every node that an exporter writes. A comment or a blank line ends a run.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import islice
from typing import Any

from onnxc.support.records import make
from onnxc.syntax import ast
from onnxc.syntax.columns import LONGEST_HEAD, RUN_LENGTH
from onnxc.syntax.parsing import tables
from onnxc.syntax.parsing.lexer import MARKS

PLAIN_CHARACTER = r"[!#-+\--\[\]-~]"
PLAIN_NAME = rf'(?:"{PLAIN_CHARACTER}*+"|[A-Za-z_]\w*+)'
_ATTRIBUTES = r'<(?:[^<>()"#/@]++|"[^"\\]*+")*+>'
# What follows must not carry the statement on. Of those terminals, only an index has to touch.
_GOES_ON = {MARKS.get(each, each)[0] for each in tables.CONTINUATIONS if each != "_INDEX"}
_ENDS_HERE = (
    rf"(?!\[|[^\S\n]*+//|\s*+(?:(?:#|//).*+\s*+)*+[{re.escape(''.join(sorted(_GOES_ON)))}])"
)
_NODE: Any = re.compile(  # Any, for its `scanner`, which the type stubs lack
    rf"[ \t]*+\n?+[ \t]*+(?:\[({PLAIN_NAME})\]\s*+)?+"
    rf"({PLAIN_NAME}(?:, ?+{PLAIN_NAME})*+) *+= *+"
    rf"([A-Za-z_][\w.]*+(?: *+{_ATTRIBUTES})?+) *+"
    rf"\(\s*+((?:{PLAIN_NAME}(?:,\s*+{PLAIN_NAME})*+)?+)\s*+\){_ENDS_HERE}",
    re.ASCII,
)


def scan(
    text: str, start: int, calls: dict[str, ast.Call], parse_head: Callable[[str], ast.Call | None]
) -> ast.NodeRun | None:
    """The run that begins at `start`, if any. `calls` collects the file's parsed heads."""
    rows: list[tuple[str, ...]] = []
    match_next, end = _NODE.scanner(text, start).match, start
    while len(rows) < RUN_LENGTH and (found := match_next()):
        row = found.groups("")
        if (head := row[2]) not in calls:
            call = parse_head(head) if len(head) <= LONGEST_HEAD else None
            if call is None:
                break
            calls[head] = call
        rows.append(row)
        end = found.end()
    if not rows:
        return None
    return make(ast.NodeRun, (start, end, *zip(*rows), calls, ()))  # noqa: B905


def row_bounds(run: ast.NodeRun, text: str) -> list[int]:
    """Where each node of a parsed run begins, with the space before it, and where the last ends."""
    if run.bounds:
        return [run.start + each for each in run.bounds]
    matches = islice(iter(_NODE.scanner(text, run.start).match, None), len(run.heads))
    return [run.start, *(found.end() for found in matches)]
