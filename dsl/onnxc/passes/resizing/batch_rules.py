"""How the operators that compute carry a batch, or would mix its rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from onnxc.operators import traits
from onnxc.passes.conversion.upgrades import REDUCTIONS, SOFTMAXES
from onnxc.passes.resizing.batch_layout import LAYOUT
from onnxc.passes.resizing.rows import MIXES, Rows, Step

Rule = Callable[[Step], None]


def _broadcasting(step: Step, operands: Sequence[int] = ()) -> Rows:
    operands, rank = operands or range(len(step.inputs)), len(step.result_shape())
    first = next((index for index in operands if step.rows(index)), None)
    if first is None or not (own := step.rows(first)):
        raise step.refuse("it takes one operand for all rows, and here each has its own")
    step.result(rows := own.at(own.axis + rank - len(step.shape(first))))
    for index in operands:
        step.broadcast(index, rows, rank)
    return rows


def _cast_like(step: Step) -> None:
    if rows := step.rows():
        step.result(rows)


def _dropout(step: Step) -> None:
    step.require(not step.input(2) or not step.constant(2), "it draws random numbers")
    step.result(step.only_rows())


def _quantising(step: Step) -> None:
    is_whole = step.shape(1) in ((), (1,))
    step.require(not step.attribute("block_size"), "it quantises in blocks")
    step.result(step.spare([] if is_whole else [step.axis(1)]))


def _layer(step: Step) -> None:
    """For those that take the batch on their first axis."""
    step.require(not any(step.outputs[1:]), "its further outputs count over the whole batch")
    step.result(step.spare(range(1, len(step.shape()))))


def _softmax(step: Step) -> None:
    is_flat = step.opset < 13
    step.result(step.spare(range(step.axis(1), len(step.shape())) if is_flat else [step.axis(-1)]))


def _normalisation(step: Step) -> None:
    rows = _broadcasting(step)
    step.require(rows.axis < step.axis(-1), MIXES)


def _reduction(step: Step) -> None:
    rank = len(step.shape())
    axes = [step.axis(0)] if step.operator.startswith("Arg") else step.integers(1, "axes")
    if not axes and not step.attribute("noop_with_empty_axes"):
        axes = list(range(rank))
    rows = step.spare(axes)
    dropped = {each % rank for each in axes if not step.attribute("keepdims", 1)}
    step.result(rows.at(rows.axis - sum(each < rows.axis for each in dropped)))


def _matmul(step: Step, second: int = 1) -> None:
    left, right, rank = len(step.shape()), len(step.shape(second)), len(step.result_shape())
    first_rows, second_rows = step.rows(), step.rows(second)
    others = (index for index in range(1, len(step.inputs)) if index != second)
    step.require(not any(map(step.rows, others)), MIXES)
    if first_rows and first_rows.axis >= left - 2:
        step.require(first_rows.axis == left - 2 and not second_rows, MIXES)
        step.result(first_rows.at(rank - 1 - (right > 1)))
    elif second_rows and second_rows.axis >= right - 2:
        step.require(right > 1 and second_rows.axis == right - 1 and not first_rows, MIXES)
        step.result(second_rows.at(rank - 1))
    elif min(left, right) == 1:
        step.result(first_rows or second_rows or Rows(0))
    else:
        _broadcasting(step, (0, second))


def _gemm(step: Step) -> None:
    rows = step.rows()
    if rows is None or rows.axis != step.attribute("transA", 0) or step.rows(1):
        raise step.refuse(MIXES)
    step.broadcast(2, rows.at(0), 2)
    step.result(rows.at(0))


def _einsum(step: Step) -> None:
    given, arrow, result = step.attribute("equation").replace(" ", "").partition("->")
    step.require(arrow, "its equation does not name the result's axes")

    def labels(term: str, rank: int) -> list[str]:
        before, _, after = term.partition("...")
        return [*before, *map(str, range(rank - len(before + after))[::-1]), *after]

    terms = [labels(term, len(step.shape(at))) for at, term in enumerate(given.split(","))]
    first, rows = next((at, own) for at in range(len(terms)) if (own := step.rows(at)))
    label, kept = terms[first][rows.axis], labels(result, len(step.result_shape()))
    step.require(label in kept, MIXES)
    for index, term in enumerate(terms):
        step.require(term.count(label) == 1 or not (label in term or step.rows(index)), MIXES)
        if label in term:
            step.give_rows(index, rows.at(term.index(label)))
    step.result(rows.at(kept.index(label)))


def _by_axes(inputs: dict[int, int], outputs: Sequence[int]) -> Rule:
    """For operators that have the batch at fixed axes: `inputs` gives them by position."""

    def rule(step: Step) -> None:
        step.require(not step.attribute("layout"), "onnxruntime lacks its layout")
        batched = {at: own for at in range(len(step.inputs)) if (own := step.rows(at))}
        step.require(all(inputs.get(at) == own.axis for at, own in batched.items()), MIXES)
        rows = next(iter(batched.values()))
        for index, axis in inputs.items():
            if axis == 0 and (step.operator, index) == ("Attention", 3):
                step.broadcast(index, rows, 4)
            else:
                step.give_rows(index, rows.at(axis))
        pairs = zip(step.original.outputs, outputs, strict=False)
        step.batch.rows.update({name: rows.at(axis) for name, axis in pairs if name})

    return rule


def _rotary(step: Step) -> None:
    _by_axes({0: 0, 3: 0} if step.input(3) else {0: 0, 1: 0, 2: 0}, [0])(step)


_LAYERS = """Conv ConvTranspose ConvInteger QLinearConv AveragePool MaxPool LpPool GlobalAveragePool
    GlobalMaxPool GlobalLpPool BatchNormalization InstanceNormalization GroupNormalization LRN
    DepthToSpace SpaceToDepth"""
_TABLE: dict[str, Callable[[Step], object]] = {
    " ".join(traits.ELEMENTWISE): _broadcasting,
    _LAYERS: _layer,
    f"{REDUCTIONS} ReduceSum ArgMax ArgMin": _reduction,
    "CastLike": _cast_like,
    "Dropout": _dropout,
    "QuantizeLinear DequantizeLinear": _quantising,
    SOFTMAXES: _softmax,
    "LayerNormalization RMSNormalization": _normalisation,
    "TopK LpNormalization": lambda step: step.result(step.spare([step.axis(-1)])),
    "CumSum": lambda step: step.result(step.spare(step.integers(1))),
    "Trilu": lambda step: step.result(step.spare([-2, -1])),
    "com.microsoft.MatMulNBits": lambda step: step.result(step.spare([-1])),
    "MatMul MatMulInteger": _matmul,
    "QLinearMatMul": lambda step: _matmul(step, second=3),
    "Gemm": _gemm,
    "Einsum": _einsum,
    "RNN GRU LSTM": _by_axes({0: 1, 4: 0, 5: 1, 6: 1}, [2, 1, 1]),
    "GridSample": _by_axes({0: 0, 1: 0}, [0]),
    "Attention": _by_axes(dict.fromkeys(range(7), 0), [0] * 4),
    "RotaryEmbedding": _rotary,
}
RULES = {name: rule for names, rule in _TABLE.items() for name in names.split()} | LAYOUT
