"""`for` and `while`, as a Loop that carries the outer names which its body assigns."""

from __future__ import annotations

from onnxc.checker.graphs import open_graph
from onnxc.checker.scope import Named, Passed
from onnxc.diagnostics import Problem, quoted
from onnxc.ir.graph import Declared, Graph
from onnxc.ir.types import POISONED, Type, differ, merged, tensor
from onnxc.lower.consteval import evaluation
from onnxc.lower.exprs import expressions, variables
from onnxc.lower.exprs.literals import Demand
from onnxc.lower.state import callees, nodes
from onnxc.lower.state.bindings import Gone, assigned_in, names_read
from onnxc.lower.state.scope import Scope, Value
from onnxc.lower.stmts import blocks, bodies, branches
from onnxc.lower.values import declarations
from onnxc.source import Span
from onnxc.support.records import NamedTuple
from onnxc.syntax import ast
from onnxc.tensors.elements import BOOL, BY_NUMBER, INT64
from onnxc.tensors.trees import Tree

# A body may be lowered twice, so only the outer loops of a nest get that chance.
_DEEPEST_RETRIED = 4
# No text can spell this name.
_GOING = "\0going"


class _Range(NamedTuple):
    turns: Value
    start: int | Value
    step: int | Value


class _Body(NamedTuple):
    graph: Graph
    outputs: Named
    yields: list[ast.Name]


def lower(scope: Scope, statement: ast.For) -> None:
    _Loop(scope, statement).lower()


