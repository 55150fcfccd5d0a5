"""A graph that grows node by node. The checker sees each node, and what it faults is taken back."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from random import Random
from typing import Any, NamedTuple

import numpy

from onnxc.analysis.arrays import make_node, tensor_of
from onnxc.checker.context import Catalog, Session, Unit
from onnxc.checker.nodes import check_node
from onnxc.checker.opsets import Opsets
from onnxc.checker.scope import Scope
from onnxc.ir import sizes
from onnxc.ir.graph import Declared, Function, Graph, Header, Node
from onnxc.ir.types import Shape, Type, is_fixed, tensor
from onnxc.operators import registry
from onnxc.operators.choices import choices_for
from onnxc.operators.signature import Signature
from onnxc.source import Source
from onnxc.tensors.dtypes import dtype_of
from onnxc.tensors.elements import BY_NAME, BY_NUMBER, FLOAT, INT64


def elements(names: str) -> tuple[int, ...]:
    """One that is named twice is drawn twice as often."""
    return tuple(BY_NAME[name].number for name in names.split())


# The types that onnxruntime has kernels for. It computes float16 in float where it has none.
SINGLES = elements("float " * 9 + "float16")
FLOATS = SINGLES + elements("double")
NUMBERS = FLOATS + elements("int32 int64")
INTEGERS = elements("int8 uint8 int16 uint16 int32 uint32 int64 uint64")
ANY = NUMBERS + elements("bool uint8")
BOOLS = elements("bool")

_SYMBOLS = ("N", "M")
_MOST_ELEMENTS = 2048
_SPECIAL_NUMBERS = (0, 1, 1, -1, 2, 0.5, -0.0, 1e-4, 300)
# The attributes that are 0 or 1, which no schema says.
_FLAGS = frozenset(
    """align_corners ceil_mode count_include_pad detect_negative detect_positive exclude_outside
    exclusive is_causal interleaved keepdims largest linear_before_reset periodic reverse
    select_last_index storage_order upper center_point_box""".split()  # noqa: SIM905
)


class Misfit(Exception):
    """What a recipe has drawn does not fit here, so another is tried."""


class Value(NamedTuple):
    name: str
    element: int
    shape: Shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def dims(self) -> list[int]:
        """Of a value whose sizes are all numbers; 1 stands for any other."""
        return [each if isinstance(each, int) else 1 for each in self.shape]


Recipe = Callable[["Draft", str], object]


class Draft:
    """Inside a body, nodes go to that body, and the first operand must be `focus`."""

    def __init__(self, random: Random, opset: int, operators: Collection[str]) -> None:
        self.random, self.opset, self.operators = random, opset, operators
        self.main = self.graph = Graph("random")
        self.functions: list[Function] = []
        self.values: list[Value] = []
        self.focus: Value | None = None
        self.in_function = False
        self.depth = 0
        self._numbers = count()
        source = Source("")
        session = Session(source, Opsets(Header(opsets={"": opset}), source))
        self._scope = Scope(Unit(session, Catalog(source)), self.main)
        self.types = self._scope.types

    # ---- Drawing

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def one_of(self, *choices: Any) -> Any:
        return self.random.choice(choices)

    def ints(self, low: int, high: int, length: int) -> list[int]:
        return [self.random.randint(low, high) for _ in range(length)]

    def axis(self, rank: int, axis: int | None = None) -> int:
        """Counted from either end."""
        axis = self.random.randrange(rank) if axis is None else axis
        return axis - rank if self.opset >= 11 and self.chance(0.4) else axis

    def axes(self, rank: int) -> list[int]:
        chosen = self.random.sample(range(rank), self.random.randint(1, rank))
        return [self.axis(rank, each) for each in chosen]

    # ---- Operands

    def pick(
        self,
        among: Sequence[int] = SINGLES,
        ranks: Sequence[int] = (0, 1, 1, 2, 2, 2, 3, 3, 4),
        fixed_from: int | None = None,
        least: int = 1,
    ) -> Value:
        """A recent value, or a new input. From the axis `fixed_from`, sizes are numbers."""

        def fits(value: Value) -> bool:
            fixed = () if fixed_from is None else value.shape[fixed_from:]
            is_large = all(isinstance(each, int) and each >= least for each in fixed)
            return (
                value.element in among
                and value.rank in ranks
                and None not in value.shape
                and is_large
            )

        if self.focus:
            focus, self.focus = self.focus, None
            if not fits(focus):
                raise Misfit
            return focus
        found = [each for each in self.values[-6:] if fits(each)]
        if found and self.chance(0.93):
            return found[-1] if self.chance(0.7) else self.random.choice(found)
        shape: list[Any] = self.ints(
            max(least, self.one_of(1, 2, 2)), least + 4, self.random.choice(ranks)
        )
        open_axes = range(len(shape))[:fixed_from]
        for axis, symbol in zip(open_axes, self.random.sample(_SYMBOLS, 2), strict=False):
            shape[axis] = symbol if self.chance(0.3) else shape[axis]
        element = self.random.choice(among)
        if self.values and is_fixed(tuple(shape)) and self.chance(0.15):
            return self.weight(element, shape)
        return self.input(element, shape)

    def input(self, element: int, shape: Sequence[Any]) -> Value:
        if self.in_function or any(
            each not in _SYMBOLS and not isinstance(each, int) for each in shape
        ):
            raise Misfit
        value = Value(self.fresh("x"), element, tuple(shape))
        self.declare_input(value.name, tensor(element, value.shape))
        self.values.append(value)
        return value

    def declare_input(self, name: str, type: Type) -> None:
        self.main.inputs.append(Declared(name, type))
        self.types[name] = type

    def of_type(self, element: int, shape: Sequence[Any], other_than: Value | None = None) -> Value:
        """An earlier value, a weight or a new input."""
        found = [
            each
            for each in self.values
            if each[1:] == (element, tuple(shape)) and each != other_than
        ]
        if found and self.chance(0.6):
            return self.random.choice(found)
        if is_fixed(tuple(shape)) and self.chance(0.75):
            return self.weight(element, shape)
        return self.input(element, shape)

    def beside(self, value: Value, element: int | None = None) -> Value:
        """One that broadcasts into the value's shape, or now and then widens it."""
        shape = [
            each if self.chance(0.7) else 1
            for each in value.shape[self.random.randint(0, value.rank) :]
        ]
        if self.chance(0.35):
            shape = list(value.shape)
        elif self.chance(0.2) and not self.depth:
            shape = [2, *(3 if each == 1 else each for each in value.shape)][-4:]
        return self.of_type(element or value.element, shape, value)

    def weight(self, element: int, shape: Sequence[Any], low: float = -2, high: float = 2) -> Value:
        size, kind = math.prod(shape), BY_NUMBER[element].kind
        if size > _MOST_ELEMENTS:
            raise Misfit
        numbers: list[Any]
        if kind == "float":
            numbers = [round(self.random.uniform(low, high), 2) for _ in range(size)]
            if size == 1 and low < 0 and self.chance(0.4):
                numbers = [self.random.choice(_SPECIAL_NUMBERS)]
        else:
            least = max(math.ceil(low * 4), 0 if kind != "int" else -99)
            numbers = self.ints(least, 1 if kind == "bool" else int(high * 4), size)
        return self.constant(numpy.reshape(numbers, shape), element)

    def constant(self, numbers: Any, element: int = INT64) -> Value:
        array = numpy.asarray(numbers, dtype_of(element))
        value = Value(self.fresh("c"), element, array.shape)
        if self.in_function or ("Constant" in self.operators and self.chance(0.04)):
            self.append(make_node("Constant", [], [value.name], value=tensor_of(array)))
        else:
            self.main.initializers.append(stored := tensor_of(array, value.name))
            self.types[value.name] = stored.type
        return value

    def fresh(self, stem: str) -> str:
        return f"{stem}{next(self._numbers)}"

    # ---- Nodes

    def add(self, operator: str, *operands: Value | None, **named: Any) -> Value:
        return self.add_many(operator, 1, *operands, **named)[0]

    def add_many(
        self, operator: str, count: int, *operands: Value | None, **named: Any
    ) -> list[Value]:
        """Each of `named` is an attribute or an input, whichever this opset has, or is dropped.

        None leaves one out. Floats, flags and words that are not named are drawn here.
        """
        signature = registry.find("", operator, self.opset)
        if signature is None or operator not in (*self.operators, "Identity"):
            raise Misfit
        inputs = [each.name if each else "" for each in operands]
        for position, parameter in enumerate(signature.inputs):
            given = named.get(parameter.name)
            if given is not None and parameter.name not in signature.attributes:
                inputs += [""] * (position + 1 - len(inputs))
                inputs[position] = (
                    given if isinstance(given, Value) else self.constant(given)
                ).name
        while inputs and not inputs[-1]:
            inputs.pop()
        settings = dict(self._drawn_attributes(signature)) | named
        attributes = {
            name: each
            for name, each in settings.items()
            if name in signature.attributes and each is not None
        }
        if any(isinstance(each, Value) for each in attributes.values()):
            raise Misfit
        outputs = [self.fresh("v") for _ in range(count)]
        self.append(make_node(operator, inputs, outputs, **attributes))
        return list(map(self.result, outputs))

    def _drawn_attributes(self, signature: Signature) -> Iterator[tuple[str, Any]]:
        for name, spec in signature.attributes.items():
            words = choices_for(signature, name, self.opset) if spec.kind == "string" else ()
            if not (spec.is_required or self.chance(0.75)):
                continue
            if spec.kind == "float":
                yield name, self.one_of(0.05, 0.25, 0.4, 0.7, 1.3, 2.0)
            elif name in _FLAGS:
                yield name, self.one_of(0, 1)
            elif words:
                yield name, self.random.choice(words)

    def append(self, node: Node) -> None:
        problems = self._scope.unit.findings.problems
        check_node(self._scope, node)
        self.graph.nodes.append(node)
        if any(each.code != "unused" for each in problems):
            raise Misfit

    def result(self, name: str) -> Value:
        """Tensors of a known rank and a modest size become operands for later nodes."""
        type = self.types[name]
        if type.kind != "tensor":
            return Value(name, 0, ())
        size = sizes.substitute(sizes.product_of(type.shape or ()), dict.fromkeys(_SYMBOLS, 3))
        if (
            type.shape is None
            or len(type.shape) > 5
            or (isinstance(size, int) and not 0 < size <= _MOST_ELEMENTS)
        ):
            raise Misfit
        self.values.append(value := Value(name, type.element, type.shape))
        return value

    def attempt(self, step: Callable[[], object]) -> bool:
        """False, with all that it has added taken back, if the step does not fit."""
        main = self.main
        lists: list[list[Any]] = [
            self.graph.nodes,
            main.inputs,
            main.initializers,
            self.values,
            self.functions,
        ]
        lengths, known = list(map(len, lists)), set(self.types)
        try:
            step()
        except Misfit:
            for each, length in zip(lists, lengths, strict=True):
                del each[length:]
            for name in self.types.keys() - known:
                del self.types[name]
            self._scope.unit.findings.problems.clear()
            self.focus = None
            return False
        return True

    @contextmanager
    def inside(
        self, graph: Graph, inputs: Sequence[Value], is_function: bool = False
    ) -> Iterator[None]:
        """A body, whose values are out of sight afterwards."""
        saved = self.graph, self.values, self.in_function
        self.graph, self.values = graph, [*(() if is_function else self.values), *inputs]
        self.in_function |= is_function
        self.depth += 1
        for each in inputs:
            self.types[each.name] = tensor(each.element, each.shape)
            graph.inputs.append(Declared(each.name, self.types[each.name]))
        try:
            yield
        finally:
            self.graph, self.values, self.in_function = saved
            self.depth -= 1
            for name in graph.defined_names():
                self.types.pop(name, None)

    def scalar(self, number: float, like: Value | None = None) -> Value:
        return self.constant(number, like.element if like else FLOAT)


def table(*rows: tuple[str, Recipe]) -> dict[str, Recipe]:
    return {name: recipe for names, recipe in rows for name in names.split()}
