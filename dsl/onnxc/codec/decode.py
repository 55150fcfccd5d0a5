"""Protobuf's bytes as the IR. Raises `DecodeError` for damage, and `TooDeep`."""

from __future__ import annotations

import struct
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from onnxc.codec import fast_messages
from onnxc.codec.types import decode_type, meaning_of
from onnxc.ir.graph import (
    Attribute,
    Declared,
    Function,
    Graph,
    Header,
    Model,
    Node,
    Op,
    canonical_domain,
)
from onnxc.ir.origins import DeclarationOrigin, GraphText, NodeOrigin, site_of
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import UNKNOWN, Type
from onnxc.source import Source
from onnxc.support import limits
from onnxc.syntax import ast
from onnxc.tensors import storage
from onnxc.tensors.elements import BY_NUMBER
from onnxc.tensors.external import FindData, entries_of
from onnxc.tensors.relocation import STORAGE_NUMBERS, relocated
from onnxc.wire.decode import (
    Buffer,
    DecodeError,
    Fields,
    TooDeep,
    decode,
    integers,
    interpret,
    messages_in,
    split,
)
from onnxc.wire.encode import TENSOR, Piece, joined, raw_fields
from onnxc.wire.schema import ATTRIBUTE_KINDS, ATTRIBUTE_WORDS, DELIMITED, fields_of

_Raw = dict[int, list[Any]]
_UNSET = {"float": bytes(4), "int": 0, "string": b"", "floats": b"", "ints": b""}
_NODE_TAGS = {name: spec.number << 3 | DELIMITED for name, spec in fields_of("Node").items()}
_OP_TAGS = [_NODE_TAGS[name] for name in ("op_type", "domain", "overload", "attribute")]
_LONGEST_SHARED = 4096


class Printed:
    """The text that a binary model prints as, which its origins point into."""

    def __init__(self, source: Source, items: Callable[[], Sequence[ast.Item]]) -> None:
        self.source, self._items = source, items

    def item(self, index: int) -> Any:
        return self._items()[index]


