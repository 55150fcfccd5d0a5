"""Declared types. Each is a claim, which is held to what inference finds."""

from __future__ import annotations

from collections.abc import Callable

from onnxc.checker import places
from onnxc.checker.messages import name_errors
from onnxc.checker.scope import Scope
from onnxc.diagnostics import quoted
from onnxc.ir import sizes
from onnxc.ir.graph import Declared
from onnxc.ir.sizes import Dim
from onnxc.ir.types import POISONED, Type, merged
from onnxc.source import Placed

# Some of these are multiples of any usual stride, and some lie below any usual cap.
_TRIED = (2, 3, 4, 5, 8, 16, 60, 64, 128, 224, 512, 1024, 3360, 6720)


def declare(scope: Scope, declared: Declared) -> None:
    """Notes a type that the value will be held to when it is defined."""
    name, type = declared.name, declared.type
    if scope.unit.arguments is not None:
        type = without_symbols(type)
    earlier = scope.declared.get(name)
    agreed = type if earlier is None else merged(earlier, type)
    if agreed is None and earlier:
        written = places.declaration(declared)
        problem = name_errors.contradiction(
            name, type, earlier, written, places.declared_name(declared)
        )
        problem.message = f"{quoted(name)} is declared both as {earlier} and as {type}"
        agreed = scope.unit.report(problem) if scope.trusts_declarations else earlier
    scope.declared[name] = agreed or POISONED


def without_symbols(type: Type) -> Type:
    """A function's symbols mean nothing to its caller."""
    if type.inner:
        return type._replace(inner=without_symbols(type.inner))
    if type.kind == "opaque" or not type.shape:
        return type
    return type._replace(shape=tuple(dim if isinstance(dim, int) else None for dim in type.shape))


def believed(scope: Scope, claim: Type, inferred: Type) -> Type:
    """The part of a claim that counts in this scope."""
    if scope.trusts_declarations:
        return claim
    # Of what a custom operator gives, nothing but the declaration can tell even the rank.
    if inferred.kind == "unknown" and claim.kind == "tensor" and claim.shape:
        return claim._replace(shape=(None,) * len(claim.shape))
    return claim.without_shape()


def held(scope: Scope, name: str, type: Type, place: Callable[[], Placed]) -> Type:
    """The type of a declared value. `place` gives what computes it."""

    def both_places() -> tuple[Placed, Placed]:
        return place(), scope.text.declaration_of(name) or place()

    # A runtime ignores the types in an ONNX function, and never enters a dead branch.
    function = scope.unit.function
    is_ignored = scope.is_function and function is not None and not function.function.is_def
    claim = believed(scope, scope.declared[name], type)
    return held_to(scope, name, claim, type, both_places, is_ignored or scope.is_dead)


def held_to(
    scope: Scope,
    name: str,
    claim: Type,
    type: Type,
    where: Callable[[], tuple[Placed, Placed]],
    is_harmless: bool = False,
) -> Type:
    """`where` gives the places of the value and of the claim."""
    agreed = merged(claim, type)
    if agreed is not None:
        if scope.unit.session.gives_warnings and (
            is_narrower(claim, type) or _names_another_size(scope, claim, type)
        ):
            scope.unit.report(name_errors.narrower(name, type, claim, *where()))
        return agreed
    problem = name_errors.contradiction(name, type, claim, *where())
    problem.severity = "warning" if is_harmless else "error"
    return POISONED if scope.unit.report(problem) is POISONED else type


def is_narrower(claim: Type, inferred: Type) -> bool:
    """Whether it fixes a size that is known to follow the inputs'."""
    if claim.kind != "tensor" or claim.shape == inferred.shape:
        return False
    pairs = zip(claim.shape or (), inferred.shape or (), strict=False)
    return any(isinstance(a, int) and not (b is None or isinstance(b, int)) for a, b in pairs)


def _names_another_size(scope: Scope, claim: Type, inferred: Type) -> bool:
    """Whether it says that a size is an input's, where that holds by coincidence at most."""
    if scope.parent or scope.unit.function or claim.shape == inferred.shape:
        return False
    claimed, found = claim.shape or (), inferred.shape or ()
    if claimed and None not in claimed and sorted(map(str, claimed)) == sorted(map(str, found)):
        return list(map(str, claimed)) != list(map(str, found))  # the axes are swapped
    pairs = zip(claimed, found, strict=False)
    return claim.kind == "tensor" and any(
        symbol in scope.unit.session.open_sizes and not _may_follow(size, str(symbol))
        for symbol, size in pairs
    )


def _may_follow(size: Dim, symbol: str) -> bool:
    """A size that other symbols give may: nothing says that the two are not fed alike."""
    symbols = sizes.symbols_of(size)
    if size is None or size == symbol or (symbols and symbol not in symbols):
        return True
    trials = ({**dict.fromkeys(symbols, other or n), symbol: n} for n in _TRIED for other in (0, 2))
    return (
        len({each[symbol] for each in trials if sizes.substitute(size, each) == each[symbol]}) > 1
    )
