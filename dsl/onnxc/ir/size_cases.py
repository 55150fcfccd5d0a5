"""What ONNX does where a size is 0 or 1, worked out by trying the few values that make it so."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import lru_cache

from onnxc.ir import sizes
from onnxc.ir.sizes import Dim, Size, least, substitute, symbols_of

_MOST_SYMBOLS = 3
_THRESHOLDS = (1, 2, 4, 8)
_HIGHEST_FLOOR = 32


@lru_cache(maxsize=4096)
def cases_up_to(dim: Dim, limit: int) -> list[dict[str, int]] | None:
    """Values of symbols, of which one holds whenever `dim <= limit`; None if there are too many."""
    if least(dim) > limit:
        return []
    symbols = sorted(symbols_of(dim))
    if len(symbols) <= _MOST_SYMBOLS:
        for threshold in _THRESHOLDS:
            if (
                least(substitute(dim, {each: sizes.add(each, threshold) for each in symbols}))
                > limit
            ):
                return [{each: value} for each in symbols for value in range(threshold)]
    return None


@lru_cache(maxsize=4096)
def _is_one_only_with(dim: Dim, other: Dim) -> bool:
    """Whether `other` is 1 whenever `dim` is."""
    if dim is None or other is None:
        return False
    if dim == other or other == 1 or math.gcd(*sizes.coefficients(dim)) != 1:
        return True
    cases = cases_up_to(dim, 1)
    return cases is not None and all(
        _is_one_only_with(substitute(dim, case), substitute(other, case)) for case in cases
    )


@lru_cache(maxsize=4096)
def broadcast_size(first: Dim, second: Dim) -> Dim:
    """The size that two broadcast to, given that they are equal or that one of them is 1."""
    if first is None or second is None:
        known = second if first is None else first
        return known if least(known) > 1 or known == 0 else None
    for dim, other in sorted(
        [(first, second), (second, first)], key=lambda pair: _plainness(pair[0])
    ):
        if _is_one_only_with(dim, other):
            return dim
    parts = list(dict.fromkeys(_broadcast_parts(first) + _broadcast_parts(second)))
    # The largest, except that 0 against 1 gives 0.
    largest = sizes.maximum(*parts)
    is_never_empty = all(least(each) > 0 for each in parts)
    return largest if is_never_empty else sizes.minimum(sizes.product_of(parts), largest)


def _plainness(dim: Dim) -> tuple[bool, bool, int, str]:
    return isinstance(dim, str), isinstance(dim, Size), len(str(dim)), str(dim)


def _broadcast_parts(dim: Dim) -> tuple[Dim, ...]:
    """Undoes `broadcast_size`, so that meeting one of the same sizes again changes nothing."""
    pair = sizes.arguments_of("min", dim)
    if len(pair) == 2:
        for largest, product in (pair, pair[::-1]):
            parts = sizes.arguments_of("max", largest)
            if sizes.product_of(parts) == product:
                return parts
    return (dim,)


class Floors:
    """What a shape says of its symbols: where `2 * N - 1` is a size, N is at least 1.

    `lower` restates a size in symbols that count from there, so that the arithmetic, which knows
    only that no symbol is negative, can use this. `restore` turns a result back.
    """

    def __init__(self, shape: Iterable[Dim]) -> None:
        self._floors: dict[str, int] = {}
        for dim in shape:
            if isinstance(dim, Size) and (floor := _floor_of(dim)):
                (symbol,) = symbols_of(dim)
                self._floors[symbol] = max(floor, self._floors.get(symbol, 0))

    def lower(self, dims: Iterable[Dim]) -> tuple[Dim, ...]:
        return self._shifted(dims, 1)

    def restore(self, dims: Iterable[Dim]) -> tuple[Dim, ...]:
        return self._shifted(dims, -1)

    def _shifted(self, dims: Iterable[Dim], sign: int) -> tuple[Dim, ...]:
        if not self._floors:
            return tuple(dims)
        values = {each: sizes.add(each, sign * floor) for each, floor in self._floors.items()}
        return tuple(substitute(dim, values) for dim in dims)


@lru_cache(maxsize=4096)
def _floor_of(dim: Size) -> int:
    if len(symbols_of(dim)) != 1 or least(dim) >= 0:
        return 0
    (symbol,) = symbols_of(dim)
    values = range(_HIGHEST_FLOOR)
    return next((each for each in values if sizes.most(substitute(dim, {symbol: each})) >= 0), 0)
