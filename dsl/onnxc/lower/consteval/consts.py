"""A file's consts. Each is worked out when it is first needed, so their order does not matter."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from onnxc.checker.functions import defined_twice
from onnxc.diagnostics import NOWHERE, Problem, quoted
from onnxc.diagnostics.spelling import misspelt
from onnxc.lower.consteval import arithmetic, evaluation
from onnxc.lower.state.bindings import Const, Static
from onnxc.lower.state.context import Abandoned
from onnxc.lower.state.scope import Scope
from onnxc.source import Source
from onnxc.syntax import ast
from onnxc.syntax.parser import parse
from onnxc.tensors.elements import BY_NAME, BY_NUMBER, Element

if TYPE_CHECKING:
    from onnxc.lower.toplevel.modules import Module

_NUMPYS_NAMES = {"float32": "float", "float64": "double"}


class Consts:
    """A define is a value, or the text that follows `-D NAME=`."""

    def __init__(self, module: Module, defines: Mapping[str, Static | Source]) -> None:
        self._module, self._defines = module, defines
        self.items: dict[str, ast.Const] = {}
        self._values: dict[str, Const | None] = {}
        self._open: list[str] = []

    def add(self, item: ast.Const) -> None:
        first = self.items.setdefault(item.name.value, item)
        if first is not item:
            self._module.unit.fail(defined_twice(item.name.value, item.name, first.name))

    def check_all(self) -> None:
        for name in self.items:
            self._work_out(name)
        for name in self._defines.keys() - self.items.keys():
            problem = misspelt(
                "undefined_name",
                NOWHERE,
                f"there is no const {quoted(name)} to set",
                name,
                self.items,
            )
            problem.fix = None
            self._module.unit.fail(problem)

    def get(self, name: str) -> Const:
        """Raises `Abandoned` for one whose mistake has been reported."""
        if name in self._open:
            path = " -> ".join([*self._open[self._open.index(name) :], name])
            raise Problem(
                "recursion", self.items[name].name, f"{quoted(name)} is defined by itself: {path}"
            )
        if (found := self._work_out(name)) is None:
            raise Abandoned
        return found

    def _work_out(self, name: str) -> Const | None:
        if name not in self._values:
            item, unit = self.items[name], self._module.unit
            self._open.append(name)
            with unit.reading(self._module, (), is_indexed=True):
                scope = Scope(unit)
                try:
                    self._values[name] = self._value(scope, item)
                except (Problem, Abandoned) as problem:
                    self._values[name] = None
                    if isinstance(problem, Problem):
                        unit.fail(problem)
                if unit.symbol_table:
                    unit.symbol_table.const(item, self._values[name])
            self._open.pop()
        return self._values[name]

    def _value(self, scope: Scope, item: ast.Const) -> Const:
        default, name = evaluation.const_of(scope, item.value), item.name.value
        if name not in self._defines:
            return default
        given, wanted = self._defines[name], default.value
        value = _parsed(scope, given, default).value if isinstance(given, Source) else given
        if isinstance(wanted, Element):
            value = _as_element(value)
        elif isinstance(wanted, float) and type(value) is int:
            value = float(value)
        is_symbol = type(wanted) is int and type(value) is str
        if not (value is None or wanted is None or is_symbol or _kind(value) == _kind(wanted)):
            message = f"{quoted(name)} is {_kind(wanted)}, but is set to {arithmetic.shown(value)}"
            raise Problem("type_mismatch", item, message)
        return Const(value)


def _as_element(value: Static) -> Static:
    """By its name, NumPy's name or its number in `TensorProto`."""
    if isinstance(value, str):
        return BY_NAME.get(_NUMPYS_NAMES.get(value, value), value)
    return BY_NUMBER.get(value, value) if type(value) is int and value else value


def _kind(value: Static) -> str:
    kinds = {bool: "true or false", list: "a list", Element: "an element type"}
    return "a string" if isinstance(value, str) else kinds.get(type(value), "a number")


def _parsed(scope: Scope, given: Source, default: Const) -> Const:
    """A string needs no quotes, which a shell would take away."""
    if given.text in ("None", "?"):
        return Const(None)
    if isinstance(default.value, str) and not given.text.startswith('"'):
        return Const(given.text)
    source = Source(f"const _ = {given.text}", given.name)
    file = parse(source)
    if file.problems or len(file.items) != 1 or not isinstance(item := file.items[0], ast.Const):
        raise Problem(
            "syntax", NOWHERE, f"{quoted(given.text)} is not a value", source=Source("", given.name)
        )
    symbol_table, scope.unit.symbol_table = scope.unit.symbol_table, None
    try:
        return evaluation.const_of(scope, item.value)
    except Problem as problem:
        raise Problem(
            problem.code, NOWHERE, problem.message, help=problem.help, source=Source("", given.name)
        ) from None
    finally:
        scope.unit.symbol_table = symbol_table
