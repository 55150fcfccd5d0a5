"""Habits from NumPy and PyTorch: one message, in the user's own words, with a fix that compiles."""

import pytest

import onnxc
from onnxc.driver import compiling
from onnxc.driver.settings import Settings
from onnxc.source import Source
from support import errors

HEAD = "g (float[2, 3] a, float[2, 3] b, float[1, 1, 5, 5] im, float[1, 1, 3, 3] k, bool[2, 3] m, int64[2] n) => (y)"
MENDED = {
    "y = Concat([a, b])": "y = Concat <axis = 0> (a, b)",
    "y = Concat([a, b], 1)": "y = Concat <axis = 1> (a, b)",
    "y = Max([a, b * 2])": "y = Max(a, b * 2)",
    "y = Conv <pads = 1> (im, k)": "y = Conv <pads = [1, 1, 1, 1]> (im, k)",
    "y = MaxPool(im, kernel_shape = 2)": "y = MaxPool(im, kernel_shape = [2, 2])",
    "y = ReduceSum(a, keepdims = False)": "y = ReduceSum(a, keepdims = false)",
    "y = m & True": "y = m & true",
    "y = ReduceSum(a, 1)": "y = ReduceSum(a, [1])",
    "y = ReduceSum <axes = 1> (a)": "y = ReduceSum(a, [1])",
    'y = Einsum("ij,ij->i", a, b)': 'y = Einsum <equation = "ij,ij->i"> (a, b)',
    'y = Pad(a, [1, 1, 1, 1], "reflect")': 'y = Pad <mode = "reflect"> (a, [1, 1, 1, 1])',
    "y = Cast(a, float16)": "y = Cast <to = float16> (a)",
    'y = Cast <to = "float16"> (a)': "y = Cast <to = float16> (a)",
    "y = Softmax(a, 0)": "y = Softmax <axis = 0> (a)",
    "y = Transpose(a, [1, 0])": "y = Transpose <perm = [1, 0]> (a)",
    "y = Reshape(a, (3, 2))": "y = Reshape(a, [3, 2])",
    "y = a * (a > 0)": "y = a * (Cast <to = float> (a > 0))",
    "y = a - max(a)": "y = a - ReduceMax(a)",
    "y = ConstantOfShape(n, value = true)": "y = ConstantOfShape(n, value = bool[1] {true})",
    "h = Relu(a)[negate]\n  y = Neg(h)": "h = Relu(a)\n  [negate] y = Neg(h)",
    "y = m + m": "y = Cast <to = int64> (m) + Cast <to = int64> (m)",
    "y = (a > 0) - (a < 0)": "y = (Cast <to = int64> (a > 0)) - (Cast <to = int64> (a < 0))",
    "y = a % m": "y = a % Cast <to = float> (m)",
    "y = Relu(a) } def Relu (x) => (z) { z = Relu(x)": "y = Relu(a) } def Relu (x) => (z) { z = ai.onnx.Relu(x)",
}
EXPLAINED = [
    "y = Conv <pads = [1]> (im, k)", "y = Transpose <perm = 1> (a)", 'y = a + "b c"', "y = (a > 0) * 0.5", "y = a + true",
    "y = a  y[0] = 1", "y = a  y[0, :] += 1", "y = a[5]", "y = a != im", "y = [n[0], a[0, 0]]", "y = a % n", "y = a + None",
    "y = Max(a, axis = 1)", "y = Mean <axis = 1> (a)", "y = ReduceMax(a, axis = 0)", "y = Log10(a)", "y, z = a",
    "y = []  for i in range(2) { y = Concat(y, [a[i, 0]], axis = 0) }", "y = F(a, 2) } def F (x, t) => (z) { z = x / t",
]  # fmt: skip


def text_of(body):
    return f"{HEAD} {{\n{body}\n}}"


@pytest.mark.parametrize("body", MENDED)
def test_the_fix_compiles(body):
    text = text_of(body)
    problems = compiling.lower(Source(text), compiling.options_of(Settings())).problems
    ((place, replacement, _),) = (each.fix for each in problems if each.is_error)
    mended = text[: place.start] + replacement + text[place.end :]
    assert mended == text_of(MENDED[body]) and not errors(mended)


def test_the_words(snapshot):
    found = ((body, each) for body in (*MENDED, *EXPLAINED) for each in errors(text_of(body)))
    snapshot(
        "advice.txt", "".join(f"{body}\n  {each.message}\n  {each.help}\n" for body, each in found)
    )


def test_a_list_of_single_values_is_still_one_operand():
    assert not errors("g (int64 i, int64[1] j) => (y) { y = Concat <axis = 0> ([i, j], [1]) }")


@pytest.mark.parametrize(
    ("body", "count"),
    [("y = a / Sum(a) - Mean(a, -1) + Sum(a, [1])", 3), ("y = Max(a, 0) + Sum(a, 1.0)", 0), ("y = Sum(a)", 0)],
)  # fmt: skip
def test_an_operator_that_reduces_nothing(body, count):
    assert [each.code for each in onnxc.check(text_of(body))].count("no_reduction") == count


def test_a_loop_condition_of_open_length_names_no_reshape():
    (found,) = onnxc.check("g (float[N] x) => (y) { y = x  while y > 1 { y = y / 2 } }")
    assert found.message == "a condition must be a single value, but y > 1 is bool[N]"


def test_no_fix_names_a_domain_that_is_not_imported():
    text = '<opset_import: ["" : 21]> g (float[1, 2] x) => (y) { y = Binarizer(x) }'
    (found,) = errors(text)
    assert (
        found.help == 'did you mean `ai.onnx.ml.Binarizer`? Then add "ai.onnx.ml" to opset_import'
    )
