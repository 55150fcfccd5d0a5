"""Moves a model and its functions to another opset."""

from __future__ import annotations

from copy import copy
from functools import partial

from onnxc.checker.versions import lowest_ir_version
from onnxc.ir.editing import copied
from onnxc.ir.graph import Declared, Function, Model
from onnxc.operators import native, versions
from onnxc.passes.conversion.converter import Converter
from onnxc.passes.declarations import has_training_graphs, unlist_weights
from onnxc.passes.inline import INLINE
from onnxc.passes.job import Job, Pass, Untransformable


def to_opset(target: int) -> Pass:
    return Pass(f"cannot convert {{}} to opset {target}", partial(_convert, target))


def _convert(target: int, job: Job) -> bool:
    model, newest = job.model, native.newest_versions()[""]
    before = model.opsets.get("", target)
    if not 1 <= target <= newest:
        raise Untransformable(f"the installed onnx knows opsets 1 to {newest}")
    if before != target and has_training_graphs(model):
        raise Untransformable("its training graphs cannot be converted")
    try:
        model.functions = [_converted(job, each, target) for each in model.functions]
    except Untransformable as obstacle:
        # A call has the types and the attributes that a function alone lacks.
        job.apply(INLINE)
        job.notices.append(f"the functions are inlined, since in one of them {obstacle.reason}")
    kept, weights = model.ir_version or 0, unlist_weights(model)
    Converter(job, model).move_to(target)
    if versions.ir_version_for("", target) < versions.IR_VERSIONS["initializer"]:
        _relist(model, weights)
    if target < before:
        kept = min(kept, versions.IR_VERSIONS["initializer"])
    model.ir_version = max(kept, lowest_ir_version(model))
    return True


def _relist(model: Model, weights: list[Declared]) -> None:
    """Unless the IR version has to rise anyway, which would make them inputs indeed."""
    if weights and lowest_ir_version(model) <= versions.IR_VERSIONS["initializer"]:
        stored = {each.name for each in model.graph.initializers}
        model.graph.inputs += [each for each in weights if each.name in stored]


def _converted(job: Job, function: Function, target: int) -> Function:
    converted = copy(function)
    converted.body, converted.opsets = copied(function.body), function.opsets | {"": target}
    Converter.of_part(job, converted.body, function.opsets).move_to(target)
    return converted
