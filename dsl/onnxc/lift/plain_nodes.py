"""Shortcut: lifts runs of plain nodes as columns of text, without making a tree for each."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from onnxc.lift import nodes
from onnxc.lift.context import Lifting
from onnxc.proto.decode import Buffer
from onnxc.syntax import ast
from onnxc.syntax.plain_nodes import LONGEST_HEAD, PLAIN_CHARACTER, RUN_LENGTH

Row = tuple[str, str, str, str]

# From a field's tag to the next, by the character that is its one-byte length.
_STEP = {chr(length): length + 2 for length in range(128)}
_is_plain = re.compile(f"{PLAIN_CHARACTER}*+").fullmatch


def statements(lifting: Lifting, encoded: Sequence[Buffer], depth: int) -> Iterator[ast.Statement]:
    rows: list[Row] = []
    for data in encoded:
        row = (
            _row(lifting, data, depth)
            if lifting.takes_shortcuts and len(data) < LONGEST_HEAD
            else None
        )
        if row:
            rows.append(row)
        if rows and (not row or len(rows) == RUN_LENGTH):
            yield _run(lifting, rows)
        if not row:
            yield nodes.node(lifting, data, depth)
    if rows:
        yield _run(lifting, rows)


def _run(lifting: Lifting, rows: list[Row]) -> ast.PlainNodes:
    labels, outputs, heads, inputs = zip(*rows, strict=True)
    rows.clear()
    return ast.PlainNodes(0, 0, labels, outputs, heads, inputs, lifting.plain_calls)


def _row(lifting: Lifting, data: Buffer, depth: int) -> Row | None:
    """For a node whose inputs, outputs and name come first, as protobuf writes them."""
    text = str(data, "latin-1")
    inputs, outputs, label, start = [], [], "", 0
    try:
        while text[start] == "\x0a":
            inputs.append(text[start + 2 : (start := start + _STEP[text[start + 1]])])
        while text[start] == "\x12":
            outputs.append(text[start + 2 : (start := start + _STEP[text[start + 1]])])
        if text[start] == "\x1a":
            label = text[start + 2 : (start := start + _STEP[text[start + 1]])]
    except (IndexError, KeyError):
        return None
    head = text[start:]
    if not (outputs and head and _is_plain("".join(inputs + outputs) + label)):
        return None
    if head not in lifting.plain_calls and not _learn(lifting, head, depth):
        return None
    return (
        label if not label or label.isidentifier() else f'"{label}"',
        ",".join([name if name.isidentifier() else f'"{name}"' for name in outputs]),
        head,
        ",".join([name if name.isidentifier() else f'"{name}"' for name in inputs]),
    )


def _learn(lifting: Lifting, head: str, depth: int) -> bool:
    """Lifts the rest of a node once, if that is an operator with attributes and nothing more."""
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
