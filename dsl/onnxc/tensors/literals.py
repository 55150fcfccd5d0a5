"""Reads the elements of a tensor literal into the fields of a TensorProto."""

from __future__ import annotations

import re
from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import cast

from onnxc.diagnostics import Fix, Problem, counted, quoted, shorten
from onnxc.support.records import NamedTuple
from onnxc.syntax import ast
from onnxc.syntax.parsing import fast_numbers
from onnxc.tensors import fast_floats, floats, rounding, storage
from onnxc.tensors.elements import Element
from onnxc.wire.encode import TENSOR, Piece, utf8, varint

Literal = ast.Numbers | ast.Elements
Report = Callable[[Problem], object]

# Up to here integers go in the field that onnx.parser uses; past it, `raw_data` is much faster.
_MOST_VARINTS = 4096
_FIELD_BOUNDS = {
    "int32_data": (-(1 << 31), (1 << 31) - 1),
    "int64_data": (-(1 << 63), (1 << 63) - 1),
    "uint64_data": (0, (1 << 64) - 1),
}
_TRUTH = {"true": 1, "false": 0}
_LONGEST_INTEGER = 100


class Contents(NamedTuple):
    """`raw` is the same elements as `raw_data` holds them, if they are well-formed numbers."""

    length: int
    fields: list[Piece]
    raw: list[bytes] | None


def read(element: Element, literal: Literal, expected: int, report: Report) -> Contents:
    """Raises what cannot be stored at all, and reports what onnx.parser would let through."""
    if element.kind == "string":
        strings = [TENSOR.block("string_data", utf8(_string(item))) for item in _items(literal)]
        return Contents(len(strings), [b"".join(strings)], None)
    if element.format is None:
        return _integer_contents(element, _integers(element, literal), literal, expected, report)
    if element.bits >= 32:
        raw = wide_floats(element, literal, report)
        length = sum(map(len, raw)) * 8 // element.bits
        return Contents(length, TENSOR.pieces(element.field, [*raw]) if length else [], raw)
    return from_codes(element, _small_floats(element, literal, report))


def from_codes(element: Element, codes: Sequence[int]) -> Contents:
    """For integers that are in range, or the bit patterns of floats."""
    raw = storage.pack(element, codes)
    if len(codes) > _MOST_VARINTS:
        return Contents(len(codes), TENSOR.pieces("raw_data", [raw]), [raw])
    if element.format and element.bits >= 32:
        return Contents(len(codes), TENSOR.pieces(element.field, [raw]), [raw])
    return Contents(len(codes), _varints(element, raw if element.per_byte > 1 else codes), [raw])


def _varints(element: Element, entries: Sequence[int]) -> list[Piece]:
    return [TENSOR.block(element.field, b"".join(map(varint, entries)))] if entries else []


def _items(literal: Literal) -> Iterable[ast.Number | ast.String]:
    if isinstance(literal, ast.Numbers):
        return fast_numbers.items(literal)
    # Lowering has put the value of each expression in its place.
    return cast("Sequence[ast.Number | ast.String]", literal.items)


def _string(item: ast.Number | ast.String) -> str:
    if isinstance(item, ast.String):
        return item.value
    fix = Fix(item, f'"{item.text}"')
    message = f"expected a string, found {quoted(item.text)}"
    raise Problem("bad_literal", item, message, help="put it in double quotes", fix=fix)


# ---- Floats


def float_code(element: Element, number: ast.Number | ast.String) -> int:
    assert element.format is not None
    try:
        return floats.code_of(element.format, number.text)
    except ValueError:
        message = f"expected a number for {element.name}, found {quoted(number.text)}"
        is_negated = number.text[:1] == "-" and number.text[1:].isidentifier()
        help = f"what is computed stands in brackets: ({number.text})" if is_negated else None
        raise Problem("bad_literal", number, message, help=help) from None
    except OverflowError:
        problem = rounding.lost(element, number)
        problem.severity = "error"
        raise problem from None


def float_codes(
    element: Element, numbers: Iterable[ast.Number | ast.String], report: Report
) -> list[int]:
    """Warns of the first that vanishes."""
    assert element.format is not None
    numbers, magnitude = list(numbers), element.format.sign_bit - 1
    codes = [float_code(element, each) for each in numbers]
    zeros = (each for each, code in zip(numbers, codes, strict=True) if not code & magnitude)
    if problem := rounding.first_lost(element, zeros):
        report(problem)
    return codes


def wide_floats(element: Element, literal: Literal, report: Report) -> list[bytes]:
    def one_by_one(items: Iterable[ast.Number | ast.String]) -> bytes:
        return storage.pack(element, float_codes(element, items, report))

    if isinstance(literal, ast.Elements):
        return [one_by_one(_items(literal))]
    assert element.format is not None
    return [
        fast_floats.read(element.format, chunk) or one_by_one(fast_numbers.placed(offset, chunk))
        for offset, chunk in fast_numbers.chunks(literal)
    ]


