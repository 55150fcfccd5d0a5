"""The nodes that must keep their type, and why.

An ordinary activation is taken to fit the new type. A *wide* value may not: a mask, a square, or a
whole number. It stays wide until a node bounds it or divides by it. An *exact* value is one whose
rounding a later node would turn into a jump, such as a size or an angle.
"""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Collection, Iterable

from onnxc.ir.graph import Node
from onnxc.ir.tensors import Tensor
from onnxc.passes.precision.dataflow import FLOATS, Dataflow, Operation, Value
from onnxc.passes.precision.operands import Target
from onnxc.passes.precision.weights import converted, largest_magnitude, least_magnitude
from onnxc.support.records import NamedTuple
from onnxc.tensors import floats
from onnxc.tensors.elements import BOOL, BY_NUMBER, FLOAT


def operators(names: str) -> frozenset[str]:
    return frozenset(names.split())


# Their results are of an ordinary size, whatever they are given.
_BOUNDED = operators(
    """Softmax Hardmax Sigmoid HardSigmoid Tanh Softsign Erf Sign Sin Cos Atan Log
    Asin Acos Asinh Acosh Atanh
    LayerNormalization RMSNormalization InstanceNormalization GroupNormalization LpNormalization
    MeanVarianceNormalization RandomNormalLike RandomUniformLike EyeLike Bernoulli"""
)
_GROWING = operators(
    """Exp Sinh Cosh ReduceSum ReduceProd ReduceL1 ReduceSumSquare CumSum CumProd Det DFT STFT"""
)
# They sum squares or exponentials within, and nothing says in which type.
_SUMMING = operators(
    """ReduceL2 ReduceLogSum ReduceLogSumExp LpNormalization LpPool GlobalLpPool LRN
    InstanceNormalization MeanVarianceNormalization SoftmaxCrossEntropyLoss
    NegativeLogLikelihoodLoss"""
)
# The operand at this position matters by its ratio, so each of its elements must fit.
_BY_RATIO = {"Div": 1, "Reciprocal": 0, "Log": 0, "Sqrt": 0, "Pow": 0, "BatchNormalization": 4}
# The positions of the operands that must be exact.
_JUMPING = {
    **dict.fromkeys(("Floor", "Ceil", "Round", "Sin", "Cos", "Tan", "AffineGrid"), (0,)),
    **dict.fromkeys(("GridSample", "RoiAlign", "MaxRoiPool", "Resize", "Upsample"), (1,)),
    **dict.fromkeys(("Mod", "OneHot"), (0, 1)),
    "Range": (0, 1, 2),
}
_is_product = re.compile("MatMul|Gemm|Conv|Einsum|Attention|RNN|GRU|LSTM").search
_NEAR = 0.02
_QUANTISED = "they quantise, or lead to a node that does"


class Wide(NamedTuple):
    """`is_inverse` is for 1 over a wide value. `overflows` is where a constant is known to."""

    reason: str
    is_inverse: bool = False
    overflows: bool = False


