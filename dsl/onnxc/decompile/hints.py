"""Names for the values of attention, from how they are used. No exporter keeps the author's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from onnxc.decompile.flow import Operand, Step, Value
from onnxc.decompile.naming import REARRANGING

_PRODUCTS = ("MatMul", "FusedMatMul")
_LONGEST_TRAIL = 6


def note_roles(steps: Sequence[Step]) -> None:
    readers = defaultdict[Step, list[Step]](list)
    for step in steps:
        for maker in filter(None, map(_maker, step.operands)):
            readers[maker].append(step)
    for step in (each for each in steps if each.operands):
        if step.op.name == "Softmax" and _note_scores(step.operands[0]):
            _note_context(step, readers)
        elif step.op.standard_name == "Attention":
            for operand, role in zip(
                step.operands, ("queries", "keys", "values", "mask"), strict=False
            ):
                _note_back(operand, role)
        elif step.op.name in ("Cos", "Sin"):
            _note_back(step.operands[0], "angles", through=("Concat",))
        elif step.op.name == "Add" and step.module[-1:] and step.module[-1].isdigit():
            step.hint = "h"  # a layer's residual sum


def _maker(operand: Operand) -> Step | None:
    return operand.step if isinstance(operand, Value) else None


def _note_back(operand: Operand, role: str, through: Sequence[str] = ()) -> None:
    """On the step that gives it, and on those that this only rearranges or scales."""
    for _ in range(_LONGEST_TRAIL):
        if (step := _maker(operand)) is None or step.hint or len(step.outputs) > 1:
            return
        step.hint = role
        is_scaling = step.op.name in ("Mul", "Div") and len(step.values) == 1
        if not (step.values and (is_scaling or step.op.name in (*REARRANGING, *through))):
            return
        operand = step.values[0]


def _note_scores(scores: Operand) -> bool:
    """Whether they are a product of two computed values, perhaps scaled and masked."""
    step, masks, passed = _maker(scores), list[Value](), list[Step]()
    while (
        step
        and step.op.name in ("Add", "Mul", "Div")
        and step.values
        and len(passed) < _LONGEST_TRAIL
    ):
        masks += step.values[1:] if step.op.name == "Add" else []
        passed.append(step)
        step = step.values[0].step
    if not (step and step.op.name in _PRODUCTS and all(map(_maker, step.operands))):
        return False
    for each in (*passed, step):
        each.hint = "scores"
    for operand, role in (
        *zip(step.operands, ("queries", "keys"), strict=False),
        *((each, "mask") for each in masks),
    ):
        _note_back(operand, role)
    return True


def _note_context(step: Step, readers: dict[Step, list[Step]]) -> None:
    for _ in range(_LONGEST_TRAIL):
        if not readers[step]:
            return
        step = readers[step][-1]
        if step.op.name in _PRODUCTS:
            step.hint = "context"
            return _note_back(step.operands[1], "values")
