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
from onnxc.ir import sizes
from onnxc.operators import native
from random_shapes import Step
from support import RUNTIME_RELEASE, errors, write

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
            where = f"seed {seed}: {dims} at {setting} is {real}\n{text}"
            assert len(dims) == len(real), where
            for dim, size in zip(dims, real, strict=True):
                assert dim is None or eval(str(dim), {}, setting) == size, where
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
    return bool(found)


@pytest.mark.skipif(RUNTIME_RELEASE < (1, 32), reason="some of the programs crash older kernels")
@pytest.mark.parametrize(
    "batch", [*range(2), *(pytest.param(each, marks=pytest.mark.slow) for each in range(2, 24))]
)
def test_every_inferred_size_is_the_one_that_runs(batch):
    assert sum(map(check_random_program, range(25 * batch, 25 * batch + 25))) > 1000


def length_of(tensor, axis):
    return f"Gather(Shape({tensor}), [{axis}])"


def joined(*parts):
    return f"Concat <axis = 0> ({', '.join(parts)})"


N, H = length_of("x", 0), length_of("x", 2)
HALVING = "kernel_shape = [2], strides = [2]"


@pytest.mark.parametrize(
    ("shape", "value", "expected"),
    [
        ("N,1,H", "Conv <strides = [2], pads = [1, 1]> (x, w)", ["N", 1, "(H + 1) // 2"]),
        ("N,1,H", "ConvTranspose <strides = [2]> (x, w)", ["N", 1, "2 * H + 1"]),
        ("N,1,H", f"MaxPool <{HALVING}> (x)", ["N", 1, "max(H // 2, min(H, 1))"]),
        (
            "N,1,H",
            f"MaxPool <{HALVING}> (MaxPool <{HALVING}> (x))",
            ["N", 1, "max(H // 4, min(H, 1))"],
        ),
        ("N", "Slice(x, [1], [9223372036854775807])", ["max(N - 1, 0)"]),
        ("N", "x + Slice(x, [0], [512])", ["N"]),
        ("N", "x + m + x", ["min(M * N, max(M, N))"]),
        ("N", joined("x", "m", "x"), ["M + 2 * N"]),
        ("N,4,H", f"Reshape(x, {joined(N, H, '[4]')})", ["N", "max(H, 4 - 4 * H)", 4]),
        ("N,H,8", "Reshape(x, [-1, 2])", ["4 * H * N", 2]),
        ("?,4,8", "Reshape(x, [0, -1])", [None, 32]),
        (
            "N,H,8",
            f"Reshape <allowzero = 1> (x, {joined('Shape <end = 2> (x)', '[-1, 2]')})",
            ["N", "H", 4, 2],
        ),
        ("N,4,H", "Flatten(x)", ["N", "4 * H"]),
        ("N,4,H,6", "DepthToSpace <blocksize = 2> (x)", ["N", 1, "2 * H", 12]),
        ("N", "Pad(x, [1, 2])", ["N + 3"]),
        ("N", "Tile(x, Shape(m))", ["M * N"]),
        ("N", "Range(0, Size(x), 3)", ["(N + 2) // 3"]),
        ("N", "ConstantOfShape(Mod(Shape(x), [4]))", ["N % 4"]),
        ("N", "ConstantOfShape(Cast <to = int64> (Cast <to = int32> (Shape(x))))", ["N"]),
        ("N", 'Resize(x, "", [1.5])', ["(3 * N) // 2"]),
        ('"a.0"', joined("x", "x"), ["2 * 'a.0'"]),
        # Through onnx's own inference, an expression comes back as one.
        ("N", joined(f"Dropout({joined('x', 'm')})", "m"), ["2 * M + N"]),
        # A name is not taken apart.
        ('"M + 1"', "ConstantOfShape(Shape(x) - Shape(m))", ["'M + 1' - M"]),
        ("5,N", "ConstantOfShape(Cast <to = int64> (Cast <to = bool> (Shape(x))))", [1, None]),
        ("N", "ConstantOfShape(Cast <to = int64> (Cast <to = uint8> (Shape(x))))", [None]),
        ("1,1,5", f"MaxPool <{HALVING}, ceil_mode = 1, pads = [1, 1]> (x)", [1, 1, None]),
        ("1,1,5", f"MaxPool <{HALVING}, ceil_mode = 1> (x)", [1, 1, 3]),
        ("10,10", 'Resize(x, "", [0.7, 0.5])', [None, 5]),
        ("1,1,5", 'ConvTranspose <strides = [4], auto_pad = "SAME_UPPER"> (x, w)', [1, 1, None]),
        ("N,1", "Squeeze(x)", None),
        ("N,1", "Squeeze(Pad(x, [1, 0, 1, 0]))", ["N + 2"]),
    ],
)
def test_sizes_are_expressions_or_unknown(shape, value, expected):
    text = program(19, {"x": [shape], "m": ["M"], "w": [1, 1, 3]}, f"y = {value}", "y")
    assert inferred(text) == expected


