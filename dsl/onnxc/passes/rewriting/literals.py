"""The constants of a pattern and of a model, through casts and the arithmetic of a few numbers."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

import numpy

from onnxc.analysis.arrays import Array, array_of, attribute_of, tensor_of
from onnxc.analysis.constants import constant_of
from onnxc.ir.graph import Attribute, Node, Op
from onnxc.ir.tensors import Tensor
from onnxc.passes.rewriting.index import Index
from onnxc.tensors.dtypes import dtype_of
from onnxc.tensors.elements import BY_NUMBER, STRING

CASTS = ("Cast", "CastLike")
_ARITHMETIC: dict[str, Callable[..., Array]] = {
    "Add": numpy.add,
    "Sub": numpy.subtract,
    "Mul": numpy.multiply,
    "Div": numpy.divide,
    "Neg": numpy.negative,
    "Sqrt": numpy.sqrt,
}
_MOST_CAST = 256
_DEEPEST = 8


def literal_array(attribute: Attribute) -> Array | None:
    tensor = constant_of(Node(Op("Constant", [attribute]), [], []))
    return None if tensor is None else array_of(tensor)


def literal_of(node: Node, literals: Mapping[str, Attribute], cast: set[str]) -> Attribute | None:
    """Of a pattern's node, as a Constant's attribute. `cast` has those that follow a type."""
    operator = node.op.standard_name
    if operator == "Constant":
        return node.op.attributes[0]
    if operator in CASTS and node.inputs[0] in literals:
        cast.add(node.first_output)
        return literals[node.inputs[0]]
    if operator not in _ARITHMETIC or not all(name in literals for name in node.inputs):
        return None
    operands = []
    for name in node.inputs:
        array = literal_array(literals[name])
        if array is None or array.ndim or not (array.dtype.kind == "f" or name in cast):
            return None
        operands.append(array.astype(numpy.float64))
    return attribute_of("value", tensor_of(numpy.asarray(_ARITHMETIC[operator](*operands))))


def constant_in(index: Index, name: str, depth: int = _DEEPEST) -> Tensor | None:
    """A cast is how a function's literal gets its type."""
    if (tensor := index.constants.get(name)) is not None:
        return tensor
    if (type := index.type(name)).integers and len(type.integers) == 1 and type.shape in ((), (1,)):
        return tensor_of(numpy.array(type.integers, dtype_of(type.element)).reshape(type.shape))
    node = index.maker(name)
    operator = node.op.standard_name if node and depth else ""
    if node and operator in CASTS:
        return _cast(constant_in(index, node.inputs[0], depth - 1), index.type(name).element)
    if node is None or operator not in _ARITHMETIC:
        return None
    operands = []
    for each in node.inputs:
        tensor = constant_in(index, each, depth - 1)
        array = None if tensor is None or math.prod(tensor.dims) != 1 else array_of(tensor)
        if array is None or array.dtype.kind != "f":
            return None
        operands.append(array)
    return tensor_of(numpy.asarray(_ARITHMETIC[operator](*operands)))


def _cast(source: Tensor | None, element: int) -> Tensor | None:
    if source is None or source.element == STRING or math.prod(source.dims) > _MOST_CAST:
        return None
    array = array_of(source)
    if array is None or not element:
        return source
    converted = array.astype(dtype_of(element)) if element != STRING else None
    is_kept = converted is not None and (BY_NUMBER[element].format or (converted == array).all())
    return tensor_of(converted) if converted is not None and is_kept else None
