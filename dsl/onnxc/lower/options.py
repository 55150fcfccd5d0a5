"""What lowering is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

from onnxc.diagnostics import Problem
from onnxc.ir.types import Type
from onnxc.records import NamedTuple
from onnxc.source import Placed, Source, Span
from onnxc.syntax import ast
from onnxc.tensors.external import SideFile
from onnxc.wire.encode import Piece

if TYPE_CHECKING:
    from onnxc.lower.callees import Callee
    from onnxc.lower.modules import Module


class ImportedModel(Protocol):
    """A whole model, already at the importer's opsets and with no functions of its own."""

    inputs: Sequence[tuple[str, Type]]
    outputs: Sequence[tuple[str, Type]]
    opsets: dict[str, int]
    ir_version: int
    node_count: int

    def nodes(
        self, inputs: Sequence[str], outputs: Sequence[str], prefix: str, weights_prefix: str
    ) -> list[bytes]:
        """Encoded nodes that compute `outputs`, with every other name under a prefix."""

    def weights(self, prefix: str) -> list[tuple[str, bytes]]:
        """The encoded tensors that `nodes` refers to, by name."""


class Loader(Protocol):
    """Finds imports. Its methods raise `Problem` or `Refusal`."""

    def find(self, importer: Source, statement: ast.Import) -> str: ...
    def library(self, path: str) -> ast.File | None: ...
    def model(self, path: str, opsets: Mapping[str, int]) -> ImportedModel: ...


class Notes:
    """What editors and tools want to know of the main file, by the offset of a name."""

    def __init__(self) -> None:
        self.module: Module | None = None
        self.types: dict[int, Type] = {}
        self.callees: dict[int, Callee] = {}
        self.imports: dict[str, str] = {}
        # The node that computes each value, generated ones included.
        self.places: dict[str, Span] = {}


class Options(NamedTuple):
    checks: bool = True
    loader: Loader | None = None
    allowed_folders: Sequence[str] = ()
    tensors: Mapping[str, bytes] = {}
    side_file_name: str | None = None
    keeps_references: bool = False  # external data is neither looked for nor read
    # The text is a binary model's: it may have summaries, and nothing in it is to be filled in.
    is_printed: bool = False
    notes: Notes | None = None


class TestCase(NamedTuple):
    """Each value is an encoded tensor, or a list of them for a sequence."""

    title: str
    place: Placed
    inputs: dict[str, bytes | list[bytes]]
    expected: dict[str, bytes | list[bytes]]
    places: dict[str, Placed]
    tolerances: dict[str, float]


class Lowered(NamedTuple):
    """`pieces` is None for a library, and means nothing if there are errors."""

    pieces: list[Piece] | None
    problems: list[Problem]
    side_file: SideFile | None = None
    data_files: Sequence[str] = ()
    tests: Sequence[TestCase] = ()
    lowest_ir_version: int = 3
