"""Any field in the general form."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from onnxc.lift import graphs, tensors, types
from onnxc.lift.context import Lifting, field, number, numbers, word
from onnxc.syntax import ast
from onnxc.tensors.elements import BY_NAME
from onnxc.tensors.spelling import spelled
from onnxc.wire.decode import Buffer, DecodeError, Fields, integers
from onnxc.wire.schema import ENUMS, PAIR_MESSAGES, Field, fields_of


def annotation(
    lifting: Lifting, message: str, decoded: Fields, done: Collection[str], depth: int
) -> ast.Message | None:
    """All that a readable form has left out."""
    for name in decoded:
        if name not in done:
            rest = remaining(lifting, message, decoded, done, depth)
            return ast.Message(0, 0, rest) if rest else None
    return None


def remaining(
    lifting: Lifting, message: str, decoded: Fields, done: Collection[str], depth: int
) -> list[ast.Field]:
    rest = [name for name in decoded if name not in done]
    if not rest:
        return []
    specs = [spec for spec in fields_of(message).values() if spec.name in rest]
    wanted = [spec for spec in specs if _is_set(spec, decoded[spec.name])]
    kept = [
        spec
        for spec in wanted
        if not lifting.drops(f"{message}Proto.{spec.name}", _is_essential(message, spec.name))
    ]
    return [field(spec.name, value_of(lifting, spec, decoded[spec.name], depth)) for spec in kept]


def _is_essential(message: str, name: str) -> bool:
    """Whether the results depend on a field."""
    if message in ("Tensor", "Attribute"):
        return name not in ("doc_string", "metadata_props")
    return name == "sparse_initializer"


def _is_set(spec: Field, value: Any) -> bool:
    """A default says nothing, unless its presence does."""
    return bool(value) or spec.is_message or spec.in_oneof or spec.name == "raw_data"


def value_of(lifting: Lifting, spec: Field, value: Any, depth: int) -> ast.Value:
    if spec.is_message and not spec.is_repeated:
        return message(lifting, spec.kind, value, depth + 1)  # type: ignore[return-value]
    if spec.kind in ("float", "double"):
        text = spelled_floats(lifting, spec.kind, value)
        return _number_list(text) if spec.is_repeated else number(text)
    if spec.kind in ENUMS:
        return word(next(name for name, each in ENUMS[spec.kind].items() if each == value))
    if "int" in spec.kind and not spec.is_message:
        return (
            _number_list(",".join(map(str, integers(value, spec.kind))))
            if spec.is_repeated
            else number(value)
        )
    is_data = spec.kind == "bytes"  # an attribute's or a tensor's, where a "string" only describes
    values = [
        message(lifting, spec.kind, each, depth + 1)
        if spec.is_message
        else lifting.string(each, is_data)
        for each in (value if spec.is_repeated else [value])
    ]
    return ast.ListValue(0, 0, values) if spec.is_repeated else values[0]  # type: ignore[return-value]


def _number_list(joined: str) -> ast.Value:
    return numbers("[]", joined) if joined else ast.ListValue(0, 0, ())


def spelled_floats(lifting: Lifting, kind: str, raw: Buffer) -> str:
    element = BY_NAME[kind]
    count, left_over = divmod(len(raw) * 8, element.bits)
    if left_over:
        raise DecodeError
    return tensors.without_payloads(lifting, spelled(element, raw, count))


def message(lifting: Lifting, kind: str, data: Buffer, depth: int) -> ast.Value | ast.Pair:
    """A message as the literal that the language has for its kind, or else as its fields."""
    if kind == "Graph":
        return graphs.graph(lifting, data, depth)
    if kind == "Tensor":
        return tensors.tensor(lifting, data, depth)
    literal: ast.Value | None = None
    if kind == "Type":
        literal = types.type_of(lifting, bytes(data), depth)
    elif kind == "SparseTensor":
        literal = tensors.sparse_tensor(lifting, data, depth)
    elif kind in PAIR_MESSAGES:
        decoded, (key, spec) = lifting.decode(kind, data), fields_of(kind).values()
        value = value_of(
            lifting, spec, decoded.get(spec.name, "" if spec.kind == "string" else 0), depth
        )
        return ast.Pair(0, 0, lifting.string(decoded.get(key.name, ""), False), value)
    if literal:
        return literal
    return ast.Message(0, 0, remaining(lifting, kind, lifting.decode(kind, data, depth), (), depth))
