"""How many broken models get no diagnostic: `python benchmarks/mutations.py [--each N] [NAME...]`.

Each of onnx's node tests that onnxruntime runs is changed in one attribute, rank or size. Of the
mutants that onnxruntime then refuses, it counts those about which onnxc says nothing. Of those that
still run and pass onnx's full check, it counts those for which onnxc has an error.
"""

import argparse
import multiprocessing
import random
import resource
import warnings
from collections import Counter
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import AttributeProto, helper, numpy_helper

import onnxc

# Many tests are at an opset that onnxruntime does not run yet. Each gets the first that does.
OPSETS = (onnx.defs.onnx_opset_version(), 28, 25, 23, 21, 17)
IR_VERSION = 10
SECONDS_FOR_A_RUN = 10
MOST_BYTES = 8 << 30
# These say nothing of whether a model runs.
BESIDE_THE_POINT = {"unused", "unknown_rank"}


class Case(NamedTuple):
    """`model` declares no shapes for its outputs, so that no mutant is caught by those."""

    name: str
    model: onnx.ModelProto
    inputs: dict

    def runnable(self, feeds_all):
        """A model and its feeds. Axes, sizes, scales and the like are constants, as in real models."""
        model, feeds = onnx.ModelProto(), {}
        model.CopyFrom(self.model)
        del model.graph.input[:]
        for declared in self.model.graph.input:
            value = self.inputs[declared.name]
            if is_parameter(value) and not feeds_all:
                model.graph.initializer.append(numpy_helper.from_array(value, declared.name))
                continue
            if declared.type.HasField("tensor_type"):
                element = declared.type.tensor_type.elem_type
                declared = helper.make_tensor_value_info(declared.name, element, value.shape)
            model.graph.input.append(declared)
            feeds[declared.name] = value
        return model, feeds


class Outcome(NamedTuple):
    """`refusal` is onnxruntime's, and empty if the model ran."""

    name: str
    model: onnx.ModelProto
    refusal: str


def is_parameter(value):
    if not isinstance(value, np.ndarray):
        return False
    is_few_integers = value.dtype in (np.int32, np.int64) and value.size <= 64
    return is_few_integers or (value.dtype == np.float32 and value.ndim <= 1 and value.size <= 8)


def node_tests():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return collect_testcases(None)


def case_of(test, newest_opset):
    model = onnx.ModelProto()
    model.CopyFrom(test.model)
    model.ir_version = IR_VERSION
    for imported in model.opset_import:
        if not imported.domain:
            imported.version = min(max(imported.version, 7), newest_opset)
    for output in model.graph.output:
        if output.type.HasField("tensor_type"):
            output.type.tensor_type.ClearField("shape")
    names = (each.name for each in model.graph.input)
    return Case(
        test.name, model, dict(zip(names, map(as_array, test.data_sets[0][0]), strict=True))
    )


def as_array(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic | int | float) else value


def other_shapes(shape):
    found = [(1, *shape), (*shape, 2), shape[1:], shape[:-1], ()]
    for axis, size in enumerate(shape):
        found += [(*shape[:axis], other, *shape[axis + 1 :]) for other in (size + 1, size - 1)]
    return [each for each in dict.fromkeys(found) if each != shape and min(each, default=1) > 0]


def other_values(attribute):
    """None stands for leaving the attribute out."""
    value, others = helper.get_attribute_value(attribute), []
    match attribute.type:
        case AttributeProto.INT:
            others = list(dict.fromkeys([value + 1, value - 1, 0, -1, value + 7]))
        case AttributeProto.FLOAT:
            others = [0.0, -1.0]
        case AttributeProto.STRING:
            others = [value[:-1], value[1:]]
        case AttributeProto.INTS | AttributeProto.FLOATS | AttributeProto.STRINGS if value:
            others = [value[:-1], value + value[-1:]]
            if attribute.type == AttributeProto.INTS:
                others += [[first, *value[1:]] for first in (value[0] + 1, value[0] + 7, 0, -1)]
    return [None, *(each for each in others if each != value)]


def changes_of(case):
    for name in (each.name for each in case.model.graph.input if each.type.HasField("tensor_type")):
        yield from ((reshaped, name, shape) for shape in other_shapes(case.inputs[name].shape))
    for attribute in case.model.graph.node[0].attribute:
        yield from ((reattributed, attribute.name, value) for value in other_values(attribute))


