"""Whether two models have the same dataflow, and if not, where they first part."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from itertools import zip_longest

import numpy

from onnxc.analysis.arrays import Array, array_of, tensor_of
from onnxc.diagnostics import counted, quoted
from onnxc.diffing import elements, outline
from onnxc.diffing.flow import (
    CONSTANT,
    INPUT,
    OPERATION,
    OUTPUT,
    UNDEFINED,
    Flow,
    Value,
    Vertex,
    subgraphs_of,
)
from onnxc.diffing.matching import Matching
from onnxc.ir.graph import HOLE, Attribute, Graph, Model, Node, Op
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import Shape, Type, merged
from onnxc.operators.defaults import Defaults, is_implied
from onnxc.operators.traits import redefinitions
from onnxc.operators.versions import IR_VERSIONS
from onnxc.support import limits
from onnxc.support.ordering import post_order
from onnxc.syntax.strings import spell_name
from onnxc.tensors.dtypes import dtype_of
from onnxc.tensors.elements import BY_NUMBER, DOUBLE, FLOAT, INT64
from onnxc.tensors.storage import element_count

_MOST_SHOWN_LINES, _MOST_SHOWN_ELEMENTS = 12, 8


def first_difference(expected: Model, actual: Model, tolerance: tuple[float, float]) -> list[str]:
    """A reason and the two sides as text, or nothing. Both models are used up."""
    with limits.room_to_work:
        for model in (expected, actual):
            _drop_stored_inputs(model)
        return next(_Comparison(expected, actual, tolerance).differences(), [])


def _drop_stored_inputs(model: Model) -> None:
    """Old models must list their constants as inputs."""
    if (model.ir_version or 0) < IR_VERSIONS["initializer"]:
        stored = {each.name for each in model.graph.initializers}
        model.graph.inputs = [each for each in model.graph.inputs if each.name not in stored]


class _Comparison:
    """Of each pair of things here, the expected one comes first."""

    def __init__(self, expected: Model, actual: Model, tolerance: tuple[float, float]) -> None:
        self._models, self._tolerance = (expected, actual), tolerance
        self._defaults = [Defaults(each.opsets, each.functions) for each in (expected, actual)]
        self._constants: dict[tuple[Vertex, Vertex], str | None] = {}
        self._symbols: tuple[dict[Hashable, str], ...] = {}, {}
        self._has_holes = False
        self._fillings: list[Vertex] = []  # what the holes stand for

    def differences(self) -> Iterator[list[str]]:
        expected, actual = self._models
        yield from self._of_bodies(expected.graph, actual.graph)
        ours, theirs = ({each.key: each.body for each in model.functions} for model in self._models)
        for key in ours | theirs:
            name = quoted(".".join(filter(None, key)))
            if key not in ours or key not in theirs:
                yield [f"the function {name} is {'missing' if key in ours else 'not expected'}"]
                continue
            for reason, *sides in self._of_bodies(ours[key], theirs[key]):
                yield [f"in the function {name}, {reason}", *sides]

    def _of_bodies(self, expected: Graph, actual: Graph) -> Iterator[list[str]]:
        if reason := _miscount(expected, actual):
            yield [reason]
        matching = Matching(Flow(expected), Flow(actual), names_interface=False)
        self._has_holes, self._fillings = any(map(_is_hole, matching.first.vertices)), []
        (matching.from_the_outputs() if self._has_holes else matching).by_dataflow()
        for ours in matching.first.vertices:
            theirs = matching.partners.get(ours)
            if theirs is None and ours.kind == OPERATION:
                yield _shown("a node is missing", ours, None)
            elif theirs and ours.kind != CONSTANT and not _is_hole(ours):
                yield from self._of_pair(matching, ours, theirs)
        filling = set(post_order(self._fillings, lambda each: [v[0] for v in each.sources if v]))
        for theirs in matching.unpaired(matching.second.vertices):
            if theirs.kind == OPERATION and theirs not in filling:
                yield _shown("a node is not expected", None, theirs)

    def _of_pair(self, matching: Matching, ours: Vertex, theirs: Vertex) -> Iterator[list[str]]:
        if ours.node and theirs.node:
            reason = self._of_nodes(ours, theirs, ours.node, theirs.node)
        else:
            reason = self._of_declarations(ours, theirs)
        if reason:
            yield _shown(reason, ours, theirs)
        for a, b in zip_longest(ours.sources, theirs.sources):
            if a and b and _is_hole(a[0]):
                self._fillings.append(b[0])
            elif a and b and a[0].kind == b[0].kind == CONSTANT:
                if reason := self._of_constants(a[0], b[0]):
                    yield _shown(f"the constant {_name(b)} {reason}", ours, theirs)
            elif not matching.is_same_value(a, b):
                if b and b[0].kind == OPERATION and b[0] not in matching.partners:
                    yield _shown("a node is not expected", None, b[0])
                yield _shown(f"{_name(b)} is used in the place of {_name(a)}", ours, theirs)

    def _of_declarations(self, ours: Vertex, theirs: Vertex) -> str | None:
        """Only the model's inputs have types of their own; all others follow from those."""
        if not (ours.declared and theirs.declared):
            return None if ours.names == theirs.names else "an undefined value differs"
        if (ours.tensor is None) != (theirs.tensor is None):
            return "only one of two inputs has a default"
        if ours.tensor and (reason := self._of_constants(ours, theirs)):
            return f"an input's default {reason}"
        if ours.scope.owner:
            return (
                None if ours.operator == theirs.operator else "a body's inputs are in another order"
            )
        types = ours.declared.type, theirs.declared.type
        if ours.kind == INPUT:
            before, after = map(_numbered, types, self._symbols)
            return None if before == after else "an input's type differs"
        return None if merged(*types) else "an output's type differs"

    def _of_nodes(self, ours: Vertex, theirs: Vertex, expected: Node, actual: Node) -> str | None:
        if expected.op.key != actual.op.key:
            return "an operator differs"
        before, after = (model.opsets.get("", 0) for model in self._models)
        if before != after and any((before < at) != (after < at) for at in redefinitions(actual)):
            return f"{actual.op.name} means something else at opset {after} than at opset {before}"
        if _given_outputs(expected) != _given_outputs(actual):
            return "a node's outputs differ"
        first, second = map(self._attributes, (ours, theirs), (expected.op, actual.op), (0, 1))
        for name in first | second:
            if not self._is_same_attribute(first.get(name), second.get(name)):
                return f"the attribute {quoted(name)} differs"
        graphs = zip(subgraphs_of(expected.op), subgraphs_of(actual.op), strict=True)
        return next(filter(None, (_miscount(a, b) for (_, a), (_, b) in graphs)), None)

    def _attributes(self, vertex: Vertex, op: Op, side: int) -> dict[str, Attribute]:
        """One that only the other side's opset has, has that one's default."""
        second = vertex.sources[1] if len(vertex.sources) > 1 else None
        weights = _shape_of(second[0]) if second else ()
        given = {each.name: each for each in op.attributes if not is_implied(each, op, weights)}
        return self._defaults[1 - side].of(op) | self._defaults[side].of(op) | given

    def _is_same_attribute(self, ours: Attribute | None, theirs: Attribute | None) -> bool:
        if not (ours and theirs) or (ours.kind, ours.reference) != (theirs.kind, theirs.reference):
            return False
        if ours.value is None or theirs.value is None:
            return ours.value is theirs.value
        before, after = (
            each.value if each.kind.endswith("s") else (each.value,) for each in (ours, theirs)
        )
        if len(before) != len(after):
            return False
        if ours.kind.startswith("float"):
            return bool(numpy.allclose(after, before, *self._tolerance, equal_nan=True))
        if ours.kind.startswith("tensor"):
            return not any(map(self._of_tensors, before, after))
        if ours.kind.startswith("sparse"):
            return ours.encoded == theirs.encoded
        return ours.kind.startswith("graph") or bool(before == after)

    def _of_constants(self, ours: Vertex, theirs: Vertex) -> str | None:
        """They are compared where they are used, so it does not matter whether one is shared."""
        if (ours, theirs) not in self._constants:
            assert ours.tensor and theirs.tensor
            # A literal beside a hole has had no neighbour to take its type from.
            is_literal = self._has_holes and ours.node is not None
            wanted = _as_type_of(theirs.tensor, ours.tensor) if is_literal else ours.tensor
            self._constants[ours, theirs] = self._of_tensors(wanted, theirs.tensor)
        return self._constants[ours, theirs]

    def _of_tensors(self, ours: Tensor, theirs: Tensor) -> str | None:
        if (ours.element, ours.dims) != (theirs.element, theirs.dims):
            return f"is {theirs.type}, not {ours.type}"
        text = elements.difference(ours, theirs, self._tolerance)
        if text and element_count(ours.dims) <= _MOST_SHOWN_ELEMENTS:
            before, after = array_of(ours), array_of(theirs)
            if before is not None and after is not None:
                return f"is {_listed(after)}, not {_listed(before)}"
        return text and f"has other values: {text}"


