"""The header's `notes`: where the exporter's notes were set aside when the model was printed."""

from __future__ import annotations

from onnxc.codec import bulky_notes
from onnxc.diagnostics import Problem
from onnxc.ir.graph import Model
from onnxc.lower.state.context import Unit
from onnxc.lower.values.stored_tensors import external_entries
from onnxc.syntax import ast
from onnxc.tensors import digests
from onnxc.wire.decode import DecodeError, TooDeep
from onnxc.wire.encode import joined


def put_back(unit: Unit, field: ast.Field, model: Model) -> None:
    try:
        bulky_notes.put_back(model, _read(unit, field), unit.compilation.options.checks)
    except (DecodeError, TooDeep):
        unit.fail(Problem("external_data", field, "these bytes are not a model's notes"))
    except Problem as problem:
        # A missing file has been reported for its tensors.
        if problem.message not in unit.findings.file_faults:
            unit.report(problem)


def _read(unit: Unit, field: ast.Field) -> bytes:
    if not isinstance(field.value, ast.ListValue):
        help = "print the model to a file with -o; or delete `notes`, to do without them"
        raise Problem("summary", field, "the exporter's notes are only summarised here", help=help)
    entries = dict(external_entries(field.value))
    length = entries.get("length", "")
    size = int(length) if length.isdecimal() and len(length) < 20 else 0
    found = unit.compilation.data_files.slice(unit.source, entries, size, field.value)
    if digests.stale_key(found, entries):
        raise digests.stale(found.path, field.value, "delete `notes`")
    return joined([found])
