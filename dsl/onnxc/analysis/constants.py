"""The one reader of Constant nodes. It needs no NumPy."""

from __future__ import annotations

import struct

from onnxc.ir.graph import Attribute, Node
from onnxc.ir.tensors import Tensor
from onnxc.tensors.elements import FLOAT, INT64, STRING
from onnxc.wire.decode import decode
from onnxc.wire.encode import Writer


def constant_of(node: Node) -> Tensor | None:
    """None for any other node, and for a Constant whose value is a function's attribute."""
    if node.op.standard_name != "Constant" or len(node.op.attributes) != 1:
        return None
    attribute = node.op.attributes[0]
    _, kind, value, *_ = attribute
    if value is None or isinstance(value, Tensor):
        return value
    items = value if kind.endswith("s") else (value,)
    dims = (len(items),) if kind.endswith("s") else ()
    match kind.removesuffix("s"):
        case "int":
            return Tensor(INT64, dims, [struct.pack(f"<{len(items)}q", *items)])
        case "float":
            return Tensor(FLOAT, dims, [_float_bytes(attribute, items)])
        case "string":
            field = Writer("Tensor")
            return Tensor(STRING, dims, None, [field.text("string_data", each) for each in items])
    return None


def _float_bytes(attribute: Attribute, items: tuple[float, ...]) -> bytes:
    """A Python float turns a signalling NaN into a quiet one, so a NaN is read as it was given."""
    if attribute.encoded and any(each != each for each in items):
        return bytes(
            decode("Attribute", attribute.encoded)["f" if attribute.kind == "float" else "floats"]
        )
    return struct.pack(f"<{len(items)}f", *items)