def _is_hole(vertex: Vertex) -> bool:
    return vertex.kind == UNDEFINED and vertex.names[0].startswith(HOLE)


def _as_type_of(other: Tensor, literal: Tensor) -> Tensor:
    """Only if it loses no more than a float's rounding."""
    array, element = array_of(literal), BY_NUMBER.get(other.element)
    if (
        array is None
        or not (element and element.bits)
        or literal.element not in (FLOAT, DOUBLE, INT64)
    ):
        return literal
    with numpy.errstate(all="ignore"):
        converted = array.astype(dtype_of(other.element))
    return (
        tensor_of(converted) if element.kind == "float" or (converted == array).all() else literal
    )


def _listed(array: Array) -> str:
    return f"[{', '.join(map(str, array.flat))}]" if array.ndim else str(array)


def _miscount(expected: Graph, actual: Graph) -> str | None:
    for noun, ours, theirs in (
        ("input", expected.inputs, actual.inputs),
        ("output", expected.outputs, actual.outputs),
    ):
        if len(ours) != len(theirs):
            graph = f"the graph {quoted(actual.name)}" if actual.name else "the graph"
            return f"{graph} has {counted(len(theirs), noun)}, not {len(ours)}"
    return None


def _given_outputs(node: Node) -> list[int]:
    return [index for index, name in enumerate(node.outputs) if name]


