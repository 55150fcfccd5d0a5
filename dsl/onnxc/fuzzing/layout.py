"""Recipes for the operators that move, pick or count elements."""

from __future__ import annotations

import math
from typing import Any

import numpy

from onnxc.analysis.arrays import tensor_of
from onnxc.fuzzing.draft import ANY, FLOATS, NUMBERS, SINGLES, Draft, Misfit, Value, elements, table
from onnxc.ir.types import Type, tensor
from onnxc.tensors.dtypes import dtype_of
from onnxc.tensors.elements import BOOL, FLOAT, INT32, INT64

_RANKED = (1, 2, 2, 3, 3, 4)
_END = (1 << 63) - 1


def _reshape(draft: Draft, operator: str) -> None:
    x = draft.pick(ANY, _RANKED)
    kept = draft.random.randint(0, x.rank - 1)
    rest = math.prod(x.dims[kept:])
    factor = draft.random.choice([each for each in range(1, rest + 1) if not rest % each])
    shape = [0] * kept + draft.one_of([-1], [factor, -1], [-1, factor], [1, -1, factor])
    draft.add(operator, x, shape=shape, allowzero=None if kept else draft.one_of(None, 1))


def _flatten(draft: Draft, operator: str) -> None:
    x = draft.pick(ANY, _RANKED)
    draft.add(operator, x, axis=draft.one_of(None, draft.axis(x.rank), x.rank))


def _squeeze(draft: Draft, operator: str) -> None:
    x = draft.pick(ANY, _RANKED)
    if 1 not in x.shape:
        x = draft.of_type(x.element, (*x.shape[:1], 1, *x.shape[1:3]))
    ones = [draft.axis(x.rank, axis) for axis, size in enumerate(x.shape) if size == 1]
    draft.add(operator, x, axes=draft.one_of(None, ones, ones[:1], ones[-1:]))


def _unsqueeze(draft: Draft, operator: str) -> None:
    x, added = draft.pick(ANY), draft.one_of(1, 1, 2)
    axes = draft.random.sample(range(x.rank + added), added)
    draft.add(operator, x, axes=[draft.axis(x.rank + added, each) for each in axes])


def _transpose(draft: Draft, operator: str) -> None:
    x = draft.pick(ANY, (2, 3, 3, 4))
    draft.add(
        operator, x, perm=draft.random.sample(range(x.rank), x.rank) if draft.chance(0.85) else None
    )


def _concat(draft: Draft, operator: str) -> None:
    x = draft.pick(ANY, _RANKED)
    axis, parts = draft.axis(x.rank), [x]
    for _ in range(draft.one_of(0, 1, 1, 1, 2)):
        shape = list(x.shape)
        shape[axis] = draft.one_of(shape[axis], 1, 2)
        parts.insert(draft.one_of(0, len(parts)), draft.of_type(x.element, shape))
    draft.add(operator, *parts, axis=axis)


def _split(draft: Draft, operator: str) -> None:
    x = draft.pick(ANY, _RANKED, fixed_from=-1, least=2)
    axis = draft.random.choice([at for at, size in enumerate(x.dims) if size > 1])
    size, axis = x.dims[axis], draft.axis(x.rank, axis)
    if draft.chance(0.5) or (size % 2 and draft.opset < 18):
        first = draft.random.randint(1, size - 1)
        draft.add_many(operator, 2, x, split=[first, size - first], axis=axis)
    else:
        draft.add_many(operator, 2, x, num_outputs=2, axis=axis)


def _slice(draft: Draft, operator: str) -> None:
    x = draft.pick(ANY, _RANKED)
    axes = draft.axes(x.rank)
    cuts = [(0, _END, 1), (0, 2, 1), (-1, _END, 1), (-3, 9, 1)]
    cuts += [(0, 9, 2), (-1, -_END, -1), (-1, -9, -2)] if draft.opset >= 10 else []
    chosen = [
        draft.random.choice(cuts + [(1, _END, 1), (0, -1, 1)] * (x.dims[each] > 1)) for each in axes
    ]
    starts, ends, steps = map(list, zip(*chosen, strict=True))
    draft.add(
        operator, x, starts=starts, ends=ends, axes=axes, steps=None if set(steps) == {1} else steps
    )


