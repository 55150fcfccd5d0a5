"""What holds of ONNX's operators, though their schemas do not say it."""

from __future__ import annotations

from collections.abc import Callable

from onnxc.ir.graph import Node
from onnxc.tensors.elements import BY_NUMBER

# The order of two operands changes no bit of the result.
EXACTLY_COMMUTATIVE = frozenset(
    ("Add", "Mul", "And", "Or", "Xor", "Equal", "BitwiseAnd", "BitwiseOr", "BitwiseXor")
)
# With these, it may change the rounding or the sign of a zero.
COMMUTATIVE = EXACTLY_COMMUTATIVE | {"Max", "Min", "Sum", "Mean"}
BROADCASTING = COMMUTATIVE.union(
    ("Sub", "Div", "Pow", "Mod", "Less", "Greater", "LessOrEqual", "GreaterOrEqual", "Where")
)
_UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Cast Ceil Celu Cos Cosh Elu Erf Exp
    Floor Gelu HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Log Mish Neg Not Reciprocal Relu
    Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Swish Tan Tanh
    ThresholdedRelu"""
# Each element of the result comes of the operands' elements at its place, after broadcasting.
ELEMENTWISE = BROADCASTING.union(_UNARY.split(), ("BitShift", "Clip", "PRelu"))
# Dropout is random too, in training.
RANDOM = frozenset(("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")) | {
    "Multinomial",
    "Bernoulli",
}


def _always(_: Node) -> bool:
    return True


def _has_more_outputs(node: Node) -> bool:
    return any(node.outputs[1:])


def _pads_to_same(node: Node) -> bool:
    return str(node.op.get("auto_pad")).startswith("SAME")


def _casts_to_float8(node: Node) -> bool:
    return BY_NUMBER.get(node.op.get("to"), BY_NUMBER[0]).name.startswith("float8")


# The opsets at which a node that is written the same came to compute something else, and for
# which nodes that is so.
_REDEFINITIONS: list[tuple[str, int, Callable[[Node], object]]] = [
    ("BatchNormalization Dropout PRelu", 7, _always),
    ("MeanVarianceNormalization Scan", 9, _always),
    ("Dropout", 10, _has_more_outputs),
    ("OneHot Resize", 11, _always),
    ("ConvTranspose", 11, _pads_to_same),
    ("Dropout", 12, _has_more_outputs),
    ("Softmax LogSoftmax Hardmax", 13, _always),
    ("BatchNormalization", 14, _has_more_outputs),
    ("RoiAlign", 16, _always),
    ("DFT", 20, _always),
    ("GroupNormalization", 21, _always),
    ("AveragePool LpPool MaxPool", 22, lambda node: node.op.get("ceil_mode")),
    ("Attention", 24, lambda node: any(node.inputs[3:4])),
    ("Cast", 24, _casts_to_float8),
    ("HammingWindow", 29, _always),
]


def redefinitions(node: Node) -> list[int]:
    """The opsets from which this node means something else than before."""
    name = node.op.standard_name
    return [
        opset for names, opset, holds in _REDEFINITIONS if name in names.split() and holds(node)
    ]
