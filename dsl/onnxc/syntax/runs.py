"""The statements of a `NodeRun`, which has no tree, parsed only where they are needed."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from onnxc.source import Placed
from onnxc.syntax import ast
from onnxc.syntax.columns import bare_names
from onnxc.syntax.parser import parse_row
from onnxc.syntax.parsing.fast_nodes import row_bounds

_NEXT_NAME = re.compile(r'(?:[\s,]|(?:#|//).*+|\[(?:"[^"]*+"|\w++)\])*+("[^"\\]*+"|\w++)')


def _rows_within(bounds: list[int], within: Placed) -> range:
    first = max(bisect_left(bounds, within.start) - 1, 0)
    return range(first, min(bisect_right(bounds, within.end), len(bounds) - 1))


def touches(place: Placed, other: Placed) -> bool:
    return place.start <= other.end and other.start <= place.end


def statements(run: ast.NodeRun, text: str, within: Placed) -> Iterator[ast.Assign]:
    """Those that touch a place."""
    if touches(run, within):
        bounds = row_bounds(run, text)
        for row in _rows_within(bounds, within):
            yield parse_row(text, bounds[row], bounds[row + 1])


def targets(run: ast.NodeRun, text: str, within: Placed) -> Iterator[ast.Name]:
    """The names that those statements assign. This is ten times as quick as parsing them."""
    if touches(run, within):
        bounds, outputs = row_bounds(run, text), bare_names(run.outputs)
        for row in _rows_within(bounds, within):
            names = _scanned(text, bounds[row], outputs[row].split(","))
            yield from names or (
                each.name for each in parse_row(text, *bounds[row : row + 2]).targets
            )


def _scanned(text: str, position: int, values: list[str]) -> list[ast.Name]:
    """Empty if one is spelt in an unusual way."""
    names = []
    for value in values:
        found = _NEXT_NAME.match(text, position)
        if not found or found[1].strip('"') != value:
            return []
        names.append(ast.Name(*found.span(1), found[1], value))
        position = found.end()
    return names