class _Loop:
    def __init__(self, scope: Scope, statement: ast.For) -> None:
        self._scope, self._statement = scope, statement
        self._place = Span(
            statement.start, (statement.condition or statement.iterable or statement).end
        )
        self._range = _range_of(scope, statement.iterable) if statement.iterable else None
        index = statement.target.value if statement.target else ""
        assigned = {
            name.value: name
            for name in reversed(list(assigned_in(statement.body.items, with_yields=False)))
        }
        assigned = {name.value: name for name in _yielded_and_read(scope, statement)} | assigned
        self._assigned = [name for name in sorted(assigned.values()) if name.value != index]
        self._carried = [name for name in self._assigned if _is_carried(scope, name.value)]

    def lower(self) -> None:
        scope = self._scope
        first = [
            variables.value_of(scope, scope.binding(name.value), name) for name in self._carried
        ]
        going = self._going(scope, None)
        body = self._body_for(first)
        for name, start, (_, end) in zip(self._carried, first, body.outputs[1:], strict=False):
            if merged(start.type.without_shape(), end) is None:
                message = (
                    f"{quoted(name.value)} is {start.type} before the loop, but {end} after a turn"
                )
                help = "give it the same type in both places; a float starts as 0.0, not as 0"
                raise Problem("type_mismatch", name, message, help=help)
        for name in self._assigned:
            if name not in self._carried:
                scope.names.assign(
                    name,
                    Gone(
                        name,
                        "only the loop assigns it",
                        "give it a first value above the loop, or `yield` it",
                    ),
                )
        if outputs := [*self._carried, *body.yields]:
            count = self._range.turns if self._range else Value("", scope.types[""], self._place)
            results = blocks.add_node(
                scope, "Loop", {"body": body[:2]}, [count, going, *first], outputs, self._place
            )
            self._declare_yields(body)
            for name, result in zip(outputs, results, strict=True):
                scope.names.assign(name, result)
        for name in assigned_in(self._statement.body.items):
            if (
                scope.unit.findings.error_count and scope.binding(name.value) is None
            ):  # by a `yield` that was refused
                scope.names.assign(name, scope.poisoned())

    def _declare_yields(self, body: _Body) -> None:
        """With all the sizes that are known by now, which a stack of no turns then has too."""
        graph = body.graph
        for at in range(len(graph.outputs) - len(body.yields), len(graph.outputs)):
            name = graph.outputs[at].name
            if not self._scope.unit.function and name in graph.types:
                graph.outputs[at] = Declared(name, encoded=b"", form="untyped")
                declarations.fill_in(graph.outputs[at], graph.types[name])

    def _body_for(self, first: list[Value]) -> _Body:
        """Indexing may need ranks, so they are taken to stay the same until that proves wrong."""
        unit, shapeless = self._scope.unit, [each.type.without_shape() for each in first]
        ranked = [
            bare._replace(shape=(None,) * len(each.type.shape))
            if bare.kind == "tensor" and each.type.shape is not None
            else bare
            for each, bare in zip(first, shapeless, strict=True)
        ]
        if ranked != shapeless and self._scope.loop_depth < _DEEPEST_RETRIED:
            mark = unit.findings.mark()
            body = self._body(ranked)
            ends = (end for _, end in body.outputs[1:])
            if all(map(_keeps_rank, ranked, ends)):
                return body
            unit.findings.take_back(mark)
        return self._body(shapeless)

    def _body(self, types: list[Type]) -> _Body:
        scope, statement, graph = self._scope, self._statement, Graph("body")
        passed = Passed("Loop", [tensor(INT64, ()), tensor(BOOL, ()), *types])
        inner = blocks.enter(scope, graph, passed, self._place)
        stems = [
            statement.target.value if statement.target else "turn",
            "going",
            *(each.value for each in self._carried),
        ]
        graph.inputs = [
            Declared(scope.unit.fresh_names.new(stem), encoded=b"", form="untyped")
            for stem in stems
        ]
        open_graph(inner, passed)
        for at, (each, type) in enumerate(zip(graph.inputs, passed.types, strict=True)):
            if at < 2 or not scope.unit.function:
                declarations.fill_in(each, type)
        try:
            return self._fill(
                inner,
                [Value(each.name, inner.types[each.name], self._place) for each in graph.inputs],
            )
        except Exception:
            inner.close()
            raise

    def _fill(self, inner: Scope, inputs: list[Value]) -> _Body:
        names, (turn, going, *carried) = inner.names, inputs
        names.bindings |= {
            name.value: each.name for name, each in zip(self._carried, carried, strict=True)
        }
        yields = names.yields = {}
        names.in_loop = True
        for name in self._assigned:
            if name not in self._carried:
                _hide(inner, name)
        self._bind_index(inner, turn)
        bodies.lower_all(inner, self._statement.body.items)
        ends = [
            variables.value_of(
                inner, inner.binding(name.value), name, Demand(start.type.element, start)
            )
            for name, start in zip(self._carried, carried, strict=True)
        ]
        given = [variables.value_of(inner, binding, name) for name, binding in yields.values()]
        if self._statement.condition:
            going = self._going(inner, turn)
        return _Body(
            inner.graph,
            blocks.give(inner, [going, *ends, *given]),
            [name for name, _ in yields.values()],
        )

    def _bind_index(self, scope: Scope, turn: Value) -> None:
        target, emit = self._statement.target, expressions.Emitter(scope, self._place)
        if target and self._range:
            _, start, step = self._range
            index = turn if step == 1 else emit("Mul", turn, step)
            variables.assign(
                scope, target, (index if start == 0 else emit("Add", index, start)).name
            )

    def _going(self, scope: Scope, turn: Value | None) -> Value:
        """Whether to take the first turn, or the one after `turn`."""
        emit, (*_, target, _, condition, _) = (
            expressions.Emitter(scope, self._place),
            self._statement,
        )
        if condition is None:
            return expressions.value_of(scope, emit.literal(True))
        if (
            target
            and self._range
            and scope.names.body.is_read(target.value, condition, inside=True)
        ):
            following = (
                emit("Add", turn, 1) if turn else expressions.value_of(scope, emit.literal(0))
            )
            value = self._if_in_range(scope, following, condition)
        else:
            value = blocks.condition(scope, condition)
        if not value.type.shape:
            return value
        op, results = callees.standard_op("Reshape"), scope.fresh()
        operands = [value, expressions.value_of(scope, emit.literal([]))]
        (type,) = nodes.emit_construct(scope, "condition", op, operands, results, condition)
        return Value(results.names[0], type, condition)

    def _if_in_range(self, scope: Scope, turn: Value, condition: ast.Expression) -> Value:
        """A condition that uses the index is not computed for one past the end."""
        assert self._range is not None
        name, outer = ast.Name(*condition[:2], "going", _GOING), scope.names
        scope.names = outer.block()
        try:
            self._bind_index(scope, turn)
            scope.names.bindings[_GOING] = expressions.Emitter(scope, condition)(
                "Less", turn, self._range.turns
            ).name
            assign = ast.Assign(
                *condition[:2], None, [ast.Target(*condition[:2], None, name)], condition
            )
            frame, scope.frame = scope.frame, None
            branches.lower(
                scope,
                ast.If(*condition[:2], False, name, ast.Items(*condition[:2], [assign]), None),
                _GOING,
            )
            scope.frame = frame
            return blocks.condition(scope, name)
        finally:
            scope.names = outer


