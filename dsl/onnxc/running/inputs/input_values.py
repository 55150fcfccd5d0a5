"""The values of `--input`: literals, and .npy, .npz and .pb files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import TYPE_CHECKING, Any

import numpy

from onnxc.analysis.arrays import array_of
from onnxc.diagnostics import Refusal, quoted, refusal, refuse_errors
from onnxc.driver.loaded import Loaded
from onnxc.driver.reading import extension_of, read_bytes
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import Type
from onnxc.lower.state.options import DataFile
from onnxc.running.inputs import feeds
from onnxc.source import Source
from onnxc.support import limits

if TYPE_CHECKING:
    from onnxc.lower.state.options import TestValue

_FILES = (".npy", ".npz", ".pb")


def decoded(value: TestValue) -> Any:
    if isinstance(value, DataFile):
        return _one_of(_read_file(value.path, value.type), value.key, value.path)
    if isinstance(value, dict):  # runtimes take a map's values as Python's own
        return {key: decoded(each).tolist() for key, each in value.items()}
    if isinstance(value, Tensor):
        return array_of(value)
    return list(map(decoded, value)) if isinstance(value, list) else value


def read_all(loaded: Loaded, arguments: Sequence[str]) -> dict[str, Any]:
    """Each is `NAME=VALUE`, or a file that names its own arrays."""
    types, values = feeds.input_types(loaded.model.graph), dict[str, Any]()
    for argument in arguments:
        name = _input_named(argument, types)
        if name is None and "=" in argument:
            problem = feeds.unknown_input(argument.partition("=")[0], types)
            raise Refusal([problem.found_in(Source("", loaded.name))])
        if name is None:
            values |= _named_by_file(argument, types)
        elif extension_of(text := argument[len(name) + 1 :]) in _FILES:
            values[name] = _one_of(_read_file(text, types[name]), name, text)
        else:
            values[name] = _literal(name, text, types[name])
    return values


def _named_by_file(path: str, types: Mapping[str, Type]) -> dict[str, Any]:
    arrays = _read_file(path, None) if extension_of(path) in _FILES else {"": None}
    if "" in arrays and (len(types) != 1 or arrays[""] is None):
        raise refusal(
            "bad_input", path, "this does not say which input it is", "write --input NAME=VALUE"
        )
    return {name or next(iter(types)): value for name, value in arrays.items()}


def _one_of(arrays: dict[str, Any], name: str, path: str) -> Any:
    if name not in arrays and len(arrays) != 1:
        raise refusal("bad_input", path, f"the file has no array {quoted(name)}")
    return arrays[name] if name in arrays else next(iter(arrays.values()))


def _read_file(path: str, type: Type | None) -> dict[str, Any]:
    data = read_bytes(path)
    try:
        if extension_of(path) != ".pb":
            content = numpy.load(BytesIO(data), allow_pickle=False)
            return {"": content} if isinstance(content, numpy.ndarray) else dict(content)
        return _in_message(data, type.kind if type else "tensor")
    except Exception as error:  # numpy, zipfile and protobuf each have errors of their own
        reason = (
            "it is damaged, or holds pickled objects, which are never loaded"
            if "pickle" in str(error)
            else error
        )
        raise refusal("bad_input", path, f"cannot read the file: {reason}") from None


def _in_message(data: bytes, kind: str) -> dict[str, Any]:
    import onnx
    from onnx import numpy_helper

    if kind == "seq":
        return {"": numpy_helper.to_list(onnx.SequenceProto.FromString(data))}
    if kind == "optional":
        return {"": numpy_helper.to_optional(onnx.OptionalProto.FromString(data))}
    tensor = onnx.TensorProto.FromString(data)
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        raise ValueError("its data is in another file")
    return {tensor.name: numpy_helper.to_array(tensor)}


def _literal(name: str, text: str, type: Type) -> Any:
    from onnxc.lower.toplevel import test_values

    source = Source(text, f"<--input {name}>")
    with limits.room_to_work:
        value, problems = test_values.lower_input(source, type, name)
    refuse_errors(problems)
    return decoded(value)


def _input_named(argument: str, types: Mapping[str, Type]) -> str | None:
    """A name may itself hold `=`."""
    return max((each for each in types if argument.startswith(f"{each}=")), key=len, default=None)


def files_in(loaded: Loaded, arguments: Sequence[str]) -> list[str]:
    types = feeds.input_types(loaded.model.graph)
    values = (each.removeprefix(f"{_input_named(each, types)}=") for each in arguments)
    return [each for each in values if extension_of(each) in _FILES]
