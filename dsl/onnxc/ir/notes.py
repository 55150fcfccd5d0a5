"""An exporter's notes: the `metadata_props` and `doc_string` among a message's encoded fields."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import chain

from onnxc.wire.decode import Buffer, decode, read_varint, split
from onnxc.wire.encode import ENTRY, Writer, joined, raw_fields
from onnxc.wire.fast_fields import skip
from onnxc.wire.schema import DELIMITED, fields_of

_NOTES = ("metadata_props", "doc_string")
# A shorter note may be a person's, and stays where it can be read.
BULKY_BYTES = 256
WORTH_A_FILE_BYTES = 4096


@cache
def _tags(message: str) -> set[int]:
    return {
        each.number << 3 | DELIMITED for each in fields_of(message).values() if each.name in _NOTES
    }


def metadata_of(message: str, encoded: bytes | None) -> dict[str, str]:
    entries = decode(message, encoded).get("metadata_props", ()) if encoded else ()
    pairs = (decode("StringStringEntry", each) for each in entries)
    return {pair.get("key", ""): pair.get("value", "") for pair in pairs}


def encoded_metadata(message: str, entries: Mapping[str, str]) -> bytes:
    pairs = (ENTRY.text("key", key) + ENTRY.text("value", value) for key, value in entries.items())
    writer = Writer(message)
    return b"".join(writer.block("metadata_props", each) for each in pairs)


def separated(message: str, encoded: bytes) -> tuple[bytes, bytes]:
    """The notes, and all other fields."""
    tags = _tags(message)
    if skip(encoded, 0, tags) == len(encoded):
        return encoded, b""
    fields = split(encoded)
    notes = {tag: fields.pop(tag) for tag in list(fields) if tag in tags}
    return (joined(raw_fields(notes)), joined(raw_fields(fields))) if notes else (b"", encoded)


def without_notes(message: str, encoded: bytes) -> bytes:
    """At any depth. A model's own metadata stays, since programs read labels and settings there."""
    fields = split(encoded)
    for spec in fields_of(message).values():
        if (tag := spec.number << 3 | DELIMITED) not in fields:
            continue
        if spec.name in _NOTES and (message, spec.name) != ("Model", "metadata_props"):
            del fields[tag]
        elif spec.is_message:
            fields[tag] = [without_notes(spec.kind, bytes(each)) for each in fields[tag]]
    return joined(raw_fields(fields))


def _leading_nodes(graph: Buffer) -> Iterator[Buffer]:
    """One by one, since the first few of an export settle the question."""
    position, tag = 0, fields_of("Graph")["node"].number << 3 | DELIMITED
    with suppress(IndexError):  # decoding will report the damage
        while graph[position] == tag:
            start, length = position + 2, graph[position + 1]
            if length > 127 and graph[start] < 128:
                length, start = length - 128 + (graph[start] << 7), start + 1
            elif length > 127:
                length, start = read_varint(graph, position + 1)
            if (position := start + length) > start + BULKY_BYTES:
                yield graph[start:position]


def has_bulky_notes(data: Buffer) -> bool:
    """Of an encoded model. It looks only at the main graph's and the functions' largest nodes."""
    model = decode("Model", data)
    functions = (decode("Function", each).get("node", ()) for each in model.get("functions", ()))
    nodes = chain(_leading_nodes(model.get("graph", b"")), chain.from_iterable(functions))
    notes = (
        len(separated("Node", bytes(each))[0])
        for each in nodes
        if BULKY_BYTES < len(each) < 1 << 20
    )
    total = 0
    return any((total := total + each) > WORTH_A_FILE_BYTES for each in notes if each > BULKY_BYTES)
