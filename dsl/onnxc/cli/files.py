"""The files that a command is to work on, and working on many at once."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

_SKIPPED_FOLDERS = ("node_modules", "__pycache__", "site-packages")
# Less work than this is done before other processes would have started.
_WORTH_PROCESSES = 200_000
_BYTES_FOR_EACH_FILE = 3000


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
        yield from filter(os.path.isfile, paths)


def results(job: Callable[[str], T], paths: Sequence[str]) -> Iterator[T]:
    """In order, from all cores if there is enough to do."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    work = sum(
        os.path.getsize(path) + _BYTES_FOR_EACH_FILE for path in paths if os.path.isfile(path)
    )
    if min(cores, len(paths)) < 2 or work < _WORTH_PROCESSES or "-" in paths:
        yield from map(job, paths)
        return
    from concurrent.futures import ProcessPoolExecutor

    pool = ProcessPoolExecutor(min(cores, len(paths)), initializer=_leave_interrupts_to_the_parent)
    try:
        yield from pool.map(job, paths, chunksize=max(1, len(paths) // (cores * 8)))
    finally:
        pool.shutdown(cancel_futures=True)


def _leave_interrupts_to_the_parent() -> None:
    import signal

    signal.signal(signal.SIGINT, signal.SIG_IGN)
