"""The values that a graph can see."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from onnxc.checker.context import Unit
from onnxc.ir.graph import Graph
from onnxc.ir.origins import NO_TEXT
from onnxc.ir.types import ABSENT, POISONED, Type
from onnxc.support.records import NamedTuple

Named = list[tuple[str, Type]]


class Passed(NamedTuple):
    """What an operator such as Loop gives to one of its bodies."""

    operator: str
    types: Sequence[Type]
    is_dead: bool = False
    trusts_declarations: bool = True


class Scope:
    """A subgraph shares its parent's `types`, and takes its own names out again when it closes."""

    def __init__(
        self, unit: Unit, graph: Graph, parent: Scope | None = None, passed: Passed | None = None
    ) -> None:
        self.unit, self.graph, self.parent = unit, graph, parent
        self.text = graph.origin or NO_TEXT
        self.types: dict[str, Type] = parent.types if parent else {"": ABSENT}
        self.declared: dict[str, Type] = {}
        self.labels: set[str] = set()
        self.used: list[str] = []
        self.is_function = unit.function is not None and graph is unit.function.function.body
        self.is_dead: bool = bool((parent and parent.is_dead) or (passed and passed.is_dead))
        inherited: bool = parent.trusts_declarations if parent else unit.session.trusts_declarations
        self.trusts_declarations: bool = inherited and (
            passed is None or passed.trusts_declarations
        )
        is_loop = passed is not None and passed.operator == "Loop"
        self.loop_depth: int = (parent.loop_depth if parent else 0) + is_loop
        # Lowering leaves each subgraph empty until its inputs' types are known, to fill it in then.
        self.pending: dict[Graph, Callable[[Passed | None], Named]] = {}
        self._hoisted: dict[str, Type] = {}
        self._outer_count = len(self.types)
        self._shadowed: dict[str, Type] = {}

    def chain(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def bind(self, name: str, type: Type) -> None:
        """Defines a value, which may hide one of an outer graph."""
        if name in self.types and self.parent:
            self._shadowed.setdefault(name, self.types[name])
        if name:
            self.types[name] = type

    def hoist(self, name: str, type: Type) -> None:
        """Defines a value of the outermost graph, from within any other."""
        self.types[name] = self._hoisted[name] = type

    def poison(self, names: Sequence[str]) -> None:
        for name in names:
            self.types.setdefault(name, POISONED)

    def own_types(self) -> dict[str, Type]:
        if not self.parent:
            return self.types
        added = [*islice(reversed(self.types.items()), len(self.types) - self._outer_count)][::-1]
        if not (self._shadowed or self._hoisted):
            return dict(added)
        own = {name: self.types[name] for name in self._shadowed} | dict(added)
        return {name: type for name, type in own.items() if name not in self._hoisted}

    def close(self, own: dict[str, Type] | None = None) -> None:
        """`own` is `own_types()`, if the caller has it."""
        if self.parent:
            self.parent.used += set(self.used).difference(own or self.own_types())
            for _ in range(len(self.types) - self._outer_count):
                self.types.popitem()
            self.types.update(self._shadowed)
            for name, type in self._hoisted.items():
                self.parent.hoist(name, type)
