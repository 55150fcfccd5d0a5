"""`/`, `//` and `%` give Python's results, and a constant has one value."""

import itertools

import numpy as np
import pytest

import onnxc
from support import errors, in_onnxruntime, operators


def run(text, **inputs):
    return {name: each.tolist() for name, each in onnxc.run(text, inputs).items()}


@pytest.mark.parametrize("opset", [11, 21])
@pytest.mark.parametrize("type", ["int32", "int64", "uint32", "float", "double"])
def test_floor_division_is_numpys(type, opset):
    dtype = np.dtype({"float": "f", "double": "d"}.get(type, type))
    if dtype.kind == "f":
        dividends, divisors = [-7.5, -6, -0.1, 0, 1, 7.5, 1e9], [-2, -0.1, 0, 0.1, 3, np.inf]
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        dividends, divisors = [low, low + 1, 0, 6, 7, high], [1, 2, 3, high]
        dividends, divisors = (each + [-7, -3] * bool(low) for each in (dividends, divisors))
    a, b = np.array(list(itertools.product(dividends, divisors)), dtype).T.copy()
    text = f'<opset_import: ["" : {opset}]> g ({type}[N] a, {type}[N] b) => (q) {{ q = a // b }}'
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(in_onnxruntime(onnxc.compile(text), a=a, b=b)[0], a // b)


def test_floor_division_in_updates_defs_consts_and_sizes():
    text = """const half = -7 // 2
    // a comment, since no operand comes before it
    def Halved (v) => (h) { h = v // 2 }
    g (int64[2] n,  // this one too
       float[N, 2 * (9 // 2)] x) => (a, b, c, d, float[N, 4] e) {  // and this
      a = n
      if true { a //= 2 }
      b = Halved(n) + half
      c = N // 2
      d = int64[1] {(9 // 2)}
      e = x[:, : Shape(x)[1] // 2]
    }"""
    found = run(text, n=[-7, 7], x=np.zeros((3, 8), "f"))
    assert [found[name] for name in "abcd"] == [[-4, 3], [-8, -1], 1, [4]]
    assert onnxc.diff(onnxc.format_source(text), text) == ""


def test_a_size_is_divided_by_one_node_and_stays_known():
    model = onnxc.compile("g (float[N] x) => (y) { y = Reshape(x, [N // 2, 2]) }")
    assert operators(model.graph).count("Div") == 1 and "Mod" not in operators(model.graph)
    assert model.graph.output[0].type.tensor_type.shape.dim[1].dim_value == 2


@pytest.mark.parametrize(
    "body",
    [
        "y = n / 2",
        "y = 7 / n",
        "y = n if true { y /= n }",
        "y = F(n, n) } def F (a, b) => (c) { c = a / b",
        "y = F(n) } def F (a) => (c) { c = G(a) } def G (a) => (c) { c = a / 2",
        "y = F <to = int32> (1.5) } def F <to: int> (a) => (c) { c = Cast <to = @to> (a) / 2",
        "float[(N + 1) / 2] y = x[::2]",
    ],
)
def test_integers_are_never_divided_by_a_slash(body):
    text = f"g (int64 n, float[N] x) => (y) {{ {body} }}"
    (error,) = errors(text)
    assert error.code == "integer_division" and "//" in error.help
    assert errors(text + "  # onnxc: allow integer_division")
    with pytest.raises(onnxc.CompileError):
        onnxc.parse_model(text)


@pytest.mark.parametrize(
    ("statements", "value"),
    [
        ("y = 7 / 2", 3.5),
        ("y = h", 3.5),
        ("t = 7 / 2  y = x * t", 3.5),
        ("y = Cast <to = double> (h)", 3.5),
        ("y = Where(x > 0, 1 / 2, 4 / 2)", 0.5),
        ("static if 1 / 10 > 0 { y = 1 } else { y = 0 }", 1),
        ("y = Shape(Range(0, 8 / 2, 1))", [4]),
        ("y = F <a = 7> ()", 3.5),
        ("y = Cast <to = float16> (x) * (2049 - 2048)", 1),
        ("y = Cast <to = float16> (x) * (100000 / 1000.0)", 100),
        ("y = x * (1.0 / 0)", np.inf),
    ],
)
def test_a_constant_has_one_value(statements, value):
    text = f"const h = 7 / 2 g (float x) => (y) {{ {statements} }} def F <a: int> () => (b) {{ b = @a / 2 }}"
    assert run(text, x=1)["y"] == value


def test_a_comment_that_would_divide_is_explained():
    for comment in ("negate", "negate the input", 'the "input'):
        first, *_ = errors(f"g (float x) => (z) {{\n  y = Neg(x)  // {comment}\n  z = y\n}}")
        assert "start a comment there with `#`" in first.help
    (warning,) = onnxc.check("g (float[2, 2] x) => (y) {\n  y = x @ x  // [2, 2]\n}")
    assert warning.code == "floor_division"


def test_formatting_makes_no_division_of_a_comment():
    text = "g (float x) => (y) {\n  y = Add(\n    x,  // first\n    x,  // x\n  )\n}\n"
    assert onnxc.format_source(text) == text.replace("x,  // x", "x  # x")


def test_readable_text_divides_as_the_model_does():
    model = onnxc.compile(
        "g (float[N] x, int64 n) => (a, b, c) { a = x / 3  b = Div(n, 2)  c = Div(N, 2) }"
    )
    text = onnxc.to_text(model, readable=True)
    assert all(each in text for each in ("a = x / 3", "b = Div(n, 2)", "c = N // 2"))
    assert run(text, x=[3, 3, 3], n=-7) == {"a": [1, 1, 1], "b": -3, "c": 1}
