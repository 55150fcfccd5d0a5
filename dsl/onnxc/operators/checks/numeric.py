"""Checks of arithmetic, sums and signal processing."""

from __future__ import annotations

from onnxc.diagnostics import quoted
from onnxc.ir.types import Dim, Shape, differ
from onnxc.operators.checks.demands import Node, exceeds
from onnxc.operators.operation import Mismatch, operand
from onnxc.tensors.elements import BY_NUMBER


def mod(node: Node) -> None:
    node.need_among("fmod", 0, 1)
    element = BY_NUMBER.get(node.input(0).element)
    if element and element.format and node.signature.since < 28 and not node.attribute("fmod"):
        message = f"Mod takes floats such as {operand(0)} only with fmod = 1 before opset 28"
        raise Mismatch("bad_attribute", message, "add <fmod = 1>, which keeps the dividend's sign")


def cumulative(node: Node) -> None:
    node.need_among("exclusive", 0, 1)
    node.need_among("reverse", 0, 1)
    node.need_least_rank(0, 1)
    node.need_scalar(1)


def range_(node: Node) -> None:
    # onnxruntime refuses a list of one only where it knows the value as it loads the model.
    for index in range(3):
        node.need_scalar(index)
        with node.tolerated():
            node.need_rank(index, 0)


def scalars(node: Node) -> None:
    for index in range(len(node.inputs)):
        node.need_one_element(index)


def multinomial(node: Node) -> None:
    node.need_rank(0, 2)
    node.need_at_least("sample_size", 1)


def lp_normalization(node: Node) -> None:
    node.need_among("p", 1, 2)
    node.need_least_rank(0, 1)


def mean_variance_normalization(node: Node) -> None:
    node.need_least_rank(0, 1)


def dft(node: Node) -> None:
    if node.rank(0) != 2 and all(differ(node.size(0, -1), parts) for parts in (1, 2)):
        raise node.wrong_input(0, "whose last size is 1 (real) or 2 (complex)")


def einsum(node: Node) -> None:
    terms = node.attribute("equation", "").replace(" ", "").partition("->")[0].split(",")
    known: dict[str, tuple[Dim, int]] = {}
    for index, term in enumerate(terms):
        for letter, size in _sizes_by_letter(term, node.shape(index)):
            first, owner = known.setdefault(letter, (size, index))
            # A size of 1 broadcasts between operands, but not along a diagonal.
            if differ(first, size) and (owner == index or 1 not in (first, size)):
                name = quoted(letter if len(letter) == 1 else "...")
                message = f"Einsum needs one size for {name}, but it is {first} in {operand(owner)}"
                raise Mismatch("shape_mismatch", f"{message} and {size} in {operand(index)}")
            if isinstance(size, int) and (size != 1 or not isinstance(first, int)):
                known[letter] = size, index


def _sizes_by_letter(term: str, shape: Shape | None) -> list[tuple[str, Dim]]:
    """The axes under an ellipsis are named by their distance from its end."""
    before, ellipsis, after = term.partition("...")
    spread = len(shape or ()) - len(before) - len(after)
    if shape is None or spread < 0 or (spread and not ellipsis):
        return []
    letters = [*before, *(f"...{distance}" for distance in range(spread, 0, -1)), *after]
    return list(zip(letters, shape, strict=True))


def element_type(node: Node) -> None:
    name = "to" if node.name == "BitCast" else "dtype"
    if node.attribute(name) == 0:
        with node.tolerated():
            raise node.wrong_attribute(name, "be an element type")


def stft(node: Node) -> None:
    (frame,) = (node.input(3).integers or (node.size(2, 0),))[:1]
    if exceeds(frame, node.size(0, 1)):
        raise node.wrong_input(0, f"with at least a frame's {frame} samples")
