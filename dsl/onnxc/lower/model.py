"""A whole file as a model, or as the one graph, function or node that a drop-in asks for."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from onnxc import limits
from onnxc.diagnostics import NOWHERE, Problem
from onnxc.lower import (
    fields,
    functions,
    graphs,
    headers,
    statements,
    warnings,
)
from onnxc.lower.context import Compilation, NeedsTypes, Unit
from onnxc.lower.modules import LOCAL_DOMAIN, Function, Module
from onnxc.lower.options import Lowered, Options, TestCase
from onnxc.lower.scope import Scope
from onnxc.operators.versions import IR_VERSIONS, ir_version_for
from onnxc.source import Placed
from onnxc.syntax import ast
from onnxc.wire.decode import decode
from onnxc.wire.encode import MODEL, OPSET, Piece, joined

_Lowering = Callable[[Module], tuple[list[Piece] | None, list[TestCase]]]


def lower(file: ast.File, options: Options, kind: str = "model") -> Lowered:
    """`kind` is "model", "graph", "function" or "node". Never raises on bad input."""
    has_sugar = any(
        isinstance(item, (ast.Import, ast.Extern)) or getattr(item, "is_def", 0)
        for item in file.items
    )
    try:
        return _attempt(file, options, _KINDS[kind], options.checks or has_sugar)
    except NeedsTypes:
        return _attempt(file, options, _KINDS[kind], True)


def _attempt(file: ast.File, options: Options, lowering: _Lowering, infers: bool) -> Lowered:
    compilation = Compilation(file.source, options, infers)
    module = Module(compilation, file, LOCAL_DOMAIN)
    if options.notes:
        options.notes.module = module
    pieces, tests = lowering(module)
    problems = [*file.problems, *module.unit.problems, *compilation.problems]
    if any(problem.is_error for problem in problems):
        # A misspelt name leaves the right one unused.
        problems = [problem for problem in problems if problem.code != "unused"]
    limits_reached: dict[str, Problem] = {}
    problems = [
        each
        for each in problems
        if each.code != "limit" or limits_reached.setdefault(each.message, each) is each
    ]
    problems.sort(key=lambda each: (each.source is not file.source, each.place.start))
    used = list(compilation.data_files.used)
    return Lowered(
        pieces,
        warnings.not_allowed(file, problems),
        compilation.side_file,
        used,
        tests,
        compilation.lowest_ir_version,
    )


def _model(module: Module) -> tuple[list[Piece] | None, list[TestCase]]:
    compilation, unit = module.compilation, module.unit
    module.collect_definitions()
    unit.opsets = compilation.opsets = headers.opsets(module.header, module.source)
    compilation.stated_ir_version = headers.ir_version(module.header)
    given = module.header.items if module.header else ()
    # `graph: none` is how a model that lacks its graph is printed.
    kept = [
        each for each in given if (each.name.value, ast.word_of(each.value)) != ("graph", "none")
    ]
    header = fields.encode(Scope(unit, None), "Model", kept)
    if len(kept) < len(given) and not (unit.checks or module.main):
        return [header], []
    module.load_imports()
    graph = graphs.lower_main(unit, module.main) if module.main else None
    for function in module.all_functions:
        functions.define(compilation, function)
    tests = _checks_of_the_file(module, graph) if unit.checks else []
    if graph is None:
        if not (module.all_functions or module.externs or module.file.problems):
            unit.fail(no_graph())
        return None, tests
    linked = _linked(module)
    pieces = [header, _implied_header(module, linked), *MODEL.pieces("graph", graph.pieces)]
    return [*pieces, *(MODEL.block("functions", each.encoded) for each in linked)], tests


def no_graph() -> Problem:
    help = "a model needs one, such as: agraph (float[N] A) => (float[N] B) { B = Relu(A) }"
    return Problem("no_graph", NOWHERE, "there is no graph in this text", help=help)


def _checks_of_the_file(module: Module, graph: graphs.LoweredGraph | None) -> list[TestCase]:
    unit, compilation = module.unit, module.compilation
    for problem in (
        *headers.version_problems(module.header, compilation.opsets),
        *warnings.plain_escapes(module.source.text),
    ):
        unit.report(problem)
    if compilation.checked_call_nodes > limits.CHECKED_CALL_NODES:
        message = f"after {limits.CHECKED_CALL_NODES:,} nodes, the bodies of calls went unchecked"
        unit.report(Problem("limit", NOWHERE, message, severity="warning"))
    blocks = [item for item in module.items if isinstance(item, ast.Test)]
    if not blocks or module.file.problems:
        return []
    from onnxc.lower import test_blocks

    # Tests never enter the model, so nothing that they need may count for it.
    side_file, compilation.side_file, ir_version = compilation.side_file, None, unit.ir_version
    tests = [test_blocks.lower(Scope(unit, None), block, graph) for block in blocks]
    compilation.side_file, unit.ir_version = side_file, ir_version
    return tests


def _linked(module: Module) -> list[Function]:
    """The defs that are used, each after those that it calls, and then all ONNX functions."""
    written = [each for each in module.all_functions if not each.graph.is_def]
    seen: set[Function] = set()

    def reached(unit: Unit | None) -> Iterator[Function]:
        for callee in unit.callees if unit else ():
            if callee not in seen and callee.graph.is_def:
                seen.add(callee)
                yield from reached(callee.unit)
                yield callee

    callers = [module.unit, *(each.unit for each in written)]
    return [*(each for unit in callers for each in reached(unit)), *written]


def _implied_header(module: Module, linked: list[Function]) -> bytes:
    """The imports and the IR version that the header leaves out."""
    compilation, opsets = module.compilation, module.compilation.opsets
    units = [module.unit, *(each.unit for each in linked if each.unit)]
    if not module.unit.checks:
        used = {each.domain: 1 for each in linked if each.graph.is_def}
    else:
        used = {} if opsets.field else {"": opsets.version_of("")}
        for unit in units:
            if not (opsets.field and unit.opsets is not opsets):
                for domain, version in unit.domains.items():
                    used.setdefault(domain, version)
    added = {domain: version for domain, version in used.items() if domain not in opsets.stated}
    imports = (
        OPSET.text("domain", domain) + OPSET.integer("version", v) for domain, v in added.items()
    )
    encoded = b"".join([MODEL.block("opset_import", each) for each in imports])
    needed = [ir_version_for(*each) for each in (opsets.stated | added).items()]
    needed += [unit.ir_version for unit in units] + [IR_VERSIONS["functions"]] * bool(linked)
    compilation.lowest_ir_version = max(needed)
    if compilation.stated_ir_version is None and module.unit.checks:
        encoded = MODEL.integer("ir_version", max(needed)) + encoded
    return encoded


def _graph(module: Module) -> tuple[list[Piece] | None, list[TestCase]]:
    module.collect_definitions()
    if module.main is None or module.main is not module.items[0] or module.defs:
        return _not_one(module, "graph")
    _warn_of_the_rest(module, module.main, "graph")
    return graphs.lower_main(module.unit, module.main).pieces, []


def _function(module: Module) -> tuple[list[Piece] | None, list[TestCase]]:
    module.collect_definitions(has_main=False)
    if not module.all_functions:
        return _not_one(module, "function")
    module.load_imports()
    _warn_of_the_rest(module, module.all_functions[0].graph, "function")
    # The function's neighbours are in other texts.
    module.function_domains.clear()
    functions.define(module.compilation, module.all_functions[0])
    return [module.all_functions[0].encoded], []


def _node(module: Module) -> tuple[list[Piece] | None, list[TestCase]]:
    scope = Scope(module.unit, None)
    statements.lower_all(scope, module.items[:1])  # type: ignore[arg-type]
    nodes = decode("Graph", joined(scope.nodes)).get("node", [])
    is_run = bool(module.items) and isinstance(module.items[0], ast.PlainNodes)
    if not nodes or (len(nodes) > 1 and not is_run):
        return _not_one(module, "node")
    if len(nodes) > 1 or len(module.items) > 1:
        _warn_of_the_rest(module, NOWHERE, "node")
    return nodes[:1], []


def _warn_of_the_rest(module: Module, first: Placed, kind: str) -> None:
    """onnx.parser stops after what it was asked for."""
    if (last := module.items[-1]) is not first:
        message = f"only the first {kind} is read, and the rest of the text is left out"
        module.unit.problems.append(
            Problem("unread", last, message, severity="warning", source=module.source)
        )


def _not_one(module: Module, kind: str) -> tuple[None, list[TestCase]]:
    if not module.file.problems and not module.unit.problems:
        place = module.items[0] if module.items else NOWHERE
        module.unit.fail(Problem("syntax", place, f"expected one {kind} and nothing else"))
    return None, []


_KINDS: dict[str, _Lowering] = {
    "model": _model,
    "graph": _graph,
    "function": _function,
    "node": _node,
}