def _keeps_rank(before: Type, after: Type) -> bool:
    if before.shape is None or after is POISONED:
        return True
    return after.shape is not None and len(after.shape) == len(before.shape)


def _yielded_and_read(scope: Scope, statement: ast.For) -> list[ast.Name]:
    """With a first value above the loop, `yield sum = sum + x` goes on from the turn before."""
    body = statement.body.items
    names = [each.name for each in body if isinstance(each, ast.Yield)]
    outer = [name for name in names if _is_carried(scope, name.value)]
    # The `yield` itself counts as one reading.
    read = names_read(body) if outer else []
    return [name for name in outer if read.count(name.value) > 1]


def _hide(scope: Scope, name: ast.Name) -> None:
    """What a loop assigns and cannot carry would else have its first meaning in every turn."""
    found = scope.binding(name.value)
    if isinstance(found, Tree):
        kind, help = "a group of weights", "to go from one group to the next, use `static for`"
    elif found is None and scope.size_source(name.text):
        kind, help = "a size", f"give it a name above the loop, as in `size = {name.text}`"
    else:
        return
    scope.names.bindings[name.value] = Gone(name, f"a loop cannot carry {kind}", help)


def _is_carried(scope: Scope, name: str) -> bool:
    found = scope.binding(name)
    return (
        found.is_tensor
        if isinstance(found, Tree)
        else bool(found) and not isinstance(found, Gone) and name != "_"
    )


def _range_of(scope: Scope, iterable: ast.Expression) -> _Range:
    if not isinstance(iterable, ast.Call) or evaluation.built_in(scope, iterable) != "range":
        help = "write `for i in range(n)` and index by i; over a list or weights, use `static for`"
        raise Problem("syntax", iterable, "a `for` loop goes over a range", help=help)
    emit = expressions.Emitter(scope, iterable)
    bounds = [_integer(emit, each) for each in evaluation.arguments_of(iterable, 3)]
    start, stop, step = [0, *bounds, 1][:3] if len(bounds) == 1 else [*bounds, 1][:3]
    if step == 0:
        raise Problem("bad_index", iterable, "a range cannot step by 0")
    count: int | Value
    if isinstance(start, int) and isinstance(stop, int) and isinstance(step, int):
        count = max(-((start - stop) // step), 0)
    else:
        count = stop if start == 0 else emit("Sub", stop, start)
        if step != 1:  # rounds away from zero; a count below zero means no turn
            sign = (1 if step > 0 else -1) if isinstance(step, int) else emit("Sign", step)
            rounding = (
                step - sign
                if isinstance(step, int) and isinstance(sign, int)
                else emit("Sub", step, sign)
            )
            count = emit("Div", emit("Add", count, rounding), step)
    return _Range(expressions.value_of(scope, emit.literal(count)), start, step)


def _integer(emit: expressions.Emitter, syntax: ast.Expression) -> int | Value:
    scope = emit.scope
    if evaluation.is_static(scope, syntax):
        return evaluation.integer(scope, syntax)
    value = expressions.value_of(scope, syntax)
    type = value.type
    if BY_NUMBER[type.element].kind not in ("int", "uint", "undefined") or any(
        differ(dim, 1) for dim in type.shape or ()
    ):
        raise Problem("type_mismatch", syntax, f"a range takes single integers, but this is {type}")
    return emit.cast(emit("Reshape", value, []) if type.shape else value, INT64)