class Hazards:
    """`kept` has the reason for each node. The weights in `intact` must keep their type too."""

    def __init__(self, flow: Dataflow, target: Target, asked: Collection[Node]) -> None:
        self._target = target
        format = BY_NUMBER[target.element].format
        assert format
        # With half of the range, the sum of two such values still fits.
        self._largest = floats.value_of(format, format.largest) / 2
        self._least = 2.0 ** (1 - format.bias)
        self._whole = 2 << format.mantissa_bits
        self.kept: dict[Operation, str] = {}
        self.intact: set[Value] = set()
        self.wide: dict[Value, Wide] = {}
        self._exact: set[Value] = set()
        self._activations = _activations(flow)
        for operation in flow.operations:
            if operation.node in asked:
                self.kept[operation] = "it was asked for"
                self.intact.update(operation.operands)
        self._spread(flow)
        for operation in reversed(flow.operations):
            self._keep_exact_operands(operation)
        self._keep_what_feeds_the_kept()
        for operation in flow.operations:
            if not target.takes_any(operation) or operation.name == "Cast":
                self._keep(operation, self._obstacle(operation))

    def _keep(self, operation: Operation, reason: str) -> None:
        if reason:
            self.kept.setdefault(operation, reason)

    def _obstacle(self, operation: Operation) -> str:
        if not any(map(self._target.changes, (*operation.operands, *operation.gives))):
            return ""
        if operation.name in _SUMMING and self._is_short_of_range(operation.operands[0]):
            return "they sum squares or exponentials"
        if operation.name == "DequantizeLinear" and self._narrows(operation.gives[0]):
            return _QUANTISED
        return self._target.obstacle(operation)

    def _narrows(self, value: Value) -> bool:
        is_half = BY_NUMBER[value.type.element].bits == 16 if value.is_float else False
        return self._target.changes(value) and not (is_half and self._target.element == FLOAT)

    def _is_short_of_range(self, value: Value) -> bool:
        return self._narrows(value) and self._target.name == "float16"

    # ---- Forwards

    def _spread(self, flow: Dataflow) -> None:
        for value in flow.values:
            if value.constant and self._narrows(value) and (wide := self._misfit(value)):
                self.wide[value] = wide
                self.intact.add(value)
        pending = deque(flow.operations)
        while pending:
            operation = pending.popleft()
            if wide := self._result(operation):
                for value in filter(self._narrows, operation.gives):
                    if value not in self.wide:
                        self.wide[value] = wide
                        pending += value.readers

    def _misfit(self, value: Value) -> Wide | None:
        assert value.constant
        if value.constant.raw is None:
            return Wide("the data of a constant is not at hand")
        if self._is_near_one(value.constant):
            return Wide(f"they compute with a constant that is too near 1 for {self._target.name}")
        by_ratio = any(
            each.operand(_BY_RATIO.get(each.name, -1)) is value for each in value.readers
        )
        if by_ratio and least_magnitude(value.constant) < self._least:
            return self._out_of_range(value.constant) or self._too_small()
        return self._out_of_range(value.constant)

    def _is_near_one(self, tensor: Tensor) -> bool:
        """A bound such as 0.9999 keeps a later node off its pole, by its distance from 1."""
        if math.prod(tensor.dims) != 1:
            return False
        old, new = map(largest_magnitude, (tensor, converted(tensor, self._target.element)))
        return abs(old - 1) < _NEAR and abs(new - old) > _NEAR * abs(old - 1)

    def _out_of_range(self, tensor: Tensor) -> Wide | None:
        return self._beyond(largest_magnitude(tensor))

    def _beyond(self, largest: float) -> Wide | None:
        if largest > self._largest:
            reason = f"they compute with a constant that is too large for {self._target.name}"
            return Wide(reason, overflows=largest > 2 * self._largest)
        return self._too_small() if 0 < largest < self._least else None

    def _too_small(self) -> Wide:
        return Wide(f"they compute with a constant that is too small for {self._target.name}")

    def _result(self, operation: Operation) -> Wide | None:
        """Keeps the node if it reads or makes a wide value, and says how wide its results are."""
        if operation.name in ("Shape", "Size"):
            return None
        read = [self.wide[each] for each in operation.operands if each in self.wide]
        wide = max(read, key=lambda each: each.overflows, default=None) or self._source(operation)
        if wide is None:
            return None
        self._keep(operation, wide.reason)
        return None if self._ends(operation) else wide._replace(is_inverse=self._inverts(operation))

    def _source(self, operation: Operation) -> Wide | None:
        if not any(map(self._narrows, (*operation.operands, *operation.gives))):
            return None
        for each in operation.node.op.attributes:
            if each.kind == "tensor" and each.value.element in FLOATS:
                wide = self._out_of_range(each.value)
            else:  # a kernel adds its epsilon in float
                is_number = each.kind == "float" and each.name != "epsilon"
                wide = self._beyond(abs(each.value)) if is_number else None
            if wide:
                return wide
        if operation.name == "Range" or self._casts_whole_numbers(operation):
            return Wide(f"they compute with whole numbers, which may be over {self._whole:,}")
        if _accumulates(operation):
            return Wide("they add up over the turns of a loop")
        if any(map(self._is_short_of_range, operation.gives)) and _grows(operation):
            return Wide("they compute with powers or sums, which may overflow")
        return None

    def _casts_whole_numbers(self, operation: Operation) -> bool:
        if operation.name not in ("Cast", "CastLike") or operation.operands[0].is_float:
            return False
        type = operation.operands[0].type
        if type.integers is not None:
            return max(map(abs, type.integers), default=0) > self._whole
        return type.element not in BY_NUMBER or not 0 < BY_NUMBER[type.element].bits <= 8

    def _ends(self, operation: Operation) -> bool:
        first, second = operation.operand(0), operation.operand(1)
        if operation.name == "Div":
            return first in self._activations and second in self.wide and not _is_constant(second)
        if operation.name == "Mul":
            pairs = (first, second), (second, first)
            return any(self._is_inverse(one) and self._is_ordinary(other) for one, other in pairs)
        others = [each for each in operation.operands[1:] if each in self.wide]
        if operation.name == "Clip":  # a bound near 0 guards a division, and one far out nothing
            is_far = (_is_constant(each) and self.wide[each].overflows for each in others)
            return first not in self.wide and all(is_far)
        if operation.name == "Attention":
            return others == [operation.operand(3)]
        return operation.name in _BOUNDED and not others

    def _inverts(self, operation: Operation) -> bool:
        if operation.name == "Reciprocal":
            return not self._is_inverse(operation.operand(0))
        if operation.name == "Div" and operation.operand(1) in self.wide:
            return not _is_constant(operation.operand(1))
        if operation.name == "Pow" and (exponent := _exponent(operation)) and exponent < 0:
            return True
        wide = [self.wide[each] for each in operation.operands if each in self.wide]
        return bool(wide) and all(each.is_inverse for each in wide)

    def _is_inverse(self, value: Value | None) -> bool:
        return value in self.wide and self.wide[value].is_inverse

    def _is_ordinary(self, value: Value | None) -> bool:
        return value in self._activations and value not in self.wide and not _is_constant(value)

    # ---- Backwards

    def _keep_exact_operands(self, operation: Operation) -> None:
        is_quantiser = "Quantize" in operation.node.op.name
        to = operation.node.op.get("to") if operation.name == "Cast" else None
        if operation.name == "CastLike":
            to = operation.gives[0].type.element
        for read in operation.reads:
            if self._narrows(read.value) and (
                is_quantiser
                or read.place in _JUMPING.get(operation.name, ())
                or (read.place == 0 and to is not None and to not in (*FLOATS, BOOL))
                or self._target.needs_float(operation, read)
            ):
                reason = _QUANTISED if is_quantiser else "they give a size, an index or an angle"
                if self._target.follows(operation, read):
                    self._keep(operation, reason)
                self._keep_makers([read.value], reason, of_activations=True)

    def _keep_what_feeds_the_kept(self) -> None:
        """There is no gain in rounding a table of frequencies on its way to such a node."""
        for operation, reason in list(self.kept.items()):
            self._keep_makers(operation.operands, reason, of_activations=False)

    def _keep_makers(self, values: Iterable[Value], reason: str, of_activations: bool) -> None:
        """Back to the last layer, whose results are no more exact than its weights."""
        pending = list(values)
        while pending:
            value = pending.pop()
            is_activation = value in self._activations
            if value in self._exact or not self._narrows(value) or is_activation > of_activations:
                continue
            self._exact.add(value)
            if (maker := value.maker) is None:
                self.intact.add(value)
            elif not (is_activation and _is_float_layer(maker)):
                self._keep(maker, reason)
                pending += maker.operands


