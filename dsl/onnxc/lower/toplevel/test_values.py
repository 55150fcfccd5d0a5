"""One value of a test, or of `--input`: a tensor, a sequence, a map, a file or a distribution."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from onnxc.diagnostics import Problem, quoted
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import UNKNOWN, Type, merged
from onnxc.lower.consteval import substitution
from onnxc.lower.state.context import Compilation
from onnxc.lower.state.options import DataFile, Options
from onnxc.lower.state.scope import Scope
from onnxc.lower.toplevel.modules import Module
from onnxc.lower.values import random_tensors, stored_tensors, tensors
from onnxc.source import Source
from onnxc.syntax import ast
from onnxc.syntax.parser import parse
from onnxc.tensors import nested, values
from onnxc.tensors.elements import BOOL, BY_NUMBER, FLOAT, INT64, STRING
from onnxc.tensors.literals import is_integer

if TYPE_CHECKING:
    from onnxc.lower.state.options import TestValue

_DATA_FILES = (".npy", ".npz", ".pb")


def lower(scope: Scope, value: values.Item, type: Type, name: str, must_fit: bool) -> TestValue:
    """An expected output that does not fit its type is the test's failure, and no mistake."""
    value = substitution.value(scope, value)
    if isinstance(value, ast.Message) and tensors.is_random(value):
        element = (type.inner or type).element
        if not element or (type.inner or type).kind != "tensor":
            raise Problem("bad_input", value, f"no data can be made up for {quoted(name)}: {type}")
        return random_tensors.distribution_of(value, BY_NUMBER[element], name)
    return _given(scope, value, type, name, must_fit)


def _given(scope: Scope, value: values.Item, type: Type, name: str, must_fit: bool) -> TestValue:
    if ast.word_of(value) == "None":
        if must_fit and type.kind != "optional":
            message = f"the input {quoted(name)} is {type}, and only an optional can be absent"
            raise Problem("bad_input", value, message)
        return None
    if file := _data_file(scope, value, type, name):
        return file
    inner = type.inner or UNKNOWN
    if type.kind == "optional":
        return _given(scope, value, inner, name, must_fit)
    if type.kind == "seq":
        return [_given(scope, each, inner, name, must_fit) for each in values.items(value)]
    if type.kind == "map":
        return _map(scope, value, type, name)
    return _tensor(scope, value, type, name, must_fit)


def _map(scope: Scope, value: values.Item, type: Type, name: str) -> dict[Any, TestValue]:
    entries: dict[Any, TestValue] = {}
    for pair in values.items(value):
        if not isinstance(pair, ast.Pair):
            example = '["a": 0.5]' if type.element == STRING else "[1: 0.5]"
            raise values.expected(f"a key and its value, as in {example}", pair)
        is_string = type.element == STRING
        key = pair.key.value if is_string else values.integer(ast.Number(*pair.key[:3]))
        if key in entries:
            raise Problem("duplicate", pair.key, f"the key {pair.key.text} is given twice")
        entries[key] = _given(scope, pair.value, type.inner or UNKNOWN, name, must_fit=False)
    return entries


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
        if isinstance(value.data, ast.Message) and tensors.is_random(value.data):
            value = value._replace(name=value.name or ast.Name(*value[:2], name, name))  # its seed
        tensor = tensors.lower_literal(scope, value, holds_values=True)
    else:
        tensor = tensors.of_nested(value, type.element or _natural_element(value))
    if must_fit and merged(type, tensor.type) is None:
        message = f"the input {quoted(name)} is {type}, but is given {tensor.type}"
        raise Problem("bad_input", value, message)
    return tensor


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
        return lower(Scope(unit), file.items[0], type, name, True), unit.findings.problems  # type: ignore[arg-type]
    except Problem as problem:
        return [], [problem.found_in(source)]
