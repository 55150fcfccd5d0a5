"""Runs the passes that were asked for, in their one order."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from onnxc.driver.loaded import Loaded
from onnxc.driver.settings import Cuts, Settings, Transforms

if TYPE_CHECKING:
    from onnxc.passes.boundaries import FindModules
    from onnxc.passes.job import Pass


def _cuts(wanted: Cuts, find_modules: FindModules) -> Iterator[Pass]:
    """These come first, and renaming last of them, so that each name is the given model's."""
    if wanted.shapes:
        from onnxc.passes.resizing.input_shapes import input_shapes

        yield input_shapes(wanted.shapes)
    if wanted.dims:
        from onnxc.passes.resizing.fix_sizes import fix_sizes

        yield fix_sizes(wanted.dims)
    if wanted.inputs or wanted.outputs or wanted.exposed:
        from onnxc.passes.cut import cut

        yield cut(wanted.inputs, wanted.outputs, wanted.exposed, find_modules)
    if wanted.names:
        from onnxc.passes.rename import rename

        yield rename(wanted.names)


def _passes(
    wanted: Transforms, loaded: Loaded, settings: Settings, find_modules: FindModules
) -> Iterator[Pass]:
    """Each is imported only if it is wanted, since they need NumPy or onnxruntime."""
    yield from _cuts(wanted.cuts, find_modules)
    if (
        wanted.inline
        or wanted.opset is not None
        or wanted.optimize
        or wanted.rules
        or wanted.precision
    ):
        from onnxc.passes.declarations import MEND

        yield MEND
    if wanted.inline or wanted.precision:
        from onnxc.passes.inline import INLINE

        yield INLINE
    if wanted.opset is not None:
        from onnxc.passes.opset import to_opset

        yield to_opset(wanted.opset)
    if wanted.rules:
        from onnxc.driver.rewriting import rewriting

        yield rewriting(wanted.rules, loaded, settings)
    if wanted.optimize:
        from onnxc.driver.rewriting import optimising_rules
        from onnxc.passes.optimise.fixed_point import optimiser

        yield optimiser(optimising_rules if wanted.optimize > 1 else None)
    if wanted.precision:
        from onnxc.passes.precision.converting import to_precision

        yield to_precision(*wanted.precision, find_modules)
    if wanted.types:
        from onnxc.passes.annotate import ANNOTATE

        yield ANNOTATE
    if wanted.strip:
        from onnxc.passes.strip import STRIP

        yield STRIP


def transform(
    loaded: Loaded, wanted: Transforms, settings: Settings, find_modules: FindModules
) -> None:
    """`settings` are for the rules, and `find_modules` for the cuts."""
    if wanted:
        from onnxc.driver.applying import apply_passes

        apply_passes(loaded, _passes(wanted, loaded, settings, find_modules))
        loaded.is_transformed = True
