"""The main graph and subgraphs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from onnxc.checker.graphs import close_graph, open_graph
from onnxc.checker.scope import Named, Passed
from onnxc.diagnostics import Problem
from onnxc.ir.graph import Graph
from onnxc.ir.origins import GraphText
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import POISONED, UNKNOWN
from onnxc.lower.state.context import Abandoned, NeedsCall, Unit
from onnxc.lower.state.scope import Context, Scope
from onnxc.lower.stmts import bodies
from onnxc.lower.values import declarations, fields
from onnxc.source import Placed
from onnxc.support import limits
from onnxc.syntax import ast

if TYPE_CHECKING:
    from onnxc.tensors.trees import Tree

# A subgraph lies in an attribute, in a node, in a graph.
_SUBGRAPH_DEPTH = 3
_SPOILT: Named = [("", POISONED)]


def _empty(unit: Unit, syntax: ast.Graph) -> Graph:
    return Graph(syntax.name.value, GraphText.of(unit.source, syntax))


def lower_main(unit: Unit, syntax: ast.Graph) -> tuple[Scope, Named]:
    if syntax.attributes:
        help = (
            "the first definition is the main graph; a function goes after it, or starts with `def`"
        )
        unit.fail(Problem("syntax", syntax.attributes, "a graph takes no attributes", help=help))
    trees: Mapping[ast.Name, Tree] = {}
    if ast.Family in map(type, (*ast.items_of(syntax.inputs), *syntax.outputs.items)):
        from onnxc.lower.values import families

        syntax, trees = families.spelt_out(Scope(unit), syntax)
    if unit.module.bound_tensors:
        from onnxc.lower.values import weights

        syntax = weights.giving_way(unit, syntax)
    scope = Scope(unit, _empty(unit, syntax))
    unit.compilation.main_names = scope.names
    for name, tree in trees.items():
        scope.names.bindings[name.value] = tree
        if scope.frame:
            scope.frame.define(name, UNKNOWN)
    outputs = _lower(scope, syntax, None, unit.module.bound_tensors)
    scope.graph.initializers += unit.emitted.hoisted
    return scope, outputs


def subgraph(parent: Scope, syntax: ast.Graph, context: Context | None = None) -> Graph:
    """It stays empty until its node is checked. `context` is for one that a def was given."""
    source = context.module.source if context else parent.unit.source
    graph = Graph(syntax.name.value, GraphText.of(source, syntax))

    def fill(passed: Passed | None) -> Named:
        if context is None:
            return _lower_subgraph(parent, graph, syntax, passed)
        with parent.within(context):
            return _lower_subgraph(parent, graph, syntax, passed)

    parent.pending[graph] = fill
    return graph


def inner_scope(parent: Scope, graph: Graph, passed: Passed | None, place: Placed) -> Scope | None:
    """None if it would be nested too deeply, which is then reported."""
    if parent.depth < limits.GRAPH_DEPTH * _SUBGRAPH_DEPTH:
        return Scope(parent.unit, graph, parent, passed, parent.depth + _SUBGRAPH_DEPTH)
    message = f"graphs are nested more than {limits.GRAPH_DEPTH} deep, which protobuf cannot load"
    parent.unit.fail(Problem("limit", place, message))
    return None


def _lower_subgraph(parent: Scope, graph: Graph, syntax: ast.Graph, passed: Passed | None) -> Named:
    scope = inner_scope(parent, graph, passed, syntax.name)
    if scope is None:
        return _SPOILT
    # A broken declaration hides the positions of those after it.
    is_whole = ast.Broken not in map(type, (*ast.items_of(syntax.inputs), *syntax.outputs.items))
    try:
        outputs = _lower(scope, syntax, passed if is_whole else None, {})
    except (Abandoned, NeedsCall) as reason:
        parent.unit.emitted.is_expanded |= isinstance(reason, NeedsCall)
        parent.unit.findings.is_damaged = True
        scope.close()
        return _SPOILT
    return outputs if is_whole else _SPOILT


def lower_as_written(outer: Scope, syntax: ast.Graph, depth: int) -> Graph:
    """A graph in the general form, such as a training algorithm, whose scope is not ours."""
    unit = outer.unit
    saved = unit.infers, unit.caches.ops_by_head
    unit.infers, unit.caches.ops_by_head = False, {}
    try:
        scope = Scope(unit, _empty(unit, syntax), depth=depth)
        _lower(scope, syntax, None, {})
        return scope.graph
    finally:
        unit.infers, unit.caches.ops_by_head = saved


def _lower(
    scope: Scope, syntax: ast.Graph, passed: Passed | None, bound: Mapping[str, Tensor]
) -> Named:
    unit, graph = scope.unit, scope.graph
    _heading(scope, syntax, bound)
    _name_the_heading(scope, syntax)
    is_counted = open_graph(scope, passed) if unit.infers else True
    if passed and len(passed.types) == len(graph.inputs):
        for index, each in enumerate(graph.inputs):
            # onnxruntime needs the ranks of a Loop's counter and condition, even in a function.
            if not unit.function or (passed.operator == "Loop" and index < 2):
                declarations.fill_in(each, scope.types.get(each.name, UNKNOWN))
    outputs = lower_body(scope, syntax)
    if not unit.function:  # where the types may vary by call
        for each, (_, type) in zip(graph.outputs, outputs, strict=True):
            declarations.fill_in(each, type)
    if syntax.annotation:
        graph.extra = fields.annotation(scope, "Graph", syntax.annotation)
    return outputs if is_counted else _SPOILT


def _heading(scope: Scope, syntax: ast.Graph, bound: Mapping[str, Tensor]) -> None:
    graph = scope.graph
    graph.outputs = declarations.lower_all(scope, syntax.outputs)
    for each in ast.initializers_of(syntax.outputs):
        scope.unit.fail(Problem("syntax", each.data or each, "an output takes no data"))
    if not (syntax.locals or bound or (syntax.inputs and syntax.inputs.items)):
        return  # as in any branch
    graph.value_infos = declarations.lower_all(scope, syntax.locals, with_data=False)
    if bound:
        for declared in graph.value_infos:
            declared.form = "checked" if declared.name in bound else declared.form
    graph.inputs = declarations.lower_all(scope, syntax.inputs)
    graph.initializers = [
        tensor._replace(origin=scope.text.declaration_of(name)) for name, tensor in bound.items()
    ]
    defaults = [each._replace(annotation=None) for each in ast.initializers_of(syntax.inputs)]
    for each in defaults + ast.initializers_of(syntax.locals):
        graph.initializers.append(declarations.initializer(scope, each))


def _name_the_heading(scope: Scope, syntax: ast.Graph) -> None:
    """Inputs and initializers hide outer names. In an expanded def, all get fresh ones."""
    graph, names = scope.graph, scope.names
    if names.renames:
        declared = (*graph.inputs, *graph.outputs, *graph.value_infos)
        own = dict.fromkeys([*graph.bound_names(), *(each.name for each in declared)])
        names.given = {name: scope.unit.fresh_names.new(name) for name in own}
        bound = graph.bound_names()
        for each in declared:
            each.name = names.given[each.name]
        graph.initializers = [
            each._replace(name=names.given[each.name or ""]) for each in graph.initializers
        ]
        names.bindings |= {name: names.given[name] for name in bound}
    elif names.bindings:
        for name in graph.bound_names():
            names.bindings.pop(name, None)
    names.signatures.append((syntax.inputs, names.given))


def lower_body(scope: Scope, syntax: ast.Graph) -> Named:
    """The statements of a graph or a function that has been opened."""
    if scope.is_function:
        scope.names.signatures.append((syntax.inputs, {}))
    if scope.frame:
        for each in (*ast.declarations_of(syntax.inputs), *ast.initializers_of(syntax.locals)):
            scope.frame.define(each.name, scope.types.get(each.name.value, UNKNOWN))
    bodies.lower_all(scope, syntax.body.items)
    if scope.names.assigned:
        from onnxc.lower.exprs import variables

        variables.settle_all(scope, syntax)
    outputs = (
        close_graph(scope)
        if scope.unit.infers
        else [(name, UNKNOWN) for name in scope.graph.output_names]
    )
    if scope.frame and scope.unit.symbol_table:
        for each in (*ast.declarations_of(syntax.outputs), *ast.declarations_of(syntax.locals)):
            scope.frame.mention(each.name)
            if not scope.unit.function:
                scope.unit.symbol_table.types.setdefault(
                    each.name.start, scope.graph.types.get(each.name.value, UNKNOWN)
                )
        scope.frame.types = scope.graph.types
    return outputs
