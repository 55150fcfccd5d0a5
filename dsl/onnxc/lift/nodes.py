"""Nodes and their attributes."""

from __future__ import annotations

from onnxc.lift import fields
from onnxc.lift.context import Lifting, bare, items, word
from onnxc.support.records import make
from onnxc.syntax import ast
from onnxc.syntax.strings import spell_dotted
from onnxc.tensors.elements import BY_NUMBER, ELEMENT_ATTRIBUTES
from onnxc.wire.decode import Buffer, Fields
from onnxc.wire.schema import ATTRIBUTE_KINDS, ATTRIBUTE_WORDS, fields_of

_IN_READABLE_FORM = frozenset(
    ("input", "output", "name", "op_type", "domain", "overload", "attribute")
)
_UNSET = {"float": bytes(4), "int": 0, "string": b"", "floats": b"", "ints": b""}
_OF_UNCLEAR_KIND = ast.Reference, ast.Message, ast.TensorType, ast.ComposedType
_NOT_PLAIN = ("tensors", "graphs", "sparse_tensor", "sparse_tensors", "type_protos")


def node(lifting: Lifting, data: Buffer, depth: int) -> ast.Assign:
    decoded = lifting.decode("Node", data)
    label = lifting.name(decoded["name"], False) if decoded.get("name") else None
    targets = [
        make(ast.Target, (0, 0, None, lifting.name(name))) for name in decoded.get("output", ())
    ]
    given = [lifting.decode("Attribute", each) for each in decoded.get("attribute", ())]
    value = call(lifting, decoded, given, depth)
    annotation = fields.annotation(lifting, "Node", decoded, _IN_READABLE_FORM, depth)
    return make(ast.Assign, (0, 0, label, targets, value, annotation))


def call(lifting: Lifting, decoded: Fields, given: list[Fields], depth: int) -> ast.Call:
    """Of a decoded node and its decoded attributes."""
    inputs = items(list(map(lifting.name, decoded.get("input", ()))))
    lifted = _attributes(lifting, given, depth + 1, names_elements=not decoded.get("domain"))
    operator = _operator(lifting, decoded)
    return make(ast.Call, (0, 0, operator, items(lifted) if lifted else None, inputs))


def _operator(lifting: Lifting, decoded: Fields) -> ast.Operator:
    domain, name, overload = (
        decoded.get("domain", ""),
        decoded.get("op_type", ""),
        decoded.get("overload"),
    )
    text = (f"{spell_dotted(domain)}." if domain else "") + lifting.name(name).text
    text += f":{lifting.name(overload).text}" if overload else ""
    if '"' in text:
        lifting.note_odd_names("operators with quoted names", [text])
    return make(ast.Operator, (0, 0, text, domain, name, overload or None))


def attributes(
    lifting: Lifting,
    encoded: list[Buffer],
    depth: int,
    names_elements: bool = False,
    states_kinds: bool = False,
) -> list[ast.Attribute]:
    given = [lifting.decode("Attribute", each) for each in encoded]
    return _attributes(lifting, given, depth, names_elements, states_kinds)


def _attributes(
    lifting: Lifting,
    given: list[Fields],
    depth: int,
    names_elements: bool,
    states_kinds: bool = False,
) -> list[ast.Attribute]:
    return [
        lifted
        for each in given
        if (lifted := _attribute(lifting, each, depth, names_elements, states_kinds))
    ]


def _attribute(
    lifting: Lifting, decoded: Fields, depth: int, names_elements: bool, states_kind: bool
) -> ast.Attribute | None:
    name, kind = decoded.get("name", ""), ATTRIBUTE_WORDS.get(decoded.get("type", 0), "")
    done = ["name", "type"]
    value: ast.Value | None = None
    if decoded.get("ref_attr_name"):
        done.append("ref_attr_name")
        value = ast.Reference(0, 0, lifting.name(decoded["ref_attr_name"]))
    elif kind:
        is_beyond_plain = kind in _NOT_PLAIN and decoded.get(ATTRIBUTE_KINDS[kind].field)
        if is_beyond_plain and lifting.drops(f"attributes of the kind {kind}", True):
            return None
        done.append(ATTRIBUTE_KINDS[kind].field)
        value = _value(lifting, decoded, kind, depth)
    if names_elements and name in ELEMENT_ATTRIBUTES and kind == "int" and not lifting.is_plain:
        element = BY_NUMBER.get(decoded.get("i", 0)) if isinstance(value, ast.Number) else None
        value, kind = (word(element.name), "") if element and element.number else (value, kind)
    if (value is None or isinstance(value, ast.Message)) and lifting.drops(
        "attributes with no value", True
    ):
        return None
    annotation = fields.annotation(lifting, "Attribute", decoded, done, depth)
    annotation = annotation or (None if value else ast.Message(0, 0, ()))
    stated = bare(kind) if kind and (states_kind or _needs_kind(value)) else None
    return make(ast.Attribute, (0, 0, lifting.name(name), None, stated, annotation, value))


def _value(lifting: Lifting, decoded: Fields, kind: str, depth: int) -> ast.Value | None:
    spec = fields_of("Attribute")[ATTRIBUTE_KINDS[kind].field]
    content = decoded.get(spec.name, _UNSET.get(kind, [] if spec.is_repeated else None))
    if content is None:
        return None
    value = fields.value_of(lifting, spec, content, depth)
    return _without_quoted_name(lifting, value) if lifting.is_plain else value


def _without_quoted_name(lifting: Lifting, value: ast.Value) -> ast.Value:
    """Here onnx.parser takes a quote for the start of a string, or the end of a type."""
    if isinstance(value, (ast.Graph, ast.Tensor)) and value.name and '"' in value.name.text:
        lifting.drops("the names of subgraphs and of attributes' tensors that need quotes")
        if isinstance(value, ast.Graph):
            return value._replace(name=bare("subgraph"))
        return value._replace(name=None)
    return value


def _needs_kind(value: ast.Value | None) -> bool:
    """Whether the value alone would be read as another kind, or as none."""
    if isinstance(value, ast.ListValue):
        return not value.items or any(
            isinstance(each, (ast.Message, ast.Type)) for each in value.items
        )
    return value is None or isinstance(value, _OF_UNCLEAR_KIND)
