"""Tensors whose data is in another file: ONNX's external data, and weight files."""

from __future__ import annotations

from typing import TYPE_CHECKING

from onnxc.codec.types import meaning_of
from onnxc.diagnostics import Label, Problem, quoted
from onnxc.diagnostics.spelling import misspelt
from onnxc.ir.types import Type, merged, tensor
from onnxc.lower.values.written_types import written_type
from onnxc.syntax import ast
from onnxc.tensors import digests, values
from onnxc.tensors.elements import BY_NAME, BY_NUMBER
from onnxc.tensors.storage import element_count
from onnxc.wire.encode import Piece

if TYPE_CHECKING:
    from onnxc.lower.state.scope import Scope

_KEYS = ("file", "tensor")


def external_entries(data: ast.ListValue) -> list[tuple[str, str]]:
    pairs = (item for item in data.items if isinstance(item, ast.Pair))
    return [(pair.key.value, values.string(pair.value)) for pair in pairs]


def external_slice(
    scope: Scope, entries: list[tuple[str, str]], type: Type, place: ast.ListValue
) -> Piece | None:
    """None if the reference is to stay as it is written."""
    unit, options = scope.unit, scope.unit.compilation.options
    if options.keeps_references and not options.verifies_references:
        return None
    size = BY_NUMBER[type.element].byte_count(element_count(type.shape))  # type: ignore[arg-type]
    try:
        found = unit.compilation.data_files.slice(unit.source, dict(entries), size, place)
    except Problem as problem:
        if problem.message not in unit.findings.file_faults and not options.keeps_references:
            unit.findings.file_faults.add(problem.message)
            unit.report(problem)
        return None
    if key := digests.stale_key(found, dict(entries)):
        raise digests.stale(found.path, place, f'delete the "{key}"')
    return None if options.keeps_references else found


def names_a_file(data: ast.Message) -> bool:
    return any(field.name.value in _KEYS for field in data.items)


def from_weight_file(
    scope: Scope, literal: ast.Tensor | ast.Declaration, data: ast.Message
) -> tuple[Type, Piece]:

    compilation = scope.unit.compilation
    settings = settings_of(data)
    key = settings.get("tensor", literal.name.value if literal.name else "")
    path = compilation.data_files.find(scope.unit.source, settings["file"], data)
    stored = compilation.weight_files.find(path, key, data)
    element = BY_NAME.get(stored.element)
    if element is None or not element.bits or min(stored.shape, default=0) < 0:
        message = (
            f"{quoted(settings['file'])} holds {quoted(stored.element)}, which is no ONNX type"
        )
        raise Problem("weight_file", data, message)
    type, declared = tensor(element.number, stored.shape), meaning_of(written_type(literal.type))
    if merged(declared, type) is None:
        message = f"{quoted(settings['file'])} holds {type}, but {declared} is declared"
        raise Problem(
            "weight_file", data, message, labels=[Label(literal.type or data, "declared here")]
        )
    raw = stored.data()
    if len(raw) != element.byte_count(element_count(stored.shape)):
        raise Problem(
            "weight_file", data, f"{quoted(settings['file'])} has the wrong size for {type}"
        )
    return type, raw


def settings_of(data: ast.Message) -> dict[str, str]:
    for field in data.items:
        if field.name.value not in _KEYS:
            message = f"a weight file has no setting {quoted(field.name.value)}"
            raise misspelt("unknown_field", field.name, message, field.name.value, _KEYS)
    settings = {field.name.value: values.string(field.value) for field in data.items}
    if "file" not in settings:
        raise Problem("weight_file", data, "the file is not named", help='add `file: "..."`')
    return settings
