"""What a `Unit` learns as it goes, in groups by lifetime.

Every such field belongs in one of these groups. A fast path that skips work compares snapshots to
see whether that work had any effect, and a snapshot covers each field of a group, new ones too.
"""

from __future__ import annotations

from collections.abc import Sized
from typing import TYPE_CHECKING

from onnxc.diagnostics import Problem
from onnxc.ir.graph import Op
from onnxc.operators.operation import Operation
from onnxc.support.records import NamedTuple

if TYPE_CHECKING:
    from onnxc.checker.context import Callee, Definition


class Effects:
    """A group whose fields only grow: flags, counters, and collections that are added to."""

    def snapshot(self) -> list[object]:
        return [len(each) if isinstance(each, Sized) else each for each in vars(self).values()]


class Mark(NamedTuple):
    problem_count: int
    error_count: int
    undefined_names: frozenset[str]


class Findings(Effects):
    """What has been reported. A trial, such as a second check of a Loop's body, takes it back."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []
        # All that was ever found; the errors that stand; and the errors that were waived.
        self.count = self.error_count = self.waived_count = 0
        # Each of these is one mistake, however often it is met.
        self.undefined_names: set[str] = set()
        self.unimported: set[str] = set()
        self.file_faults: set[str] = set()
        # Whether a syntax error hides a part of the unit, so that it must not be checked again.
        self.is_damaged = False

    def mark(self) -> Mark:
        return Mark(len(self.problems), self.error_count, frozenset(self.undefined_names))

    def take_back(self, mark: Mark) -> list[Problem]:
        """Gives the problems since the mark."""
        since = self.problems[mark.problem_count :]
        del self.problems[mark.problem_count :]
        self.error_count, self.undefined_names = mark.error_count, set(mark.undefined_names)
        return since


class Needs(Effects):
    """What the model must have if the unit is part of it. It lasts as long as the unit."""

    def __init__(self) -> None:
        self.domains: dict[str, int] = {}
        self.callees: dict[Definition, None] = {}
        self.imported_domains: set[str] = set()
        self.doubles_cast_to: set[int] = set()


class Caches:
    """What only saves work. It may be dropped at any time, so no snapshot looks at it."""

    def __init__(self) -> None:
        # Each operator that was found faultless, for a node with one output.
        self.operations: dict[Op, tuple[Callee, Operation]] = {}
