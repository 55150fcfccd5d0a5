"""The rounds of made-up inputs that two sides of a comparison get. Each shows other faults."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy

from onnxc.analysis.arrays import array_of, widened
from onnxc.analysis.constants import constant_of
from onnxc.ir.graph import Model, Node
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import UNKNOWN
from onnxc.running.inputs import feeds
from onnxc.running.inputs.feeds import ORDINARY, Style, Use
from onnxc.tensors.elements import BY_NUMBER

GIVEN = Style("given")
LARGE, HUGE = Style("large", 10), Style("very large", 100)
_SMALL, _SMALL_HALVES = Style("small", 1e-3), Style("small", 3e-2)
_NEGATIVE = Style("negative", is_negative=True)
_ZEROS = Style("all-zero", values=(0,))
# Equal elements, and halves, which are ties for rounding.
_TIES = Style("tied", values=(-1.5, -1, 0, 0.5, 1, 1, 2, 2.5))
# These may do one thing below a constant operand or attribute, and another above it.
_BOUNDING = frozenset(
    """Equal Greater GreaterOrEqual Less LessOrEqual Clip Max Min Add Sub Mod Cast CastLike
    ThresholdedRelu Shrink""".split()  # noqa: SIM905
)
_MOST_THRESHOLDS = 32
_LARGEST_THRESHOLD = 1e9  # a larger constant stands for infinity
_ENDLESS_TURNS = 1 << 20
# Inputs with fewer elements are drawn again, unless the model is heavy.
_ENOUGH_ELEMENTS = 16
_MOST_DRAWS, _MOST_THRESHOLD_DRAWS = 4, 32
_HEAVY_BYTES = 1 << 20


class Round(NamedTuple):
    style: Style
    feeds: dict[str, Any]

    @property
    def is_exact(self) -> bool:
        """Whether its numbers may lie right on a jump on purpose."""
        return self.style is GIVEN or bool(self.style.values)


def rounds_of(
    model: Model,
    others: Sequence[Use],
    given: Mapping[str, Any],
    sizes: Mapping[str, int],
    seed: int,
) -> Iterator[Round]:
    """The first is ordinary. Raises `Problem`."""
    first = feeds.complete(model, given, sizes, seed, others=others)
    fixed = {name: first[name] for name in feeds.fixed_names(given)}
    made_up = [each for name, each in first.items() if name not in fixed]
    yield Round(ORDINARY if made_up else GIVEN, first)
    if not made_up:
        return
    arrays = [each for each in made_up if isinstance(each, numpy.ndarray) and each.size]
    fewest = min((each.size for each in arrays), default=_ENOUGH_ELEMENTS)
    if is_heavy(model):
        fewest = _ENOUGH_ELEMENTS * _MOST_THRESHOLDS
    later = list(_styles([model, *(each.model for each in others)], fewest))[1:]
    if any(each.dtype.kind == "i" for each in arrays) and not may_not_end(model):
        later.append(_NEGATIVE)
    for number, style in enumerate(later, 1):
        fed = feeds.complete(model, {**given, **fixed}, sizes, seed + number, style, others)
        # Inputs that are all drawn from stated ranges are ordinary in every round.
        yield Round(ORDINARY if first.keys() == given.keys() else style, fed | fixed)


def is_heavy(model: Model) -> bool:
    return sum(each.byte_count for each in model.graph.initializers) > _HEAVY_BYTES


def _styles(models: list[Model], fewest: int) -> Iterator[Style]:
    draws = min(math.ceil(_ENOUGH_ELEMENTS / fewest), _MOST_DRAWS)
    yield from [ORDINARY] * draws
    # A model that was quantised is right only on inputs like those that it was calibrated on.
    if any(map(may_not_end, models)) or len(set(map(_is_quantised, models))) > 1:
        return
    elements = [
        BY_NUMBER[each] for model in models for each in _elements_in(model) if each in BY_NUMBER
    ]
    bits = min((each.bits for each in elements if each.kind == "float"), default=32)
    if bits >= 16 and not any(map(_casts_to_short_integers, models)):
        yield from [LARGE, *([HUGE] if bits > 16 else [])] * draws
    yield from [_SMALL if bits > 16 else _SMALL_HALVES, _TIES] * draws
    yield _ZEROS
    values = _around(number for model in models for number in _thresholds(model))
    for turn in range(min(math.ceil(len(values) / fewest), _MOST_THRESHOLD_DRAWS)):
        yield Style("threshold", values=values, turn=turn)


def _is_quantised(model: Model) -> bool:
    return any(node.op.name == "QuantizeLinear" for node in model.all_nodes())


def _elements_in(model: Model) -> set[int]:
    graphs = model.all_graphs()
    inputs = (each.type.inner or each.type for each in model.graph.inputs)
    return {each.element for graph in graphs for each in graph.types.values()} | {
        each.element for each in inputs
    }


def _casts_to_short_integers(model: Model) -> bool:
    """ONNX leaves open what becomes of a float that is out of their range."""
    for graph in model.all_graphs():
        for node in (each for each in graph.nodes if each.op.name in ("Cast", "CastLike")):
            source, target = (
                BY_NUMBER.get(graph.types.get(name, UNKNOWN).element, BY_NUMBER[0])
                for name in (node.inputs[0], node.first_output)
            )
            if source.kind in ("float", "undefined") and "int" in target.kind and target.bits <= 16:
                return True
    return False


def may_not_end(model: Model) -> bool:
    """Whether it has a Loop that only its condition ends, which zeros might never meet."""
    constants = dict(_small_constants(model))

    def is_open(loop: Node) -> bool:
        most, goes_on = (*loop.inputs, "", "")[:2]
        return not most or (bool(goes_on) and max(constants.get(most) or [0]) >= _ENDLESS_TURNS)

    return any(node.op.standard_name == "Loop" and is_open(node) for node in model.all_nodes())


def _small_constants(model: Model) -> Iterator[tuple[str, list[float]]]:
    for graph in model.all_graphs():
        tensors = [(each.name or "", each) for each in graph.initializers]
        tensors += [
            (node.first_output, each) for node in graph.nodes if (each := constant_of(node))
        ]
        yield from ((name, _numbers_in(each)) for name, each in tensors)


def _numbers_in(tensor: Tensor) -> list[float]:
    element = BY_NUMBER.get(tensor.element, BY_NUMBER[0])
    is_real = element.kind in ("float", "int", "uint") and element.parts == 1
    array = array_of(tensor) if is_real and math.prod(tensor.dims) <= 8 else None
    return [] if array is None else list(widened(array).ravel().tolist())


def _thresholds(model: Model) -> Iterator[float]:
    """Also as they are before a constant scale: `Clip(x / 255, 0, 1)` has one at 255."""
    constants, calls = dict(_small_constants(model)), {each.key for each in model.functions}
    scales: dict[str, float] = {}
    for node in model.all_nodes():
        numbers = [each for name in node.inputs for each in constants.get(name, ())]
        earlier = [scales[name] for name in node.inputs if name in scales]
        if node.op.name in ("Mul", "Div") and len(numbers) == 1 and numbers[0]:
            factor = numbers[0] if node.op.name == "Mul" else 1 / numbers[0]
            scales[node.first_output] = factor * math.prod(earlier)
        elif node.op.name in _BOUNDING or node.op.key in calls:
            floats = (each.value for each in node.op.attributes if each.kind == "float")
            numbers += [each for each in floats if each is not None]
            yield from numbers
            yield from (each / scale for scale in earlier if scale for each in numbers)


def _around(thresholds: Iterator[float]) -> tuple[float, ...]:
    """Each itself, with its neighbours and its negative."""
    usable = [each for each in dict.fromkeys(thresholds) if 0 < abs(each) <= _LARGEST_THRESHOLD]
    groups = (
        (each, -each, *((each - 1, each + 1) if not each % 1 else ()), each * 0.98, each * 1.5)
        for each in usable[:_MOST_THRESHOLDS]
    )
    return tuple(dict.fromkeys(number for group in groups for number in group))
