"""`_` in assert_same_graph, and assert_contains."""

import pytest

import onnxc
from onnxc.testing import assert_contains, assert_same_graph

DENSE = """g (float[1, 2] x) => (y) <float[2, 2] w = {random: "normal"}> {
  [product] h = x @ Transpose(w * 2)
  y = Relu(h) * 0.5
}"""
CONV = """g (float[1, 3, 8, 8] x) => (y)
<float[4, 3, 3, 3] w = {random: "normal"}, float[4] s = {random: "uniform", low: 1, high: 2}>
{ y = BatchNormalization <epsilon = 0.1> (Conv <pads = [1, 1, 1, 1]> (x, w), s, s, s, s) }"""


def graph(body):
    return f"g (float[1, 2] x) => (y) {{ {body} }}"


@pytest.mark.parametrize(
    "body",
    [
        "y = Relu(x @ _) * 0.5",
        "y = Relu(_ @ Transpose(_ * 2)) * _",
        "y = _ * 0.5",
        "t = MatMul(x, _)  y = Mul(Relu(t), _)",
    ],
)
def test_a_hole_stands_for_any_value_and_its_nodes(body):
    assert_same_graph(DENSE, graph(body))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y = Tanh(x @ _) * 0.5", "an operator differs"),
        ("y = Relu(_ @ x) * 0.5", "not expected\n.*Transpose"),
        ("y = Relu(x @ _) * 0.25", "is 0.5, not 0.25"),
        ("y = Relu(x @ _)", "a node is not expected"),
        ("y = Relu(x @ _ + _) * 0.5", "expected: .* = Add\\(.*, _\\)"),
    ],
)
def test_all_else_must_still_agree(body, words):
    with pytest.raises(AssertionError, match=words):
        assert_same_graph(DENSE, graph(body))


def test_a_hole_hides_no_dead_node():
    with pytest.raises(AssertionError, match="Neg"):
        assert_same_graph(graph("y = Relu(x)  _dead = Neg(x)"), graph("y = Relu(_)"))


def test_a_hole_in_a_branch():
    text = "g (float[2] x, bool c) => (float[2] y) { if c { y = x * %s } else { y = Neg(x) } }"
    assert_same_graph(text % "Exp(x)", text % "_")
    with pytest.raises(AssertionError):
        assert_same_graph(text % "Exp(x)", text % "Log(_)")


def test_a_fusion_takes_one_line():
    fused = onnxc.transform(CONV, optimize=2)
    expected = "g (float[1, 3, 8, 8] x) => (y) { y = Conv <pads = [1, 1, 1, 1]> (x, _, _) }"
    assert_same_graph(fused, expected)
    assert_contains(fused, "BatchNormalization(_, _, _, _, _)", count=0)
    with pytest.raises(AssertionError):
        assert_same_graph(CONV, expected)
    with pytest.raises(AssertionError, match="1 time, not 0"):
        assert_contains(CONV, "BatchNormalization(_, _, _, _, _)", count=0)


@pytest.mark.parametrize(
    ("pattern", "count"),
    [
        ("Relu(_ @ _)", 1), ("_ * _", 2), ("0.5 * Relu(_)", 1), ("a * a", 0), ("_ * 3", 0),
        ("t = a @ b\n r = Relu(t)", 1), ("Transpose <perm = [0, 1]> (_)", 0), ("Cast(_)", 0), ("TopK(_, _)", 0),
    ],
)  # fmt: skip
def test_counts(pattern, count):
    assert_contains(DENSE, pattern, count)


def test_subgraphs_and_functions_are_searched():
    text = """g (float[2] x, bool c) => (y) { if c { y = Exp(F(x)) } else { y = Exp(x) } }
    def F (a) => (b) { b = Exp(a) }"""
    assert_contains(text, "Exp(_)", count=3)
    assert_contains(text, "Exp(local.F(_))", count=1)


def test_a_failure_shows_the_nearest_miss(snapshot):
    reports = []
    for pattern in ("Relu(_ @ Neg(_))", "Relu(_) * 0.25", "Gemm(_, _)"):
        with pytest.raises(AssertionError) as failure:
            assert_contains(DENSE, pattern)
        reports.append(f"{failure.value}\n")
    snapshot("nearest_miss.txt", "".join(reports))


@pytest.mark.parametrize("pattern", ["Rleu(_)", "Relu(_, _)", "Relu(_", "nn.SiLu(_)", ""])
def test_a_mistake_in_a_pattern_never_passes(pattern):
    with pytest.raises(onnxc.CompileError):
        assert_contains(DENSE, pattern, count=0)


def test_a_name_alone_is_any_node_of_that_operator():
    model = graph("y = Relu(Relu(x))")
    assert_contains(model, "Relu", count=2)
    assert_contains(model, "Conv", count=0)
    with pytest.raises(AssertionError, match="it has no Gemm, only Identity"):
        assert_contains(graph("y = x"), "Gemm")
    with pytest.raises(onnxc.CompileError, match="did you mean `Relu`"):
        assert_contains(model, "Rleu", count=0)


def test_a_pattern_calls_the_standard_library():
    model = "import nn\n" + graph("y = nn.SiLU(x)")
    assert_contains(model, "nn.SiLU(_)", count=1)
    assert_contains(model, "nn.SiLU", count=1)
