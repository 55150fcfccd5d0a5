"""Tensor data in other files: finding it safely, and gathering it into a side file."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

from onnxc.diagnostics import Problem, quoted, refusal
from onnxc.source import Placed
from onnxc.wire.decode import Fields, decode
from onnxc.wire.encode import ENTRY, TENSOR, Piece

_CHUNK = 16 << 20
# Runtimes map large tensors into memory, which needs whole pages.
_PAGE = 4096
_PAGED_BYTES = 1 << 20
_ALIGNMENT = 16

# Gives the bytes that `external_data` entries name, or None to keep the reference.
FindData = Callable[[dict[str, str], int], Piece | None]


class Owner(Protocol):
    """A source or a model that names data files."""

    @property
    def name(self) -> str: ...

    @property
    def folder(self) -> str: ...


class FileSlice:
    """Part of a file, read only when its bytes are needed."""

    __slots__ = ("length", "offset", "path")

    def __init__(self, path: str, offset: int, length: int) -> None:
        self.path, self.offset, self.length = path, offset, length

    def __len__(self) -> int:
        return self.length

    def chunks(self) -> Iterator[bytes]:
        with open(self.path, "rb") as file:
            file.seek(self.offset)
            for done in range(0, self.length, _CHUNK):
                wanted = min(_CHUNK, self.length - done)
                chunk = file.read(wanted)
                if len(chunk) < wanted:
                    raise refusal("external_data", self.path, "the file shrank while it was read")
                yield chunk


def is_within(path: str, folders: Iterable[str]) -> bool:
    """With all links followed."""
    real = os.path.join(os.path.realpath(path), "")
    roots = (root for each in folders for root in _with_blobs(os.path.realpath(each)))
    return any(real.startswith(os.path.join(each, "")) for each in roots)


def _with_blobs(folder: str) -> list[str]:
    """The files of a snapshot in a Hugging Face cache are links into the model's `blobs`."""
    model, is_snapshot, _ = folder.rpartition(f"{os.sep}snapshots{os.sep}")
    return [folder, os.path.join(model, "blobs")] if is_snapshot else [folder]


def own_folders(owner: Owner) -> list[str]:
    """A link has its target's folder too, where a Hugging Face cache keeps all of a model."""
    is_link = owner.name.isprintable() and os.path.islink(owner.name)
    return [owner.folder, *([os.path.dirname(os.path.realpath(owner.name))] if is_link else [])]


class DataFiles:
    """Finds the files that a source names, and remembers which were used."""

    def __init__(self, allowed_folders: Sequence[str] = ()) -> None:
        self._allowed = allowed_folders
        self._found: dict[tuple[str, str], str] = {}
        self.used: dict[str, None] = {}

    def find(self, owner: Owner, location: str, place: Placed, folder: str | None = None) -> str:
        """Beside the owner, unless another folder is given."""
        key = folder or owner.name + owner.folder, location
        if key not in self._found:
            folder = folder or _folder_of(owner, location, place)
            roots = [folder, *own_folders(owner), *self._allowed]
            self._found[key] = path = self._checked(folder, location, roots, place)
            self.used[path] = None
        return self._found[key]

    def _checked(self, folder: str, location: str, roots: list[str], place: Placed) -> str:
        if not location.isprintable():
            raise Problem("external_data", place, f"{quoted(location)} is not a file name")
        path = os.path.join(folder, location)
        real = os.path.realpath(path)
        if not is_within(real, roots):
            raise Problem(
                "path_outside",
                place,
                f"{quoted(location)} leads outside the folder of the file that names it",
                help="move the data beside it, or allow the data's folder with `--allow-dir DIR`",
            )
        if not os.path.isfile(real):
            message = f"the external data file {quoted(location)} is missing"
            help = f"it is looked for beside the file that names it: {os.path.normpath(path)}"
            raise Problem("external_data", place, message, help=help)
        if not os.access(real, os.R_OK):
            raise Problem("external_data", place, f"no permission to read {quoted(location)}")
        return os.path.normpath(path) if ".." not in location else real

    def slice(self, owner: Owner, entries: dict[str, str], size: int, place: Placed) -> FileSlice:
        """The bytes that ONNX's `external_data` entries name, for a tensor of `size` bytes."""
        if "location" not in entries:
            raise Problem("external_data", place, 'external data needs a "location"')
        path = self.find(owner, entries["location"], place)
        offset = _byte_count(entries, "offset", 0, place)
        length = _byte_count(entries, "length", size, place)
        if length != size:
            message = f"the length is {length:,} bytes, but the tensor's type takes {size:,}"
            raise Problem("external_data", place, message)
        return checked_slice(path, offset, length, place)


