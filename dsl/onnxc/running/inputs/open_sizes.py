"""Chooses numbers for the open sizes of a model's inputs, such that the model runs.

The checker is asked, with numbers in the place of the symbols. While it finds a node that cannot
take them, the sizes that reach that node are changed.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, cycle
from typing import NamedTuple

from onnxc.checker.model import check_model
from onnxc.ir import sizes
from onnxc.ir.editing import copied_model, producers
from onnxc.ir.graph import Declared, Model, Node
from onnxc.ir.sizes import Dim
from onnxc.ir.types import UNKNOWN, Type, is_fixed
from onnxc.running.inputs.feeds import Use, fixed_names, open_shape, required_inputs
from onnxc.running.inputs.random_integers import INDEXING
from onnxc.source import Source
from onnxc.support import limits

Sizes = dict[str, int]
# At a size of 1 a Softmax or a Transpose could do anything, and equal sizes hide a swap of axes.
_DISTINCT = range(2, 18)
# At 2, `x[1:]` is `x[-1:]`, and a causal mask is a sliding window.
LARGER = (11, 9, 13, 10, 17, 12)
_FACTORS = (2, 4, 8, 16, 32, 64)
_OTHERS = (*range(2, 33), 48, 64, 96, 128, 224, 256, 512, 1024)
# For what only a run can tell, as with a custom operator.
_UNIFORM = (2, 8, 32, 224, 1)
_MOST_CHECKED_NODES = 500_000
_MOST_CHECKS = 1000
_MOST_ANCESTORS = 200


def open_symbols(model: Model, given: Mapping[str, object], settled: Sizes) -> list[str]:
    """Of the inputs that are to be made up."""
    missing = set(required_inputs(model.graph)) - set(fixed_names(given))
    dims = (dim for each in model.graph.inputs if each.name in missing for dim in open_shape(each))
    return [dim for dim in dict.fromkeys(dims) if isinstance(dim, str) and dim not in settled]


def distinct(
    model: Model,
    symbols: list[str],
    settled: Sizes,
    others: Sequence[Use] = (),
    among: Sequence[int] = _DISTINCT,
) -> Iterator[Sizes]:
    """The best choice, and then what to try if that does not run."""
    start = dict(zip(symbols, cycle(among)))
    for symbol in symbols:  # an exporter may name a size `past + seq`
        spelt = sizes.substitute(sizes.parse(symbol), settled | start)
        start[symbol] = spelt if isinstance(spelt, int) and spelt > 1 else start[symbol]
    return _choices(model, start, settled, others)


def smallest(model: Model, symbols: list[str], settled: Sizes) -> Iterator[Sizes]:
    """For a model that does not run where all are 1."""
    ones = dict.fromkeys(symbols, 1)
    return (each for each in _choices(model, ones, settled, ()) if each != ones)


def shown(chosen: Mapping[str, int]) -> str:
    return ", ".join(f"{name} = {size}" for name, size in chosen.items())


def _choices(model: Model, start: Sizes, settled: Sizes, others: Sequence[Use]) -> Iterator[Sizes]:
    if not start:
        yield {}
        return
    with limits.room_to_work:
        search = _Search(model, list(start), settled, others)
        best = search.repaired(start)
    yield best
    for size in _UNIFORM:
        uniform = dict.fromkeys(start, size) | search.fixed
        with limits.room_to_work:
            is_worth_a_run = uniform != best and search.accepts(uniform)
        if is_worth_a_run:
            yield uniform


class _Obstacle(NamedTuple):
    """`numbers` are sizes that were met there, and that may be the ones to take."""

    position: int
    symbols: list[str]
    numbers: list[int]
    is_error: bool = True


class _Probe:
    """A copy of a model, which is checked again and again with other sizes."""

    def __init__(self, model: Model, shapes: Mapping[str, Sequence[Dim]]) -> None:
        self._model, self._shapes = _without_calls(model), shapes
        self._inputs = self._model.graph.inputs
        self.nodes = self._model.all_nodes()
        self._wrong_anyway = self._check({})
        self._symbolic = self._types
        self._bounds = dict(self._indexed_by_ranges())

    def obstacles(self, chosen: Sizes) -> Iterator[_Obstacle]:
        wrong = self._check(chosen) - self._wrong_anyway
        for position, node in enumerate(self.nodes):
            if node in wrong or self._is_emptied(node):
                yield _Obstacle(position, self._symbols(node), self._numbers(node), node in wrong)
            elif node in self._bounds:
                symbol, lengths = self._bounds[node]
                numbers = [sizes.substitute(each, chosen) for each in lengths]
                longest = max((each for each in numbers if isinstance(each, int)), default=0)
                if longest and chosen.get(symbol, longest) != longest:
                    yield _Obstacle(position, [symbol], [longest], False)

    def _check(self, chosen: Sizes) -> set[object]:
        graph = self._model.graph
        graph.inputs = [self._sized(each, chosen) for each in self._inputs]
        problems = check_model(
            self._model, Source(""), trusts_declarations=False, gives_warnings=False
        )
        self._types = {
            name: each for inner in graph.all_graphs() for name, each in inner.types.items()
        }
        return {each.subject for each in problems if each.is_error}

    def _sized(self, input: Declared, chosen: Sizes) -> Declared:
        if input.type.kind != "tensor" or input.name not in self._shapes:
            return input
        shape = tuple(sizes.substitute(dim, chosen) for dim in self._shapes[input.name])
        return Declared(input.name, input.type._replace(shape=shape))

    def _is_emptied(self, node: Node) -> bool:
        """As `x[5:]` is at a small size. It would run, and show nothing."""
        now, ever = (
            types.get(node.first_output, UNKNOWN) for types in (self._types, self._symbolic)
        )
        return 0 in (now.shape or ()) and 0 not in (ever.shape or (0,))

    def _symbols(self, node: Node) -> list[str]:
        """Those that stand alone come first, since they are the ones to be solved for."""
        dims = [dim for name in node.inputs for dim in _sizes_in(self._symbolic.get(name, UNKNOWN))]
        if None in dims or node.op.graphs:
            dims += (dim for shape in self._shapes.values() for dim in shape)
        lone = [dim for dim in reversed(dims) if type(dim) is str]
        return list(dict.fromkeys(chain(lone, *(sorted(sizes.symbols_of(dim)) for dim in dims))))

    def _numbers(self, node: Node) -> list[int]:
        dims = (dim for name in node.inputs for dim in _sizes_in(self._types.get(name, UNKNOWN)))
        return sorted({dim for dim in dims if isinstance(dim, int) and 1 < dim <= 1 << 16})

    def _indexed_by_ranges(self) -> Iterator[tuple[Node, tuple[str, list[Dim]]]]:
        """A mask that is read at `Range(past + seq)` is meant to be just that long."""
        makers = {
            name: node
            for graph in self._model.all_graphs()
            for name, node in producers(graph).items()
        }
        for node in self.nodes:
            if node.op.standard_name in INDEXING and len(node.inputs) > 1:
                shape = self._symbolic.get(node.inputs[0], UNKNOWN).shape or ()
                if node.op.name == "Gather" and -len(shape) <= node.op.get("axis", 0) < len(shape):
                    shape = (shape[node.op.get("axis", 0)],)
                lengths = [] if is_fixed(shape) else self._ranges_behind(node.inputs[1], makers)
                spare = (
                    set()
                    .union(*map(sizes.symbols_of, shape))
                    .difference(*map(sizes.symbols_of, lengths))
                )
                if len(spare) == 1 and not is_fixed(tuple(lengths)):
                    yield node, (spare.pop(), lengths)

    def _ranges_behind(self, name: str, makers: Mapping[str, Node]) -> list[Dim]:
        pending, seen, lengths = [name], {name}, list[Dim]()
        while pending and len(seen) < _MOST_ANCESTORS:
            node = makers.get(value := pending.pop())
            if node and node.op.name == "Range":
                lengths += self._symbolic.get(value, UNKNOWN).shape or ()
            elif node and node.op.name != "Shape":
                pending += (each for each in node.inputs if each not in seen)
                seen.update(node.inputs)
        return lengths


def _sizes_in(type: Type) -> list[Dim]:
    data = [each for each in type.data or () if not isinstance(each, float)]
    return [*((None,) if type.kind == "unknown" or type.shape is None else type.shape), *data]


def _without_calls(model: Model) -> Model:
    """And with no origins, since to place a problem a binary model would be printed."""
    model = copied_model(model)
    for graph in model.all_graphs():
        graph.origin, graph.value_infos = None, []
        for node in graph.nodes:
            node.origin = None
        for each in (*graph.inputs, *graph.outputs):
            each.origin = None
    if model.functions:
        from onnxc.passes.inline import INLINE
        from onnxc.passes.job import Job, Untransformable

        with suppress(Untransformable):
            INLINE.run(Job(model, Source("")))
    return model


class _Search:
    def __init__(
        self, model: Model, symbols: list[str], settled: Sizes, others: Sequence[Use]
    ) -> None:
        self._settled = settled
        shapes = {each.name: open_shape(each) for each in model.graph.inputs}
        self._probes = [_Probe(model, shapes)]
        self.fixed: Sizes = {}
        self._twins: dict[str, str] = {}  # sizes for which another model has one name
        for other, names in others:
            self._probes.append(_Probe(other, {names[name]: shapes[name] for name in names}))
            self._note_signature(other, names, shapes, symbols)
        self._free = set(symbols) - self.fixed.keys() - self._twins.keys()
        nodes = sum(len(each.nodes) for each in self._probes)
        self._checks_left = min(_MOST_CHECKED_NODES // (nodes + 1), _MOST_CHECKS)
        self._given_up: set[int] = set()

    def _note_signature(
        self,
        other: Model,
        names: Mapping[str, str],
        shapes: Mapping[str, Sequence[Dim]],
        symbols: list[str],
    ) -> None:
        theirs, firsts = (
            {each.name: open_shape(each) for each in other.graph.inputs},
            dict[str, Dim](),
        )
        for name, own in names.items():
            for ours, dim in zip(shapes[name], theirs[own], strict=False):
                same = firsts.setdefault(dim, ours) if isinstance(dim, str) else dim
                if isinstance(ours, str) and ours in symbols and same != ours:
                    if isinstance(same, int):
                        self.fixed[ours] = same
                    elif same and same not in self._twins:
                        self._twins[ours] = same

    def _whole(self, chosen: Sizes) -> Sizes:
        chosen = chosen | self.fixed
        known = self._settled | chosen
        return chosen | {name: known[twin] for name, twin in self._twins.items() if twin in known}

    def accepts(self, chosen: Sizes) -> bool:
        return not any(each.is_error for each in self._obstacles(chosen))

    def _obstacles(self, chosen: Sizes) -> Iterator[_Obstacle]:
        self._checks_left -= 1
        start = 0
        for probe in self._probes:
            for each in probe.obstacles(self._settled | self._whole(chosen)):
                yield each._replace(position=start + each.position)
            start += len(probe.nodes)

    def _first_obstacle(self, chosen: Sizes) -> _Obstacle | None:
        return next(
            (each for each in self._obstacles(chosen) if each.position not in self._given_up), None
        )

    def repaired(self, chosen: Sizes) -> Sizes:
        obstacle = self._first_obstacle(chosen)
        while obstacle and self._checks_left > 0:
            for change in self._changes(obstacle, chosen):
                found = self._first_obstacle(chosen | change)
                if found is None or found.position > obstacle.position:
                    chosen, obstacle = chosen | change, found
                    break
            else:
                self._given_up.add(obstacle.position)
                obstacle = self._first_obstacle(chosen)
        return self._whole(chosen)

    def _changes(self, obstacle: _Obstacle, chosen: Sizes) -> Iterator[Sizes]:
        """The likeliest first: a size that is met there, larger sizes, and then any."""
        symbols = [self._twins.get(each, each) for each in obstacle.symbols]
        symbols = [each for each in dict.fromkeys(symbols) if each in self._free]
        unused = sorted(_OTHERS, key=lambda size: size in chosen.values())
        met = obstacle.numbers if obstacle.is_error or len(obstacle.symbols) == 1 else []
        # The batch is the first size, and seldom the one that must grow.
        groups = [[each for each in symbols if each != next(iter(chosen))], symbols]
        changes = chain(
            ({symbol: size} for symbol in symbols for size in met),
            (
                {each: chosen[each] * factor for each in group}
                for group in groups
                for factor in _FACTORS
            ),
            ({symbol: size} for symbol in symbols for size in unused),
            (dict.fromkeys(group, size) for group in groups for size in (*met, 224)),
            ({symbol: 1} for symbol in symbols if obstacle.is_error),
        )
        for change in changes:
            if self._checks_left > 0 and chosen | change != chosen:
                yield change
