"""Writes files so that each is either whole and new, or as it was."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from onnxc.diagnostics import refusal
from onnxc.diagnostics.render import printable
from onnxc.proto.encode import Piece, chunks_of

_PROGRESS_BYTES = 256 << 20


def write_files(contents: Mapping[str, Sequence[Piece]]) -> None:
    """Writes all under temporary names first, and then renames them together."""
    written: dict[str, str] = {}
    path = ""
    try:
        for path, pieces in contents.items():
            target = os.path.realpath(path)
            if os.path.exists(target) and not (
                os.path.isfile(target) and os.access(target, os.W_OK)
            ):
                _write(target, pieces, path)  # a device takes it, and anything else refuses
                continue
            written[target] = os.path.join(
                os.path.dirname(target), f".onnxc-{os.urandom(6).hex()}.tmp"
            )
            _write(written[target], pieces, path)
            with suppress(FileNotFoundError):
                os.chmod(written[target], stat.S_IMODE(os.stat(target).st_mode))
        with _uninterrupted():
            for target, temporary in written.items():
                os.replace(temporary, target)
    except OSError as error:
        raise refusal("io", path, f"cannot write the file: {error.strerror}") from None
    finally:
        for temporary in written.values():
            with suppress(OSError):
                os.remove(temporary)


def _write(path: str, pieces: Sequence[Piece], shown: str) -> None:
    chunks: Iterable[bytes | memoryview] = chunks_of(pieces)
    if sys.stderr.isatty() and (total := sum(map(len, pieces))) >= _PROGRESS_BYTES:
        chunks = _with_progress(chunks, total, shown)
    with open(path, "wb") as file:
        file.writelines(chunks)


def _with_progress(
    chunks: Iterable[bytes | memoryview], total: int, name: str
) -> Iterator[bytes | memoryview]:
    done, shown = 0, -1
    for chunk in chunks:
        yield chunk
        done += len(chunk)
        if (percent := done * 100 // total) > shown:
            shown = percent
            print(
                f"\r{printable(name)}: {percent}% of {total >> 20:,} MB",
                end="",
                file=sys.stderr,
                flush=True,
            )
    print(file=sys.stderr)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    import signal

    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(
        signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    )
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def side_file_name(output: str, still_needed: Iterable[str] = ()) -> str:
    """`m.onnx.data` for `m.onnx`, or a numbered name if the input reads that file."""
    needed = set(map(os.path.realpath, still_needed))
    path, number = f"{output}.data", 1
    while os.path.realpath(path) in needed:
        number += 1
        path = f"{output}.{number}.data"
    return os.path.basename(path)
