"""A model's inputs: those that are given are held to their types, and the rest are made up."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy

from onnxc.diagnostics import NOWHERE, Problem, listed, quoted
from onnxc.diagnostics.spelling import misspelt
from onnxc.ir.graph import Declared, Graph, Model
from onnxc.ir.types import UNKNOWN, Shape, Type, differ, tensor
from onnxc.running.inputs.random_integers import Uses
from onnxc.tensors.dtypes import dtype_of, element_of
from onnxc.tensors.elements import BY_NUMBER, Element
from onnxc.tensors.random import Distribution

DEFAULT_SIZE = 1
_MOST_RANDOM_ELEMENTS = 1 << 28
_SEQUENCE_LENGTH = 2
_EDGE_SHARE = 0.2
_WORDS = ("alpha", "beta", "gamma", "delta", "epsilon")


class Style(NamedTuple):
    """How numbers are made up: standard normal times `scale`, or else from `values`.

    Those are drawn at random, or with a `turn` taken in order, so that a few turns use them all.
    """

    name: str = "ordinary"
    scale: float = 1
    values: tuple[float, ...] = ()
    turn: int | None = None
    is_negative: bool = False  # of indices and divisors


class Use(NamedTuple):
    """Another model that is to take the inputs, with its own name for each."""

    model: Model
    names: Mapping[str, str]


ORDINARY = Style()


def open_shape(input: Declared) -> Shape:
    """Of the tensors that it takes. A size with no name gets one such as `x[0]`."""
    type = input.type
    while type.kind in ("optional", "seq") and type.inner:
        type = type.inner
    dims = () if type.kind != "tensor" else (None,) if type.shape is None else type.shape
    return tuple(f"{input.name}[{axis}]" if dim is None else dim for axis, dim in enumerate(dims))


def element_count(model: Model, sizes: Mapping[str, int]) -> int:
    """Of all inputs together."""
    shapes = map(open_shape, model.graph.inputs)
    return sum(
        math.prod(dim if isinstance(dim, int) else sizes.get(str(dim), 1) for dim in each)
        for each in shapes
    )


def input_types(graph: Graph) -> dict[str, Type]:
    return {each.name: each.type for each in graph.inputs}


def required_inputs(graph: Graph) -> list[str]:
    defaults = {each.name for each in graph.initializers}
    return [each.name for each in graph.inputs if each.name not in defaults]


def unknown_input(name: str, types: Mapping[str, Type]) -> Problem:
    problem = misspelt("bad_input", NOWHERE, f"the model has no input {quoted(name)}", name, types)
    problem.message += (
        f"; it takes {listed(f'{each}: {type}' for each, type in types.items()) or 'none'}"
    )
    problem.fix = None
    return problem


def type_of(array: numpy.ndarray[Any, Any]) -> Type:
    return tensor(element_of(array.dtype), array.shape)


def in_precision(value: Any, type: Type) -> Any:
    """Floats as the floats of another model, such as its float16 twin. All else stays."""
    if not isinstance(value, numpy.ndarray) or type.kind != "tensor":
        return value
    kinds = {BY_NUMBER[each.element].kind for each in (type, type_of(value))}
    dtype = dtype_of(type.element) if kinds == {"float"} else value.dtype
    return value.astype(dtype, copy=False)


def complete(
    model: Model,
    given: Mapping[str, Any],
    dims: Mapping[str, int],
    seed: int,
    style: Style = ORDINARY,
    others: Sequence[Use] = (),
) -> dict[str, Any]:
    """An input that is given as a `Distribution` is drawn from that. Raises `Problem`."""
    feeder = _Feeder(model, given, dims, seed, style, others)
    inputs = {each.name: each for each in model.graph.inputs}
    missing = [inputs[name] for name in required_inputs(model.graph) if name not in given]
    for name in (each for each in given if each not in feeder.feeds):
        drawn = given[name]._replace(seed=given[name].seed + (seed << 32))
        feeder.feeds[name] = feeder.random(inputs[name], inputs[name].type, drawn)
    # Indices come last, since they depend on the sizes of the rest.
    for each in sorted(missing, key=lambda each: BY_NUMBER[each.type.element].kind.endswith("int")):
        feeder.feeds[each.name] = feeder.random(each, each.type)
    return feeder.feeds


def fixed_names(given: Mapping[str, Any]) -> list[str]:
    """Those that are the same at each draw."""
    return [name for name, each in given.items() if not isinstance(each, Distribution)]


def settled_sizes(
    model: Model, given: Mapping[str, Any], dims: Mapping[str, int]
) -> dict[str, int]:
    """Those of `dims`, and those that the given inputs have. Raises `Problem`."""
    return _Feeder(model, given, dims, 0, ORDINARY).dims


def _refuse_unknown_sizes(graph: Graph, dims: Mapping[str, int]) -> None:
    symbols = {dim for each in graph.inputs for dim in open_shape(each) if isinstance(dim, str)}
    for name in dims.keys() - symbols - graph.input_symbols():
        message = f"no input has the dimension {quoted(name)}"
        problem = misspelt("bad_input", NOWHERE, message, name, sorted(symbols))
        problem.fix = None
        raise problem


class _Feeder:
    def __init__(
        self,
        model: Model,
        given: Mapping[str, Any],
        dims: Mapping[str, int],
        seed: int,
        style: Style,
        others: Sequence[Use] = (),
    ) -> None:
        _refuse_unknown_sizes(model.graph, dims)
        self._uses, self._style = Uses(model.graph, model.functions), style
        self._others = [(Uses(each.graph, each.functions), names) for each, names in others]
        self._generator = numpy.random.default_rng(seed)
        self.dims, self.feeds = dict(dims), dict[str, Any]()
        types = input_types(model.graph)
        for name, value in given.items():
            if name not in types:
                raise unknown_input(name, types)
            if not isinstance(value, Distribution):
                self.feeds[name] = self.fitted(name, value, types[name])

    def fitted(self, name: str, value: Any, type: Type, binds: bool = True) -> Any:
        if type.kind == "optional":
            return value if value is None else self.fitted(name, value, type.inner or UNKNOWN)
        if type.kind == "seq" and isinstance(value, (list, tuple)):
            return [self.fitted(name, item, type.inner or UNKNOWN, binds=False) for item in value]
        if type.kind not in ("tensor", "seq"):
            return value
        array = _as_array(name, value, type)
        found = type_of(array)
        wanted = type.shape and tuple(
            self.dims.get(dim, dim) if isinstance(dim, str) else dim for dim in type.shape
        )
        fits = wanted is None or (
            len(wanted) == array.ndim and not any(map(differ, wanted, array.shape))
        )
        if type.kind == "seq" or found.element != type.element or not fits:
            bound = listed(
                f"{dim} = {self.dims[dim]}"
                for dim in dict.fromkeys(type.shape or ())
                if dim in self.dims
            )
            expected = f"{type} with {bound}" if bound else type
            message = f"the input {quoted(name)} is {expected}, but is given {found}"
            raise Problem("bad_input", NOWHERE, message)
        if binds:
            self.dims |= {
                dim: size
                for dim, size in zip(type.shape or (), array.shape, strict=False)
                if isinstance(dim, str)
            }
        return (
            array.astype(str).astype(object)
            if array.dtype.kind in "US"
            else array.astype(array.dtype.newbyteorder("="), copy=False)
        )

    def random(self, input: Declared, type: Type, drawn: Distribution | None = None) -> Any:
        if type.kind in ("optional", "seq") and type.inner:
            values = [
                self.random(input, type.inner, drawn and drawn._replace(seed=drawn.seed + each))
                for each in range(_SEQUENCE_LENGTH)
            ]
            return values if type.kind == "seq" else values[0]
        shape = [
            dim if isinstance(dim, int) else self.dims.get(dim or "", DEFAULT_SIZE)
            for dim in open_shape(input)
        ]
        if type.kind != "tensor" or not type.element or math.prod(shape) > _MOST_RANDOM_ELEMENTS:
            message = f"no data can be made up for {input.name}: {type}"
            raise Problem("bad_input", NOWHERE, message, help="give this input")
        element, dtype = BY_NUMBER[type.element], dtype_of(type.element)
        if drawn:
            return drawn.elements(element, 0, math.prod(shape)).reshape(shape)
        if element.kind == "string":
            return numpy.asarray(self._generator.choice(_WORDS, shape)).astype(object)
        if element.kind == "float":
            return numpy.asarray(self._floats(element, shape)).astype(dtype)
        if element.kind == "bool":
            return _unmasked(input.name, numpy.asarray(self._booleans(shape)).astype(dtype))
        low, high = self._range(input.name, element, self._style.is_negative)
        whole = [int(each) for each in self._style.values if not each % 1 and low <= each <= high]
        if whole:
            return _unmasked(input.name, self._among(numpy.array(whole, dtype), shape))
        return _unmasked(input.name, self._integers(low, high, shape).astype(dtype))

    def _range(self, name: str, element: Element, is_negative: bool) -> tuple[int, int]:
        found = [element.bounds, *self._uses.ranges_of(name, self.feeds, self.dims, is_negative)]
        for uses, names in self._others:
            fed = {names[each]: value for each, value in self.feeds.items() if each in names}
            found += uses.ranges_of(names.get(name, ""), fed, self.dims, is_negative)
        low, high = max(each[0] for each in found), min(each[1] for each in found)
        if is_negative and high < low:
            return self._range(name, element, is_negative=False)
        return low, max(low, high)

    def _floats(self, element: Element, shape: list[int]) -> Any:
        dtype = dtype_of(element.number)
        with numpy.errstate(all="ignore"):
            held = [
                each
                for each in self._style.values
                if numpy.isfinite(numpy.array(each).astype(dtype))
            ]
        if held:
            return self._among(numpy.array(held), shape)
        return self._generator.standard_normal(shape) * self._style.scale

    def _booleans(self, shape: list[int]) -> Any:
        """A flag is sure to be tried both ways."""
        if self._style.values == (0,) or self._style.scale > 1:
            return numpy.full(shape, self._style.scale > 1)
        return self._generator.integers(0, 2, shape)

    def _among(self, values: numpy.ndarray[Any, Any], shape: list[int]) -> Any:
        if self._style.turn is None:
            return numpy.asarray(self._generator.choice(values, shape))
        count = math.prod(shape)
        places = self._generator.permutation(count) + self._style.turn * count + len(self.feeds)
        return values[places % len(values)].reshape(shape)

    def _integers(self, low: int, high: int, shape: list[int]) -> numpy.ndarray[Any, Any]:
        """Faults gather at the ends of a range and around zero, which even odds would miss."""
        wide: Any = numpy.int64 if low < 0 else numpy.uint64
        values = self._generator.integers(low, high, shape, wide, endpoint=True)
        edges = numpy.array([each for each in (low, -1, 0, 1, high) if low <= each <= high], wide)
        is_edge = self._generator.random(shape) < _EDGE_SHARE
        return numpy.where(is_edge, self._generator.choice(edges, shape), values)


def _unmasked(name: str, array: numpy.ndarray[Any, Any]) -> numpy.ndarray[Any, Any]:
    """Each row keeps its first item: attention over no key at all has no agreed result."""
    if re.search("att.*mask|^mask$", name.lower()) and array.ndim:
        array[..., :1] = 1
    return array


def _as_array(name: str, value: Any, type: Type) -> numpy.ndarray[Any, Any]:
    """Python's own numbers and lists take the input's type, if they can without loss."""
    if isinstance(value, (numpy.ndarray, numpy.generic)):
        return numpy.asarray(value)
    try:
        natural = numpy.asarray(value)
        if (
            type.element not in BY_NUMBER
            or type.kind != "tensor"
            or natural.dtype.kind not in "biuf"
        ):
            return natural
        kind = BY_NUMBER[type.element].kind
        converted = natural.astype(dtype_of(type.element))
        return (
            converted
            if kind == "float" or (kind != "string" and (converted == natural).all())
            else natural
        )
    except (ValueError, OverflowError, KeyError):
        raise Problem(
            "bad_input", NOWHERE, f"the input {quoted(name)} is {type}, but is given no array"
        ) from None
