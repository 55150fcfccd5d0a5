"""Refuses the numbers that an exporter has evidently worked out from a size which is to vary.

No check of shapes finds these, since the model still runs at other sizes, and gives wrong results.
"""

from __future__ import annotations

from collections.abc import Mapping
from math import isclose, prod

from onnxc.analysis.graph_view import GraphView
from onnxc.ir import sizes
from onnxc.ir.graph import Node
from onnxc.ir.types import Type
from onnxc.passes.job import Untransformable

_PASSING_ON = ("Cast", "Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Neg")


class BakedNumbers:
    """`view` has the types at the old sizes, and `types` those with the new symbols."""

    def __init__(
        self, view: GraphView, types: Mapping[str, Type], old_sizes: Mapping[str, int]
    ) -> None:
        self._view, self._types, self._old_sizes = view, types, old_sizes
        # For each sum along a size that varies, how many terms it had.
        self._terms: dict[str, int] = {}

    def refuse(self, node: Node) -> None:
        """Call it for each node in order."""
        operator, first = node.op.standard_name, "".join(node.inputs[:1])
        if operator in ("Slice", "Gather"):
            self._refuse_bounds(node)
        elif operator in ("Div", "Mul"):
            self._refuse_divisor(node)
        elif operator in ("ReduceSum", "ReduceSumSquare", "ReduceL1"):
            self._note_sum(node)
        elif operator in _PASSING_ON and first in self._terms:
            self._terms[node.first_output] = self._terms[first]

    def _varying(self, name: str) -> dict[int, int]:
        """The old size of each axis that varies, by the axis counted from either end."""
        shape, found = self._types[name].shape or (), {}
        for axis, dim in enumerate(shape):
            old = sizes.substitute(dim, self._old_sizes)
            if isinstance(old, int) and not isinstance(dim, int):
                found[axis] = found[axis - len(shape)] = old
        return found

    def _numbers(self, node: Node, index: int, attribute: str = "") -> list[object]:
        """Those of an operand that does not follow the sizes, or else of an attribute."""
        name = "".join(node.inputs[index : index + 1])
        return list((self._types[name].data if name else node.op.get(attribute)) or ())

    def _refuse_bounds(self, node: Node) -> None:
        if node.op.name == "Gather":  # the last element
            indices = self._numbers(node, 1) if self._types[node.inputs[1]].shape == () else []
            ends = [
                (node.op.get("axis", 0), i + 1) for i in indices if isinstance(i, int) and i > 1
            ]
        else:
            bounds = self._numbers(node, 2, "ends")
            axes = self._numbers(node, 3, "axes") or range(len(bounds))
            ends = list(zip(axes, bounds, strict=False))  # type: ignore[arg-type]
        varying = self._varying(node.inputs[0])
        for axis, end in ends:
            if varying.get(axis) == end:
                raise Untransformable(f"it ends at {end}, which is the size that is to vary", node)

    def _note_sum(self, node: Node) -> None:
        before, after = self._view.shape(node.inputs[0]), self._view.shape(node.first_output)
        varying, axes = self._varying(node.inputs[0]), self._numbers(node, 1, "axes")
        if varying and (not axes or not varying.keys().isdisjoint(axes)) and after is not None:
            known = [
                [dim for dim in each or () if isinstance(dim, int)] for each in (before, after)
            ]
            self._terms[node.first_output] = prod(known[0]) // (prod(known[1]) or 1)

    def _refuse_divisor(self, node: Node) -> None:
        """A variance divides by one less than the count."""
        for at in (0, 1) if node.op.name == "Mul" else (0,):
            count, numbers = self._terms.get(node.inputs[at], 0), self._numbers(node, 1 - at)
            if len(numbers) == 1 and isinstance(number := numbers[0], (int, float)) and number:
                divisor = number if node.op.name == "Div" else 1 / number
                if any(n > 1 and isclose(divisor, n, rel_tol=1e-6) for n in (count, count - 1)):
                    reason = f"it divides a sum of {count} terms by a number that would not follow"
                    raise Untransformable(reason, node)
