"""Models on which a careless transform changes the results."""

import random

import numpy as np
import pytest

import onnxc
import random_transforms
from onnxc.testing import assert_equivalent
from random_transforms import assert_same_bits, session_of
from support import RUNTIME_RELEASE, in_onnxruntime, operators

pytestmark = pytest.mark.filterwarnings("ignore::onnxc.CompileWarning")


def at(opset, text):
    return onnxc.compile(f'<opset_import: ["" : {opset}]> {text}')


@pytest.mark.skipif(RUNTIME_RELEASE < (1, 32), reason="it gets some of the originals wrong")
@pytest.mark.parametrize("seeds", [range(45), pytest.param(range(45, 180), marks=pytest.mark.slow)])
@pytest.mark.parametrize("transform", random_transforms.TRANSFORMS)
def test_random_models_keep_their_results(transform, seeds):
    changed = 0
    for seed in seeds:
        if random_transforms.runs(model := random_transforms.model_of(seed)):
            try:
                changed += transform(model, random.Random(seed)) != model
            except (random_transforms.Refused, random_transforms.Unjudged):
                continue
            except Exception as error:
                error.add_note(f"seed {seed}:\n{onnxc.to_text(model)}")
                raise
    assert changed > len(seeds) / 4


@pytest.mark.parametrize(
    ("type", "body", "x", "y"),
    [
        ("float16", "x * 0.001 * 0.001 * 0.001", 60000, 6e-5),
        ("float", "x + 1e-9 + 1", -1e-9, 1),
        ("float", "x + 1 + 1e-9", -1, 1e-9),
        ("float", "x + 8388608 - 8388608", 2.25, 2),
        ("float16", "x * (Exp(float16 {12.0}) * 0.001)", 1, 162.75),
    ],
)
def test_constants_merge_only_within_rounding(type, body, x, y):
    model = onnxc.transform(f"g ({type}[1] x) => (y) {{ y = {body} }}", optimize=2)
    np.testing.assert_allclose(onnxc.run(model, {"x": [x]})["y"], [y], rtol=2e-2)


def test_a_norm_whose_scale_widens_its_input_is_not_fused():
    model = onnxc.compile("""g (float[N, 1] x, float[4] s, float[4] b) => (y) {
      d = x - ReduceMean(x, [-1])
      y = d / Sqrt(ReduceMean(d ** 2, [-1]) + 1e-5) * s + b
    }""")
    assert "LayerNormalization" not in operators(onnxc.transform(model, optimize=2).graph)


def test_statistics_that_training_updates_are_not_merged():
    norm = "BatchNormalization <training_mode = 1> (x, one, zero, {}, {})".format
    model = onnxc.compile(f"""g (float[4, 1] x) => (a, m, v, b, n, w)
      <float[1] one = {{1}}, float[1] zero = {{0}}, float[1] mean = {{0}}, float[1] var = {{1}},
       float[1] mean2 = {{0}}, float[1] var2 = {{1}}> {{
      a, m, v = {norm("mean", "var")}
      b, n, w = {norm("mean2", "var2")}
    }}""")
    assert len(onnxc.transform(model, optimize=1).graph.initializer) == 6


@pytest.mark.parametrize("type", ["float", "int32"])
def test_a_narrow_product_of_sizes_is_not_exact(type):
    model = onnxc.compile(f"""g (float[0, N] x) => (y) {{
      n = Cast <to = {type}> (Shape(x)[1])
      y = Cast <to = int64> (n * n) - Shape(x)[1] * Shape(x)[1]
    }}""")
    x = np.zeros((0, 65537), np.float32)
    assert (
        in_onnxruntime(onnxc.transform(model, optimize=1), x=x) == in_onnxruntime(model, x=x) != [0]
    )


def test_one_name_on_two_axes_does_not_make_them_equal():
    model = onnxc.transform(
        "g (float[n, n] x) => (y) { y = Shape(x)[0] - Shape(x)[1] }", optimize=1
    )
    assert in_onnxruntime(model, x=np.zeros((5, 2), np.float32)) == [3]


@pytest.mark.parametrize("transform", [random_transforms.simplified, random_transforms.readable])
def test_a_loop_with_no_turn_keeps_its_shapes(transform):
    model = onnxc.compile("""g (float[3] x) => (y, n) {
      y = Loop(0, true) <body = b (int64 i, bool c) => (bool d, float[K] r) { d = Identity(c) r = -x }>
      n = Shape(y)
    }""")
    assert assert_same_bits(transform(model, None), model)


def test_a_folded_weight_keeps_every_bit_without_prepacking():
    model = onnxc.compile("""g (float[1, 300] x) => (y) {
      y = x @ Transpose(Sin(Reshape(Range(0.0, 6000.0, 1.0), [20, 300])))
    }""")
    folded = onnxc.transform(model, optimize=2)
    assert operators(folded.graph) == ["MatMul"]
    assert assert_same_bits(folded, model)
    assert_equivalent(folded, model)


def test_dim_leaves_a_size_that_depends_on_data():
    model = onnxc.transform(
        "g (float[N] x) => (int64[1, N] y, float[N] z) { y = NonZero(x) z = -x }", dims={"N": 4}
    )
    assert "(int64[1, N] y, float[4] z)" in onnxc.to_text(model)


POOL = "<kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1> (x)"


@pytest.mark.parametrize(
    ("first", "second", "signature", "body"),
    [
        (22, 21, "float[1, 1, 3] x", f"y = MaxPool {POOL}"),
        (13, 11, "float[N] x", "_, y = Dropout(x)"),
        (20, 18, "float[1, 2, 3] x", "y = AffineGrid(x, [1, 1, 2, 3])"),
        (13, 10, "float[N] x", "y = Clip(x, 1.0, -1.0)"),
        (13, 11, "float[2, 3] x", "y = Squeeze(x, int64[0] {})"),
        (10, 13, "float[N] x", "y = Pad <pads = [1, 0], value = -0.0> (x)"),
    ],
)
def test_conversions_keep_edge_cases(first, second, signature, body):
    model = at(first, f"g ({signature}) => (y) {{ {body} }}")
    converted = onnxc.transform(model, opset=second)
    if "AffineGrid" in body:
        assert_equivalent(converted, model)
    else:
        assert assert_same_bits(converted, model)


def test_an_empty_gather_divides_by_no_zero():
    model = onnxc.transform(
        at(13, "g (float[N] x, int64[M] i) => (y) { y = Gather(x, i) }"), opset=10
    )
    feeds = {"x": np.zeros(0, np.float32), "i": np.zeros(0, np.int64)}
    assert session_of(model).run(None, feeds)[0].shape == (0,)


def test_a_pool_that_would_gain_a_window_is_refused():
    model = at(
        22,
        "g (float[1, 1, N] x) => (y) { y = MaxPool <kernel_shape = [2], strides = [3], ceil_mode = 1> (x) }",
    )
    with pytest.raises(onnxc.CompileError, match="ceil_mode"):
        onnxc.transform(model, opset=21)
