"""Gives inputs the shapes that are asked for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from onnxc.analysis.constants import constant_of
from onnxc.codec.references import change_sizes, replace_type
from onnxc.diagnostics import counted, quoted
from onnxc.ir import sizes
from onnxc.ir.editing import reads, unshadow
from onnxc.ir.graph import Declared, Graph
from onnxc.ir.types import UNKNOWN, Dim, Type, declared_dim
from onnxc.operators import versions
from onnxc.passes import cleanup
from onnxc.passes.declarations import unlist_weights
from onnxc.passes.inline import INLINE
from onnxc.passes.job import Job, Pass, Untransformable
from onnxc.passes.naming import unknown
from onnxc.passes.optimise.editor import CONSTANTS_OF_ANY_TYPE
from onnxc.passes.resizing.batch import open_batch
from onnxc.passes.resizing.fix_sizes import LARGEST, follow_inputs
from onnxc.passes.resizing.lengths import open_lengths
from onnxc.support.records import NamedTuple
from onnxc.tensors.elements import INT32, INT64

Shapes = Mapping[str, Sequence[int | str]]


class _Opening(NamedTuple):
    """A fixed size that is to be another, or open. `symbol` stands for it meanwhile."""

    input: Declared
    axis: int
    old: int
    symbol: str

    @property
    def is_batch(self) -> bool:
        """What was exported for one token, too, is right for more only if they stay apart."""
        return self.axis == 0 or self.old == 1


def input_shapes(shapes: Shapes) -> Pass:
    return Pass("cannot change the sizes of {}", partial(_resize, shapes=shapes))


def _resize(job: Job, shapes: Shapes) -> bool:
    graph = job.model.graph
    inputs = {each.name: each for each in graph.inputs}
    for name, shape in shapes.items():
        _refuse_misfit(graph, name, shape)
    followers = _followers(graph, shapes)
    if openings := list(_openings(job, inputs, shapes)):
        _open(job, openings)
    for each in graph.inputs:
        if each.name in shapes:
            _declare(each, each.type._replace(shape=tuple(shapes[each.name])))
        else:
            change_sizes(each, lambda _, dim: followers.get(dim, dim))
    follow_inputs(job, followers.keys())
    _redeclare(graph, {each.input.name for each in openings})
    return True


def _refuse_misfit(graph: Graph, name: str, shape: Sequence[int | str]) -> None:
    stored = {each.name for each in graph.initializers}
    inputs = {each.name: each.type for each in graph.inputs if each.name not in stored}
    if name not in inputs:
        raise unknown("there is no input", name, inputs)
    if inputs[name].kind != "tensor":
        raise Untransformable(f"{quoted(name)} is no tensor")
    if (old := inputs[name].shape) is not None and len(old) != len(shape):
        raise Untransformable(
            f"{quoted(name)} is {inputs[name]}, but is given {counted(len(shape), 'size')}"
        )
    for dim in shape:
        if declared_dim(dim) is None or (isinstance(dim, int) and dim > LARGEST):
            raise Untransformable(f"{dim!r} is no size; write a number, or a name such as N")


def _followers(graph: Graph, shapes: Shapes) -> dict[Dim, Dim]:
    """What becomes of each symbol, where all who name it agree."""
    found: dict[Dim, set[Dim]] = {}
    for each in graph.inputs:
        for old, new in zip(each.type.shape or (), shapes.get(each.name, ()), strict=False):
            if isinstance(old, str):
                found.setdefault(old, set()).add(new)
    loose = graph.loose_symbols()
    return {old: new.pop() for old, new in found.items() if len(new) == 1 and old not in loose}


def _openings(job: Job, inputs: Mapping[str, Declared], shapes: Shapes) -> Iterator[_Opening]:
    symbols: dict[tuple[int, int | str, bool], str] = {}
    for name, shape in shapes.items():
        for axis, (old, new) in enumerate(zip(inputs[name].type.shape or (), shape, strict=False)):
            if isinstance(old, int) and old >= 0 and old != new:
                opening = _Opening(inputs[name], axis, old, "")
                if not old:
                    raise Untransformable(
                        f"{quoted(name)} is empty, so its sizes cannot be followed"
                    )
                key = old, new, opening.is_batch
                yield opening._replace(symbol=symbols.setdefault(key, job.names.new("size")))


def _open(job: Job, openings: Sequence[_Opening]) -> None:
    graph = job.model.graph
    if any([INLINE.run(job), unlist_weights(job.model), unshadow(graph, job.names)]):
        job.retype()
    if lengths := [each for each in openings if not each.is_batch]:
        _open_lengths(job, lengths)
    for symbol in dict.fromkeys(each.symbol for each in openings if each.is_batch):
        group = [each for each in openings if each.symbol == symbol]
        axes = {each.input.name: each.axis for each in group}
        if len(axes) < len(group):
            raise Untransformable("an input cannot have one batch on two of its axes")
        open_batch(job, axes, group[0].old)
        _set_sizes(group)
        job.retype()
    cleanup.drop_dead(graph)
    _store_constants(job)


def _open_lengths(job: Job, lengths: Sequence[_Opening]) -> None:
    """A trial at other sizes shows what still has the old ones baked in."""
    old_sizes = {each.symbol: each.old for each in lengths}
    _set_sizes(lengths)
    open_lengths(job, {each.input.name: each.input.type for each in lengths}, old_sizes)
    _store_constants(job)
    for symbol in old_sizes:
        _set_sizes(lengths, old_sizes | {symbol: 3 * old_sizes[symbol]})
        job.refuse_errors(f"at a size of {3 * old_sizes[symbol]}")
    _set_sizes(lengths)
    job.retype()


def _store_constants(job: Job) -> None:
    """At the oldest opsets, only an initializer can hold integers."""
    model = job.model
    for graph in model.all_graphs() if model.opsets[""] < CONSTANTS_OF_ANY_TYPE else ():
        found = {node: constant_of(node) for node in graph.nodes}
        moved = {
            node: each for node, each in found.items() if each and each.element in (INT32, INT64)
        }
        graph.initializers += (
            each._replace(name=node.first_output) for node, each in moved.items()
        )
        graph.nodes = [node for node in graph.nodes if node not in moved]
        model.ir_version = max(model.ir_version or 0, versions.IR_VERSIONS["initializer"])


def _set_sizes(openings: Sequence[_Opening], numbers: Mapping[str, int] = {}) -> None:
    """Each gets its symbol, or the number for it."""
    for each in openings:
        shape = list(each.input.type.shape or ())
        shape[each.axis] = numbers.get(each.symbol, each.symbol)
        _declare(each.input, each.input.type._replace(shape=tuple(shape)))


def _declare(declared: Declared, type: Type) -> None:
    """Notes stay, and so do denotations where the rank does."""
    if type.shape is not None and None not in type.shape and declared.type.shape is not None:
        change_sizes(declared, lambda axis, _: (type.shape or ())[axis])
    else:
        replace_type(declared, type)


def _redeclare(graph: Graph, changed: set[str], is_body: bool = False) -> None:
    """What was declared of the values that follow from an opened size holds no longer."""
    for node in graph.nodes if changed else ():
        if not changed.isdisjoint(reads(node)):
            changed.update(filter(None, node.outputs))
            for inner in node.op.graphs:
                _redeclare(inner, changed | {each.name for each in inner.inputs}, is_body=True)
    graph.value_infos = [each for each in graph.value_infos if each.name not in changed]
    for each in (*graph.outputs, *(graph.inputs if is_body else ())):
        inferred, shape = graph.types.get(each.name, UNKNOWN).without_data(), each.type.shape
        if each.name in changed and inferred.kind != "tensor":
            _declare(each, each.type.without_shape())
        elif each.name in changed and shape is not None:
            dims = inferred.shape if inferred.shape is not None else (None,) * len(shape)
            _declare(each, each.type._replace(shape=tuple(map(sizes.when_not_empty, dims))))
