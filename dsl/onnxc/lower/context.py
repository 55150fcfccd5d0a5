"""The state of a lowering: of the whole compilation, and of each graph or function in it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from onnxc import limits
from onnxc.checker import context
from onnxc.checker.opsets import Opsets
from onnxc.diagnostics import Label, Problem
from onnxc.ir.graph import FunctionKey, Header, Model, Node, Op
from onnxc.ir.tensors import Tensor
from onnxc.lower.allowances import Allowances
from onnxc.lower.fresh_names import FreshNames
from onnxc.lower.options import Options
from onnxc.source import Placed
from onnxc.syntax import ast
from onnxc.tensors.external import DataFiles

if TYPE_CHECKING:
    from onnxc.lower.callees import Resolved
    from onnxc.lower.modules import Module
    from onnxc.tensors.nested import Nested
    from onnxc.tensors.weight_files import WeightFiles


class NeedsTypes(Exception):
    """An unchecked lowering met an expression, and must start again with inference."""


class NeedsCall(Exception):
    """A def, lowered alone, met something that only a call can tell."""


class Abandoned(Exception):
    """A construct rests on something whose mistake has been reported."""


class Compilation(context.Session):
    """Unless it `infers`, the checker is not called at all."""

    main: Module

    def __init__(self, file: ast.File, options: Options, infers: bool) -> None:
        allowances = self.allowances = Allowances(file, options.allowed_codes)
        opsets = Opsets(Header(), file.source, is_listed=False)
        super().__init__(
            file.source, opsets, allowances.covers if options.checks else lambda _: True
        )
        self.options = options
        self.infers = infers
        self.gives_warnings = options.checks
        self.data_files = DataFiles(options.allowed_folders)
        self.libraries: dict[str, Module] = {}
        self.models: dict[str, Model] = {}
        self.library_domains: set[str] = set()
        self.hides_structure = False
        self.inlined_ir_version = 0
        # What has been spent of each limit.
        self.filled_bytes = self.inlined_nodes = self.repeated_statements = 0
        self.has_expanded = False
        # Each weight file whose conversion has had a warning, with the warning's code.
        self.lossy_files: set[tuple[str, str]] = set()
        self.linked: dict[FunctionKey, context.Definition] = {}

    @cached_property
    def weight_files(self) -> WeightFiles:
        from onnxc.tensors.weight_files import WeightFiles

        return WeightFiles(self.data_files)

    def spend_statements(self, count: int, place: Placed) -> None:
        if self.repeated_statements > limits.REPEATED_STATEMENTS:
            raise Abandoned
        self.repeated_statements += count
        if self.repeated_statements > limits.REPEATED_STATEMENTS:
            message = f"more than {limits.REPEATED_STATEMENTS:,} statements are repeated"
            raise Problem("limit", place, message, help="without `static`, a loop is not unrolled")


class Unit(context.Unit):
    def __init__(
        self, compilation: Compilation, module: Module, function: context.Definition | None = None
    ) -> None:
        super().__init__(compilation, module.catalog, function)
        self.compilation = compilation
        self.module = module
        self.infers = compilation.infers
        self.notes = compilation.options.notes if self.source is compilation.source else None
        self.fresh_names = FreshNames(lambda: module.taken_numbers)
        # By the text of a plain node's head; None for one that is lowered in full at each use.
        self.plain_ops: dict[str, Op | None] = {}
        self.standard_operators: dict[str, Resolved] = {}
        # One missing file is one mistake, however many tensors it holds.
        self.file_faults: set[str] = set()
        self.imported_weights: dict[Model, str] = {}
        self.weights: dict[object, str] = {}
        self.hoisted: list[Tensor] = []
        # The Constant nodes that hold a literal as a double, for want of its neighbour's type.
        self.wide_literals: list[tuple[Node, Nested]] = []
        self.sizes: dict[tuple[str, int], str] = {}
        self.is_expanded = False
        # Whether a value of unknown type was taken to be no sequence and no narrow integer.
        self.assumes_usual_types = False
        self.expansion_depth = 0
        # How many times the statements at hand are repeated, by the loops around them.
        self.turns = 1

    def require_types(self) -> None:
        if not self.compilation.infers:
            raise NeedsTypes

    def needs_call(self) -> None:
        """In a def, gives up the statement, since the def is to be expanded at each call."""
        if self.function and self.function.function.is_def:
            raise NeedsCall

    @contextmanager
    def reading(
        self, module: Module, trail: Sequence[Label], has_notes: bool = False
    ) -> Iterator[None]:
        """For text that stands elsewhere than the graph which it is lowered into."""
        saved = self.module, self.catalog, self.source, self.trail, self.notes, self.plain_ops
        self.module, self.catalog, self.source, self.trail = (
            module,
            module.catalog,
            module.source,
            trail,
        )
        is_noted = has_notes and module.source is self.compilation.source
        self.notes, self.plain_ops = self.compilation.options.notes if is_noted else None, {}
        try:
            yield
        finally:
            self.module, self.catalog, self.source, self.trail, self.notes, self.plain_ops = saved