def _numbered(type: Type, symbols: dict[Hashable, str]) -> Type:
    """With each symbolic size named by its turn. An unknown size is a symbol that is used once."""
    if type.inner:
        return type._replace(inner=_numbered(type.inner, symbols))
    if type.kind == "opaque" or not type.shape:
        return type
    shape = [
        dim if isinstance(dim, int) else symbols.setdefault(dim or object(), str(len(symbols)))
        for dim in type.shape
    ]
    return type._replace(shape=tuple(shape))


def _name(value: Value | None) -> str:
    return (
        "nothing"
        if not value
        else "`_`"
        if _is_hole(value[0])
        else quoted(value[0].names[value[1]])
    )


def _shown(reason: str, ours: Vertex | None, theirs: Vertex | None) -> list[str]:
    lines = [reason]
    for title, vertex in (("expected:", ours), ("actual:", theirs)):
        for index, line in enumerate(_text(vertex) if vertex else ()):
            lines.append(f"  {'' if index else title:<10}{line}")
    return lines


def _text(vertex: Vertex) -> Sequence[str]:
    if vertex.node:
        inputs = ["_" if name.startswith(HOLE) else name for name in vertex.node.inputs]
        lines = outline.node_lines(Node(vertex.node.op, inputs, vertex.node.outputs))
        return lines if len(lines) <= _MOST_SHOWN_LINES else [*lines[:_MOST_SHOWN_LINES], "..."]
    type = f"{vertex.declared.type} " if vertex.declared else ""
    role = f"{vertex.kind} " if vertex.kind in (INPUT, OUTPUT) else ""
    return [f"{role}{type}{spell_name(vertex.names[0])}"]


def _shape_of(vertex: Vertex) -> Shape:
    if vertex.declared:
        return vertex.declared.type.shape or ()
    return vertex.tensor.dims if vertex.tensor else ()
