"""One signature type for standard operators, onnxruntime's, externs, functions and models."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from onnxc.ir.types import UNKNOWN, Type
from onnxc.operators import native
from onnxc.support.records import NamedTuple

UNBOUNDED = (1 << 31) - 1


class Parameter(NamedTuple):
    """Parameters with the same `variable` have the same type, which is one of `allowed`.

    `option` is "single", "optional" or "variadic". `pattern` is a declared type, whose symbolic
    dimensions are bound at each call.
    """

    name: str
    variable: str = ""
    allowed: frozenset[str] | None = None
    option: str = "single"
    pattern: Type = UNKNOWN


class AttributeSpec(NamedTuple):
    """`kind` is a word such as "ints", or "" where any kind will do."""

    kind: str
    is_required: bool = False


class Signature(NamedTuple):
    domain: str
    name: str
    inputs: Sequence[Parameter]
    outputs: Sequence[Parameter]
    attributes: dict[str, AttributeSpec]
    input_counts: tuple[int, int]
    output_counts: tuple[int, int]
    # "onnx", "onnxruntime", "extern", "model", "def" or "function"
    origin: str
    since: int = 1
    is_deprecated: bool = False

    @property
    def schema(self) -> Any:
        """onnx's own account of the operator, or None for one that is not onnx's."""
        is_onnxs = self.origin == "onnx"
        return native.find_schema(self.domain, self.name, self.since) if is_onnxs else None

    @property
    def title(self) -> str:
        return f"{self.domain}.{self.name}" if self.domain else self.name


def parameter_at(parameters: Sequence[Parameter], index: int) -> Parameter:
    """The last parameter stands for all later ones, as a variadic one does."""
    return parameters[min(index, len(parameters) - 1)]


def counts_of(parameters: Sequence[Parameter]) -> tuple[int, int]:
    """A variadic parameter takes at least one, unless an optional one comes before it."""
    options = [each.option for each in parameters]
    counted = ("single",) if "optional" in options else ("single", "variadic")
    needed = [index for index, option in enumerate(options, 1) if option in counted]
    is_open = bool(parameters) and parameters[-1].option == "variadic"
    return max(needed, default=0), UNBOUNDED if is_open else len(parameters)


def readable(constraint: str) -> str:
    """`seq(tensor(float))` as the text spells it: `seq(float)`."""
    before, found, after = constraint.partition("tensor(")
    return before + after.replace(")", "", 1) if found and "sparse" not in before else constraint
