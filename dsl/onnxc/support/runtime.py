"""onnxruntime in this process: quiet, without its optimiser, and open to Ctrl-C."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import onnxruntime

from onnxc.support import stopping


def quiet_options() -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return options


def session_of(
    model: bytes | str,
    options: Any,
    providers: Sequence[str] = ("CPUExecutionProvider",),
    is_temporary: bool = False,
) -> Any:
    """Being killed would leave a model's temporary files behind."""
    with nullcontext() if is_temporary else stopping.killable():
        return onnxruntime.InferenceSession(model, options, providers, enable_fallback=False)


def run(session: Any, wanted: list[str] | None, feeds: dict[str, Any]) -> Any:
    options = onnxruntime.RunOptions()
    options.log_severity_level = 4
    return stopping.awaited(
        lambda: session.run(wanted, feeds, options), lambda: setattr(options, "terminate", True)
    )
