"""Conversions on inputs that are far from zero, huge, empty or 16 bits wide."""

import re

import numpy as np
import onnxruntime
import pytest

import onnxc
from support import ONNX_RELEASE, RUNTIME_RELEASE, floats, operators

pytestmark = pytest.mark.filterwarnings("ignore::onnxc.CompileWarning")

NORMAL = floats(2, 4, 3, 5)
INPUTS = {
    "plain": NORMAL,
    "offset": NORMAL + 5000,
    "huge": NORMAL * 1e15,
    "no batch": NORMAL[:0],
    "no columns": NORMAL[..., :0],
    "float16": (NORMAL * 300).astype(np.float16),
}
LABELS = "ArgMin <axis = 1, keepdims = 0> (x)"
POOLS = "kernel_shape = [2, 2], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1"
CASES = [
    (17, 13, "LayerNormalization(x, [1, 2, 3, 4, 5], [5, 4, 3, 2, 1])"),
    (17, 9, "LayerNormalization <axis = 2, epsilon = 0.5> (x, x * 0 + 1)"),
    (13, 17, "LayerNormalization <axis = 1> (x, x * 0 + 1)"),
    (23, 13, "RMSNormalization(x, [1, 2, 3, 4, 5])"),
    (22, 9, "InstanceNormalization(x, [1, 2, 3, 4], [4, 3, 2, 1])"),
    (13, 8, "MeanVarianceNormalization(x)"),
    (8, 13, "MeanVarianceNormalization <across_channels = 1> (x)"),
    (8, 13, "MeanVarianceNormalization <normalize_variance = 0> (x)"),
    *(
        (a, b, f"{name} <axis = {axis}> (x)")
        for name in ("Softmax", "LogSoftmax", "Hardmax")
        for a, b, axis in ((13, 9, 1), (11, 13, 1), (11, 13, 2), (11, 21, -2))
    ),
    *(
        (21, 13, f"Reduce{name}(x, {axes})")
        for name in ("LogSumExp", "L1", "L2", "Mean", "Max", "SumSquare")
        for axes in ("[1, 3]", "[Cast <to = int64> (Greater(Size(x), -1)), 3]")
    ),
    *((22, 13, f"{name}(x)") for name in ("Mish", "Softplus", "HardSwish", "Gelu", "Softsign")),
    (22, 13, 'Gelu <approximate = "tanh"> (x)'),
    (23, 21, "Attention(x, x, x)"),
    (23, 21, "Attention <is_causal = 1> (x, x, x)"),
    (24, 13, "Swish(x)"),
    *(
        (21, 13, f"Trilu <upper = {upper}> ({operands})")
        for upper in (0, 1)
        for operands in ("x", "x, 1", "x, -1", "x, Size(x)", "x > 0, 2")
    ),
    *(
        (21, 13, f"Reshape <allowzero = 1> (x, {shape})")
        for shape in (
            "Gather(Shape(x), [3, 2, 1, 0])",
            "Gather(Shape(x), [0, 3, 1, 2])",
            "Concat <axis = 0> ([1, 2, 2], Shape(x)[2:], Shape(x)[:1])",
            "Abs(Cast <to = int64> (Cast <to = float> (Gather(Shape(x), [1, 0, 3, 2])) ** 1))",
        )
    ),
    (21, 13, 'ScatterND <reduction = "none"> (x, [[0, 1]], x[:1, 0])'),
    (13, 11, "Celu(x)"),
    (13, 11, f"SoftmaxCrossEntropyLoss(x, {LABELS})"),
    (13, 11, f'NegativeLogLikelihoodLoss <reduction = "none"> (x, {LABELS})'),
    (13, 10, "Clip(Exp(x), 0)"),
    (10, 13, "Clip <min = 0> (Exp(x))"),
    (10, 13, "Resize(x, Abs([1.0, 1.0, 0.6, 1.7]))"),
    (18, 17, 'Resize <mode = "linear", axes = [-1, 2]> (x, "", [2.0, 0.7])'),
    (18, 17, 'Resize <axes = [3, 2]> (x, "", "", [7, 2])'),
    *(
        (a, b, f"{pool} (x)")
        for a, b in ((22, 18), (18, 22))
        for pool in (
            f"AveragePool <{POOLS}>",
            f"AveragePool <{POOLS}, count_include_pad = 1>",
            "AveragePool <kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1, count_include_pad = 1>",
            f"MaxPool <{POOLS}>",
        )
    ),
    (18, 17, 'LpPool <kernel_shape = [2, 2], auto_pad = "SAME_LOWER"> (x)'),
    (9, 13, "ImageScaler <scale = 2.0, bias = [1.0, 2.0, 3.0, 4.0]> (x)"),
    (9, 13, "Affine <alpha = 2.0, beta = 3.0> (Scale <scale = 0.5> (x))"),
    (9, 13, "ScaledTanh <alpha = 2.0, beta = 3.0> (x)"),
    (9, 13, "ParametricSoftplus <alpha = 2.0, beta = 3.0> (x)"),
    (9, 13, "Crop <border = [1, 0, 2, 0]> (x)"),
    (9, 13, "Crop <border = [1, 0, 0, 0], scale = [2, 3]> (x)"),
    (9, 13, "DynamicSlice(x, [1], [3], [1])"),
]


