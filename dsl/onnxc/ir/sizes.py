"""Sizes as expressions over the inputs' symbols.

An expression is a polynomial with integer coefficients. Its factors are symbols, and the `//`, `%`,
`min` and `max` that could not be worked out. Every function takes and gives a `Dim`, and gives
None (unknown) if an argument is unknown or the result would be past the limits.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, reduce
from keyword import iskeyword
from typing import TYPE_CHECKING

from onnxc.support.records import NamedTuple

if TYPE_CHECKING:
    import ast

# A number, a symbol or a `Size`, or None for unknown.
Dim = int | str | None

_MOST_PARTS = 40
_LONGEST_TEXT = 1000
_LARGEST_NUMBER = (1 << 63) - 1
# How many factors of one expression `least` takes apart; each may double its work.
_CASE_DEPTH = 4
_SPLIT_KINDS = ("min", "max", "//")
_remembered = lru_cache(maxsize=16384)


class _Factor(NamedTuple):
    """`kind` is "symbol", "//", "%", "min" or "max"."""

    text: str
    kind: str
    arguments: tuple[Dim, ...]


_Product = tuple[_Factor, ...]
# Each product's coefficient, never 0. The constant's product is empty.
_Terms = dict[_Product, int]


class Size(str):
    """A computed size, whose text is a Python expression.

    It is never equal to a symbol with that text: an exporter that names an input's size
    "past + 1" only names it, and such models are run with other sizes too.
    """

    terms: _Terms
    parts: int

    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return type(other) is Size and str.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other


def _terms(dim: int | str) -> _Terms:
    if isinstance(dim, Size):
        return dim.terms
    if isinstance(dim, int):
        return {(): dim} if dim else {}
    is_word = dim.isascii() and dim.isidentifier() and not iskeyword(dim)
    return {(_Factor(dim if is_word else repr(dim), "symbol", (dim,)),): 1}


def _dim(terms: _Terms) -> Dim:
    """The one spelling of a polynomial."""
    terms = {product: count for product, count in terms.items() if count}
    if any(abs(count) > _LARGEST_NUMBER for count in terms.values()):
        return None
    if not any(terms):
        return terms.get((), 0)
    lone = _lone_factor(terms)
    if lone and lone.kind == "symbol":
        return lone.arguments[0]
    arguments = (each for product in terms for factor in product for each in factor.arguments)
    parts = sum(getattr(each, "parts", 1) for each in arguments)
    if parts > _MOST_PARTS or len(text := _spelled(terms)) > _LONGEST_TEXT:
        return None
    size = Size(text)
    size.terms, size.parts = terms, parts + 1
    return size


def _number(number: int) -> int | None:
    return number if abs(number) <= _LARGEST_NUMBER else None


def _lone_factor(terms: _Terms) -> _Factor | None:
    if len(terms) != 1:
        return None
    ((product, count),) = terms.items()
    return product[0] if count == 1 and len(product) == 1 else None


def _spelled(terms: _Terms) -> str:
    text = ""
    for product in sorted(terms, key=lambda each: (terms[each] < 0, -len(each), each)):
        count = terms[product]
        words = [str(abs(count))] if abs(count) != 1 or not product else []
        # Python reads `-a // 2` as `(-a) // 2`.
        is_alone = len(words) + len(product) == 1 and (count > 0 or text)
        words += [
            f"({each.text})" if each.kind in ("//", "%") and not is_alone else each.text
            for each in product
        ]
        sign = (" + " if count > 0 else " - ") if text else ("" if count > 0 else "-")
        text += sign + " * ".join(words)
    return text


def _operand(dim: int | str) -> str:
    terms = _terms(dim)
    text, lone = _spelled(terms) or "0", _lone_factor(terms)
    return text if isinstance(dim, int) or (lone and lone.kind not in ("//", "%")) else f"({text})"


def _division(kind: str, dividend: Dim, divisor: Dim) -> Dim:
    if dividend is None or divisor is None:
        return None
    text = f"{_operand(dividend)} {kind} {_operand(divisor)}"
    return _dim({(_Factor(text, kind, (dividend, divisor)),): 1})


@_remembered
def add(first: Dim, second: Dim) -> Dim:
    if isinstance(first, int) and isinstance(second, int):
        return _number(first + second)
    if first is None or second is None:
        return None
    terms = dict(_terms(first))
    for product, count in _terms(second).items():
        terms[product] = terms.get(product, 0) + count
    return _dim(terms)


def subtract(first: Dim, second: Dim) -> Dim:
    return add(first, multiply(second, -1))


@_remembered
def multiply(first: Dim, second: Dim) -> Dim:
    if isinstance(first, int) and isinstance(second, int):
        return _number(first * second)
    if first == 0 or second == 0:
        return 0
    if first is None or second is None:
        return None
    terms: _Terms = {}
    for left, left_count in _terms(first).items():
        for right, right_count in _terms(second).items():
            product = tuple(sorted(left + right))
            terms[product] = terms.get(product, 0) + left_count * right_count
    return _dim(terms)


def sum_of(dims: Iterable[Dim]) -> Dim:
    zero: Dim = 0
    return reduce(add, dims, zero)


def product_of(dims: Iterable[Dim]) -> Dim:
    one: Dim = 1
    return reduce(multiply, dims, one)


@_remembered
def floor_divide(dividend: Dim, divisor: Dim) -> Dim:
    """Holds wherever the divisor is not 0."""
    if dividend is None or divisor is None or divisor == 0:
        return None
    if isinstance(divisor, int):
        if divisor < 0:
            return floor_divide(multiply(dividend, -1), -divisor)
        if isinstance(dividend, int):
            return dividend // divisor
        return _divided_by_number(_terms(dividend), divisor)
    exact = _exact_quotient(dividend, divisor)
    if exact is not None:
        return exact
    for factor in next(iter(_terms(divisor))):
        common = _dim({(factor,): 1})
        above, below = (_exact_quotient(each, common) for each in (dividend, divisor))
        if above is not None and below is not None:
            return floor_divide(above, below)
    return _division("//", dividend, divisor)


def ceil_divide(dividend: Dim, divisor: Dim) -> Dim:
    """For a positive divisor."""
    return floor_divide(add(dividend, subtract(divisor, 1)), divisor)


def _divided_by_number(terms: _Terms, divisor: int) -> Dim:
    whole = {each: count // divisor for each, count in terms.items() if count % divisor == 0}
    rest = {each: count for each, count in terms.items() if each and each not in whole}
    whole[()], constant = divmod(terms.get((), 0), divisor)
    if not rest:
        return _dim(whole)
    common = math.gcd(divisor, *rest.values())
    rest = {each: count // common for each, count in {**rest, (): constant}.items()}
    divisor //= common
    for product, count in rest.items():
        if count == 1 and len(product) == 1 and product[0].kind == "//":
            inner, inner_divisor = product[0].arguments
            if isinstance(inner_divisor, int):  # (a // m + b) // n is (a + m * b) // (m * n)
                joined = add(inner, multiply(_dim({**rest, product: 0}), inner_divisor))
                return add(_dim(whole), floor_divide(joined, multiply(divisor, inner_divisor)))
    dividend = _dim(rest)
    low, high = least(dividend), most(dividend)
    if high - low < divisor and low // divisor == high // divisor:
        return add(_dim(whole), int(low // divisor))
    return add(_dim(whole), _division("//", dividend, divisor))


def _exact_quotient(dividend: Dim, divisor: Dim) -> Dim:
    """Long division of polynomials; None if something is left over."""
    quotient: Dim = 0
    while dividend != 0:
        if dividend is None or divisor is None or quotient is None:
            return None
        (above, count), (below, by) = _leading_term(dividend), _leading_term(divisor)
        if count % by or any(above.count(each) < below.count(each) for each in below):
            return None
        factors = list(above)
        for factor in below:
            factors.remove(factor)
        term = _dim({tuple(factors): count // by})
        quotient, dividend = add(quotient, term), subtract(dividend, multiply(term, divisor))
    return quotient


def _leading_term(dim: int | str) -> tuple[_Product, int]:
    return max(_terms(dim).items(), key=lambda term: (len(term[0]), term[0]))


@_remembered
def modulo(dividend: Dim, divisor: Dim) -> Dim:
    """With the divisor's sign, as in Python."""
    if dividend is None or divisor is None or divisor == 0:
        return None
    if not isinstance(divisor, int):
        is_multiple = _exact_quotient(dividend, divisor) is not None
        return 0 if is_multiple else _division("%", dividend, divisor)
    terms = _terms(dividend)
    rest = _dim(
        {each: count for each, count in terms.items() if count % divisor}
        | {(): terms.get((), 0) % divisor}
    )
    return rest if isinstance(rest, int) else _division("%", rest, divisor)


