"""Which of a node's operands can take the new type, and whether the node can at all."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any

from onnxc.ir.types import Type
from onnxc.operators import registry
from onnxc.operators.signature import Parameter, Signature, parameter_at
from onnxc.passes.precision.dataflow import FLOATS, Operation, Read, Value
from onnxc.tensors.elements import BY_NUMBER

_CONTROL_FLOW = ("If", "Loop", "Scan")
# An attribute gives the type of their result, and the pass changes it.
RETYPED = ("Cast", "ConstantOfShape")


class Target:
    """The new type. A value *changes* if it is of another float type."""

    def __init__(self, element: int, opsets: Mapping[str, int]) -> None:
        self.element, self.name, self._opsets = element, BY_NUMBER[element].name, opsets
        self._constraint = f"tensor({self.name})"

    def changes(self, value: Value) -> bool:
        return value.is_float and value.type.element != self.element

    def takes_any(self, operation: Operation) -> bool:
        """Whether the node can read its operand as it comes, with the same result."""
        if operation.name == "Cast":
            return operation.operands[0].type.element != operation.gives[0].type.element
        return operation.name in ("Shape", "Size") and self._runs(operation, {"T"})

    def follows(self, operation: Operation, read: Read) -> bool:
        """Whether the operand has the new type if the node has."""
        return self.changes(read.value) and self._allows(self._parameter(operation, read))

    def needs_float(self, operation: Operation, read: Read) -> bool:
        """Where ONNX allows no 16 bits, the operand is a size, a threshold or a coordinate."""
        parameter = self._parameter(operation, read)
        return bool(parameter and parameter.allowed and "tensor(float16)" not in parameter.allowed)

    def obstacle(self, operation: Operation) -> str:
        """Why the node cannot have the new type, or nothing."""
        types = [each.type for each in (*operation.operands, *operation.gives)]
        signature = self._signature(operation)
        if signature is None or not all(each.is_known for each in types):
            return "the operator or a type is not known"
        if any(map(_holds_floats, types)):
            return "sequences, optionals and sparse tensors have no Cast"
        if operation.name == "BitCast":
            return "the result depends on the type's bits"
        if operation.node.op.graphs and operation.name not in _CONTROL_FLOW:
            return "the operator or a type is not known"
        return "" if self._fits(operation, signature) else f"there is no kernel for {self.name}"

    def _fits(self, operation: Operation, signature: Signature) -> bool:
        if operation.name in _CONTROL_FLOW:
            return self._allows(signature.outputs[0]) and self._runs(operation, {"V"})
        read = (each for each in operation.reads if self.follows(operation, each))
        taken = {
            parameter.variable for each in read if (parameter := self._parameter(operation, each))
        }
        changing = {each.name for each in operation.gives if self.changes(each)}
        names = enumerate(operation.node.outputs)
        given = [parameter_at(signature.outputs, at) for at, name in names if name in changing]
        if operation.name in RETYPED:
            taken |= {each.variable for each in given}
        is_bound = all(self._allows(each) and each.variable in taken for each in given)
        return bool(taken) and is_bound and self._runs(operation, taken)

    def _runs(self, operation: Operation, variables: set[str]) -> bool:
        """onnxruntime falls back on a float kernel for float16, but not for bfloat16."""
        reduces = operation.node.op.get("reduction", "none") != "none"
        if operation.name.startswith("Scatter") and reduces and self.name != "float":
            return False  # it has these kernels, but they refuse to run
        if self.name != "bfloat16":
            return True
        domain, name, _ = operation.node.op.key
        for kernel in _kernels().get((domain, name), ()):
            first, last = kernel.version_range
            types = kernel.type_constraints
            named = [types[each] for each in variables if each in types] or list(types.values())
            if first <= self._opsets[domain] <= last and all(
                self._constraint in each for each in named
            ):
                return True
        return False

    def _signature(self, operation: Operation) -> Signature | None:
        domain, name, _ = operation.node.op.key
        return registry.find(domain, name, self._opsets.get(domain, 1))

    def _parameter(self, operation: Operation, read: Read) -> Parameter | None:
        signature = self._signature(operation)
        if signature is None:
            return None
        if isinstance(read.place, int):
            return parameter_at(signature.inputs, read.place)
        return signature.outputs[0]

    def _allows(self, parameter: Parameter | None) -> bool:
        return parameter is not None and self._constraint in (parameter.allowed or ())


def _holds_floats(type: Type) -> bool:
    if type.inner:
        return type.inner.element in FLOATS or _holds_floats(type.inner)
    return type.kind == "sparse_tensor"


@cache
def _kernels() -> dict[tuple[str, str], list[Any]]:
    """Those of every provider of the installed onnxruntime."""
    from onnxruntime.capi import onnxruntime_pybind11_state as runtime

    kernels: dict[tuple[str, str], list[Any]] = {}
    for each in runtime.get_all_opkernel_def():
        kernels.setdefault((each.domain, each.op_name), []).append(each)
    return kernels
