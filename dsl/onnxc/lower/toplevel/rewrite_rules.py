"""A file's rewrite rules. Each body is lowered as a def that nothing calls."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from onnxc.checker.callees import define
from onnxc.checker.model import in_order
from onnxc.checker.opsets import Opsets
from onnxc.checker.rewrite_rules import Rule, unmatchable
from onnxc.diagnostics import Problem
from onnxc.ir.graph import Attribute, Header
from onnxc.ir.types import ANY_AXES
from onnxc.lower.state import headers
from onnxc.lower.state.bindings import Const
from onnxc.lower.state.context import Compilation
from onnxc.lower.state.options import Options
from onnxc.lower.state.scope import Scope
from onnxc.lower.toplevel import misreadings
from onnxc.lower.toplevel.functions import Function
from onnxc.lower.toplevel.modules import LOCAL_DOMAIN, Module
from onnxc.lower.values import attribute_values, signatures
from onnxc.operators.signature import Parameter
from onnxc.support.records import NamedTuple
from onnxc.syntax import ast


class RuleFile(NamedTuple):
    """`states_opset` says whether the file's header names the default domain's."""

    rules: list[Rule]
    problems: list[Problem]
    opsets: Opsets
    states_opset: bool


def lower_file(file: ast.File, options: Options, opsets: Mapping[str, int] = {}) -> RuleFile:
    """At these opsets, and at the file's own for other domains. Never raises on bad input."""
    compilation = Compilation(file, options, infers=True)
    module = compilation.main = Module(compilation, file, LOCAL_DOMAIN)
    module.collect_definitions()
    stated = headers.opsets(module.header, file).stated
    chosen = Opsets(Header(opsets={**stated, **opsets}), file.source, is_listed=False)
    module.unit.opsets = compilation.opsets = chosen
    module.load_imports()
    rules = lower_all(module)
    for problem in misreadings.find(file):
        module.unit.report(problem)
    problems = in_order(
        [*file.problems, *module.unit.findings.problems, *compilation.problems], file.source
    )
    return RuleFile(rules, problems, chosen, "" in stated)


def lower_all(module: Module) -> list[Rule]:
    """The rules have no part in the model, so they leave no trace in the compilation."""
    compilation = module.compilation
    has_expanded = compilation.totals.has_expanded
    rules = [_lower(module, item) for item in module.items if isinstance(item, ast.Rule)]
    compilation.totals.has_expanded = has_expanded
    return rules


def _lower(module: Module, syntax: ast.Rule) -> Rule:
    compilation = module.compilation
    if module.unit.symbol_table:
        module.unit.symbol_table.definition(syntax.pattern)
    written, syntax = syntax.pattern, syntax._replace(pattern=_with_open_ranks(syntax.pattern))
    pattern, pattern_error = _body(module, syntax.pattern, {})
    count = len(compilation.problems)
    replacement, error = _body(
        module,
        syntax.pattern._replace(body=syntax.replacement),
        pattern.attribute_kinds,
        is_replacement=True,
    )
    # The signature has had its say, and a replacement need not use all that was matched.
    said = {(each.code, each.place.start) for each in compilation.problems[:count]}
    compilation.problems[count:] = [
        each
        for each in compilation.problems[count:]
        if each.place.start >= syntax.replacement.start
        or each.source is not module.source
        or (each.code != "unused" and (each.code, each.place.start) not in said)
    ]
    rule = Rule(syntax, pattern, replacement, (), (), pattern_error or error, not pattern_error)
    if pattern_error or pattern.signature is None or module.file.problems:
        return rule
    declared = ast.declarations_of(syntax.pattern.outputs)
    outputs = [signatures.parameter(Scope(module.unit), each, {}) for each in declared]
    pairs = zip(pattern.signature.inputs, ast.declarations_of(written.inputs), strict=False)
    inputs = [_with_last_axes(module, parameter, each) for parameter, each in pairs]
    waiting = (replacement.deferred or {}).items()
    computed = {name: partial(_computed, module, *each) for name, each in waiting}
    rule = rule._replace(inputs=inputs, outputs=outputs, computed=computed)
    for problem in unmatchable(rule):
        module.unit.fail(problem)
        rule = rule._replace(obstacle=problem, fails_at_match=False)
    return rule


def _computed(
    module: Module,
    attribute: ast.Attribute,
    kind: str,
    attributes: Mapping[str, Attribute],
    sizes: Mapping[str, int],
) -> Attribute:
    scope = Scope(module.unit)
    scope.names.attributes = attributes
    scope.names.bindings |= {name: Const(size) for name, size in sizes.items()}
    return attribute_values.lower(scope, attribute, kind)


def _last_axes(declaration: object) -> ast.TensorType | None:
    """`T[C]` for a parameter that is declared as `T[..., C]`."""
    type = declaration.type if isinstance(declaration, ast.Declaration) else None
    if isinstance(type, ast.TensorType) and type.dims and type.dims[0] == "...":
        return type._replace(dims=type.dims[1:])
    return None


def _with_open_ranks(pattern: ast.Graph) -> ast.Graph:
    if pattern.inputs is None or not any(map(_last_axes, pattern.inputs.items)):
        return pattern
    inputs = [
        each._replace(type=last._replace(dims=())) if (last := _last_axes(each)) else each
        for each in ast.declarations_of(pattern.inputs)
    ]
    return pattern._replace(inputs=pattern.inputs._replace(items=inputs))


def _with_last_axes(module: Module, parameter: Parameter, written: ast.Declaration) -> Parameter:
    if (type := _last_axes(written)) is None or not type.dims:
        return parameter
    try:
        pattern = signatures.parameter(Scope(module.unit), written._replace(type=type), {}).pattern
    except Problem as problem:
        module.unit.fail(problem)
        return parameter
    return parameter._replace(pattern=pattern._replace(shape=(ANY_AXES, *(pattern.shape or ()))))


def _body(
    module: Module, syntax: ast.Graph, kinds: dict[str, str], is_replacement: bool = False
) -> tuple[Function, Problem | None]:
    """With its first error, which may be in a def that it calls."""
    compilation, function = module.compilation, Function(module, syntax, None)
    function.is_rule, function.attribute_kinds = True, kinds
    function.deferred = {} if is_replacement else None
    define(compilation, function)
    if function.is_broken:
        own = function.unit.findings.problems if function.unit else []
        errors = (each for each in (*own, *reversed(compilation.problems)) if each.is_error)
        return function, next(errors, Problem("bad_rule", syntax.name, "the rule has a mistake"))
    if not function.is_expanded:
        return function, None
    message = "this body needs to know while compiling what only a match can tell"
    help = "give the parameters types, and compute only in the replacement's attributes"
    problem = Problem("bad_rule", syntax.body, message, help=help, source=module.source)
    compilation.problems.append(problem)
    return function, problem
