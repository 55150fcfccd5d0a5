"""What a suite needs of a fixture: parameters, random weights, and being wrong on purpose."""

import hashlib
import subprocess
import sys
import warnings

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import onnxc
from onnxc.testing import assert_equivalent, assert_outputs, assert_same_graph, assert_same_model
from support import errors, floats, in_onnxruntime, operators, write

MISFIT = "g (float[2] a, float[3] b) => (float[2] y) { y = a + b }"
TYPED = "const T = float\ng (T[2] x) => (y) { y = Neg(x) }"


def weights_of(text):
    return {
        each.name: numpy_helper.to_array(each) for each in onnxc.compile(text).graph.initializer
    }


@pytest.mark.parametrize(
    "keywords", [{"check": False}, {"allow": ["shape_mismatch"]}, {"allow": "shape_mismatch"}]
)
def test_a_wrong_model_gets_a_header(keywords):
    model = onnxc.compile(MISFIT, **keywords)
    assert (model.ir_version, model.opset_import[0].version, operators(model.graph)) == (
        10,
        21,
        ["Add"],
    )


@pytest.mark.parametrize(
    "node",
    [
        "Rleu(x)",
        "Relu(x, x)",
        "Relu(nothing)",
        "Softmax <axis = 1.5> (x)",
        'Pad(x, x, "reflect")',
        "Concat(x, x)",
    ],
)
def test_unchecked_nodes_are_as_written(node):
    text = f"g (float[2] x) => (y) {{ y = {node} }}"
    with warnings.catch_warnings(action="error"):
        assert onnxc.compile(text, check=False).graph.node[0] == onnxc.parse_node(f"y = {node}")


def test_only_what_is_allowed_passes():
    with pytest.raises(onnxc.CompileError, match="shape_mismatch"):
        onnxc.compile(MISFIT, allow=["unused"])
    with pytest.raises(ValueError, match="did you mean 'shape_mismatch'"):
        onnxc.compile(MISFIT, allow=["shape_mismach"])
    assert onnxc.check(MISFIT, allow=["shape_mismatch"]) == []


def test_opset():
    old = "g (float[1, 2] x) => (y) { y = Squeeze <axes = [0]> (x) }"
    assert [onnxc.compile(old, opset=each).opset_import[0].version for each in (11, 12)] == [11, 12]
    with pytest.raises(onnxc.CompileError, match="since opset 13"):
        onnxc.compile(old, opset=13)
    converted = onnxc.compile(f'<opset_import: ["" : 11]> {old}', opset=13)
    assert converted.opset_import[0].version == 13
    assert in_onnxruntime(converted, x=np.float32([[1, 2]]))[0].tolist() == [1, 2]


@pytest.mark.parametrize(
    "type", [np.float16, np.dtype("float16"), "float16", onnx.TensorProto.FLOAT16]
)
def test_defines_go_wherever_a_text_does(type, tmp_path):
    defines, half = {"T": type}, onnxc.compile(TYPED.replace("= float", "= float16"))
    assert onnxc.compile(TYPED, defines=defines) == half
    assert onnxc.run(TYPED, defines=defines)["y"].dtype == np.float16
    assert onnxc.transform(TYPED, defines=defines) == onnxc.load(TYPED, defines=defines) == half
    assert onnxc.info(TYPED, defines=defines)["inputs"][0]["type"] == "float16[2]"
    assert onnxc.diff(half, TYPED, defines=defines) == ""
    onnxc.save(TYPED, tmp_path / "m.onnx", defines=defines)
    for assertion in (assert_same_model, assert_same_graph, assert_equivalent):
        assertion(tmp_path / "m.onnx", TYPED, defines=defines)
        with pytest.raises(AssertionError):
            assertion(half, TYPED)
    assert_outputs(TYPED, {"x": np.float16([1, 2])}, {"y": [-1, -2]}, defines=defines)


def test_a_define_that_nothing_has_is_an_error():
    assert onnxc.check(TYPED, defines={"T": np.bool_})[0].code == "type_mismatch"
    assert (
        onnxc.compile(TYPED, defines={"T": ml_dtypes.bfloat16})
        .graph.input[0]
        .type.tensor_type.elem_type
        == 16
    )
    for model in (TYPED, onnxc.compile(TYPED)):
        with pytest.raises(onnxc.CompileError, match="`U`"):
            assert_same_graph(model, model, defines={"U": 1})


@pytest.mark.parametrize("default", ["Relu", '"Relu"'])
def test_a_const_names_an_operator(default):
    text = f"import nn\nconst Op = {default}\ng (float[2] x) => (y) {{ y = Op(x) }}\ndef Twice (a) => (b) {{ b = a + a }}"
    x = np.float32([-1, 2])
    for name, expected in {
        None: [0, 2],
        "Neg": -x,
        "Twice": 2 * x,
        "nn.SiLU": x / (1 + np.exp(-x)),
        "com.microsoft.QuickGelu": x / (1 + np.exp(-1.702 * x)),
    }.items():
        assert_outputs(text, {"x": x}, {"y": expected}, defines={"Op": name} if name else {})
    assert "did you mean `Relu`" in onnxc.check(text, defines={"Op": "Rleu"})[0].help


