"""Runs backends in another process, so that a crash or a hang costs only one request."""

from __future__ import annotations

import signal
from contextlib import suppress
from queue import LifoQueue
from threading import Lock
from typing import Any

from onnxc.running.requests import Failure, Reply, Request
from onnxc.support.processes import Child, Lost, Parent

_START_SECONDS = 120


class Worker:
    """Call it with a request. Its process starts when it is first needed, and after a failure."""

    def __init__(self, seconds: float | None = None, is_quiet: bool = False) -> None:
        self._seconds, self._is_quiet = seconds or None, is_quiet
        self._child: Child | None = None
        self._lock, self._is_closed = Lock(), False

    def __enter__(self) -> Worker:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __call__(self, request: Request) -> list[Reply]:
        """After a crash or a hang, that is the reply for the remaining feeds too."""
        replies: list[Reply] = []
        try:
            child = self._running_child()
            child.send(request)
            # The first reply says that the backend is imported, which the limit does not cover.
            if failure := _reply(child, _START_SECONDS):
                raise failure
            for _ in request.feeds:
                replies.append(_reply(child, self._seconds))
        except Failure as failure:
            replies += [failure] * (len(request.feeds) - len(replies))
        except KeyboardInterrupt:
            if self._child:
                self._child.stop()  # or its late reply would be taken for the next request's
            raise
        return replies

    def close(self) -> None:
        """Another thread may call this, to end a request."""
        with self._lock:
            self._is_closed = True
            if self._child:
                self._child.stop()

    def _running_child(self) -> Child:
        with self._lock:
            if self._is_closed:
                raise Failure("crash", "it was stopped")
            if self._child is None or not self._child.is_alive:
                self._child = Child(__name__, self._is_quiet)
            return self._child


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

    def __call__(self, request: Request) -> list[Reply]:
        worker = self._idle.get()
        try:
            return worker(request)
        finally:
            self._idle.put(worker)


def _reply(child: Child, seconds: float | None) -> Any:
    try:
        return child.receive(seconds)
    except Lost as loss:
        if loss.is_timeout:
            help = "--timeout sets the limit"
            raise Failure("hang", f"it timed out after {seconds:g} s", help=help) from None
        raise Failure("crash", f"it crashed with {_cause(loss.status)}") from None


def _cause(status: int) -> str:
    with suppress(ValueError):
        return signal.Signals(-status).name
    return f"exit status {status}"


def serve() -> None:
    from onnxc.running import adapters

    parent = Parent()
    while True:
        request = parent.receive()
        try:
            adapters.load(request.backend)
        except Failure as failure:
            parent.send(failure)
            continue
        parent.send(None)
        for reply in adapters.execute(request):
            parent.send(reply)
