"""Reads protobuf's wire format, one level at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from onnxc.support import limits
from onnxc.wire.encode import varint
from onnxc.wire.schema import (
    ATTRIBUTE_WORDS,
    DELIMITED,
    ENUMS,
    FIXED32,
    FIXED64,
    VARINT,
    Field,
    fields_of,
)

Buffer = bytes | memoryview
Fields = dict[str, Any]

# Longer content is viewed, not copied.
_COPIED_BYTES = 1 << 16
# Once a field of a long message has come this often, its repeats are read from a copied window.
_MANY = 64
_WINDOW = 1 << 14
_FIXED_SIZES = {FIXED32: 4, FIXED64: 8}
_STARTS_WITH_VARINT = frozenset((DELIMITED, VARINT))
_TEXT, _TEXTS, _ONE, _ALL, _KIND = "text", "texts", "message", "messages", "kind of attribute"
_UNCOMMON = "", ""


class DecodeError(Exception):
    def __init__(self, is_truncated: bool = False) -> None:
        self.is_truncated = is_truncated


class TooDeep(Exception):
    """Messages are nested deeper than protobuf would load."""


class Packed(bytes):
    """A repeated number field, still encoded: varints, or little-endian floats."""


def decode(message: str, data: Buffer, on_unknown: Callable[[str], None] | None = None) -> Fields:
    """The fields that are present, by name.

    Nested messages and floats stay bytes, and repeated numbers stay `Packed`. Strings are `str`,
    with lone surrogates for bytes that are not UTF-8.
    """
    return interpret(message, split(data), on_unknown)


def interpret(
    message: str, raw: dict[int, list[Any]], on_unknown: Callable[[str], None] | None = None
) -> Fields:
    common = _common_fields(message)
    found: Fields = {}
    for tag, values in raw.items():
        name, form = common.get(tag, _UNCOMMON)
        if form is _TEXT:
            found[name] = str(values[-1], "utf-8", "surrogateescape")
        elif form is _ALL:
            found[name] = values
        elif form is _ONE and len(values) == 1:
            found[name] = values[0]
        elif form is _TEXTS:
            found[name] = [str(each, "utf-8", "surrogateescape") for each in values]
        elif form is _KIND and values[-1] in ATTRIBUTE_WORDS:
            found[name] = values[-1]
        elif not _add_field(found, message, tag, values) and on_unknown:
            on_unknown(f"field {tag >> 3} of {message}Proto")
    return found


def _add_field(found: Fields, message: str, tag: int, values: list[Any]) -> bool:
    """False if the field, or its value in an enum, is unknown."""
    field = _fields_by_tag(message).get(tag)
    if field is None or (field.kind in ENUMS and values[-1] not in ENUMS[field.kind].values()):
        return False
    if not field.is_repeated:
        if field.in_oneof:
            for rival in [name for name in found if _in_oneof(message, name)]:
                del found[rival]
        found[field.name] = _single(field, values)
    elif field.wire_type != DELIMITED:
        found[field.name] = Packed(found.get(field.name, b"") + _pack(tag, values))
    else:
        found[field.name] = values
    return True


@cache
def _common_fields(message: str) -> dict[int, tuple[str, str]]:
    """By tag, the name and form of each field that needs next to no interpreting."""
    common = {}
    for tag, field in _fields_by_tag(message).items():
        if field.is_message and not field.in_oneof:
            common[tag] = field.name, _ALL if field.is_repeated else _ONE
        elif field.kind == "string" and not field.in_oneof:
            common[tag] = field.name, _TEXTS if field.is_repeated else _TEXT
        elif field.kind == "AttributeType":
            common[tag] = field.name, _KIND
    return common


def split(data: Buffer) -> dict[int, list[Any]]:
    """The raw values of a message, by tag."""
    values: dict[int, list[Any]] = {}
    position, size = 0, len(data)
    view = memoryview(data) if size > _COPIED_BYTES else None
    if view is None or isinstance(data, bytes):
        data = bytes(data)
    is_view = isinstance(data, memoryview)
    try:
        while position < size:
            tag = data[position]
            position += 1
            if tag > 127 and data[position] < 128:  # the type of every attribute
                tag += (data[position] << 7) - 128
                position += 1
            elif tag > 127:
                tag, position = read_varint(data, position - 1)
            wire_type = tag & 7
            if wire_type in _STARTS_WITH_VARINT:
                value: Any = data[position]
                position += 1
                if value > 127 and data[position] < 128:  # the length of most nodes
                    value += (data[position] << 7) - 128
                    position += 1
                elif value > 127:
                    value, position = read_varint(data, position - 1)
            else:
                value = _FIXED_SIZES[wire_type]
            if wire_type != VARINT:
                start, position = position, position + value
                if view is not None and value > _COPIED_BYTES:
                    value = view[start:position]
                else:
                    value = bytes(data[start:position]) if is_view else data[start:position]
            if tag in values:
                values[tag].append(value)
                if view is not None and wire_type == DELIMITED and len(values[tag]) > _MANY:
                    window = bytes(view[position : position + _WINDOW])
                    position += _split_repeats(window, tag, values[tag])
            elif tag < 8:
                raise DecodeError
            else:
                values[tag] = [value]
    except KeyError:
        raise DecodeError from None
    except IndexError:
        raise DecodeError(is_truncated=True) from None
    if position > size:
        raise DecodeError(is_truncated=True)
    return values


def _split_repeats(data: bytes, tag: int, values: list[Any]) -> int:
    """Takes the leading fields that have one short tag and are whole; gives their size."""
    position, size = 0, len(data)
    while position + 2 < size and data[position] == tag < 128:
        start, length = position + 2, data[position + 1]
        if length > 127:
            # A length of three bytes comes out as more than a window holds.
            start, length = start + 1, length - 128 + (data[start] << 7)
        if (end := start + length) > size:
            break
        values.append(data[start:end])
        position = end
    return position


def read_varint(data: Buffer, position: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte = data[position]
        position += 1
        value |= (byte & 127) << shift
        if byte < 128:
            return value & 0xFFFF_FFFF_FFFF_FFFF, position
    raise DecodeError


def integers(packed: bytes, kind: str = "int64") -> list[int]:
    if packed.isascii():
        return list(packed)
    if packed[-1] > 127:
        raise DecodeError
    values, position = [], 0
    while position < len(packed):
        value, position = read_varint(packed, position)
        values.append(_signed(value, kind))
    return values


def _signed(value: int, kind: str) -> int:
    if kind == "uint64":
        return value
    half = 1 << (31 if kind == "int32" else 63)
    return (value + half) % (2 * half) - half


def _text(data: Buffer) -> str:
    return str(data, "utf-8", "surrogateescape")


def _single(field: Field, values: list[Any]) -> Any:
    """Of a field that is given twice, messages merge and the last of anything else wins."""
    if field.is_message:
        return values[0] if len(values) == 1 else b"".join(values)
    if field.kind == "string":
        return _text(values[-1])
    return _signed(values[-1], field.kind) if field.wire_type == VARINT else values[-1]


def _pack(tag: int, values: list[Any]) -> bytes:
    return b"".join(map(varint, values) if tag & 7 == VARINT else values)


def _in_oneof(message: str, name: str) -> bool:
    return fields_of(message)[name].in_oneof


@cache
def _fields_by_tag(message: str) -> dict[int, Field]:
    fields = fields_of(message).values()
    packed = {field.number << 3 | DELIMITED: field for field in fields if field.is_repeated}
    return packed | {field.number << 3 | field.wire_type: field for field in fields}


def messages_in(message: str, data: Buffer, depth: int = 0) -> Iterator[tuple[str, Fields]]:
    """A message and all within it, each with its kind."""
    if depth > limits.MESSAGE_DEPTH:
        raise TooDeep
    fields = decode(message, data)
    yield message, fields
    for name, value in fields.items():
        if (spec := fields_of(message)[name]).is_message:
            for each in value if spec.is_repeated else [value]:
                yield from messages_in(spec.kind, each, depth + 1)
