"""A literal is rounded once, what it loses is said, and whole numbers mean what they seem to."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import onnxc
from support import ONNX_RELEASE, errors, write

HEADER = '<ir_version: 10, opset_import: ["" : 21]>\n'
# As a float it is halfway between two float16, and would then go down.
ABOVE_A_TIE = "1.00048828125001"


def findings(text):
    return [(each.severity, each.code) for each in onnxc.check(text) if each.code != "unused"]


@pytest.mark.parametrize(
    ("type", "expression", "value"),
    [
        ("double", "CastLike(0.1, x)", 0.1),
        ("double", "Cast <to = double> (0.1)", 0.1),
        ("double", "Cast <to = double> (1 / 10)", 0.1),
        ("double", "Like(x)", 0.1),
        ("float16", f"Cast <to = float16> ({ABOVE_A_TIE})", 1 + 2**-10),
        ("float16", "Scaled(x)", 1 + 2**-10),
        ("float", "x * above", 1 + 2**-23),
        ("float", "Cast <to = int64> (16777217.0)", 16777217),
    ],
)
def test_a_literal_is_rounded_once(type, expression, value):
    text = f"""const above = 1.0000000596046447753906251
    g ({type} x) => (y) {{ y = {expression} }}
    def Like (a) => (b) {{ b = CastLike(0.1, a) }}
    def Scaled (a) => (b) {{ b = a * {ABOVE_A_TIE} }}"""
    assert onnxc.run(text, {"x": 1})["y"].item() == value


def test_readable_text_keeps_the_rounding_of_a_cast():
    model = onnxc.compile("g () => (y) { y = Cast <to = double> (float {0.1}) }")
    assert onnxc.run(onnxc.to_text(model, readable=True))["y"] == float(np.float32(0.1))


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("(y) { y = F(x) } def F (a) => (b) { b = a + 1e-12 }", "underflow"),
        (
            "(y) { y = F(x) } def F (a) => (b) { b = G(a) } def G (a) => (b) { b = a + 1e-12 }",
            "underflow",
        ),
        ("(y) { y = F(x) } def F <e: float = 1e-12> (a) => (b) { b = a + @e }", "underflow"),
        ("(y) { y = F <e = 1e6> (x) } def F <e: float> (a) => (b) { b = a + @e }", "out_of_range"),
        ("(y) { y = F(x) } def F (a) => (b) { b = a + 1e6 }", "out_of_range"),
        ("(y) { y = F(x) } def F (a) => (b) { b = CastLike(1e-12, a) }", "underflow"),
        ("(y) { y = math.Standardize <epsilon = 1e-12> (x) } import math", "underflow"),
        ("(y) { y = x * (1e-4 * 1e-4) }", "underflow"),
        ("(y) { y = Cast <to = float16> (1e6) }", "out_of_range"),
        ("(y) <float16[2] y = {1.0, 1e-12}> {}", "underflow"),
        ("(y) <float16[2] y = {1e-12, ...}> {}", "underflow"),
        ("(y) <float[2] y = {0, 1e-46}> {}", "underflow"),
        ("(y) <float[2] y = {0, -1e-400}> {}", "underflow"),
        ("(y) <double[2] y = {0, 1e-400}> {}", "underflow"),
        ("(y) { y = LeakyRelu <alpha = 1e-60> (x) }", "underflow"),
    ],
)
def test_a_lost_number_is_reported(text, code):
    assert [each for _, each in findings(f"g (float16[2] x) => {text}")] == [code]


def test_zeros_and_subnormals_are_not_lost():
    tensors = "float16[3] a = {0.0, -0.0, 6e-8}, float[3] b = {0, 0e-400, 1e-45}"
    assert findings(f"g () => (a, b) <{tensors}> {{}}") == []


def test_a_converted_weight_that_is_lost_is_reported_once(onnxc_cli):
    np.savez("w.npz", a=np.float32([1, 1e6]), b=np.float32([1e-12, 1e7]), c=np.float32([0, np.inf]))
    text = 'import "w.npz" <to = float16> as w  g () => (y) {{ y = {} }}'
    assert findings(text.format("w.c")) == []
    messages = [each.message for each in onnxc.check(text.format("w.a + w.b"))]
    assert messages == [
        "in `w.a`, 1000000 is out of range for float16",
        "in `w.b`, 1e-12 is too small for float16, and becomes 0",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "g () => (y) { y = float16[2] {2, 3} }",
        "const T = float16 g () => (y) <T[2] y = {2, 3}> {}",
        "const T = float16 g () => (y) { y = Constant <value = T[2] {2, 3}> () }",
    ],
)
def test_whole_numbers_are_values_where_upstream_has_no_syntax(onnxc_cli, text):
    assert onnxc.run(text)["y"].tolist() == [2, 3]
    tests = 'test "t" () => (y = float16[2] {2, 3}) test "u" () => (y = float16[2] {2, 4})'
    assert onnxc_cli("test", write("m.onnxtxt", text + tests)).out.endswith("1 passed, 1 failed\n")


def test_whole_numbers_in_an_initializer_are_bit_patterns():
    text = "g () => (a, b) <float16[2] a = {15360, 49152}, bfloat16 b = {%s}> {}"
    assert findings(HEADER + text % 16256) == [("warning", "bit_patterns")]
    assert findings(HEADER + text % 1) == [("warning", "bit_patterns"), ("error", "bit_patterns")]
    assert findings(text % 0) == [("error", "bit_patterns")]
    for model in (
        onnxc.parse_model(text % 1),
        onnxc.compile(text % 1 + "  # onnxc: allow bit_patterns"),
    ):
        assert numpy_helper.to_array(model.graph.initializer[0]).tolist() == [1, -2]


@pytest.mark.skipif(ONNX_RELEASE < (1, 23), reason="this onnx.printer leaves out float16 data")
@pytest.mark.filterwarnings("ignore::onnxc.CompileWarning")
def test_a_tiny_weight_compiles_as_onnx_and_plain_print_it(onnxc_cli):
    weight = numpy_helper.from_array(np.float16([1e-5, 2e-5]), "w")
    graph = helper.make_graph([], "g", [], [helper.make_tensor_value_info("w", 10, [2])], [weight])
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    for text in (onnx.printer.to_text(model), onnxc_cli(write("m.onnx", model), "--plain").out):
        assert not errors(text) and onnxc.diff(onnxc.compile(text), model) == ""


@pytest.mark.parametrize(
    ("body", "value"),
    [
        ("y = a + half", 2.5),
        ("y = Max(a / half, -half)", 4),
        ("y = a  static for s in [0.5, 2.5] { y = y * s }", 2.5),
        ("y = a ** -1", 0.5),
    ],
)
def test_a_def_takes_float_consts(body, value):
    text = f"const half = 0.5 def F (a) => (y) {{ {body} }} g (float x) => (y) {{ y = F(x) }}"
    assert onnxc.run(text, {"x": 2})["y"] == value


@pytest.mark.parametrize(
    ("expression", "finding"),
    [
        ("Cast <to = int32> (3000000000)", ("warning", "out_of_range")),
        ("Cast <to = uint8> (-1.5)", ("warning", "out_of_range")),
        ("Cast <to = float16> (70000)", ("warning", "out_of_range")),
        ("x * (1e200 * 1e200)", ("error", "out_of_range")),
        ("x * 10.0 ** -400", ("error", "underflow")),
        ("N ** -1", ("error", "type_mismatch")),
    ],
)
def test_a_constant_that_is_lost_is_reported(expression, finding):
    assert findings(f"g (double[N] x) => (y) {{ y = {expression} }}") == [finding]