def _activations(flow: Dataflow) -> set[Value]:
    """What is computed from the elements of a float input or of a weight."""
    pending = [each for each in flow.values if each.is_weight]
    pending += (each for each in flow.inputs if each.is_float or each.type.inner)
    pending += (
        value for each in flow.operations if "Dequantize" in each.name for value in each.gives
    )
    found = set(pending)
    while pending:
        for reader in pending.pop().readers:
            if reader.name not in ("Shape", "Size"):
                pending += (each for each in reader.gives if each not in found)
                found.update(reader.gives)
    return found


def _is_constant(value: Value | None) -> bool:
    return value is not None and value.constant is not None


def _is_float_layer(operation: Operation) -> bool:
    first = operation.operands[0].maker if operation.reads else None
    is_quantised = first is not None and first.name == "DequantizeLinear"
    return bool(_is_product(operation.node.op.name)) and not is_quantised


def _exponent(power: Operation) -> float | None:
    data = power.operands[1].type.data
    return data[0] if data and len(data) == 1 and isinstance(data[0], (int, float)) else None


def _accumulates(operation: Operation) -> bool:
    if operation.name not in ("Add", "Sub", "Sum"):
        return False
    # A body's input is made by a node of the graph around it.
    own = (each for each in operation.operands if each.graph is operation.graph)
    is_carried = any(each.maker and each.maker.graph is not each.graph for each in own)
    readers = operation.gives[0].readers
    return is_carried and any(each.node.op.graphs or each.name == "Identity" for each in readers)


def _grows(operation: Operation) -> bool:
    if operation.name == "Pow":
        return (exponent := _exponent(operation)) is None or not 0 <= exponent <= 1
    if operation.name == "Mul":
        return operation.operand(0) is operation.operand(1)
    return operation.name in _GROWING
