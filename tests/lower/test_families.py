"""Families of inputs and outputs, `.T`, and the main graph's sizes in its defs."""

import numpy as np
import onnx
import pytest
from safetensors.numpy import save_file

import onnxc
from support import errors, floats, operators, write

CACHED = """
const layers = 2
g (float[1] x, float[N] past.{range(layers)}.{key, value}) => (float[M] present.{range(layers)}.{key, value}) {
  static for i in range(len(past)) {
    present[i].key, present[i].value = Append(x + i, past[i])
  }
}
def Append (x, cache) => (key, value) {
  key = Concat <axis = 0> (cache.key, x)
  value = Concat <axis = 0> (cache.value, -x)
}
"""


@pytest.mark.parametrize("layers", [1, 3])
def test_a_family_is_declared_once_and_reached_by_index(layers):
    model = onnxc.compile(CACHED, defines={"layers": layers})
    members = [f"{layer}.{part}" for layer in range(layers) for part in ("key", "value")]
    assert [each.name for each in model.graph.input] == ["x", *(f"past.{each}" for each in members)]
    results = onnxc.run(
        model, {"x": [5]} | {f"past.{each}": [at] for at, each in enumerate(members)}
    )
    expected = {
        f"present.{each}": [at, (5 + at // 2) * (-1) ** at] for at, each in enumerate(members)
    }
    assert {name: each.tolist() for name, each in results.items()} == expected


def test_formatting_keeps_a_family():
    assert onnxc.compile(onnxc.format_source(CACHED)) == onnxc.compile(CACHED)


@pytest.mark.parametrize(
    "text, message",
    [
        ("g (float[2] p.{0, 1}) => (y) { y = Relu(p) }", "is a family of values, not one"),
        ("g (float[2] p.{0, 1}) => (y) { y = Relu(p[2]) }", "2"),
        ("g (float[2] p.{0.5}) => (y) { y = Relu(p[0]) }", "expected a whole number or a word"),
        ("g (float[2] p.{range(999)}.{range(999)}) => (y) { y = p[0][0] }", "more than 100,000"),
        ("g (float[2] x) => (float[2] y.{0, 1}) { y[0] = x }", "y.1"),
        ("g (float[2] x) => (y) { y = x  y[0] = 1 }", "a part of `y` cannot be assigned"),
        ("g (float[2] x) => (y) { y = x  y[?] = 1 }", "expected an index"),
        ("g (bool c, float x) => (float y.{0}) { y[0] = x if c { y[0] = -x } }", "in a subgraph"),
        ("def F (float[2] p.{0, 1}) => (y) { y = p[0] }", "only the main graph's"),
    ],
)
def test_a_misused_family_gets_one_error(text, message):
    (error,) = errors(text)
    assert message in error.message


def test_the_compiler_transposes_a_stored_matrix(onnxc_cli):
    save_file({"up.weight": (matrix := floats(3, 2))}, "w.safetensors")
    write(
        "m.onnxtxt",
        'import "w.safetensors" as w g (float[1, 2] x) => (y) { y = x @ w.up.weight.T }',
    )
    assert onnxc_cli("m.onnxtxt") == (0, "", "")
    graph = onnx.load("m.onnx").graph
    assert operators(graph) == ["MatMul"]
    (stored,) = graph.initializer
    assert stored.name == "up.weight.T"
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(stored), matrix.T)


@pytest.mark.parametrize("shape", [(3,), (2, 3), (2, 3, 4)])
def test_t_of_a_value_is_numpys(shape):
    x = floats(*shape)
    found = onnxc.run(f"g (float{list(shape)} x) => (y) {{ y = (x + x).T }}", {"x": x})["y"]
    np.testing.assert_array_equal(found, (x + x).T)


def test_a_def_sees_the_main_graphs_sizes():
    text = "g (float[N, 6] x) => (y) { y = Heads(x) } def Heads (x) => (y) { y = Reshape(x, [N, 2, 3]) }"
    assert onnxc.run(text, {"x": floats(4, 6)})["y"].shape == (4, 2, 3)


def test_a_member_may_be_a_word_alone():
    text = "g (float x) => (float o.{a, b}) { o.a = x  o.b = -o.a }"
    assert onnxc.run(text, {"x": 2}) == {"o.a": 2, "o.b": -2}
