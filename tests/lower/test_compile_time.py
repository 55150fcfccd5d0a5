"""Consts, trees of weights, and defs that depend on their calls."""

import numpy as np
import onnx
import pytest
from safetensors.numpy import save_file

import onnxc
from support import floats, in_onnxruntime, operators, write

X = np.float32([1, 4])


def results(text, **options):
    model = onnxc.compile(text, **options)
    onnx.checker.check_model(model, full_check=True)
    return in_onnxruntime(model, x=X)[0].tolist()


@pytest.mark.parametrize(
    ("items", "body", "expected"),
    [
        ("", "y = Pow(x, 1 / 2)", [1, 2]),
        ("", "y = x ** (1 / 2)", [1, 2]),
        ("", "y = Pow(3, x)", [3, 81]),
        ("", "y = Clip(x, max = 2)", [1, 2]),
        ("", "y = LeakyRelu(-x, alpha = 0.5)", [-0.5, -2]),
        ("", "_, _ = Split <num_outputs = 2> (x) _, y = Split <num_outputs = 2> (x)", [4]),
        ("", 'y = Where(x > 2, string {"a"}, string {"b"})', ["b", "a"]),
        ("", "y = Reshape(x, [1, N])", [[1, 4]]),
        ("const b = a / 2 const a = 3", "y = x * b", [1.5, 6]),
        ("const b = a // 2 const a = 3", "y = x[b]", 4),
        (
            "const T = int32 const rank = 1",
            "y = Cast <to = T> (Softmax <axis = (rank - 1)> (x) * 9)",
            [0, 8],
        ),
        ("const sizes = [2, 1]", "y = Reshape(x, sizes) * len(sizes) + sizes[-1]", [[3], [9]]),
        ('const mode = "edge"', "y = Pad <mode = mode> (x, [1, 0])", [1, 1, 4]),
        ("const x = 9", "y = x", [1, 4]),
        (
            "def F <n: int> (a) => (b) { b = a static for _ in range(@n) { b += b } }",
            "y = F <n = 2> (x)",
            [4, 16],
        ),
        (
            "def F <s: int> (a) => (b) { b = MaxPool <kernel_shape = [@s]> (a[None, None]) }",
            "y = F(x, s = 2)",
            [[[4]]],
        ),
        (
            "def F (a, c?) => (b) { b = a static if given(c) { b += c } }",
            "y = F(F(x), c = 1)",
            [2, 5],
        ),
        (
            "def F (a, c?) => (b) { b = a static if given(c) { b += c } } def G (a, c?) => (b) { b = F(a, c) }",
            "y = G(G(x), x)",
            [2, 8],
        ),
        (
            "def F <up: int = 1> (a) => (b) { static if @up == 1 { b = a * 2 } else { b = a / 2 } }",
            "y = F(x) + F <up = 0> (x)",
            [2.5, 10],
        ),
    ],
)
def test_results(items, body, expected):
    assert results(f"{items} g (float[N] x) => (y) {{ {body} }}") == expected


SCALED = 'const T = float const width = 1 const name = "a" g (T[2 * width] x) => (y) { y = x }'
TESTED = f'{SCALED} test "t" (x = [1, 2]) => (y = [1, 2])'


def test_defines(onnxc_cli):
    expected = onnxc.compile("g (int8[6] x) => (y) { y = x }")
    assert onnxc.compile(SCALED, defines={"T": "int8", "width": 3}) == expected
    words = "-D", "T=int8", "-D", "width=1+2", "-D", "name=b c"
    assert onnxc_cli(write("m.onnxtxt", SCALED), *words, "-o", "m.onnx") == (0, "", "")
    assert onnx.load("m.onnx") == expected


@pytest.mark.parametrize(
    ("define", "said"),
    [
        ("widht=2", "did you mean `width`?"),
        ("width=float", "is a number"),
        ("width=(", "is not a value"),
    ],
)
@pytest.mark.parametrize("command", ["check", "run", "test"])
def test_a_wrong_define(onnxc_cli, command, define, said):
    outcome = onnxc_cli(command, write("m.onnxtxt", TESTED), "-D", define)
    assert outcome.status == 1
    assert said in outcome.err


