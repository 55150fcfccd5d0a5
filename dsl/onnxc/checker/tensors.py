"""Whether a tensor's data fits its type."""

from __future__ import annotations

from collections.abc import Callable
from itertools import cycle

from onnxc.checker.context import Unit
from onnxc.diagnostics import NOWHERE, Label, Problem, counted, quoted
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import Type
from onnxc.syntax import ast
from onnxc.tensors import storage
from onnxc.tensors.elements import BY_NUMBER, INT64, STRING
from onnxc.tensors.storage import element_count
from onnxc.wire.decode import decode
from onnxc.wire.encode import joined

Literal = ast.Tensor | ast.Declaration


def check(unit: Unit, tensor: Tensor, syntax: Callable[[], object]) -> None:
    """`syntax` gives the tensor's literal, and is called only if there is something to say."""
    if tensor.is_sparse:
        return _check_indices(unit, tensor, syntax)
    if tensor.raw is not None:
        return
    fields, type = decode("Tensor", joined(tensor.storage or ()) + tensor.extra), tensor.type
    has_data_type = (
        tensor.element in BY_NUMBER and tensor.element and min(tensor.dims, default=0) >= 0
    )
    given, needed = len(fields.get("string_data", ())), element_count(tensor.dims)
    is_elsewhere = "segment" in fields or bool(fields.get("data_location"))
    has_strings = tensor.element == STRING and "raw_data" not in fields
    if has_data_type and (is_elsewhere or (has_strings and given == needed)):
        return
    found = syntax()
    literal = (
        found
        if isinstance(found, Literal)
        else ast.Declaration(*NOWHERE, None, ast.Name(0, 0, "", ""))
    )
    if not has_data_type:
        unit.report(impossible_type(literal, type))
    elif has_strings or not fields:
        unit.report(wrong_count(literal, type, given, needed))
    else:
        message = f"the data of {_subject(literal)} does not fit {type}"
        unit.report(Problem("element_count", literal.data or literal, message))


def _check_indices(unit: Unit, tensor: Tensor, syntax: Callable[[], object]) -> None:
    """They are positions in the flat tensor, or else rows of coordinates."""
    indices = decode(
        "Tensor", decode("SparseTensor", joined(tensor.storage or ())).get("indices", b"")
    )
    raw = storage.raw_bytes(indices) if indices.get("data_type") == INT64 else None
    bounds = tensor.dims if len(storage.dims_of(indices)) == 2 else [element_count(tensor.dims)]
    for index, bound in zip(memoryview(raw or b"").cast("q"), cycle(bounds)):
        if not 0 <= index < bound:
            place = found if isinstance(found := syntax(), Literal) else NOWHERE
            message = f"the index {index} lies outside {tensor.type}, which onnx's checker refuses"
            unit.report(Problem("bad_index", place, message, severity="warning"))
            return


def _subject(literal: Literal) -> str:
    return quoted(literal.name.value) if literal.name else "this tensor"


def impossible_type(literal: Literal, type: Type) -> Problem:
    return Problem("bad_type", literal.type or literal, f"no data has the type {type}")


def wrong_count(literal: Literal, type: Type, given: int, needed: int) -> Problem:
    noun = "number" if BY_NUMBER[type.element].parts > 1 else "element"
    return Problem(
        "element_count",
        literal.data or literal,
        f"{_subject(literal)} has {counted(given, noun)}, but {type} takes {needed:,}",
        help="to give all elements one value, write `{value, ...}`" if given == 1 else None,
        labels=[Label(literal.type or literal, f"{counted(needed, noun)} declared here")],
    )
