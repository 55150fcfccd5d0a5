"""Where each part of a graph stands in a text. Only a diagnostic asks, so most are found lazily.

An origin is the thing itself, or a function and the index to call it with. A binary model's text
is the one that onnxc prints for it.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from onnxc.diagnostics import Label
from onnxc.source import Placed, Source
from onnxc.support.records import NamedTuple
from onnxc.syntax import ast
from onnxc.syntax.columns import bare_names

if TYPE_CHECKING:
    from onnxc.tensors.nested import Nested


class Site(NamedTuple):
    """Where a node was written. Parts that the text does not spell out are left empty.

    `trail` leads out through the turns and calls in which the node was repeated. `construct` is
    "/" for a division, "item" for the Reshape of a list's item, "literal" for the conversion
    that gives `literal` its neighbour's type, and "cast" for one that the text asks for.
    """

    source: Source
    place: Placed
    call: ast.Call | None = None
    operands: Sequence[Placed] = ()
    targets: Sequence[ast.Name] = ()
    label: ast.Name | None = None
    trail: Sequence[Label] = ()
    construct: str = ""
    literal: Nested | None = None


NodeOrigin = Site | tuple[Callable[[int], Site], int] | None
Declaration = ast.Declaration | ast.Target | ast.Tensor
DeclarationOrigin = Declaration | tuple[Callable[[int], Declaration], int] | None
_Row = tuple[ast.NodeRun, int]


def site_of(origin: NodeOrigin) -> Site | None:
    return origin if origin is None or isinstance(origin, Site) else origin[0](origin[1])


def declaration_of(origin: DeclarationOrigin) -> Declaration | None:
    return origin if origin is None or isinstance(origin, Declaration) else origin[0](origin[1])


def place_only(origin: NodeOrigin) -> NodeOrigin:
    """For a node that is made from another, and has other operands than the text shows."""
    # A node may be made from another thousands of times over, so these must not nest.
    if origin is None or isinstance(origin[0], _PlaceOf):
        return origin
    return _PlaceOf(origin), 0


class _PlaceOf:
    def __init__(self, origin: NodeOrigin) -> None:
        self._origin = origin

    def __call__(self, _: int) -> Site:
        whole = site_of(self._origin)
        assert whole is not None
        return Site(whole.source, whole.place, trail=whole.trail)


class Moved:
    """The sites of one statement's nodes, in another statement that differs only in its names."""

    __slots__ = ("_new", "_old", "_sites")

    def __init__(self, sites: Sequence[Site], old: ast.Assign, new: ast.Assign) -> None:
        self._sites, self._old, self._new = sites, old, new

    def __call__(self, index: int) -> Site:
        both = zip(ast.walk(self._old), ast.walk(self._new), strict=True)
        pairs = [(old, new) for old, new in both if hasattr(old, "start")]
        trees = {id(old): new for old, new in pairs}
        starts, ends = ({old[at]: new[at] for old, new in pairs} for at in (0, 1))

        def moved(place: Any) -> Any:
            return trees.get(id(place)) or place._replace(
                start=starts.get(place.start, self._new.start),
                end=ends.get(place.end, self._new.end),
            )

        site = self._sites[index]
        operands, targets = list(map(moved, site.operands)), list(map(moved, site.targets))
        call = site.call and moved(site.call)
        return site._replace(place=moved(site.place), call=call, operands=operands, targets=targets)


def expression_site(origin: NodeOrigin) -> Site | None:
    """The site of a node that was lowered from a tree, and not from a plain row."""
    is_moved = origin is not None and isinstance(origin[0], Moved)
    return site_of(origin) if is_moved or isinstance(origin, Site) else None


