"""Writes files so that each is either whole and new, or as it was."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from onnxc.diagnostics import refusal
from onnxc.support.stopping import uninterrupted
from onnxc.wire.encode import Piece, chunks_of

_PROGRESS_BYTES = 256 << 20
_BUFFER_BYTES = 1 << 17


def identity_of(path: str) -> object:
    """Equal for all spellings of one file and all links to it, even if it is yet to be made."""
    real = os.path.realpath(path)
    try:
        status = os.stat(real)
    except OSError:
        folder, name = os.path.split(real)
        return (identity_of(folder), os.path.normcase(name)) if name else real
    return status.st_dev, status.st_ino


def refuse_clashes(outputs: Iterable[str], inputs: Iterable[str]) -> None:
    taken = dict.fromkeys(map(identity_of, inputs), "the input itself reads this file")
    for path in outputs:
        if os.path.exists(path) and not os.path.isfile(path):
            continue  # a device loses nothing
        if (identity := identity_of(path)) in taken:
            message = f"{taken[identity]}, so it is not overwritten"
            raise refusal("io", path, message, "name another file to write")
        taken[identity] = "this file is also another of the outputs"


def write_files(
    contents: Sequence[tuple[str, Sequence[Piece]]],
    inputs: Iterable[str],
    guard: Callable[[], None] = lambda: None,
) -> None:
    """Writes all under temporary names, and then renames them together. `inputs` must survive.

    `guard` may refuse first and last, at times when no other run can change the folder.
    """
    with _alone_in(os.path.dirname(os.path.realpath(contents[0][0])) if contents else "."):
        guard()
    refuse_clashes((path for path, _ in contents), inputs)
    written: dict[str, str] = {}
    path = ""
    try:
        for path, pieces in contents:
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
        with _alone_in(os.path.dirname(next(iter(written), "./"))):
            guard()
            with uninterrupted():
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
    with open(path, "wb", buffering=_BUFFER_BYTES) as file:
        file.writelines(chunks)


def _with_progress(
    chunks: Iterable[bytes | memoryview], total: int, name: str
) -> Iterator[bytes | memoryview]:
    done, shown = 0, -1
    from onnxc.diagnostics.render import printable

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
def _alone_in(folder: str) -> Iterator[None]:
    """Other runs wait, where the system has such locks."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):
            import fcntl

            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