def _pad(draft: Draft, operator: str) -> None:
    x = draft.pick(NUMBERS, _RANKED)
    mode = draft.one_of(
        None, None, "constant", "edge", "reflect", "wrap" if draft.opset >= 19 else None
    )
    axes = draft.axes(x.rank) if draft.opset >= 18 and draft.chance(0.3) else None
    most = [
        2 if mode in (None, "constant", "edge") else min(x.dims[each] - 1, 2)
        for each in axes or range(x.rank)
    ]
    pads = [draft.one_of(0, draft.random.randint(0, each)) for each in most * 2]
    fill = draft.one_of(None, 0.0, 3.0) if mode in (None, "constant") else None
    given = None if fill is None or draft.opset < 11 else draft.scalar(fill, x)
    draft.add(operator, x, pads=pads, mode=mode, axes=axes, value=fill, constant_value=given)


def _tile(draft: Draft, operator: str) -> None:
    x = draft.pick(ANY, _RANKED)
    draft.add(operator, x, repeats=[draft.one_of(1, 1, 2, 3) for _ in x.shape])


def _expand(draft: Draft, operator: str) -> None:
    x = draft.pick(ANY)
    shape = [
        draft.one_of(1, 3) if size == 1 else draft.one_of(1, known)
        for size, known in zip(x.shape, x.dims, strict=True)
    ]
    draft.add(operator, x, shape=draft.one_of([], [1], [2]) + shape)


def _shape(draft: Draft, operator: str) -> None:
    x = draft.pick(ANY, _RANKED)
    draft.add(
        operator, x, start=draft.one_of(None, 1, -1, -9), end=draft.one_of(None, None, 2, -1, 9)
    )


def sizes_of(draft: Draft, x: Value) -> Value:
    return draft.add("Shape", x) if "Shape" in draft.operators else draft.constant(x.dims)


def _constant_of_shape(draft: Draft, operator: str) -> None:
    value = numpy.array([draft.one_of(0, 1, 3)], dtype_of(draft.random.choice(ANY)))
    draft.add(
        operator,
        sizes_of(draft, draft.pick(ANY, _RANKED)),
        value=draft.one_of(None, tensor_of(value), tensor_of(value)),
    )


def _constant(draft: Draft, operator: str) -> None:
    forms: dict[str, Any] = {"value": tensor_of(numpy.array([[1.5, -2], [0, 3]], "float32"))}
    if draft.opset >= 12:
        forms |= {
            "value_float": 0.75,
            "value_floats": [1.0, -0.5],
            "value_int": 3,
            "value_ints": [2, -1],
        }
    name = draft.random.choice(list(forms))
    draft.add(operator, **({"value_float": None} | {name: forms[name]}))


def _range(draft: Draft, operator: str) -> None:
    if {"Shape", "Gather"} <= {*draft.operators} and draft.chance(0.5):
        size = draft.add("Gather", draft.add("Shape", draft.pick(ANY, _RANKED)), draft.constant(0))
        draft.add(
            operator, draft.constant(draft.one_of(0, -2)), size, draft.constant(draft.one_of(1, 2))
        )
    else:
        element, bounds = (
            draft.one_of(FLOAT, INT32, INT64),
            draft.one_of((0, 5, 1), (7, -2, -3), (1, 8, 2)),
        )
        draft.add(operator, *(draft.constant(each, element) for each in bounds))


def _eye(draft: Draft, operator: str) -> None:
    x = draft.pick(elements("float double int32 int64"), (2,))
    draft.add(operator, x, k=draft.one_of(None, 1, -1), dtype=draft.one_of(None, FLOAT, INT64))