def test_a_loop_over_operators():
    model = onnxc.compile(
        "import nn\ng (float[2] x) => (y) { y = x  static for op in [Neg, nn.SiLU, Exp] { y = op(y) } }"
    )
    assert operators(model.graph) == ["Neg", "SiLU", "Exp"]


def test_an_operator_wins_over_a_const_of_its_name():
    model = onnxc.compile(
        'const Pad = "reflect"\ng (float[3] x) => (y) { y = Pad <mode = Pad> (x, [1, 1]) }'
    )
    assert model.graph.node[-1].attribute[0].s == b"reflect"


def test_none_leaves_out_an_attribute_an_operand_or_a_size():
    text = """const axis = None  const low = 0.5  const N = 3  const shape = [2, 3]
    g (float[N, 2 * N] x, float[shape] _z) => (y) {
      static if given(low) & axis == None { h = Neg(x) } else { h = x }
      y = Clip(Softmax <axis = axis> (h), low, 1)
    }"""
    for defines, expected in [
        ({}, "g (float[3, 6] x, float[2, 3] _z) => (y) { y = Clip(Softmax(Neg(x)), 0.5, 1) }"),
        (
            {"axis": 0, "low": None, "N": None, "shape": ["B", None]},
            'g (float[?, ?] x, float[B, ?] _z) => (y) { y = Clip(Softmax <axis = 0> (x), "", 1) }',
        ),
    ]:
        assert_same_graph(onnxc.transform(text, defines=defines, optimize=1), expected)
    assert onnxc.info(text, defines={"N": "n"})["inputs"][0]["type"] == 'float[n,"2 * n"]'
    assert not onnxc.compile(text, defines={"low": None}).graph.node[0].attribute
    assert (
        "None, which is no value"
        in errors("const k = None\ng (float x) => (y) { y = x + k }")[0].message
    )


@pytest.mark.parametrize("form", ["dotted", "state dict", "nested"])
def test_tensors_make_a_tree(form):
    first, second, x = floats(3, 3), floats(3, 3, seed=1), floats(2, 3)
    state = {"layers.0.weight": first, "layers.1.weight": second, "unused": floats(9)}
    tensors = {
        "dotted": {f"w.{key}": each for key, each in state.items()},
        "state dict": {"w": state},
        "nested": {"w": {"layers": [{"weight": first}, {"weight": second}]}},
    }[form]
    text = """g (float[N, 3] x) => (y) { y = x  static for layer in w.layers { y = Dense(y, layer) } }
    def Dense (x, p) => (y) { y = x @ p.weight.T }"""
    model = onnxc.compile(text, tensors=tensors)
    assert operators(model.graph) == ["MatMul", "MatMul"] and len(model.graph.initializer) == 2
    assert_outputs(model, {"x": x}, {"y": x @ first.T @ second.T})


def test_a_quoted_dotted_name_is_a_plain_initializer():
    model = onnxc.compile(
        'g (float[2] a) => (y) { y = a + "a.b" }', tensors={"a.b": floats(2), "c.d": floats(1)}
    )
    assert [each.name for each in model.graph.initializer] == ["a.b", "c.d"]


RANDOM = """g () => (n, u, h, d, i, b, other) <
  float[300, 400] n = {random: "normal", seed: 1},
  float[100000] u = {random: "uniform", low: -2, high: 6, seed: 1},
  bfloat16[999] h = {random: "normal", mean: 3, std: 0.5},
  double[999] d = {random: "normal", mean: 3, std: 0.5},
  int8[9999] i = {random: "uniform", low: -128, high: 128, seed: 2},
  bool[999] b = {random: "uniform"},
  float[300, 400] other = {random: "normal", seed: 2}
> {}"""


def test_random_bytes_never_change():
    """A failure here would change the weights of every user's fixture."""
    data = b"".join(each.tobytes() for each in weights_of(RANDOM).values())
    assert hashlib.sha256(data).hexdigest()[:16] == "5c7e3ab9a46cd675"


def test_random_numbers_are_box_and_mullers_of_split_mix():
    def fractions(state):
        while True:
            z = state = (state + 0x9E3779B97F4A7C15) % 2**64
            z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
            z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
            yield ((z ^ z >> 31) >> 11) / 2**53

    first, second = np.fromiter(fractions(7), float, 2000).reshape(-1, 2).T
    expected = np.sqrt(-2 * np.log(1 - first)) * np.cos((2 * second - 1) * np.pi)
    drawn = weights_of('g () => (w) <double[1000] w = {random: "normal", seed: 7}> {}')["w"]
    np.testing.assert_allclose(drawn, expected, rtol=0, atol=1e-13)


