"""Refuses the numbers that an exporter has evidently worked out from a size which is to vary.

No check of shapes finds these, since the model still runs at other sizes, and gives wrong results.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping
from math import isclose, prod
from typing import Any

from onnxc.analysis.arrays import array_of
from onnxc.analysis.graph_view import GraphView
from onnxc.ir import sizes
from onnxc.ir.graph import Node
from onnxc.ir.types import UNKNOWN, Type
from onnxc.passes.job import Untransformable
from onnxc.tensors.elements import BY_NAME

_HALVES = BY_NAME["float16"].number, BY_NAME["bfloat16"].number
_PASSING_ON = ("Cast", "Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Neg")
# A variance divides by one less than the count. A smaller number than this has other reasons.
_LEAST_FOR_A_VARIANCE = 5


class BakedNumbers:
    """For one graph. `types` has the new symbols, and `old_sizes` what each stood for."""

    def __init__(
        self, view: GraphView, types: Mapping[str, Type], old_sizes: Mapping[str, int]
    ) -> None:
        self._view, self._types, self._old_sizes = view, types, old_sizes
        # For each sum along a size that varies, how many terms it had.
        self._terms: dict[str, int] = {}

    def refuse(self, node: Node) -> None:
        """Call it for each node in order, once that has its new types."""
        operator, first = node.op.standard_name, "".join(node.inputs[:1])
        if operator in ("Slice", "Gather"):
            self._refuse_bounds(node)
        elif operator in ("Div", "Mul"):
            self._refuse_divisor(node)
        elif operator in ("ReduceSum", "ReduceSumSquare", "ReduceL1"):
            self._note_sum(node)
        elif operator in _PASSING_ON and first in self._terms:
            self._terms[node.first_output] = self._terms[first]
        for view in self._view.within(node):
            types = ChainMap[str, Type](view.graph.types, self._types)  # type: ignore[arg-type]
            inner = BakedNumbers(view, types, self._old_sizes)
            inner._terms = self._terms
            for each in view.graph.nodes:
                inner.refuse(each)

    def _old_shape(self, name: str) -> list[int]:
        """With 1 for a size that was open before."""
        shape = self._types.get(name, UNKNOWN).shape or ()
        old = (sizes.substitute(dim, self._old_sizes) for dim in shape)
        return [each if isinstance(each, int) else 1 for each in old]

    def _varying(self, name: str) -> dict[int, int]:
        """The old size of each axis that varies, by the axis counted from either end."""
        shape, found = self._types.get(name, UNKNOWN).shape or (), {}
        for axis, (dim, old) in enumerate(zip(shape, self._old_shape(name), strict=True)):
            if old > 1 and not isinstance(dim, int):
                found[axis] = found[axis - len(shape)] = old
        return found

    def _numbers(self, node: Node, index: int, attribute: str = "") -> list[Any]:
        """Those of a short operand, or else of an attribute. One that follows the sizes is none."""
        name = "".join(node.inputs[index : index + 1])
        tensor = self._view.constants.get(name)
        if tensor and prod(tensor.dims) == 1 and (array := array_of(tensor)) is not None:
            return [array.item()]
        return list((self._types.get(name, UNKNOWN).data if name else node.op.get(attribute)) or ())

    def _refuse_bounds(self, node: Node) -> None:
        if node.op.name == "Gather":
            indices, axes = self._numbers(node, 1), [node.op.get("axis", 0)]
            ends = [i + 1 for i in indices if len(indices) == 1 and isinstance(i, int) and i > 1]
        else:
            ends = self._numbers(node, 2, "ends")
            axes = self._numbers(node, 3, "axes") or list(range(len(ends)))
        varying = self._varying(node.inputs[0])
        for axis, end in zip(axes, ends, strict=False):
            if varying.get(axis) == end:
                raise Untransformable(f"it ends at {end}, which is the size that is to vary", node)

    def _note_sum(self, node: Node) -> None:
        varying, axes = self._varying(node.inputs[0]), self._numbers(node, 1, "axes")
        if varying and (not axes or not varying.keys().isdisjoint(axes)):
            before, after = map(self._old_shape, (node.inputs[0], node.first_output))
            self._terms[node.first_output] = prod(before) // (prod(after) or 1)

    def _refuse_divisor(self, node: Node) -> None:
        is_half = self._types.get(node.first_output, UNKNOWN).element in _HALVES
        for at in (0, 1) if node.op.name == "Mul" else (0,):
            count = self._terms.get(node.inputs[at], 0)
            numbers = self._numbers(node, 1 - at) if count > 1 else []
            if len(numbers) == 1 and isinstance(number := numbers[0], (int, float)) and number:
                divisor = number if node.op.name == "Div" else 1 / number
                counts = [count, count - 1] if count >= _LEAST_FOR_A_VARIANCE else [count]
                if any(isclose(divisor, n, rel_tol=4e-3 if is_half else 1e-6) for n in counts):
                    reason = f"it divides a sum of {count} terms by {divisor:.3g}, at any size"
                    raise Untransformable(reason, node)
