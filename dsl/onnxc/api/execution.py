"""Running a model, and shrinking one that shows a fault."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import onnx

from onnxc.api.arguments import (
    AnyModel,
    Defines,
    Paths,
    guarded,
    loaded_of,
    origin_of,
    paths_of,
    run_settings,
    settings_of,
    warn,
)
from onnxc.diagnostics import file_warning

__tracebackhide__ = True  # pytest then shows the diagnostic, and not these frames


def run(
    text_or_model: AnyModel,
    inputs: Mapping[str, Any] | None = None,
    *,
    backend: Any = "onnxruntime",
    dims: Mapping[str, int] | None = None,
    seed: int = 0,
    custom_ops: Paths = (),
    trace: bool = False,
    ort_optimize: str = "none",
    providers: Sequence[str] = (),
    defines: Defines = None,
    tensors: Mapping[str, Any] | None = None,
    opset: int | None = None,
    allow: Iterable[str] = (),
    check: bool = True,
) -> dict[str, Any]:
    """The outputs by name, or with `trace` every value. Inputs that are not given are random."""
    from onnxc.running import runs, tracing

    how = run_settings(backend, dims, seed, custom_ops, ort_optimize, providers)
    origin, job = origin_of(text_or_model), tracing.all_values if trace else runs.run
    settings = settings_of(defines=defines, tensors=tensors, opset=opset, allow=allow, check=check)
    loaded, given = loaded_of(origin, settings), inputs or {}
    return guarded(
        origin, lambda: runs.at_working_sizes(loaded, given, how, partial(job, loaded, given))[0]
    )


def shrink(
    model: AnyModel,
    check: Callable[[onnx.ModelProto], object] | None = None,
    inputs: Mapping[str, Any] | None = None,
    *,
    backend: Any = "onnxruntime",
    dims: Mapping[str, int] | None = None,
    seed: int = 0,
    custom_ops: Paths = (),
    timeout: float = 60,
    defines: Defines = None,
) -> onnx.ModelProto:
    """The smallest model found for which `check` is true; with none, that `backend` gets wrong."""
    from onnxc.running.isolation import Worker
    from onnxc.running.requests import RunSettings
    from onnxc.shrinking import candidates, faults
    from onnxc.shrinking.search import Search

    origin = origin_of(model)
    loaded = loaded_of(origin, settings_of(defines=defines))

    def smallest(how: RunSettings) -> bytes:
        start = candidates.first(loaded, inputs or {}, how)
        search = Search(
            *(
                (start, faults.of_function(start, check))
                if check
                else faults.of_backend(start, inputs or {}, how, {})
            )
        )
        try:
            search.run()
        except KeyboardInterrupt:
            warn(None, [file_warning("run", origin.name, "interrupted; this is the best so far")])
        return search.best.data

    with Worker(timeout, is_quiet=True) as worker:
        how = RunSettings(backend, dict(dims or {}), seed, paths_of(custom_ops), worker=worker)
        return onnx.ModelProto.FromString(guarded(origin, lambda: smallest(how)))
