"""Attributes and constants in a few words, for pictures. What could be a weight is left out."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.analysis.arrays import array_of
from onnxc.diagnostics import shorten
from onnxc.ir.graph import Attribute
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import Type
from onnxc.tensors.elements import BOOL, ELEMENT_ATTRIBUTES, STRING, element_name
from onnxc.tensors.storage import element_count

# Longer lists are taken for weights, and shorter ones for settings: axes, pads, scales.
MOST_INTEGERS, MOST_FLOATS = 16, 8


def attribute_text(attribute: Attribute) -> str:
    value = attribute.value
    if value is None:
        return f"@{attribute.reference or ''}"
    if isinstance(value, Tensor):
        return elements_text(value.type, value) or str(value.type)
    if attribute.name in ELEMENT_ATTRIBUTES and isinstance(value, int):
        return element_name(value)
    if attribute.kind.endswith("s"):
        return _list(value) if _are_few(value) else f"{len(value):,} {attribute.kind}"
    return _item(value)


def elements_text(type: Type, tensor: Tensor | None) -> str:
    """Of a scalar or a short vector whose elements are known. Else empty."""
    data: Sequence[object] | None = type.data
    if type.shape is None or sum(size != 1 for size in type.shape) > 1:
        return ""
    if data is None and tensor and tensor.element != STRING:
        array = array_of(tensor) if 0 <= element_count(tensor.dims) <= MOST_FLOATS else None
        data = None if array is None else array.ravel().tolist()
    if data is None or not _are_few(data):
        return ""
    if type.element == BOOL:
        data = [bool(each) if isinstance(each, int) else each for each in data]
    words = ", ".join(each if isinstance(each, str) else _item(each) for each in data)
    return "[" * len(type.shape) + words + "]" * len(type.shape)


def _are_few(items: Sequence[object]) -> bool:
    return len(items) <= (MOST_FLOATS if items and isinstance(items[0], float) else MOST_INTEGERS)


def _list(items: Sequence[object]) -> str:
    return f"[{', '.join(map(_item, items))}]"


def _item(value: object) -> str:
    if isinstance(value, str):
        return f'"{shorten(value)}"'
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, Tensor):
        return str(value.type)
    if isinstance(value, int) and abs(value) >= 2**63 - 1:  # as in a Slice to the end
        return "max" if value > 0 else "min"
    return str(value).lower() if isinstance(value, (int, complex, Type)) else "..."
