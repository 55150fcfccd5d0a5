"""The type in which each value is to be made, and each operand read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator

from onnxc.diagnostics import counted, listed, quoted
from onnxc.passes.job import Untransformable
from onnxc.passes.precision.dataflow import Dataflow, Operation, Read, Value
from onnxc.passes.precision.hazards import Hazards, operators
from onnxc.passes.precision.operands import Target
from onnxc.passes.precision.placement import NEW, OLD, staying
from onnxc.tensors.elements import element_name

_MOVING = operators(
    """Identity Cast Reshape Flatten Squeeze Unsqueeze Transpose Expand Tile Concat Split Slice
    Gather GatherElements GatherND Compress Where Pad Trilu DepthToSpace SpaceToDepth
    ReverseSequence ConstantOfShape If"""
)


class Plan:
    def __init__(self, flow: Dataflow, target: Target, hazards: Hazards, converts_io: bool) -> None:
        self.flow, self.target, self._hazards, self._converts_io = (
            flow,
            target,
            hazards,
            converts_io,
        )
        self.outputs = set(flow.outputs)
        if converts_io:
            self._refuse_overflowing_outputs()
        self._staying: set[Hashable] = {*hazards.kept}
        self._staying |= staying(self._ends())

    def made(self, value: Value) -> int:
        """Not for a small constant, which is stored in each type that is asked for."""
        if value.maker:
            is_new = value.maker not in self._staying
        else:
            is_new = value not in self._hazards.intact if value.constant else self._converts_io
        return self._element(value, is_new)

    def read(self, operation: Operation, read: Read) -> int | None:
        """None if any type will do."""
        is_kept = operation in self._hazards.kept
        if self.target.takes_any(operation) and not (is_kept and read.value.constant):
            return None
        is_new = operation not in self._staying and self.target.follows(operation, read)
        return self._element(read.value, is_new)

    def given(self, output: Value) -> int:
        return self._element(output, self._converts_io)

    def _element(self, value: Value, is_new: bool) -> int:
        return self.target.element if is_new and value.is_float else value.type.element

    def _ends(self) -> Iterator[set[Hashable]]:
        def side(element: int | None, operation: Operation | None = None) -> Hashable:
            if element != self.target.element:
                return OLD
            return operation if operation and operation.name in _MOVING else NEW

        ends: dict[Value, set[Hashable]] = {
            value: {side(self.made(value), value.maker)}
            for value in filter(self.target.changes, self.flow.values)
            if value.constant is None or value.is_weight
        }
        for operation in self.flow.operations:
            for read in operation.reads:
                if read.value in ends and (element := self.read(operation, read)):
                    ends[read.value].add(side(element, operation))
        for value in self.outputs & ends.keys():
            ends[value].add(side(self.given(value)))
        return iter(ends.values())

    def _refuse_overflowing_outputs(self) -> None:
        for value in self.flow.outputs:
            if (wide := self._hazards.wide.get(value)) and wide.overflows:
                reason = f"the output {quoted(value.name)} comes of a constant that would overflow"
                raise Untransformable(reason, value.maker.node if value.maker else None)

    def remarks(self) -> Iterator[str]:
        """A line for each reason for which nodes keep their type."""
        groups: dict[tuple[str, int], list[Operation]] = {}
        for operation in filter(self._hazards.kept.__contains__, self.flow.operations):
            if values := list(filter(self.target.changes, (*operation.gives, *operation.operands))):
                key = self._hazards.kept[operation], values[0].type.element
                groups.setdefault(key, []).append(operation)
        for (reason, element), group in groups.items():
            counts = Counter(each.node.op.name for each in group).most_common()
            kinds = listed((f"{count} {name}" for name, count in counts), "and", 6)
            first = quoted(group[0].node.name or group[0].node.first_output)
            yield (
                f"{counted(len(group), 'node')} left in {element_name(element)}, since {reason}: "
                f"{kinds}, from {first} on"
            )
