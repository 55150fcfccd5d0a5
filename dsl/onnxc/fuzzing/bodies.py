"""Recipes for If, Loop, Scan and calls of functions. Each body keeps the type of one value."""

from __future__ import annotations

from functools import partial

from onnxc.fuzzing import elementwise, layers
from onnxc.fuzzing.draft import NUMBERS, SINGLES, Draft, Misfit, Value, table
from onnxc.ir.graph import Attribute, Declared, Function, Graph, Header, Node, Op
from onnxc.ir.types import tensor
from onnxc.tensors.elements import BOOL, INT64
from onnxc.wire.encode import FUNCTION

FUNCTION_DOMAIN = "random"
_DEEPEST = 2
_TRIES = 8


def _chain(draft: Draft, x: Value) -> Value:
    """A few nodes that give another value of the same type."""
    recipes = {**elementwise.RECIPES, **layers.RECIPES, **RECIPES}
    usable = [each for each in draft.operators if each in recipes and each not in layers.RECIPES]
    usable += [
        each for each in ("Add", "Mul", "MatMul", "Gemm", "If", "Loop") if each in draft.operators
    ]
    ends = [x]

    def extend(operator: str) -> None:
        draft.focus, count = ends[-1], len(draft.graph.nodes)
        recipes[operator](draft, operator)
        made = draft.graph.nodes[-1].first_output if len(draft.graph.nodes) > count else ""
        ends.append(Value(made, *x[1:]))
        if not made or draft.types[made].without_data() != tensor(x.element, x.shape):
            ends.pop()
            raise Misfit

    length = draft.random.randint(1, 3)
    for _ in range(_TRIES if usable else 0):
        if len(ends) <= length:
            draft.attempt(partial(extend, draft.random.choice(usable)))
    return ends[-1] if len(ends) > 1 else draft.add("Identity", x)


def _give(draft: Draft, *values: Value) -> None:
    draft.graph.outputs += [
        Declared(each.name, tensor(each.element, each.shape)) for each in values
    ]


def _start(draft: Draft, ranks: tuple[int, ...] = (0, 1, 2, 2, 3)) -> Value:
    if draft.depth >= _DEEPEST:
        raise Misfit
    return draft.pick(NUMBERS, ranks)


def _if(draft: Draft, operator: str) -> None:
    x, branches = _start(draft), {}
    if {"ReduceMax", "Greater"} <= {*draft.operators} and x.rank and draft.chance(0.4):
        condition = draft.add("Greater", draft.add("ReduceMax", x, keepdims=0), draft.scalar(1, x))
    else:
        condition = draft.of_type(BOOL, ()) if draft.chance(0.4) else draft.input(BOOL, ())
    for name in ("then_branch", "else_branch"):
        branches[name] = Graph(name)
        with draft.inside(branches[name], []):
            _give(draft, _chain(draft, x))
    draft.add(operator, condition, **branches)


def _loop(draft: Draft, operator: str) -> None:
    x, body = _start(draft), Graph("body")
    turns = (
        draft.constant(draft.one_of(0, 1, 2, 3, 3)) if draft.chance(0.7) else draft.input(INT64, ())
    )
    turn, going, state = (
        Value(draft.fresh("turn"), INT64, ()),
        Value(draft.fresh("going"), BOOL, ()),
        x._replace(name=draft.fresh("state")),
    )
    with draft.inside(body, [turn, going, state]):
        may_stop = "Less" in draft.operators and draft.chance(0.3)
        goes_on = (
            draft.add("Less", turn, draft.constant(1)) if may_stop else draft.add("Identity", going)
        )
        _give(
            draft,
            goes_on,
            _chain(draft, state),
            *([_chain(draft, state)] if x.rank and draft.chance(0.4) else []),
        )
    draft.add_many(operator, len(body.outputs) - 1, turns, draft.constant(True, BOOL), x, body=body)


def _scan(draft: Draft, operator: str) -> None:
    x, body = _start(draft, (2, 3)), Graph("body")
    axis = draft.axis(x.rank) if draft.chance(0.3) else 0
    shape = tuple(each for at, each in enumerate(x.shape) if at != axis % x.rank)
    first = draft.of_type(x.element, shape)
    state, item = (Value(draft.fresh(stem), x.element, shape) for stem in ("state", "item"))
    with draft.inside(body, [state, item]):
        total = (
            draft.add("Add", state, item)
            if "Add" in draft.operators
            else draft.add("Identity", item)
        )
        _give(draft, total, _chain(draft, total))
    draft.add_many(
        operator,
        2,
        first,
        x,
        body=body,
        num_scan_inputs=1,
        scan_input_axes=[axis] if axis else None,
        scan_input_directions=draft.one_of(None, None, [1]),
        scan_output_axes=draft.one_of(None, None, None, [1]),
        scan_output_directions=draft.one_of(None, None, None, [1]),
    )


def call(draft: Draft) -> None:
    """Defines a function, and calls it once or twice."""
    x, body = draft.pick(SINGLES), Graph(draft.fresh("F"))
    parameter = x._replace(name=draft.fresh("a"))
    with draft.inside(body, [parameter], is_function=True):
        _give(draft, _chain(draft, parameter))
    body.inputs, body.outputs = (
        [Declared(each.name) for each in group] for group in (body.inputs, body.outputs)
    )
    header = Header(FUNCTION.text("domain", FUNCTION_DOMAIN))
    function = Function((FUNCTION_DOMAIN, body.name or "", ""), body, header)
    function.opsets = {"": draft.opset}
    draft.functions.append(function)
    _take_attribute_from_caller(function)
    for _ in range(draft.one_of(1, 1, 2)):
        given = [
            each._replace(kind="float", value=draft.one_of(0.25, 1.5))
            for each in function.attributes
        ]
        name = draft.fresh("v")
        draft.graph.nodes.append(
            Node(Op(function.key[1], given, FUNCTION_DOMAIN), [x.name], [name])
        )
        draft.types[name] = tensor(x.element, x.shape)
        x = draft.result(name)


def _take_attribute_from_caller(function: Function) -> None:
    for node in function.body.nodes:
        if node.op.attribute("alpha"):
            reference = Attribute("alpha", "float", reference="factor")
            node.op = node.op.with_attributes(
                [reference if each.name == "alpha" else each for each in node.op.attributes]
            )
            function.attributes = [Attribute("factor", "")]


RECIPES = table(("If", _if), ("Loop", _loop), ("Scan", _scan))
