import numpy as np
import onnx
import onnxruntime_extensions
import pytest

import onnxc
from support import RELU, floats, write

OPERATORS = """
import numpy as np
from onnxruntime_extensions import PyCustomOpDef as Def, onnx_op

onnx_op(op_type="Reverse", inputs=[Def.dt_float], outputs=[Def.dt_float])(lambda x: x[::-1].copy())
onnx_op(op_type="Double", inputs=[Def.dt_double], outputs=[Def.dt_double])(lambda x: x * 2)
onnx_op(op_type="Both", inputs=[Def.dt_float], outputs=[Def.dt_float] * 2)(lambda x: (x - 1, x + 1))
onnx_op(op_type="Round", inputs=[Def.dt_float], outputs=[Def.dt_int32])(lambda x: x.round().astype(np.int32))

@onnx_op(op_type="Join", inputs=[Def.dt_string], outputs=[Def.dt_string], attrs=["sep"])
def join(rows, **attributes):
    return np.array([attributes["sep"].join(row) for row in rows], dtype=object)
"""


def test_inputs_from_literals_and_files(onnxc_cli):
    write(
        "m.onnxtxt",
        "g (float[2] a, float[2] b, float[2] c, int32 d) => (y, n) { y = a + b + c\nn = -d }",
    )
    np.save("a.npy", np.float32([1, 2])), np.savez("b.npz", b=np.float32([10, 20]))
    onnx.save_tensor(onnx.numpy_helper.from_array(np.float32([100, 200])), "c.pb")
    given = [word for each in ("a=a.npy", "b.npz", "c=c.pb", "d=7") for word in ("--input", each)]
    assert onnxc_cli("run", "m.onnxtxt", *given) == (
        0,
        "y: float[2] = [111.0, 222.0]\nn: int32 = -7\n",
        "",
    )
    assert onnxc_cli("run", "m.onnxtxt", *given, "-o", "out.npz").status == 0
    assert np.load("out.npz")["y"].tolist() == [111, 222]


def test_random_inputs_are_seeded_and_typed():
    text = "g (float[N,3] x, int64[50] i, bool[N] b, string[2] s, bfloat16[2] h, seq(double[1]) q) => (y, b, s, h, q) { y = Gather(x, i) }"
    first, again, other = (onnxc.run(text, dims={"N": 4}, seed=seed) for seed in (1, 1, 2))
    assert [first[name].dtype.name for name in "ybsh"] == ["float32", "bool", "object", "bfloat16"]
    assert (first["b"].shape, len(np.unique(first["y"], axis=0))) == ((4,), 4)
    assert (first["y"] == again["y"]).all()
    assert (first["y"] != other["y"]).any()
    assert onnxc.run(text, {"b": [True, False]})["y"].shape == (50, 3)


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"a": [1.0]}, r"no input `a`; it takes A: float\[N\]"),
        ({"A": np.float64([1])}, r"is float\[N\], but is given double\[1\]"),
        ({"A": [[1.0]]}, r"given float\[1,1\]"),
        ({"A": ["x"]}, "given string"),
    ],
)
def test_a_wrong_input_is_refused(inputs, words):
    with pytest.raises(onnxc.CompileError, match=words):
        onnxc.run(RELU, inputs)


@pytest.mark.parametrize("backend", ["onnxruntime", "reference", "both"])
def test_backends(backend):
    text = "import nn\ng (float[2,4] x, float[4] s) => (y) { y = nn.RMSNorm(x, s) }"
    x = floats(2, 4)
    y = onnxc.run(onnxc.compile(text), {"x": x, "s": [1, 1, 1, 1]}, backend=backend)["y"]
    np.testing.assert_allclose(y, x / np.sqrt((x * x).mean(1, keepdims=True)), rtol=1e-4)


@pytest.mark.parametrize("backend", ["onnxruntime", "reference"])
@pytest.mark.parametrize("node", ["Gather(h, i)", "F(h, i)"])
def test_a_failure_points_at_its_line(onnxc_cli, backend, node):
    write(
        "m.onnxtxt",
        f"g (float[2] x, int64 i) => (y) {{\n  h = -x\n  y = {node}\n}}\ndef F (a, b) => (c) {{ c = Gather(a, b) }}",
    )
    outcome = onnxc_cli("run", "m.onnxtxt", "--input", "i=5", "--backend", backend)
    assert outcome.err.startswith(("m.onnxtxt:3:7: error[run]", "m.onnxtxt:5:27: error[run]"))
    assert ".cc" not in outcome.err


def test_trace_marks_the_first_nan(onnxc_cli, snapshot):
    write("m.onnxtxt", "g (float[2] x) => (y) {\n  h = Sqrt(x - 1)\n  y = h + h\n}")
    snapshot("trace.txt", onnxc_cli("run", "m.onnxtxt", "--input", "x=[5, 0]", "--trace").out)


@pytest.mark.parametrize(
    ("signature", "body", "value", "expected"),
    [
        (
            "(float[?,?] x) => (float[?,?] y)",
            "y = @Reverse(x)",
            [[1, 2], [3, 4]],
            [[[3, 4], [1, 2]]],
        ),
        ("(double[?,?] x) => (double[?,?] y)", "y = @Double(x)", [[0.1]], [[[0.2]]]),
        ("(float[?] x) => (float[?] y, float[?] z)", "y, z = @Both(x)", [5], [[4], [6]]),
        ("(string[?,?] x) => (string[?] y)", 'y = @Join <sep = ";"> (x)', [["a", "b"]], [["a;b"]]),
        ("(float[?] x) => (int32[?] y)", "y = @Round(@Reverse(x))", [1.2, 2.7], [[3, 1]]),
    ],
)
def test_python_operators(tmp_path_factory, signature, body, value, expected):
    path = write(tmp_path_factory.getbasetemp() / "operators.py", OPERATORS)
    outputs = onnxc.run(
        f"g {signature} {{ {body.replace('@', 'ai.onnx.contrib.')} }}",
        {"x": value},
        custom_ops=[path],
    )
    assert [each.tolist() for each in outputs.values()] == expected


def test_a_shared_library(onnxc_cli):
    write(
        "m.onnxtxt",
        "g (float[2] x) => (float[2] n, float[2] p) { n, p = ai.onnx.contrib.NegPos(x) }",
    )
    assert "--custom-ops" in onnxc_cli("run", "m.onnxtxt").err
    outcome = onnxc_cli(
        "run",
        "m.onnxtxt",
        "--input",
        "x=[-1, 2]",
        "--custom-ops",
        onnxruntime_extensions.get_library_path(),
    )
    assert outcome.out == "n: float[2] = [-1.0, 0.0]\np: float[2] = [0.0, 2.0]\n"
    assert "cannot load" in onnxc_cli("run", "m.onnxtxt", "--custom-ops", "missing.so").err
