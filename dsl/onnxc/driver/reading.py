"""Reads sources and binary models, and names the cause when a file is neither."""

from __future__ import annotations

import io
import os
import re
import sys
from contextlib import suppress
from typing import cast

from onnxc import limits
from onnxc.diagnostics import Problem, Refusal, refusal
from onnxc.records import NamedTuple
from onnxc.source import Source, Span
from onnxc.tensors.external import is_lfs_pointer

TEXT_EXTENSIONS = (".onnxtxt", ".onnxtext")
STANDARD_STREAM = "-"
_WORTH_MAPPING = 1 << 20


class Binary(NamedTuple):
    """With no folder, external data is not looked for."""

    data: bytes
    name: str = "<model>"
    folder: str = "."


class Saved(NamedTuple):
    """How a text was stored, so that it can be written back the same way."""

    has_bom: bool
    newline: str

    def encode(self, text: str) -> bytes:
        return text.replace("\n", self.newline).encode("utf-8-sig" if self.has_bom else "utf-8")


def extension_of(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def name_of(path: str) -> str:
    return "<stdin>" if path == STANDARD_STREAM else path


def read(path: str) -> Source | Binary:
    """Text or a model, by the extension, or by the first bytes where that says nothing."""
    data, extension = read_bytes(path), extension_of(path)
    if extension == ".onnx" or (extension not in TEXT_EXTENSIONS and _looks_binary(data)):
        return Binary(data, name_of(path), os.path.dirname(path) or ".")
    return decode_source(data, path)[0]


def read_lazily(path: str) -> Source | Binary:
    """As `read`, but the parts of a large model that are never looked at stay on disk."""
    import mmap

    if extension_of(path) == ".onnx":
        with suppress(OSError):  # `read` then does without, or says what is wrong
            if _WORTH_MAPPING < os.path.getsize(path) <= limits.MODEL_BYTES:
                with open(path, "rb") as file:
                    data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                return Binary(cast(bytes, data), path, os.path.dirname(path) or ".")
    return read(path)


def read_source(path: str) -> Source:
    return decode_source(read_bytes(path), path)[0]


def read_bytes(path: str) -> bytes:
    limit = limits.SOURCE_BYTES if extension_of(path) in TEXT_EXTENSIONS else limits.MODEL_BYTES
    try:
        if path == STANDARD_STREAM:
            data = sys.stdin.buffer.read()
        elif os.path.getsize(path) > limit:
            raise refusal(
                "limit",
                path,
                f"the file is larger than {limit:,} bytes",
                "keep weights as external data",
            )
        else:
            with open(path, "rb") as file:
                data = file.read()
    except OSError as error:
        raise refusal("io", path, f"cannot read the file: {error.strerror}") from None
    if is_lfs_pointer(data):
        message = "this is a Git LFS pointer, and not the file that it stands for"
        raise refusal("wrong_format", name_of(path), message, "fetch the file with `git lfs pull`")
    return data


def _looks_binary(data: bytes) -> bool:
    return not data.startswith((b"\xff\xfe", b"\xfe\xff")) and bool(
        re.search(b"[\x01-\x08\x0e-\x1f]", data[:64])
    )


def decode_source(data: bytes, path: str) -> tuple[Source, Saved]:
    name, stream = name_of(path), io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig")
    if _looks_binary(data) and data[:1] == b"\x08":
        raise refusal(
            "wrong_format", name, "this is a binary model, not text", "give it the extension .onnx"
        )
    try:
        if b"\0" in data[:4]:
            raise UnicodeDecodeError("utf-8", data, 0, 1, "UTF-16")
        text = stream.read()
    except UnicodeDecodeError as error:
        raise Refusal([_not_utf8(error, name)]) from None
    saved = Saved(data.startswith(b"\xef\xbb\xbf"), "\r\n" if stream.newlines == "\r\n" else "\n")
    return Source(text, name, os.path.dirname(path) or "."), saved


def _not_utf8(error: UnicodeDecodeError, name: str) -> Problem:
    before = error.object[: error.start].decode()
    shown = (
        before + error.object[error.start : error.start + 80].decode("utf-8", "replace")
        if before
        else ""
    )
    return Problem(
        "encoding",
        Span(len(before), len(before) + bool(before)),
        "the file is not UTF-8 text",
        help="save it with the encoding UTF-8",
        source=Source(shown, name),
    )


def undecodable(binary: Binary, is_truncated: bool) -> Refusal:
    """Why some bytes are not a model."""
    from onnxc.syntax import syntax_errors

    start = binary.data[: 1 << 16]
    if not _looks_binary(start):
        if syntax_errors.is_protobuf_text(start.decode("utf-8", "replace")):
            return Refusal([syntax_errors.protobuf_text().found_in(Source("", binary.name))])
        help = "if it is in ONNX's textual syntax, give it the extension .onnxtxt"
        return refusal("wrong_format", binary.name, "this is text, not a binary model", help)
    if is_truncated and start[:1] == b"\x08":
        message = f"the model is truncated: it ends inside a field, at byte {len(binary.data):,}"
        return refusal("wrong_format", binary.name, message, "copy or download it again")
    return refusal("wrong_format", binary.name, "this is not an ONNX model, or it is damaged")