def _small_floats(element: Element, literal: Literal, report: Report) -> Sequence[int]:
    if isinstance(literal, ast.Elements):
        return float_codes(element, _items(literal), report)
    assert element.format is not None
    codes, known = array(element.array_code), dict[str, int]()
    for offset, chunk in fast_numbers.chunks(literal):
        pieces = chunk.split(",")
        try:
            for piece in set(pieces).difference(known):
                if rounding.vanishes(element, piece):
                    raise ValueError  # the slower way gives its place
                known[piece] = floats.code_of(element.format, piece.strip())
            codes.extend(map(known.__getitem__, pieces))
        except (ValueError, OverflowError):
            codes.extend(float_codes(element, fast_numbers.placed(offset, chunk), report))
        if len(known) > 1 << 18:
            known.clear()
    return codes


def has_only_integers(literal: Literal) -> bool:
    if isinstance(literal, ast.Numbers):
        return not re.compile("[.eEn]").search(literal.buffer, literal.start, literal.end)
    return not literal.fills and all(is_integer(item.text) for item in _items(literal))


def look_like_values(element: Element, codes: Sequence[int]) -> bool:
    """Real weights are seldom all subnormal, and no bit pattern is negative."""
    assert element.format is not None
    smallest_plausible = 1024 if element.bits == 16 else 1 << element.format.mantissa_bits + 1
    return any(codes) and (min(codes) < 0 or max(codes) < smallest_plausible)


def read_bit_patterns(
    element: Element, literal: Literal, expected: int, report: Report
) -> tuple[Contents, Sequence[int]]:
    """Whole numbers for a small float type, as onnx.parser reads them; and those numbers."""
    codes = _integers(element, literal)
    return _integer_contents(element, codes, literal, expected, report), codes


# ---- Integers


def is_integer(text: str) -> bool:
    return text.removeprefix("-").isdigit()


def integer(element: Element, number: ast.Number | ast.String, bounds: tuple[int, int]) -> int:
    text = number.text
    if element.kind == "bool" and text in _TRUTH:
        return _TRUTH[text]
    if not is_integer(text):
        fix = (
            Fix(number, text.partition(".")[0], True) if re.fullmatch(r"-?\d+\.0*", text) else None
        )
        message = f"expected an integer for {element.name}, found {quoted(text)}"
        raise Problem("bad_literal", number, message, help=fix and "drop the point", fix=fix)
    if len(text) > _LONGEST_INTEGER or not bounds[0] <= int(text) <= bounds[1]:
        raise out_of_range(element, number)
    return int(text)


def out_of_range(element: Element, number: ast.Number | ast.String) -> Problem:
    low, high = element.bounds
    what = f"the bit patterns of {element.name} go" if element.format else f"{element.name} goes"
    message = f"{shorten(number.text)} is out of range for {element.name}"
    return Problem("out_of_range", number, message, help=f"{what} from {low} to {high}")


def _integers(element: Element, literal: Literal) -> Sequence[int]:
    bounds = _FIELD_BOUNDS[element.field]
    if isinstance(literal, ast.Elements):
        return [integer(element, item, bounds) for item in _items(literal)]
    code = {"int32_data": "i", "int64_data": "q", "uint64_data": "Q"}[element.field]
    values = array(code)
    for offset, chunk in fast_numbers.chunks(literal):
        try:
            values += array(code, fast_floats.parse_json(chunk) or map(int, chunk.split(",")))
        except (ValueError, TypeError, OverflowError):
            items = fast_numbers.placed(offset, chunk)
            values.extend(integer(element, item, bounds) for item in items)
    return values


def _integer_contents(
    element: Element, entries: Sequence[int], literal: Literal, expected: int, report: Report
) -> Contents:
    is_packed = len(entries) != expected and len(entries) == -(-expected // element.per_byte)
    low, high = (-128, 255) if is_packed else element.bounds
    if element.format and not is_packed:
        low = -(high + 1) // 2  # onnxruntime takes a negative pattern's low bits
    if entries and not low <= min(entries) <= max(entries) <= high:
        pairs = zip(_items(literal), entries, strict=True)
        report(out_of_range(element, next(item for item, n in pairs if not low <= n <= high)))
    elif is_packed:
        message = (
            f"{counted(len(entries), 'number')} for {counted(expected, 'element')} are read as "
            f"bytes that each hold {element.per_byte} of {element.name}"
        )
        help = "write one number for each element"
        report(Problem("bit_patterns", literal, message, help=help, severity="warning"))
    elif len(entries) == expected and not (element.format and entries and min(entries) < 0):
        return from_codes(element, entries)
    return Contents(expected if is_packed else len(entries), _varints(element, entries), None)
