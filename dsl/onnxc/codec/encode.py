"""The IR as protobuf's bytes. Large tensors are neither read nor copied until they are written."""

from __future__ import annotations

import struct
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import chain
from operator import attrgetter

from onnxc.codec.types import encode_type
from onnxc.ir.graph import (
    Attribute,
    Declared,
    Function,
    Graph,
    Header,
    Model,
    Node,
    Op,
    has_default,
)
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import Type
from onnxc.support import limits
from onnxc.tensors import storage
from onnxc.tensors.external import SideFile, reference
from onnxc.tensors.relocation import Destination, relocated
from onnxc.wire.decode import Fields, split
from onnxc.wire.encode import (
    ATTRIBUTE,
    FUNCTION,
    GRAPH,
    MODEL,
    NODE,
    OPSET,
    TENSOR,
    VALUE_INFO,
    Piece,
    Writer,
    joined,
    raw_fields,
    utf8,
)
from onnxc.wire.schema import ATTRIBUTE_KINDS, fields_of

# Nodes are put together as Latin-1 text, since an f-string joins faster than bytes do.
_INPUT, _OUTPUT, _LABEL = map(NODE.prefixes, ("input", "output", "name"))
_NODE_PREFIXES = {writer: writer.prefixes("node") for writer in (GRAPH, FUNCTION)}
_INFO_NAME = VALUE_INFO.prefixes("name")
_INFO_PREFIXES = {
    (writer, field): writer.prefixes(field)
    for writer, field in (
        (GRAPH, "input"),
        (GRAPH, "output"),
        (GRAPH, "value_info"),
        (FUNCTION, "value_info"),
    )
}
_KIND_FIELDS = {
    name: ATTRIBUTE.integer("type", kind.number) for name, kind in ATTRIBUTE_KINDS.items()
}
_BATCH = 1024
_LONGEST_COPIED = 1 << 14
_SPARSE = Writer("SparseTensor")
_inputs_of, _outputs_of, _name_of = map(attrgetter, ("inputs", "outputs", "name"))


