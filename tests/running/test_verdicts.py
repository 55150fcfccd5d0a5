"""A pass means right: what `compare`, `=> reference` and the assertions must not let through."""

import numpy as np
import pytest

import onnxc
from onnxc.testing import assert_equivalent, assert_same_graph
from support import ROOT, write

TOYS = f"{ROOT}/tests/data/toy_backends.py"
DECODER = """g (float[B, S, 4] x, float[B, P, 4] past, float[B, T] mask) => (y) {{
  keys = Concat <axis = 1> (past, x)
  scores = x @ Transpose <perm = [0, 2, 1]> (keys) + mask[:, None]
  y = Softmax({}) @ keys
}}"""


def unary(body, type="float[N, 8]"):
    return f"g ({type} x) => (y) {{ y = {body} }}"


@pytest.mark.parametrize(
    ("first", "second", "inputs"),
    [
        ("Softmax <axis = 0> (x)", "x * 0 + 1", "ordinary"),
        ("x", "Clip(x, -6.0, 6.0)", "large"),
        (
            "x / Sqrt(ReduceMean(x * x, [1]) + 1e-9)",
            "x / Sqrt(ReduceMean(x * x, [1]) + 1e-6)",
            "small",
        ),
        ("Where(x > 0, x * 0 + 1, 0.0)", "Where(x >= 0, x * 0 + 1, 0.0)", "tied"),
        ("Round(x)", "Floor(x + 0.5)", "tied"),
        ("Where(x > 777.0, x, 0.0)", "Where(x >= 777.0, x, 0.0)", "threshold"),
        ("Clip(x / 25500, 0, 1)", "Relu(x / 25500)", "threshold"),
        ("Dropout(x, 0.1, true)", "Dropout(x, 0.9, true)", "ordinary"),
        ("Bernoulli(Sigmoid(x))", "Bernoulli(Sigmoid(-x))", "ordinary"),
        ("RandomNormalLike(x)", "RandomNormalLike <mean = 50.0> (x)", "ordinary"),
        ("x * 1e-8", "x * 2e-8", "ordinary"),
    ],
)
def test_each_round_of_inputs_shows_its_fault(first, second, inputs):
    with pytest.raises(AssertionError, match=f"on {inputs} inputs, with N = 2"):
        assert_equivalent(unary(first), unary(second))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Dropout(x * 2, 0.5, true)", "Dropout(x + x, 0.5, true)"),
        ("x * 1000 + x * 3000", "x * 4000"),
        ("Softmax(x)", "Exp(x - ReduceMax(x, [1])) / ReduceSum(Exp(x - ReduceMax(x, [1])), [1])"),
        ("ReduceSum(x, [1])", "ReduceSum(x[:, ::-1], [1])"),
    ],
)
def test_rounding_alone_is_no_difference(first, second):
    assert_equivalent(unary(first), unary(second))


@pytest.mark.parametrize(("body", "word"), [("Sqrt(-Exp(x) - 1)", "all NaN"), ("x[:0]", "empty")])
def test_outputs_with_no_numbers_prove_nothing(body, word):
    with pytest.raises(AssertionError, match=f"nothing is proven, since `y` is {word}"):
        assert_equivalent(unary(body), unary(body))


def test_a_decoder_gets_sizes_that_fit_and_a_lost_mask_shows(onnxc_cli):
    write("a.onnxtxt", DECODER.format("Trilu <upper = 0> (scores, Shape(past)[1])"))
    write("b.onnxtxt", DECODER.format("scores"))
    same, other = (onnxc_cli("compare", "a.onnxtxt", each) for each in ("a.onnxtxt", "b.onnxtxt"))
    assert (same.status, other.status) == (0, 1)
    assert "B = 2, S = 3, P = 4, T = 7" in same.out


def test_run_keeps_sizes_of_one_where_they_work():
    assert onnxc.run(unary("Relu(x)"))["y"].shape == (1, 8)
    assert onnxc.run(unary("Reshape(x, [-1, 16])"))["y"].shape == (1, 16)


