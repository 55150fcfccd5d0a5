"""Einsum, whose operands broadcast along each letter in onnxruntime, as they do in NumPy."""

from __future__ import annotations

from onnxc.ir.size_cases import broadcast_size
from onnxc.ir.types import Dim, Type, differ
from onnxc.operators import upstream
from onnxc.operators.operation import Use

# A letter, or an axis under the ellipsis, counted from its end.
_Label = str | int


def _labels(term: str, rank: int) -> list[_Label]:
    before, dots, after = term.partition("...")
    hidden = range(len(before) + len(after) - rank, 0) if dots else ()
    return [*before, *hidden, *after]


def einsum(use: Use) -> list[Type]:
    (result,) = upstream.infer(use)
    given, arrow, wanted = use.attribute("equation").replace(" ", "").partition("->")
    terms = given.split(",")
    if result.shape is None or len(terms) != len(use.inputs):
        return [result]
    dims: dict[_Label, Dim] = {}
    for term, operand in zip(terms, use.inputs, strict=True):
        if operand.shape is None:
            return use.result(None)
        for label, dim in zip(_labels(term, len(operand.shape)), operand.shape, strict=False):
            known = dims.get(label, 1)
            is_clash = differ(known, dim) and 1 not in (known, dim)
            dims[label] = None if is_clash else dim if known == 1 else broadcast_size(known, dim)
    if not arrow:
        wanted = "..." + "".join(
            sorted(each for each in set(given) - {".", ","} if given.count(each) == 1)
        )
    return use.result(tuple(map(dims.get, _labels(wanted, len(result.shape)))))
