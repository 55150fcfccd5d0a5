"""What a user can say of any compilation, and which transforms are wanted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from onnxc.diagnostics import Problem
from onnxc.source import Source
from onnxc.support.records import NamedTuple

if TYPE_CHECKING:
    from onnxc.ir.tensors import Tensor


class Settings(NamedTuple):
    checks: bool = True
    include_folders: Sequence[str] = ()
    allowed_folders: Sequence[str] = ()
    allowed_codes: Sequence[str] = ()
    is_strict: bool = False
    # The consts that are set from outside: to a value, or to a `Source` with its text.
    defines: Mapping[str, Any] = {}
    # The project's folders, from anywhere in which a source may import.
    workspace: Sequence[str] = (".",)
    # Arrays that a program gives the text, by name.
    tensors: Mapping[str, Tensor | Mapping[str, Tensor]] = {}
    opset: int | None = None  # of a text that states none

    def judged(self, problems: Sequence[Problem]) -> list[Problem]:
        """Without the allowed warnings, and with the others as errors if that is asked for."""
        kept = [each for each in problems if each.is_error or each.code not in self.allowed_codes]
        if self.is_strict:
            for problem in kept:
                problem.severity = "error"
        return kept


class Cuts(NamedTuple):
    """Changes to what a model takes and gives. `names` leads from old ones to new."""

    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    exposed: tuple[str, ...] = ()
    names: Mapping[str, str] = {}
    dims: Mapping[str, int] = {}
    shapes: Mapping[str, Sequence[int | str]] = {}


PRECISIONS = ("float16", "bfloat16", "float")


class Precision(NamedTuple):
    """`kept` names operators, nodes and modules."""

    element: str
    converts_io: bool = False
    kept: tuple[str, ...] = ()


class Transforms(NamedTuple):
    inline: bool = False
    opset: int | None = None
    optimize: int = 0
    types: bool = False
    cuts: Cuts = Cuts()
    # Each is a path or a module of the standard library, or else a text.
    rules: Sequence[str | Source] = ()
    precision: Precision | None = None
    strip: bool = False

    def __bool__(self) -> bool:
        return self != Transforms()
