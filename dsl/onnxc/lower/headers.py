"""What the checker needs from a header. Its mistakes are reported when it is encoded."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from onnxc.diagnostics import Problem, quoted
from onnxc.lower import values
from onnxc.lower.opsets import Opsets
from onnxc.operators import native, versions
from onnxc.operators.registry import ONNX_DOMAINS
from onnxc.source import Source
from onnxc.syntax import ast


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


def opsets(header: ast.Header | None, source: Source) -> Opsets:
    fields = _fields(header, "opset_import")
    found = Opsets(fields[0] if fields else None, source)
    for field in fields:
        try:
            for item in values.items(field.value):
                if not isinstance(item, ast.Pair):
                    raise values.expected("a pair", item)
                found.state(item.key.value, values.integer(item.value), item.value)
        except Problem:
            found.field = None  # so that no missing import is reported on top
    return found


def version_problems(header: ast.Header | None, imports: Opsets) -> Iterator[Problem]:
    stated = ir_version(header)
    if stated is not None and not versions.is_ir_version(stated):
        message = f"ir_version {stated} is not one of 3 to {versions.newest_ir_version()}"
        severity = "warning" if stated in (1, 2) else "error"
        place = _fields(header, "ir_version")[-1]
        yield Problem(
            "bad_version",
            place,
            message,
            help="leave it out to get the lowest that serves",
            severity=severity,
        )
    for domain, version in imports.stated.items():
        if domain in ONNX_DOMAINS and (problem := _opset_problem(domain, version, imports)):
            yield problem


def _opset_problem(domain: str, version: int, imports: Opsets) -> Problem | None:
    place, newest = imports.places[domain], native.newest_versions().get(domain, version)
    subject = f"opset {version} of {quoted(domain)}" if domain else f"opset {version}"
    if not 1 <= version <= newest:
        # onnx's checker takes any later opset for the newest.
        severity = "warning" if version > newest else "error"
        help = f"the installed onnx knows opsets 1 to {newest}, and onnxruntime loads no other"
        return Problem("bad_version", place, f"there is no {subject}", help=help, severity=severity)
    oldest = versions.OLDEST_RUNTIME_OPSET
    if not domain and (version < oldest or not versions.runtime_loads(version)):
        newest = versions.newest_runtime_opset()
        trouble = "cannot load" if version > newest else "lacks most operators of"
        message = f"onnxruntime {trouble} {subject}"
        help = f"it runs opsets {oldest} to {newest}"
        return Problem("runtime_opset", place, message, help=help, severity="warning")
    return None