def text_of(opset, body, element="float"):
    return f'<opset_import: ["" : {opset}]> g ({element}[N,4,3,W] x) => (y) {{ {body} }}'


def results(model, **feeds):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def assert_near(actual, expected, kind):
    tolerance = 1e-2 if kind in ("offset", "float16") else 1e-4
    np.testing.assert_allclose(actual, expected, tolerance, tolerance, err_msg=kind, strict=True)


@pytest.mark.parametrize(("source", "target", "expression"), CASES)
def test_awkward_inputs(source, target, expression):
    if RUNTIME_RELEASE < (1, 32) and re.search(
        r"ceil_mode = 1, count_|Resize.*axes = \[-", expression
    ):
        pytest.skip("this onnxruntime gets the original or its twin at the other opset wrong")
    compared = []
    for kind, x in INPUTS.items():
        text = text_of(source, f"y = {expression}", "float16" if kind == "float16" else "float")
        try:
            model = onnxc.compile(text)
            (expected,) = results(model, x=x)
        except Exception:  # the operator does not take such an input
            continue
        if np.isnan(expected).any():
            continue
        assert_near(results(onnxc.transform(model, opset=target), x=x)[0], expected, kind)
        compared.append(kind)
    assert "plain" in compared


def standardised(x, axes, epsilon=1e-5):
    x = x.astype(np.float64)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


