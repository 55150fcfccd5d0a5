"""The order in which variants are tried: those that may remove the most come first."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from onnxc.shrinking import structure, tensors
from onnxc.shrinking.candidates import Candidate
from onnxc.shrinking.faults import Fault
from onnxc.support import limits

Reduction = Callable[[Candidate, set[str]], Candidate | None]


class Search:
    """`best` always shows the fault, so a search may be interrupted at any time."""

    def __init__(
        self, start: Candidate, fault: Fault, on_try: Callable[[Search, bool], None] | None = None
    ) -> None:
        self.best, self.tries = start, 1
        self._fault, self._on_try = fault, on_try
        self._allowed_flaws = start.flaws
        self._seen = {start.digest}
        # A check that brings its own inputs may feed them by name.
        self._kept_inputs = set() if fault.is_fed else set(start.feeds)

    def run(self) -> None:
        before = None
        while self.best is not before:
            before = self.best
            self._cut_ends()
            if self._open_bodies():
                continue
            self._sweep(
                lambda best: structure.keys_of(best.model.all_nodes()),
                self._cut,
                structure.bypassed,
            )
            self._sweep(lambda best: best.graph.output_names, structure.without_outputs)
            self._try(structure.without_unused_inputs(self.best))
            self._shrink_sizes()
        self._sweep(_defaults, structure.without_defaults)
        simpler = (partial(tensors.simplified, decimals=each) for each in (None, 0, 2))
        self._sweep(tensors.float_names, *simpler)
        self._try(structure.with_plain_names(self.best))

    def _try(self, variant: Candidate | None) -> bool:
        if variant is None or variant.digest in self._seen:
            return False
        self._seen.add(variant.digest)
        with limits.room_to_work:
            if not variant.flaws <= self._allowed_flaws:
                return False
        # A checker cannot see every size, nor any index that is out of range.
        if self.best.runs_to_its_end and not variant.runs_to_its_end:
            return False
        self.tries += 1
        if is_better := self._fault.shows(variant):
            self.best = variant
        if self._on_try:
            self._on_try(self, is_better)
        return is_better

    def _cut(self, candidate: Candidate, keys: set[str]) -> Candidate | None:
        if keys.isdisjoint(structure.keys_of(candidate.graph.nodes)):
            return None
        return structure.without(candidate, keys, self._kept_inputs, not self._fault.is_fed)

    def _cut_ends(self) -> None:
        self._bisect(structure.keys_of(self.best.graph.nodes)[::-1])
        # The last node is now needed, so probably only what leads to it is.
        graph = self.best.graph
        last = graph.nodes[-1].outputs if graph.nodes else []
        self._try(structure.without_outputs(self.best, {*graph.output_names} - {*last}))
        self._bisect(structure.keys_of(self.best.graph.nodes))

    def _bisect(self, keys: list[str]) -> None:
        """Cuts as many of these nodes as it can, from the first on."""
        good, bad = 0, len(keys)
        while (middle := (good + bad) // 2) > good:
            if self._try(self._cut(self.best, set(keys[:middle]))):
                good = middle
            else:
                bad = middle

    def _open_bodies(self) -> bool:
        before = self.best
        self._try(structure.inlined(self.best))
        for key in [node.first_output for node in self.best.graph.nodes if node.op.graphs]:
            any(map(self._try, structure.opened(self.best, key)))
        return self.best is not before

    def _sweep(
        self, items_of: Callable[[Candidate], Sequence[str]], *reductions: Reduction
    ) -> None:
        """Tries the reductions on all items, then on halves, quarters and so on."""
        pending = [list(items_of(self.best))]
        while pending:
            present = set(items_of(self.best))
            chunk = [each for each in pending.pop() if each in present]
            if not chunk:
                continue
            position = next(
                (
                    at
                    for at, each in enumerate(reductions)
                    if self._try(each(self.best, set(chunk)))
                ),
                None,
            )
            # Only the first reduction leaves nothing more to do.
            if position != 0 and len(chunk) > 1:
                pending += [chunk[: len(chunk) // 2], chunk[len(chunk) // 2 :]]

    def _shrink_sizes(self) -> None:
        for length in (1, 2):
            kept = {size: range(length) for size in tensors.sizes_in(self.best) if size > length}
            if kept:
                self._try(tensors.resized(self.best, kept))
        for size in tensors.sizes_in(self.best):
            while smaller := self._shrink_size(size):
                size = smaller

    def _shrink_size(self, size: int) -> int:
        """The new size, or 0. The fault may be in some items only, or need a certain length."""
        if size not in tensors.sizes_in(self.best):
            return 0
        half = (size + 1) // 2
        for kept in (
            range(1),
            range(half),
            range(half, size),
            range(size * 3 // 4),
            range(size - 1),
        ):
            if self._try(tensors.resized(self.best, {size: kept})):
                return len(kept)
        return 0


def _defaults(candidate: Candidate) -> list[str]:
    """Those that only repeat what is fed."""
    return [each.name for each in candidate.graph.initializers if each.name in candidate.feeds]