class Encoder:
    """With a side file, tensors over 1,024 bytes go there, but for the values that are `kept`."""

    def __init__(self, side_file: SideFile | None = None, kept: Collection[str] = ()) -> None:
        self._side_file, self._kept = side_file, kept

    def model(self, model: Model) -> list[Piece]:
        header = _header(MODEL, "Model", model.header, model.ir_version, model.opsets)
        pieces = [*self._opaque("Model", header), *MODEL.pieces("graph", self.graph(model.graph))]
        for function in model.functions:
            pieces += MODEL.pieces("functions", self.function(function))
        return pieces

    def function(self, function: Function) -> list[Piece]:
        body = function.body
        pieces: list[Piece] = [
            FUNCTION.text("name", function.key[1]),
            FUNCTION.texts("input", map(_name_of, body.inputs)),
            FUNCTION.texts("output", body.output_names),
        ]
        for each in function.attributes:
            if has_default(each):
                pieces += FUNCTION.pieces("attribute_proto", self.attribute(each))
            else:
                pieces.append(FUNCTION.text("attribute", each.name))
        pieces += self._nodes(body.nodes, FUNCTION)
        pieces.append(_header(FUNCTION, "Function", function.header, None, function.opsets))
        infos = [each for each in body.value_infos if each.form != "checked"]
        return [*pieces, _infos(FUNCTION, "value_info", infos), body.extra]

    def graph(self, graph: Graph) -> list[Piece]:
        """Each field stands where a text gives it, so that a source always gives the same bytes."""
        infos, inputs = graph.value_infos, graph.inputs
        name = b"" if graph.name is None else GRAPH.text("name", graph.name)
        if not (infos or inputs or graph.initializers or graph.extra):  # as in most branches
            return [*self._nodes(graph.nodes, GRAPH), name + _infos(GRAPH, "output", graph.outputs)]
        declared: list[Piece] = []
        made: list[Piece] = []
        for tensor in graph.initializers:
            field = "sparse_initializer" if tensor.is_sparse else "initializer"
            encoder = Encoder() if tensor.name in self._kept else self
            content = _block(GRAPH, field, encoder.tensor(tensor))
            (made if made or tensor.form in ("operand", "linked") else declared).extend(content)
        written, noted = b"", b""
        if infos:
            written, noted = (
                _infos(GRAPH, "value_info", [each for each in infos if each.form in forms])
                for forms in (("written", "untyped"), ("noted",))
            )
        return [
            *self._nodes(graph.nodes, GRAPH),
            name + written + _infos(GRAPH, "input", inputs) if inputs else name + written,
            *declared,
            *made,
            noted + _infos(GRAPH, "output", graph.outputs),
            *(self._opaque("Graph", graph.extra) if graph.extra else ()),
        ]

    def node(self, node: Node) -> list[Piece]:
        names = NODE.texts("input", node.inputs) + NODE.texts("output", node.outputs)
        label = b"" if node.name is None else NODE.text("name", node.name)
        is_kept = node.op.name == "Constant" and node.first_output in self._kept
        return [names + label, *(Encoder() if is_kept else self)._operator(node.op), node.extra]

    def _nodes(self, nodes: Sequence[Node], writer: Writer) -> list[Piece]:
        pieces: list[Piece] = []
        for start in range(0, len(nodes), _BATCH):
            batch = nodes[start : start + _BATCH]
            if _has_ascii_names(batch):
                self._add_as_text(batch, writer, pieces)
            else:
                pieces += chain.from_iterable(writer.pieces("node", self.node(n)) for n in batch)
        return pieces

    def _add_as_text(self, nodes: Sequence[Node], writer: Writer, pieces: list[Piece]) -> None:
        """Fast path: what `node` gives, where each character of a name is one byte."""
        texts: list[str] = []
        prefixes = _NODE_PREFIXES[writer]
        for node in nodes:
            head = node.op.encoded or self._head(node.op)
            if not head:
                pieces.append("".join(texts).encode("latin-1"))
                pieces += _block(writer, "node", self.node(node))
                texts.clear()
                continue
            text = ""
            for name in node.inputs:
                text += f"{_INPUT[len(name)]}{name}"
            for name in node.outputs:
                text += f"{_OUTPUT[len(name)]}{name}"
            if (label := node.name) is not None:
                text += f"{_LABEL[len(label)]}{label}"
            texts.append(f"{prefixes[len(text) + len(head) + len(node.extra)]}{text}{head}")
            if node.extra:
                pieces += "".join(texts).encode("latin-1"), node.extra
                texts.clear()
        pieces.append("".join(texts).encode("latin-1"))

    def _head(self, op: Op) -> str:
        """Empty if the operator has a graph or a large tensor, which are encoded at each use."""
        if op.graphs or any(map(_holds_much, op.attributes)):
            return ""
        op.encoded = joined(self._operator(op)).decode("latin-1")
        return op.encoded

    def _operator(self, op: Op) -> list[Piece]:
        pieces: list[Piece] = [NODE.text("op_type", op.name)]
        for attribute in op.attributes:
            pieces += _block(NODE, "attribute", self.attribute(attribute))
        if op.domain or op.states_domain:
            pieces.append(NODE.text("domain", op.domain))
        if op.overload is not None:
            pieces.append(NODE.text("overload", op.overload))
        return pieces

    def attribute(self, attribute: Attribute) -> list[Piece]:
        return [ATTRIBUTE.text("name", attribute.name), *self.payload(attribute), attribute.extra]

    def payload(self, attribute: Attribute) -> list[Piece]:
        """An attribute's value, kind and reference."""
        _, kind, value, encoded, referred, _ = attribute
        ending = _KIND_FIELDS[kind] if kind else b""
        if referred is not None:
            ending += ATTRIBUTE.text("ref_attr_name", referred)
        if encoded is not None or value is None:
            return [*self._opaque("Attribute", encoded or b""), ending]
        field, items = ATTRIBUTE_KINDS[kind].field, value if kind.endswith("s") else (value,)
        if kind.startswith("graph"):
            parts = [_block(ATTRIBUTE, field, self.graph(each)) for each in items]
        elif kind.startswith("tensor"):
            parts = [ATTRIBUTE.pieces(field, self.tensor(each)) for each in items]
        else:
            parts = [[_simple_values(kind.removesuffix("s"), field, items)]]
        return [*chain.from_iterable(parts), ending]

    def tensor(self, tensor: Tensor) -> list[Piece]:
        name = b"" if tensor.name is None else TENSOR.text("name", tensor.name)
        if tensor.is_sparse:
            # ONNX keeps the name on the values. A message that is given twice is merged.
            whole = self._opaque("SparseTensor", joined(tensor.storage or ()))
            return whole if name == tensor.extra else [*whole, _SPARSE.block("values", name)]
        heading = TENSOR.integers("dims", tensor.dims) + TENSOR.integer("data_type", tensor.element)
        return [heading, *self._elements(tensor), name + tensor.extra]

    def _elements(self, tensor: Tensor) -> Sequence[Piece]:
        raw, fields = tensor.raw, tensor.storage
        if raw is not None and self._side_file and tensor.form != "operand":
            if tensor.byte_count > limits.INLINE_TENSOR_BYTES:
                return [reference(self._side_file.add(raw).items())]
            fields = None if tensor.form == "declared" and tensor.name else fields
        return TENSOR.pieces("raw_data", list(raw or ())) if fields is None else fields

    def _opaque(self, message: str, data: bytes) -> list[Piece]:
        """Fields that the IR does not look into may still hold large tensors."""
        side_file = self._side_file
        if side_file is None:
            return [data]

        def move(tensor: Fields) -> Destination:
            raw = storage.raw_bytes(tensor) or b""
            return side_file.add([raw]) if len(raw) > limits.INLINE_TENSOR_BYTES else None

        return relocated(message, data, move, limits.INLINE_TENSOR_BYTES)


