"""Normalisations in older operators.

onnx's function bodies take the variance as E[x²] - E[x]², which cancels to garbage on inputs far
from zero. These subtract the mean first, and compute 16-bit floats in 32 bits.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy

from onnxc.passes.conversion.adapting import Rewrite
from onnxc.tensors.elements import DOUBLE, FLOAT

Mean = Callable[[str], str]

_AXES_AS_INPUT = 18
_LAST = (1 << 63) - 1


class _Moments:
    def __init__(self, rewrite: Rewrite) -> None:
        rewrite.dtype()
        self._rewrite, self.given = rewrite, rewrite.type().element
        self.element = DOUBLE if self.given == DOUBLE else FLOAT

    def widened(self, name: str) -> str:
        return self._rewrite.cast(name, self.given, self.element)

    def number(self, value: float) -> str:
        return self._rewrite.literal(value, numpy.float32 if self.element == FLOAT else float)

    def mean_over(self, axes: Sequence[int]) -> Mean:
        add = self._rewrite.before
        if self._rewrite.opset < _AXES_AS_INPUT:
            return lambda name: add("ReduceMean", name, **({"axes": list(axes)} if axes else {}))
        return lambda name: add("ReduceMean", name, self._rewrite.literal(axes))

    def mean_from(self, axis: int) -> Mean:
        """Over that axis and all later ones."""
        rewrite, add = self._rewrite, self._rewrite.before
        if (shape := rewrite.type().shape) is not None:
            return self.mean_over(range(axis % len(shape), len(shape)))
        if axis < 0:
            return self.mean_over(range(axis, 0))
        sizes = add("Shape", rewrite.input(0))
        axes = add("Range", rewrite.literal(axis), add("Size", sizes), rewrite.literal(1))
        later = add("Slice", sizes, rewrite.literal([axis]), rewrite.literal([_LAST]))
        count = add("Cast", add("ReduceProd", later), to=self.element)
        return lambda name: add("Div", add("ReduceSum", name, axes), count)

    def of(self, source: str, mean: Mean) -> tuple[str, str, str]:
        """The mean, the differences from it, and the variance."""
        add = self._rewrite.before
        centre = mean(source)
        centred = add("Sub", source, centre)
        return centre, centred, mean(add("Pow", centred, self.number(2)))

    def deviation(self, variance: str) -> str:
        epsilon = self.number(self._rewrite.attribute("epsilon", 1e-5))
        return self._rewrite.before("Sqrt", self._rewrite.before("Add", variance, epsilon))

    def finish(self, operator: str, *inputs: str) -> None:
        self._rewrite.become(operator, inputs)
        del self._rewrite.outputs[1:]
        if self.given != self.element:
            self._rewrite.after("Cast", to=self.given)


def layer_normalization(rewrite: Rewrite) -> None:
    moments, add = _Moments(rewrite), rewrite.before
    source, mean = moments.widened(rewrite.input(0)), moments.mean_from(rewrite.pop("axis", -1))
    centre, centred, variance = moments.of(source, mean)
    deviation = moments.deviation(variance)
    for index, output in enumerate(rewrite.outputs[1:]):
        if output:
            value = add("Reciprocal", deviation) if index else centre
            rewrite.define(output, "Cast", value, to=rewrite.attribute("stash_type", FLOAT))
    factors = add("Div", centred, deviation), moments.widened(rewrite.input(1))
    if rewrite.input(2):
        moments.finish("Add", add("Mul", *factors), moments.widened(rewrite.input(2)))
    else:
        moments.finish("Mul", *factors)


def group_normalization(rewrite: Rewrite, is_by_channel: bool) -> None:
    """Its scale and bias were by group until opset 21."""
    moments, add = _Moments(rewrite), rewrite.before
    source, shape = moments.widened(rewrite.input(0)), add("Shape", rewrite.input(0))
    groups = add("Reshape", source, rewrite.literal([0, rewrite.attribute("num_groups"), -1]))
    _, centred, variance = moments.of(groups, moments.mean_over([2]))
    rows = add("Div", centred, moments.deviation(variance))
    if is_by_channel:
        rows = add("Reshape", add("Reshape", rows, shape), rewrite.literal([0, 0, -1]))
    scale, bias = (
        add("Reshape", moments.widened(name), rewrite.literal([-1, 1]))
        for name in rewrite.inputs[1:]
    )
    moments.finish("Reshape", add("Add", add("Mul", rows, scale), bias), shape)


def mean_variance_normalization(rewrite: Rewrite) -> None:
    moments, add = _Moments(rewrite), rewrite.before
    axes = rewrite.attribute("axes", [0, 2, 3])
    if min(axes, default=0) < 0 and rewrite.opset < _AXES_AS_INPUT:
        axes = [each % len(rewrite.shape()) for each in axes]
    _, centred, variance = moments.of(moments.widened(rewrite.input(0)), moments.mean_over(axes))
    epsilon = moments.number(rewrite.attribute("epsilon", 1e-9))
    moments.finish("Div", centred, add("Add", add("Sqrt", variance), epsilon))


def for_float_alone(rewrite: Rewrite) -> None:
    """The older MeanVarianceNormalization has a function body that fits no other type."""
    if rewrite.type().element != FLOAT:
        mean_variance_normalization(rewrite)
