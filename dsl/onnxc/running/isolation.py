"""Runs backends in another process, so that a crash or a hang costs only one request."""

from __future__ import annotations

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from queue import Empty, LifoQueue, SimpleQueue
from threading import Lock, Thread
from typing import IO, Any

from onnxc.running.requests import Failure, Request

# `multiprocessing` would import the user's main program again, or fork a runtime's threads.
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[1:]; from onnxc.running.isolation import serve; serve()"
)
_START_SECONDS = 120
_EXIT_SECONDS = 2
_CLOSED = object()


class Worker:
    """Call it with a request. Its process starts when it is first needed, and after a failure."""

    def __init__(self, seconds: float | None = None, is_quiet: bool = False) -> None:
        self._seconds, self._is_quiet = seconds or None, is_quiet
        self._process: subprocess.Popen[bytes] | None = None
        self._replies: SimpleQueue[Any] = SimpleQueue()
        self._lock, self._is_closed = Lock(), False

    def __enter__(self) -> Worker:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __call__(self, request: Request) -> list[Any]:
        process = self._process or self._start()
        assert process.stdin
        with suppress(OSError, ValueError):  # if it is gone, the reply says so
            _send(request, process.stdin)
        # The first reply says that the backend is imported, which the time limit does not cover.
        self._reply(process, _START_SECONDS)
        return list(self._reply(process, self._seconds))

    def close(self) -> None:
        """Another thread may call this, to end a request."""
        self._is_closed = True
        self._stop()

    def _start(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._is_closed:
                raise Failure("crash", "it was stopped")
            self._process = process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL if self._is_quiet else None,
                start_new_session=True,
            )
        self._replies = SimpleQueue()
        Thread(target=_forward, args=(process.stdout, self._replies), daemon=True).start()
        return process

    def _reply(self, process: subprocess.Popen[bytes], seconds: float | None) -> Any:
        try:
            reply = self._replies.get(timeout=seconds)
        except Empty:
            self._stop()
            help = "--timeout sets the limit"
            raise Failure("hang", f"it timed out after {seconds:g} s", help=help) from None
        if reply is _CLOSED:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_EXIT_SECONDS)
            self._stop()
            raise Failure("crash", f"it crashed {_cause(process.returncode)}")
        if isinstance(reply, Failure):
            raise reply
        return reply

    def _stop(self) -> None:
        with self._lock:
            process, self._process = self._process, None
        if process and process.stdin:
            kill(process)
            with suppress(OSError):
                process.stdin.close()


class Workers:
    """Serves several threads at once. A process starts only when all the others are busy."""

    def __init__(self, count: int, seconds: float | None) -> None:
        self._all = [Worker(seconds) for _ in range(count)]
        self._idle: LifoQueue[Worker] = LifoQueue()
        for worker in self._all:
            self._idle.put(worker)

    def __enter__(self) -> Workers:
        return self

    def __exit__(self, *exception: object) -> None:
        for worker in self._all:
            worker.close()

    def __call__(self, request: Request) -> list[Any]:
        worker = self._idle.get()
        try:
            return worker(request)
        finally:
            self._idle.put(worker)


def kill(process: subprocess.Popen[bytes]) -> None:
    """With all that it has started. It must lead a session of its own."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def _cause(status: int) -> str:
    with suppress(ValueError):
        return f"with {signal.Signals(-status).name}"
    return f"with exit status {status}"


def _send(message: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


def _forward(pipe: IO[bytes], messages: SimpleQueue[Any]) -> None:
    with pipe, suppress(Exception):  # the pipe may end anywhere in a message
        while True:
            messages.put(pickle.load(pipe))
    messages.put(_CLOSED)


def serve() -> None:
    """The worker's side. What a backend prints goes to standard error."""
    from onnxc.running import adapters

    incoming, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    requests: SimpleQueue[Any] = SimpleQueue()

    def listen() -> None:
        _forward(incoming, requests)
        os._exit(0)  # the parent is gone, so a backend that hangs must not stay

    Thread(target=listen, daemon=True).start()
    while (request := requests.get()) is not _CLOSED:
        try:
            adapters.load(request.backend)
            _send(None, replies)
            _send(adapters.execute(request), replies)
        except Failure as failure:
            _send(failure, replies)
