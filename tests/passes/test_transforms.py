from pathlib import Path

import numpy as np
import onnx
import pytest

import onnxc
from onnxc.tensors.external import FileSlice
from support import RELU, floats, operators, write

pytestmark = pytest.mark.filterwarnings("ignore::onnxc.CompileWarning")


@pytest.fixture
def transformed(onnxc_cli):
    """Also holds the result to onnx's checker and to the outputs of the original."""

    def transform(text, *flags, runs=True):
        outcome = onnxc_cli(write("m.onnxtxt", text), *flags)
        assert outcome.status == 0, outcome.err
        model = onnx.load("m.onnx")
        onnx.checker.check_model(model, full_check=True)
        for seed in range(3 * runs):
            before, after = onnxc.run(text, seed=seed), onnxc.run(model, seed=seed)
            for name in before:
                np.testing.assert_allclose(
                    after[name], before[name], rtol=1e-5, atol=1e-6, strict=True
                )
        return model

    return transform


def at(opset, body, after=""):
    return f'<opset_import: ["" : {opset}, "my" : 1]> g (float[2,3,4] x, bool c) => (y) {{\n{body}\n}} {after}'


BRANCHES = "If(c) <then_branch = t () => (p) {{ p = {} }}, else_branch = e () => (q) {{ q = {} }}>"
CONVERSIONS = [
    *(
        (a, b, f"y = {op} <axis = 1> (x)")
        for op in ("Softmax", "LogSoftmax", "Hardmax")
        for a, b in ((13, 12), (12, 13))
    ),
    (11, 21, "y = Softmax(x)"),
    (11, 18, "y = " + BRANCHES.format("ReduceMean <axes = [1]> (x)", "ReduceSum <axes = [1]> (x)")),
    (18, 11, "y = " + BRANCHES.format("ReduceMean(x, [1])", "ReduceSum(x, [-2])")),
    (21, 13, "y = ReduceMax <keepdims = 0> (x, [Cast <to = int64> (c)])"),
    (21, 13, "y = ReduceL2(x, [Cast <to = int64> (c), 2])"),
    (21, 9, "y = Clip(Pad(Slice(x * x, [1], [3], [-1]), [0, 0, 1, 0, 0, 1], 0.5), 0, 1)"),
    (
        9,
        21,
        "y = Clip <min = 0> (Pad <pads = [0, 0, 1, 0, 0, 1], value = 2> (Slice <starts = [1], ends = [2]> (x)))",
    ),
    (9, 21, "y = Upsample(x, [1, 1, 2.5])"),
    (10, 21, "y = Resize(x, [1, 1, 0.6])"),
    (9, 21, "y, _i = TopK <k = 2> (Dropout <ratio = 0.1> (x))"),
    (21, 13, "_a, y = Split <axis = 1, num_outputs = 2> (x)"),
    (12, 21, "_a, y = Split <axis = 2> (x)"),
    (21, 13, "y = Gelu(LayerNormalization(HardSwish(x), [1, 2, 3, 4]))"),
    (21, 13, "y = Pad(x, Shape <start = -2> (x), 0, [-1])"),
    (13, 10, "y = Gather <axis = -1> (x, [-1, 0])"),
    (
        8,
        21,
        'y = Scan("", x) <num_scan_inputs = 1, body = b (float[4] r) => (float[4] s) { s = -r }>',
    ),
]


@pytest.mark.parametrize(("source", "target", "body"), CONVERSIONS)
def test_conversions_keep_the_results(transformed, source, target, body):
    text = at(source, body).replace(
        "=> (y)", "=> (float[?,?] y)" if "ReduceMax" in body else "=> (float[?,?,?] y)"
    )
    assert transformed(text, "--opset", target).opset_import[0].version == target


def test_functions_are_converted_or_else_inlined(transformed):
    function = '<domain: "my"> F <a: ints = [1]> (p) => (q) {{ q = ReduceMax <axes{}> (p + p) }}'
    assert (
        len(transformed(at(17, "y = my.F(x)", function.format(" = [1]")), "--opset", 18).functions)
        == 1
    )
    assert not transformed(at(17, "y = my.F(x)", function.format(" = @a")), "--opset", 18).functions


