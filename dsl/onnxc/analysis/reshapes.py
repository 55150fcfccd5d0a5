"""What a Reshape, a Transpose and a Reshape in a row come to."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.ir.sizes import when_not_empty
from onnxc.ir.types import Shape


def swap_of_last_axes(
    source: Shape | None, merged: Shape | None, perm: Sequence[int] | None, result: Shape | None
) -> list[int] | None:
    """PyTorch transposes attention's keys by merging their leading axes, and parting them again.

    `merged` is the shape that `perm` is applied to. Gives the one `perm` that does all of it.
    """
    if (
        not (source and merged and result and len(source) > 2)
        or None in source
        or list(perm or ()) != [0, 2, 1]
    ):
        return None
    if [*map(when_not_empty, merged[1:])] != [*map(when_not_empty, source[-2:])] or result != (
        *source[:-2],
        source[-1],
        source[-2],
    ):
        return None
    return [*range(len(source) - 2), len(source) - 1, len(source) - 2]
