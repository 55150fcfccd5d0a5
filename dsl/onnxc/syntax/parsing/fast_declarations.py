"""Fast path: a run of declarations like `float[N, 3] x` or `int64[2] k = {1, 2}` as one token."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from onnxc.support.records import make
from onnxc.syntax import ast
from onnxc.syntax.columns import RUN_LENGTH, WORTH_COLUMNS, tensor_type
from onnxc.syntax.parsing import fast_numbers
from onnxc.syntax.parsing.fast_nodes import PLAIN_CHARACTER

_WORD = r"[A-Za-z_]\w*+"
_DIMENSION = rf'(?:\d++|{_WORD}|\?|"{PLAIN_CHARACTER}*+")'
TENSOR_TYPE = rf"{_WORD}(?:\[(?:{_DIMENSION}(?:, ?+{_DIMENSION})*+)?+\])?+"
_SEPARATOR = r"\s*+,\s*+|(?=\s*+[>)])"
_DECLARATION: Any = re.compile(  # Any, for its `scanner`, which the type stubs lack
    rf"({TENSOR_TYPE}) ++"
    rf'("[^"\\\n]*+"|{_WORD})(?:{_SEPARATOR}|( *+= *+)(?=\{{))',
    re.ASCII,
)
_match_separator = re.compile(_SEPARATOR, re.ASCII).match


def scan(text: str, start: int) -> list[ast.Declaration | ast.DeclarationRun]:
    first = _DECLARATION.match(text, start)
    if not first:
        return []
    if text.startswith(")", first.end()):
        return [_tree(first)]
    run: list[ast.Declaration | ast.DeclarationRun] = []
    while matches := list(_matches(text, start, RUN_LENGTH)):
        # No declaration starts with a brace, so only the last can have data.
        initializer = matches.pop() if matches[-1][3] else None
        run += [_columns(text, matches)] if len(matches) >= WORTH_COLUMNS else map(_tree, matches)
        if initializer:
            data = fast_numbers.scan(text, initializer.end())
            separator = data and _match_separator(text, data.end)
            if not separator:
                break
            run.append(_tree(initializer, data))
            start = separator.end()
        elif len(matches) == RUN_LENGTH:
            start = matches[-1].end()
        else:
            break
    return run


def _matches(text: str, start: int, most: int) -> Iterator[re.Match[str]]:
    return islice(iter(_DECLARATION.scanner(text, start).match, None), most)


def _columns(text: str, matches: list[re.Match[str]]) -> ast.DeclarationRun:
    types, names, _ = zip(*map(re.Match.groups, matches), strict=True)
    start, trees = matches[0].start(), list[ast.Declaration]()

    def expand() -> list[ast.Declaration]:
        if not trees:
            trees[:] = map(_tree, _matches(text, start, len(names)))
        return trees

    return ast.DeclarationRun(start, matches[-1].end(2), types, names, expand)


def _tree(found: re.Match[str], data: ast.Numbers | None = None) -> ast.Declaration:
    (start, type_end), (name_start, end), spelling = found.span(1), found.span(2), found[2]
    type = tensor_type(found[1], start, type_end)
    name = make(ast.Name, (name_start, end, spelling, spelling.strip('"')))
    return make(ast.Declaration, (start, data.end if data else end, type, name, None, data, None))
