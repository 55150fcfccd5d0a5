"""Starts, asks and stops the process of `worker.py`. One serves every fold of a program."""

from __future__ import annotations

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from onnxc import limits
from onnxc.processes import Child


class Worker(Child):
    def __init__(self) -> None:
        super().__init__("onnxc.passes.worker", is_quiet=True)

    def ask(self, request: object) -> Any:
        """Raises `Lost`."""
        self.send(request)
        return self.receive(limits.FOLD_SECONDS)


# By process id, since a fork must not share its parent's.
_idle: dict[int, Worker] = {}


@contextmanager
def borrowed_worker() -> Iterator[Worker]:
    worker = _idle.pop(os.getpid(), None)
    if worker is None or not worker.is_alive:
        worker = Worker()
    try:
        yield worker
    except BaseException:
        worker.stop()
        raise
    if _idle.setdefault(os.getpid(), worker) is not worker:
        worker.stop()


@atexit.register
def _stop_idle() -> None:
    if worker := _idle.pop(os.getpid(), None):
        worker.stop()
