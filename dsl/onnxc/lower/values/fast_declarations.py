"""Fast path: lowers a run of declarations like `float[N, 3] x` without making a tree for each."""

from __future__ import annotations

from functools import lru_cache
from itertools import count, repeat

from onnxc.codec.types import encode_dimension
from onnxc.diagnostics import Problem
from onnxc.ir.graph import Declared
from onnxc.ir.types import Dim, Type, declared_dim
from onnxc.lower.values import written_types
from onnxc.syntax import ast
from onnxc.tensors.elements import BY_NAME
from onnxc.wire.encode import VALUE_INFO, Writer

_TYPE = VALUE_INFO.prefixes("type")
_TENSOR, _SHAPE = Writer("Type").prefixes("tensor_type"), Writer("Type.Tensor").prefixes("shape")


def lower(run: ast.DeclarationRun) -> list[Declared] | None:
    """None if one of the types is not simply an element and a shape."""
    try:
        encoded, types = zip(*map(_facts, run.types), strict=True)
    except (KeyError, Problem):
        return None
    names = "\n".join(run.names).replace('"', "").split("\n")
    origins = zip(repeat(lambda index: run.expand()[index]), count())
    return list(map(Declared, names, types, encoded, origins))


@lru_cache(maxsize=8192)
def _facts(spelling: str) -> tuple[bytes, Type]:
    """A type's encoded field and its meaning; raises if its element or rank is unknown."""
    name, _, rest = spelling.partition("[")
    element = BY_NAME[name]
    if rest == "]" or not element.number:
        raise KeyError(spelling)
    dims, shape = zip(*map(_dimension, rest[:-1].split(",")), strict=True) if rest else ((), ())
    encoded = "".join(dims)
    encoded = f"\x08{element.number:c}{_SHAPE[len(encoded)]}{encoded}"  # 8 is `elem_type`'s tag
    encoded = _TENSOR[len(encoded)] + encoded
    return (_TYPE[len(encoded)] + encoded).encode("latin-1"), Type("tensor", element.number, shape)


@lru_cache(maxsize=8192)
def _dimension(spelling: str) -> tuple[str, Dim]:
    dim = written_types.dimension(spelling.lstrip())
    return encode_dimension(dim).decode("latin-1"), declared_dim(dim)
