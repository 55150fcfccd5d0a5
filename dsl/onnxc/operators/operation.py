"""An operator with its attributes, and what rules see of one use of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from onnxc.ir.types import ABSENT, Shape, Type
from onnxc.operators.signature import Signature
from onnxc.support.records import NamedTuple


class AttributeValue(NamedTuple):
    """`payload` is the AttributeProto without its name.

    `value` is what rules need: numbers, strings and tuples of them, or a `Type` for a tensor or a
    type. It is None for a reference that is not resolved, and for what no rule looks into.
    """

    kind: str
    payload: bytes
    value: Any = None


class Operation:
    """`results` remembers inference by input types, and `outputs` the signature's share of it."""

    __slots__ = ("attributes", "has_outputs", "opset", "outputs", "results", "signature")

    def __init__(
        self,
        signature: Signature | None,
        opset: int,
        attributes: dict[str, AttributeValue],
        has_outputs: tuple[bool, ...],
    ) -> None:
        self.signature = signature
        self.opset = opset
        self.attributes = attributes
        self.has_outputs = has_outputs
        self.results: dict[tuple[Type | None, ...], Sequence[Type]] = {}
        self.outputs: dict[tuple[object, ...], list[Type]] = {}


class Mismatch(Exception):
    """Inputs that an operator cannot take. The message names them with `operand`.

    With `results` it is only a warning, and checking goes on with those types.
    """

    def __init__(
        self,
        code: str,
        message: str,
        help: str | None = None,
        results: Sequence[Type] | None = None,
    ) -> None:
        self.code, self.message, self.help, self.results = code, message, help, results


OPERAND_PATTERN = "\ue000([0-9]{1,9})([nt])"


def operand(index: int) -> str:
    """Stands in a message for an input, as `name: type`."""
    return f"\ue000{index}t"


def operand_name(index: int) -> str:
    return f"\ue000{index}n"


class Use:
    """One use of an operation. `outputs` is what the signature alone says of the results."""

    __slots__ = ("inputs", "name", "operation", "outputs", "signature")

    def __init__(
        self,
        operation: Operation,
        signature: Signature,
        inputs: Sequence[Type],
        outputs: list[Type],
    ) -> None:
        self.operation = operation
        self.signature = signature
        self.name = signature.name
        self.inputs = inputs
        self.outputs = outputs

    def attribute(self, name: str, default: Any = None) -> Any:
        given = self.operation.attributes.get(name)
        return default if given is None else given.value

    def input(self, index: int) -> Type:
        return self.inputs[index] if index < len(self.inputs) else ABSENT

    def shape(self, index: int) -> Shape | None:
        return self.input(index).shape

    def result(self, shape: Shape | None, data: Any = None) -> list[Type]:
        return [Type("tensor", self.outputs[0].element, shape, None, data)]

    def axis(self, axis: int, rank: int, index: int = 0) -> int:
        """An axis of an input, counted from the front."""
        if not -rank <= axis < rank:
            help = f"an axis is from {-rank} to {rank - 1}" if rank else "a scalar has no axis"
            message = f"{self.name} has no axis {axis} in {operand(index)}, whose rank is {rank}"
            raise Mismatch("bad_axis", message, help)
        return axis % rank
