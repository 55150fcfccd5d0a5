"""Ctrl-C, SIGTERM and SIGHUP: each ends a command soon, and leaves no file half-written."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, NoReturn, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Executor

T = TypeVar("T")

_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
_MOST_THREADS = 256
_POLL_SECONDS = 0.1


def _interrupt(number: int, frame: object) -> NoReturn:
    raise KeyboardInterrupt


def raise_on_signals() -> None:
    """Raising lets temporary files be removed. What nohup ignores stays ignored."""
    for number in _SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)


@contextmanager
def uninterrupted() -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def killable() -> Iterator[None]:
    """For native code that keeps the interpreter's lock, during which no handler would run."""
    ours = [number for number in _SIGNALS if signal.getsignal(number) is _interrupt]
    for number in ours:
        signal.signal(number, signal.SIG_DFL)
    try:
        yield
    finally:
        for number in ours:
            signal.signal(number, _interrupt)


def awaited(job: Callable[[], T], cancel: Callable[[], None]) -> T:
    """Runs native code that frees the interpreter's lock in a thread, so that handlers can run."""
    from concurrent.futures import wait

    try:
        future = _threads_of(os.getpid()).submit(job)
        while not wait([future], _POLL_SECONDS).done:
            pass
    except BaseException:
        cancel()
        raise
    return future.result()


@cache
def _threads_of(process: int) -> Executor:
    """To start a thread takes longer than to run a small model. A forked process needs its own."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_MOST_THREADS)
