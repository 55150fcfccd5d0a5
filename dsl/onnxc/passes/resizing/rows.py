"""Where a value has the batch, and what the rule for one node works with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy

from onnxc.analysis.arrays import array_of
from onnxc.analysis.graph_view import GraphView
from onnxc.diagnostics import quoted
from onnxc.ir import sizes
from onnxc.ir.graph import Node
from onnxc.ir.sizes import Dim
from onnxc.ir.types import Shape
from onnxc.operators import traits
from onnxc.passes.conversion.adapting import OpsetChange, Rewrite
from onnxc.support.records import NamedTuple

MIXES = "it would mix the rows of a batch"


class Rows(NamedTuple):
    """The size of `axis` is `outer * batch * inner`, in row order.

    The rules keep this true: one row of the value is what that row of the inputs gave alone.
    """

    axis: int
    outer: Dim = 1
    inner: Dim = 1

    def at(self, axis: int) -> Rows:
        return self._replace(axis=axis)


class Batch(NamedTuple):
    """`size` is the old one, and `new_size` names a vector with the new one."""

    size: int
    new_size: str
    rows: dict[str, Rows]
    makers: Mapping[str, Node]


class Step(Rewrite):
    """All types are those from before the batch was opened. `result` sets the outputs' rows."""

    def __init__(self, node: Node, view: GraphView, change: OpsetChange, batch: Batch) -> None:
        super().__init__(node, view, change)
        self.batch = batch

    def rows(self, index: int = 0) -> Rows | None:
        given = self.original.inputs
        return self.batch.rows.get(given[index]) if index < len(given) else None

    def only_rows(self) -> Rows:
        """Of the first input, where no other may have any."""
        rows = self.rows()
        if rows is None or any(map(self.rows, range(1, len(self.inputs)))):
            raise self.refuse("it takes one operand for all rows, and here each has its own")
        return rows

    def result(self, rows: Rows) -> None:
        self.batch.rows.update(dict.fromkeys(filter(None, self.original.outputs), rows))

    def result_shape(self) -> Shape:
        shape = self.view.shape(self.original.first_output)
        if shape is None:
            raise self.refuse("the rank of its result is not known")
        return shape

    def integers(self, index: int, attribute: str = "") -> list[int]:
        """An input that older opsets have as an attribute. Empty if it is omitted."""
        if self.input(index):
            return list(map(int, self.constant(index).ravel()))
        return list(self.attribute(attribute, ()))

    def axis(self, default: int) -> int:
        return int(self.attribute("axis", default)) % len(self.shape())

    def spare(self, axes: Sequence[int]) -> Rows:
        """Refuses a node that works along the batch."""
        rows, rank = self.only_rows(), len(self.shape())
        self.require(rows.axis not in [each % rank for each in axes], MIXES)
        return rows

    def counts(self, rank: int, axis: int) -> str:
        """A vector of ones, with the new size of the batch at one place."""
        parts = [self.literal([1] * axis)] * (axis > 0) + [self.batch.new_size]
        parts += [self.literal([1] * (rank - axis - 1)) for _ in range(axis < rank - 1)]
        return self.before("Concat", *parts, axis=0) if len(parts) > 1 else parts[0]

    def give_rows(self, index: int, rows: Rows) -> None:
        """Repeats an operand for each row, unless it has these rows already."""
        if not self.input(index):
            return
        if (own := self.rows(index)) is not None:
            self.require(own == rows, "its operands have the batch in different places")
            return
        name, shape = self.input(index), self.shape(index)
        whole = sizes.product_of([rows.outer, self.batch.size, rows.inner])
        is_alike = self.batch.size == 1 or self._is_uniform(name, rows.axis - len(shape))
        self.require(
            rows.outer == 1 and shape[rows.axis] == whole and is_alike,
            f"{quoted(name)} is made for a batch of {self.batch.size}",
        )
        if self.batch.size > 1:
            self.require(isinstance(rows.inner, int), f"the sizes of {quoted(name)} are not known")
            first = self.literal(range(int(rows.inner or 0)))
            name = self.before("Gather", name, first, axis=rows.axis)
        operator = "Expand" if rows.inner == 1 else "Tile"
        self.set_input(index, self.before(operator, name, self.counts(len(shape), rows.axis)))

    def broadcast(self, index: int, rows: Rows, rank: int) -> None:
        """As `give_rows`, for an operand that is broadcast to this rank."""
        if not self.input(index):
            return
        shape = self.shape(index)
        axis = rows.axis - rank + len(shape)
        if self.rows(index) or (axis >= 0 and shape[axis] != 1):
            self.give_rows(index, rows.at(axis))

    def _is_uniform(self, name: str, axis: int, depth: int = 8) -> bool:
        """Whether a value is the same all along an axis, which is counted from the back."""
        shape, maker = self.view.shape(name), self.batch.makers.get(name)
        if shape is not None and (len(shape) < -axis or shape[axis] == 1):
            return True
        if (tensor := self.view.constants.get(name)) and (array := array_of(tensor)) is not None:
            return bool((array == numpy.take(array, [0], axis)).all())
        operator = maker.op.standard_name if maker and depth else ""
        if maker is None or operator not in (*traits.ELEMENTWISE, "Expand"):
            return operator == "ConstantOfShape"
        operands = maker.inputs[:1] if operator == "Expand" else filter(None, maker.inputs)
        return all(self._is_uniform(each, axis, depth - 1) for each in operands)
