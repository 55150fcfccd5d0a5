"""Initializers and tensor attributes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from onnxc.checker import tensors as checks
from onnxc.diagnostics import Problem
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import Type
from onnxc.lower.consteval import substitution
from onnxc.lower.state.scope import Scope
from onnxc.lower.values import fields
from onnxc.lower.values.written_types import written_type
from onnxc.support import limits
from onnxc.syntax import ast
from onnxc.tensors import literals, nested, storage
from onnxc.tensors.elements import BY_NUMBER, Element
from onnxc.tensors.external import reference
from onnxc.wire.decode import decode
from onnxc.wire.encode import TENSOR, Piece, Writer, joined

_SPARSE = Writer("SparseTensor")


def message_of(type: ast.Type | None) -> str:
    is_sparse = isinstance(type, ast.ComposedType) and type.constructor == "sparse_tensor"
    return "SparseTensor" if is_sparse else "Tensor"


def lower_literal(
    scope: Scope, literal: ast.Tensor | ast.Declaration, holds_values: bool = False
) -> Tensor:
    """`holds_values` is for a place that onnx.parser lacks, where no number is a bit pattern."""
    written, literal = literal.type, substitution.tensor(scope, literal)
    if isinstance(written, ast.TensorType) and written.element != literal.type.element:
        holds_values = True  # its type is a const
    name, data = literal.name.value if literal.name else "", literal.data
    raw: Sequence[Piece] | None
    from onnxc.lower.values import stored_tensors

    if isinstance(data, ast.Message) and stored_tensors.names_a_file(data):
        type, stored = stored_tensors.from_weight_file(scope, literal, data)
        content, raw = None, [stored]
    elif isinstance(data, ast.Message) and is_random(data):
        type = _sized_type(scope, literal)
        content, raw = None, [_drawn(scope, data, type, name)]
    else:
        type = _sized_type(scope, literal)
        if type.kind == "sparse_tensor":
            from onnxc.codec.decode import sparse_tensor

            sparse = sparse_tensor(
                type.element, _dims(type), name, joined(_sparse(scope, literal, type))
            )
            if scope.unit.infers:
                checks.check(scope.unit, sparse, lambda: literal)
            return sparse._replace(origin=literal)
        content, raw = _content(scope, literal, type, holds_values)
    extra = fields.annotation(scope, "Tensor", literal.annotation)
    lowered = Tensor(
        type.element, _dims(type), raw, content, name, extra, False, "declared", literal
    )
    if isinstance(data, ast.Message) and type.element and min(lowered.dims, default=0) >= 0:
        checks.check(scope.unit, lowered, lambda: literal)
    return lowered


def is_random(data: ast.Message) -> bool:
    return any(field.name.value == "random" for field in data.items)


def _drawn(scope: Scope, data: ast.Message, type: Type, name: str) -> Piece:
    from onnxc.lower.values.random_tensors import distribution_of
    from onnxc.tensors.random import Drawn

    if type.kind != "tensor":
        raise Problem("bad_type", data, f"a {type.kind} cannot be random")
    element = BY_NUMBER[type.element]
    drawn = Drawn(distribution_of(data, element, name), element, count := max(count_of(type), 0))
    _spend_bytes(scope, element.byte_count(count), data)
    return drawn


def _spend_bytes(scope: Scope, size: int, data: ast.Elements | ast.Message) -> None:
    totals = scope.unit.compilation.totals
    if totals.filled_bytes + size > limits.FILLED_BYTES:
        message = f"filled and random tensors may take {limits.FILLED_BYTES >> 20} MB in all"
        is_filled = isinstance(data, ast.Elements)
        help = "compute this one with ConstantOfShape" if is_filled else "use a weight file"
        raise Problem("limit", data, message, help=help)
    totals.filled_bytes += size


def of_nested(literal: nested.Nested, element: int) -> Tensor:
    """Numbers in nested brackets, as a tensor with no name."""
    dims, contents = nested.read(literal, element)
    return Tensor(element, dims, contents.raw, contents.fields, form="operand")


def _dims(type: Type) -> tuple[int, ...]:
    return type.shape  # type: ignore[return-value]


def _sized_type(scope: Scope, literal: ast.Tensor | ast.Declaration) -> Type:
    type = written_type(literal.type)
    place = literal.type or literal
    if type.kind not in ("tensor", "sparse_tensor"):
        help = "for example: float[2] w = {1.0, 2.0}"
        raise Problem("bad_type", place, "data needs a tensor's type before it", help=help)
    if type.shape is None or not all(isinstance(dim, int) for dim in type.shape):
        help = "write each size as a number; a scalar has no brackets"
        raise Problem(
            "bad_type", place, f"a tensor with data cannot have the type {type}", help=help
        )
    if not type.element or min(type.shape, default=0) < 0:  # type: ignore[type-var,operator]
        scope.unit.report(checks.impossible_type(literal, type))
    return type


def count_of(type: Type) -> int:
    return storage.element_count(type.shape)  # type: ignore[arg-type]


def _content(
    scope: Scope, literal: ast.Tensor | ast.Declaration, type: Type, holds_values: bool
) -> tuple[list[Piece] | None, Sequence[Piece] | None]:
    """The elements' fields, or None for `raw_data`; and their bytes, if they are at hand."""
    data, element = literal.data, BY_NUMBER[type.element]
    if isinstance(data, ast.ListValue):
        from onnxc.lower.values import stored_tensors
        from onnxc.tensors import digests

        entries = stored_tensors.external_entries(data)
        raw = stored_tensors.external_slice(scope, entries, type, data)
        # onnxruntime refuses a key that it does not know.
        kept = [(key, value) for key, value in entries if key != digests.TENSOR_KEY]
        return ([reference(kept)], None) if raw is None else (None, [raw])
    if isinstance(data, ast.Message):
        return _from_fields(scope, data, type)
    assert data is not None
    if not type.element and (isinstance(data, ast.Numbers) or data.items):
        raise Problem("bad_type", literal, "a tensor of `undefined` cannot have elements")
    if isinstance(data, ast.Elements) and data.fills:
        contents = _filled(scope, element, data, count_of(type))
    else:
        expected = count_of(type) * element.parts
        contents = _listed(scope, element, data, expected, holds_values)
        if contents.length != expected and expected >= 0:
            scope.unit.report(checks.wrong_count(literal, type, contents.length, expected))
            return contents.fields, None
    return contents.fields, contents.raw


