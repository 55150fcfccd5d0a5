"""The `test` blocks of a file, as tensors to feed and to expect."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING

from onnxc.checker.scope import Named
from onnxc.diagnostics import Problem, quoted
from onnxc.diagnostics.spelling import misspelt
from onnxc.ir.types import POISONED
from onnxc.lower.state.bindings import Const
from onnxc.lower.state.context import Abandoned
from onnxc.lower.state.options import TestCase
from onnxc.lower.state.scope import Scope
from onnxc.lower.toplevel import test_matrices, test_values
from onnxc.syntax import ast
from onnxc.tensors import values
from onnxc.tensors.random import Distribution

if TYPE_CHECKING:
    from onnxc.lower.state.options import TestValue

_TOLERANCES = ("atol", "rtol")
_EXPECTATIONS = ("reference", "error")


def lower(scope: Scope, test: ast.Test, main: tuple[Scope, Named] | None) -> TestCase:
    unit, combination = scope.unit, scope.unit.compilation.options.combination
    case = TestCase(test.title.value, test.title, {}, {}, {}, {}, _expectation(scope, test))
    if main is None:
        unit.report(Problem("bad_test", test.title, "a test needs a graph in its file to run"))
        return case
    graph, outputs = main
    inputs = [
        (each.name, POISONED if graph.types.get(each.name) is POISONED else each.type)
        for each in graph.graph.inputs
    ]
    expected = () if isinstance(test.outputs, ast.Name) else test.outputs.items
    if graph.frame:
        for binding in (*test.inputs.items, *expected):
            graph.frame.mention(binding.name)
    if combination:
        scope.names.bindings |= {name: Const(n) for name, n in combination.sizes.items()}
    elif test.matrix:
        case = case._replace(axes=test_matrices.axes_of(scope, test.matrix, graph.graph))
        # Only the names can be checked, since the types depend on the combination.
        inputs, outputs = ([(name, POISONED) for name, _ in each] for each in (inputs, outputs))
    _bind(scope, test.inputs.items, inputs, "input", case.inputs, case.expects != "error")
    _bind(scope, expected, outputs, "output", case.expected, must_fit=False)
    case.places.update({each.name.value: each for each in (*test.inputs.items, *expected)})
    for option in ast.items_of(test.options):
        try:
            bits = values.float_bits(_value(option, _TOLERANCES, "tolerance"), "double")
            case.tolerances[option.name.value] = struct.unpack("<d", bits)[0]
        except Problem as problem:
            unit.report(problem)
    return case


def _expectation(scope: Scope, test: ast.Test) -> str:
    outputs = test.outputs
    if not isinstance(outputs, ast.Name):
        if not outputs.items:
            help = "name an output and its value, or write `=> reference`"
            scope.unit.report(Problem("bad_test", outputs, "this test expects nothing", help=help))
        return "values"
    if outputs.value not in _EXPECTATIONS:
        message = "a test expects outputs in brackets, `reference` or `error`"
        scope.unit.report(misspelt("bad_test", outputs, message, outputs.value, _EXPECTATIONS))
    return outputs.value


def _value(binding: ast.Attribute, known: Sequence[str], role: str) -> ast.Value:
    name = binding.name
    if name.value not in known:
        raise misspelt(
            "bad_test", name, f"there is no {role} {quoted(name.value)}", name.value, known
        )
    if binding.value is None:
        raise Problem("bad_test", binding, f"{quoted(name.value)} needs a value")
    return binding.value


def _bind(
    scope: Scope,
    bindings: Sequence[ast.Attribute],
    named: Named,
    role: str,
    into: dict[str, TestValue],
    must_fit: bool,
) -> None:
    types = dict(named)
    for binding in bindings:
        name = binding.name.value
        try:
            value = _value(binding, list(types), role)
            if name in into:
                raise Problem("duplicate", binding, f"{quoted(name)} is given twice")
            if types[name] is not POISONED:
                into[name] = test_values.lower(scope, value, types[name], name, must_fit)
            if role == "output" and isinstance(into.get(name), Distribution):
                raise Problem("bad_test", value, "an expected output cannot be random")
        except Problem as problem:
            scope.unit.report(problem)
        except Abandoned:
            continue
