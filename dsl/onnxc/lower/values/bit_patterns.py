"""Whole numbers in a float tensor of 16 bits or fewer, where onnx.parser reads them as bits."""

from __future__ import annotations

import re
from collections.abc import Sequence

from onnxc.diagnostics import Fix, Problem, Upgrade, shorten
from onnxc.lower.state.scope import Scope
from onnxc.source import Source
from onnxc.syntax import ast
from onnxc.tensors import floats, literals, storage
from onnxc.tensors.elements import Element

_MOST_SHOWN = 64
_PRINTERS_HEADER = r"<\n   ir_version: \d+,\n   opset_import: \["


def read(
    scope: Scope, element: Element, data: literals.Literal, expected: int
) -> literals.Contents:
    contents, codes = literals.read_bit_patterns(element, data, expected, scope.unit.report)
    if any(codes) and scope.unit.session.gives_warnings:  # zeros are zeros either way
        source, has_opsets = scope.unit.source, _states_opsets(scope.unit.module.file)
        if has_opsets and (
            not literals.look_like_values(element, codes) or _is_printed(source, data)
        ):
            scope.unit.report(_notice(element, data, codes))
        elif contents.length == expected:
            scope.unit.report(_mistake(source, element, data, codes, expected))
    return contents


def _states_opsets(file: ast.File) -> bool:
    headers = (each for each in file.items if isinstance(each, ast.Header))
    return any(field.name.value == "opset_import" for each in headers for field in each.items)


def _is_printed(source: Source, data: literals.Literal) -> bool:
    """By onnx.printer, whose layout nobody types. A tiny epsilon is a real weight there."""
    return bool(re.match(_PRINTERS_HEADER, source.text)) and " " not in source.excerpt(data)


def _notice(element: Element, data: literals.Literal, codes: Sequence[int]) -> Problem:
    message = "whole numbers in a float tensor of 16 bits or fewer are read as bit patterns"
    values = shorten(_values(element, codes[:_MOST_SHOWN]))
    help = f"as a {element.name}, this is {values}; write a point where values are meant"
    return Problem("bit_patterns", data, message, help=help, severity="warning")


def _mistake(
    source: Source, element: Element, data: literals.Literal, codes: Sequence[int], expected: int
) -> Problem:
    typed = ", ".join(f"{code}.0" for code in codes[:_MOST_SHOWN])
    is_packed = len(codes) != expected
    meant = (
        storage.unpack(element, bytes(n & 0xFF for n in codes), expected) if is_packed else codes
    )
    return Problem(
        "bit_patterns",
        data,
        f"these integers would be read as the bit patterns of {element.name}, not as values",
        help=f"for values, write a point: {shorten(typed)}; for bits, allow `bit_patterns`",
        fix=Fix(data, f"{{{typed}}}") if len(codes) <= _MOST_SHOWN else None,
        upgrade=Upgrade(source, data, f"{{{_values(element, meant)}}}"),
    )


def _values(element: Element, codes: Sequence[int]) -> str:
    assert element.format is not None
    mask = (1 << element.bits) - 1
    return ", ".join(floats.spelling_of(element.format, code & mask) for code in codes)


def upgraded(
    source: Source, element: Element, data: literals.Literal, expected: int
) -> Upgrade | None:
    """For whole numbers that are values now, and are too large as such."""
    try:
        codes = literals.read_bit_patterns(element, data, expected, lambda _: None)[1]
    except Problem:
        return None
    return Upgrade(source, data, f"{{{_values(element, codes)}}}")
