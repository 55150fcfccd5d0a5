"""Finds the nodes that can run only where one of the model's open sizes is 1.

That is the size with which most models are first tried, so such a fault stays hidden for long.
The operator's own inference is asked, with numbers in the place of the size.
"""

from __future__ import annotations

from collections.abc import Mapping

from onnxc.checker.messages import operand_errors
from onnxc.checker.scope import Scope
from onnxc.diagnostics import quoted
from onnxc.ir import sizes
from onnxc.ir.graph import Node
from onnxc.ir.types import Type
from onnxc.operators import control_flow, inference
from onnxc.operators.operation import Mismatch, Operation, Use
from onnxc.operators.shapes import RULES

_USUAL_SIZES = range(2, 17)
# These shape rules ask nothing of any size.
_BLIND_RULES = {"same_shape", "unary", "identity", "cast", "shape", "softmax", "transpose"}


def check(scope: Scope, node: Node, operation: Operation, inputs: tuple[Type, ...]) -> None:
    if not node.op.domain and _fits_at_any_size(node.op.name, inputs):
        return
    numbers = {each for type in inputs for each in (*(type.shape or ()), *(type.data or ()))}
    symbols = {name for each in numbers if isinstance(each, str) for name in sizes.symbols_of(each)}
    if not symbols or _refusal(operation, inputs, dict.fromkeys(symbols, 2)) is None:
        return
    others = {*_USUAL_SIZES, *(each for each in numbers if isinstance(each, int) and each > 1)}
    for symbol in sorted(symbols):
        if _refusal(operation, inputs, {symbol: 1}) is None and all(
            _refusal(operation, inputs, {symbol: each}) for each in others
        ):
            operation.results.pop(inputs, None)  # so that the next such node is looked at too
            # A branch may be there for that very size.
            if symbol in scope.unit.session.open_sizes and not scope.parent:
                _report(scope, node, operation, inputs, symbol)
            return


def _fits_at_any_size(operator: str, inputs: tuple[Type, ...]) -> bool:
    """Spares a second inference where the sizes that must agree are the very same."""
    rule = RULES.places.get(operator, ("", ""))[1]
    if rule not in ("broadcasting", "matmul") or len(inputs) != 2:
        return rule in _BLIND_RULES
    left, right = inputs[0].shape or (), inputs[1].shape or ()
    if rule == "matmul":
        return len(right) == 2 and left[-1:] == right[:1]
    pairs = zip(reversed(left), reversed(right), strict=False)
    return left[-len(right) :] == right or all(a == b or 1 in (a, b) for a, b in pairs)


def _report(
    scope: Scope, node: Node, operation: Operation, inputs: tuple[Type, ...], symbol: str
) -> None:
    mismatch = _refusal(operation, inputs, {symbol: 2})
    assert mismatch is not None
    problem = operand_errors.placed(scope, node, _sized(inputs, {symbol: 2}), mismatch)
    problem.code, problem.severity, problem.labels = "size_one", "warning", []
    problem.message = f"this runs only where {quoted(symbol)} is 1; at 2, {problem.message}"
    problem.help = "compute the size from the input, or fix it at 1 in the signature"
    scope.unit.report(problem)


def _sized(inputs: tuple[Type, ...], values: Mapping[str, int]) -> tuple[Type, ...]:
    def sized(type: Type) -> Type:
        shape = type.shape and tuple(sizes.substitute(each, values) for each in type.shape)
        data = type.data and tuple(
            sizes.substitute(each, values) if isinstance(each, str) else each for each in type.data
        )
        return Type(type.kind, type.element, shape, None, data)

    return tuple(sized(each) if each.kind == "tensor" else each for each in inputs)


def _refusal(
    operation: Operation, inputs: tuple[Type, ...], values: Mapping[str, int]
) -> Mismatch | None:
    assert operation.signature is not None
    use = Use(operation, operation.signature, sized := _sized(inputs, values), [])
    try:
        if control_flow.is_control_flow(use):
            control_flow.body_inputs(use)
        else:
            inference.infer(operation, sized)
    except Mismatch as mismatch:
        return mismatch if mismatch.results is None else None
    return None
