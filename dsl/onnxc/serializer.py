"""Lets `onnx.load` and `onnx.save` read and write text through onnxc."""

from __future__ import annotations

from typing import Any

import onnx

from onnxc import api
from onnxc.driver.reading import TEXT_EXTENSIONS

__tracebackhide__ = True


class Serializer(onnx.serialization.ProtoSerializer):
    supported_format = "onnxtxt"
    file_extensions = frozenset(TEXT_EXTENSIONS)

    def serialize_proto(self, proto: Any) -> bytes:
        return api.to_text(proto).encode()

    def deserialize_proto(self, serialized: Any, proto: Any) -> Any:
        readers = {
            onnx.ModelProto: api.load_model,
            onnx.GraphProto: api.parse_graph,
            onnx.FunctionProto: api.parse_function,
            onnx.NodeProto: api.parse_node,
        }
        if type(proto) not in readers:
            raise TypeError(f"{type(proto).__name__} has no textual syntax")
        return readers[type(proto)](serialized)
