"""ONNX's element types. A test holds this table to the installed onnx."""

from __future__ import annotations

from onnxc.support.records import NamedTuple
from onnxc.tensors.floats import FLOAT32, FLOAT64, Format


class Element(NamedTuple):
    number: int
    name: str
    bits: int  # of each part, for a complex number
    kind: str  # "int", "uint", "bool", "float", "string" or "undefined"
    field: str = "int32_data"
    format: Format | None = None
    ir_version: int = 3
    parts: int = 1

    @property
    def bounds(self) -> tuple[int, int]:
        """The range of an integer type, or of a float type's bit patterns."""
        if self.kind == "int":
            return -(1 << self.bits - 1), (1 << self.bits - 1) - 1
        return 0, 1 if self.kind == "bool" else (1 << self.bits) - 1

    @property
    def per_byte(self) -> int:
        """How many elements share one entry of `int32_data`."""
        return 8 // self.bits if self.bits in (2, 4) else 1

    @property
    def array_code(self) -> str:
        """For the `array` and `struct` modules: one integer element, or one float's bits."""
        code = {16: "H", 32: "I", 64: "Q"}.get(self.bits, "B")
        return code.lower() if self.kind == "int" else code

    def byte_count(self, count: int) -> int:
        return (count * self.parts * self.bits + 7) // 8


def _small_float(number: int, name: str, format: Format, ir_version: int) -> Element:
    bits = format.exponent_bits + format.mantissa_bits + (format.specials != "scale")
    return Element(number, name, bits, "float", format=format, ir_version=ir_version)


_ALL = (
    Element(0, "undefined", 0, "undefined"),
    Element(1, "float", 32, "float", "float_data", FLOAT32),
    Element(2, "uint8", 8, "uint"),
    Element(3, "int8", 8, "int"),
    Element(4, "uint16", 16, "uint"),
    Element(5, "int16", 16, "int"),
    Element(6, "int32", 32, "int"),
    Element(7, "int64", 64, "int", "int64_data"),
    Element(8, "string", 0, "string", "string_data"),
    Element(9, "bool", 8, "bool"),
    _small_float(10, "float16", Format(5, 10, 15), 3),
    Element(11, "double", 64, "float", "double_data", FLOAT64),
    Element(12, "uint32", 32, "uint", "uint64_data"),
    Element(13, "uint64", 64, "uint", "uint64_data"),
    Element(14, "complex64", 32, "float", "float_data", FLOAT32, parts=2),
    Element(15, "complex128", 64, "float", "double_data", FLOAT64, parts=2),
    _small_float(16, "bfloat16", Format(8, 7, 127), 4),
    _small_float(17, "float8e4m3fn", Format(4, 3, 7, "fn"), 9),
    _small_float(18, "float8e4m3fnuz", Format(4, 3, 8, "fnuz"), 9),
    _small_float(19, "float8e5m2", Format(5, 2, 15), 9),
    _small_float(20, "float8e5m2fnuz", Format(5, 2, 16, "fnuz"), 9),
    Element(21, "uint4", 4, "uint", ir_version=10),
    Element(22, "int4", 4, "int", ir_version=10),
    _small_float(23, "float4e2m1", Format(2, 1, 1, "none"), 11),
    _small_float(24, "float8e8m0", Format(8, 0, 127, "scale"), 12),
    Element(25, "uint2", 2, "uint", ir_version=13),
    Element(26, "int2", 2, "int", ir_version=13),
    _small_float(27, "float6e2m3", Format(2, 3, 1, "none"), 14),
    _small_float(28, "float6e3m2", Format(3, 2, 3, "none"), 14),
)

BY_NAME = {element.name: element for element in _ALL}
BY_NUMBER = {element.number: element for element in _ALL}

FLOAT, INT32, INT64, STRING, BOOL, DOUBLE = (
    BY_NAME[name].number for name in ("float", "int32", "int64", "string", "bool", "double")
)

# Attributes of standard operators whose integer is an element type's number.
ELEMENT_ATTRIBUTES = frozenset(
    (
        "to",
        "dtype",
        "output_dtype",
        "output_datatype",
        "stash_type",
        "precision",
        "softmax_precision",
    )
)


def element_name(number: int) -> str:
    return BY_NUMBER[number].name if number in BY_NUMBER else f"element type {number}"
