"""Digests, which tie a model to the very weights that it was written with.

ONNX's own "checksum" is the SHA1 of a whole file. A printed text has a "digest" of each tensor
instead, so that a changed weight changes one line.
"""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from onnxc.diagnostics import Problem, quoted
from onnxc.source import Placed
from onnxc.tensors.external import FileSlice
from onnxc.wire.decode import Buffer
from onnxc.wire.encode import Piece, chunks_of

TENSOR_KEY = "digest"
_PREFIX = "sha256:"
_LENGTH = 16
_CHUNKS_AHEAD = 2
_SHA1 = "(?:sha1:)?([0-9a-f]{40})"


def hexdigest(algorithm: str, data: Iterable[Piece]) -> str:
    import hashlib

    digest = hashlib.new(algorithm, usedforsecurity=False)
    for chunk in chunks_of(data):
        digest.update(chunk)
    return digest.hexdigest()


def digest_of(data: Iterable[Piece], length: int = _LENGTH) -> str:
    return _PREFIX + hexdigest("sha256", data)[:length]


def with_checksum(
    side_file: Sequence[Piece], model: Sequence[Piece], stand_in: str
) -> tuple[list[Piece], list[Piece]]:
    """The model gets the digest of its side file, which must be written first, and is read once.

    It is a SHA1, unless the stand-in looks like one of our own digests.
    """
    import hashlib
    from concurrent.futures import Future, ThreadPoolExecutor

    prefix = _PREFIX if stand_in.startswith(_PREFIX) else ""
    digest = hashlib.new("sha256" if prefix else "sha1", usedforsecurity=False)

    def hashed() -> Iterator[Buffer]:
        """On a second core, since hashing can take as long as reading and writing together."""
        with ThreadPoolExecutor(1) as helper:
            pending = deque[Future[None]]()
            for chunk in chunks_of(side_file):
                pending.append(helper.submit(digest.update, chunk))
                yield chunk
                if len(pending) > _CHUNKS_AHEAD:
                    pending.popleft().result()

    def sealed() -> Iterator[Buffer]:
        found = (prefix + digest.hexdigest())[: len(stand_in)].encode()
        return (bytes(chunk).replace(stand_in.encode(), found) for chunk in chunks_of(model))

    return [_Filtered(side_file, hashed)], [_Filtered(model, sealed)]


class _Filtered:
    def __init__(self, pieces: Sequence[Piece], chunks: Callable[[], Iterator[Buffer]]) -> None:
        self._pieces, self._chunks = pieces, chunks

    def __len__(self) -> int:
        return sum(map(len, self._pieces))

    def chunks(self) -> Iterator[Buffer]:
        return self._chunks()


def whole(path: str) -> FileSlice:
    return FileSlice(path, 0, os.path.getsize(path))


def version_of(path: str) -> tuple[int, ...]:
    status = os.stat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def of_stored(algorithm: str, data: FileSlice) -> str:
    return _of_version(algorithm, data.path, data.offset, data.length, version_of(data.path))


@lru_cache(maxsize=1 << 14)
def _of_version(algorithm: str, path: str, offset: int, length: int, version: object) -> str:
    """Remembered, since all tensors of a file have its checksum, and an editor checks often."""
    return hexdigest(algorithm, [FileSlice(path, offset, length)])


def matches(data: FileSlice, digest: str) -> bool:
    """A SHA1 is of the whole file. What is no digest at all matches nothing."""
    if found := re.fullmatch(_SHA1, digest.lower()):
        return of_stored("sha1", whole(data.path)) == found[1]
    found = re.fullmatch(f"(?:{_PREFIX})?([0-9a-f]{{{_LENGTH},}})", digest.lower())
    return found is not None and of_stored("sha256", data).startswith(found[1])


def stale_key(data: FileSlice, entries: Mapping[str, str]) -> str | None:
    """The `external_data` key that the file contradicts. Format 1 had both as "checksum"."""
    for key in (TENSOR_KEY, "checksum"):
        digest = entries.get(key, "")
        is_digest = digest.startswith(_PREFIX) or re.fullmatch(_SHA1, digest.lower())
        if is_digest and not matches(data, digest):
            return key
    return None


def stale(path: str, place: Placed, remedy: str) -> Problem:
    name = quoted(os.path.basename(path))
    message = f"{name} does not hold the weights that this model was written with"
    help = f"write the model again; or, to take what the file now holds, {remedy}"
    return Problem("external_data", place, message, help=help)
