"""Tensors in .npy, .npz and .safetensors files, sharded ones too. Nothing is ever unpickled."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any, TypeVar

from onnxc.diagnostics import Problem, Refusal, quoted, shorten
from onnxc.diagnostics.spelling import misspelt
from onnxc.source import Placed, Source
from onnxc.support import limits
from onnxc.support.records import NamedTuple
from onnxc.tensors.external import DataFiles, checked_slice, is_lfs_pointer
from onnxc.tensors.storage import element_count
from onnxc.tensors.trees import SHARD_INDEX
from onnxc.wire.encode import Piece, joined

T = TypeVar("T")

_LONGEST_HEADER = 100_000_000  # safetensors' own limit
_SAFETENSORS_ELEMENTS = {
    **{"F64": "double", "F32": "float", "F16": "float16", "BF16": "bfloat16", "BOOL": "bool"},
    **{"F8_E4M3": "float8e4m3fn", "F8_E5M2": "float8e5m2", "F8_E8M0": "float8e8m0"},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{"F8_E4M3FNUZ": "float8e4m3fnuz", "F8_E5M2FNUZ": "float8e5m2fnuz"},
    # Both formats count elements in the shape, and leave no gaps. ONNX puts the first element in
    # the lowest bits; safetensors states no order, and PyTorch writes F4 as ONNX does.
    **{"F4": "float4e2m1", "F6_E2M3": "float6e2m3", "F6_E3M2": "float6e3m2"},
    "C64": "complex64",
}
SAFETENSORS_TYPES = {element: word for word, element in _SAFETENSORS_ELEMENTS.items()}
# It tells the files that may be written again from those that are someone's only copy.
_OUR_METADATA = {"producer": "onnxc"}
_NUMPY_ELEMENTS = {"float32": "float", "float64": "double"}


class Stored(NamedTuple):
    """`data` is called only once the element and shape have been found right."""

    element: str
    shape: tuple[int, ...]
    data: Callable[[], Piece]


class Later:
    """Bytes of a known length that are read, whole, only when they are written."""

    def __init__(self, length: int, read: Callable[[], Piece], source: Source) -> None:
        self._length, self._read, self._source = length, read, source

    def __len__(self) -> int:
        return self._length

    def chunks(self) -> Iterator[bytes]:
        try:
            yield joined([self._read()])
        except Problem as problem:
            raise Refusal([problem.found_in(self._source)]) from None


class WeightFiles:
    def __init__(self, data_files: DataFiles) -> None:
        self._data_files = data_files
        self._headers: dict[str, tuple[int, dict[str, Any]]] = {}
        self._indices: dict[str, dict[str, str]] = {}

    def find(self, path: str, key: str, place: Placed) -> Stored:
        if path.lower().endswith(SHARD_INDEX):
            _require_key(path, key, shards := self._shards(path, place), place)
            index = Source("", path, os.path.dirname(path) or ".")
            path = self._data_files.find(index, shards[key], place)
        readers = {".npy": _npy, ".npz": _npz, ".safetensors": self._safetensors}
        reader = readers.get(os.path.splitext(path)[1].lower())
        if reader is None:
            message = f"{quoted(os.path.basename(path))} is not a .npy, .npz or .safetensors file"
            raise Problem("weight_file", place, message)
        stored = _guarded(path, place, lambda: reader(path, key, place))
        return stored._replace(data=lambda: _guarded(path, place, stored.data))

    def keys(self, path: str, place: Placed) -> list[str]:
        """Of a file that has one of the extensions that are imported as trees."""
        if path.lower().endswith(SHARD_INDEX):
            return list(self._shards(path, place))
        if path.lower().endswith(".npz"):
            return _guarded(path, place, lambda: _npz_keys(path))
        return _guarded(path, place, lambda: [*self._header(path)[1].keys() - {"__metadata__"}])

    def _shards(self, path: str, place: Placed) -> dict[str, str]:
        if path not in self._indices:
            self._indices[path] = _guarded(path, place, lambda: _weight_map(path))
        return self._indices[path]

    def _header(self, path: str) -> tuple[int, dict[str, Any]]:
        if path not in self._headers:
            self._headers[path] = _safetensors_header(path)
        return self._headers[path]

    def _safetensors(self, path: str, key: str, place: Placed) -> Stored:
        base, header = self._header(path)
        if key not in header or key == "__metadata__":
            _require_key(path, key, header.keys() - {"__metadata__"}, place)
        entry = header[key]
        start, end = map(int, entry["data_offsets"])
        if not 0 <= start <= end:
            raise ValueError("its offsets are out of order")
        element = _SAFETENSORS_ELEMENTS.get(entry["dtype"], str(entry["dtype"]))
        shape = tuple(map(int, entry["shape"]))
        return Stored(element, shape, lambda: checked_slice(path, base + start, end - start, place))


def _guarded(path: str, place: Placed, read: Callable[[], T]) -> T:
    try:
        return read()
    except Problem:
        raise
    except Exception as error:  # numpy, zipfile and zlib each have errors of their own
        with open(path, "rb") as file:
            reason = "it is a Git LFS pointer" if is_lfs_pointer(file.read(64)) else str(error)
        message = f"cannot read {quoted(os.path.basename(path))}: {shorten(reason, 200)}"
        raise Problem("weight_file", place, message) from None


def _weight_map(path: str) -> dict[str, str]:
    """The file that each tensor of a sharded checkpoint is in."""
    import json

    with open(path, "rb") as file:
        index = json.loads(file.read(_LONGEST_HEADER))
    if not isinstance(index, dict) or not isinstance(index.get("weight_map"), dict):
        raise ValueError('it has no "weight_map"')
    return {key: str(shard) for key, shard in index["weight_map"].items()}


def _safetensors_header(path: str) -> tuple[int, dict[str, Any]]:
    import json

    with open(path, "rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if length > min(_LONGEST_HEADER, os.path.getsize(path) - 8):
            raise ValueError("it is truncated, or not a safetensors file")
        return 8 + length, json.loads(file.read(length))


def safetensors_header(tensors: Iterable[tuple[str, str, Sequence[int], int]]) -> bytes:
    """What goes before the data of tensors with these keys, elements, shapes and byte counts."""
    import json

    header: dict[str, Any] = {"__metadata__": _OUR_METADATA}
    end = 0
    for key, element, shape, size in tensors:
        offsets = [end, end + size]
        header[key] = {"dtype": SAFETENSORS_TYPES[element], "shape": shape, "data_offsets": offsets}
        end += size
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text


def is_ours(path: str) -> bool:
    """Whether a file starts as `safetensors_header` starts one."""
    try:
        return bool(_safetensors_header(path)[1]["__metadata__"] == _OUR_METADATA)
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return False


def _require_key(path: str, key: str, keys: Any, place: Placed) -> None:
    if key not in keys:
        message = f"{quoted(os.path.basename(path))} has no tensor {quoted(key)}"
        problem = misspelt("weight_file", place, message, key, sorted(keys))
        problem.fix = None
        raise problem


def _npy(path: str, key: str, place: Placed) -> Stored:
    return _array_in(lambda: open(path, "rb"))


def _npz_keys(path: str) -> list[str]:
    from zipfile import ZipFile

    with ZipFile(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist()]


def _npz(path: str, key: str, place: Placed) -> Stored:
    from zipfile import ZipFile

    _require_key(path, key, _npz_keys(path), place)

    def open_member() -> IO[bytes]:
        with ZipFile(path) as archive:  # the member keeps the file open
            return archive.open(f"{key}.npy")

    return _array_in(open_member)


def _array_in(open_file: Callable[[], IO[bytes]]) -> Stored:
    from numpy.lib import format as npy

    with open_file() as file:
        is_first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise ValueError("it holds pickled Python objects, which are never loaded")
    if dtype.itemsize * element_count(shape) > limits.MODEL_BYTES:
        raise ValueError("the array is over 2 GB; keep it in a .safetensors file")

    def data() -> bytes:
        with open_file() as file:
            values = npy.read_array(file, allow_pickle=False)
        return values.astype(dtype.newbyteorder("<"), copy=False).tobytes()

    return Stored(_NUMPY_ELEMENTS.get(dtype.name, dtype.name), tuple(shape), data)
