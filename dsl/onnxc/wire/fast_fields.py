"""Fast path: steps over the fields of a short message that stand in the order protobuf writes them.

A length takes one or two bytes here. Whatever is laid out otherwise is left to `decode`.
"""

from __future__ import annotations

from collections.abc import Container

_KEY, _VALUE = 0x0A, 0x12


def skip(data: bytes, position: int, tags: Container[int]) -> int:
    """Where the whole fields that have one of these one-byte tags end."""
    size = len(data)
    while position + 1 < size and data[position] in tags:
        end = position + 2 + (length := data[position + 1])
        if length > 127:
            if position + 2 == size or data[position + 2] > 127:
                break
            end += (data[position + 2] << 7) - 127
        if end > size:
            break
        position = end
    return position


def are_entries(data: bytes, position: int, tag: int) -> bool:
    """Whether all that is left is fields with this tag, each a key and a value."""
    size = len(data)
    try:
        while position < size:
            key, length = position + 2, data[position + 1]
            if length > 127:
                key, length = key + 1, length - 128 + (data[key] << 7)
            if data[position] != tag or data[key] != _KEY or data[key + 1] > 127 or length >> 14:
                return False
            position, value = key + length, key + 2 + data[key + 1]
            start, length = value + 2, data[value + 1]
            if length > 127:
                start, length = start + 1, length - 128 + (data[start] << 7)
            if data[value] != _VALUE or start + length != position:
                return False
    except IndexError:
        return False
    return position == size
