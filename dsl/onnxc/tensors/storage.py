"""The ways in which a TensorProto holds its elements, all reduced to the bytes of `raw_data`."""

from __future__ import annotations

import math
from array import array
from collections.abc import Sequence

from onnxc.tensors.elements import BY_NUMBER, Element
from onnxc.wire.decode import Buffer, Fields, integers

DATA_FIELDS = (
    *("raw_data", "float_data", "double_data", "string_data"),
    *("int32_data", "int64_data", "uint64_data"),
)


def dims_of(tensor: Fields) -> list[int]:
    return integers(tensor.get("dims", b""))


def element_count(dims: Sequence[int]) -> int:
    """The product of the dimensions, held below 2**128 so that a long list stays cheap."""
    if len(dims) < 16:
        return math.prod(dims)
    count = 1
    for dim in dims:
        count = max(min(count * dim, 1 << 128), -1 << 128)
    return count


def raw_bytes(tensor: Fields) -> Buffer | None:
    """A decoded tensor's numbers; None if it is not well formed, or they are kept elsewhere."""
    element = BY_NUMBER.get(tensor.get("data_type", 0))
    dims = dims_of(tensor)
    stored = [field for field in DATA_FIELDS if field in tensor]
    if not element or not element.bits or min(dims, default=0) < 0 or _is_partial(tensor):
        return None
    if stored not in ([], ["raw_data"], [element.field]):
        return None
    count = element_count(dims)
    raw: Buffer | None = tensor[stored[0]] if stored else b""
    if stored and "int" in stored[0]:
        raw = _from_integers(element, integers(tensor[element.field], element.field[:-5]), count)
    return raw if raw is not None and len(raw) == element.byte_count(count) else None


def _is_partial(tensor: Fields) -> bool:
    return "segment" in tensor or "external_data" in tensor or tensor.get("data_location") == 1


def _from_integers(element: Element, entries: list[int], count: int) -> bytes | None:
    low, high = (0, 255) if element.per_byte > 1 else element.bounds
    if entries and not low <= min(entries) <= max(entries) <= high:
        return None
    if element.per_byte > 1:
        return bytes(entries)
    return pack(element, entries) if len(entries) == count else None


def pack(element: Element, codes: Sequence[int]) -> bytes:
    """Integers, or the bit patterns of floats, as `raw_data`."""
    whole = array(element.array_code, codes).tobytes()
    if element.bits >= 8:
        return whole
    bits = element.bits
    masked = whole.translate(bytes(code & (1 << bits) - 1 for code in range(256)))
    if bits == 6:
        groups = (masked[start : start + 4] for start in range(0, len(masked), 4))
        packed = b"".join(
            sum(code << 6 * lane for lane, code in enumerate(group)).to_bytes(3, "little")
            for group in groups
        )
        return packed[: element.byte_count(len(codes))]
    # One long integer for each position within a byte shifts all its elements at once.
    lanes = range(element.per_byte)
    total = sum(
        int.from_bytes(masked[lane :: len(lanes)], "little") << bits * lane for lane in lanes
    )
    return total.to_bytes(element.byte_count(len(codes)), "little")


def unpack(element: Element, raw: Buffer, count: int) -> Sequence[int]:
    """The inverse of `pack`; a complex number gives two."""
    if element.bits >= 8:
        codes = array(element.array_code)
        codes.frombytes(raw)
        return codes
    bits, step = element.bits, 3 if element.bits == 6 else 1
    groups = (int.from_bytes(raw[at : at + step], "little") for at in range(0, len(raw), step))
    low, mask, shifts = element.bounds[0], (1 << bits) - 1, range(0, 8 * step, bits)
    values = (((group >> shift) - low & mask) + low for group in groups for shift in shifts)
    return array("b", values)[:count]
