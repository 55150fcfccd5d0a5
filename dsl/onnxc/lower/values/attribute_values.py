"""The value of one attribute."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any

from onnxc.checker.messages import foreign_names
from onnxc.codec.encode import Encoder
from onnxc.codec.types import encode_type, meaning_of
from onnxc.diagnostics import Fix, Problem, quoted
from onnxc.diagnostics.spelling import misspelt
from onnxc.ir.graph import Attribute
from onnxc.lower.consteval import substitution
from onnxc.lower.state.bindings import GraphArgument
from onnxc.lower.state.scope import Scope
from onnxc.lower.stmts import graphs
from onnxc.lower.values import fields, tensors
from onnxc.lower.values.written_types import unknown_element, written_type
from onnxc.syntax import ast
from onnxc.tensors import rounding, values
from onnxc.tensors.elements import BY_NAME
from onnxc.tensors.literals import is_integer
from onnxc.wire.encode import ATTRIBUTE, joined
from onnxc.wire.schema import ATTRIBUTE_KINDS, fields_of

_ATTRIBUTE_DEPTH = 4


def stated_kind(attribute: ast.Attribute) -> str:
    kind = attribute.kind
    if kind and kind.value not in ATTRIBUTE_KINDS:
        message = f"{quoted(kind.value)} is not a kind of attribute"
        raise misspelt("unknown_type", kind, message, kind.value, ATTRIBUTE_KINDS)
    return kind.value if kind else ""


def lower(scope: Scope, attribute: ast.Attribute, wanted: str) -> Attribute:
    """`wanted` is the kind that the operator asks for, if that is known."""
    name, stated, value = attribute.name.value, stated_kind(attribute), attribute.value
    if value is None:
        return Attribute(name, stated, None, b"" if attribute.annotation else None)
    if isinstance(value, ast.Reference):
        return reference(scope, name, value, stated, wanted)
    if isinstance(value, ast.Graph) and stated in ("", "graph"):
        return Attribute(name, "graph", graphs.subgraph(scope, value))
    if (waiting := _deferred(scope, attribute, stated or wanted)) is not None:
        return waiting
    value = substitution.value(scope, value)
    is_list = values.is_list(value)
    items = values.items(value) if is_list else [value]
    item_kind = stated.removesuffix("s") or _item_kind(items, wanted.removesuffix("s"))
    if not item_kind:
        message = f"the kind of {quoted(attribute.name.value)} cannot be told from its value"
        help = f"state it, as in `{attribute.name.text}: ints = []`"
        raise Problem("bad_attribute", attribute, message, help=help)
    if stated.endswith("s") and not is_list:
        raise values.expected("a list in brackets", value)
    kind = f"{item_kind}s" if is_list else item_kind
    encoded, known = _encode(scope, item_kind, ATTRIBUTE_KINDS[kind].field, items)
    if None in known:
        scope.unit.compilation.totals.hides_structure = True
        return Attribute(name, kind, None, encoded)
    return Attribute(name, kind, tuple(known) if is_list else known[0], encoded)


def _deferred(scope: Scope, attribute: ast.Attribute, kind: str) -> Attribute | None:
    """In a rule's replacement, an expression in what is matched becomes a reference."""
    deferred = getattr(scope.unit.function, "deferred", None)
    if (
        deferred is None
        or scope.names.renames
        or not isinstance(attribute.value, (ast.Parenthesized, ast.ListValue))
    ):
        return None
    if not any(
        isinstance(each, ast.Reference)
        or (isinstance(each, ast.Name) and scope.size_source(each.value))
        for each in ast.walk(attribute.value)
    ):
        return None
    assert scope.unit.function
    deferred[name := f"computed {len(deferred)}"] = attribute, kind
    scope.unit.function.attribute_kinds[name] = kind
    return Attribute(attribute.name.value, kind, None, b"", name)