class Decoder:
    """`find` gives the bytes of external data, or None to keep the reference."""

    def __init__(self, find: FindData | None = None, printed: Printed | None = None) -> None:
        self._find, self._printed = find, printed
        self._ops: dict[object, Op] = {}
        self._types: dict[bytes, Type] = {}

    def model(self, data: Buffer) -> Model:
        """One that has no graph gets an empty one, with no origin."""
        raw = split(data)
        fields = _taken("Model", raw, "graph", "functions")
        header = self._header("Model", raw, 0)
        if "graph" not in fields:
            return Model(Graph(), header)
        model = Model(self._graph(fields["graph"], self._text(1), 1), header)
        for index, each in enumerate(fields.get("functions", ()), 1):
            model.functions.append(self.function(each, 2 * index))
        return model

    def function(self, data: Buffer, position: int = 0) -> Function:
        """`position` is that of its header among the items of the printed text."""
        raw, text = split(data), self._text(position + 1)
        parts = "name", "input", "output", "attribute", "attribute_proto", "node", "value_info"
        fields, named = _taken("Function", raw, *parts), interpret("Function", raw)
        body = Graph(None, text)
        body.inputs, body.outputs = (
            [
                Declared(name, origin=_origin(text, part, n))
                for n, name in enumerate(fields.get(part, ()))
            ]
            for part in ("input", "output")
        )
        body.value_infos = self._infos(fields, "value_info", text, 2)
        body.nodes = self._nodes(fields.get("node", ()), text, 2)
        domain = canonical_domain(named.get("domain", ""))
        key = domain, fields.get("name", ""), named.get("overload", "")
        function = Function(key, body, self._header("Function", raw, position))
        function.attributes = [Attribute(name, "") for name in fields.get("attribute", ())]
        function.attributes += map(self.attribute, fields.get("attribute_proto", ()))
        return function

    def node(self, data: Buffer) -> Node:
        return self._nodes([data], None, 2)[0]

    def _text(self, position: int) -> GraphText | None:
        printed = self._printed
        return GraphText(printed.source, partial(printed.item, position)) if printed else None

    def _header(self, message: str, raw: _Raw, position: int) -> Header:
        fields = interpret(message, raw)
        imports = (decode("OperatorSetId", each) for each in fields.get("opset_import", ()))
        opsets = {
            canonical_domain(each.get("domain", "")): each.get("version", 0) for each in imports
        }
        header = Header(self._opaque(message, raw, 0), fields.get("ir_version"), opsets)
        if self._printed:
            return header._replace(syntax=partial(self._printed.item, position))
        return header

    def _graph(self, data: Buffer, text: GraphText | None, depth: int) -> Graph:
        if depth > limits.MESSAGE_DEPTH:
            raise TooDeep
        raw = split(data)
        parts = "node", "name", "initializer", "input", "output", "value_info"
        fields = _taken("Graph", raw, *parts)
        graph = Graph(fields.get("name"), text)
        graph.inputs, graph.outputs, graph.value_infos = (
            self._infos(fields, part, text, depth + 1) for part in ("input", "output", "value_info")
        )
        tensors = list(map(self.tensor, fields.get("initializer", ())))
        sparse = list(map(self._sparse, interpret("Graph", raw).get("sparse_initializer", ())))
        if all(each.element in BY_NUMBER for each in sparse):
            _taken("Graph", raw, "sparse_initializer")
            tensors += sparse
        graph.initializers = [
            each._replace(origin=_origin(text, "initializer", n)) for n, each in enumerate(tensors)
        ]
        graph.nodes = self._nodes(fields.get("node", ()), text, depth + 1)
        graph.extra = self._opaque("Graph", raw, depth)
        return graph

    def _infos(
        self, fields: Fields, part: str, text: GraphText | None, depth: int
    ) -> list[Declared]:
        infos, types = [], self._types
        find = partial(_declaration, text, part) if text else None
        for index, data in enumerate(fields.get(part, ())):
            name, typed, rest = fast_messages.value_info(bytes(data)) or _info_parts(data)
            if typed not in types:
                _validate("ValueInfo", typed, depth)
                written = decode("ValueInfo", typed).get("type")
                types[typed] = meaning_of(decode_type(bytes(written))) if written else UNKNOWN
            infos.append(Declared(name, types[typed], rest, (find, index) if find else None))
        return infos

    def _nodes(self, encoded: Sequence[Buffer], text: GraphText | None, depth: int) -> list[Node]:
        nodes, site = [], text.site if text else None
        for index, data in enumerate(encoded):
            parts = fast_messages.node(data) if isinstance(data, bytes) else None
            inputs, outputs, label, head, extra = parts or self._node_parts(data, depth)
            origin, is_shared = site and (site, index), isinstance(head, bytes)
            op = self._ops.get(head) if is_shared else None
            if op is None:
                op = self._op(head, origin, depth)
                if is_shared and not op.graphs:
                    self._ops[head] = op
            nodes.append(Node(op, inputs, outputs, origin, label, extra))
        return nodes

    def _node_parts(
        self, data: Buffer, depth: int
    ) -> tuple[list[str], list[str], str | None, bytes | _Raw, bytes]:
        """As `fast_messages.node`. The operator of a long node is not copied."""
        raw = split(data)
        names = _taken("Node", raw, "input", "output", "name")
        fields = {tag: raw.pop(tag) for tag in _OP_TAGS if tag in raw}
        head = joined(raw_fields(fields)) if len(data) <= _LONGEST_SHARED else fields
        extra = self._opaque("Node", raw, depth)
        return names.get("input", []), names.get("output", []), names.get("name"), head, extra

    def _op(self, head: bytes | _Raw, origin: NodeOrigin, depth: int) -> Op:
        fields = decode("Node", head) if isinstance(head, bytes) else interpret("Node", head)
        attributes = [
            self.attribute(each, partial(self._subgraph_text, origin, index), depth + 1)
            for index, each in enumerate(fields.get("attribute", ()))
        ]
        domain, overload = fields.get("domain", ""), fields.get("overload")
        return Op(fields.get("op_type", ""), attributes, domain, overload, "domain" in fields)

    def _subgraph_text(self, origin: NodeOrigin, attribute: int, item: int) -> GraphText | None:
        def syntax() -> Any:
            site = site_of(origin)
            assert site is not None and site.call is not None
            value = ast.items_of(site.call.attributes)[attribute].value
            return value.items[item] if isinstance(value, ast.ListValue) else value

        return GraphText(self._printed.source, syntax) if self._printed else None

    def attribute(
        self,
        data: Buffer,
        text_of: Callable[[int], GraphText | None] = lambda _: None,
        depth: int = 2,
    ) -> Attribute:
        raw = split(data)
        fields = interpret("Attribute", raw)
        name, kind = fields.get("name", ""), ATTRIBUTE_WORDS.get(fields.get("type", 0), "")
        _taken("Attribute", raw, "name", *["type"] * bool(kind))
        if referred := fields.get("ref_attr_name"):
            _taken("Attribute", raw, "ref_attr_name")
        if referred or not kind:
            extra = self._opaque("Attribute", raw, depth)
            return Attribute(name, kind, None, b"", referred or None, extra)
        spec = fields_of("Attribute")[ATTRIBUTE_KINDS[kind].field]
        own = {tag: raw.pop(tag) for tag in list(raw) if tag >> 3 == spec.number}
        content = fields.get(spec.name, _UNSET.get(kind, [] if spec.is_repeated else None))
        extra, encoded = self._opaque("Attribute", raw, depth), None
        if content is None:
            return Attribute(name, kind, None, b"", None, extra)
        items = content if spec.is_repeated else [content]
        if kind.startswith("graph"):
            values: Sequence[Any] = [
                self._graph(each, text_of(index), depth + 1) for index, each in enumerate(items)
            ]
        elif kind.startswith("tensor"):
            values = list(map(self.tensor, items))
        else:
            values, encoded = (
                self._values(kind, content, items),
                self._opaque("Attribute", own, depth),
            )
        return Attribute(
            name, kind, tuple(values) if spec.is_repeated else values[0], encoded, None, extra
        )

    def _values(self, kind: str, content: Any, items: Sequence[Any]) -> Sequence[Any]:
        if kind.startswith("float"):
            if len(content) % 4:
                raise DecodeError
            return struct.unpack(f"<{len(content) // 4}f", content)
        if kind.startswith("int"):
            return integers(content) if kind == "ints" else items
        if kind.startswith("string"):
            return [str(each, "utf-8", "surrogateescape") for each in items]
        if kind.startswith("sparse"):
            return [self._sparse(each).type for each in items]
        return [meaning_of(decode_type(bytes(each))) for each in items]

    def tensor(self, data: Buffer) -> Tensor:
        raw = split(data)
        fields = interpret("Tensor", raw)
        _taken("Tensor", raw, "dims", "data_type", "name")
        stored = {tag: raw.pop(tag) for tag in list(raw) if tag >> 3 in STORAGE_NUMBERS}
        found = self._external(fields)
        elements = storage.raw_bytes(fields) if found is None else found
        return Tensor(
            fields.get("data_type", 0),
            tuple(storage.dims_of(fields)),
            None if elements is None else [elements],
            raw_fields(stored) if found is None else None,
            fields.get("name"),
            self._opaque("Tensor", raw, 0),
        )

    def _external(self, tensor: Fields) -> Piece | None:
        element = BY_NUMBER.get(tensor.get("data_type", 0))
        if not (self._find and tensor.get("data_location") and element and element.bits):
            return None
        count = storage.element_count(storage.dims_of(tensor))
        return (
            self._find(dict(entries_of(tensor)), element.byte_count(count)) if count >= 0 else None
        )

    def _sparse(self, data: Buffer) -> Tensor:
        fields = decode("SparseTensor", data)
        values: Fields = (
            decode("Tensor", fields["values"]) if "values" in fields else {"data_type": -1}
        )
        whole, name = self._opaque("SparseTensor", split(data), 0), values.get("name")
        return sparse_tensor(values.get("data_type", 0), storage.dims_of(fields), name, whole)

    def _opaque(self, message: str, raw: _Raw, depth: int) -> bytes:
        """The fields that are left, with any external data in them embedded."""
        if not raw:
            return b""
        data = joined(raw_fields(raw))
        _validate(message, data, depth)

        def embed(tensor: Fields) -> list[Piece] | None:
            return None if (found := self._external(tensor)) is None else [found]

        return joined(relocated(message, data, embed, limits.MODEL_BYTES))


