"""What lowering is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from onnxc.diagnostics import Problem
from onnxc.ir.graph import Function, Graph, Model, Node
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import Type
from onnxc.lower.state.bindings import Static
from onnxc.source import Placed, Source
from onnxc.support.records import NamedTuple
from onnxc.syntax import ast

if TYPE_CHECKING:
    from onnxc.lower.state.scope import Scope
    from onnxc.lower.state.symbol_table import SymbolTable
    from onnxc.tensors.random import Distribution


class Loader(Protocol):
    """Finds imports. Its methods raise `Problem` or `Refusal`."""

    def find(self, importer: Source, statement: ast.Import) -> str: ...

    def library(self, path: str) -> ast.File | None: ...

    def model(self, path: str, opsets: Mapping[str, int]) -> Model:
        """At the importer's opsets, with no functions, and no input that has a default."""


class Axis(NamedTuple):
    """`role` is "const", "size" or "opset"."""

    name: str
    role: str
    values: Sequence[Static]


class Combination(NamedTuple):
    """One case of the test whose title starts at `offset`. Its consts are among the defines."""

    offset: int
    sizes: Mapping[str, int]


class Options(NamedTuple):
    checks: bool = True
    loader: Loader | None = None
    allowed_folders: Sequence[str] = ()
    allowed_codes: Collection[str] = ()
    include_folders: Sequence[str] = ()
    defines: Mapping[str, Static | Source] = {}
    tensors: Mapping[str, Tensor | Mapping[str, Tensor]] = {}
    # Models that are called by these names with no import. Each is a path for the loader.
    models: Mapping[str, str] = {}
    keeps_references: bool = False  # external data is neither looked for nor read
    verifies_references: bool = False  # but what is there is held to its digest
    symbol_table: SymbolTable | None = None
    # The language server's stand-in for `fast_nodes.lower`, for the runs that it has made.
    recall: Callable[[Scope, ast.NodeRun], Iterator[int]] | None = None
    combination: Combination | None = None  # no other test is then lowered
    default_opset: int | None = None
    has_holes: bool = False  # `_` as an operand then stands for any value


class DataFile(NamedTuple):
    """A test's value in a file, which is read only when the test runs."""

    path: str
    key: str
    type: Type


if TYPE_CHECKING:
    # None is an absent optional.
    TestValue = Tensor | DataFile | Distribution | list["TestValue"] | dict[Any, "TestValue"] | None


class TestCase(NamedTuple):
    """`expects` is "values", "reference" or "error". With `axes`, it stands for many cases, and
    has no values until it is lowered for one combination."""

    title: str
    place: Placed
    inputs: dict[str, TestValue]
    expected: dict[str, TestValue]
    places: dict[str, Placed]
    tolerances: dict[str, float]
    expects: str = "values"
    axes: Sequence[Axis] = ()


# Bytes are a model that has no graph.
Result = Model | Graph | Function | Node | bytes | None


class Lowered(NamedTuple):
    """`result` is None for a library, and means nothing if there are errors."""

    result: Result
    problems: list[Problem]
    data_files: Sequence[str] = ()
    tests: Sequence[TestCase] = ()
    waived_codes: Collection[str] = ()
    # Whether the general form set a field that the IR has a place of its own for.
    hides_structure: bool = False
