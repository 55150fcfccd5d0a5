"""Writes protobuf's wire format."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from onnxc.wire.schema import DELIMITED, fields_of

_ONE_BYTE = [bytes((value,)) for value in range(128)]
_AT_HAND = frozenset((bytes, memoryview))


class Deferred(Protocol):
    """Bytes that stay in their file until the model is written."""

    def __len__(self) -> int: ...
    def chunks(self) -> Iterator[bytes | memoryview]: ...


Piece = bytes | memoryview | Deferred


def varint(value: int) -> bytes:
    if 0 <= value < 128:
        return _ONE_BYTE[value]
    if 0 < value < 1 << 14:
        return bytes((value & 127 | 128, value >> 7))
    value &= 0xFFFF_FFFF_FFFF_FFFF
    encoded = bytearray()
    while value > 127:
        encoded.append(value & 127 | 128)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def utf8(text: str) -> bytes:
    """Lone surrogates stand for the bytes that are not UTF-8, as they do in file names."""
    return text.encode("utf-8", "surrogateescape")


class Prefixes(dict[int, str]):
    """A field's tag and length by length, as Latin-1: an f-string joins faster than bytes do."""

    def __init__(self, tag: bytes) -> None:
        self._tag = tag

    def __missing__(self, length: int) -> str:
        prefix = self[length] = (self._tag + varint(length)).decode("latin-1")
        return prefix


class Writer:
    """Encodes the fields of one kind of message, by name."""

    def __init__(self, message: str) -> None:
        fields = fields_of(message).values()
        self._tags = {field.name: varint(field.number << 3 | field.wire_type) for field in fields}
        self._block_tags = {field.name: varint(field.number << 3 | DELIMITED) for field in fields}

    def integer(self, field: str, value: int) -> bytes:
        return self._tags[field] + varint(value)

    def fixed(self, field: str, bits: bytes) -> bytes:
        return self._tags[field] + bits

    def block(self, field: str, content: bytes) -> bytes:
        """A nested message, a string of bytes, or packed numbers."""
        return self._block_tags[field] + varint(len(content)) + content

    def text(self, field: str, value: str) -> bytes:
        return self.block(field, value.encode("utf-8", "surrogateescape"))

    def texts(self, field: str, values: Iterable[str]) -> bytes:
        return b"".join([self.text(field, value) for value in values])

    def integers(self, field: str, values: Iterable[int]) -> bytes:
        tag = self._tags[field]
        return b"".join([tag + varint(value) for value in values])

    def prefixes(self, field: str) -> Prefixes:
        return Prefixes(self._block_tags[field])

    def pieces(self, field: str, content: list[Piece]) -> list[Piece]:
        """As `block`, without copying the content."""
        return [self._block_tags[field] + varint(sum(map(len, content))), *content]


def chunks_of(pieces: Iterable[Piece]) -> Iterator[bytes | memoryview]:
    for piece in pieces:
        if isinstance(piece, (bytes, memoryview)):
            yield piece
        else:
            yield from piece.chunks()


def joined(pieces: Iterable[Piece]) -> bytes:
    if isinstance(pieces, list) and _AT_HAND.issuperset(map(type, pieces)):
        return b"".join(pieces)
    return b"".join(chunks_of(pieces))


MODEL = Writer("Model")
GRAPH = Writer("Graph")
FUNCTION = Writer("Function")
NODE = Writer("Node")
ATTRIBUTE = Writer("Attribute")
VALUE_INFO = Writer("ValueInfo")
TENSOR = Writer("Tensor")
OPSET = Writer("OperatorSetId")
ENTRY = Writer("StringStringEntry")


def raw_field(tag: int, value: int | bytes | memoryview) -> list[Piece]:
    """One field as `decode.split` gives it."""
    if isinstance(value, int):
        return [varint(tag) + varint(value)]
    return [varint(tag) + varint(len(value)) if tag & 7 == DELIMITED else varint(tag), value]


def raw_fields(fields: Mapping[int, Sequence[Any]]) -> list[Piece]:
    return [
        piece for tag, values in fields.items() for each in values for piece in raw_field(tag, each)
    ]
