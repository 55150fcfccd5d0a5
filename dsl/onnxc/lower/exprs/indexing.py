"""NumPy's indexing: one Slice for all slices, a Gather for each index, and one Unsqueeze."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from onnxc.diagnostics import Problem, shorten
from onnxc.ir.types import POISONED, Type
from onnxc.lower.consteval import evaluation
from onnxc.lower.exprs import expressions
from onnxc.lower.state.context import Abandoned
from onnxc.lower.state.scope import Results, Scope, Value
from onnxc.support.records import NamedTuple
from onnxc.syntax import ast
from onnxc.tensors.elements import BOOL, BY_NUMBER, INT32, INT64

_LAST, _BEFORE_FIRST = (1 << 63) - 1, -(1 << 63)
# Nothing lies past this end of a backward slice, but onnxruntime reads a larger one as "all".
_FURTHEST = (1 << 31) - 2
_Bound = int | Value
# One operator, which takes the value so far and `into`.
_Step = Callable[..., Value]


class _Item(NamedTuple):
    """`kind` is "slice", "scalar", "tensor", "new" or "rest"."""

    kind: str
    syntax: ast.Subscript
    value: _Bound = 0


def lower(scope: Scope, index: ast.Index, results: Results) -> Sequence[Type]:
    if any(isinstance(each, ast.Name) and _is_string(scope, each) for each in index.items.items):
        scope.unit.needs_call()  # it may be a key in a tree of weights
    value = expressions.value_of(scope, index.base)
    if value.type is POISONED:
        raise Abandoned
    scope.unit.emitted.assumes_usual_types |= not value.type.is_known
    emit = expressions.Emitter(scope, index)
    steps = (
        _Plan(emit, index, value).steps() if value.type.kind != "seq" else _of_sequence(emit, index)
    )
    *earlier, last = steps or [partial(emit, "Identity")]
    for step in earlier:
        value = step(value)._replace(place=index.base)
    return [last(value, into=results).type]


def _is_string(scope: Scope, name: ast.Name) -> bool:
    return name.text.endswith('"') and scope.binding(name.value) is None


def _is_a_size(value: Value) -> bool:
    known = value.type.data or (None,)
    return all(isinstance(each, str) or (each is not None and each <= _FURTHEST) for each in known)


def _of_sequence(emit: expressions.Emitter, index: ast.Index) -> list[_Step]:
    item = index.items.items[0]
    if len(index.items.items) != 1 or isinstance(item, (ast.Slice, ast.Ellipsis)):
        raise Problem("bad_index", index.items, "a sequence takes one index")
    return [lambda value, into: emit("SequenceAt", value, item, into=into)]


class _Plan:
    def __init__(self, emit: expressions.Emitter, index: ast.Index, base: Value) -> None:
        self._emit, self._scope, self._index, self._base = emit, emit.scope, index, base
        self._shape = base.type.shape
        self._items = list(map(self._item, index.items.items))
        self._check()

    def _item(self, syntax: ast.Subscript) -> _Item:
        if isinstance(syntax, (ast.Slice, ast.Ellipsis)):
            return _Item("slice" if isinstance(syntax, ast.Slice) else "rest", syntax)
        if self._is_none(syntax):
            return _Item("new", syntax)
        index = self._integers(syntax)
        return _Item(
            "scalar" if isinstance(index, int) or index.type.shape == () else "tensor",
            syntax,
            index,
        )

    def _is_none(self, syntax: object) -> bool:
        return (
            isinstance(syntax, ast.Name)
            and syntax.text == "None"
            and self._scope.binding("None") is None
        )

    def _integers(self, syntax: ast.Expression) -> _Bound:
        scope = self._scope
        if evaluation.is_static(scope, syntax) and not isinstance(
            evaluation.evaluate(scope, syntax), list
        ):
            return max(min(evaluation.integer(scope, syntax), _LAST), _BEFORE_FIRST)
        value = expressions.value_of(scope, syntax)
        element = BY_NUMBER[value.type.element]
        if value.type is POISONED:
            raise Abandoned
        if element.kind not in ("int", "uint", "undefined"):
            help = (
                "to pick by a mask, use Compress or Where"
                if element.number == BOOL
                else "convert it: Cast <to = int64> (...)"
            )
            raise Problem(
                "type_mismatch",
                syntax,
                f"an index must be an integer, but {self._text(syntax)} is {value.type}",
                help=help,
            )
        scope.unit.emitted.assumes_usual_types |= not element.number
        return value if element.number in (0, INT32, INT64) else self._emit.cast(value, INT64)

    def _text(self, syntax: ast.Subscript) -> str:
        return shorten(self._scope.unit.source.one_line(syntax))

    def _of_kind(self, *kinds: str) -> list[_Item]:
        return [each for each in self._items if each.kind in kinds]

    def _check(self) -> None:
        if rests := self._of_kind("rest")[1:]:
            raise Problem("bad_index", rests[0].syntax, "an index can have only one `...`")
        count = len(self._of_kind("slice", "scalar", "tensor"))
        if self._shape is not None and count > len(self._shape):
            subject = f"{self._text(self._index.base)}: {self._base.type}"
            message = f"{subject} has rank {len(self._shape)}, but {count} axes are indexed"
            raise Problem("bad_index", self._index.items, message)
        if others := self._of_kind("tensor")[1:]:
            if any(
                isinstance(each.value, Value) and each.value.type.shape is None
                for each in self._of_kind("tensor")
            ):
                self._scope.unit.needs_call()
            help = (
                "to pick one from each row, write GatherND(x, i[:, None], batch_dims = 1); "
                "declare the type of an index that is a scalar"
            )
            raise Problem(
                "bad_index", others[0].syntax, "only one index can be a tensor", help=help
            )

    def _axes(self, *present: str) -> list[tuple[_Item, int]]:
        """Each item's axis, while the items of these kinds have one. After `...` it is negative."""
        items = self._of_kind("rest", *present)
        rest = next((at for at, each in enumerate(items) if each.kind == "rest"), len(items))
        return [
            (each, at if at < rest else at - len(items))
            for at, each in enumerate(items)
            if at != rest
        ]

    def steps(self) -> list[_Step]:
        axes = self._axes("slice", "scalar", "tensor")
        steps = self._slice(
            [(each.syntax, axis) for each, axis in axes if isinstance(each.syntax, ast.Slice)]
        )
        # From the middle outwards, so that taking one axis away moves none that is still to come.
        scalars = [(each, axis) for each, axis in axes if each.kind == "scalar"]
        steps += [self._gather(*each) for each in sorted(scalars, key=lambda pair: -abs(pair[1]))]
        axes = self._axes("slice", "tensor", "new")
        if added := [axis for each, axis in axes if each.kind == "new"]:
            steps.append(partial(self._emit.with_axes, "Unsqueeze", axes=added))
        for each, axis in axes:
            if each.kind == "tensor":
                steps += [self._gather(each, axis), *self._to_the_front(each, axis)]
        return steps

    def _gather(self, item: _Item, axis: int) -> _Step:
        index = item.value
        if isinstance(index, int):
            index = expressions.Emitter(self._scope, item.syntax).literal(index)
        attributes = {"axis": axis} if axis else {}
        return lambda value, into=None: self._emit("Gather", value, index, into=into, **attributes)

    def _to_the_front(self, item: _Item, axis: int) -> list[_Step]:
        """NumPy puts a tensor's axes first if anything stands between it and a scalar index."""
        places = [at for at, each in enumerate(self._items) if each.kind in ("scalar", "tensor")]
        if places[-1] - places[0] < len(places) or axis == 0:
            return []
        assert isinstance(item.value, Value)
        if self._shape is None or item.value.type.shape is None:
            self._scope.unit.needs_call()
            message = "the order of this result's axes depends on ranks that are not known"
            raise Problem(
                "unknown_rank",
                self._index,
                message,
                help="declare the types, or index in two steps",
            )
        rank = len(self._shape) - len(places) + 1 + len(self._of_kind("new"))
        first, width = axis % rank, len(item.value.type.shape)
        order = [
            *range(first, first + width),
            *range(first),
            *range(first + width, rank + width - 1),
        ]
        return [partial(self._emit, "Transpose", perm=order)] if first else []

    def _slice(self, slices: list[tuple[ast.Slice, int]]) -> list[_Step]:
        rows = [(*self._bounds(each, axis), axis) for each, axis in slices]
        rows = [each for each in rows if each[:3] != (0, _LAST, 1)]
        if not rows:
            return []
        starts, ends, steps, axes = map(list, zip(*rows, strict=True))
        columns = [starts, ends, axes, *([steps] if any(each != 1 for each in steps) else [])]
        return [
            lambda value, into=None: self._emit(
                "Slice", value, *map(self._vector, columns), into=into
            )
        ]

    def _bounds(self, item: ast.Slice, axis: int) -> tuple[_Bound, _Bound, _Bound]:
        start, end, step = (
            None if each is None or self._is_none(each) else self._bound(each)
            for each in (item.lower, item.upper, item.step)
        )
        if step == 0:
            raise Problem("bad_index", item, "a slice cannot step by 0")
        step = 1 if step is None else step
        if isinstance(step, int) and step > 0:
            return start or 0, _LAST if end is None else end, step
        return self._backwards(start, end, step, axis)

    def _bound(self, syntax: ast.Expression) -> _Bound:
        bound = self._integers(syntax)
        if isinstance(bound, int):
            return bound
        if any(isinstance(dim, int) and dim != 1 for dim in bound.type.shape or ()):
            message = f"a slice takes single numbers, but {self._text(syntax)} is {bound.type}"
            raise Problem("shape_mismatch", syntax, message)
        return self._emit.cast(bound, INT64)

    def _backwards(
        self, start: _Bound | None, end: _Bound | None, step: _Bound, axis: int
    ) -> tuple[_Bound, _Bound, _Bound]:
        """For a step that is negative, or may be."""
        emit = self._emit
        is_back = True if isinstance(step, int) else emit("Less", step, 0)

        def chosen(back: int, forward: int) -> _Bound:
            return back if is_back is True else emit("Where", is_back, back, forward)

        first = chosen(-1, 0) if start is None else start
        last = chosen(_BEFORE_FIRST, _LAST) if end is None else end
        if isinstance(end, int) and end > _FURTHEST:
            if is_back is True:
                return 0, 0, 1
            last = chosen(_FURTHEST, end)
        elif isinstance(end, Value) and not _is_a_size(end):
            last = emit("Where", emit("Less", end, _FURTHEST), end, _FURTHEST)
        if start is None or (isinstance(start, int) and start >= -1):
            return first, last, step
        # From before the first element NumPy takes nothing, where ONNX would take that element.
        size = self._shape[axis] if self._shape else None
        if isinstance(size, int) and isinstance(start, int) and (start >= -size or is_back is True):
            return first, last if start >= -size else 0, step
        length = size if isinstance(size, int) else emit("Gather", emit("Shape", self._base), axis)
        is_before = emit("Less", emit("Add", start, length), 0)
        is_empty = is_before if is_back is True else emit("And", is_before, is_back)
        return first, emit("Where", is_empty, 0, last), step

    def _vector(self, items: list[_Bound]) -> object:
        if all(isinstance(each, int) for each in items):
            return items
        if len(items) == 1:
            return self._emit("Reshape", items[0], [1])
        given = list(map(self._emit.literal, items))
        return expressions.joined(self._scope, given, self._scope.fresh(), self._index)
