"""The state of a lowering: of the whole compilation, and of each graph or function in it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from onnxc.diagnostics import Problem
from onnxc.lower.fresh_names import FreshNames
from onnxc.lower.opsets import Opsets
from onnxc.lower.options import ImportedModel, Notes, Options
from onnxc.operators.operation import AttributeValue, Operation
from onnxc.operators.versions import IR_VERSIONS
from onnxc.source import Source
from onnxc.tensors.external import DataFiles, SideFile
from onnxc.wire.encode import Piece

if TYPE_CHECKING:
    from onnxc.lower.callees import Callee
    from onnxc.lower.modules import Function, Module
    from onnxc.tensors.weight_files import WeightFiles

# Each suggestion searches every name, so only the first problems get one.
_MOST_SUGGESTIONS = 100


class NeedsTypes(Exception):
    """An unchecked lowering met an expression, and must start again with inference."""


class Compilation:
    def __init__(self, source: Source, options: Options, infers: bool) -> None:
        self.source = source
        self.options = options
        self.infers = infers
        self.problems: list[Problem] = []
        self.opsets = Opsets(None, source)
        self.stated_ir_version: int | None = None
        self.lowest_ir_version = 3
        self.data_files = DataFiles(options.allowed_folders)
        self.weight_files: WeightFiles | None = None
        self.side_file = SideFile(options.side_file_name) if options.side_file_name else None
        self.libraries: dict[str, Module] = {}
        self.models: dict[str, ImportedModel] = {}
        self.library_domains: set[str] = set()
        self.open_functions: list[Function] = []
        # What has been spent of each limit.
        self.filled_bytes = self.inlined_nodes = self.checked_call_nodes = 0
        self._suggestions = 0

    def may_suggest(self) -> bool:
        self._suggestions += 1
        return self._suggestions <= _MOST_SUGGESTIONS


class Unit:
    """The main graph or one function, with all the subgraphs in it.

    A function is lowered once for its definition, and again, only to be checked, for each kind of
    call; `arguments` then holds the call's attributes.
    """

    def __init__(
        self,
        compilation: Compilation,
        module: Module,
        function: Function | None = None,
        arguments: dict[str, AttributeValue] | None = None,
    ) -> None:
        self.compilation = compilation
        self.module = module
        self.source = module.source
        self.function = function
        self.arguments = arguments
        self.opsets = (function and function.opsets) or compilation.opsets
        self.infers = compilation.infers
        self.checks = compilation.options.checks
        self.problems: list[Problem] = []
        self.error_count = self.node_count = 0
        self.missing_names: set[str] = set()
        self.fresh_names = FreshNames(module)
        self.plain_operations: dict[
            tuple[str, int] | str, tuple[Callee, Operation, str] | None
        ] = {}
        self.bare_operations: dict[tuple[str, str, int], Operation] = {}
        # What the model needs if this unit is part of it.
        self.domains: dict[str, int] = {}
        self.callees: dict[Function, None] = {}
        self.ir_version = 3
        self.imported_weights: dict[ImportedModel, str] = {}
        self.hoisted: list[Piece] = []

    @property
    def notes(self) -> Notes | None:
        is_wanted = self.arguments is None and self.source is self.compilation.source
        return self.compilation.options.notes if is_wanted else None

    def report(self, problem: Problem) -> None:
        self.error_count += problem.is_error
        if self.checks:
            self.problems.append(problem.found_in(self.source))

    def fail(self, problem: Problem) -> None:
        """Records a problem that stands even when nothing is checked."""
        self.error_count += 1
        self.problems.append(problem.found_in(self.source))

    def require_types(self) -> None:
        if not self.compilation.infers:
            raise NeedsTypes

    def use_feature(self, name: str) -> None:
        self.ir_version = max(self.ir_version, IR_VERSIONS.get(name, 3))
