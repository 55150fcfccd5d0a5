"""Checks of NegativeLogLikelihoodLoss and SoftmaxCrossEntropyLoss."""

from __future__ import annotations

from onnxc.operators.checks.demands import Node
from onnxc.operators.operation import Mismatch, operand, operand_name


def loss(node: Node) -> None:
    node.need_known_word("reduction")
    node.need_least_rank(0, 2)
    node.need_rank(2, 1)
    if (scores := node.shape(0)) is None:
        return
    batch, classes, *rest = scores
    node.need_shape(1, "the scores' shape without the classes", batch, *rest)
    for label in node.input(1).integers or ():
        is_outside = isinstance(classes, int) and not -classes <= label < classes
        if is_outside and label != node.attribute("ignore_index"):
            message = f"{node.name} has the label {label} in {operand_name(1)}, but {operand(0)}"
            raise Mismatch("bad_index", f"{message} has {classes} classes")
    with node.tolerated():  # it runs for as long as every label has a weight
        node.need_shape(2, "classes", classes)