def _has_ascii_names(nodes: Sequence[Node]) -> bool:
    if len(nodes) == 1:
        return "".join([*nodes[0].inputs, *nodes[0].outputs, nodes[0].name or ""]).isascii()
    values = chain.from_iterable([*map(_inputs_of, nodes), *map(_outputs_of, nodes)])
    return "".join([*values, *filter(None, map(_name_of, nodes))]).isascii()


def _holds_much(attribute: Attribute) -> bool:
    if attribute.kind == "tensor" and attribute.value is not None:
        return bool(attribute.value.byte_count > limits.INLINE_TENSOR_BYTES)
    return attribute.kind == "tensors" or len(attribute.encoded or b"") > limits.INLINE_TENSOR_BYTES


def _block(writer: Writer, field: str, content: list[Piece]) -> list[Piece]:
    """As one piece, if it is short."""
    if sum(map(len, content)) > _LONGEST_COPIED:
        return writer.pieces(field, content)
    return [writer.block(field, joined(content))]


def _simple_values(kind: str, field: str, items: Iterable[object]) -> bytes:
    if kind == "int":
        return ATTRIBUTE.integers(field, items)  # type: ignore[arg-type]
    if kind == "float":
        return b"".join([ATTRIBUTE.fixed(field, struct.pack("<f", each)) for each in items])
    if kind == "string":
        return ATTRIBUTE.texts(field, items)  # type: ignore[arg-type]
    return b"".join([ATTRIBUTE.block(field, encode_type(each)) for each in items])


@lru_cache(maxsize=8192)
def type_field(type: Type) -> bytes:
    """A type as the field of a ValueInfoProto; empty if nothing is known of it."""
    encoded = encode_type(type.without_data())
    return VALUE_INFO.block("type", encoded) if encoded else b""


def _infos(writer: Writer, field: str, infos: Sequence[Declared]) -> bytes:
    texts, prefixes = [], _INFO_PREFIXES[writer, field]
    for info in infos:
        name = info.name if info.name.isascii() else utf8(info.name).decode("latin-1")
        rest = type_field(info.type) if info.encoded is None else info.encoded
        text = f"{_INFO_NAME[len(name)]}{name}{rest.decode('latin-1')}"
        texts.append(prefixes[len(text)] + text)
    return "".join(texts).encode("latin-1")


def version_fields(writer: Writer, ir_version: int | None, opsets: dict[str, int]) -> bytes:
    imports = (
        OPSET.text("domain", domain) + OPSET.integer("version", version)
        for domain, version in opsets.items()
    )
    first = b"" if ir_version is None else writer.integer("ir_version", ir_version)
    return first + b"".join([writer.block("opset_import", each) for each in imports])


def _header(
    writer: Writer, message: str, header: Header, ir_version: int | None, opsets: dict[str, int]
) -> bytes:
    if (ir_version, opsets) == (header.ir_version, header.opsets):
        return header.encoded
    specs = fields_of(message)
    outdated = {specs[name].number for name in ("ir_version", "opset_import") if name in specs}
    kept = {tag: each for tag, each in split(header.encoded).items() if tag >> 3 not in outdated}
    return version_fields(writer, ir_version, opsets) + joined(raw_fields(kept))


def encoded(
    part: Model | Graph | Function | Node | bytes,
    side_file: SideFile | None = None,
    kept: Collection[str] = (),
) -> list[Piece]:
    encoder = Encoder(side_file, kept)
    match part:
        case Model():
            return encoder.model(part)
        case Graph():
            return encoder.graph(part)
        case Function():
            return encoder.function(part)
        case Node():
            return encoder.node(part)
    return [part]