def test_a_value_that_no_output_follows_is_no_lead(onnxc_cli):
    text = "g (float[8] x) => (y) {{ a = {} b = Relu(a) c = b + {} y = -c }}"
    write("a.onnxtxt", text.format("x * 1", 1))
    write("b.onnxtxt", text.format("Relu(x)", 2))
    assert (
        "the earliest value that differs is `c`"
        in onnxc_cli("compare", "a.onnxtxt", "b.onnxtxt").out
    )


@pytest.mark.parametrize(
    ("backend", "expectation", "words"),
    [
        ("Ones", "reference", "with N = 2"),
        ("Buggy", "reference", "TypeError"),
        ("Buggy", "error", "TypeError"),
    ],
)
def test_a_wrong_backend_fails(onnxc_cli, backend, expectation, words):
    write("m.onnxtxt", f'{unary("Softmax(x)", "float[N]")} test "t" () => {expectation}')
    status, out, err = onnxc_cli("test", "m.onnxtxt", "--backend", f"{TOYS}:{backend}")
    assert (status, out.splitlines()[-1]) == (1, "0 passed, 1 failed")
    assert words in err


def test_no_case_is_no_pass(onnxc_cli):
    write("m.onnxtxt", unary("Relu(x)"))
    status, _, err = onnxc_cli("test", "m.onnxtxt")
    assert (status, "no case ran" in err) == (1, True)


def test_a_provider_is_used_or_is_an_error(onnxc_cli):
    write("m.onnxtxt", unary("Relu(x)"))
    status, out, err = onnxc_cli("run", "m.onnxtxt", "--provider", "CUDA")
    assert (status, out, "CUDA" in err) == (1, "", True)


@pytest.mark.parametrize("command", [["run"], ["test"], ["compare", "m.onnxtxt"]])
def test_running_shows_warnings(onnxc_cli, command):
    write(
        "m.onnxtxt", 'g (float[2] x) => (y) { idle = Neg(x) y = Relu(x) } test "t" () => reference'
    )
    status, _, err = onnxc_cli(*command, "m.onnxtxt")
    assert (status, "warning[unused]" in err) == (0, True)


def test_the_assertions_show_warnings():
    text = "g (float[2] x) => (y) { y = x + 1e-60 }"
    with pytest.warns(onnxc.CompileWarning, match="underflow"):
        assert_equivalent(text, text, {"x": np.float32([1, 2])})


def test_same_graph_sees_the_order_of_a_bodys_inputs():
    text = """g (float a, float b) => (p, q) {{
      p, q = Loop(3, true, a, b) <body = f (int64 i, bool c, {}) => (d, r, s) {{
        d = Identity(c) r = u - v s = u * 2
      }}>
    }}"""
    with pytest.raises(AssertionError, match="the graphs differ"):
        assert_same_graph(text.format("float u, float v"), text.format("float v, float u"))


def test_same_graph_sees_an_opset_that_changed_a_default():
    text = '<opset_import: ["" : {}]> g (float[1, 4, 4, 1] x) => (y) {{ y = DFT(x) }}'
    assert_same_graph(text.format(17), text.format(19))
    with pytest.raises(AssertionError, match="the graphs differ"):
        assert_same_graph(text.format(17), text.format(20))


def test_larger_sizes_show_what_the_first_hide():
    with pytest.raises(AssertionError, match="with N = 11"):
        assert_equivalent(unary("x[1:]"), unary("x[-1:]"))


@pytest.mark.parametrize("operator", ["Gather", "Mod"])
def test_indices_and_divisors_are_negative_too(onnxc_cli, operator):
    text = f"g (int32[16] x, int32[16] k) => (y) {{ y = {operator}(x, k) }}"
    write("m.onnxtxt", f'{text} test "t" () => reference')
    assert (
        "on negative inputs" in onnxc_cli("test", "m.onnxtxt", "--backend", f"{TOYS}:Unsigned").err
    )


def test_integers_suit_both_models():
    text = "g (int64 n) => (y) {{ y = {} }}"
    assert_equivalent(text.format("Range(0, n, 1)[-1]"), text.format("n - 1"))