def _listed(
    scope: Scope, element: Element, data: literals.Literal, expected: int, holds_values: bool
) -> literals.Contents:
    if not (element.format and element.bits < 32 and literals.has_only_integers(data)):
        return literals.read(element, data, expected, scope.unit.report)
    from onnxc.lower.values import bit_patterns

    if not holds_values:
        return bit_patterns.read(scope, element, data, expected)
    try:
        return literals.read(element, data, expected, scope.unit.report)
    except Problem as problem:
        problem.upgrade = bit_patterns.upgraded(scope.unit.source, element, data, expected)
        raise


def _filled(scope: Scope, element: Element, data: ast.Elements, count: int) -> literals.Contents:
    if len(data.items) != element.parts:
        message = "`...` repeats a single value, so the rest of this tensor is not known"
        raise Problem(
            "bad_literal", data, message, help="write all the elements, or `{value, ...}`"
        )
    one = literals.read(element, data, element.parts, partial(_fail_or_warn, scope))
    count, is_string = max(count, 0), element.kind == "string"
    _spend_bytes(
        scope, len(one.fields[0]) * count if is_string else element.byte_count(count), data
    )
    if is_string or one.raw is None:
        return literals.Contents(count, [joined(one.fields) * (count if is_string else 0)], None)
    # Eight elements of any width end on a whole byte.
    codes = list(storage.unpack(element, joined(one.raw), 1))
    raw = storage.pack(element, codes * 8) * (count // 8) + storage.pack(
        element, codes * (count % 8)
    )
    return literals.Contents(count, TENSOR.pieces("raw_data", [raw]), [raw])


def _fail_or_warn(scope: Scope, problem: Problem) -> None:
    (scope.unit.fail if problem.is_error else scope.unit.report)(problem)


def _from_fields(
    scope: Scope, data: ast.Message, type: Type
) -> tuple[list[Piece], Sequence[Piece] | None]:
    if any(field.name.value == "summary" for field in data.items):
        help = (
            "print the model to a file, which keeps its weights: onnxc model.onnx -o model.onnxtxt"
        )
        raise Problem("summary", data, "this is a summary of a tensor, without its data", help=help)
    encoded = fields.encode(scope, "Tensor", data.items)
    heading = TENSOR.integers("dims", _dims(type)) + TENSOR.integer("data_type", type.element)
    raw = storage.raw_bytes(decode("Tensor", heading + encoded))
    return [encoded], None if raw is None else [raw]


def _sparse(scope: Scope, literal: ast.Tensor | ast.Declaration, type: Type) -> list[Piece]:
    given = list(literal.data.items) if isinstance(literal.data, ast.Message) else []
    parts = {field.name.value: field.value for field in given}
    values = parts.get("values")
    if not isinstance(values, ast.Tensor) or written_type(values.type).element != type.element:
        help = (
            "for example: sparse_tensor(float[9]) {values: float[1] {0.5}, indices: int64[1] {7}}"
        )
        message = f"{type} needs `values` of its element type, and `indices`"
        raise Problem("bad_literal", literal.data or literal, message, help=help)
    # ONNX keeps a sparse tensor's name on its values.
    named = values._replace(name=literal.name or values.name)
    given = [field._replace(value=named) if field.value is values else field for field in given]
    given += literal.annotation.items if literal.annotation else ()
    return [fields.encode(scope, "SparseTensor", given), _SPARSE.integers("dims", type.shape)]  # type: ignore[arg-type]
