"""Fast path: reads many floats at once, through doubles, and knows when that may misround."""

from __future__ import annotations

import re
from struct import Struct, pack_into
from typing import Any

from onnxc.tensors.floats import FLOAT32, Format, code_of

# Below this many characters, importing orjson costs more than it saves.
_WORTH_ORJSON = 1 << 16
# A double halfway between two normal float32 ends in a one and 28 zeros.
_HALFWAY = re.compile(rb"\0\0\0[\x10\x30\x50\x70\x90\xb0\xd0\xf0]")
# Top bytes of doubles, except from float32's subnormals down, where ties lie elsewhere and numbers
# vanish, and except inf and NaN.
_ORDINARY = bytes(top for top in range(256) if top & 0x7F == 0 or 0x38 < top & 0x7F < 0x7F)
_SPECIAL = re.compile(rb"[\x7f\xff]")


def parse_json(chunk: str) -> list[Any] | None:
    """The numbers of a long chunk, if JSON spells them the same way."""
    if len(chunk) < _WORTH_ORJSON:
        return None
    import orjson

    try:
        values: list[Any] = orjson.loads(f"[{chunk}]")
    except orjson.JSONDecodeError:
        return None
    return values or None


def read(format: Format, chunk: str) -> bytes | None:
    """The bits of comma-separated numbers; None if one of them needs a closer look."""
    try:
        values = tuple(parse_json(chunk) or map(float, chunk.split(",")))
        doubles = Struct(f"<{len(values)}d").pack(*values)
        tops = doubles[7::8]
        is_tiny = 0 in tops or 0x80 in tops
        if is_tiny and re.search(r"-(?<=[eE]-)\d{3}", chunk):  # it may have vanished
            return None
        if 0 in tops and re.search(r"-0(?![.\deE])", chunk):  # JSON reads `-0` as the integer 0
            values = tuple(map(float, chunk.split(",")))
            doubles = Struct(f"<{len(values)}d").pack(*values)
        if format != FLOAT32:
            return None if _SPECIAL.search(tops) else doubles
        singles = Struct(f"<{len(values)}f").pack(*values)
        doubtful = _halfway(doubles)
        if tops.translate(None, _ORDINARY):
            doubtful += [index for index, top in enumerate(tops) if top not in _ORDINARY]
        return _reread(singles, chunk, doubtful) if doubtful else singles
    except (ValueError, OverflowError):
        return None


def _halfway(doubles: bytes) -> list[int]:
    indices, position = [], 0
    while found := _HALFWAY.search(doubles, position):
        index, misalignment = divmod(found.start(), 8)
        if not misalignment:
            indices.append(index)
        position = index * 8 + 8
    return indices


def _reread(singles: bytes, chunk: str, indices: list[int]) -> bytes | None:
    mended, spellings = bytearray(singles), chunk.split(",")
    for index in indices:
        code = code_of(FLOAT32, spellings[index].strip())
        if code in (0, FLOAT32.sign_bit):
            return None
        pack_into("<I", mended, 4 * index, code)
    return bytes(mended)
