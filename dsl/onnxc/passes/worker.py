"""The process in which folding runs onnxruntime, which some constants crash or keep for ever.

A request is a model, answered by its outputs' types and shapes, or the feeds for the last model,
answered by its results. None stands for an error.
"""

from __future__ import annotations

from typing import Any

import onnxruntime

from onnxc.processes import Parent


def serve() -> None:
    parent = Parent()
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_cpu_mem_arena = False
    session: Any = None
    while True:
        request = parent.receive()
        try:
            if isinstance(request, bytes):
                session = onnxruntime.InferenceSession(request, options, ["CPUExecutionProvider"])
                answer: Any = [(each.type, each.shape) for each in session.get_outputs()]
            else:
                answer, session = session.run(None, request), None
        except Exception:  # onnxruntime's errors share no other base
            answer = None
        parent.send(answer)
        request = answer = None