def sparse_tensor(element: int, dims: Sequence[int], name: str | None, whole: bytes) -> Tensor:
    """`extra` remembers the name that is inside the message, to tell when it has been changed."""
    inside = b"" if name is None else TENSOR.text("name", name)
    return Tensor(element, tuple(dims), None, [whole], name, inside, is_sparse=True)


def _taken(message: str, raw: _Raw, *names: str) -> Fields:
    """Takes some fields out of a message."""
    specs, taken = fields_of(message), _Raw()
    for name in names:
        spec = specs[name]
        packed = spec.number << 3 | DELIMITED if spec.is_repeated else 0
        taken |= {
            tag: raw.pop(tag) for tag in (spec.number << 3 | spec.wire_type, packed) if tag in raw
        }
    return interpret(message, taken)


def _validate(message: str, data: bytes, depth: int) -> None:
    deque(messages_in(message, data, depth), maxlen=0)


def _info_parts(data: Buffer) -> tuple[str, bytes, bytes]:
    """As `fast_messages.value_info`, with all but the name in the place of the type."""
    raw = split(data)
    name = _taken("ValueInfo", raw, "name").get("name", "")
    return name, (rest := joined(raw_fields(raw))), rest


def _origin(text: GraphText | None, part: str, index: int) -> DeclarationOrigin:
    return (partial(_declaration, text, part), index) if text else None


def _declaration(text: GraphText, part: str, index: int) -> Any:
    """None for a value_info that is set aside with the exporter's notes."""
    found = text.declarations[part]
    return found[index] if index < len(found) else None