def reference(scope: Scope, name: str, given: ast.Reference, stated: str, wanted: str) -> Attribute:
    """A function's attribute that states no kind takes that of its first use."""
    unit, referred, kind = scope.unit, given.name.value, stated
    if scope.frame:
        scope.frame.refer(given)
    if scope.names.attributes is not None:
        argument = scope.names.attributes[referred]
        if isinstance(argument, GraphArgument):
            return Attribute(name, "graph", graphs.subgraph(scope, *argument))
        if argument.kind == "graph" and argument.value:  # which no two nodes may share
            from onnxc.ir.editing import copied

            return argument._replace(name=name, value=copied(argument.value))
        return argument._replace(name=name)
    if unit.infers:
        known = unit.function.attribute_kinds if unit.function else {}
        if known.get(referred) == "":
            known[referred] = stated or wanted
        kind = stated or known.get(referred) or wanted
    return Attribute(name, kind, None, b"", referred)


def _item_kind(items: Sequence[values.Item], wanted: str) -> str:
    if not items or isinstance(items[0], ast.Message):
        return wanted
    first = items[0]
    if isinstance(first, ast.TensorType) and first.dims is None and not values.as_number(first):
        # A lone word is an element type, or a string that lacks its quotes.
        is_int = first.element in foreign_names.WORDS
        return wanted if wanted in ("int", "string") else "int" if is_int else "type_proto"
    if values.as_number(first):
        texts = [number.text for item in items if (number := values.as_number(item))]
        are_whole = all(is_integer(text) or text in values.TRUTH_WORDS for text in texts)
        return "int" if are_whole and wanted != "float" else "float"
    if isinstance(first, ast.Tensor):
        return "tensor" if tensors.message_of(first.type) == "Tensor" else "sparse_tensor"
    if isinstance(first, ast.Type):
        return "type_proto"
    if isinstance(first, (ast.String, ast.Graph)):
        return "string" if isinstance(first, ast.String) else "graph"
    raise values.expected("a number, a string, a tensor, a graph or a type", first)


def _encode(
    scope: Scope, kind: str, field: str, items: Sequence[values.Item]
) -> tuple[bytes | None, list[Any]]:
    if kind == "int":
        numbers = list(map(_integer, items))
        return ATTRIBUTE.integers(field, numbers), numbers
    if kind == "float":
        bits = list(map(values.float_bits, items))
        floats = struct.unpack(f"<{len(bits)}f", b"".join(bits))
        if 0 in floats:
            written = filter(None, map(values.as_number, items))
            if problem := rounding.first_lost(BY_NAME["float"], written):
                scope.unit.report(problem)
        return b"".join([ATTRIBUTE.fixed(field, each) for each in bits]), list(floats)
    if kind == "string":
        strings = list(map(values.string, items))
        return ATTRIBUTE.texts(field, strings), strings
    if kind == "graph" and all(isinstance(item, ast.Graph) for item in items):
        return None, [graphs.subgraph(scope, item) for item in items]  # type: ignore[arg-type]
    if kind == "tensor" and all(map(_is_dense, items)):
        return None, [tensors.lower_literal(scope, item) for item in items]  # type: ignore[arg-type]
    messages = [_message(scope, fields_of("Attribute")[field].kind, item) for item in items]
    encoded = b"".join([ATTRIBUTE.block(field, content) for content, _ in messages])
    return encoded, [known for _, known in messages]


def _integer(item: values.Item) -> int:
    if isinstance(item, ast.TensorType) and item.dims is None and not values.as_number(item):
        if word := foreign_names.WORDS.get(item.element):
            message, fix = f"{quoted(item.element)} is not defined", Fix(item, word, is_safe=True)
            raise Problem("undefined_name", item, message, help=f"write `{word}`", fix=fix)
        if item.element not in BY_NAME:
            raise unknown_element(item)
        return BY_NAME[item.element].number
    return values.integer(item)


def _is_dense(item: values.Item) -> bool:
    return isinstance(item, ast.Tensor) and tensors.message_of(item.type) == "Tensor"


def _message(scope: Scope, kind: str, item: values.Item) -> tuple[bytes, Any]:
    if isinstance(item, ast.Tensor) and kind == "SparseTensor" == tensors.message_of(item.type):
        tensor = tensors.lower_literal(scope, item)
        return joined(Encoder().tensor(tensor)), tensor.type
    if isinstance(item, ast.Type) and kind == "Type":
        type = written_type(item, scope.depth + 1)
        return encode_type(type), meaning_of(type)
    return fields.message(scope, kind, item, scope.depth + _ATTRIBUTE_DEPTH), None
