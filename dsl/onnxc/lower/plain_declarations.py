"""Shortcut: checks and emits a run of the main graph's inputs or declared types at once.

It never reports anything. A run with anything unusual in it is handed back to the general path.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from onnxc.codec.types import encode_dimension
from onnxc.diagnostics import Problem
from onnxc.ir.types import Dim, Type, declared_dim
from onnxc.lower import written_types
from onnxc.lower.scope import Scope
from onnxc.syntax import ast
from onnxc.tensors.elements import BY_NAME
from onnxc.wire.encode import GRAPH, VALUE_INFO, Writer

_NAME, _TYPE = VALUE_INFO.prefixes("name"), VALUE_INFO.prefixes("type")
_TENSOR, _SHAPE = Writer("Type").prefixes("tensor_type"), Writer("Type.Tensor").prefixes("shape")
_FIELDS = {field: GRAPH.prefixes(field) for field in ("input", "value_info")}


def lower(
    scope: Scope, group: ast.Declarations | None, field: str, types: dict[str, Type]
) -> Iterator[ast.Declaration]:
    """Adds to `types`, and yields each declaration that the caller must lower, when it is due."""
    for item in ast.items_of(group):
        if isinstance(item, ast.Declaration):
            yield item
        elif isinstance(item, ast.PlainDeclarations) and not _emitted(scope, item, field, types):
            yield from item.expand()


def bind(
    scope: Scope,
    group: ast.Declarations | None,
    types: dict[str, Type],
    defaults: Mapping[str, object],
) -> Iterator[ast.Declaration]:
    """As `lower`, for defining the inputs once the initializers are known."""
    for item in ast.items_of(group):
        if isinstance(item, ast.Declaration):
            yield item
        elif isinstance(item, ast.PlainDeclarations):
            names = _names(scope, item)
            if (
                names
                and scope.declared.keys().isdisjoint(names)
                and defaults.keys().isdisjoint(names)
            ):
                scope.types.update(zip(names, map(types.__getitem__, names), strict=True))
                scope.unused.update(names)
            else:
                yield from item.expand()


def _names(scope: Scope, run: ast.PlainDeclarations) -> Sequence[str]:
    """Empty unless the run is in the main graph, and each name's characters are its bytes."""
    whole = "\n".join(run.names)
    if scope.depth or scope.unit.function or scope.unit.notes or '""' in whole:
        return ()
    return whole.replace('"', "").split("\n") if whole.isascii() else ()


def _emitted(scope: Scope, run: ast.PlainDeclarations, field: str, types: dict[str, Type]) -> bool:
    names, unit = _names(scope, run), scope.unit
    if not names or unit.compilation.options.tensors or not types.keys().isdisjoint(names):
        return False
    try:
        fields, meanings, ir_versions = zip(*map(_facts, run.types), strict=True)
    except (KeyError, Problem):
        return False
    added = dict(zip(names, meanings, strict=True))
    if len(added) < len(names):
        return False
    types.update(added)
    unit.ir_version = max(unit.ir_version, *ir_versions)
    infos = [f"{_NAME[len(name)]}{name}{type}" for name, type in zip(names, fields, strict=True)]
    prefixes = _FIELDS[field]
    scope.other_fields.append(
        "".join([prefixes[len(each)] + each for each in infos]).encode("latin-1")
    )
    return True


@lru_cache(maxsize=8192)
def _facts(spelling: str) -> tuple[str, Type, int]:
    """A type's encoded field, meaning and IR version; raises if its element or rank is unknown."""
    name, _, rest = spelling.partition("[")
    element = BY_NAME[name]
    if rest == "]" or not element.number:
        raise KeyError(spelling)
    dims, shape = zip(*map(_dimension, rest[:-1].split(",")), strict=True) if rest else ((), ())
    encoded = "".join(dims)
    encoded = f"\x08{element.number:c}{_SHAPE[len(encoded)]}{encoded}"  # 8 is `elem_type`'s tag
    encoded = _TENSOR[len(encoded)] + encoded
    return _TYPE[len(encoded)] + encoded, Type("tensor", element.number, shape), element.ir_version


@lru_cache(maxsize=8192)
def _dimension(spelling: str) -> tuple[str, Dim]:
    dim = written_types.dimension(spelling.lstrip())
    return encode_dimension(dim).decode("latin-1"), declared_dim(dim)
