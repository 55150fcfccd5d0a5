"""The bytes of protobuf's own message objects."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from onnxc.wire.encode import varint
from onnxc.wire.schema import DELIMITED


def serialized(message: Any) -> bytes:
    """Also of a message over 2 GiB, which protobuf can hold but not write."""
    from google.protobuf.message import EncodeError

    try:
        return bytes(message.SerializeToString())
    except (EncodeError, ValueError):
        return b"".join(_fields(message))


def _fields(message: Any) -> Iterator[bytes]:
    for field, value in message.ListFields():
        if field.type not in (field.TYPE_MESSAGE, field.TYPE_BYTES):
            yield type(message)(**{field.name: value}).SerializeToString()
            continue
        is_single = isinstance(value, bytes) or hasattr(value, "ListFields")
        for item in [value] if is_single else value:
            content = item if isinstance(item, bytes) else serialized(item)
            yield varint(field.number << 3 | DELIMITED) + varint(len(content))
            yield content