def test_attention_reads_no_symbol_as_zero():
    shapes = {"q": "BSD", "kv": "BTD", "past": ["B", 2, "P", "W"]}
    heads = "q_num_heads = 2, kv_num_heads = 2"
    body = f'y, k, v, scores = Attention <{heads}> (q, kv, kv, "", past, past)'
    assert inferred(program(23, shapes, body, "y")) == ["B", "S", "2 * (D // 2)"]
    assert inferred(program(23, shapes, body, "scores")) == ["B", 2, "S", "P + T"]


def test_typed_text_reads_back_with_the_same_types(onnxc_cli):
    body = "h = Conv <strides = [2], pads = [1, 1]> (x, w)\ny = Concat <axis = 2> (h, h)"
    write("m.onnxtxt", program(19, {"x": ["N", 1, "H"], "w": [1, 1, 3]}, body, "y"))
    assert onnxc_cli("m.onnxtxt", "--types", "-o", "typed.onnxtxt").status == 0
    with open("typed.onnxtxt") as typed:
        text = typed.read()
    assert '"(H + 1) // 2"] h' in text
    assert onnxc.check(text) == []
    assert inferred(text) == ["N", 1, "2 * ((H + 1) // 2)"]


def random_expression(random, depth):
    if not depth or random.random() < 0.15:
        return random.choice(["N", "M", "N", "0", "1", "2", "3", "(-4)"])
    first, second = (random_expression(random, depth - 1) for _ in range(2))
    sign = random.choice(["+", "-", "*", "//", "%", "min", "max"])
    return f"{sign}({first}, {second})" if sign.isalpha() else f"({first} {sign} {second})"


def test_simplifying_keeps_the_value_of_an_expression():
    random, compared = Random(0), 0
    for _ in range(1500):
        text = random_expression(random, 4)
        size = sizes.parse(f"({text})")
        assert sizes.parse(str(size)) == size or size == f"({text})"
        for _ in range(6 if size != f"({text})" else 0):
            values = {"N": random.randrange(7), "M": random.randrange(7)}
            try:
                expected = eval(text, {}, values)
            except ZeroDivisionError:
                continue
            assert eval(str(size), {}, values) == expected, (text, size)
            assert sizes.substitute(size, values) == expected, (text, size)
            assert sizes.least(size) <= expected <= sizes.most(size), (text, size)
            compared += 1
    assert compared > 4000


@pytest.mark.parametrize(
    ("start", "step"),
    [
        ("x", "Concat <axis = 0> ({0}, {0})"),
        ("Shape(x)", "Concat <axis = 0> ({0}, {0})"),
        ("Shape(x)", "{0} * {0} + Shape(m)"),
        ("x", "Tile({0}, Shape({0}))"),
        ("[[0]]", "Gather({0}, {0})"),
    ],
)
def test_doubling_ends_as_an_unknown_size(start, step):
    lines = [f"v{index + 1} = {step.format(f'v{index}')}" for index in range(70)]
    body = "\n".join([f"v0 = Identity({start})", *lines, "y = ConstantOfShape(Shape(v70))"])
    text = program(19, {"x": "N", "m": "M"}, body, "y")
    assert len(str(inferred(text))) < 1000


def test_a_fault_inside_onnx_is_not_the_users_mistake(monkeypatch):
    def broken(*arguments):
        raise TypeError("incompatible function arguments")

    text = program(19, {"x": [3]}, "y = Trilu(x)", "y")
    assert [each.code for each in errors(text)] == ["shape_mismatch"]
    monkeypatch.setattr(native, "infer_outputs", broken)
    assert errors(text) == []
