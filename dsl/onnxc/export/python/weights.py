"""Keeps a model's large tensors out of its ModelProto, so that only those in use are read."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy
from google.protobuf.message import Message
from onnx import TensorProto, numpy_helper

from onnxc.codec.held import Held
from onnxc.support import limits
from onnxc.tensors.external import entries_of
from onnxc.tensors.relocation import Destination, relocated
from onnxc.wire.decode import Fields
from onnxc.wire.encode import Piece, joined


class Weights:
    def __init__(self, held: Held) -> None:
        self._held = held

    def attach(self, message: Message) -> list[Piece]:
        """An encoded message, with its large tensors embedded."""

        def move(tensor: Fields) -> Destination:
            return self._held.pieces(dict(entries_of(tensor)))

        return relocated(
            type(message).__name__.removesuffix("Proto"),
            message.SerializeToString(),
            move,
            limits.MODEL_BYTES,
        )

    def pieces(self, tensor: TensorProto) -> Sequence[Piece] | None:
        return self._held.pieces({each.key: each.value for each in tensor.external_data})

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
