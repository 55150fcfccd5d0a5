"""Shortcut: lifts a ValueInfoProto that is a name and a tensor's type, as protobuf writes them."""

from __future__ import annotations

from functools import lru_cache

from onnxc.operators.type_protos import decode_dimension, encode_dimension
from onnxc.operators.types import spell_dim
from onnxc.proto.decode import Buffer
from onnxc.syntax import ast
from onnxc.syntax.strings import spell_name
from onnxc.tensors.elements import BY_NUMBER

_make = tuple.__new__


def declaration(data: Buffer) -> ast.Declaration | None:
    if len(data) < 2 or data[0] != 0x0A or data[1] > 127 or not isinstance(data, bytes):
        return None
    name, type = data[2 : data[1] + 2].decode("latin-1"), _type(data[data[1] + 2 :])
    if type is None or not (name.isascii() and name.isprintable()):
        return None
    return _make(
        ast.Declaration,
        (0, 0, type, _make(ast.Name, (0, 0, spell_name(name), name)), None, None, None),
    )


@lru_cache(maxsize=4096)
def _type(field: bytes) -> ast.TensorType | None:
    size = len(field)
    if not 8 <= size < 128 or field[5] not in BY_NUMBER:
        return None
    # The tags and lengths of `type`, `tensor_type`, `elem_type` and `shape`.
    if field[:8] != bytes((0x12, size - 2, 0x0A, size - 4, 0x08, field[5], 0x12, size - 8)):
        return None
    dims, start = [], 8
    while start + 1 < size:
        dims.append(_dimension(field[start : (start := start + 2 + field[start + 1])]))
    if start != size or "" in dims:
        return None
    return _make(ast.TensorType, (0, 0, BY_NUMBER[field[5]].name, tuple(dims) or None))


@lru_cache(maxsize=4096)
def _dimension(field: bytes) -> str:
    """Empty if the field has more to it than a size or a symbol."""
    if field[0] != 0x0A or len(field) != field[1] + 2:
        return ""
    dim = decode_dimension(field[2:])
    return spell_dim(dim) if encode_dimension(dim) == field and str(dim).isprintable() else ""
