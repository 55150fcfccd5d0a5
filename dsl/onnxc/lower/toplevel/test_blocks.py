"""The `test` blocks of a file, as tensors to feed and to expect."""

from __future__ import annotations

import struct
from collections.abc import Sequence

from onnxc.checker.scope import Named
from onnxc.diagnostics import Problem, quoted
from onnxc.diagnostics.spelling import misspelt
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import POISONED, UNKNOWN, Type, merged
from onnxc.lower.consteval import substitution
from onnxc.lower.state.bindings import Const
from onnxc.lower.state.context import Abandoned, Compilation
from onnxc.lower.state.options import DataFile, Options, TestCase, TestValue
from onnxc.lower.state.scope import Scope
from onnxc.lower.toplevel import test_matrices
from onnxc.lower.toplevel.modules import Module
from onnxc.lower.values import stored_tensors, tensors
from onnxc.source import Placed, Source
from onnxc.syntax import ast
from onnxc.syntax.parser import parse
from onnxc.tensors import nested, values
from onnxc.tensors.elements import BOOL, FLOAT, INT64, STRING
from onnxc.tensors.literals import is_integer

_TOLERANCES = ("atol", "rtol")
_EXPECTATIONS = ("reference", "error")
_DATA_FILES = (".npy", ".npz", ".pb")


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
                into[name] = lower_value(scope, value, types[name], name, must_fit)
        except Problem as problem:
            scope.unit.report(problem)
        except Abandoned:
            continue


def lower_value(
    scope: Scope, value: values.Item, type: Type, name: str, must_fit: bool
) -> TestValue:
    """An expected output that does not fit its type is the test's failure, and no mistake."""
    whole, type = type, type.inner or UNKNOWN if type.kind == "optional" else type
    value = substitution.value(scope, value)
    if file := _data_file(scope, value, whole, name):
        return file
    if type.kind != "seq":
        return _tensor(scope, value, type, name, must_fit)
    inner = type.inner or UNKNOWN
    return [
        _data_file(scope, item, inner, name) or _tensor(scope, item, inner, name, must_fit)
        for item in values.items(value)
    ]


def _data_file(scope: Scope, value: values.Item, type: Type, name: str) -> DataFile | None:
    """`{file: "x.npy"}`, or the path alone where it cannot be the value itself."""
    if isinstance(value, ast.Message):
        settings = stored_tensors.settings_of(value)
    elif isinstance(value, ast.String) and type.element != STRING:
        settings = {"file": value.value}
    else:
        return None
    if not settings["file"].lower().endswith(_DATA_FILES):
        if isinstance(value, ast.String):
            return None
        raise Problem("bad_test", value, "a test reads only .npy, .npz and .pb files")
    path = scope.unit.compilation.data_files.find(scope.unit.source, settings["file"], value)
    return DataFile(path, settings.get("tensor", name), type)


def _tensor(scope: Scope, value: values.Item, type: Type, name: str, must_fit: bool) -> Tensor:
    if isinstance(value, ast.Tensor):
        tensor = tensors.lower_literal(scope, value, holds_values=True)
    else:
        tensor = tensors.of_nested(value, type.element or _natural_element(value))
    if must_fit and merged(type, tensor.type) is None:
        raise _misfit(value, name, type, tensor.type)
    return tensor


def _misfit(place: Placed, name: str, type: Type, given: Type) -> Problem:
    return Problem("bad_input", place, f"the input {quoted(name)} is {type}, but is given {given}")


def _natural_element(value: values.Item) -> int:
    leaves = nested.flatten(value)[1]
    if any(isinstance(leaf, ast.String) for leaf in leaves):
        return STRING
    if leaves and all(leaf.text in values.TRUTH_WORDS for leaf in leaves):
        return BOOL
    return INT64 if all(is_integer(leaf.text) for leaf in leaves) else FLOAT


def lower_input(source: Source, type: Type, name: str) -> tuple[TestValue, list[Problem]]:
    """One value on its own, written as it is in a test."""
    file = parse(source, start="input_value")
    if file.problems:
        return [], list(file.problems)
    unit = Module(Compilation(file, Options(), infers=True), file._replace(items=()), "").unit
    try:
        return lower_value(Scope(unit), file.items[0], type, name, True), unit.findings.problems  # type: ignore[arg-type]
    except Problem as problem:
        return [], [problem.found_in(source)]
