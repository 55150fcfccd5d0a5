"""A graph's inputs, outputs, initializers and declared types."""

from __future__ import annotations

from functools import lru_cache

from onnxc.codec.encode import type_field
from onnxc.codec.types import decode_type, meaning_of
from onnxc.diagnostics import Problem
from onnxc.ir.graph import Declared
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import POISONED, UNKNOWN, Type
from onnxc.lower.consteval import substitution
from onnxc.lower.state.context import Abandoned, NeedsCall
from onnxc.lower.state.scope import Scope
from onnxc.lower.values import fast_declarations, fields, tensors, written_types
from onnxc.syntax import ast
from onnxc.syntax.parser import misplaced_family
from onnxc.wire.decode import decode


@lru_cache(maxsize=8192)
def _facts(written: Type) -> tuple[bytes, Type]:
    return type_field(written), meaning_of(written)


def type_of(scope: Scope, type: ast.Type | None) -> tuple[bytes, Type]:
    """A written type's field in a ValueInfoProto, and its meaning."""
    function = scope.unit.function
    try:
        type = substitution.written_type(scope, type)
        if scope.names.renames or (scope.is_function and function and function.function.is_def):
            return _facts(written_types.pattern(type))
        return _facts(written_types.written_type(type, scope.depth))
    except Problem as problem:
        scope.unit.fail(problem)
    except Abandoned:
        pass
    except NeedsCall:
        scope.unit.emitted.is_expanded = True
        return b"", UNKNOWN
    return b"", POISONED


def lower_all(
    scope: Scope, group: ast.Declarations | None, with_data: bool = True
) -> list[Declared]:
    """Without `with_data`, those that have data are left out, being only initializers."""
    lowered: list[Declared] = []
    for item in ast.items_of(group):
        if isinstance(item, ast.DeclarationRun):
            quick = (
                None
                if scope.depth or scope.is_function or scope.may_have_consts
                else fast_declarations.lower(item)
            )
            lowered += quick or [lower(scope, each) for each in item.expand()]
        elif isinstance(item, ast.Broken):
            skip(scope, item)
        elif isinstance(item, ast.Family):
            scope.unit.fail(misplaced_family(item))
            skip(scope, ast.Broken(item.start, item.end, (item.name.value,)))
        elif with_data or not item.data:
            lowered.append(lower(scope, item))
    return lowered


def lower(scope: Scope, declaration: ast.Declaration) -> Declared:
    encoded, type = type_of(scope, declaration.type)
    if declaration.marker and not scope.is_function:
        message = f"`{declaration.marker}` marks a parameter of an extern or a def"
        scope.unit.fail(Problem("syntax", declaration, message))
    if declaration.annotation:
        encoded += fields.annotation(scope, "ValueInfo", declaration.annotation)
        if type is not POISONED:
            type = meaning_of(decode_type(bytes(decode("ValueInfo", encoded).get("type", b""))))
    form = "written" if declaration.type else "untyped"
    return Declared(declaration.name.value, type, encoded, declaration, form)


def skip(scope: Scope, broken: ast.Broken) -> None:
    scope.unit.findings.undefined_names.update(broken.names)
    scope.unit.findings.is_damaged = True


def fill_in(declared: Declared, type: Type) -> None:
    """Writes the inferred type into a declaration that leaves it out."""
    if declared.form == "untyped" and type.is_known:
        declared.type, declared.form = type.without_data(), "written"
        declared.encoded = (declared.encoded or b"") + type_field(type)


def initializer(scope: Scope, declaration: ast.Declaration) -> Tensor:
    try:
        return tensors.lower_literal(scope, declaration)
    except Problem as problem:
        if problem.message not in scope.unit.findings.file_faults:
            scope.unit.fail(problem)
        if problem.code in ("external_data", "path_outside", "summary"):
            scope.unit.findings.file_faults.add(problem.message)
    except Abandoned:
        pass
    return Tensor(0, (), None, (), declaration.name.value, form="broken", origin=declaration)
