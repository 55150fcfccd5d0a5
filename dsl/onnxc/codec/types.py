"""The checker's types to and from encoded TypeProtos."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from onnxc.ir.types import UNKNOWN, Dim, Type, declared_dim
from onnxc.wire.decode import decode
from onnxc.wire.encode import Writer

TYPE = Writer("Type")
# A sparse tensor's type has the same fields as a tensor's, and an optional's as a sequence's.
_TENSOR = Writer("Type.Tensor")
_CONTAINER = Writer("Type.Sequence")
_MAP = Writer("Type.Map")
_OPAQUE = Writer("Type.Opaque")
_SHAPE = Writer("TensorShape")
_DIMENSION = Writer("TensorShape.Dimension")

TYPE_FIELDS = {
    "tensor": "tensor_type",
    "sparse_tensor": "sparse_tensor_type",
    "seq": "sequence_type",
    "optional": "optional_type",
    "map": "map_type",
    "opaque": "opaque_type",
}
TYPE_KINDS = {field: kind for kind, field in TYPE_FIELDS.items()}


@lru_cache(maxsize=8192)
def encode_type(type: Type) -> bytes:
    """Exact for a type as it is written: a container with no `inner` gets no such field."""
    if type.kind == "tensor" and type.element and type.shape is not None:  # by far the commonest
        shape = _TENSOR.block("shape", b"".join(map(encode_dimension, type.shape)))
        return TYPE.block("tensor_type", _TENSOR.integer("elem_type", type.element) + shape)
    if type.kind not in TYPE_FIELDS:
        return b""
    return TYPE.block(TYPE_FIELDS[type.kind], b"".join(_content(type)))


def _content(type: Type) -> Iterable[bytes]:
    if type.kind == "opaque":
        for field, part in zip(("domain", "name"), type.shape or (), strict=False):
            yield _OPAQUE.text(field, str(part)) if part else b""
    elif type.kind in ("tensor", "sparse_tensor"):
        yield _TENSOR.integer("elem_type", type.element) if type.element else b""
        if type.shape is not None:
            yield _TENSOR.block("shape", b"".join(map(encode_dimension, type.shape)))
    elif type.kind == "map":
        yield _MAP.integer("key_type", type.element) if type.element else b""
        yield _MAP.block("value_type", encode_type(type.inner)) if type.inner else b""
    elif type.inner:
        yield _CONTAINER.block("elem_type", encode_type(type.inner))


@lru_cache(maxsize=8192)
def encode_dimension(dim: Dim) -> bytes:
    if isinstance(dim, int):
        return _SHAPE.block("dim", _DIMENSION.integer("dim_value", dim))
    return _SHAPE.block("dim", b"" if dim is None else _DIMENSION.text("dim_param", dim))


@lru_cache(maxsize=8192)
def decode_type(data: bytes) -> Type:
    """The type exactly as it is written, less its denotations."""
    fields = decode("Type", data)
    field = next((name for name in fields if name in TYPE_KINDS), None)
    if field is None:
        return UNKNOWN
    kind, content = TYPE_KINDS[field], fields[field]
    if kind == "opaque":
        parts = decode("Type.Opaque", content)
        return Type(kind, shape=(parts.get("domain", ""), parts.get("name", "")))
    if kind in ("tensor", "sparse_tensor"):
        parts = decode("Type.Tensor", content)
        dims = decode("TensorShape", parts["shape"]).get("dim", ()) if "shape" in parts else None
        shape = None if dims is None else tuple(decode_dimension(bytes(dim)) for dim in dims)
        return Type(kind, parts.get("elem_type", 0), shape)
    parts = decode("Type.Map" if kind == "map" else "Type.Sequence", content)
    inner = parts.get("value_type" if kind == "map" else "elem_type")
    return Type(
        kind, parts.get("key_type", 0), None, None if inner is None else decode_type(bytes(inner))
    )


@lru_cache(maxsize=8192)
def decode_dimension(data: bytes) -> Dim:
    fields = decode("TensorShape.Dimension", data)
    dim: Dim = fields.get("dim_value", fields.get("dim_param"))
    return dim


@lru_cache(maxsize=8192)
def meaning_of(written: Type) -> Type:
    """What a written type says of a value."""
    if written.kind in ("seq", "optional", "map"):
        return written._replace(inner=meaning_of(written.inner or UNKNOWN))
    if written.kind == "opaque" or not written.shape:
        return written
    shape = tuple(map(declared_dim, written.shape))
    return written if shape == written.shape else written._replace(shape=shape)
