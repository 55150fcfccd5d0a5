"""What `if`, `for` and `while` share: a block as a subgraph, and its condition."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.checker.graphs import close_graph
from onnxc.checker.scope import Named, Passed
from onnxc.diagnostics import Problem, shorten
from onnxc.ir.graph import Attribute, Declared, Graph
from onnxc.ir.types import POISONED, differ
from onnxc.lower.exprs import expressions
from onnxc.lower.state import callees, nodes
from onnxc.lower.state.context import Abandoned
from onnxc.lower.state.scope import Results, Scope, Value
from onnxc.lower.stmts import graphs
from onnxc.lower.values import declarations
from onnxc.source import Placed
from onnxc.syntax import ast
from onnxc.tensors.elements import BOOL


def condition(scope: Scope, syntax: ast.Expression) -> Value:
    value = expressions.value_of(scope, syntax)
    type, text = value.type, shorten(scope.unit.source.one_line(syntax))
    if type is not POISONED and type.is_known and (type.kind, type.element) != ("tensor", BOOL):
        message = f"a condition must be bool, but {text} is {type}"
        raise Problem("type_mismatch", syntax, message, help=f"compare it, as in `{text} != 0`")
    if any(differ(dim, 1) for dim in type.shape or ()):
        message = f"a condition must be a single value, but {text} is {type}"
        raise Problem(
            "shape_mismatch", syntax, message, help="to choose element by element, use Where"
        )
    return value


def enter(scope: Scope, graph: Graph, passed: Passed, place: Placed) -> Scope:
    """A graph that was left can be entered again, to add its outputs."""
    inner = graphs.inner_scope(scope, graph, passed, place)
    if inner is None:
        raise Abandoned
    inner.names, inner.text, inner.frame = scope.names.block(), scope.text, scope.frame
    inner.types.update(graph.types)
    return inner


def give(inner: Scope, values: Sequence[Value]) -> Named:
    """Makes these the outputs, each from a node of the graph's own, and closes it."""
    graph = inner.graph
    made = {name for node in graph.nodes for name in node.outputs}
    for value in values:
        if value.name not in made:
            value = expressions.Emitter(inner, value.place)("Identity", value)
        made.discard(value.name)
        graph.outputs.append(Declared(value.name, encoded=b"", form="untyped"))
        if not inner.unit.function:  # where the types may vary by call
            declarations.fill_in(graph.outputs[-1], value.type)
    return close_graph(inner)


def add_node(
    scope: Scope,
    name: str,
    bodies: dict[str, tuple[Graph, Named]],
    operands: Sequence[Value],
    outputs: Sequence[ast.Name],
    place: Placed,
) -> list[str]:
    """The bodies have been checked as they were lowered. Gives the names of the results."""
    for graph, types in bodies.values():
        scope.pending[graph] = lambda passed, types=types: types  # type: ignore[misc]
    op = callees.standard(scope.unit, name).op(
        [Attribute(key, "graph", graph) for key, (graph, _) in bodies.items()]
    )
    names = [scope.unit.fresh_names.new(each.value) for each in outputs]
    nodes.emit(scope, op, operands, Results(names, outputs), place)
    return names
