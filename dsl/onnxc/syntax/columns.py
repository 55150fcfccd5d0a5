"""What parsing, lifting and lowering share of the runs that are held as columns of text."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from onnxc.support.records import make
from onnxc.syntax import ast

RUN_LENGTH = 512
LONGEST_HEAD = 2000
# Fewer declarations than this cost less as trees than as columns.
WORTH_COLUMNS = 4


def bare_names(column: Sequence[str]) -> list[str]:
    """A column without quotes and spaces, so that `split(",")` gives each row's names."""
    if len(column) == 1 and (column[0].isidentifier() or not column[0]):
        return [column[0]]
    return "\0".join(column).encode().translate(None, b'" \t\n\r\f\v').decode().split("\0")


def tensor_type(spelling: str, start: int = 0, end: int = 0) -> ast.TensorType:
    """For a type none of whose dimensions has a comma in it."""
    return make(ast.TensorType, (start, end, *_element_and_dims(spelling)))


@lru_cache(maxsize=4096)
def _element_and_dims(spelling: str) -> tuple[str, tuple[str, ...] | None]:
    element, bracket, rest = spelling.partition("[")
    dims = tuple(rest[:-1].replace(", ", ",").split(",")) if len(rest) > 1 else ()
    return element, dims if bracket else None
