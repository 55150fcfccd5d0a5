"""Edits the types and names in fields that the IR keeps encoded. All else in them stays."""

from __future__ import annotations

from collections.abc import Callable
from itertools import count

from onnxc.codec.encode import type_field
from onnxc.codec.types import decode_dimension, decode_type, meaning_of
from onnxc.ir.graph import Declared, Graph
from onnxc.ir.notes import separated
from onnxc.ir.types import UNKNOWN, Dim, Type
from onnxc.wire.decode import decode, split
from onnxc.wire.encode import ENTRY, Writer, joined, raw_fields
from onnxc.wire.schema import DELIMITED, fields_of

_DIMENSION, _TENSOR, _ANNOTATION = "TensorShape.Dimension", "Type.Tensor", "TensorAnnotation"
_DIMENSION_WRITER, _ANNOTATION_WRITER = Writer(_DIMENSION), Writer(_ANNOTATION)


def change_sizes(declared: Declared, change: Callable[[int, Dim], Dim]) -> None:
    """`change` is given each axis and its size, as that is written."""
    axes = count()

    def edit(dimension: bytes) -> bytes:
        old = decode_dimension(dimension)
        new = change(next(axes), old)
        if new == old or new is None:
            return dimension
        rest = _without(_DIMENSION, dimension, "dim_value", "dim_param")
        if isinstance(new, int):
            return _DIMENSION_WRITER.integer("dim_value", new) + rest
        return _DIMENSION_WRITER.text("dim_param", new) + rest

    _edit_type(declared, _DIMENSION, edit)


def replace_type(declared: Declared, type: Type) -> None:
    """Its notes stay, but not the old type's denotations."""
    notes = separated("ValueInfo", declared.encoded or b"")[0]
    declared.type, declared.encoded = type, type_field(type) + notes


def change_element(declared: Declared, element: int) -> None:
    def edit(tensor: bytes) -> bytes:
        return Writer(_TENSOR).integer("elem_type", element) + _without(
            _TENSOR, tensor, "elem_type"
        )

    if declared.type.element != element:
        _edit_type(declared, _TENSOR, edit)


def _edit_type(declared: Declared, message: str, edit: Callable[[bytes], bytes]) -> None:
    before = type_field(declared.type) if declared.encoded is None else declared.encoded
    after = _edited("ValueInfo", before, message, edit)
    if after != before:
        written = decode("ValueInfo", after).get("type")
        declared.encoded = after
        declared.type = meaning_of(decode_type(bytes(written))) if written else UNKNOWN


def change_annotated_names(graph: Graph, change: Callable[[str], str | None]) -> None:
    """Of the quantisation annotations. One that has a name for which None is given goes."""
    raw = split(graph.extra)
    tag = fields_of("Graph")["quantization_annotation"].number << 3 | DELIMITED
    if tag in raw:
        raw[tag] = list(filter(None, (_annotation(bytes(each), change) for each in raw[tag])))
        graph.extra = joined(raw_fields(raw))


def _annotation(data: bytes, change: Callable[[str], str | None]) -> bytes | None:
    fields = decode(_ANNOTATION, data)
    if (name := change(fields.get("tensor_name", ""))) is None:
        return None
    parts = [_ANNOTATION_WRITER.text("tensor_name", name)]
    for each in fields.get("quant_parameter_tensor_names", ()):
        pair = decode("StringStringEntry", each)
        if (name := change(pair.get("value", ""))) is None:
            return None
        entry = ENTRY.text("key", pair.get("key", "")) + ENTRY.text("value", name)
        parts.append(_ANNOTATION_WRITER.block("quant_parameter_tensor_names", entry))
    return b"".join(parts)


def _without(message: str, data: bytes, *names: str) -> bytes:
    numbers = {fields_of(message)[name].number for name in names}
    kept = {tag: values for tag, values in split(data).items() if tag >> 3 not in numbers}
    return joined(raw_fields(kept))


def _edited(message: str, data: bytes, target: str, edit: Callable[[bytes], bytes]) -> bytes:
    """With each `target` message that is within it edited."""
    if message == target:
        return edit(data)
    raw = split(data)
    for spec in fields_of(message).values():
        if spec.is_message and (tag := spec.number << 3 | DELIMITED) in raw:
            raw[tag] = [_edited(spec.kind, bytes(each), target, edit) for each in raw[tag]]
    return joined(raw_fields(raw))
