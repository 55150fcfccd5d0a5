"""Pairs the vertices of two flows, in time that is in proportion to their size.

Vertices that something singles out on both sides are paired first. Pairs then spread along the
dataflow, to the neighbours that are most alike before any others.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from operator import attrgetter

from onnxc.diffing.flow import (
    CONSTANT,
    INPUT,
    OPERATION,
    OUTPUT,
    UNDEFINED,
    Flow,
    Scope,
    Value,
    Vertex,
)

Key = Callable[[Vertex], Hashable]
_CONTENT, _FORM, _OPERATOR, _KIND = map(attrgetter, ("content", "form", "operator", "kind"))


class Matching:
    """`partners` leads from either side to the other."""

    def __init__(self, first: Flow, second: Flow, names_interface: bool) -> None:
        """Inputs and outputs go by position, or first by name if `names_interface`."""
        self.first, self.second = first, second
        self.partners: dict[Vertex, Vertex] = {}
        self._steps: list[tuple[Callable[[Vertex, Vertex, Key], None], Key]] = [
            (self._pair_neighbours, _CONTENT),
            (self._pair_past_an_insertion, _CONTENT),
            (self._pair_neighbours, _FORM),
            (self._pair_past_an_insertion, _FORM),
            (self._pair_neighbours, _OPERATOR),
            (self._pair_neighbours, _KIND),
        ]
        self._waiting = [deque[Vertex]() for _ in self._steps]
        for kind in (INPUT, OUTPUT):
            ours, theirs = first.of_kind(kind), second.of_kind(kind)
            if names_interface:
                self._pair_alike(ours, theirs, _name)
            for pair in zip(self.unpaired(ours), self.unpaired(theirs), strict=False):
                self._pair(*pair)
        self._pair_alike(first.of_kind(UNDEFINED), second.of_kind(UNDEFINED), _name)

    def by_names(self) -> Matching:
        self._pair_alike(self.first.vertices, self.second.vertices, _name)
        return self._finished()

    def from_the_outputs(self) -> Matching:
        """Pairs nodes by their place among the operands, where a hole makes hashes useless."""
        pending = self.first.of_kind(OUTPUT)
        while pending:
            ours = pending.pop()
            for a, b in (
                self._open_sources(ours, self.partners[ours]) if ours in self.partners else ()
            ):
                if a.kind == OPERATION and a.operator == b.operator:
                    self._pair(a, b)
                    pending.append(a)
        return self

    def by_dataflow(self) -> Matching:
        ours, theirs = (
            [each for each in flow.vertices if each.kind == OPERATION]
            for flow in (self.first, self.second)
        )
        above, below = self._hashes_above(_CONTENT), self._hashes_below(_CONTENT)
        plain_above, plain_below = self._hashes_above(_OPERATOR), self._hashes_below(_OPERATOR)
        # In graphs of one shape, these two single out every node that leads to an output.
        whole: list[Key] = [
            lambda each: (above[each], below[each]),
            lambda each: (plain_above[each], plain_below[each]),
        ]
        keys: list[Key] = [*whole, above.get, below.get, _CONTENT]
        for key in keys:
            for twins, others in self._groups(ours, theirs, key):
                if len(twins) == len(others) == 1:
                    self._pair(twins[0], others[0])
        self._spread(steps=1)
        for key in whole:
            self._pair_twins(ours, theirs, key)
        self._spread()
        self._pair_twins(ours, theirs, below.get)  # unused ones, which no output leads to
        return self._finished()

    def _finished(self) -> Matching:
        self._spread()
        for key in (_name, self._unattached):
            self._pair_alike(self.first.vertices, self.second.vertices, key)
            self._spread()
        for vertex in reversed(self.first.vertices):  # a node is after its subgraphs
            partner = self.partners.get(vertex)
            if partner and not self._correspond(vertex.scope, partner.scope):
                del self.partners[vertex], self.partners[partner]
        return self

    # ---- What was found

    def pairs(self) -> Iterator[tuple[Vertex, Vertex]]:
        found = self.partners
        return ((each, found[each]) for each in self.first.vertices if each in found)

    def scope_pairs(self) -> Iterator[tuple[Scope, Scope]]:
        """Outer ones first."""
        yield self.first.top, self.second.top
        theirs = {(each.owner, each.place): each for each in self.second.scopes[1:]}
        for scope in self.first.scopes:
            if scope.owner and (other := theirs.get((self.partners.get(scope.owner), scope.place))):
                yield scope, other

    def unpaired(self, vertices: Iterable[Vertex]) -> list[Vertex]:
        return [each for each in vertices if each not in self.partners]

    def is_same_value(self, ours: Value | None, theirs: Value | None) -> bool:
        if ours is None or theirs is None:
            return ours is theirs
        return self.partners.get(ours[0]) is theirs[0] and ours[1] == theirs[1]

    def is_rewired(self, ours: Vertex, theirs: Vertex) -> bool:
        return len(ours.sources) != len(theirs.sources) or not all(
            map(self.is_same_value, ours.sources, theirs.sources)
        )

    def cost(self) -> int:
        """How many vertices a diff would show, were names to be ignored."""
        edited = sum(a.content != b.content or self.is_rewired(a, b) for a, b in self.pairs())
        return len(self.first.vertices) + len(self.second.vertices) - len(self.partners) + edited

    # ---- Pairing

    def _pair(self, ours: Vertex, theirs: Vertex) -> None:
        if ours not in self.partners and theirs not in self.partners:
            self.partners[ours], self.partners[theirs] = theirs, ours
            for queue in self._waiting:
                queue.append(ours)

    def _groups(
        self, ours: Iterable[Vertex], theirs: Iterable[Vertex], key: Key
    ) -> Iterator[tuple[list[Vertex], list[Vertex]]]:
        """The unpaired vertices of each key that both sides have."""
        groups = defaultdict[Hashable, tuple[list[Vertex], list[Vertex]]](lambda: ([], []))
        for side, vertices in enumerate((ours, theirs)):
            for each in self.unpaired(vertices):
                groups[key(each)][side].append(each)
        return filter(all, groups.values())

    def _pair_alike(self, ours: Iterable[Vertex], theirs: Iterable[Vertex], key: Key) -> None:
        for twins, others in self._groups(ours, theirs, key):
            for pair in zip(twins, others, strict=False):
                self._pair(*pair)

    def _pair_twins(self, ours: Sequence[Vertex], theirs: Sequence[Vertex], key: Key) -> None:
        """Any twin will do, but it then decides for those that it reads."""
        for twins, others in self._groups(reversed(ours), reversed(theirs), key):
            free = (each for each in others if each not in self.partners)
            for twin in twins:
                if twin not in self.partners and (other := next(free, None)):
                    self._pair(twin, other)
                    self._spread(steps=1)

    def _spread(self, steps: int | None = None) -> None:
        """Each pair takes each step once; a step waits until no pair has an earlier one to take."""
        turns = list(zip(self._waiting, self._steps, strict=True))[:steps]
        total = len(self.first.vertices) + len(self.second.vertices)
        while len(self.partners) < total:
            for queue, (step, key) in turns:
                if queue:
                    ours = queue.popleft()
                    step(ours, self.partners[ours], key)
                    break
            else:
                return

    def _open_sources(self, ours: Vertex, theirs: Vertex) -> Iterator[tuple[Vertex, Vertex]]:
        for a, b in zip(ours.sources, theirs.sources, strict=False):
            if a and b and a[0] not in self.partners and b[0] not in self.partners:
                yield a[0], b[0]

    def _pair_neighbours(self, ours: Vertex, theirs: Vertex, key: Key) -> None:
        for a, b in self._open_sources(ours, theirs):
            if key(a) == key(b):
                self._pair(a, b)
        if ours.kind == CONSTANT:
            return  # nodes that share one have little else in common
        users = defaultdict[Hashable, tuple[list[Vertex], list[Vertex]]](lambda: ([], []))
        for side, vertex in enumerate((ours, theirs)):
            for user, slot, output in vertex.users:
                if user not in self.partners:
                    users[key(user), slot, output][side].append(user)
        for twins, others in users.values():
            if len(twins) == len(others) == 1:
                self._pair(twins[0], others[0])

    def _pair_past_an_insertion(self, ours: Vertex, theirs: Vertex, key: Key) -> None:
        for a, b in self._open_sources(ours, theirs):
            if a.kind != OPERATION or b.kind != OPERATION or a.operator == b.operator:
                continue
            options = [(a, each[0]) for each in b.sources[:2] if each]
            options += [(each[0], b) for each in a.sources[:2] if each]
            for before, after in options:
                if key(before) == key(after) and not (a in self.partners or b in self.partners):
                    self._pair(before, after)

    def _correspond(self, ours: Scope, theirs: Scope) -> bool:
        owner = ours.owner and self.partners.get(ours.owner, ours.owner)
        return owner is theirs.owner and ours.place == theirs.place

    # ---- Keys

    def _shared(self, vertex: Vertex) -> int:
        """The same for both of a pair, and for no other."""
        return min(id(vertex), id(self.partners.get(vertex, vertex)))

    def _unattached(self, vertex: Vertex) -> Hashable:
        """For what no pair has led to: unused values, and nodes that read only paired ones."""
        scope = vertex.scope
        sources = [
            each and (self._shared(each[0]), each[1])
            for each in vertex.sources
            if not (each and each[0].kind == CONSTANT)
        ]
        return vertex.content, scope.owner and self._shared(scope.owner), scope.place, *sources

    def _hashes_above(self, key: Key) -> dict[Vertex, int]:
        """Of each vertex with all that it is computed from."""
        hashes: dict[Vertex, int] = {}
        for each in (*self.first.vertices, *self.second.vertices):
            sources = [value and (hashes.get(value[0]), value[1]) for value in each.sources]
            hashes[each] = hash((self._identity(each, key), *sources))
        return hashes

    def _hashes_below(self, key: Key) -> dict[Vertex, int]:
        """Of each vertex with all that is computed from it."""
        hashes: dict[Vertex, int] = {}
        for each in reversed((*self.first.vertices, *self.second.vertices)):
            users = sorted([(hashes.get(user, 0), *where) for user, *where in each.users])
            hashes[each] = hash((self._identity(each, key), *users))
        return hashes

    def _identity(self, vertex: Vertex, key: Key) -> Hashable:
        return self._shared(vertex) if vertex in self.partners else key(vertex)


def _name(vertex: Vertex) -> Hashable:
    return vertex.kind, vertex.scope.path, *vertex.names


def best_matching(first: Flow, second: Flow, names_interface: bool) -> Matching:
    """Names are believed, unless the dataflow alone gives a shorter account."""
    named = Matching(first, second, names_interface).by_names()
    if not (cost := named.cost()):
        return named
    nameless = Matching(first, second, names_interface).by_dataflow()
    return nameless if nameless.cost() < cost else named
