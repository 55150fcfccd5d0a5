"""Element types as NumPy's."""

from __future__ import annotations

from typing import Any

import numpy

from onnxc.tensors.elements import BY_NAME

# The types that NumPy has itself. The others need onnx, which is slow to import.
OWN_DTYPES = {
    BY_NAME[name].number: numpy.dtype({"float": "float32"}.get(name, name))
    for name in (
        *("float", "double", "float16", "bool", "complex64", "complex128"),
        *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    )
}
OWN_ELEMENTS = {dtype: number for number, dtype in OWN_DTYPES.items()}


def dtype_of(element: int) -> numpy.dtype[Any]:
    if element in OWN_DTYPES:
        return OWN_DTYPES[element]
    from onnx import helper

    return helper.tensor_dtype_to_np_dtype(element)


def element_of(dtype: numpy.dtype[Any]) -> int:
    """0 if ONNX has none for it. Any kind of string is a string."""
    dtype = numpy.dtype(object) if dtype.kind in "OUS" else dtype.newbyteorder("=")
    if dtype in OWN_ELEMENTS:
        return OWN_ELEMENTS[dtype]
    from onnx import helper

    try:
        return int(helper.np_dtype_to_tensor_dtype(dtype))
    except (KeyError, ValueError):
        return 0
