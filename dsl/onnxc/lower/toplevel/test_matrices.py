"""What a test ranges over: consts, symbolic sizes and the opset."""

from __future__ import annotations

from math import prod

from onnxc.diagnostics import Problem, quoted
from onnxc.diagnostics.spelling import misspelt
from onnxc.ir.graph import Graph
from onnxc.lower.consteval import arithmetic, evaluation
from onnxc.lower.state.context import Abandoned
from onnxc.lower.state.options import Axis
from onnxc.lower.state.scope import Scope
from onnxc.support import limits
from onnxc.syntax import ast

_LEAST = {"size": 0, "opset": 1}


def axes_of(scope: Scope, matrix: ast.Items[ast.Axis], graph: Graph) -> list[Axis]:
    roles = {"opset": "opset", **dict.fromkeys(sorted(graph.input_symbols()), "size")}
    roles |= dict.fromkeys(scope.unit.module.consts.items, "const")
    axes: dict[str, Axis] = {}
    for each in matrix.items:
        try:
            if each.name.value in axes:
                raise Problem("duplicate", each.name, f"{quoted(each.name.value)} is given twice")
            axes[each.name.value] = _axis(scope, each, roles)
        except Problem as problem:
            scope.unit.report(problem)
        except Abandoned:
            continue
    if prod(len(each.values) for each in axes.values()) > limits.TEST_CASES:
        message = f"this test has more than {limits.TEST_CASES:,} cases"
        scope.unit.fail(Problem("limit", matrix, message))
    return list(axes.values())


def _axis(scope: Scope, axis: ast.Axis, roles: dict[str, str]) -> Axis:
    name = axis.name.value
    if name not in roles:
        message = f"{quoted(name)} is neither a const, a symbolic size of an input, nor `opset`"
        raise misspelt("bad_test", axis.name, message, name, roles)
    if roles[name] == "const":
        scope.mention(axis.name)
    values = evaluation.evaluate(scope, axis.values)
    if not isinstance(values, list):
        raise Problem("bad_test", axis.values, f"{arithmetic.shown(values)} is not a list")
    if not values:
        raise Problem("bad_test", axis.values, "this is empty, so nothing would be tested")
    least = _LEAST.get(roles[name])
    for value in values:
        if least is not None and (type(value) is not int or value < least):
            raise Problem("bad_test", axis.values, f"{arithmetic.shown(value)} is no {roles[name]}")
    return Axis(name, roles[name], values)
