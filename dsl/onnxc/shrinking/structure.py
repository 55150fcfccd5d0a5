"""Variants with fewer nodes. A node is known by its first output, which copies keep."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import count

import numpy

from onnxc.analysis.arrays import make_node, tensor_of
from onnxc.analysis.constants import constant_of
from onnxc.ir.editing import copied, producers, reads, replace_uses, spliced, use_counts
from onnxc.ir.fresh_names import ModelNames
from onnxc.ir.graph import Declared, Graph, Model, Node
from onnxc.ir.types import UNKNOWN, Type
from onnxc.operators.versions import IR_VERSIONS
from onnxc.passes.inline import INLINE
from onnxc.passes.job import Job, Untransformable
from onnxc.shrinking.candidates import Candidate, rank_only
from onnxc.syntax.strings import is_bare

# How far up the graph a value's stand-in is looked for.
_MOST_ANCESTORS = 64
# Operators whose operands after the first settle a shape. Those of the last two all do.
_SHAPING = (
    *("Reshape", "Expand", "Tile", "Slice", "Split", "Squeeze", "Unsqueeze", "Pad", "Resize"),
    *("Upsample", "TopK", "Reduce", "ConstantOfShape", "Range"),
)


def keys_of(nodes: Sequence[Node]) -> list[str]:
    """Constants are left out, since they go with the nodes that read them."""
    return list(dict.fromkeys(node.first_output for node in nodes if constant_of(node) is None))


def without(
    candidate: Candidate, keys: Collection[str], kept_inputs: Collection[str], with_defaults: bool
) -> Candidate | None:
    """Cuts nodes out of the main graph. What they read becomes outputs, and what they gave inputs.

    With defaults, the model itself holds the captured values, for a check that is given no others.
    """
    model, feeds = candidate.draft(), dict(candidate.feeds)
    graph = model.graph
    gone = [node for node in graph.nodes if node.first_output in keys]
    graph.nodes = [node for node in graph.nodes if node.first_output not in keys]
    lost = {name: None for node in gone for name in node.outputs if name}
    graph.outputs = [each for each in graph.outputs if each.name not in lost]
    makers = producers(graph)
    exposed = {
        name: None
        for node in gone
        for name in reads(node)
        if name in makers and constant_of(makers[name]) is None and name not in graph.output_names
    }
    graph.outputs += [Declared(name, rank_only(candidate.type(name))) for name in exposed]
    graph.value_infos = [each for each in graph.value_infos if each.name not in {*lost, *exposed}]
    used, parameters = use_counts(graph), parameters_of(model)
    for name in filter(used.__contains__, lost):
        value = candidate.values.get(name)
        is_constant = isinstance(value, numpy.ndarray) and name in parameters and value.ndim <= 1
        if is_constant or (with_defaults and isinstance(value, numpy.ndarray)):
            graph.initializers.append(tensor_of(numpy.asarray(value), name))
        if is_constant:  # so that the shapes that follow from it stay known
            model.ir_version = max(model.ir_version or 0, IR_VERSIONS["initializer"])
            continue
        graph.inputs.append(Declared(name, candidate.type(name)))
        if name in candidate.values:
            feeds[name] = value
    variant = candidate.variant(model, feeds, exposed, kept_inputs)
    if variant and candidate.runs_to_its_end:
        variant.values = candidate.values  # the nodes that are left compute what they did
    return variant


def parameters_of(model: Model) -> set[str]:
    """The values that are read as shapes, axes and the like."""
    return {
        name
        for node in model.all_nodes()
        if node.op.standard_name.startswith(_SHAPING)
        for name in node.inputs[0 if node.op.name in _SHAPING[-2:] else 1 :]
    }


def bypassed(candidate: Candidate, keys: Collection[str]) -> Candidate | None:
    """In any graph, what read these nodes reads the nearest earlier value of the same type."""
    model, has_changed = candidate.draft(), False
    for graph, type_of in list(_typed_graphs(candidate, model)):
        makers, stand_ins = producers(graph), dict[str, str]()
        for node in graph.nodes:
            if node.first_output in keys:
                for name in filter(None, node.outputs):
                    if found := _stand_in(name, makers, keys, type_of):
                        stand_ins[name] = found
        used = {name for node in graph.nodes for name in reads(node)}
        has_changed |= not used.isdisjoint(stand_ins)
        replace_uses(graph, stand_ins)
        for name in stand_ins.keys() & set(graph.output_names):
            node = makers[name]
            if len(node.outputs) == 1 and graph is not model.graph:
                has_changed |= node.op.standard_name != "Identity"
                node.op, node.inputs = make_node("Identity", [], []).op, [stand_ins[name]]
    return candidate.variant(model) if has_changed else None


def _typed_graphs(
    candidate: Candidate, draft: Model
) -> Iterator[tuple[Graph, Callable[[str], Type]]]:
    """A body's values have no captured types, and those of a function often no types at all."""
    yield draft.graph, candidate.type
    for body, typed in zip(draft.bodies(), candidate.model.bodies(), strict=True):
        types = {name: type for each in typed.all_graphs() for name, type in each.types.items()}

        def type_of(name: str, types: dict[str, Type] = types) -> Type:
            return types.get(name, UNKNOWN).without_data()

        yield from ((graph, type_of) for graph in body.all_graphs() if graph is not draft.graph)