def minimum(*dims: Dim) -> Dim:
    return _extreme("min", dims)


def maximum(*dims: Dim) -> Dim:
    return _extreme("max", dims)


@_remembered
def _extreme(kind: str, dims: tuple[Dim, ...]) -> Dim:
    if all(isinstance(dim, int) for dim in dims):
        return min(dims) if kind == "min" else max(dims)  # type: ignore[type-var]

    def beats(first: Dim, second: Dim) -> bool:
        return least(subtract(first, second) if kind == "max" else subtract(second, first)) >= 0

    kept: list[int | str] = []
    for dim in (each for given in dims for each in arguments_of(kind, given)):
        if dim is None or len(kept) > _MOST_PARTS:
            return None
        if not any(beats(each, dim) for each in kept):
            kept = [*(each for each in kept if not beats(dim, each)), dim]
    if len(kept) == 1:
        return kept[0]
    texts = {each: _spelled(_terms(each)) or "0" for each in kept}
    kept.sort(key=lambda each: (isinstance(each, int), len(texts[each]), texts[each]))
    if kind == "min" and len(kept) == 2 and isinstance(kept[1], int):
        # A cap may make all of a max's arguments but one needless.
        parts = arguments_of("max", kept[0])
        capped = maximum(*(minimum(part, kept[1]) for part in parts)) if len(parts) > 1 else None
        if capped is not None and len(arguments_of("max", capped)) == 1:
            return capped
    text = f"{kind}({', '.join(texts[each] for each in kept)})"
    return _dim({(_Factor(text, kind, tuple(kept)),): 1})


