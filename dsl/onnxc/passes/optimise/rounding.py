"""When constants may be merged: only where that changes a result no more than rounding does."""

from __future__ import annotations

from typing import Any

import numpy

from onnxc.analysis.arrays import Array

# Within this range, no product of a few doubles underflows or overflows unnoticed.
_WIDEST = 1e100


def is_workable(values: Array) -> bool:
    sizes = abs(values[values != 0])
    return bool(((sizes > 1 / _WIDEST) & (sizes < _WIDEST)).all())


def is_held(values: Array, dtype: Any, before: Array | None = None) -> bool:
    """Whether no element overflows or underflows. A float that was subnormal may stay so."""
    info, sizes = numpy.finfo(dtype), abs(values)
    is_lost = (sizes < info.tiny) & (sizes > 0)
    if before is not None and info.bits > 16:
        is_lost &= abs(before) >= info.tiny
    return bool(sizes.max() <= info.max and not is_lost.any())


def swallows(large: Array, small: Array, dtype: Any) -> bool:
    """Whether their sum would keep too little of `small`, which may be all that is left later."""
    share = min(1024 * float(numpy.finfo(dtype).eps), 1 / 16)
    return bool(((small != 0) & (abs(small) < share * abs(large))).any())


def is_large_offset(offset: Array, scale: Array | float, dtype: Any) -> bool:
    """Whether it dwarfs values of this scale, and so is likely to cancel against something."""
    most = 4 if numpy.finfo(dtype).bits == 16 else 256
    return bool((abs(offset) > most * numpy.maximum(scale, 1)).any())
