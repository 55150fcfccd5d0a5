"""Adapters for the operators that only onnxruntime has in the default domain, up to opset 9."""

from __future__ import annotations

from typing import Any

import numpy

from onnxc.passes.conversion import normalizations
from onnxc.passes.conversion.adapting import Rewrite
from onnxc.tensors.elements import FLOAT

_LAST = (1 << 63) - 1


def _like_input(rewrite: Rewrite, value: Any) -> str:
    return rewrite.literal(value, rewrite.dtype())


def _times(rewrite: Rewrite, attribute: str) -> list[str]:
    return [rewrite.input(0), _like_input(rewrite, rewrite.attribute(attribute, 1.0))]


def scale(rewrite: Rewrite) -> None:
    rewrite.become("Mul", _times(rewrite, "scale"))


def affine(rewrite: Rewrite) -> None:
    scaled = rewrite.before("Mul", *_times(rewrite, "alpha"))
    rewrite.become("Add", [scaled, _like_input(rewrite, rewrite.attribute("beta", 0.0))])


def image_scaler(rewrite: Rewrite) -> None:
    bias = numpy.reshape(rewrite.attribute("bias") or [0.0], (-1, 1, 1))
    scaled = rewrite.before("Mul", *_times(rewrite, "scale"))
    rewrite.become("Add", [scaled, _like_input(rewrite, bias)])


def scaled_activation(rewrite: Rewrite) -> None:
    activation = "Tanh" if rewrite.operator == "ScaledTanh" else "Softplus"
    inner = rewrite.before(activation, rewrite.before("Mul", *_times(rewrite, "beta")))
    rewrite.become("Mul", [inner, _like_input(rewrite, rewrite.attribute("alpha", 1.0))])


def crop(rewrite: Rewrite) -> None:
    border, size = rewrite.attribute("border", ()), rewrite.attribute("scale")
    rewrite.require(len(border) == 4 and len(size or (0, 0)) == 2, "its box is malformed")
    left, top, right, bottom = border
    ends = [top + size[0], left + size[1]] if size else [-bottom or _LAST, -right or _LAST]
    bounds = map(rewrite.literal, ([top, left], ends, [2, 3]))
    rewrite.become("Slice", [rewrite.input(0), *bounds])


def mean_variance_normalization(rewrite: Rewrite) -> None:
    axes = [0, 1, 2, 3] if rewrite.pop("across_channels") else [0, 2, 3]
    source = rewrite.input(0)
    if rewrite.pop("normalize_variance", 1):
        rewrite.set("axes", axes)
        if rewrite.type().element not in (0, FLOAT):  # which alone has a kernel
            normalizations.mean_variance_normalization(rewrite)
    else:
        rewrite.become("Sub", [source, rewrite.before("ReduceMean", source, axes=axes)])