def arguments_of(kind: str, dim: Dim) -> tuple[Dim, ...]:
    """What a size is the "min" or the "max" of, which may be itself alone."""
    lone = _lone_factor(dim.terms) if isinstance(dim, Size) else None
    return lone.arguments if lone and lone.kind == kind else (dim,)


def coefficients(dim: Dim) -> list[int]:
    return [] if dim is None else list(_terms(dim).values())


def constant_of(dim: int | str) -> int:
    return _terms(dim).get((), 0)


@_remembered
def degree(dim: Dim) -> int:
    """The most symbols that are multiplied in it."""
    if not isinstance(dim, Size):
        return int(isinstance(dim, str))
    return max(sum(max(map(degree, each.arguments)) for each in product) for product in dim.terms)


def least(dim: Dim) -> float:
    """A bound that the value is never below, given that no symbol is negative."""
    return dim if isinstance(dim, int) else _least(dim, _CASE_DEPTH)


def most(dim: Dim) -> float:
    return dim if isinstance(dim, int) else -least(multiply(dim, -1))


@_remembered
def _least(dim: Dim, depth: int) -> float:
    if not isinstance(dim, Size):
        return -math.inf if dim is None else dim if isinstance(dim, int) else 0
    bound = sum(_least_of_term(*term) for term in dim.terms.items())
    factors = [each[0] for each in dim.terms if len(each) == 1 and each[0].kind in _SPLIT_KINDS]
    if not depth or not factors or len(dim.terms) == 1:
        return bound

    def loses_precision(factor: _Factor) -> bool:
        """Splitting is exact where the sum is the least of its cases, so those go first."""
        return factor.kind != ("min" if dim.terms[factor,] > 0 else "max")

    first = min(factors, key=lambda each: (each.kind == "//", loses_precision(each), each))
    return max(bound, _least_by_cases(dim.terms, first, depth - 1))


