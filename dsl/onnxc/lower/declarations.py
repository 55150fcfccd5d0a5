"""A graph's inputs, outputs, initializers and declared types."""

from __future__ import annotations

from functools import lru_cache

from onnxc.codec.types import decode_type, encode_type, meaning_of
from onnxc.diagnostics import NOWHERE, Problem, quoted
from onnxc.ir.types import POISONED, UNKNOWN, Type, merged
from onnxc.lower import fields, name_errors, tensors, written_types
from onnxc.lower.scope import Scope
from onnxc.syntax import ast
from onnxc.wire.decode import decode
from onnxc.wire.encode import GRAPH, VALUE_INFO

_OVERRIDABLE_IR_VERSION = 4


@lru_cache(maxsize=8192)
def _facts(written: Type) -> tuple[bytes, Type, int]:
    """A written type's field in a ValueInfoProto, its meaning, and the IR version that it needs."""
    field = b"" if written is UNKNOWN else VALUE_INFO.block("type", encode_type(written))
    return field, meaning_of(written), written_types.ir_version_of(written)


def type_field(type: Type) -> bytes:
    return _facts(type.without_data())[0]


def type_of(scope: Scope, type: ast.Type | None) -> tuple[bytes, Type]:
    unit = scope.unit
    try:
        if scope.is_function and unit.function and unit.function.graph.is_def:
            written = written_types.pattern(type)
        else:
            written = written_types.written_type(type, scope.depth)
    except Problem as problem:
        unit.fail(problem)
        return b"", POISONED
    field, meaning, ir_version = _facts(written)
    if ir_version > unit.ir_version:
        unit.ir_version = ir_version
    return field, meaning if unit.arguments is None else written_types.without_symbols(meaning)


def value_info(scope: Scope, declaration: ast.Declaration) -> tuple[bytes, Type]:
    """The encoded ValueInfoProto, and what it says of the value."""
    field, type = type_of(scope, declaration.type)
    encoded = VALUE_INFO.text("name", declaration.name.value) + field
    if declaration.marker and not scope.is_function:
        message = f"`{declaration.marker}` marks a parameter of an extern or a def"
        scope.unit.fail(Problem("syntax", declaration, message))
    if declaration.annotation:
        encoded += fields.annotation(scope, "ValueInfo", declaration.annotation)
        if type is not POISONED:
            type = meaning_of(decode_type(bytes(decode("ValueInfo", encoded).get("type", b""))))
    return encoded, type


def declare(scope: Scope, declaration: ast.Declaration, type: Type) -> None:
    """Notes a type that the value will be held to when it is defined."""
    name = declaration.name.value
    earlier = scope.declared.get(name)
    agreed = type if earlier is None else merged(earlier, type)
    if agreed is None and earlier:
        problem = name_errors.contradiction(name, type, earlier, declaration, declaration.name)
        problem.message = f"{quoted(name)} is declared both as {earlier} and as {type}"
        scope.unit.report(problem)
    scope.declared[name] = agreed or POISONED


def initializer(scope: Scope, declaration: ast.Declaration, inputs: dict[str, Type]) -> Type:
    """Emits an initializer, and gives what may be assumed of its value."""
    is_sparse = tensors.message_of(declaration.type) == "SparseTensor"
    field = "sparse_initializer" if is_sparse else "initializer"
    try:
        pieces, type = tensors.lower_literal(scope, declaration)
    except Problem as problem:
        if problem.message not in scope.unit.missing_names:
            scope.unit.fail(problem)
        if problem.code in ("external_data", "path_outside", "summary"):
            scope.unit.missing_names.add(problem.message)  # one cause, however many tensors
        return POISONED
    if len(pieces) == 3 and isinstance(pieces[1], bytes) and len(pieces[1]) < 1024:
        scope.other_fields.append(GRAPH.block(field, b"".join(pieces)))  # type: ignore[arg-type]
    else:
        scope.other_fields += GRAPH.pieces(field, pieces)
    if is_sparse or declaration.name.value not in inputs:
        scope.unit.use_feature(field)
    if is_sparse:  # runtimes make it dense, unless it is declared sparse
        return type._replace(
            kind=scope.declared.get(declaration.name.value, type._replace(kind="tensor")).kind
        )
    return type


def with_default(scope: Scope, name: ast.Name, declared: Type, default: Type) -> Type:
    """The type of an input that an initializer gives a default."""
    agreed = merged(declared, default)
    if agreed is None:
        place = scope.definitions.find(name.value)
        problem = name_errors.contradiction(
            name.value, default, declared, name, place[1] if place else NOWHERE
        )
        scope.unit.report(problem)
        return POISONED
    is_constant = (scope.unit.compilation.stated_ir_version or 99) < _OVERRIDABLE_IR_VERSION
    return agreed if is_constant or not declared.is_known else declared
