"""Types, in the readable form wherever that holds all of a TypeProto."""

from __future__ import annotations

from typing import Any

from onnxc.codec.types import decode_type, encode_type
from onnxc.ir.types import Type, spell_dim
from onnxc.lift.context import Lifting, word
from onnxc.syntax import ast
from onnxc.syntax.strings import spell_dotted
from onnxc.tensors.elements import BY_NUMBER
from onnxc.wire.schema import fields_of


def type_of(lifting: Lifting, data: bytes, depth: int) -> ast.Type | None:
    essence = _essence(lifting, "Type", data, depth)
    type = decode_type(data)
    if lifting.is_plain and (names := _odd_names(type)):
        lifting.note_odd_names("opaque types with a missing or a quoted name", names)
    is_whole = essence == _essence(lifting, "Type", encode_type(type), depth)
    return written(type, lifting) if is_whole or lifting.drops("denotations") else None


def _odd_names(type: Type) -> list[str]:
    if type.kind != "opaque":
        return _odd_names(type.inner) if type.inner else []
    domain, name = map(str, type.shape or ())
    spelt = [spell_dotted(each) for each in (domain, name) if each]
    return spelt if (domain and not name) or any('"' in each for each in spelt) else []


def _essence(lifting: Lifting, message: str, data: bytes, depth: int) -> dict[str, Any]:
    """A message without the defaults that some writers spell out."""
    essence = {}
    for name, value in lifting.decode(message, data, depth).items():
        spec = fields_of(message)[name]
        if spec.is_message:
            parts = value if spec.is_repeated else [value]
            essence[name] = [_essence(lifting, spec.kind, part, depth + 1) for part in parts]
        elif value or spec.in_oneof:
            essence[name] = value
    return essence


def written(type: Type, lifting: Lifting) -> ast.Type | None:
    """None if the text has no spelling for it."""
    if type.element not in BY_NUMBER:
        return None
    element = BY_NUMBER[type.element].name
    if type.kind in ("tensor", "sparse_tensor"):
        dims = tuple(
            lifting.name(dim).text if isinstance(dim, str) else spell_dim(dim)
            for dim in type.shape or ()
        )
        tensor = ast.TensorType(0, 0, element, None if type.shape == () else dims)
        return tensor if type.kind == "tensor" else ast.ComposedType(0, 0, type.kind, [tensor])
    if type.kind == "opaque":
        domain, name = (
            word(spell_dotted(str(part))) if part else None for part in type.shape or ()
        )
        return ast.ComposedType(
            0, 0, type.kind, [domain, name] if domain else [name] if name else []
        )
    inner = type.inner and written(type.inner, lifting)
    if type.kind == "unknown" or (type.inner and inner is None):
        return None
    return ast.ComposedType(
        0, 0, type.kind, [word(element), inner] if type.kind == "map" else [inner]
    )