class GraphText:
    """The text of one graph, and where it defines and declares each name."""

    def __init__(self, source: Source, syntax: Callable[[], ast.Graph | None]) -> None:
        self.source = source
        self._syntax = syntax
        self._bounds: dict[int, list[int]] = {}

    @classmethod
    def of(cls, source: Source, graph: ast.Graph) -> GraphText:
        text = cls(source, lambda: graph)
        text.graph = graph
        return text

    @cached_property
    def graph(self) -> ast.Graph | None:
        return self._syntax()

    def row(self, run: ast.NodeRun, index: int) -> ast.Assign:
        """One node of a plain run, parsed in full."""
        from onnxc.syntax.parser import parse_row
        from onnxc.syntax.parsing import fast_nodes

        if run.start not in self._bounds:
            self._bounds[run.start] = fast_nodes.row_bounds(run, self.source.text)
        return parse_row(self.source.text, *self._bounds[run.start][index : index + 2])

    def sites_in(self, run: ast.NodeRun, trail: Sequence[Label]) -> Callable[[int], Site]:
        return partial(self._site_in, run, trail)

    def _site_in(self, run: ast.NodeRun, trail: Sequence[Label], index: int) -> Site:
        return self._site_of(self.row(run, index))._replace(trail=trail)

    def site(self, index: int) -> Site:
        """In printed text, which has a statement for each node."""
        position = bisect_right(self._first_rows, index) - 1
        statement = self._statements[position]
        if isinstance(statement, ast.NodeRun):
            statement = self.row(statement, index - self._first_rows[position])
        assert isinstance(statement, ast.Assign)
        return self._site_of(statement)

    def _site_of(self, statement: ast.Assign) -> Site:
        call, targets = statement.value, [each.name for each in statement.targets]
        assert isinstance(call, ast.Call)
        return Site(self.source, call, call, call.arguments.items, targets, statement.label)

    @cached_property
    def declarations(self) -> dict[str, list[ast.Declaration]]:
        """By the field of a GraphProto that holds them."""
        graph = self.graph
        inputs, outputs, locals = map(
            ast.declarations_of,
            (graph.inputs, graph.outputs, graph.locals) if graph else [None] * 3,
        )
        return {
            "input": inputs,
            "initializer": [each for each in locals if each.data],
            "value_info": [each for each in locals if not each.data],
            "output": outputs,
        }

    def find(self, name: str) -> tuple[str, ast.Name] | None:
        """The first definition, and whether it is an "input", an "initializer" or a "value"."""
        kind, found = self._first.get(name, ("", None))
        if found is None or isinstance(found, ast.Name):
            return found and (kind, found)
        return kind, next(each.name for each in self.row(*found).targets if each.name.value == name)

    def declaration_of(self, name: str) -> ast.Declaration | None:
        return self._typed.get(name)

    def label(self, name: str) -> ast.Name | None:
        found = self._labels.get(name)
        return found if found is None or isinstance(found, ast.Name) else self.row(*found).label

    @property
    def _statements(self) -> Sequence[ast.Statement]:
        return self.graph.body.items if self.graph else ()

    @cached_property
    def _first_rows(self) -> list[int]:
        counts = (
            len(each.heads) if isinstance(each, ast.NodeRun) else 1 for each in self._statements
        )
        return list(accumulate(counts, initial=0))

    @cached_property
    def _typed(self) -> dict[str, ast.Declaration]:
        groups = self.declarations.values()
        return {each.name.value: each for group in groups for each in group if each.type}

    @cached_property
    def _first(self) -> dict[str, tuple[str, ast.Name | _Row]]:
        return {name: (kind, found) for name, kind, found in reversed(list(self._in_order()))}

    def _in_order(self) -> Iterator[tuple[str, str, ast.Name | _Row]]:
        for kind in ("input", "initializer"):
            yield from ((each.name.value, kind, each.name) for each in self.declarations[kind])
        for statement in self._statements:
            if isinstance(statement, ast.Assign):
                yield from ((each.name.value, "value", each.name) for each in statement.targets)
            elif isinstance(statement, ast.NodeRun):
                for index, names in enumerate(bare_names(statement.outputs)):
                    yield from ((name, "value", (statement, index)) for name in names.split(","))

    @cached_property
    def _labels(self) -> dict[str, ast.Name | _Row]:
        labels: dict[str, ast.Name | _Row] = {}
        for statement in self._statements:
            if isinstance(statement, ast.Assign) and statement.label:
                labels.setdefault(statement.label.value, statement.label)
            elif isinstance(statement, ast.NodeRun):
                for index, label in enumerate(bare_names(statement.labels)):
                    labels.setdefault(label, (statement, index))
        return labels


NO_TEXT = GraphText(Source(""), lambda: None)
