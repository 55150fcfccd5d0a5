"""Moves the data of an encoded model's tensors, copying nothing else than it must."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from onnxc.tensors import storage
from onnxc.tensors.external import reference
from onnxc.wire.decode import Buffer, Fields, decode, split
from onnxc.wire.encode import TENSOR, Piece, raw_field, raw_fields, varint
from onnxc.wire.schema import DELIMITED, fields_of

# New `external_data` entries, the bytes to embed, or None to leave a tensor as it is.
Destination = dict[str, str] | Sequence[Piece] | None
Mover = Callable[[Fields], Destination]

_HOLDERS = (
    "Model",
    "Graph",
    "Function",
    "Node",
    "Attribute",
    "SparseTensor",
    "TrainingInfo",
    "Tensor",
)
_STORAGE = (*storage.DATA_FIELDS, "external_data", "data_location")
STORAGE_NUMBERS = frozenset(fields_of("Tensor")[name].number for name in _STORAGE)


def relocated(message: str, data: Buffer, move: Mover, smallest: int) -> list[Piece]:
    """Looks into each message that has external data, or is at least `smallest` bytes long."""
    if message not in _HOLDERS or (len(data) < smallest and b"location" not in bytes(data)):
        return [data]
    if message == "Tensor":
        return _tensor(data, move(decode(message, data)))
    inner = {
        spec.number: spec.kind for spec in fields_of(message).values() if spec.kind in _HOLDERS
    }
    pieces: list[Piece] = []
    for tag, values in split(data).items():
        kind = inner.get(tag >> 3) if tag & 7 == DELIMITED else None
        for value in values:
            pieces += (
                _field(tag, relocated(kind, value, move, smallest))
                if kind
                else raw_field(tag, value)
            )
    return pieces


def _tensor(data: Buffer, destination: Destination) -> list[Piece]:
    if destination is None:
        return [data]
    kept = {tag: each for tag, each in split(data).items() if tag >> 3 not in STORAGE_NUMBERS}
    pieces = raw_fields(kept)
    if isinstance(destination, dict):
        return [*pieces, reference(destination.items())]
    return pieces + TENSOR.pieces("raw_data", list(destination))


def _field(tag: int, content: list[Piece]) -> list[Piece]:
    return [varint(tag) + varint(sum(map(len, content))), *content]
