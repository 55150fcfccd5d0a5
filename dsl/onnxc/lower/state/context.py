"""The state of a lowering: of the whole compilation, and of each graph or function in it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from onnxc.checker import context
from onnxc.checker.opsets import Opsets
from onnxc.diagnostics import Label, Problem
from onnxc.ir.fresh_names import FreshNames
from onnxc.ir.graph import FunctionKey, Header, Model
from onnxc.lower.state.effects import Caches, Emitted, Totals
from onnxc.lower.state.options import Options
from onnxc.lower.state.waivers import Waivers
from onnxc.source import Placed
from onnxc.support import limits
from onnxc.syntax import ast
from onnxc.tensors.external import DataFiles

if TYPE_CHECKING:
    from onnxc.lower.state.bindings import Names
    from onnxc.lower.toplevel.modules import Module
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
        waivers = self.waivers = Waivers(file, options.allowed_codes)
        opsets = Opsets(Header(), file.source, is_listed=False)
        super().__init__(file.source, opsets, waivers.covers if options.checks else lambda _: True)
        self.options = options
        self.infers = infers
        self.gives_warnings = options.checks
        self.data_files = DataFiles(options.allowed_folders)
        self.libraries: dict[str, Module] = {}
        self.models: dict[str, Model] = {}
        self.library_domains: set[str] = set()
        self.totals = Totals()
        self.main_names: Names | None = None  # what a def can reach of the main graph
        self.linked: dict[FunctionKey, context.Definition] = {}

    @cached_property
    def weight_files(self) -> WeightFiles:
        from onnxc.tensors.weight_files import WeightFiles

        return WeightFiles(self.data_files)

    def spend_statements(self, count: int, place: Placed) -> None:
        if self.totals.repeated_statements > limits.REPEATED_STATEMENTS:
            raise Abandoned
        self.totals.repeated_statements += count
        if self.totals.repeated_statements > limits.REPEATED_STATEMENTS:
            message = f"more than {limits.REPEATED_STATEMENTS:,} statements are repeated"
            raise Problem("limit", place, message, help="without `static`, a loop is not unrolled")


class Unit(context.Unit):
    __slots__ = (
        *("compilation", "fresh_names", "emitted"),
        # These belong to the text at hand, and are put back when it is left.
        *("module", "symbol_table", "infers", "expansion_depth", "turns"),
    )
    caches: Caches

    def __init__(
        self, compilation: Compilation, module: Module, function: context.Definition | None = None
    ) -> None:
        super().__init__(compilation, module.catalog, function)
        self.compilation, self.emitted, self.caches = compilation, Emitted(), Caches()
        self.fresh_names = FreshNames(lambda: module.taken_numbers)
        self.module, self.infers = module, compilation.infers
        self.symbol_table = (
            compilation.options.symbol_table if self.source is compilation.source else None
        )
        self.expansion_depth = 0
        # How many times the statements at hand are repeated, by the loops around them.
        self.turns = 1

    def snapshot(self) -> list[list[object]]:
        """It is the same before and after a statement that did no more than add its own nodes."""
        groups = self.findings, self.needs, self.emitted, self.compilation.totals
        return [each.snapshot() for each in groups]

    def require_types(self) -> None:
        if not self.compilation.infers:
            raise NeedsTypes

    def needs_call(self) -> None:
        """In a def, gives up the statement, since the def is to be expanded at each call."""
        if self.function and self.function.function.is_def:
            raise NeedsCall

    @contextmanager
    def reading(
        self, module: Module, trail: Sequence[Label], is_indexed: bool = False
    ) -> Iterator[None]:
        """For text that stands elsewhere than the graph which it is lowered into."""
        saved = (
            self.module,
            self.catalog,
            self.source,
            self.trail,
            self.symbol_table,
            self.caches.ops_by_head,
        )
        self.module, self.catalog, self.source, self.trail = (
            module,
            module.catalog,
            module.source,
            trail,
        )
        is_noted = is_indexed and module.source is self.compilation.source
        self.symbol_table, self.caches.ops_by_head = (
            self.compilation.options.symbol_table if is_noted else None,
            {},
        )
        try:
            yield
        finally:
            (
                self.module,
                self.catalog,
                self.source,
                self.trail,
                self.symbol_table,
                self.caches.ops_by_head,
            ) = saved
