"""What `-O` and `-O2` remove, and what they leave."""

import numpy as np
import onnx
import pytest

import onnxc
from onnxc.testing import assert_equivalent
from random_transforms import assert_same_bits, session_of
from support import operators, write


def assert_kept(model, optimised, level):
    if level == 1:
        assert assert_same_bits(optimised, model)
    else:
        assert_equivalent(optimised, model)


def real_operators(graph):
    return [name for name in operators(graph) if name != "Constant"]


W = "float[3, 3, 1] {0.25, 0.5, 0.75, 1, 1.25, 1.5, 1.75, 2, 2.25}"
C = "float[3] {0.5, 2, 3}"
SIZE = "Unsqueeze(Gather(Shape(x), int64 {{{}}}), [0])".format


@pytest.mark.parametrize(
    ("level", "body", "left"),
    [
        (1, "y = Exp(x) + Exp(x)", "Exp Add"),
        (1, "y = (x + Exp(x)) * (Exp(x) + x)", "Exp Add Mul"),
        (1, "y = Identity(Relu(Dropout(Cast <to = float> (x * 1))))", "Relu"),
        (1, "y = x * 1", "Identity"),
        (1, "y = Relu(x + 0)", "Add Relu"),
        (2, "y = Relu(x + 0)", "Relu"),
        (1, "y = Exp(Transpose <perm = [2, 0, 1]> (Transpose <perm = [1, 2, 0]> (x)))", "Exp"),
        (1, "y = Exp(Reshape(Reshape(x, [-1]), [-1, 3]))", "Reshape Exp"),
        (1, "y = Exp(Squeeze(Unsqueeze(x, [1]), [1]))", "Exp"),
        (1, f"y = Reshape(x, Concat <axis = 0> ({SIZE(0)}, [3], {SIZE(2)}, [1]))", "Reshape"),
        (1, "y = Shape(Exp(x)) + Shape(x @ Transpose <perm = [0, 2, 1]> (x) @ x)", "Shape Add"),
        (1, "y = x[1:][:, :2]", "Slice"),
        (1, f"y = Conv(x, {W}) * 2", "Conv Mul"),
        (2, f"y = BatchNormalization(Conv(x * 3, {W}), {C}, {C}, {C}, {C}) * 2 + 1", "Conv"),
        (2, f"y = Conv(Pad(x, [0, 0, 1, 0, 0, 2]), {W})", "Conv"),
        (2, f"c = Conv(x, {W})\ny = c * 2 + c", "Conv Mul Add"),
        (2, f"y = Conv(x, {W}) / 0", "Conv Div"),
        (2, "y = x + 12582912 - 12582912", "Add Sub"),
    ],
)
def test_what_is_left(level, body, left):
    model = onnxc.compile(f"g (float[N,3,M] x) => (y) {{ {body} }}")
    optimised = onnxc.transform(model, optimize=level)
    assert real_operators(optimised.graph) == left.split()
    if "/ 0" not in body:
        assert_kept(model, optimised, level)


def test_sizes_without_a_name_are_followed_and_stay_unnamed():
    text = "g (float[?,?] x) => (y) { y = Reshape(x, Concat <axis = 0> (Shape(x), [1])) }"
    model = onnxc.compile(text)
    optimised = onnxc.transform(model, optimize=1)
    assert operators(optimised.graph) == ["Reshape"]
    assert (optimised.graph.input, optimised.graph.output) == (
        model.graph.input,
        model.graph.output,
    )


def test_functions_are_folded_inside_and_dropped_if_never_called():
    text = """
    <opset_import: ["" : 18, "f" : 1, "gone" : 1]>
    g (float[N] x) => (y) { y = f.Used <slope = 0.5> (x) + f.Used <slope = 0.25> (x) }
    <domain: "f", opset_import: ["" : 18]>
    Used <slope> (x) => (y) {
      k = LeakyRelu <alpha: float = @slope> (float {-4})
      y = Identity(x) * Sqrt(float {9}) + k
    }
    <domain: "gone", opset_import: ["" : 18]>
    Unused (x) => (y) { y = Neg(x) }
    """
    model = onnxc.compile(text)
    optimised = onnxc.transform(model, optimize=1)
    assert [real_operators(each) for each in optimised.functions] == [["LeakyRelu", "Mul", "Add"]]
    assert [each.domain for each in optimised.opset_import] == ["", "f"]
    assert_kept(model, optimised, 1)


def test_random_and_unknown_operators_and_quantisation_pairs_stay():
    pair = "DequantizeLinear(QuantizeLinear(float[2] {1, 2}, 0.5), float {0.5})"
    text = f"""
    extern my.Counter (float[2] x) => (float[2] y)
    g (float[2] x) => (y) {{
      y = Noise(x) + Noise(x) + my.Counter(x) + my.Counter(x) + {pair} + {pair}
    }}
    def Noise (x) => (y) {{ y = RandomUniformLike(x) }}
    """
    model = onnxc.compile(text)
    assert real_operators(onnxc.transform(model, optimize=2).graph) == real_operators(model.graph)


def test_a_name_of_a_later_value_in_a_subgraph_is_not_confused_with_it():
    text = """
    g (float[N] x) => (y, t) {
      a = Exp(x)
      y = If(ReduceSum <keepdims = 0> (x) > 0) <
        then_branch = p () => (r) { t = Neg(x)  r = t + a },
        else_branch = q () => (r) { r = Abs(x) }
      >
      t = Identity(a)
    }
    """
    model = onnxc.compile(text)
    optimised = onnxc.transform(model, optimize=1)
    onnx.checker.check_model(optimised, full_check=True)
    x = np.float32([1, 2])
    y, t = session_of(optimised).run(None, {"x": x})
    np.testing.assert_allclose([y, t], [np.exp(x) - x, np.exp(x)], rtol=1e-6)


def test_only_the_second_level_lets_constants_grow(onnxc_cli):
    write("m.onnxtxt", "g (float[64,64] x) => (y) { y = x + Expand(float {2}, [64, 64]) }")
    for flag, left in (("-O", ["Expand", "Add"]), ("-O2", ["Add"])):
        assert onnxc_cli("m.onnxtxt", flag, "-o", "m.onnx").status == 0
        assert operators(onnx.load("m.onnx").graph) == left


def test_an_unknown_level_is_refused():
    with pytest.raises(ValueError, match="0, 1 or 2"):
        onnxc.transform("g (float x) => (y) { y = -x }", optimize=3)