def _least_by_cases(terms: _Terms, factor: _Factor, depth: int) -> float:
    """Lets a factor's arguments cancel against the other terms, as in `N - min(N, 4)`."""
    count, rest = terms[factor,], _dim({**terms, (factor,): 0})
    if factor.kind != "//":
        cases = [_least(add(rest, multiply(each, count)), depth) for each in factor.arguments]
        return max(cases) if (factor.kind == "max") == (count > 0) else min(cases)
    dividend, divisor = factor.arguments
    if not isinstance(divisor, int):
        return -math.inf
    rounded = subtract(dividend, divisor - 1) if count > 0 else dividend
    scaled = _least(add(multiply(rest, divisor), multiply(rounded, count)), depth)
    return scaled if math.isinf(scaled) else -(-scaled // divisor)


def _least_of_term(product: _Product, count: int) -> float:
    ends: list[float] = [count]
    for factor in product:
        ends = [a * b if a and b else 0 for a in ends for b in _range_of(factor)]
        ends = [_loosened(min(ends)), -_loosened(-max(ends))]
    return min(ends)


def _loosened(low: float) -> float:
    """Keeps a lower bound small enough to meet a float's infinity."""
    return -math.inf if low < -_LARGEST_NUMBER else min(low, _LARGEST_NUMBER)


@_remembered
def _range_of(factor: _Factor) -> tuple[float, float]:
    if factor.kind == "symbol":
        return 0, math.inf
    lows, highs = list(map(least, factor.arguments)), list(map(most, factor.arguments))
    if factor.kind in ("min", "max"):
        choose = min if factor.kind == "min" else max
        return choose(lows), choose(highs)
    divisor = factor.arguments[1]
    if factor.kind == "//" and isinstance(divisor, int):
        low, high = (end if math.isinf(end) else end // divisor for end in (lows[0], highs[0]))
        return low, high
    if lows[1] < 0:
        return -math.inf, math.inf
    if factor.kind == "%":
        return 0, max(highs[1] - 1, 0)
    return min(lows[0], 0), max(highs[0], 0)


_OPERATIONS: dict[str, Callable[..., Dim]] = {
    "+": add,
    "-": subtract,
    "*": multiply,
    "//": floor_divide,
    "%": modulo,
    "min": minimum,
    "max": maximum,
}


@_remembered
def symbols_of(dim: Dim) -> frozenset[str]:
    """The symbols in a size. For those in a declared expression, `parse` it first."""
    if not isinstance(dim, Size):
        return frozenset([dim] if isinstance(dim, str) else [])
    arguments = (each for product in dim.terms for factor in product for each in factor.arguments)
    return frozenset().union(*map(symbols_of, arguments))


def substitute(dim: Dim, values: Mapping[str, Dim]) -> Dim:
    """With numbers, other symbols or expressions in the place of some symbols."""
    if not isinstance(dim, Size):
        return values.get(dim, dim) if isinstance(dim, str) else dim
    if symbols_of(dim).isdisjoint(values):
        return dim

    def value_of(factor: _Factor) -> Dim:
        arguments = [substitute(each, values) for each in factor.arguments]
        return arguments[0] if factor.kind == "symbol" else _OPERATIONS[factor.kind](*arguments)

    return sum_of(product_of([count, *map(value_of, each)]) for each, count in dim.terms.items())


def when_not_empty(dim: Dim) -> Dim:
    """The same size wherever every symbol is at least 1, without the cases that only a 0 needs."""
    if not (isinstance(dim, Size) and ("max(" in dim or "min(" in dim)):
        return dim
    symbols = symbols_of(dim)
    raised = substitute(dim, {each: add(each, 1) for each in symbols})
    return substitute(raised, {each: subtract(each, 1) for each in symbols}) or dim


@_remembered
def parse(dim: Dim) -> Dim:
    """The size that a declared text spells; the text itself if it is no such expression."""
    if not isinstance(dim, str) or isinstance(dim, Size) or dim.isidentifier():
        return dim
    import ast
    import warnings

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python warns of texts such as `1if`
            tree = ast.parse(dim, mode="eval") if len(dim) <= _LONGEST_TEXT else None
        size = _evaluated(tree.body) if tree else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return dim
    return dim if size is None else size


def _evaluated(node: ast.expr) -> Dim:
    import ast

    signs = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.FloorDiv: "//", ast.Mod: "%"}
    match node:
        case ast.Name(name) | ast.Constant(str(name)):
            return name
        case ast.Constant(int(number)):
            return int(number)
        case ast.UnaryOp(ast.USub(), operand):
            return multiply(_evaluated(operand), -1)
        case ast.BinOp(left, sign, right) if type(sign) in signs:
            return _OPERATIONS[signs[type(sign)]](_evaluated(left), _evaluated(right))
        case ast.Call(ast.Name("min" | "max" as kind), [_, _, *_] as arguments, []):
            return _extreme(kind, tuple(map(_evaluated, arguments)))
    raise ValueError("no size")


class Sum:
    """A total of many sizes. Unlike a `Size`, it has no limit on its terms or its numbers."""

    def __init__(self) -> None:
        self._terms: _Terms = {}

    def add(self, dim: int | str) -> None:
        self._add_terms(_terms(dim))

    def include(self, other: Sum) -> None:
        self._add_terms(other._terms)

    def _add_terms(self, terms: _Terms) -> None:
        for product, count in terms.items():
            self._terms[product] = self._terms.get(product, 0) + count

    def at(self, values: Mapping[str, int]) -> int:
        """With these numbers for its symbols. A term that has any other counts for nothing."""
        terms = self._terms.items()
        products = ((substitute(_dim({each: 1}), values), count) for each, count in terms)
        return sum(each * count for each, count in products if isinstance(each, int))

    def value(self, unit: int = 1) -> int | str:
        """A number, or a Python expression. Each coefficient is divided by `unit`, rounding up."""
        terms = {product: -(-count // unit) for product, count in self._terms.items() if count}
        return _spelled(terms) if any(terms) else terms.get((), 0)
