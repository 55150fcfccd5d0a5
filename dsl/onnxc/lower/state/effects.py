"""What lowering adds to the groups of `checker/state.py`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from onnxc.checker import state
from onnxc.ir.graph import Model, Node, Op
from onnxc.ir.tensors import Tensor

if TYPE_CHECKING:
    from onnxc.lower.state.callees import Resolved
    from onnxc.tensors.nested import Nested


class Emitted(state.Effects):
    """What a unit has made once, for all its statements, and what that says of a def."""

    def __init__(self) -> None:
        # The initializers for the outermost graph, and the names that they have there.
        self.hoisted: list[Tensor] = []
        self.weights: dict[object, str] = {}
        self.imported_weights: dict[Model, str] = {}
        # The value that holds a size, by input and axis.
        self.sizes: dict[tuple[str, int], str] = {}
        # The Constant nodes that hold a literal as a double, for want of its neighbour's type.
        self.wide_literals: list[tuple[Node, Nested]] = []
        self.is_expanded = False
        # Whether a value of unknown type was taken to be no sequence and no narrow integer.
        self.assumes_usual_types = False


class Totals(state.Effects):
    """What lasts for the whole compilation."""

    def __init__(self) -> None:
        # What has been spent of each limit.
        self.filled_bytes = self.inlined_nodes = self.repeated_statements = 0
        self.inlined_ir_version = 0
        self.has_expanded = self.hides_structure = False
        # Each weight file whose conversion has had a warning, with the warning's code.
        self.lossy_files: set[tuple[str, str]] = set()


class Caches(state.Caches):
    def __init__(self) -> None:
        super().__init__()
        # By the text of a row's head; None for one that is lowered in full at each use.
        self.ops_by_head: dict[str, Op | None] = {}
        self.standard_operators: dict[str, Resolved] = {}
        # True for a form that was met once, and False for one that cannot be copied.
        self.forms: dict[tuple[object, ...], tuple[object, ...] | bool] = {}