@pytest.mark.parametrize("kind", ["offset", "huge", "float16"])
@pytest.mark.parametrize(("source", "target"), [(21, 13), (21, 20), (18, 17), (18, 21)])
def test_group_normalization(kind, source, target):
    x, scale = INPUTS[kind], [1, 2, 3, 4] if source == 21 else [1, 2]
    body = f"y = GroupNormalization <num_groups = 2> (x, {scale}, {scale})"
    text = text_of(source, body, "float16" if kind == "float16" else "float")
    model = onnxc.transform(f"# onnxc: allow deprecated\n{text}", opset=target)
    factor = np.repeat(scale, 4 // len(scale)).reshape(4, 1, 1)
    expected = standardised(x.reshape(2, 2, -1), 2).reshape(x.shape) * factor + factor
    assert_near(results(model, x=x)[0], expected.astype(x.dtype), kind)


@pytest.mark.skipif(ONNX_RELEASE < (1, 24), reason="needs opset 29")
@pytest.mark.parametrize("kind", ["offset", "float16"])
def test_mean_variance_normalization_keeps_its_newer_definition(kind):
    x, element = INPUTS[kind], "float16" if kind == "float16" else "float"
    model = onnxc.transform(text_of(29, "y = MeanVarianceNormalization(x)", element), opset=21)
    assert_near(results(model, x=x)[0], standardised(x, (0, 2, 3), 0).astype(x.dtype), kind)


@pytest.mark.skipif(RUNTIME_RELEASE < (1, 32), reason="its own variance is not stable")
def test_layer_normalization_gives_its_statistics_at_any_rank():
    model = onnxc.compile(
        """<opset_import: ["" : 17]> g (float[] x, float[] s) => (y, m, r) {
            y, m, r = LayerNormalization <axis = 2> (x, s)
        }"""
    )
    feeds = {"x": INPUTS["offset"], "s": floats(3, 5)}
    converted = onnxc.transform(model, opset=13)
    for actual, expected in zip(results(converted, **feeds), results(model, **feeds), strict=True):
        assert_near(actual, expected, "offset")


@pytest.mark.skipif(ONNX_RELEASE < (1, 24), reason="needs the reference's broadcasting")
def test_a_mask_of_length_one_still_covers_every_key():
    text = """<opset_import: ["" : 23]> g (float[2,4,3,5] x, float[3,M] m) => (y) {
        y = Attention(x, x, x, m)
    }"""
    unmasked = onnxc.compile(text.replace(", m)", ")"))
    feeds = {"x": NORMAL, "m": floats(3, 1)}  # which shifts all of a row's scores alike
    converted = onnxc.transform(text, opset=24)
    assert_near(results(converted, **feeds)[0], results(unmasked, **feeds)[0], "plain")


@pytest.mark.parametrize(
    ("source", "target", "expression", "reason"),
    [
        (19, 18, 'AveragePool <kernel_shape = [1, 1], strides = [1, 3], auto_pad = "SAME_UPPER"> (x)', "negative"),
        (11, 10, "If(Greater(Size(x), 0)) <then_branch = t () => (a) { a = Concat <axis = 1> (x, x) }, else_branch = e () => (b) { b = -x }>", "same shapes"),
        (9, 10, "GivenTensorFill <values = [1.0], shape = [1]> ()", "gone"),
    ],
)  # fmt: skip
def test_refused(source, target, expression, reason):
    with pytest.raises(onnxc.CompileError, match=reason):
        onnxc.transform(text_of(source, f"y = {expression}"), opset=target)


def test_softmax_over_one_real_axis_is_not_wrapped():
    text = '<opset_import: ["" : 9]> g (float[N,7,1,1] x) => (y) { y = Softmax(x) }'
    model, x = onnxc.transform(text, opset=13), floats(2, 7, 1, 1)
    assert operators(model.graph) == ["Softmax"]
    assert_near(results(model, x=x)[0], results(onnxc.compile(text), x=x)[0], "plain")


OLD = """<ir_version: 3, opset_import: ["" : 8]>
g (float[N,2] x, float[2,2] w = {1, 2, 3, 4}) => (float[N,2] y) { y = MatMul(x, Transpose(w)) }"""


@pytest.mark.parametrize(
    ("options", "inputs", "nodes"),
    [
        ({"optimize": True}, ["x"], ["MatMul"]),
        ({"opset": 13}, ["x"], ["Transpose", "MatMul"]),
        ({"opset": 13, "optimize": True}, ["x"], ["MatMul"]),
        ({"opset": 7}, ["x", "w"], ["Transpose", "MatMul"]),
    ],
)
def test_weights_at_ir_3_stay_constants(options, inputs, nodes):
    model = onnxc.transform(OLD, **options)
    assert [each.name for each in model.graph.input] == inputs
    assert (operators(model.graph), model.ir_version == 3) == (nodes, "w" in inputs)
    assert results(model, x=np.float32([[1, 1]]))[0].tolist() == [[3, 7]]


def test_an_output_is_folded_where_constant_holds_only_floats():
    text = '<opset_import: ["" : 7]> g () => (y) <bool[2] a = {1, 0}> { y = Not(a) }'
    model = onnxc.transform(text, optimize=True)
    assert operators(model.graph) == ["Identity"]
    assert results(model)[0].tolist() == [False, True]
