"""The state of a lowering: of the whole compilation, and of each graph or function in it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from onnxc.checker import context
from onnxc.checker.opsets import Opsets
from onnxc.ir.graph import Header, Model, Op
from onnxc.ir.tensors import Tensor
from onnxc.lower.allowances import Allowances
from onnxc.lower.fresh_names import FreshNames
from onnxc.lower.options import Options
from onnxc.syntax import ast
from onnxc.tensors.external import DataFiles

if TYPE_CHECKING:
    from onnxc.lower.modules import Module
    from onnxc.tensors.weight_files import WeightFiles


class NeedsTypes(Exception):
    """An unchecked lowering met an expression, and must start again with inference."""


class Compilation(context.Session):
    """Unless it `infers`, the checker is not called at all."""

    def __init__(self, file: ast.File, options: Options, infers: bool) -> None:
        allowances = Allowances(file, options.allowed_codes)
        opsets = Opsets(Header(), file.source, is_listed=False)
        super().__init__(
            file.source, opsets, allowances.covers if options.checks else lambda _: True
        )
        self.options = options
        self.infers = infers
        self.gives_warnings = options.checks
        self.data_files = DataFiles(options.allowed_folders)
        self.weight_files: WeightFiles | None = None
        self.libraries: dict[str, Module] = {}
        self.models: dict[str, Model] = {}
        self.library_domains: set[str] = set()
        self.hides_structure = False
        self.inlined_ir_version = 0
        # What has been spent of each limit.
        self.filled_bytes = self.inlined_nodes = 0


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
        # One missing file is one mistake, however many tensors it holds.
        self.file_faults: set[str] = set()
        self.imported_weights: dict[Model, str] = {}
        self.hoisted: list[Tensor] = []

    def require_types(self) -> None:
        if not self.compilation.infers:
            raise NeedsTypes
