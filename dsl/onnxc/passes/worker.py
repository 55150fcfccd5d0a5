"""The process in which folding runs onnxruntime, which some constants crash or keep for ever.

A request is a model, answered by its outputs' types and shapes, or the feeds for the last model,
answered by its results. None stands for an error.
"""

from __future__ import annotations

import os
import pickle
import sys
import threading
import time
from typing import Any

import onnxruntime

_POLL_SECONDS = 0.5


def _end_with(parent: int) -> None:
    """A parent that is killed cannot stop a run itself."""
    while os.getppid() == parent:
        time.sleep(_POLL_SECONDS)
    os._exit(1)


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing printed is taken for an answer
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_cpu_mem_arena = False
    session: Any = None
    while True:
        request = pickle.load(sys.stdin.buffer)
        try:
            if isinstance(request, bytes):
                session = onnxruntime.InferenceSession(request, options, ["CPUExecutionProvider"])
                answer: Any = [(each.type, each.shape) for each in session.get_outputs()]
            else:
                answer, session = session.run(None, request), None
        except Exception:  # onnxruntime's errors share no other base
            answer = None
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
        request = answer = None


if __name__ == "__main__":
    _serve()