def _stand_in(
    name: str, makers: dict[str, Node], keys: Collection[str], type_of: Callable[[str], Type]
) -> str | None:
    pending, seen = deque([name]), {name, ""}
    while pending and len(seen) < _MOST_ANCESTORS + len(keys):
        node = makers.get(each := pending.popleft())
        stays = node is None or (node.first_output not in keys and constant_of(node) is None)
        if stays and type_of(each) == type_of(name):
            return each
        earlier = [each for each in dict.fromkeys(reads(node) if node else ()) if each not in seen]
        # What is computed comes before a weight.
        pending.extend(sorted(earlier, key=lambda each: each not in makers))
        seen.update(earlier)
    return None


def without_outputs(candidate: Candidate, names: Collection[str]) -> Candidate | None:
    model = candidate.draft()
    model.graph.outputs = [each for each in model.graph.outputs if each.name not in names]
    return candidate.variant(model)


def inlined(candidate: Candidate) -> Candidate | None:
    if not candidate.model.functions:
        return None
    model = candidate.draft()
    try:
        INLINE.run(Job(model, candidate.loaded.source))
    except Untransformable:
        return None
    return candidate.variant(model)


def opened(candidate: Candidate, key: str) -> Iterator[Candidate | None]:
    """An If as each of its branches, the taken one first; a Loop as its first turn."""
    if (node := producers(candidate.graph).get(key)) is None:
        return
    prefix, bodies = ModelNames(candidate.model).new(key), []
    if node.op.standard_name == "If":
        is_true = numpy.all(candidate.values.get(node.inputs[0], True))
        names = ("then_branch", "else_branch")[:: 1 if is_true else -1]
        bodies = [spliced(node.op.get(name), prefix, {}, node.outputs, None) for name in names]
    elif node.op.standard_name == "Loop":
        bodies = [_first_turn(node, prefix, candidate.model.opsets[""])]
    for body in bodies:
        model, index = candidate.draft(), candidate.graph.nodes.index(node)
        model.graph.nodes[index : index + 1] = body.nodes
        model.graph.initializers += body.initializers
        yield candidate.variant(model, loose_outputs=loosen(model))


def loosen(model: Model) -> list[str]:
    """Takes back the declared sizes, for an edit that changes them. Gives the outputs."""
    graph = model.graph
    graph.value_infos = []
    graph.outputs = [Declared(each.name, rank_only(each.type)) for each in graph.outputs]
    return graph.output_names


def _first_turn(node: Node, prefix: str, opset: int) -> Graph:
    loop = node.op.get("body")
    carried = len(node.inputs) - 2
    turn, goes_on, axes = (f"{prefix}_{each}" for each in ("turn", "goes_on", "axes"))
    given = dict(
        zip((each.name for each in loop.inputs), [turn, goes_on, *node.inputs[2:]], strict=False)
    )
    rows = {
        name: f"{prefix}_row_{index}" for index, name in enumerate(node.outputs[carried:]) if name
    }
    body = spliced(
        loop, prefix, given, ["", *(rows.get(name, name) for name in node.outputs)], None
    )
    constants = {turn: numpy.int64(0), goes_on: numpy.True_, axes: numpy.zeros(1, numpy.int64)}
    body.initializers += [tensor_of(numpy.asarray(each), name) for name, each in constants.items()]
    for name, row in rows.items():
        if opset < 13:
            body.nodes.append(make_node("Unsqueeze", [row], [name], axes=[0]))
        else:
            body.nodes.append(make_node("Unsqueeze", [row, axes], [name]))
    return body


def without_unused_inputs(candidate: Candidate) -> Candidate | None:
    return candidate.variant(candidate.draft(), kept_inputs=())


def without_defaults(candidate: Candidate, names: Collection[str]) -> Candidate | None:
    model = candidate.draft()
    model.graph.initializers = [each for each in model.graph.initializers if each.name not in names]
    return candidate.variant(model)


def with_plain_names(candidate: Candidate) -> Candidate | None:
    """Without labels, notes and value_info, and with short names for those that are unwieldy."""
    model, graph = candidate.draft(), candidate.graph
    taken = set(ModelNames(model).definitions)
    stems = dict.fromkeys(graph.defined_names(), "h")
    stems |= {each.name or "": "w" for each in graph.initializers}
    stems |= dict.fromkeys(graph.output_names, "y") | {each.name: "x" for each in graph.inputs}
    names = {}
    for name, stem in stems.items():
        if not is_bare(name) or "__" in name:
            short = (f"{stem}{number or ''}" for number in count())
            names[name] = next(each for each in short if each not in taken)
            taken.add(names[name])
    model.graph = copied(graph, names)
    for each in model.all_graphs():
        each.value_infos = []
        for node in each.nodes:
            node.name, node.extra = None, b""
    feeds = {names.get(name, name): value for name, value in candidate.feeds.items()}
    return candidate.variant(model, feeds)
