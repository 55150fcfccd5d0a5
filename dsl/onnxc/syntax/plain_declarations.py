"""Shortcut: a run of declarations like `float[N, 3] x` or `int64[2] k = {1, 2}` as one token."""

from __future__ import annotations

import re
from functools import lru_cache

from onnxc.syntax import ast, number_lists
from onnxc.syntax.plain_nodes import PLAIN_CHARACTER

_WORD = r"[A-Za-z_]\w*+"
_DIMENSION = rf'(?:\w++|\?|"{PLAIN_CHARACTER}*+")'
_match_declaration = re.compile(
    rf"({_WORD})(\[(?:{_DIMENSION}(?:, ?+{_DIMENSION})*+)?+\])?+ ++"
    rf'("[^"\\\n]*+"|{_WORD})(?: *+= *+(?=\{{)|(\s*+,\s*+|(?=\s*+[>)])))',
    re.ASCII,
).match
_match_separator = re.compile(r"\s*+,\s*+|(?=\s*+[>)])", re.ASCII).match

# Makes a named tuple without the Python-level call that its own constructor costs.
_make = tuple.__new__


def scan(text: str, start: int) -> list[ast.Declaration]:
    run = []
    while found := _match_declaration(text, start):
        element, brackets, name, separator = found.groups()
        dims = _dims(brackets) if brackets else None
        if brackets and dims is None:
            break
        name_start, end = found.span(3)
        type_end = start + len(element) + len(brackets or "")
        type = _make(ast.TensorType, (start, type_end, element, dims))
        named = _make(ast.Name, (name_start, end, name, name.strip('"')))
        data = None
        if separator is None:
            data = number_lists.scan(text, found.end())
            if data is None or (found := _match_separator(text, data.end)) is None:
                break
            end = data.end
        run.append(_make(ast.Declaration, (start, end, type, named, None, data, None)))
        start = found.end()
    return run


@lru_cache(maxsize=4096)
def _dims(brackets: str) -> tuple[str, ...] | None:
    """None if one of them, such as `3x`, is not a single token."""
    dims = tuple(brackets[1:-1].replace(",", " ").split())
    return None if any(dim[0].isdigit() and not dim.isdigit() for dim in dims) else dims
