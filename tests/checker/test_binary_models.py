"""One checker for text, binary models and the results of passes; and the API that rests on it."""

import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import onnx
import pytest

import onnxc
from onnxc.checker import nodes
from onnxc.testing import assert_same_model
from support import RELU, ROOT, SAMPLE, errors, essence, floats, in_onnxruntime, operators, write

HEADER = '<ir_version: 10, opset_import: ["" : 21]>'
RELEASE = "7c530cf"


@pytest.mark.parametrize(
    "body", ["y = x / x", "y = Div(x, x)", "[n] y = Div(x, x)", "y = Relu(Div(x, x))"]
)
def test_every_spelling_of_a_node_reaches_the_one_checker(body, monkeypatch):
    monkeypatch.setattr("onnxc.lower.state.operator_cache._learnt", {})
    seen, admit = [], nodes.callees.admit
    monkeypatch.setattr(
        nodes.callees, "admit", lambda unit, node: seen.append(node.op.name) or admit(unit, node)
    )
    onnxc.check(onnxc.compile(f"g (float x) => (y) {{ {body} }}"))
    assert seen.count("Div") == 2


@pytest.mark.parametrize(
    "body",
    [
        "y = MatMul(x, x)",
        "y = Relu(nope)",
        "y = Rleu(x)",
        'y = Gelu <approximate = "tahn"> (x)',
        "y = Neg(x) y = Abs(x)",
        "k = Constant <value = float[3] {1, 2}> () y = Add(x, k)",
        "y = If(c) <then_branch = t () => (float[9] a) { a = Neg(x) }, else_branch = e () => (b) { b = Abs(x) }>",
    ],
)
def test_a_binary_model_gets_the_errors_of_its_text(body):
    model = onnxc.parse_model(f"{HEADER} g (float[2,3] x, bool c) => (float[2,3] y) {{ {body} }}")
    (ours,), (printed,) = errors(model), errors(onnxc.to_text(model))
    assert (ours.code, ours.line, ours.column) == (printed.code, printed.line, printed.column)


@pytest.mark.parametrize("comment", ["ai.onnx.ml.TreeEnsemble(x)", "y__1"])
def test_a_comment_never_changes_a_model(comment):
    text = 'g (float[N,2] x) => (y) { y = -ai.onnx.ml.Normalizer <norm = "L2"> (x) }'
    assert onnxc.compile(f"# {comment}\n{text}") == onnxc.compile(text)


def test_a_literal_in_a_def_is_held_to_each_calls_type():
    (error,) = errors("def Half (x) => (y) { y = x * 0.5 }  g (int32 n) => (m) { m = Half(n) }")
    assert error.message == "this call of Half fails: expected an integer for int32, found `0.5`"


def test_a_transform_keeps_fields_that_it_does_not_know(onnxc_cli):
    model = onnxc.compile(RELU)
    unknown = b"\xf8\x06\x2a"
    for part in (model, model.graph, model.graph.node[0], model.graph.input[0]):
        part.MergeFromString(unknown)
    assert onnxc.transform(model, opset=22).SerializeToString().count(unknown) == 4


def test_a_pass_sees_what_the_general_form_sets():
    text = 'g (float x) => (float y) { h = Neg(x)  y = Sum(x) @{input: ["h"]} }'
    assert onnxc.run(onnxc.transform(text, optimize=1), {"x": 3})["y"] == 0


def test_load_save_transform_and_diff(onnxc_cli):
    text = "def F (x) => (y) { y = x @ x * (1 + 1) }  g (float[32,32] x) => (y) { y = F(x + W) }"
    model = onnxc.compile(text, tensors={"W": floats(32, 32)})
    before = model.SerializeToString()
    for name in ("m.onnx", Path("m.onnxtxt"), "apart.onnx"):
        onnxc.save(model, name, external_data=name == "apart.onnx")
        assert essence(onnxc.load(name)) == essence(model)
        assert (onnxc.diff(model, name), onnxc.check(name)) == ("", [])
        assert onnxc.run(name)["y"].shape == (32, 32)
        assert_same_model(name, model)
    new = onnxc.transform("m.onnxtxt", opset=17, inline=True, optimize=1)
    assert (operators(new.graph)[:2], new.opset_import[0].version) == (["Add", "MatMul"], 17)
    assert "-  y = local.F(y__1)" in onnxc.diff(model, new)
    onnxc.transform(model, opset=17, inline=True, optimize=1)
    assert model.SerializeToString() == before
    with pytest.raises(onnxc.CompileError, match="not overwritten"):
        onnxc.save("m.onnxtxt", "m.onnxtxt")


