"""A whole file as a model, or as the one graph, function or node that a drop-in asks for."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from onnxc.checker import context
from onnxc.checker.callees import define
from onnxc.checker.functions import defined_twice
from onnxc.checker.model import finish, in_order
from onnxc.checker.scope import Named
from onnxc.checker.versions import lowest_ir_version
from onnxc.codec.encode import version_fields
from onnxc.diagnostics import NOWHERE, Problem, Refusal
from onnxc.ir.graph import Graph, Header, Model
from onnxc.ir.origins import GraphText
from onnxc.lower.state import headers, operator_cache
from onnxc.lower.state.context import Compilation, NeedsTypes, Unit
from onnxc.lower.state.options import Lowered, Options, Result, TestCase
from onnxc.lower.state.scope import Scope
from onnxc.lower.stmts import bodies, graphs
from onnxc.lower.toplevel import misreadings, warnings
from onnxc.lower.toplevel.modules import LOCAL_DOMAIN, Module, alias_of
from onnxc.lower.values import fields
from onnxc.source import Placed
from onnxc.syntax import ast, edits
from onnxc.wire.encode import MODEL

_Outcome = tuple[Result, list[TestCase]]
# Fast path: a suite's fixtures have the same few headers, so each is lowered once.
_known_headers: dict[str, Header] = {}
_MOST_KNOWN = 256


def lower(file: ast.File, options: Options, kind: str = "model") -> Lowered:
    """`kind` is "model", "graph", "function" or "node". Never raises on bad input."""
    has_sugar = any(
        isinstance(item, (ast.Import, ast.Extern, ast.Const)) or getattr(item, "is_def", 0)
        for item in file.items
    )
    try:
        return _attempt(
            file, options, _KINDS[kind], options.checks or has_sugar or bool(options.defines)
        )
    except NeedsTypes:
        return _attempt(file, options, _KINDS[kind], True)


def _attempt(
    file: ast.File, options: Options, lowering: Callable[[Module], _Outcome], infers: bool
) -> Lowered:
    compilation = Compilation(file, options, infers)
    module = compilation.main = Module(compilation, file, LOCAL_DOMAIN)
    if options.symbol_table:
        options.symbol_table.module = module
    result, tests = lowering(module)
    problems = in_order(
        [*file.problems, *module.unit.findings.problems, *compilation.problems], file.source
    )
    problems = warnings.with_one_for_an_old_opset(module, problems)
    if problems and "//" in file.source.text:
        misreadings.explain_slashes(file, problems)
    for problem in problems:
        if problem.fix and problem.source is file.source:
            problem.fix = edits.guarded(file, problem.fix)
    if not options.symbol_table:
        # With these circles cut, all is freed at once, and the garbage collector is not woken.
        del compilation.main, module.unit, module.consts
    used, waived = list(compilation.data_files.used), compilation.waived_codes
    return Lowered(result, problems, used, tests, waived, compilation.totals.hides_structure)


def _model(module: Module) -> _Outcome:
    compilation, unit = module.compilation, module.unit
    checks = compilation.options.checks
    module.collect_definitions()
    known = _known_headers.get(text := _header_text(module))
    unit.opsets = compilation.opsets = headers.opsets(module.header, module.file, known)
    if compilation.options.default_opset:
        unit.opsets.defaults[""] = compilation.options.default_opset
    compilation.ir_version = unit.opsets.header.ir_version
    given = module.header.items if module.header else ()
    # `graph: none` is how a model that lacks its graph is printed.
    kept = [
        each for each in given if (each.name.value, ast.word_of(each.value)) != ("graph", "none")
    ]
    notes = [each for each in kept if each.name.value == "notes"]
    header = known.encoded if known else _header(unit, [e for e in kept if e not in notes], text)
    if len(kept) < len(given) and not (checks or module.main):
        return header, []
    module.load_imports()
    _add_given_models(module)
    operator_cache.recall(unit)
    main = graphs.lower_main(unit, module.main) if module.main else None
    operator_cache.keep(unit)
    for function in module.all_functions:
        define(compilation, function)
    has_rules = any(isinstance(item, ast.Rule) for item in module.items)
    if has_rules and checks:
        from onnxc.lower.toplevel import rewrite_rules

        rewrite_rules.lower_all(module)
    tests = _checks_of_the_file(module, main) if checks else []
    if main is None:
        if not (
            module.all_functions or module.catalog.externs or has_rules or module.file.problems
        ):
            unit.fail(no_graph())
        return None, tests
    model = _linked(module, main[0].graph, header)
    for field in notes:
        from onnxc.lower.toplevel.notes import put_back

        put_back(unit, field, model)
    return model, tests


def _header_text(module: Module) -> str:
    """Empty unless the header means the same in any file, and has its versions alone."""
    header = module.header
    if header is None or module.file.problems or not module.is_alone:
        return ""
    has_versions = [each.name.value for each in header.items] == ["ir_version", "opset_import"]
    return module.source.excerpt(header) if has_versions else ""


def _header(unit: Unit, given: list[ast.Field], text: str) -> bytes:
    count = unit.findings.count
    encoded = fields.encode(Scope(unit), "Model", given)
    if text and unit.findings.count == count and len(_known_headers) < _MOST_KNOWN:
        _known_headers[text] = Header(encoded, *unit.opsets.header[1:3])
    return encoded


def _add_given_models(module: Module) -> None:
    taken: dict[str, Placed] = {name: each.syntax.name for name, each in module.defs.items()}
    taken |= {alias_of(each): each for each in module.items if isinstance(each, ast.Import)}
    for alias, path in module.compilation.options.models.items():
        try:
            if alias in taken:
                raise defined_twice(alias, taken[alias], NOWHERE)
            module.add_model(alias, path)
        except Problem as problem:
            module.broken_imports.add(alias)
            module.unit.fail(problem)
        except Refusal as refusal:
            module.broken_imports.add(alias)
            module.compilation.problems += [each for each in refusal.problems if each.is_error]


def no_graph() -> Problem:
    help = "a model needs one, such as: agraph (float[N] A) => (float[N] B) { B = Relu(A) }"
    return Problem("no_graph", NOWHERE, "there is no graph in this text", help=help)


def _checks_of_the_file(module: Module, main: tuple[Scope, Named] | None) -> list[TestCase]:
    unit = module.unit
    finish(unit)
    for problem in (
        *misreadings.find(module.file),
        *warnings.second_graphs(module),
    ):
        unit.report(problem)
    blocks = [item for item in module.items if isinstance(item, ast.Test)]
    if not blocks or module.file.problems:
        return []
    from onnxc.lower.toplevel import test_blocks

    if combination := module.compilation.options.combination:
        blocks = [each for each in blocks if each.title.start == combination.offset]
    return [test_blocks.lower(Scope(unit), block, main) for block in blocks]


def _linked(module: Module, graph: Graph, header: bytes) -> Model:
    """With its functions, and with the imports and the IR version that the header leaves out."""
    compilation, opsets = module.compilation, module.compilation.opsets
    functions = _used_functions(module)
    gone = _drop_expanded(graph, functions) if compilation.totals.has_expanded else set()
    if functions:
        from onnxc.lower.values.narrowing import narrow_literals

        narrow_literals(graph, functions)
    model = Model(graph, opsets.header._replace(encoded=header))
    model.functions = [each.function for each in functions]
    added = {
        domain: version
        for domain, version in _used_domains(module, functions).items()
        if domain not in opsets.stated and domain not in gone
    }
    model.opsets |= added
    ir_version = None
    if model.ir_version is None and compilation.options.checks:
        imported = compilation.totals.inlined_ir_version
        ir_version = model.ir_version = max(lowest_ir_version(model), imported)
    encoded = header + version_fields(MODEL, ir_version, added)
    model.header = model.header._replace(
        encoded=encoded, ir_version=model.ir_version, opsets=dict(model.opsets)
    )
    return model


def _used_functions(module: Module) -> list[context.Definition]:
    """The defs that are used, each after those that it calls, and then all ONNX functions."""
    written = [each for each in module.all_functions if not each.function.is_def]
    seen: set[context.Definition] = set()

    def reached(unit: context.Unit | None) -> Iterator[context.Definition]:
        if unit:
            for callee in unit.needs.callees:
                if callee not in seen and callee.function.is_def:
                    seen.add(callee)
                    yield from reached(callee.unit)
                    yield callee

    callers = [module.unit, *(each.unit for each in written)]
    return [*(each for unit in callers for each in reached(unit)), *written]


def _drop_expanded(graph: Graph, functions: list[context.Definition]) -> set[str]:
    """Leaves out the defs that no node calls after all, and gives the domains that go with them."""
    domains = {each.function.key[0] for each in functions}
    called = {node.op.key for node in graph.all_nodes()}
    for each in reversed(list(functions)):  # callers come after the defs that they call
        if each.function.is_def and each.function.key not in called:
            functions.remove(each)
        else:
            called.update(node.op.key for node in each.function.body.all_nodes())
    return domains - {key[0] for key in called} - {each.function.key[0] for each in functions}


def _units(module: Module, functions: list[context.Definition]) -> list[context.Unit]:
    return [module.unit, *(each.unit for each in functions if each.unit)]


def _used_domains(module: Module, functions: list[context.Definition]) -> dict[str, int]:
    opsets = module.compilation.opsets
    if not module.compilation.options.checks:
        return {each.function.key[0]: 1 for each in functions if each.function.is_def}
    used = {} if opsets.is_listed else {"": opsets.version_of("")}
    for unit in _units(module, functions):
        if not (opsets.is_listed and unit.opsets is not opsets):
            for domain, version in unit.needs.domains.items():
                used.setdefault(domain, version)
    # A function with imports of its own may be the only caller of a def.
    for each in functions:
        if each.function.is_def:
            used.setdefault(each.function.key[0], 1)
    return used


def _graph(module: Module) -> _Outcome:
    module.collect_definitions()
    if module.main is None or module.main is not module.items[0] or module.defs:
        return _not_one(module, "graph")
    _warn_of_the_rest(module, module.main, "graph")
    return graphs.lower_main(module.unit, module.main)[0].graph, []


def _function(module: Module) -> _Outcome:
    module.collect_definitions(has_main=False)
    if not module.all_functions:
        return _not_one(module, "function")
    module.load_imports()
    first = module.all_functions[0]
    _warn_of_the_rest(module, first.syntax, "function")
    # The function's neighbours are in other texts.
    module.catalog.function_domains.clear()
    define(module.compilation, first)
    return first.function, []


def _node(module: Module) -> _Outcome:
    scope = Scope(module.unit, Graph(None, GraphText(module.source, lambda: None)))
    bodies.lower_all(scope, module.items[:1])  # type: ignore[arg-type]
    nodes = scope.graph.nodes
    is_run = bool(module.items) and isinstance(module.items[0], ast.NodeRun)
    if not nodes or (len(nodes) > 1 and not is_run):
        return _not_one(module, "node")
    if len(nodes) > 1 or len(module.items) > 1:
        _warn_of_the_rest(module, NOWHERE, "node")
    return nodes[0], []


def _warn_of_the_rest(module: Module, first: Placed, kind: str) -> None:
    """onnx.parser stops after what it was asked for."""
    if (last := module.items[-1]) is not first:
        message = f"only the first {kind} is read, and the rest of the text is left out"
        module.unit.findings.problems.append(
            Problem("unread", last, message, severity="warning", source=module.source)
        )


def _not_one(module: Module, kind: str) -> tuple[None, list[TestCase]]:
    if not module.file.problems and not module.unit.findings.problems:
        place = module.items[0] if module.items else NOWHERE
        module.unit.fail(Problem("syntax", place, f"expected one {kind} and nothing else"))
    return None, []


_KINDS = {"model": _model, "graph": _graph, "function": _function, "node": _node}
