"""Reads sources and binary models, and names the cause when a file is neither."""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress
from typing import cast

from onnxc.diagnostics import Problem, Refusal, refusal, shorten
from onnxc.source import Source, Span
from onnxc.support import limits
from onnxc.support.records import NamedTuple
from onnxc.tensors.external import is_lfs_pointer

TEXT_EXTENSIONS = (".onnxtxt", ".onnxtext")
# What `onnx.load` reads besides, by the names that it gives these formats.
_SERIALIZATIONS = {
    **dict.fromkeys((".json", ".onnxjson"), "json"),
    **dict.fromkeys((".txtpb", ".textproto", ".prototxt", ".pbtxt"), "textproto"),
}
MODEL_EXTENSIONS = (".onnx", *_SERIALIZATIONS)
STANDARD_STREAM = "-"
_UNPACK = "unpack it first"
# How other files start, what they are, and what to do.
_OTHER_FORMATS = (
    (rb"..\0\0ORTM", "in onnxruntime's own .ort format", "use the .onnx that it was made from"),
    (rb"\x1f\x8b", "compressed with gzip", _UNPACK),
    (rb"BZh\d1AY", "compressed with bzip2", _UNPACK),
    (rb"\xfd7zXZ", "compressed with xz", _UNPACK),
    (rb"\x28\xb5\x2f\xfd", "compressed with Zstandard", _UNPACK),
    (rb"7z\xbc\xaf", "a 7-Zip archive", _UNPACK),
    (rb"PK\x03\x04", "a zip archive", f"{_UNPACK}; a PyTorch checkpoint must be exported to ONNX"),
    (rb"[^\0\x08].{99}[\0-7 ]{48}.{109}ustar", "a tar archive", _UNPACK),
)
# A string, a comment or a line break.
_LINE_BREAKS = r""""[^"\\]*+(?:\\[\s\S][^"\\]*+)*+"|(?:#|//)[^\r\n]*+|(\r\n?|\n)"""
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


def is_file_name(given: str) -> bool:
    """Of a string that may also be a text. Every text that has a graph has an arrow."""
    has_extension = extension_of(given) in (*MODEL_EXTENSIONS, *TEXT_EXTENSIONS)
    return "=>" not in given and "\n" not in given and has_extension


def name_of(path: str) -> str:
    return "<stdin>" if path == STANDARD_STREAM else path


def read(path: str) -> Source | Binary:
    """Text or a model, by the extension, or by the first bytes where that says nothing."""
    data, extension = read_bytes(path), extension_of(path)
    _refuse_other_formats(data[:512], name_of(path))
    if extension in _SERIALIZATIONS:
        data = _deserialized(decode_source(data, path)[0], _SERIALIZATIONS[extension])
    if extension in MODEL_EXTENSIONS or (extension not in TEXT_EXTENSIONS and _looks_binary(data)):
        return Binary(data, name_of(path), os.path.dirname(path) or ".")
    return decode_source(data, path)[0]


def _deserialized(source: Source, format: str) -> bytes:
    import onnx
    from google.protobuf import json_format, text_format

    model = onnx.ModelProto()
    try:
        (json_format if format == "json" else text_format).Parse(source.text, model)
    except (json_format.ParseError, text_format.ParseError, RecursionError) as error:
        name = "JSON" if format == "json" else "protobuf's text format"
        message = f"this is not an ONNX model in {name}: {shorten(str(error).splitlines()[0], 200)}"
        raise refusal("wrong_format", source.name, message) from None
    return model.SerializeToString()


def read_lazily(path: str) -> Source | Binary:
    """As `read`, but the parts of a large model that are never looked at stay on disk."""
    import mmap

    if extension_of(path) == ".onnx":
        with suppress(OSError):  # `read` then does without, or says what is wrong
            if _WORTH_MAPPING < os.path.getsize(path) <= limits.MODEL_BYTES:
                with open(path, "rb") as file:
                    data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                _refuse_other_formats(data[:512], path)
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


def _refuse_other_formats(start: bytes, name: str) -> None:
    if start[:1] == b"\x08":  # as nearly every model starts
        return
    for magic, what, help in _OTHER_FORMATS:
        if re.match(magic, start, re.DOTALL):
            raise refusal("wrong_format", name, f"this file is {what}", help)


def _looks_binary(data: bytes) -> bool:
    return not _wide_encoding(data) and bool(re.search(b"[\x01-\x08\x0e-\x1f]", data[:64]))


def _wide_encoding(data: bytes) -> str | None:
    if data.startswith((b"\xff\xfe\0\0", b"\0\0\xfe\xff")):
        return "UTF-32"
    return "UTF-16" if re.match(rb"\xff\xfe|\xfe\xff|\0?(?:[\t-~]\0){2}", data) else None


def _refuse_wide_encodings(data: bytes, name: str) -> None:
    if encoding := _wide_encoding(data):
        message = f"the file is {encoding}, not UTF-8"
        help = "save it as UTF-8; `>` in Windows PowerShell writes UTF-16, so use -o in its place"
        raise refusal("encoding", name, message, help)


def decode_source(data: bytes, path: str) -> tuple[Source, Saved]:
    name = name_of(path)
    if _looks_binary(data) and data[:1] == b"\x08":
        raise refusal(
            "wrong_format", name, "this is a binary model, not text", "give it the extension .onnx"
        )
    _refuse_other_formats(data[:512], name)
    _refuse_wide_encodings(data, name)
    try:
        text, newline = _with_line_feeds(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise Refusal([_not_utf8(error, name)]) from None
    saved = Saved(data.startswith(b"\xef\xbb\xbf"), newline)
    return Source(text, name, os.path.dirname(path) or "."), saved


def _with_line_feeds(text: str) -> tuple[str, str]:
    """Also gives the file's own line break. In a string, any other carriage return is data."""
    if "\r" not in text:
        return text, "\n"
    newline = next((each[1] for each in re.finditer(_LINE_BREAKS, text) if each[1]), "\n")
    if newline == "\r\n" and text.count("\r") == text.count(newline):
        return text.replace(newline, "\n"), newline
    lines = re.sub(
        _LINE_BREAKS, lambda each: "\n" if each[1] else each[0].replace(newline, "\n"), text
    )
    return lines, newline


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
    from onnxc.syntax.parsing import syntax_errors

    start = binary.data[: 1 << 16]
    _refuse_wide_encodings(start, binary.name)
    if not _looks_binary(start):
        if syntax_errors.is_protobuf_text(start.decode("utf-8", "replace")):
            return Refusal([syntax_errors.protobuf_text().found_in(Source("", binary.name))])
        help = "if it is in ONNX's textual syntax, give it the extension .onnxtxt"
        return refusal("wrong_format", binary.name, "this is text, not a binary model", help)
    if is_truncated and start[:1] == b"\x08":
        message = f"the model is truncated: it ends inside a field, at byte {len(binary.data):,}"
        return refusal("wrong_format", binary.name, message, "copy or download it again")
    return refusal("wrong_format", binary.name, "this is not an ONNX model, or it is damaged")
