"""The process in which folding runs onnxruntime, which some constants crash or keep for ever.

A request is a model, answered by its outputs' types and shapes, or the feeds for the last model,
answered by its results. None stands for an error.
"""

from __future__ import annotations

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from onnxc.support import limits
from onnxc.support.processes import Child, Parent


class Worker(Child):
    def __init__(self) -> None:
        super().__init__(__name__, is_quiet=True)

    def ask(self, request: object) -> Any:
        """Raises `Lost`."""
        self.send(request)
        return self.receive(limits.FOLD_SECONDS)


# One serves every fold of a program. By process id, since
# a fork must not share its parent's.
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


def serve() -> None:
    from onnxc.support import runtime

    parent, options = Parent(), runtime.quiet_options()
    options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
    options.add_session_config_entry("session.disable_prepacking", "1")  # it changes last bits
    session: Any = None
    while True:
        request = parent.receive()
        try:
            if isinstance(request, bytes):
                session = runtime.session_of(request, options)
                answer: Any = [(each.type, each.shape) for each in session.get_outputs()]
            else:
                answer, session = session.run(None, request), None
        except Exception:  # onnxruntime's errors share no other base
            answer = None
        parent.send(answer)
        request = answer = None
