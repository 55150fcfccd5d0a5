"""Checks of the operators that most models have."""

from __future__ import annotations

from onnxc.ir.types import differ
from onnxc.operators.checks.demands import Node, product
from onnxc.operators.operation import Mismatch, operand
from onnxc.tensors.elements import element_name


def axes_list(node: Node) -> None:
    if node.count(1) != 0:
        node.need_rank(1, 1)


def unsqueeze(node: Node) -> None:
    node.need_rank(1, 0, 1)


def reshape(node: Node) -> None:
    node.need_rank(1, 1)
    with node.tolerated():
        node.need_among("allowzero", 0, 1)


def slice_(node: Node) -> None:
    for index in range(1, len(node.inputs)):
        node.need_rank(index, 1)
        node.need_shape_of(index, 1)


def split(node: Node) -> None:
    node.need_rank(1, 1)
    parts, count = node.attribute("num_outputs"), len(node.outputs)
    if parts is None:
        return
    if parts != count:
        raise node.wrong_attribute("num_outputs", f"be the number of results, {count}")
    size = node.size(0, node.attribute("axis", 0))
    if isinstance(size, int) and -(-size // parts) * (parts - 1) > size:
        message = f"Split cannot cut {size} in {operand(0)} into {parts} parts"
        raise Mismatch("shape_mismatch", message, "all parts but the last have one size")


def tile(node: Node) -> None:
    if len(node.inputs) == 2:  # it had three before opset 6
        node.need_vector(1)


def constant_of_shape(node: Node) -> None:
    value = node.attribute("value")
    if value and len(value.shape) != 1:
        message = f"ConstantOfShape takes `value` as a vector of one element, not {value}"
        example = f"{element_name(value.element)}[1] {{...}}"
        raise Mismatch("needs_vector", message, f"write <value = {example}>")


def cast(node: Node) -> None:
    element = node.results[0].element
    if node.attribute("saturate") == 0 and element and "float8" not in element_name(element):
        with node.only_in_runtime():
            raise node.wrong_attribute("saturate", "be 1 unless the result is a float8")


def layer_normalization(node: Node) -> None:
    """Some releases of onnxruntime take a flat list with an entry for each normalised element."""
    normalized = (node.shape(0) or ())[node.attribute("axis", -1) :]
    for index in range(1, len(node.inputs)):
        if len(normalized) > 1 and node.rank(index) == 1:
            with node.tolerated(not differ(node.size(index, 0), product(*normalized))):
                node.need_to_spread(index, "the normalised axes", *normalized)
