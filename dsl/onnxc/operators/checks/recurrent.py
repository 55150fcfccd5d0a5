"""Checks of RNN, GRU and LSTM."""

from __future__ import annotations

from onnxc.operators.checks.demands import Node, exceeds, product
from onnxc.operators.operation import Mismatch, operand, operand_name

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def recurrent(node: Node) -> None:
    node.need_at_least("hidden_size", 1)
    node.need_among("layout", 0, 1)
    gates, is_batch_first = _GATES[node.name], node.attribute("layout", 0)
    directions = 2 if node.attribute("direction") == "bidirectional" else 1
    length, batch, width = node.dims(0, 3)
    if is_batch_first:
        length, batch = batch, length
    hidden = node.attribute("hidden_size", node.size(2, 2))
    rows, named = product(gates, hidden), f"{gates} * hidden_size".removeprefix("1 * ")
    node.need_shape(1, f"directions, {named}, input size", directions, rows, width)
    node.need_shape(2, f"directions, {named}, hidden_size", directions, rows, hidden)
    node.need_shape(3, f"directions, {2 * gates} * hidden_size", directions, product(2, rows))
    node.need_shape(4, "batch", batch)
    for state in (5, 6):
        if is_batch_first:
            node.need_shape(state, "batch, directions, hidden_size", batch, directions, hidden)
        else:
            node.need_shape(state, "directions, batch, hidden_size", directions, batch, hidden)
    node.need_shape(7, "directions, 3 * hidden_size", directions, product(3, hidden))
    for given in node.input(4).integers or ():
        if given < 0 or exceeds(given, length):
            message = f"{node.name} cannot take {given} steps of {operand(0)}"
            raise Mismatch("bad_index", message, f"{operand_name(4)} asks for them")
    with node.only_in_runtime():
        node.need_attribute("hidden_size")
