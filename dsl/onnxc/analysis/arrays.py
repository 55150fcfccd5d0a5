"""The IR's tensors and attributes, to and from NumPy's and Python's values."""

from __future__ import annotations

import math
import mmap
import sys
from collections.abc import Iterator
from typing import Any

import numpy

from onnxc.codec.decode import Decoder
from onnxc.codec.encode import Encoder
from onnxc.ir.graph import Attribute, Graph, Node, Op
from onnxc.ir.origins import NodeOrigin
from onnxc.ir.tensors import Tensor
from onnxc.tensors.dtypes import OWN_DTYPES, OWN_ELEMENTS
from onnxc.tensors.elements import BY_NAME, BY_NUMBER, STRING
from onnxc.wire.encode import chunks_of, joined

Array = numpy.ndarray[Any, Any]
FLOAT16 = BY_NAME["float16"].number

# Whole elements of any width fit it.
_BLOCK = 3 << 18

# What onnxruntime hands to NumPy as it is.
NATIVE_ELEMENTS = (
    *("float", "double", "float16", "bool", "string"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)


def byte_count(element: int, shape: Any) -> int:
    known = BY_NUMBER.get(element)
    return math.prod(shape) * max(known.bits * known.parts if known else 8, 8) // 8


def array_of(tensor: Tensor) -> Array | None:
    """None for a tensor that is sparse or malformed, or whose external data was not found."""
    if tensor.is_sparse or (tensor.raw is None and tensor.element != STRING):
        return None
    if tensor.raw is not None and tensor.element in OWN_DTYPES:
        return numpy.frombuffer(joined(tensor.raw), OWN_DTYPES[tensor.element]).reshape(tensor.dims)
    from onnx import TensorProto, numpy_helper

    proto = TensorProto.FromString(joined(Encoder().tensor(tensor)))
    try:
        return None if proto.data_location else numpy_helper.to_array(proto)
    except (ValueError, TypeError, KeyError):
        return None


def blocks_of(tensor: Tensor) -> Iterator[Tensor]:
    """The raw elements as vectors of a bounded size, so that a weight is never held whole."""
    left, element = math.prod(tensor.dims), BY_NUMBER[tensor.element]
    for data in _byte_blocks(tensor):
        count = min(left, len(data) * 8 // (element.bits * element.parts))
        left -= count
        yield Tensor(tensor.element, (count,), [data])
        _release(tensor)


def _release(tensor: Tensor) -> None:
    """The pages of a mapped file count as memory until they are given back. They stay readable."""
    for file in (each.obj for each in tensor.raw or () if isinstance(each, memoryview)):
        if isinstance(file, mmap.mmap) and sys.platform != "win32":
            file.madvise(mmap.MADV_DONTNEED)


def _byte_blocks(tensor: Tensor) -> Iterator[bytes | memoryview]:
    rest = b""
    for chunk in chunks_of(tensor.raw or ()):
        view = memoryview(chunk)
        while len(view) >= (needed := _BLOCK - len(rest)):
            yield rest + view[:needed] if rest else view[:needed]
            rest, view = b"", view[needed:]
        rest += view
    if rest:
        yield rest


def tensor_of(array: Array, name: str | None = None) -> Tensor:
    if array.dtype in OWN_ELEMENTS:
        return Tensor(OWN_ELEMENTS[array.dtype], array.shape, [array.tobytes()], name=name)
    from onnx import numpy_helper

    return Decoder().tensor(numpy_helper.from_array(array).SerializeToString())._replace(name=name)


def attribute_of(name: str, value: Any) -> Attribute:
    """The kind is told from the value. An empty list is one of integers."""
    is_list = isinstance(value, (list, tuple)) and not isinstance(value, Tensor)
    items = list(value) if is_list else [value]
    kinds = {str: "string", float: "float", Tensor: "tensor", Graph: "graph"}
    kind = next((kinds[type(each)] for each in items if type(each) in kinds), "int")
    if kind in ("int", "float"):
        items = numpy.array(items, numpy.float32 if kind == "float" else numpy.int64).tolist()
    return Attribute(name, kind + "s" * is_list, tuple(items) if is_list else items[0])


def make_node(
    operator: str, inputs: Any, outputs: Any, origin: NodeOrigin = None, **attributes: Any
) -> Node:
    op = Op(operator, [attribute_of(*each) for each in sorted(attributes.items())])
    return Node(op, list(inputs), list(outputs), origin)


def widened(array: Array) -> Array:
    return array.astype(numpy.complex128 if array.dtype.kind == "c" else numpy.float64)
