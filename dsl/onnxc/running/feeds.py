"""A model's inputs: those that are given are held to their types, and the rest are made up."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy
from onnx import helper

from onnxc.diagnostics import NOWHERE, Problem, listed, quoted
from onnxc.diagnostics.spelling import misspelt
from onnxc.ir.graph import Function, Graph
from onnxc.ir.types import UNKNOWN, Type, differ, tensor
from onnxc.running.random_integers import Uses
from onnxc.tensors.elements import BY_NUMBER

DEFAULT_SIZE = 1
_MOST_RANDOM_ELEMENTS = 1 << 28
_SEQUENCE_LENGTH = 2
_EDGE_SHARE = 0.2
_WORDS = ("alpha", "beta", "gamma", "delta", "epsilon")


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
    dtype = numpy.dtype(object) if array.dtype.kind in "OUS" else array.dtype.newbyteorder("=")
    try:
        return tensor(helper.np_dtype_to_tensor_dtype(dtype), array.shape)
    except (KeyError, ValueError):
        return tensor(0, array.shape)


def in_precision(value: Any, type: Type) -> Any:
    """Floats as the floats of another model, such as its float16 twin. All else stays."""
    if not isinstance(value, numpy.ndarray) or type.kind != "tensor":
        return value
    kinds = {BY_NUMBER[each.element].kind for each in (type, type_of(value))}
    dtype = helper.tensor_dtype_to_np_dtype(type.element) if kinds == {"float"} else value.dtype
    return value.astype(dtype, copy=False)


def complete(
    graph: Graph,
    given: Mapping[str, Any],
    dims: Mapping[str, int],
    seed: int,
    functions: Sequence[Function] = (),
) -> dict[str, Any]:
    """Raises `Problem`. Without `functions`, integers that reach a call are only 0 and 1."""
    types, feeder = input_types(graph), _Feeder(Uses(graph, functions), dims, seed)
    symbols = graph.input_symbols()
    for name in dims.keys() - symbols:
        problem = misspelt(
            "bad_input",
            NOWHERE,
            f"no input has the dimension {quoted(name)}",
            name,
            sorted(symbols),
        )
        problem.fix = None
        raise problem
    for name, value in given.items():
        if name not in types:
            raise unknown_input(name, types)
        feeder.feeds[name] = feeder.fitted(name, value, types[name])
    missing = [name for name in required_inputs(graph) if name not in given]
    # Indices come last, since they depend on the sizes of the rest.
    for name in sorted(
        missing, key=lambda name: BY_NUMBER[types[name].element].kind.endswith("int")
    ):
        feeder.feeds[name] = feeder.random(name, types[name])
    return feeder.feeds


class _Feeder:
    def __init__(self, uses: Uses, dims: Mapping[str, int], seed: int) -> None:
        self._uses, self._dims = uses, dict(dims)
        self._generator = numpy.random.default_rng(seed)
        self.feeds: dict[str, Any] = {}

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
            self._dims.get(dim, dim) if isinstance(dim, str) else dim for dim in type.shape
        )
        fits = wanted is None or (
            len(wanted) == array.ndim and not any(map(differ, wanted, array.shape))
        )
        if type.kind == "seq" or found.element != type.element or not fits:
            bound = listed(
                f"{dim} = {self._dims[dim]}"
                for dim in dict.fromkeys(type.shape or ())
                if dim in self._dims
            )
            expected = f"{type} with {bound}" if bound else type
            message = f"the input {quoted(name)} is {expected}, but is given {found}"
            raise Problem("bad_input", NOWHERE, message)
        if binds:
            self._dims |= {
                dim: size
                for dim, size in zip(type.shape or (), array.shape, strict=False)
                if isinstance(dim, str)
            }
        return (
            array.astype(str).astype(object)
            if array.dtype.kind in "US"
            else array.astype(array.dtype.newbyteorder("="), copy=False)
        )

    def random(self, name: str, type: Type) -> Any:
        if type.kind in ("optional", "seq") and type.inner:
            values = [self.random(name, type.inner) for _ in range(_SEQUENCE_LENGTH)]
            return values if type.kind == "seq" else values[0]
        dims = (None,) if type.shape is None else type.shape
        shape = [
            dim if isinstance(dim, int) else self._dims.get(dim or "", DEFAULT_SIZE) for dim in dims
        ]
        if (
            type.kind != "tensor"
            or not type.element
            or numpy.prod(shape, dtype=float) > _MOST_RANDOM_ELEMENTS
        ):
            raise Problem(
                "bad_input",
                NOWHERE,
                f"no data can be made up for {name}: {type}",
                help="give this input",
            )
        element, dtype = BY_NUMBER[type.element], helper.tensor_dtype_to_np_dtype(type.element)
        if element.kind == "string":
            return numpy.asarray(self._generator.choice(_WORDS, shape)).astype(object)
        if element.kind == "float":
            return numpy.asarray(self._generator.standard_normal(shape)).astype(dtype)
        if element.kind == "bool":
            return numpy.asarray(self._generator.integers(0, 2, shape)).astype(dtype)
        low, high = self._uses.range_of(name, element, self.feeds, self._dims)
        return self._integers(low, high, shape).astype(dtype)

    def _integers(self, low: int, high: int, shape: list[int]) -> numpy.ndarray[Any, Any]:
        """Faults gather at the ends of a range and around zero, which even odds would miss."""
        wide: Any = numpy.int64 if low < 0 else numpy.uint64
        values = self._generator.integers(low, high, shape, wide, endpoint=True)
        edges = numpy.array([each for each in (low, -1, 0, 1, high) if low <= each <= high], wide)
        is_edge = self._generator.random(shape) < _EDGE_SHARE
        return numpy.where(is_edge, self._generator.choice(edges, shape), values)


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
        converted = natural.astype(helper.tensor_dtype_to_np_dtype(type.element))
        return (
            converted
            if kind == "float" or (kind != "string" and (converted == natural).all())
            else natural
        )
    except (ValueError, OverflowError, KeyError):
        raise Problem(
            "bad_input", NOWHERE, f"the input {quoted(name)} is {type}, but is given no array"
        ) from None
