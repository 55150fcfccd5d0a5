"""Lets a fused or quantised operator borrow the rule of the standard one that it is like."""

from __future__ import annotations

import re
from collections.abc import Mapping

from onnxc.ir.types import Shape, tensor
from onnxc.operators import registry, standard
from onnxc.operators.checks.demands import Node
from onnxc.operators.operation import (
    OPERAND_PATTERN,
    Mismatch,
    Operation,
    Use,
    operand,
    operand_name,
)
from onnxc.tensors.elements import FLOAT

Shapes = list[Shape | None]

_OPSET = 21


def like(node: Node, name: str, shapes: Mapping[int, Shape | None]) -> Shape | None:
    """The shape that a standard operator gives with the node's attributes.

    `shapes` has its inputs in order, each under the index of the node's input that it stands for.
    """
    signature = registry.find("", name, _OPSET)
    assert signature is not None
    given = node.operation.attributes
    attributes = {each: given[each] for each in given if each in signature.attributes}
    operation = Operation(signature, _OPSET, attributes, (True,))
    indices = [index for index in shapes if node.has(index)]
    inputs = [tensor(FLOAT, shapes[index]) for index in indices]
    try:
        return standard.results(Use(operation, signature, inputs, [tensor(FLOAT)]))[0].shape
    except Mismatch as mismatch:
        message = _renumbered(mismatch.message, indices).replace(name, node.name, 1)
        help = mismatch.help and _renumbered(mismatch.help, indices)
        reworded = Mismatch(mismatch.code, message, help)
        if mismatch.results is None:
            raise reworded from None
        node.warning = node.warning or reworded
        return mismatch.results[0].shape


def shapes_at(node: Node, *indices: int) -> dict[int, Shape | None]:
    return {index: node.shape(index) for index in indices}


def _renumbered(text: str, indices: list[int]) -> str:
    marks = {"t": operand, "n": operand_name}
    return re.sub(OPERAND_PATTERN, lambda found: marks[found[2]](indices[int(found[1])]), text)
