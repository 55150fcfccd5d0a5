"""Backends with onnx's interface, each with a fault of its own."""

import os
import signal
import time

import numpy as np
from onnx.backend.base import Backend, BackendRep
from onnx.reference import ReferenceEvaluator


class Prepared(BackendRep):
    def __init__(self, model, change=lambda outputs: outputs):
        self.model, self.change = model, change

    def run(self, inputs, **options):
        defaults = {each.name for each in self.model.graph.initializer}
        names = [each.name for each in self.model.graph.input if each.name not in defaults]
        feeds = dict(zip(names, inputs, strict=True))
        with np.errstate(all="ignore"):
            return self.change(ReferenceEvaluator(self.model).run(None, feeds))


def prepare(model):
    print("a backend may print")
    return Prepared(model)


def feeds_into(model, first, second):
    made = {node.output[0] for node in model.graph.node if node.op_type == first}
    return any(node.op_type == second and made & {*node.input} for node in model.graph.node)


class Moody(Backend):
    """What it does depends on the element type."""

    @classmethod
    def prepare(cls, model, device="CPU", **options):
        match model.graph.input[0].type.tensor_type.elem_type:
            case 3:  # int8
                os.kill(os.getpid(), signal.SIGKILL)
            case 5:  # int16
                time.sleep(100)
            case 6:  # int32
                raise NotImplementedError("no integers")
            case 11:  # double
                return Prepared(model, lambda outputs: [each + 1 for each in outputs])
        return Prepared(model)


class BadFusion:
    """Goes wrong where a Sin feeds a Cos."""

    def prepare(self, model):
        is_fused = feeds_into(model, "Sin", "Cos")
        return self.fused(model) if is_fused else Prepared(model)

    def fused(self, model):
        return Prepared(model, lambda outputs: [each + 1 for each in outputs])


class FailingFusion(BadFusion):
    def fused(self, model):
        raise RuntimeError(f"cannot fuse among {len(model.graph.node)} nodes")


class CrashingFusion(BadFusion):
    def fused(self, model):
        os._exit(3)


class Ones:
    """Right for a Softmax over an axis of size 1."""

    def prepare(self, model):
        return Prepared(model, lambda outputs: [np.ones_like(each) for each in outputs])


class Buggy:
    def prepare(self, model):
        return len(None)


class Misreading:
    """Takes LeakyRelu's `alpha` for the default."""

    def prepare(self, model):
        copy = type(model).FromString(model.SerializeToString())
        for node in copy.graph.node:
            if node.op_type == "LeakyRelu":
                del node.attribute[:]
        return Prepared(copy)


class Wild:
    """Crashes on Erf, and lacks Tanh."""

    def prepare(self, model):
        operators = {node.op_type for node in model.graph.node}
        if "Erf" in operators:
            os._exit(3)
        if "Tanh" in operators:
            raise NotImplementedError("no Tanh")
        return Prepared(model)


class Unsigned:
    """Loses the sign of its second input."""

    def prepare(self, model):
        self.prepared = Prepared(model)
        return self

    def run(self, inputs):
        return self.prepared.run([inputs[0], abs(inputs[1]) % 16])