def _trilu(draft: Draft, operator: str) -> None:
    draft.add(
        operator, draft.pick(FLOATS + elements("int64"), (2, 3, 4)), k=draft.one_of(None, 0, 1, -1)
    )


def _blocks(draft: Draft, operator: str) -> None:
    shape = [draft.one_of(1, 2, "N"), *([8, 2, 3] if operator == "DepthToSpace" else [2, 4, 6])]
    draft.add(operator, draft.of_type(draft.random.choice(FLOATS), shape), blocksize=2)


def _centre(draft: Draft, operator: str) -> None:
    x = draft.pick(SINGLES, _RANKED)
    axes = draft.one_of(None, draft.axes(x.rank))
    draft.add(operator, x, shape=draft.ints(1, 5, len(axes or x.shape)), axes=axes)


def _reverse(draft: Draft, operator: str) -> None:
    x, batch = draft.pick(NUMBERS, (2, 3), fixed_from=0), draft.one_of(0, 1)
    lengths = draft.ints(1, x.dims[1 - batch], x.dims[batch])
    draft.add(operator, x, sequence_lens=lengths, batch_axis=batch, time_axis=1 - batch)


def _indices(draft: Draft, size: int, shape: list[int]) -> Any:
    return numpy.reshape(draft.ints(-size * (draft.opset >= 11), size - 1, math.prod(shape)), shape)


def _gather(draft: Draft, operator: str) -> None:
    x = draft.pick(ANY, _RANKED)
    axis, shape, element = (
        draft.axis(x.rank),
        draft.one_of([], [1], [3], [2, 2]),
        draft.one_of(INT32, INT64),
    )
    indices = (
        draft.input(element, shape)
        if draft.chance(0.2) and not draft.depth
        else draft.constant(_indices(draft, x.dims[axis], shape), element)
    )
    draft.add(operator, x, indices, axis=axis)


