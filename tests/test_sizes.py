"""Symbolic sizes: what is inferred, and that onnxruntime bears it out."""

import math
import re
import warnings
from random import Random

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

import onnxc
from random_shapes import Step
from support import errors

REFUSALS = (
    runtime.Fail,
    runtime.InvalidArgument,
    runtime.RuntimeException,
    runtime.InvalidGraph,
    runtime.NotImplemented,
)
MOST_ELEMENTS = 2000


def inferred(text):
    """The first output's sizes, with None for an unknown one or for an unknown rank."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        type = onnxc.compile(text).graph.output[0].type.tensor_type
    dims = [
        dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None
        for dim in type.shape.dim
    ]
    return dims if type.HasField("shape") else None


def program(opset, shapes, body, output):
    inputs = ", ".join(
        f"float[{','.join(map(str, shape))}] {name}" for name, shape in shapes.items()
    )
    return (
        f'<ir_version: 10, opset_import: ["": {opset}]>\ng ({inputs}) => ({output}) {{\n{body}\n}}'
    )


def real_shapes(opset, shapes, body, output, settings):
    """The output's shape for each setting of the symbols that runs. No size is declared."""
    undeclared = {name: "?" * len(shape) for name, shape in shapes.items()}
    model = onnx.parser.parse_model(program(opset, undeclared, body, f"float[] {output}"))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    # Else onnxruntime would hold the kernels to the sizes that onnx infers.
    options.enable_mem_pattern = options.enable_mem_reuse = False
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    except REFUSALS:
        return []
    found = []
    for setting in settings:
        feeds = {
            name: np.ones([setting.get(dim, dim) for dim in shape], np.float32)
            for name, shape in shapes.items()
        }
        try:
            found.append((setting, session.run(None, feeds)[0].shape))
        except REFUSALS:
            continue
    return found


def check_random_program(seed):
    """Grows a program by the steps that run, and counts the sizes that it held to a run."""
    random = Random(seed)
    opset, choices = (
        random.choice([17, 19, 22]),
        random.choice(["NMK", [*"NMK", 1, 2, 3], [0, 1, 2, 3, 5, 10]]),
    )
    shapes = {name: random.choices(choices, k=random.randint(1, 3)) for name in "ab"}
    settings = [
        {each: random.choice([0, 1, 1, 2, 3, 4, 7, 10]) for each in "NMK"} for _ in range(12)
    ]
    settings += [dict.fromkeys("NMK", size) for size in (0, 1, 2, 6)]
    ranks, body, checked = {name: len(shape) for name, shape in shapes.items()}, "", 0
    for output in map("v{}".format, range(8)):
        longer = f"{body}\n{Step(random, ranks, output, opset).text()}"
        runs = real_shapes(opset, shapes, longer, output, settings)
        text = program(opset, shapes, longer, output)
        if not runs or is_refused_with_reason(text, runs):
            continue
        dims = inferred(text)
        for setting, real in runs if dims is not None else ():
            claimed = [None if dim is None else eval(str(dim), {}, setting) for dim in dims]
            assert claimed == [
                size if dim is not None else None for size, dim in zip(real, dims, strict=True)
            ], f"seed {seed}: {dims} at {setting} is {real}\n{text}"
            checked += len(dims) - dims.count(None)
        small = [
            (setting, real)
            for setting, real in runs
            if math.prod(max(size, 1) for size in real) < MOST_ELEMENTS
        ]
        small = [run for run in small if len(run[1]) == len(small[0][1]) < 5]
        if len(small) > 3:
            body, settings, ranks[output] = (
                longer,
                [setting for setting, _ in small],
                len(small[0][1]),
            )
    return checked


def is_refused_with_reason(text, runs):
    """A program may be refused if onnx refuses it too, or if only empty tensors get through it."""
    found = errors(text)
    if found and any(0 not in (*setting.values(), *real) for setting, real in runs):
        model = onnx.parser.parse_model(re.sub(r"=> \(", "=> (float[] ", text))
        with pytest.raises(onnx.shape_inference.InferenceError):
            onnx.shape_inference.infer_shapes(model, strict_mode=True, data_prop=True)
            print(found, text)
    return bool(found)


@pytest.mark.parametrize(
    "batch", [*range(4), *(pytest.param(each, marks=pytest.mark.slow) for each in range(4, 30))]
)
def test_every_inferred_size_is_the_one_that_runs(batch):
    assert sum(map(check_random_program, range(25 * batch, 25 * batch + 25))) > 1000
