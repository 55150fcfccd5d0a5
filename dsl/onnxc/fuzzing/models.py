"""A valid model from a seed."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, partial
from random import Random

from onnxc.checker.versions import lowest_ir_version
from onnxc.diagnostics import quoted
from onnxc.diagnostics.spelling import nearest
from onnxc.fuzzing import bodies, elementwise, layers, layout
from onnxc.fuzzing.draft import Draft, Misfit
from onnxc.fuzzing.idioms import IDIOMS
from onnxc.ir.editing import use_counts
from onnxc.ir.graph import Declared, Header, Model
from onnxc.operators import native, registry, versions
from onnxc.passes.cleanup import drop_dead
from onnxc.support import limits

RECIPES = {**elementwise.RECIPES, **layout.RECIPES, **layers.RECIPES, **bodies.RECIPES}
# These have the most attributes to get wrong.
_FREQUENT = ("Resize", "Resize", "Conv", "ConvTranspose", "MaxPool", "AveragePool", "If", "Loop")
_OLDEST_OPSET = 9
_IDIOM_SHARE, _CALL_SHARE = 0.12, 0.02
_TRIES = 200


@cache
def _operators_at(opset: int) -> list[str]:
    found = (registry.find("", name, opset) for name in RECIPES)
    return [
        each.name for each in found if each and each.origin == "onnx" and not each.is_deprecated
    ]


def operators_of(ops: Iterable[str] | None, opset: int) -> list[str]:
    """Raises `ValueError` for what no model can be made of."""
    newest = native.newest_versions()[""]
    if not _OLDEST_OPSET <= opset <= newest:
        raise ValueError(f"random models have an opset from {_OLDEST_OPSET} to {newest}")
    known = _operators_at(opset)
    wanted = known if ops is None else sorted({ops} if isinstance(ops, str) else set(ops))
    for name in (each for each in wanted if each not in known):
        meant = None if name in RECIPES else nearest(name, known)
        help = f"; did you mean {quoted(meant)}?" if meant else ""
        raise ValueError(f"random models of opset {opset} have no operator {quoted(name)}{help}")
    if not wanted:
        raise ValueError("a model needs at least one operator")
    return wanted


def random_model(seed: int, ops: Iterable[str] | None, opset: int, nodes: int) -> Model:
    """Its main graph has that many nodes. Raises `ValueError`."""
    if not 1 <= nodes <= limits.RANDOM_NODES:
        raise ValueError(f"a random model has from 1 to {limits.RANDOM_NODES:,} nodes")
    draft = Draft(Random(str(seed)), opset, operators_of(ops, opset))
    frequent = [each for each in _FREQUENT if each in draft.operators]
    operators, failures = [*draft.operators, *frequent], 0

    def step(recipe: Callable[[], object]) -> None:
        recipe()
        if len(draft.main.nodes) > nodes:
            raise Misfit

    while len(draft.main.nodes) < nodes:
        operator = draft.random.choice(operators)
        recipe: Callable[[], object] = partial(RECIPES[operator], draft, operator)
        if draft.chance(_IDIOM_SHARE):
            recipe = partial(draft.random.choice(IDIOMS), draft)
        elif ops is None and draft.chance(_CALL_SHARE):
            recipe = partial(bodies.call, draft)
        failures = 0 if draft.attempt(partial(step, recipe)) else failures + 1
        if failures > _TRIES:
            raise ValueError(f"no model of opset {opset} can be made of these operators")
    return _finished(draft)


def _finished(draft: Draft) -> Model:
    """Each value that nothing reads is an output, and now and then another."""
    graph = draft.main
    used = use_counts(graph)
    results = (name for node in graph.nodes for name in node.outputs)
    graph.outputs = [
        Declared(name, draft.types[name].without_data())
        for name in results
        if not used[name] or (draft.types[name].kind == "tensor" and draft.chance(0.05))
    ]
    drop_dead(graph)
    used = use_counts(graph)
    graph.inputs = [each for each in graph.inputs if used[each.name]]
    model = Model(graph, Header())
    model.functions = draft.functions
    model.opsets = {"": draft.opset} | ({bodies.FUNCTION_DOMAIN: 1} if draft.functions else {})
    model.ir_version = max(lowest_ir_version(model), versions.IR_VERSIONS["initializer"])
    return model
