"""Starts, asks and stops the process of `worker.py`. One serves every fold of a program."""

from __future__ import annotations

import atexit
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from onnxc import limits


class WorkerLost(Exception):
    def __init__(self, is_timeout: bool) -> None:
        self.is_timeout = is_timeout


class Worker:
    def __init__(self) -> None:
        script = os.path.join(os.path.dirname(__file__), "worker.py")
        self._process = subprocess.Popen(
            [sys.executable, "-P", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
        self._is_late = False

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: object) -> Any:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        timer = threading.Timer(limits.FOLD_SECONDS, self._time_out)
        timer.daemon = True
        try:
            timer.start()
            pickle.dump(request, requests, pickle.HIGHEST_PROTOCOL)
            requests.flush()
            return pickle.load(answers)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise WorkerLost(self._is_late) from None
        finally:
            timer.cancel()

    def _time_out(self) -> None:
        self._is_late = True
        self._process.kill()

    def stop(self) -> None:
        self._process.kill()
        with suppress(OSError), self._process:  # which closes the pipes and waits
            pass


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
