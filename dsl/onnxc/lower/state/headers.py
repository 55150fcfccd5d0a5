"""What lowering needs from a header. Its mistakes are reported when it is encoded."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

from onnxc.checker.opsets import Opsets
from onnxc.diagnostics import Problem
from onnxc.ir.graph import Header, canonical_domain
from onnxc.syntax import ast
from onnxc.tensors import values


def _fields(header: ast.Header | ast.Message | None, name: str) -> list[ast.Field]:
    return [field for field in (header.items if header else ()) if field.name.value == name]


def string(header: ast.Header | ast.Message | None, name: str) -> str:
    found = [
        each.value.value for each in _fields(header, name) if isinstance(each.value, ast.String)
    ]
    return found[-1] if found else ""


def ir_version(header: ast.Header | None) -> int | None:
    for field in reversed(_fields(header, "ir_version")):
        with suppress(Problem):
            return values.integer(field.value)
    return None


def opsets(header: ast.Header | None, file: ast.File, known: Header | None = None) -> Opsets:
    """`known` is what an earlier lowering made of the same header."""
    version, stated, is_listed = (*known[1:3], True) if known else _versions(header)
    written = Header(b"", version, stated, lambda: header)
    return Opsets(written, file.source, is_listed, lambda: _calls_tree_ensemble(file))


def _versions(header: ast.Header | None) -> tuple[int | None, Mapping[str, int], bool]:
    fields, stated = _fields(header, "opset_import"), {}
    is_listed = bool(fields)
    for field in fields:
        try:
            for item in values.items(field.value):
                if not isinstance(item, ast.Pair):
                    raise values.expected("a pair", item)
                stated[canonical_domain(item.key.value)] = values.integer(item.value)
        except Problem:
            is_listed = False  # so that no missing import is reported on top
    return ir_version(header), stated, is_listed


def _calls_tree_ensemble(file: ast.File) -> bool:
    for node in ast.walk(file.items):
        calls = (
            [node.calls.get(head) for head in node.heads]
            if isinstance(node, ast.NodeRun)
            else [node]
        )
        operators = (each.operator for each in calls if isinstance(each, ast.Call))
        if any((each.domain, each.name) == ("ai.onnx.ml", "TreeEnsemble") for each in operators):
            return True
    return False
