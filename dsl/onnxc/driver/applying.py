"""Runs passes over a loaded model, and turns an obstacle into a diagnostic."""

from __future__ import annotations

from collections.abc import Iterable

from onnxc.diagnostics import file_warning, refuse_errors
from onnxc.driver.loaded import Loaded, describe
from onnxc.passes.job import Job, Pass, Untransformable
from onnxc.support import limits


def apply_passes(loaded: Loaded, passes: Iterable[Pass]) -> None:
    refuse_errors(loaded.errors())  # a pass relies on signatures and scopes
    with limits.room_to_work:
        job = Job(loaded.model, loaded.source, loaded.waived_codes)
        for step in passes:
            try:
                job.apply(step)
            except Untransformable as obstacle:
                subject = step.refusal.format(describe(obstacle.node))
                raise loaded.refusal(
                    "transform", f"{subject}: {obstacle.reason}", obstacle.node
                ) from None
    loaded.remarks += job.remarks
    loaded.warnings += [file_warning("transform", loaded.name, notice) for notice in job.notices]