def _by_elements(draft: Draft, operator: str) -> None:
    """No index is there twice, since which update then wins is left open."""
    x = draft.pick(
        NUMBERS if operator == "GatherElements" else elements("float float int32"),
        (1, 2, 3),
        fixed_from=0,
    )
    axis = draft.axis(x.rank)
    shape, size = x.dims, x.dims[axis]
    shape[axis] = draft.random.randint(1, size)
    rows = [
        draft.random.sample(range(size), shape[axis])
        for _ in range(math.prod(shape) // shape[axis])
    ]
    others = [each for at, each in enumerate(shape) if at != axis % x.rank]
    indices = numpy.moveaxis(numpy.reshape(rows, [*others, -1]), -1, axis)
    given = draft.constant(indices - size * (draft.opset >= 11 and draft.chance(0.3)))
    updates = None if operator == "GatherElements" else draft.of_type(x.element, shape)
    draft.add(operator, x, given, updates, axis=axis, reduction=_reduction(draft))


def _reduction(draft: Draft) -> str | None:
    return draft.random.choice([None, "add", "mul", *(("max", "min") if draft.opset >= 18 else ())])


def _gather_nd(draft: Draft, operator: str) -> None:
    x = draft.pick(NUMBERS, (2, 3, 4), fixed_from=0)
    batch = draft.one_of(0, 1) if draft.opset >= 12 else 0
    width = draft.random.randint(1, x.rank - batch)
    columns = [
        _indices(draft, size, [*x.dims[:batch], 2]) for size in x.dims[batch : batch + width]
    ]
    draft.add(operator, x, draft.constant(numpy.stack(columns, -1)), batch_dims=batch or None)


def _scatter_nd(draft: Draft, operator: str) -> None:
    x = draft.pick(elements("float float int64"), (1, 2, 3), fixed_from=0)
    width = draft.random.randint(1, x.rank)
    places = list(numpy.ndindex(*x.dims[:width]))
    indices = draft.random.sample(places, min(len(places), 2))
    updates = draft.of_type(x.element, [len(indices), *x.dims[width:]])
    draft.add(operator, x, draft.constant(indices), updates, reduction=_reduction(draft))


def _one_hot(draft: Draft, operator: str) -> None:
    shape = draft.ints(1, 3, draft.one_of(1, 2))
    indices = (
        draft.input(INT64, shape)
        if draft.chance(0.5)
        else draft.constant(_indices(draft, 4, shape))
    )
    values = draft.constant([draft.one_of(0, -1), 2], draft.one_of(FLOAT, INT64))
    draft.add(operator, indices, draft.constant(4), values, axis=draft.one_of(None, 0, 1))


def _non_zero(draft: Draft, operator: str) -> None:
    draft.add(operator, draft.pick(elements("float int64 bool"), _RANKED))


def _compress(draft: Draft, operator: str) -> None:
    x = draft.pick(NUMBERS, _RANKED)
    axis = draft.one_of(None, draft.axis(x.rank), draft.axis(x.rank))
    flags = [1, *draft.ints(0, 1, x.dims[axis or 0] - 1)]
    draft.add(operator, x, draft.constant(draft.random.sample(flags, len(flags)), BOOL), axis=axis)


def _unique(draft: Draft, operator: str) -> None:
    x = draft.pick(elements("float int64"), (1, 2))
    axis = draft.one_of(None, draft.axis(x.rank))
    draft.add_many(operator, draft.one_of(1, 4), x, axis=axis, sorted=draft.one_of(None, 0, 1))


def _sequence(draft: Draft, operator: str) -> None:
    """Makes a sequence, and where it may, takes a tensor out of it again."""
    x = draft.pick(elements("float float int64"), _RANKED, fixed_from=0)
    if operator == "SplitToSequence":
        made = draft.add(operator, x, axis=draft.axis(x.rank))
    elif "SequenceConstruct" in draft.operators:
        made = draft.add("SequenceConstruct", x, draft.of_type(x.element, x.shape))
    elif draft.depth:
        raise Misfit
    else:
        made = Value(draft.fresh("x"), 0, ())
        draft.declare_input(made.name, Type("seq", inner=tensor(x.element, x.shape)))
    if operator in ("SequenceInsert", "SequenceErase"):
        made = draft.add(
            operator,
            made,
            x if operator == "SequenceInsert" else None,
            position=draft.one_of(None, 0, -1),
        )
    ends = [
        each
        for each in ("SequenceAt", "ConcatFromSequence", "SequenceLength")
        if each in draft.operators
    ]
    if ends:
        end = operator if operator in ends else draft.random.choice(ends)
        draft.add(
            end,
            made,
            position=draft.one_of(0, -1),
            axis=draft.one_of(0, -1),
            new_axis=draft.one_of(None, 1),
        )


RECIPES = table(
    ("Reshape", _reshape),
    ("Flatten", _flatten),
    ("Squeeze", _squeeze),
    ("Unsqueeze", _unsqueeze),
    ("Transpose", _transpose),
    ("Concat", _concat),
    ("Split", _split),
    ("Slice", _slice),
    ("Pad", _pad),
    ("Tile", _tile),
    ("Expand", _expand),
    ("Shape Size", _shape),
    ("ConstantOfShape", _constant_of_shape),
    ("Constant", _constant),
    ("Range", _range),
    ("EyeLike", _eye),
    ("Trilu", _trilu),
    ("DepthToSpace SpaceToDepth", _blocks),
    ("CenterCropPad", _centre),
    ("ReverseSequence", _reverse),
    ("Gather", _gather),
    ("GatherElements ScatterElements", _by_elements),
    ("GatherND", _gather_nd),
    ("ScatterND", _scatter_nd),
    ("OneHot", _one_hot),
    ("NonZero", _non_zero),
    ("Compress", _compress),
    ("Unique", _unique),
    (
        """SequenceConstruct SplitToSequence SequenceInsert SequenceErase SequenceAt SequenceLength
        ConcatFromSequence""",
        _sequence,
    ),
)