def test_custom_operators(transformed):
    only = '<opset_import: ["c" : 1]> g (float x) => (float y) { y = c.Op(x) }'
    assert operators(transformed(only, "--opset", 18, runs=False).graph) == ["Op"]
    holder = '<opset_import: ["" : 12, "c" : 1]> g (float[1] x) => (float y) { y = c.Op <b = b () => (z) { z = Squeeze <axes = [0]> (x) }> () }'
    assert operators(
        transformed(holder, "--opset", 18, runs=False).graph.node[0].attribute[0].g
    ) == ["Constant", "Squeeze"]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ('Pad <mode = "wrap"> (x, [0, 0, 1, 0, 0, 1])', "no such mode"),
        ("Relu(Cast <to = int32> (x))", "cannot be int32"),
        ("DFT(x[..., :1])", "no DFT before opset 17"),
    ],
)
def test_a_refusal_names_the_node_and_its_line(onnxc_cli, body, reason):
    outcome = onnxc_cli(write("m.onnxtxt", at(21, f"y = {body}")), "--opset", 13)
    assert outcome.err.startswith(f"m.onnxtxt:2:5: error[transform]: cannot convert the {body[:3]}")
    assert reason in outcome.err
    assert not Path("m.onnx").exists()


def test_inlining_keeps_defaults(transformed):
    functions = "def F <by: float = 3> (p, low?) => (q, same) { q = Clip(G <by = @by> (p), low)\nsame = p } def G <by: float> (y) => (x) { x = y * @by }"
    model = transformed(
        at(
            21,
            "a, b = F(x)\ny = a + b + " + BRANCHES.format("Clip(G <by = 2> (x), 0.0)", "x"),
            functions,
        ),
        "--inline",
    )
    assert not model.functions
    assert "local" not in [each.domain for each in model.opset_import]


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("y = x + (1 + 2 + 3)\n_dead = Relu(x)", ["Add"]),
        ("y = Reshape(x, [Gather(Shape(x), 0), Size(x) // 2])", ["Reshape"]),
        ("y = x + ConstantOfShape([100, 100, 2, 3, 4])", ["ConstantOfShape", "Add"]),
        (
            "y = x + RandomUniformLike <seed = 1> (Cast <to = float> ([1]))",
            ["RandomUniformLike", "Add"],
        ),
        ("y = " + BRANCHES.format("x * 2", "x").replace("If(c)", "If(Less(1, 2))"), ["Mul"]),
        ("y = " + BRANCHES.format("Shape(x) * 2", "Shape(x)"), ["If"]),
    ],
)
def test_folding(transformed, body, left):
    assert operators(transformed(at(21, body), "-O").graph) == left


def test_equal_constants_merge_and_defaults_stay(transformed):
    text = "g (float[N] x, float d = {1}) => (y) <float _unused = {5}> { y = (x * 2 + 2) * -d + Cast <to = float> (Shape(x)) + 0.0 * x - -0.0 }"
    graph = transformed(text, "-O").graph
    assert {"Neg", "Shape"} <= set(operators(graph))
    assert sorted(str(onnx.numpy_helper.to_array(each)) for each in graph.initializer) == [
        "-0.0",
        "0.0",
        "1.0",
        "2.0",
    ]


def test_untouched_weights_are_not_loaded(onnxc_cli, monkeypatch):
    model = onnxc.compile(
        "g (float[1,99] x) => (y) { y = x @ W * (1 + 1) }", tensors={"W": floats(99, 99)}
    )
    onnx.save(model, "m.onnx", save_as_external_data=True)
    lengths, chunks = [], FileSlice.chunks
    monkeypatch.setattr(FileSlice, "chunks", lambda self: lengths.append(len(self)) or chunks(self))
    assert onnxc_cli("m.onnx", "-O", "-o", "n.onnx").status == 0
    assert lengths.count(99 * 99 * 4) == 1  # to be copied
    assert operators(onnx.load("n.onnx").graph) == ["MatMul", "Mul"]


def test_imports_that_form_diamonds_are_prepared_once(onnxc_cli):
    write("m0.onnxtxt", RELU)
    for level in range(1, 30):
        imports = f'import "m{level - 1}.onnxtxt" as a import "m{level - 1}.onnxtxt" as _b'
        write(f"m{level}.onnxtxt", f"{imports} g (float[N] x) => (y) {{ y = a(x) }}")
    assert onnxc_cli("m29.onnxtxt").status == 0
    assert operators(onnx.load("m29.onnx").graph) == ["Relu"]
