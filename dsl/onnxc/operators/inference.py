"""The types of an operation's results, given its inputs'."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter

from onnxc.diagnostics import quoted
from onnxc.ir.types import POISONED, UNKNOWN, Type
from onnxc.operators import checks, constraints, standard
from onnxc.operators.operation import Mismatch, Operation, Use
from onnxc.operators.signature import parameter_at

_MOST_REMEMBERED = 8192
_kind_and_element = attrgetter("kind", "element")


def infer(operation: Operation, inputs: tuple[Type, ...]) -> Sequence[Type]:
    """Raises `Mismatch`. Only results are remembered: a mismatch is reported each time."""
    results = operation.results.get(inputs)
    if results is None:
        results = _infer(operation, inputs)
        if len(operation.results) >= _MOST_REMEMBERED:
            operation.results.clear()
        operation.results[inputs] = results
    return results


def _infer(operation: Operation, inputs: tuple[Type, ...]) -> Sequence[Type]:
    signature, elements = operation.signature, tuple(map(_kind_and_element, inputs))
    if signature is None or POISONED in inputs:
        return [POISONED if POISONED in inputs else UNKNOWN] * len(operation.has_outputs)
    # Shapes vary from layer to layer, but what a schema says depends on the elements alone.
    outputs = operation.outputs.get(elements)
    if outputs is None:
        outputs = constraints.output_types(signature, inputs, len(operation.has_outputs))
        if signature.origin not in ("onnx", "onnxruntime") or not _has_all_attributes(operation):
            return outputs
        if all(each.kind in ("tensor", "absent") for each in inputs):
            operation.outputs[elements] = outputs
    use = Use(operation, signature, inputs, outputs)
    results = _results(use)
    if len(results) != 1 or _kind_and_element(results[0]) != _kind_and_element(outputs[0]):
        check_outputs(use, results)
    checks.check(use, results)
    return results


def _results(use: Use) -> Sequence[Type]:
    """Most models need neither of the rule sets that are imported here."""
    if use.signature.origin == "onnxruntime":
        from onnxc.operators import microsoft

        return microsoft.results(use)
    if use.signature.domain == "ai.onnx.ml":
        from onnxc.operators import ml

        return ml.results(use)
    return standard.results(use)


def _has_all_attributes(operation: Operation) -> bool:
    """An optional graph, such as FlexAttention's, has no say in the results' types."""
    specs = operation.signature.attributes if operation.signature else {}
    unknown = (specs.get(name) for name, each in operation.attributes.items() if each.value is None)
    if not all(spec and spec.kind == "graph" and not spec.is_required for spec in unknown):
        return False
    given = operation.attributes
    return all(
        given[name].kind == spec.kind if name in given else not spec.is_required
        for name, spec in specs.items()
    )


def check_outputs(use: Use, results: Sequence[Type]) -> None:
    for index, result in enumerate(results):
        parameter = parameter_at(use.signature.outputs, index)
        found = constraints.constraint(result)
        if found and parameter.allowed and found not in parameter.allowed:
            message = f"{use.name} cannot give {result} at opset {use.operation.opset}"
            help = f"{quoted(parameter.name)} may be {constraints.allowed_types(parameter)}"
            raise Mismatch("type_mismatch", message, help)