def checked_slice(path: str, offset: int, length: int, place: Placed) -> FileSlice:
    available = os.path.getsize(path)
    if offset < 0 or offset + length > available:
        message = (
            f"{quoted(os.path.basename(path))} has {available:,} bytes, "
            f"but the tensor's external data ends at byte {offset + length:,}"
        )
        raise Problem("external_data", place, message, help=_why_short(path))
    return FileSlice(path, offset, length)


def is_lfs_pointer(start: bytes) -> bool:
    return start.startswith(b"version https://git-lfs")


def _why_short(path: str) -> str:
    with open(path, "rb") as file:
        if is_lfs_pointer(file.read(64)):
            return "it is a Git LFS pointer; fetch the data with `git lfs pull`"
    return "the file may be truncated"


def _byte_count(entries: dict[str, str], key: str, default: int, place: Placed) -> int:
    text = entries.get(key, "")
    if text and not (text.isascii() and text.isdigit() and len(text) < 20):
        raise Problem("external_data", place, f"the {key} {quoted(text)} is not a count of bytes")
    return int(text) if text else default


class SideFile:
    """The contents of a file of external data that is yet to be written.

    With a `stand_in`, each tensor has that as its "checksum", until the whole file's is known.
    """

    def __init__(self, name: str, stand_in: str | None = None) -> None:
        self.name, self.stand_in = name, stand_in
        self.pieces: list[Piece] = []
        self.tensors: dict[str, Sequence[Piece]] = {}  # by offset
        self._size = 0

    def add(self, data: Sequence[Piece]) -> dict[str, str]:
        """Appends a tensor's bytes, and gives the `external_data` entries that find them."""
        length = sum(map(len, data))
        padding = -self._size % (_PAGE if length >= _PAGED_BYTES else _ALIGNMENT)
        offset = self._size + padding
        self.pieces += [bytes(padding), *data]
        self.tensors[str(offset)] = data
        self._size = offset + length
        entries = {"location": self.name, "offset": str(offset), "length": str(length)}
        return entries | {"checksum": self.stand_in} if self.stand_in else entries


def entries_of(tensor: Fields) -> list[tuple[str, str]]:
    pairs = (decode("StringStringEntry", each) for each in tensor.get("external_data", ()))
    return [(pair.get("key", ""), pair.get("value", "")) for pair in pairs]


def reference(entries: Iterable[tuple[str, str]]) -> bytes:
    """The fields of a TensorProto whose data is external."""
    pairs = (ENTRY.text("key", key) + ENTRY.text("value", value) for key, value in entries)
    encoded = b"".join([TENSOR.block("external_data", pair) for pair in pairs])
    return encoded + TENSOR.integer("data_location", 1)


def _folder_of(owner: Owner, location: str, place: Placed) -> str:
    """A file that is a link has its side file beside the link, or beside what that leads to."""
    if not (location.isprintable() and os.path.islink(owner.name)):
        return owner.folder
    real = os.path.dirname(os.path.realpath(owner.name))
    near, far = (os.path.join(folder, location) for folder in (owner.folder, real))
    if not os.path.isfile(near):
        return real if os.path.isfile(far) else owner.folder
    from filecmp import cmp

    if os.path.isfile(far) and not cmp(near, far):
        message = f"{quoted(location)} is beside both this link and its target, and the two differ"
        raise Problem("external_data", place, message, help="remove the one that is out of date")
    return owner.folder
