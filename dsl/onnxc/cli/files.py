"""The files that a command is to work on, and working on many at once."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from typing import TypeVar

from onnxc.cli import output
from onnxc.tensors.external import is_within

T = TypeVar("T")

_SKIPPED_FOLDERS = ("node_modules", "__pycache__", "site-packages")
# Less work than this is done before other processes would have started.
_WORTH_PROCESSES = 200_000
_BYTES_FOR_EACH_FILE = 3000
_MOST_WINDOWS_WORKERS = 61


def expanded(paths: Sequence[str], extensions: Sequence[str]) -> list[str]:
    """Files as they are named, and for a folder the files in it that have one of the extensions."""
    found = (_within(path, tuple(extensions)) if os.path.isdir(path) else [path] for path in paths)
    return list(dict.fromkeys(path for group in found for path in group))


def _within(top: str, extensions: tuple[str, ...]) -> Iterator[str]:
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(
            name for name in folders if not name.startswith(".") and name not in _SKIPPED_FOLDERS
        )
        paths = (
            os.path.join(folder, name)
            for name in sorted(names)
            if name.lower().endswith(extensions)
        )
        for path in filter(os.path.isfile, paths):
            if not os.path.islink(path) or is_within(path, [top]):
                yield path
            else:
                output.tell([f"{path}: left out, since this link leads out of {top}"])


def results(job: Callable[[str], T], paths: Sequence[str]) -> Iterator[T]:
    """In order, from all cores if there is enough to do."""
    from onnxc.support.processes import core_count

    cores = core_count()
    work = sum(
        os.path.getsize(path) + _BYTES_FOR_EACH_FILE for path in paths if os.path.isfile(path)
    )
    if min(cores, len(paths)) < 2 or work < _WORTH_PROCESSES or "-" in paths:
        yield from _with_progress(map(job, paths), paths)
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import active_children

    workers = min(cores, len(paths), _MOST_WINDOWS_WORKERS if sys.platform == "win32" else cores)
    others = set(active_children())
    with ProcessPoolExecutor(workers, initializer=_leave_interrupts_to_the_parent) as pool:
        try:
            chunk = max(1, len(paths) // (cores * 8))
            outcomes = pool.map(partial(_until_stopped, job), paths, chunksize=chunk)
            yield from _with_progress(outcomes, paths)
        except BaseException:
            for worker in set(active_children()) - others:
                worker.terminate()
            raise


def _with_progress(outcomes: Iterator[T], paths: Sequence[str]) -> Iterator[T]:
    for number, path in enumerate(paths, 1):
        # Standard input may be the terminal itself.
        with nullcontext() if path == "-" else output.working(f"{path} ({number} of {len(paths)})"):
            outcome = next(outcomes)
        yield outcome


def _leave_interrupts_to_the_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _until_stopped(job: Callable[[str], T], path: str) -> T:
    """A worker that is told to stop first removes what it was writing."""
    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        return job(path)
    except KeyboardInterrupt:
        os._exit(1)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