def test_models_are_called_with_no_import(onnxc_cli):
    old = '<opset_import: ["" : 11]> o (float[1,N] x) => (y) { y = Squeeze <axes = [0]> (x) }'
    given = {"flat": onnxc.compile(old), "relu": write("relu.onnxtxt", RELU)}
    model = onnxc.compile("g (float[1,2] x) => (y) { y = relu(flat(x)) }", models=given)
    assert in_onnxruntime(model, x=np.float32([[-1, 2]]))[0].tolist() == [0, 2]
    with pytest.raises(onnxc.CompileError, match=r"flat takes x: float\[1,N\]"):
        onnxc.compile("g (float[3] x) => (y) { y = flat(x) }", models=given)


LOOP = "g (float[2,3] x, int64 n) => (r) {{ r = Loop(n, true, x) <body = b (i, c, v) => (c, w) {{ w = {} }}> }}"


@pytest.mark.parametrize(
    ("step", "shape"),
    [("v + x", [2, 3]), ("Concat <axis = 0> (v, x)", [0, 3]), ("Transpose(v)", [0, 0])],
)
def test_what_a_loop_carries_gets_the_shape_that_every_turn_keeps(step, shape):
    (output,) = onnxc.compile(LOOP.format(step)).graph.output
    assert [dim.dim_value for dim in output.type.tensor_type.shape.dim] == shape


def test_types_go_into_a_binary_model(onnxc_cli):
    onnxc_cli(
        write("m.onnxtxt", "g (float[N,2] x) => (y) { h = Transpose(x)  y = -h }"),
        "--types",
        "-o",
        "m.onnx",
    )
    onnx.checker.check_model("m.onnx", full_check=True)
    assert "float[2, N] h" in onnxc.to_text("m.onnx")


STALE = "g (float[2] x) => (y) <float[3] h> {\n h = com.microsoft.Gelu(x)  %s\n y = h * (1 + 1) }"


@pytest.mark.parametrize(
    ("comment", "flags"),
    [("# onnxc: allow shape_mismatch", []), ("", ["--allow", "shape_mismatch"])],
)
def test_an_error_can_be_waived_and_transforms_go_ahead(onnxc_cli, comment, flags):
    assert onnxc_cli(write("m.onnxtxt", STALE % "")).status == 1
    assert onnxc_cli(write("m.onnxtxt", STALE % comment), *flags, "-O") == (0, "", "")
    model = onnx.load("m.onnx")
    assert (operators(model.graph), model.ir_version, len(model.opset_import)) == (
        ["Gelu", "Mul"],
        10,
        2,
    )
    assert onnxc_cli(write("m.onnxtxt", STALE % comment), *flags).status == 0
    assert onnxc_cli("m.onnx", "--opset", 17, "-o", "n.onnx").status == 1
    assert (
        onnxc_cli("m.onnx", "--opset", 17, "-o", "n.onnx", "--allow", "shape_mismatch").status == 0
    )


def test_a_waived_import_is_filled_in():
    text = f"{HEADER} g (float[2] x) => (y) {{ y = com.microsoft.Gelu(x) }}  # onnxc: allow missing_opset"
    assert in_onnxruntime(onnxc.compile(text), x=floats(2))[0].shape == (2,)


@pytest.mark.slow
def test_what_the_release_stored_still_opens(onnxc_cli, tmp_path_factory):
    home = tmp_path_factory.mktemp("release")
    venv.create(home, with_pip=True)
    install = [home / "bin/pip", "install", "-q", "--no-deps", f"git+{ROOT.as_uri()}@{RELEASE}"]
    subprocess.run(install, check=True)
    borrowed = "\n".join(each for each in sys.path if each.endswith("site-packages"))
    write(next(home.glob("lib/*/site-packages")) / "borrowed.pth", borrowed)
    archive = subprocess.run(
        ["git", "archive", RELEASE, "examples", "tests/data"],
        cwd=ROOT,
        capture_output=True,
        check=True,
    )
    subprocess.run(["tar", "x"], input=archive.stdout, check=True)
    sources = [*Path("examples").glob("*.onnxtxt"), SAMPLE.relative_to(ROOT)]
    assert len(sources) > 10
    for source in sources:
        for arguments in ([source, "-o", "old.onnx"], ["old.onnx", "-o", "printed.onnxtxt"]):
            subprocess.run([home / "bin/onnxc", *arguments], check=True, capture_output=True)
        assert onnxc_cli("printed.onnxtxt", "-o", "again.onnx").status == 0
        assert essence(onnx.load("again.onnx")) == essence(onnx.load("old.onnx"))
        assert onnxc_cli(source, "-o", "new.onnx").status == 0
        if "import " not in source.read_text().replace("opset_import", ""):
            assert onnxc.diff("old.onnx", "new.onnx") == ""
