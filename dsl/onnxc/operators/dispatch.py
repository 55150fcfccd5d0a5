"""A function for each operator, whose module is imported only when that operator is met."""

from __future__ import annotations

from importlib import import_module
from typing import TypeVar

F = TypeVar("F")


class ByOperator(dict[str, F | None]):
    """`modules` has, for each module of a package, the operators of each of its functions."""

    def __init__(self, package: str, modules: dict[str, dict[str, str]]) -> None:
        self._package = package
        self.places = {
            operator: (module, function)
            for module, functions in modules.items()
            for function, operators in functions.items()
            for operator in operators.split()
        }

    def __missing__(self, operator: str) -> F | None:
        found: F | None = None
        if place := self.places.get(operator):
            found = getattr(import_module(f"{self._package}.{place[0]}"), place[1])
        self[operator] = found
        return found
