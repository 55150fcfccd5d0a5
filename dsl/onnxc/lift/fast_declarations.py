"""Fast path: lifts ValueInfoProtos that are a name and a tensor's type, as protobuf writes them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial

from onnxc.codec.types import decode_dimension, encode_dimension
from onnxc.ir.types import spell_dim
from onnxc.support.records import make
from onnxc.syntax import ast
from onnxc.syntax.columns import WORTH_COLUMNS, tensor_type
from onnxc.tensors.elements import BY_NUMBER
from onnxc.wire.decode import Buffer

Lifted = ast.Declaration | ast.DeclarationRun


def declarations(
    encoded: Sequence[Buffer], in_general: Callable[[Buffer], ast.Declaration]
) -> list[Lifted]:
    lifted: list[Lifted] = []
    types: list[str] = []
    names: list[str] = []
    for data in encoded:
        if isinstance(data, bytes) and len(data) > 2 and data[0] == 0x0A and data[1] < 128:
            cut = data[1] + 2
            name, type = data[2:cut].decode("latin-1"), _type(data[cut:])
            if type and name.isascii() and name.isprintable() and not ('"' in name or "\\" in name):
                types.append(type)
                names.append(name if name.isidentifier() else f'"{name}"')
                continue
        lifted += [*_run(types, names), in_general(data)]
        types, names = [], []
    lifted += _run(types, names)
    return lifted


def _run(types: list[str], names: list[str]) -> Sequence[Lifted]:
    if len(names) < WORTH_COLUMNS:
        return _trees(types, names)
    return [ast.DeclarationRun(0, 0, types, names, partial(_trees, types, names))]


def _trees(types: list[str], names: list[str]) -> list[ast.Declaration]:
    return list(map(_tree, types, names))


def _tree(type: str, spelling: str) -> ast.Declaration:
    name = make(ast.Name, (0, 0, spelling, spelling.strip('"')))
    return make(ast.Declaration, (0, 0, tensor_type(type), name, None, None, None))


@lru_cache(maxsize=4096)
def _type(field: bytes) -> str:
    """Its spelling; empty if there is more to it than an element type and a shape."""
    size = len(field)
    if not 8 <= size < 128 or field[5] not in BY_NUMBER:
        return ""
    if not field.startswith(_heading(size, field[5])):
        return ""
    dims, start = [], 8
    while start + 1 < size:
        dims.append(_dimension(field[start : (start := start + 2 + field[start + 1])]))
    if start != size or "" in dims:
        return ""
    element = BY_NUMBER[field[5]].name
    return f"{element}[{', '.join(dims)}]" if dims else element


@cache
def _heading(size: int, element: int) -> bytes:
    """The tags and lengths of `type`, `tensor_type`, `elem_type` and `shape`."""
    return bytes((0x12, size - 2, 0x0A, size - 4, 0x08, element, 0x12, size - 8))


@lru_cache(maxsize=4096)
def _dimension(field: bytes) -> str:
    """Empty if the field has more to it than a size or a symbol with no comma."""
    if field[0] != 0x0A or len(field) != field[1] + 2:
        return ""
    dim = decode_dimension(field[2:])
    is_plain = encode_dimension(dim) == field and str(dim).isprintable() and "," not in str(dim)
    return spell_dim(dim) if is_plain else ""
