"""Tensors: small ones in full, large ones wherever the lifting keeps them."""

from __future__ import annotations

import re
from collections.abc import Iterable

from onnxc.lift import fields
from onnxc.lift.context import Lifting, field, numbers
from onnxc.support import limits
from onnxc.syntax import ast
from onnxc.tensors import storage
from onnxc.tensors.digests import TENSOR_KEY, digest_of
from onnxc.tensors.elements import BY_NUMBER, Element
from onnxc.tensors.external import entries_of
from onnxc.tensors.literals import look_like_values
from onnxc.tensors.spelling import spelled
from onnxc.wire.decode import Buffer, Fields
from onnxc.wire.encode import Piece, joined, varint
from onnxc.wire.schema import fields_of

_STORAGE = (*storage.DATA_FIELDS, "external_data", "data_location", "segment")
_IN_READABLE_FORM = frozenset(("name", "dims", "data_type", *_STORAGE))


def tensor(lifting: Lifting, data: Buffer, depth: int) -> ast.Tensor:
    decoded = lifting.decode("Tensor", data)
    element, dims = BY_NUMBER.get(decoded.get("data_type", 0)), storage.dims_of(decoded)
    type = ast.TensorType(
        0, 0, element.name if element else "undefined", tuple(map(str, dims)) or None
    )
    content = element and _content(lifting, decoded, element, storage.element_count(dims))
    if not content:
        raw_fields = [
            name for name in decoded if name in _STORAGE or (name == "data_type" and not element)
        ]
        given = fields.remaining(
            lifting, "Tensor", {name: decoded[name] for name in raw_fields}, (), depth
        )
        content = ast.Message(0, 0, given) if given else ast.Elements(0, 0, ())
    name = lifting.name(decoded["name"]) if decoded.get("name") else None
    annotation = fields.annotation(lifting, "Tensor", decoded, _IN_READABLE_FORM, depth)
    return ast.Tensor(0, 0, type, name, content, annotation)


def _content(lifting: Lifting, decoded: Fields, element: Element, count: int) -> ast.Data | None:
    """None if the elements are not stored as they should be."""
    stored = [
        name for name in _STORAGE if decoded.get(name) or (name == "segment" and name in decoded)
    ]
    if stored == ["external_data", "data_location"]:
        entries = entries_of(decoded)
        can_find = lifting.find_data and element.bits and count >= 0
        found = lifting.find_data(dict(entries), element.byte_count(count)) if can_find else None  # type: ignore[misc]
        return (
            _reference(lifting, entries)
            if found is None
            else _numbers(lifting, element, found, count)
        )
    if element.kind == "string":
        return _strings(lifting, decoded["string_data"]) if stored == ["string_data"] else None
    raw = storage.raw_bytes(decoded)
    if raw is None or (element.kind == "bool" and bytes(raw).translate(None, b"\0\1")):
        return None
    return _numbers(lifting, element, raw, count)


def _numbers(lifting: Lifting, element: Element, raw: Piece, count: int) -> ast.Data:
    if len(raw) > limits.INLINE_TENSOR_BYTES and (place := kept_elsewhere(lifting, raw)):
        return place
    if not count:
        return ast.Elements(0, 0, ())
    whole = raw if isinstance(raw, (bytes, memoryview)) else joined([raw])
    if lifting.is_plain and element.bits < 32 and (element.format or element.per_byte > 1):
        # onnx.parser takes these as the entries of `int32_data`.
        codes = whole if element.per_byte > 1 else storage.unpack(element, whole, count)
        if element.format and look_like_values(element, codes):
            lifting.has_doubtful_bits = True
        return numbers("{}", ",".join(map(str, codes)))
    return numbers("{}", without_payloads(lifting, spelled(element, whole, count)))


def kept_elsewhere(lifting: Lifting, raw: Piece) -> ast.ListValue | ast.Message | None:
    """A reference into the side file, or a summary. None if the text is to hold everything."""
    if not lifting.side_file:
        return _summary(lifting, [raw]) if lifting.summarises else None
    entries = lifting.side_file.add([raw])
    if "checksum" not in entries:
        entries[TENSOR_KEY] = digest_of([raw])
    return _reference(lifting, entries.items())


def without_payloads(lifting: Lifting, text: str) -> str:
    is_dropped = lifting.is_plain and ":" in text and lifting.drops("NaN payloads")
    return re.sub(":0x[0-9a-f]+", "", text) if is_dropped else text


def _strings(lifting: Lifting, strings: list[Buffer]) -> ast.Data:
    if lifting.summarises and sum(map(len, strings)) > limits.INLINE_TENSOR_BYTES:
        return _summary(lifting, [varint(len(each)) + each for each in strings])
    return ast.Elements(0, 0, list(map(lifting.string, strings)))


def _reference(lifting: Lifting, entries: Iterable[tuple[str, str]]) -> ast.ListValue:
    return ast.ListValue(0, 0, [ast.Pair(0, 0, *map(lifting.string, entry)) for entry in entries])


def _summary(lifting: Lifting, pieces: list[Piece]) -> ast.Message:
    return ast.Message(0, 0, [field("summary", lifting.string(digest_of(pieces)))])


def has_readable_form(lifting: Lifting, sparse: Buffer) -> bool:
    values = lifting.decode("SparseTensor", sparse).get("values")
    return values is not None and lifting.decode("Tensor", values).get("data_type", 0) in BY_NUMBER


def sparse_tensor(lifting: Lifting, data: Buffer, depth: int) -> ast.Tensor | None:
    if not has_readable_form(lifting, data):
        return None
    decoded = lifting.decode("SparseTensor", data)
    values = tensor(lifting, decoded["values"], depth + 1)
    parts = [field("values", values._replace(name=None))]
    if "indices" in decoded:
        indices = fields.value_of(
            lifting, fields_of("SparseTensor")["indices"], decoded["indices"], depth
        )
        parts.append(field("indices", indices))
    assert isinstance(values.type, ast.TensorType)
    dense = values.type._replace(dims=tuple(map(str, storage.dims_of(decoded))) or None)
    type = ast.ComposedType(0, 0, "sparse_tensor", [dense])
    return ast.Tensor(0, 0, type, values.name, ast.Message(0, 0, parts))
