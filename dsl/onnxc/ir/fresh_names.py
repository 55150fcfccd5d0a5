"""Names for new values: `stem__1`, `stem__2` and so on."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable

from onnxc.ir.graph import Model


def numbers_in(texts: Iterable[str]) -> set[str]:
    """Those that follow `__`. With any other number, a name is new, and starts no other name."""
    return set(re.findall("__([0-9]+)", " ".join(texts)))


class FreshNames:
    """`taken` gives the numbers to skip. It is first called when a name is needed."""

    longest_stem = 40

    def __init__(self, taken: Callable[[], set[str]]) -> None:
        self._taken = taken
        self._count = self.made = 0
        self.stem = "value"  # for a name that is asked for with none

    def new(self, stem: str = "") -> str:
        taken = self._taken()
        self._count += 1
        self.made += 1
        while str(self._count) in taken:
            self._count += 1
        return f"{(stem or self.stem)[: self.longest_stem]}__{self._count}"

    def skip(self, count: int) -> None:
        """As if so many had been made."""
        if self._taken():
            for _ in range(count):
                self.new()
        else:
            self._count += count
            self.made += count


class ModelNames(FreshNames):
    """For a pass. `definitions` counts the graphs that define each name."""

    longest_stem = 80  # exporters' names are long, and their ends tell them apart

    def __init__(self, model: Model) -> None:
        graphs = model.all_graphs()
        self.definitions = Counter(name for graph in graphs for name in graph.defined_names())
        labels = (node.name or "" for graph in graphs for node in graph.nodes)
        taken = numbers_in((*self.definitions, *labels))
        super().__init__(lambda: taken)
