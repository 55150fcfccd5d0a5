"""Lets `onnx.load` and `onnx.save` read and write text through onnxc."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from functools import partial
from traceback import walk_stack
from typing import Any

import onnx

from onnxc.api import compilation, models
from onnxc.driver.reading import TEXT_EXTENSIONS

__tracebackhide__ = True


class Serializer(onnx.serialization.ProtoSerializer):
    supported_format = "onnxtxt"
    file_extensions = frozenset(TEXT_EXTENSIONS)

    def serialize_proto(self, proto: Any) -> bytes:
        return models.to_text(proto).encode()

    def deserialize_proto(self, serialized: Any, proto: Any) -> Any:
        readers: dict[type, Callable[[Any], Any]] = {
            onnx.ModelProto: partial(compilation.load_model, path=_path_being_loaded()),
            onnx.GraphProto: compilation.parse_graph,
            onnx.FunctionProto: compilation.parse_function,
            onnx.NodeProto: compilation.parse_node,
        }
        if type(proto) not in readers:
            raise TypeError(f"{type(proto).__name__} has no textual syntax")
        return readers[type(proto)](serialized)


def _path_being_loaded() -> str | None:
    """onnx gives a serializer only the bytes, but a text's other files are found beside it."""
    for frame, _ in walk_stack(sys._getframe()):
        if frame.f_code is onnx.load_model.__code__:
            given = frame.f_locals.get("f")
            path = given if isinstance(given, (str, os.PathLike)) else getattr(given, "name", None)
            return os.fspath(path) if isinstance(path, (str, os.PathLike)) else None
    return None


def register_serializer() -> None:
    """Makes `onnx.load` and `onnx.save` use onnxc for .onnxtxt and .onnxtext files."""
    onnx.serialization.registry.register(Serializer())
