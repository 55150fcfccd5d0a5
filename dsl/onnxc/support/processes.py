"""A second Python process for code that may crash or hang, and the messages to and from it."""

from __future__ import annotations

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import IO, Any

_EXIT_SECONDS = 2
_CLOSED = object()


class Lost(Exception):
    """The process has ended, or was ended for being late."""

    def __init__(self, is_timeout: bool, status: int) -> None:
        self.is_timeout, self.status = is_timeout, status


class Child:
    """Runs the function `serve` of a module, which is to make a `Parent`.

    `multiprocessing` would import the user's main program again, or fork a runtime's threads.
    """

    def __init__(self, module: str, is_quiet: bool) -> None:
        program = f"import sys; sys.path[:] = sys.argv[1:]; import {module}; {module}.serve()"
        self._process = subprocess.Popen(
            [sys.executable, "-c", program, *filter(None, map(str, sys.path))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if is_quiet else None,
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, _listen(self._process.stdout)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send(self, request: object) -> None:
        with suppress(OSError, ValueError):  # if it is gone, `receive` says so
            _send(request, self._requests)

    def receive(self, seconds: float | None) -> Any:
        """Raises `Lost`."""
        try:
            if (reply := self._replies.get(timeout=seconds)) is not _CLOSED:
                return reply
            with suppress(subprocess.TimeoutExpired):  # so that its status is its own
                self._process.wait(_EXIT_SECONDS)
            is_timeout = False
        except Empty:
            is_timeout = True
        self.stop()
        raise Lost(is_timeout, self._process.returncode)

    def stop(self) -> None:
        """Another thread may call this, to end a wait."""
        if not self._requests.closed:
            kill(self._process)
            with suppress(OSError):
                self._requests.close()


class Parent:
    """The child's end. What it prints goes to standard error, and it ends when its parent does."""

    def __init__(self) -> None:
        incoming, self._replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        if sys.platform != "win32":
            import resource

            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        self._requests = _listen(incoming, at_end=lambda: os._exit(0))

    def receive(self) -> Any:
        return self._requests.get()

    def send(self, reply: object) -> None:
        _send(reply, self._replies)


def kill(process: subprocess.Popen[bytes]) -> None:
    """With all that it has started. It must lead a session of its own."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _listen(pipe: IO[bytes], at_end: Callable[[], None] = lambda: None) -> SimpleQueue[Any]:
    """A thread reads, since not every system can wait on a pipe with a time limit."""
    messages: SimpleQueue[Any] = SimpleQueue()

    def forward() -> None:
        with pipe, suppress(Exception):  # the pipe may end anywhere in a message
            while True:
                messages.put(pickle.load(pipe))
        at_end()
        messages.put(_CLOSED)

    Thread(target=forward, daemon=True).start()
    return messages


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
