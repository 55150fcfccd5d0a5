"""Keeps a model's large tensors out of its ModelProto, so that only those in use are read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy
from google.protobuf.message import Message
from onnx import ModelProto, TensorProto, numpy_helper

from onnxc import limits
from onnxc.tensors import storage
from onnxc.tensors.elements import BY_NUMBER
from onnxc.tensors.external import SideFile, entries_of
from onnxc.tensors.relocation import Destination, relocated
from onnxc.wire.decode import Fields
from onnxc.wire.encode import Piece, joined

# The "location" of a tensor that is held here. No file can have this name.
HELD = "\0held"


class Weights:
    def __init__(self, store: SideFile | None = None) -> None:
        self._store = store or SideFile(HELD)

    @property
    def size(self) -> int:
        return sum(map(len, self._store.pieces))

    def detach(self, model: bytes, find: Callable[[dict[str, str], int], Piece | None]) -> bytes:
        """`find` gives the bytes of external data, or None to keep the reference."""

        def move(tensor: Fields) -> Destination:
            raw: Piece | None = storage.raw_bytes(tensor)
            element = BY_NUMBER.get(tensor.get("data_type", 0))
            if tensor.get("data_location") and element:
                size = element.byte_count(storage.element_count(storage.dims_of(tensor)))
                raw = find(dict(entries_of(tensor)), size)
                if raw is not None and len(raw) <= limits.INLINE_TENSOR_BYTES:
                    return [raw]
            is_large = raw is not None and len(raw) > limits.INLINE_TENSOR_BYTES
            return self._store.add([raw]) if raw is not None and is_large else None

        return joined(relocated("Model", model, move, limits.INLINE_TENSOR_BYTES))

    def attach(self, message: Message, side_file: SideFile | None = None) -> list[Piece]:
        """An encoded message, with its large tensors embedded or else added to a side file."""

        def move(tensor: Fields) -> Destination:
            data = self.held(dict(entries_of(tensor)))
            return side_file.add(data) if side_file and data else data

        return relocated(
            type(message).__name__.removesuffix("Proto"),
            message.SerializeToString(),
            move,
            limits.MODEL_BYTES,
        )

    def whole(self, model: ModelProto) -> ModelProto:
        return ModelProto.FromString(joined(self.attach(model)))

    def held(self, entries: dict[str, str]) -> Sequence[Piece] | None:
        return (
            self._store.tensors.get(entries.get("offset", ""))
            if entries.get("location") == HELD
            else None
        )

    def find(self, entries: dict[str, str], size: int) -> Piece | None:
        """For printing a model whose weights are held here."""
        pieces = self.held(entries)
        return None if pieces is None else pieces[0] if len(pieces) == 1 else joined(pieces)

    def pieces(self, tensor: TensorProto) -> Sequence[Piece] | None:
        return self.held({each.key: each.value for each in tensor.external_data})

    def loaded(self, tensor: TensorProto) -> TensorProto:
        if self.pieces(tensor) is None:
            return tensor
        return TensorProto.FromString(joined(self.attach(tensor)))

    def array(self, tensor: TensorProto) -> numpy.ndarray[Any, Any] | None:
        """None for a tensor that is malformed, or whose external data was not found."""
        tensor = self.loaded(tensor)
        if tensor.data_location == TensorProto.EXTERNAL:
            return None
        try:
            return numpy_helper.to_array(tensor)
        except (ValueError, TypeError, KeyError):
            return None

    def tensor(self, array: numpy.ndarray[Any, Any], name: str) -> TensorProto:
        tensor = numpy_helper.from_array(array, name)
        if len(raw := tensor.raw_data) > limits.INLINE_TENSOR_BYTES:
            tensor = TensorProto(name=name, dims=tensor.dims, data_type=tensor.data_type)
            tensor.data_location = TensorProto.EXTERNAL
            for key, value in self._store.add([raw]).items():
                tensor.external_data.add(key=key, value=value)
        return tensor
