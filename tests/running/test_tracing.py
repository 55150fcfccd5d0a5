import numpy as np
import pytest

import onnxc
from onnxc.support import runtime
from support import RELU, write

NESTED = """g (float[2] x, int64 n) => (y) {
  h = Shift(x)
  for i in range(n) {
    h = h - 1
    if ReduceMin <keepdims = 0> (h) < -11 { h = Log(h) }
  }
  y = h + h
}

def Shift (a) => (b) {
  twice = a * 2
  b = twice + 1
}
"""


def test_a_trace_goes_into_functions_and_blocks(onnxc_cli, snapshot):
    write("m.onnxtxt", NESTED)
    outcome = onnxc_cli("run", "m.onnxtxt", "--input", "x=[0, 20]", "--input", "n=15", "--trace")
    snapshot("trace_nested.txt", outcome.out)


@pytest.mark.parametrize("backend", ["onnxruntime", "reference"])
def test_a_trace_shows_and_saves_the_values_before_a_failure(onnxc_cli, backend):
    write(
        "m.onnxtxt",
        "g (float[2] x, int64 i) => (y) { h = -x  k = F(h, i)  y = -k }\n"
        "def F (a, b) => (c) { inverse = 1 / a  c = Gather(inverse, b) }",
    )
    given = "--input", "x=[0, 2]", "--input", "i=5", "--backend", backend
    outcome = onnxc_cli("run", "m.onnxtxt", *given, "--trace", "-o", "t.npz")
    assert (outcome.status, "cannot run the Gather" in outcome.err) == (1, True)
    assert outcome.out.endswith("the first infinity is in inverse, from Div at m.onnxtxt:2\n")
    saved = np.load("t.npz")
    assert (saved["k/inverse"].tolist(), "k" in saved) == ([-np.inf, -0.5], False)


def test_every_value_by_name():
    text = """g (float[2, 3] x, float[2] zero, bool c) => (y) {
      s, rows = Scan <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
        body = b (float[2] sum, float[2] item) => (next, out) { next = sum + item  out = -next }> (zero, x)
      y = If <then_branch = t () => (kept) { kept = -s }, else_branch = e () => (other) { other = Abs(s) }> (c)
    }"""
    values = onnxc.run(text, {"x": [[1, 2, 3], [4, 5, 6]], "zero": [0, 0], "c": True}, trace=True)
    assert [values[f"s/{turn}/next"].tolist() for turn in range(3)] == [[3, 6], [5, 11], [6, 15]]
    assert (values["kept"].tolist(), "other" in values) == ([-6, -15], False)


def test_optimisations_and_providers_are_offered(onnxc_cli, monkeypatch):
    levels, session_of = [], runtime.session_of

    def watched(*arguments):
        session = session_of(*arguments)
        levels.append(session.get_session_options().graph_optimization_level.name)
        return session

    monkeypatch.setattr(runtime, "session_of", watched)
    given = "run", write("m.onnxtxt", RELU), "--input", "A=[-1, 2]"
    for flags in ((), ("--ort-optimize", "all", "--provider", "cpu")):
        assert onnxc_cli(*given, *flags).out.endswith("[0.0, 2.0]\n")
    assert levels == ["ORT_DISABLE_ALL", "ORT_ENABLE_ALL"]
    assert "CPUExecutionProvider" in onnxc_cli(*given, "--provider", "Abacus").err
    assert onnxc_cli(*given, "--provider", "cpu", "--backend", "reference").status == 2


def test_compare_names_the_earliest_and_the_worst(onnxc_cli, snapshot):
    text = "g (float[4] x) => (y, a) { a = -x  b = a * %s  c = Exp(b)  y = c - 1 }"
    write("a.onnxtxt", text % "2"), write("b.onnxtxt", text % "2.01")
    outcome = onnxc_cli("compare", "a.onnxtxt", "b.onnxtxt", "--input", "x=[-2, -1, 0, 1]")
    assert outcome.status == 1
    snapshot("compare.txt", outcome.out)
    assert onnxc_cli("compare", "a.onnxtxt", "b.onnxtxt", "--rtol", "0.1").status == 0


@pytest.mark.parametrize(
    ("other", "status"),
    [
        ("g (float[3] a) => (b) { b = RandomUniformLike(a) + a }", 0),
        ("g (float16[3] x) => (y) { y = x + RandomUniformLike(x) }", 0),
        ("g (float[3] x) => (y) { y = x - RandomUniformLike(x) }", 1),
        ("g (float[3] x) => (y) { y = Concat <axis = 0> (x, x) }", 1),
    ],
)
def test_compare_pairs_inputs_outputs_and_random_values(onnxc_cli, other, status):
    write("a.onnxtxt", "g (float[3] x) => (y) { y = x + RandomUniformLike(x) }")
    write("b.onnxtxt", other)
    outcome = onnxc_cli("compare", "a.onnxtxt", "b.onnxtxt")
    assert (outcome.status, outcome.err) == (status, "")
