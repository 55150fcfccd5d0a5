"""Shortcut: lifts runs of plain nodes as columns of text, without making a tree for each."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from onnxc.lift import nodes
from onnxc.lift.context import Lifting
from onnxc.syntax import ast
from onnxc.syntax.plain_nodes import LONGEST_HEAD, RUN_LENGTH
from onnxc.wire.decode import Buffer

# A column is the names of many nodes, with this after each node's.
_END = "\0"
_PLAIN_BYTES = bytes(code for code in range(128) if chr(code).isprintable()).translate(
    None, b' ",\\'
)
_match_short_names = re.compile(rb"(?:[\x0a\x12\x1a][\0-\x7f][ -~]*+)*+").fullmatch
_split_at_quoted_words = re.compile(r'"([A-Za-z_]\w*+)"', re.ASCII).split


def statements(lifting: Lifting, encoded: Sequence[Buffer], depth: int) -> Iterator[ast.Statement]:
    start = 0
    while start < len(encoded):
        ahead = encoded[start : start + RUN_LENGTH]
        heads, columns = _columns(lifting, ahead, depth) if lifting.takes_shortcuts else ([], ())
        if not heads:
            yield nodes.node(lifting, ahead[0], depth)
        elif all(_are_plain(each, len(heads)) for each in columns):
            inputs, outputs, labels = map(_spelt, columns)
            labels = ["" if each == '""' else each for each in labels]
            yield ast.PlainNodes(0, 0, labels, outputs, heads, inputs, lifting.plain_calls)
        elif half := len(heads) // 2:  # closes in on the odd name
            yield from statements(lifting, ahead[:half], depth)
            yield from statements(lifting, ahead[half : len(heads)], depth)
        else:
            yield nodes.node(lifting, ahead[0], depth)
        start += len(heads) or 1


def _columns(
    lifting: Lifting, encoded: Sequence[Buffer], depth: int
) -> tuple[list[str], Sequence[list[str]]]:
    """Of the leading nodes whose inputs, outputs and name come first, as protobuf writes them.

    A name's length is taken to be one byte. If it is not, the name starts with a control character.
    """
    heads: list[str] = []
    inputs, outputs, labels = columns = list[str](), list[str](), list[str]()
    for data in encoded:
        if len(data) >= LONGEST_HEAD:
            break
        text, start = str(data, "latin-1"), 0
        try:
            while data[start] == 0x0A:
                inputs.append(text[start + 2 : (start := start + 2 + data[start + 1])])
            has_outputs = data[start] == 0x12
            while data[start] == 0x12:
                outputs.append(text[start + 2 : (start := start + 2 + data[start + 1])])
            if data[start] == 0x1A:
                labels.append(text[start + 2 : (start := start + 2 + data[start + 1])])
        except IndexError:
            break
        head = text[start:]
        if not has_outputs or not (
            head in lifting.plain_calls or _learn(lifting, data, head, depth)
        ):
            break
        heads.append(head)
        inputs.append(_END)
        outputs.append(_END)
        labels.append(_END)
    for column in columns:
        while column and column[-1] is not _END:  # the names of the node that ended the run
            column.pop()
    return heads, columns


def _are_plain(column: list[str], rows: int) -> bool:
    return len("".join(column).encode().translate(None, _PLAIN_BYTES)) == rows


def _spelt(column: list[str]) -> list[str]:
    """Each row's names with commas between, in quotes unless they are words."""
    quoted = ',"' + '","'.join(column) + '"'
    rows = "".join(_split_at_quoted_words(quoted)).split(f',"{_END}"')
    return [row[1:] for row in rows[:-1]]


def _learn(lifting: Lifting, node: Buffer, head: str, depth: int) -> bool:
    """Lifts the rest of a node once, if that is an operator with attributes and nothing more."""
    if not (head and _match_short_names(node, 0, len(node) - len(head))):
        return False
    data = head.encode("latin-1")
    decoded = lifting.decode("Node", data)
    if any(
        decoded[name] for name in decoded.keys() - {"op_type", "domain", "overload", "attribute"}
    ):
        return False
    kinds = (lifting.decode("Attribute", each).keys() for each in decoded.get("attribute", ()))
    if "name" in decoded or any(each & {"g", "graphs"} for each in kinds):
        return False
    call = nodes.node(lifting, data, depth).value
    assert isinstance(call, ast.Call)
    lifting.plain_calls[head] = call
    return True
