"""What a backend is asked, and how it can fail. Both may pass between processes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

ONNXRUNTIME, REFERENCE, BOTH = "onnxruntime", "reference", "both"
EXTENSIONS = "onnxruntime_extensions"
# onnxruntime's levels, by the names that users give.
OPTIMIZATIONS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}

# An "error" is a refusal of the model or its inputs, and a "bug" a fault in the backend's own code.
# "unloaded" is a custom operator with no library, and "setup" a backend that cannot be started.
FailureKind = Literal["error", "bug", "unsupported", "unloaded", "crash", "hang", "setup"]


class Request(NamedTuple):
    """`model` is encoded, or a path. It is prepared once, and run on each of `feeds`."""

    backend: Any
    model: bytes | str
    feeds: Sequence[dict[str, Any]]
    wanted: list[str]
    custom_ops: Sequence[str] = ()
    optimization: str = "none"
    providers: Sequence[str] = ()
    profile_prefix: str = ""  # of the file that onnxruntime's profiler is to write
    is_temporary: bool = False  # whether the path is of files that must be removed


class Failure(Exception):
    """`subject` is an output of the node that failed, or the file that could not be loaded."""

    def __init__(
        self,
        kind: FailureKind,
        message: str,
        subject: str = "",
        help: str | None = None,
        code: str = "run",
    ) -> None:
        super().__init__(kind, message, subject, help, code)
        self.kind, self.message, self.subject = kind, message, subject
        self.help, self.code = help, code


# The wanted values of one run, or why there are none.
Reply = list[Any] | Failure


class RunSettings(NamedTuple):
    """`backend` is a name or an object. With no `worker`, it runs in this process.

    `file` holds the very model that is run. onnxruntime reads it itself, so no weight is copied.
    """

    backend: Any = ONNXRUNTIME
    dims: Mapping[str, int] = {}
    seed: int = 0
    custom_ops: Sequence[str] = ()
    optimization: str = "none"
    providers: Sequence[str] = ()
    worker: Callable[[Request], Iterable[Reply]] | None = None
    profile_prefix: str = ""
    file: str = ""


def is_built_in(backend: Any) -> bool:
    return isinstance(backend, str) and backend in (ONNXRUNTIME, REFERENCE, BOTH)


def title_of(backend: Any) -> str:
    if isinstance(backend, str):
        return {REFERENCE: "the reference evaluator", BOTH: ONNXRUNTIME}.get(backend, backend)
    return str(getattr(backend, "__name__", type(backend).__name__))
