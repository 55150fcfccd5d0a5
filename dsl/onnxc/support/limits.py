"""The limits on input, each far above what real models need. docs/limits.md lists them."""

from __future__ import annotations

import gc
import sys
from _thread import allocate_lock

SOURCE_BYTES = 1 << 30
MODEL_BYTES = (1 << 31) - 1  # protobuf's own

# Protobuf loads messages 100 deep. A subgraph costs three levels and a nested type two.
MESSAGE_DEPTH = 100
GRAPH_DEPTH = 31
TYPE_DEPTH = 47
BRACKET_DEPTH = 200
SELECTORS = 32  # indices and members in a row

IMPORT_DEPTH = 32
CALL_DEPTH = 100
CHECKED_CALL_NODES = 1_000_000
INLINED_NODES = 1_000_000
REPEATED_STATEMENTS = 100_000
STATIC_ITEMS = 100_000
REIMPORTED_NODES = 100_000
FILLED_BYTES = 256 << 20
FOLD_SECONDS = 10
RULE_NODES = 1000
RULE_FORMS = 256
MATCH_TRIES = 100_000  # of one pattern at one node
REWRITES = 2000
REWRITES_PER_NODE = 10
# By how much `-O2` lets folded constants outgrow those that they were made from.
FOLDED_GROWTH_BYTES = 32 << 20
NODE_GROWTH_BYTES = 4 << 20

PAGE_NODES = 100_000
RANDOM_NODES = 10_000
TEST_CASES = 100_000
TRACED_BODIES = 2000

SYNTAX_ERRORS = 1000
SHOWN_DIAGNOSTICS = 50

# A larger tensor is printed as a reference to a side file, or as a summary.
INLINE_TENSOR_BYTES = 1024

_PYTHON_FRAMES = 20_000


class _RoomToWork:
    """Gives the recursion that the limits above allow, and pauses the garbage collector.

    The collector would take a third of a big parse, and trees have no cycles for it to find.
    Both settings belong to the whole process, so the last thread to leave restores them.
    """

    def __init__(self) -> None:
        self._lock = allocate_lock()
        self._users = 0
        self._saved = (0, False)

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._saved = (sys.getrecursionlimit(), gc.isenabled())
                sys.setrecursionlimit(self._saved[0] + _PYTHON_FRAMES)
                gc.disable()

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                sys.setrecursionlimit(self._saved[0])
                if self._saved[1]:
                    gc.enable()


room_to_work = _RoomToWork()
