"""Fast path: lifts runs of plain nodes as columns of text, without making a tree for each."""

from __future__ import annotations

import re
from collections.abc import Sequence

from onnxc.lift import nodes
from onnxc.lift.context import Lifting
from onnxc.support.records import make
from onnxc.syntax import ast
from onnxc.syntax.columns import LONGEST_HEAD, RUN_LENGTH
from onnxc.wire.decode import Buffer

# The tags of a node's inputs, outputs and name.
_INPUT, _OUTPUT, _NAME = 0x0A, 0x12, 0x1A
_PLAIN_BYTES = bytes(code for code in range(128) if chr(code).isprintable()).translate(
    None, b' ",\\'
)
_match_short_names = re.compile(rb"(?:[\x0a\x12\x1a][\0-\x7f][ -~]*+)*+").fullmatch
# An operator whose first attribute is a graph, which is not worth decoding to find that out.
_starts_with_graph = re.compile(r"\x22.\w++\x2a[\x80-\xff]?+.\x0a.\w++\x32", re.ASCII | re.S).match
_HEAD_FIELDS = frozenset(("op_type", "domain", "overload", "attribute"))

# A node's label, outputs, head and inputs, as `ast.PlainNodes` holds them.
_Row = tuple[str, str, str, str]


def statements(lifting: Lifting, encoded: Sequence[Buffer], depth: int) -> list[ast.Statement]:
    if not lifting.takes_fast_paths:
        return [nodes.node(lifting, data, depth) for data in encoded]
    lifted: list[ast.Statement] = []
    start = 0
    while start < len(encoded):
        rows, names = _rows(lifting, encoded, start, depth)
        if rows and _are_plain(names):
            lifted.append(_run(lifting, rows))
        elif len(rows) > 1:  # closes in on the odd name
            middle, end = start + len(rows) // 2, start + len(rows)
            lifted += statements(lifting, encoded[start:middle], depth)
            lifted += statements(lifting, encoded[middle:end], depth)
        else:
            lifted.append(nodes.node(lifting, encoded[start], depth))
        start += len(rows) or 1
    return lifted


def _run(lifting: Lifting, rows: list[_Row]) -> ast.NodeRun:
    return make(ast.NodeRun, (0, 0, *zip(*rows), lifting.calls_by_head, ()))  # noqa: B905


def _rows(
    lifting: Lifting, encoded: Sequence[Buffer], first: int, depth: int
) -> tuple[list[_Row], list[str]]:
    """The next nodes whose inputs, outputs and name come first, as protobuf writes them.

    All their names are given too, to be checked at once. A name's length is taken to be one byte.
    If it is not, the name starts with a control character.
    """
    rows: list[_Row] = []
    names: list[str] = []
    calls = lifting.calls_by_head
    for index in range(first, min(first + RUN_LENGTH, len(encoded))):
        data = encoded[index]
        if len(data) >= LONGEST_HEAD or not isinstance(data, bytes):
            break
        text, end, named = data.decode("latin-1"), 0, len(names)
        inputs = outputs = label = ""
        try:
            while data[end] == _INPUT:
                names.append(name := text[end + 2 : (end := end + 2 + data[end + 1])])
                spelling = name if name.isidentifier() else f'"{name}"'
                inputs = f"{inputs}, {spelling}" if inputs else spelling
            while data[end] == _OUTPUT:
                names.append(name := text[end + 2 : (end := end + 2 + data[end + 1])])
                spelling = name if name.isidentifier() else f'"{name}"'
                outputs = f"{outputs}, {spelling}" if outputs else spelling
            if data[end] == _NAME:
                names.append(name := text[end + 2 : (end := end + 2 + data[end + 1])])
                label = name if name.isidentifier() or not name else f'"{name}"'
        except IndexError:
            outputs = ""
        head = text[end:]
        if not outputs or not (head in calls or _learn(lifting, data, head, depth)):
            del names[named:]
            break
        rows.append((label, outputs, head, inputs))
    return rows, names


def _are_plain(names: list[str]) -> bool:
    return not "".join(names).encode().translate(None, _PLAIN_BYTES)


def _learn(lifting: Lifting, node: bytes, head: str, depth: int) -> bool:
    """Lifts the rest of a node once, if that is an operator with attributes and nothing more."""
    start = len(node) - len(head)
    if _starts_with_graph(head) or not _match_short_names(node, 0, start):
        return False
    decoded = lifting.decode("Node", node[start:])
    if "name" in decoded or any(map(decoded.get, decoded.keys() - _HEAD_FIELDS)):
        return False
    given = [lifting.decode("Attribute", each) for each in decoded.get("attribute", ())]
    for each in given:
        if "g" in each or "graphs" in each:
            return False
    lifting.calls_by_head[head] = nodes.call(lifting, decoded, given, depth)
    return True