def reshaped(case, name, shape):
    inputs = case.inputs | {name: np.resize(case.inputs[name], shape)}
    return Case(f"{case.name}: {name} of shape {list(shape)}", case.model, inputs)


def reattributed(case, name, value):
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    attributes = model.graph.node[0].attribute
    (old,) = (each for each in attributes if each.name == name)
    if value is not None:
        attributes.append(helper.make_attribute(name, value, attr_type=old.type))
    attributes.remove(old)
    return Case(f"{case.name}: {name} = {value}", model, case.inputs)


def serve(connection):
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    connection.send("ready")
    while True:
        model, feeds = connection.recv()
        try:
            onnxruntime.InferenceSession(model, options).run(None, feeds)
            connection.send("")
        except Exception as error:
            connection.send(str(error) or "refused")


class Runtime:
    """onnxruntime in a process of its own, since a mutant may crash or hang it."""

    def __init__(self):
        self.process = None

    def refusal(self, model, feeds):
        if self.process is None:
            self.start()
        try:
            self.connection.send((model.SerializeToString(), feeds))
            if self.connection.poll(SECONDS_FOR_A_RUN):
                return self.connection.recv()
        except (EOFError, ConnectionError):
            pass
        self.stop()
        return "it crashed or hung"

    def start(self):
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=[theirs], daemon=True)
        self.process.start()
        theirs.close()
        self.connection.recv()

    def stop(self):
        if self.process is not None:
            self.process.kill()
            self.process.join()
            self.process = None


def outcomes(tests, each, seed=0, feeds_all=False, opsets=OPSETS):
    """For each test that runs: itself, and then up to `each` of its mutants."""
    runtime = Runtime()

    def outcome(case):
        model, feeds = case.runnable(feeds_all)
        return Outcome(case.name, model, runtime.refusal(model, feeds))

    try:
        for test in (test for test in tests if len(test.model.graph.node) == 1):
            cases = (case_of(test, opset) for opset in opsets)
            if case := next((case for case in cases if not outcome(case).refusal), None):
                yield outcome(case)
                changes = list(changes_of(case))
                random.Random(f"{seed} {case.name}").shuffle(changes)
                for change, name, value in changes[:each]:
                    yield outcome(change(case, name, value))
    finally:
        runtime.stop()


def passes_onnxs_check(model):
    """The full check, but for its demand that outputs declare a shape."""
    try:
        context = onnx.checker.C.CheckerContext()
        context.ir_version = model.ir_version
        context.opset_imports = {each.domain: each.version for each in model.opset_import}
        if not any(each.HasField("g") for each in model.graph.node[0].attribute):
            onnx.checker.check_node(model.graph.node[0], context)
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except Exception:
        return False
    return True


def verdict(outcome):
    """A word for how onnxc did, and the message that matters."""
    found = [each for each in onnxc.check(outcome.model) if each.code not in BESIDE_THE_POINT]
    if outcome.refusal:
        return ("caught", found[0].message) if found else ("missed", outcome.refusal)
    errors = [each for each in found if each.severity == "error"]
    if not found or not passes_onnxs_check(outcome.model):
        return "runs", ""
    return ("false error", errors[0].message) if errors else ("warned", found[0].message)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the tests whose names hold one of these")
    parser.add_argument("--each", type=int, help="mutants for each test (default: all)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--feed-all", action="store_true", help="make no input a constant")
    parser.add_argument("--opset", type=int, help="run no test at a later opset")
    given = parser.parse_args()
    tests = [t for t in node_tests() if any(name in t.name for name in given.names or [""])]
    counts = Counter()
    opsets = [given.opset] if given.opset else OPSETS
    for outcome in outcomes(tests, given.each, given.seed, given.feed_all, opsets):
        word, message = verdict(outcome)
        counts[word] += 1
        if word in ("missed", "false error"):
            print(f"{word}: {outcome.name}: {' '.join(message.split())[-160:]}")
    refused = counts["caught"] + counts["missed"]
    print(f"onnx {onnx.__version__}, onnxruntime {onnxruntime.__version__}")
    print(f"{refused} refused, {counts['missed']} with no diagnostic", end=" ")
    print(f"({counts['missed'] / max(refused, 1):.1%})")
    print(f"{counts.total() - refused} run; of those that pass onnx's check,", end=" ")
    print(f"{counts['false error']} have an error and {counts['warned']} a warning")


if __name__ == "__main__":
    main()