WEIGHTS = {f"layers.{i}.w": floats(2, 2, seed=i).astype("f2") for i in range(12)}
WEIGHTS |= {"odd/name:0": np.int64([1, 0]), "unused": floats(3)}


@pytest.fixture(params=["w.safetensors", "w.npz"])
def imported(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_file(WEIGHTS, "w.safetensors")
    np.savez_compressed("w.npz", **WEIGHTS)
    return f'import "{request.param}" <to = float> as w\n'


@pytest.mark.parametrize(
    "loop",
    [
        "static for i in range(len(w.layers)) { h = h @ w.layers[i].w }",
        "static for layer in w.layers { h = Apply(h, layer) }",
        "h = All(h, w.layers)",
    ],
)
def test_a_tree_of_weights(imported, loop):
    model = onnxc.compile_file(
        write(
            "m.onnxtxt",
            f"""{imported}
        g (float[2] x) => (y) {{
          h = x
          static if true {{ {loop} }}
          y = (h @ w["layers.0.w"])[w["odd/name:0"]]
        }}
        def Apply (x, p) => (y) {{ y = x @ p.w }}
        def All (x, layers) => (y) {{ y = x static for each in layers {{ y = Apply(y, each) }} }}""",
        )
    )
    expected = np.linalg.multi_dot(
        [X, *(WEIGHTS[f"layers.{i}.w"].astype("f") for i in [*range(12), 0])]
    )
    np.testing.assert_allclose(in_onnxruntime(model, x=X)[0], expected[::-1], rtol=1e-4)
    assert sorted(each.name for each in model.graph.initializer) == sorted(
        WEIGHTS.keys() - {"unused"}
    )
    assert set(operators(model.graph)) == {"MatMul", "Gather"}


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("w.layer[0].w", "did you mean `layers`?"),
        ("w.layers[12].w", "it has 0 to 11"),
        ("w.layers[0]", "is a group of tensors"),
        ("w.layers[N].w", "not known until the model runs"),
        ("w.unused", "float[3]"),
    ],
)
def test_a_wrong_path(onnxc_cli, imported, path, said):
    text = f"{imported}g (float[N, 2] x) => (y) {{ y = x @ {path} }}"
    outcome = onnxc_cli("check", write("m.onnxtxt", text))
    assert outcome.err.count("m.onnxtxt:2:") == 1
    assert said in outcome.err


@pytest.mark.parametrize(
    ("items", "code"),
    [
        ("const a = b const b = a", "recursion"),
        ("const a = 1 / 0", "bad_literal"),
        ("const a = 9 ** 9 ** 9", "out_of_range"),
        ("const a = range(10 ** 9)", "limit"),
        ("const a = 1 const a = 2", "duplicate"),
    ],
)
def test_a_wrong_const(items, code):
    (found,) = onnxc.check(f"{items} g (float x) => (y) {{ y = x }}")
    assert found.code == code


def test_a_loop_refuses_to_carry_a_group_of_weights(tmp_path):
    np.savez(tmp_path / "w.npz", **{"0.w": np.float32([1]), "1.w": np.float32([2])})
    (tmp_path / "m.onnxtxt").write_text(
        'import "w.npz" as w g () => (y) { p = w[0] for i in range(2) { yield y = p.w p = w[1] } }'
    )
    with pytest.raises(onnxc.CompileError, match="a loop cannot carry a group of weights"):
        onnxc.compile_file(tmp_path / "m.onnxtxt")


def test_a_def_that_only_a_function_calls_is_imported():
    model = onnxc.compile(
        """<opset_import: ["" : 21, "my" : 1]> g (float x) => (y) { y = my.F(x) }
        <domain: "my", opset_import: ["" : 21]> F (a) => (b) { b = Negated(a) }
        def Negated (a) => (b) { b = -a }"""
    )
    assert in_onnxruntime(model, x=np.array(2, np.float32))[0] == -2