def test_random_distributions():
    w = weights_of(RANDOM)
    assert (w["n"].mean(), w["n"].std(), (w["n"] ** 4).mean()) == pytest.approx((0, 1, 3), abs=0.06)
    assert (w["u"].min(), w["u"].mean(), w["u"].max()) == pytest.approx((-2, 2, 6), abs=0.03)
    assert (w["d"].mean(), w["d"].std()) == pytest.approx((3, 0.5), abs=0.05)
    assert (w["i"].min(), w["i"].max(), round(w["b"].mean(), 1)) == (-128, 127, 0.5)
    assert abs(np.corrcoef(w["n"].ravel(), w["other"].ravel())[0, 1]) < 0.01
    assert abs(np.corrcoef(w["h"].astype(float), w["d"])[0, 1]) < 0.1


@pytest.mark.parametrize(
    ("declaration", "words"),
    [
        ('float[2] w = {random: "gauss"}', "no distribution `gauss`"),
        ('float[2] w = {random: "normal", low: 1}', "no setting `low`"),
        ('float[2] w = {random: "uniform", low: 1, high: 1}', "`low` must be below"),
        ('float16[2] w = {random: "uniform", high: 1e5}', "would not fit float16"),
        ('int32[2] w = {random: "normal"}', "only floats are normal"),
        ('uint8[2] w = {random: "uniform", high: 257}', "would not fit uint8"),
        ('string[2] w = {random: "uniform"}', "no random tensors of string"),
        ('float[N] w = {random: "normal"}', "cannot have the type"),
        ('float[100000, 100000] w = {random: "normal"}', "MB in all"),
    ],
)
def test_bad_random_tensors(declaration, words):
    (error,) = errors(f"g () => (w) <{declaration}> {{}}")
    assert words in error.message


def test_a_float64_oracle():
    x = floats(5)
    text = "g (float[N] x) => (y, i) { y = Exp(x)  i = ArgMax(x) }"
    assert_outputs(text, {"x": x}, {"y": np.exp(x.astype(float))})
    for wrong in (
        {"y": np.exp(x.astype(float)) + 0.01},
        {"i": np.float64([x.argmax()])},
        {"y": np.exp(x).astype("e")},
    ):
        with pytest.raises(AssertionError):
            assert_outputs(text, {"x": x}, wrong)


def test_testing_is_an_attribute():
    subprocess.run(
        [sys.executable, "-c", "import onnxc; onnxc.testing.assert_contains"], check=True
    )


def test_a_missing_backend_names_the_interpreter(onnxc_cli):
    assert sys.executable in onnxc_cli("run", write("m.onnxtxt", TYPED), "--backend", "absent").err


def test_check_reads_the_keywords_of_a_python_call(onnxc_cli):
    program = f"""import numpy as np, onnxc
from onnxc import testing
BOOL = dict(T=np.bool_)
onnxc.compile({TYPED!r}, defines={{"T": np.int8}})
onnxc.run({TYPED!r}, defines=BOOL)
onnxc.compile({MISFIT!r}, check=False)
onnxc.compile({MISFIT!r}, allow=["shape_mismatch"])
onnxc.compile("g (float[2] x) => (y) {{ y = Gelu(x) }}", opset=17)
testing.assert_same_graph("fused.onnx", "g (float[2] x) => (y) {{ y = Relu(x @ _) }}")
testing.assert_contains(model, "Relu(_ @ _)")
testing.assert_contains(model, "Rleu(_ @ _)")
"""
    outcome = onnxc_cli("check", write("test_it.py", program), "--format", "github")
    assert [each.split("line=")[1].split(",")[0] for each in outcome.out.splitlines()] == [
        "5",
        "8",
        "11",
    ]


DRAWN = 'g (float[2] x) => (y) <float[2] W = {random: "normal"}> { y = x + W }'


def test_a_given_tensor_replaces_the_data_and_keeps_the_type():
    assert_outputs(DRAWN, {"x": [1, 2]}, [[4, 6]], tensors={"W": np.float32([3, 4])})
    with pytest.raises(onnxc.CompileError, match=r"float\[3\]"):
        onnxc.compile(DRAWN, tensors={"W": floats(3)})
    with pytest.raises(onnxc.CompileError, match="did you mean `W`"):
        onnxc.compile(DRAWN, tensors={"w": floats(2)})


def test_a_tree_may_lack_a_bias_and_an_object_is_named():
    text = "g (float[2] x) => (y) { y = x * w.weight }"
    tensors = {"w": {"weight": np.float32([2, 3]), "bias": None}}
    assert_equivalent(text, "g (float[2] x) => (y) { y = x * [2, 3] }", tensors=tensors, opset=13)
    with pytest.raises(TypeError, match="the tensor 'w' is not an array"):
        onnxc.compile(text, tensors={"w": object()})


def test_a_failure_says_which_inputs_were_random():
    with pytest.raises(AssertionError, match="random data stood for what was not given: `b`"):
        assert_outputs("g (float[1] x, float[1] b) => (y) { y = x + b }", {"x": [1]}, {"y": [1]})


def test_a_typed_random_input_of_a_test_needs_no_seed():
    test = (
        'test "t" (x = float[3] {random: "uniform", low: 1, high: 2}) => (y = [true, true, true])'
    )
    assert not errors("g (float[3] x) => (y) { y = x > 0 }\n" + test)
