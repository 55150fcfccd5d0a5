"""The results of ONNX's own operators: by our rule, or else by onnx's inference."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from onnxc.ir.types import Type, tensor
from onnxc.operators import checks
from onnxc.operators.operation import AttributeValue, Mismatch, Operation, Use, operand
from onnxc.operators.shapes import RULES
from onnxc.wire.encode import ATTRIBUTE
from onnxc.wire.schema import ATTRIBUTE_KINDS


def results(use: Use) -> Sequence[Type]:
    if use.signature.domain:
        return _by_onnx(use)
    checks.guard(use)
    if use.name == "STFT" and use.attribute("onesided") is None:
        use = _with_default(use, "onesided", 1)  # old releases of onnx infer as if it were 0
    try:
        return _by_rule(use)
    except Mismatch:
        if (leniency := _LENIENCIES.get(use.name)) and (found := leniency(use)):
            return found
        raise


def _by_rule(use: Use) -> Sequence[Type]:
    rule = RULES[use.name]
    return (rule and rule(use)) or _by_onnx(use)


def _by_onnx(use: Use) -> Sequence[Type]:
    from onnxc.operators import upstream

    return upstream.infer(use)


def _with_default(use: Use, name: str, value: int) -> Use:
    payload = ATTRIBUTE.integer("i", value) + ATTRIBUTE.integer(
        "type", ATTRIBUTE_KINDS["int"].number
    )
    attributes = use.operation.attributes | {name: AttributeValue("int", payload, value)}
    operation = Operation(use.signature, use.operation.opset, attributes, use.operation.has_outputs)
    return Use(operation, use.signature, use.inputs, use.outputs)


def _with_input(use: Use, index: int, given: Type) -> Sequence[Type]:
    inputs = (*use.inputs[:index], given, *use.inputs[index + 1 :])
    return _by_rule(Use(use.operation, use.signature, inputs, use.outputs))


def _signal_of_rank_2(use: Use) -> Sequence[Type] | None:
    """onnxruntime takes a real signal without its last axis, and PyTorch exports it so."""
    signal = use.input(0)
    if signal.shape is None or len(signal.shape) != 2:
        return None
    return _with_input(use, 0, tensor(signal.element, (*signal.shape, 1)))


def _top_none(use: Use) -> Sequence[Type] | None:
    shape = use.shape(0)
    if use.input(1).data != (0,) or use.shape(1) != (1,):
        return None
    if shape is None:
        return use.outputs
    axis = use.axis(use.attribute("axis", -1), len(shape))
    return [each._replace(shape=(*shape[:axis], 0, *shape[axis + 1 :])) for each in use.outputs]


def _sizes_of_any_rank(use: Use) -> None:
    """onnxruntime reads the sizes in row order, whatever their rank."""
    from onnxc.operators.checks.demands import product

    index = len(use.inputs) - 1
    sizes = use.inputs[index]
    if sizes.shape is not None and len(sizes.shape) != 1:
        found = _with_input(use, index, sizes._replace(shape=(product(*sizes.shape),)))
        message = f"{use.name} takes a list of sizes, of rank 1, not {operand(index)}"
        raise Mismatch("shape_mismatch", message, results=found)


# What onnx's inference or the specification refuses, but onnxruntime runs.
_LENIENCIES: dict[str, Callable[[Use], Sequence[Type] | None]] = {
    "ConstantOfShape": _sizes_of_any_rank,
    "Expand": _sizes_of_any_rank,
    "STFT": _signal_of_rank_2,
    "TopK": _top_none,
}
