"""Runs the passes that were asked for, in their one order."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from onnxc import limits
from onnxc.diagnostics import file_warning, refuse_errors
from onnxc.driver.loaded import Loaded, describe
from onnxc.driver.settings import Cuts, Transforms

if TYPE_CHECKING:
    from onnxc.passes.job import Pass


def _cuts(wanted: Cuts) -> Iterator[Pass]:
    """These come first, and renaming last of them, so that each name is the given model's."""
    if wanted.dims:
        from onnxc.passes.resize import fix_sizes

        yield fix_sizes(wanted.dims)
    if wanted.inputs or wanted.outputs or wanted.exposed:
        from onnxc.passes.cut import cut

        yield cut(wanted.inputs, wanted.outputs, wanted.exposed)
    if wanted.names:
        from onnxc.passes.rename import rename

        yield rename(wanted.names)


def _passes(wanted: Transforms) -> Iterator[Pass]:
    """Each is imported only if it is wanted, since they need NumPy or onnxruntime."""
    yield from _cuts(wanted.cuts)
    if wanted.inline or wanted.opset is not None or wanted.optimize:
        from onnxc.passes.declarations import MEND

        yield MEND
    if wanted.inline:
        from onnxc.passes.inline import INLINE

        yield INLINE
    if wanted.opset is not None:
        from onnxc.passes.opset import to_opset

        yield to_opset(wanted.opset)
    if wanted.optimize:
        from onnxc.passes.optimise.rounds import optimiser

        yield optimiser(wanted.optimize)
    if wanted.types:
        from onnxc.passes.annotate import ANNOTATE

        yield ANNOTATE


def transform(loaded: Loaded, wanted: Transforms) -> None:
    if not wanted:
        return
    from onnxc.passes.job import Job, Untransformable

    refuse_errors(loaded.errors())  # a pass relies on signatures and scopes
    with limits.room_to_work:
        job = Job(loaded.model, loaded.source, loaded.waived_codes)
        for step in _passes(wanted):
            try:
                job.apply(step)
            except Untransformable as obstacle:
                subject = step.refusal.format(describe(obstacle.node))
                raise loaded.refusal(
                    "transform", f"{subject}: {obstacle.reason}", obstacle.node
                ) from None
    loaded.warnings += [file_warning("transform", loaded.name, notice) for notice in job.notices]
