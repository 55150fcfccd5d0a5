"""The general form: any field of a protobuf message, by name. Headers and `@{...}` use it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from onnxc.codec.encode import Encoder
from onnxc.codec.types import encode_type
from onnxc.diagnostics import Label, Problem, quoted
from onnxc.diagnostics.spelling import misspelt
from onnxc.lower.consteval import substitution
from onnxc.lower.state.context import Abandoned
from onnxc.lower.state.scope import Scope
from onnxc.lower.stmts import graphs
from onnxc.lower.values import tensors
from onnxc.lower.values.written_types import written_type
from onnxc.support import limits
from onnxc.syntax import ast
from onnxc.tensors import values
from onnxc.wire.encode import Writer, joined, varint
from onnxc.wire.schema import ENUMS, PAIR_MESSAGES, Field, fields_of

_writer = cache(Writer)
# How far below its graph each message lies, for protobuf's limit on nesting.
_LEVELS = {"Model": 0, "Graph": 1, "Function": 1, "Attribute": 3, "Tensor": 4}

# The fields that the IR has places of its own for.
_STRUCTURE = {
    "Model": "graph functions",
    "Function": "name input output attribute attribute_proto node value_info",
    "Graph": "node name initializer sparse_initializer input output value_info",
    "Node": "input output name op_type domain overload attribute",
    "Attribute": "name ref_attr_name type f i s t g tp floats ints strings tensors graphs",
    "ValueInfo": "name",
    "Tensor": "dims data_type name",
}


def annotation(scope: Scope, message: str, annotated: ast.Message | None) -> bytes:
    return encode(scope, message, annotated.items) if annotated else b""


def encode(scope: Scope, message: str, fields: Sequence[ast.Field], depth: int = -1) -> bytes:
    """Leaves out, with an error, each field that is wrong."""
    is_outermost = depth < 0
    depth = scope.depth + _LEVELS.get(message, 2) if depth < 0 else depth
    encoded, seen = [], dict[str, ast.Field]()
    for field in fields:
        try:
            spec = _spec(message, field.name)
            is_symbolic = spec.kind in ENUMS or (spec.is_message and spec.kind not in PAIR_MESSAGES)
            value = field.value if is_symbolic else substitution.value(scope, field.value)
            encoded.append(_field(scope, _writer(message), spec, value, depth))
        except Abandoned:
            continue
        except Problem as problem:
            scope.unit.fail(problem)
            continue
        if seen.setdefault(spec.name, field) is not field and not spec.is_repeated:
            scope.unit.report(_given_twice(field, seen[spec.name]))
        if spec.name in _STRUCTURE.get(message, "").split() and is_outermost:
            scope.unit.compilation.totals.hides_structure = True
    return b"".join(encoded)


def _given_twice(field: ast.Field, first: ast.Field) -> Problem:
    message = f"{quoted(field.name.value)} is given twice, and the last one counts"
    labels = [Label(first, "first given here")]
    return Problem("duplicate", field, message, labels=labels, severity="warning")


def _spec(message: str, name: ast.Name) -> Field:
    known = fields_of(message)
    if name.value not in known:
        text = f"ONNX's {message}Proto has no field {quoted(name.value)}"
        raise misspelt("unknown_field", name, text, name.value, known)
    return known[name.value]


def _field(scope: Scope, writer: Writer, spec: Field, value: ast.Value, depth: int) -> bytes:
    items = values.items(value) if spec.is_repeated else [value]
    if spec.is_message:
        messages = (message(scope, spec.kind, item, depth + 1) for item in items)
        return b"".join([writer.block(spec.name, each) for each in messages])
    if spec.kind in ("string", "bytes"):
        return writer.texts(spec.name, map(values.string, items))
    if spec.kind in ("float", "double"):
        bits = b"".join([values.float_bits(item, spec.kind) for item in items])
        return writer.block(spec.name, bits) if spec.is_repeated else writer.fixed(spec.name, bits)
    if spec.kind in ENUMS:
        return writer.integer(spec.name, _enum(spec, value))
    numbers = [values.integer(item, spec.kind) for item in items]
    if spec.name.endswith("_data"):
        return writer.block(spec.name, b"".join(map(varint, numbers)))
    return writer.integers(spec.name, numbers)


def _enum(spec: Field, value: ast.Value) -> int:
    word, known = ast.word_of(value) or "", ENUMS[spec.kind]
    if word not in known:
        text = f"{values.described(value)} is not a value of {quoted(spec.name)}"
        raise misspelt("bad_literal", value, text, word, known)
    return known[word]


def message(scope: Scope, kind: str, value: values.Item, depth: int) -> bytes:
    """A message from its fields, or from the literal that the language has for its kind."""
    if depth > limits.MESSAGE_DEPTH:
        raise Problem(
            "limit", value, f"protobuf loads {limits.MESSAGE_DEPTH} nested messages at most"
        )
    if isinstance(value, ast.Message):
        return encode(scope, kind, value.items, depth)
    if kind in PAIR_MESSAGES and isinstance(value, ast.Pair):
        writer, (key, spec) = _writer(kind), fields_of(kind).values()
        return writer.text(key.name, value.key.value) + _field(
            scope, writer, spec, value.value, depth
        )
    if kind == "Type" and isinstance(value, ast.Type):
        return encode_type(written_type(value, depth - 3))
    if isinstance(value, ast.Tensor) and kind == tensors.message_of(value.type):
        return joined(Encoder().tensor(tensors.lower_literal(scope, value)))
    if kind == "Graph" and isinstance(value, ast.Graph):
        return joined(Encoder().graph(graphs.lower_as_written(scope, value, depth)))
    shapes = {"Type": "a type", "Tensor": "a tensor", "Graph": "a graph"}
    shapes |= dict.fromkeys(PAIR_MESSAGES, 'a pair such as `"key": value`')
    raise values.expected(shapes.get(kind, f"the fields of a {kind}Proto in braces"), value)
