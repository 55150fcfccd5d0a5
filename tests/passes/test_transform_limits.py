"""Transforms of models that would run away, crash onnxruntime or fail the checker."""

import signal
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import onnx
import pytest

import onnxc
from onnxc.support import limits
from support import ONNXC, in_onnxruntime, operators, write

pytestmark = pytest.mark.filterwarnings("ignore::onnxc.CompileWarning")

SLOW = "g () => (y) { y = MaxPool <kernel_shape = [1000, 1000]> (w) }"


def slow_model():
    """Its one node takes hours."""
    model = onnxc.compile(SLOW.replace("()", "(float[1,1,2000,2000] w)", 1))
    del model.graph.input[:]
    weights = np.zeros((1, 1, 2000, 2000), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    return model


@pytest.mark.parametrize("operator", ["Div", "Mod"])
@pytest.mark.parametrize(("left", "right"), [(-(2**31), -1), (1, 0)])
def test_folding_survives_integer_division(onnxc_cli, operator, left, right):
    text = f"""g () => (y, z) <int32[1,1] a = {{{left}}}, int32[1,1] b = {{{right}}}> {{
        y = {operator}(a, b)
        z = Sqrt([4.0])
    }}"""
    assert onnxc_cli(write("m.onnxtxt", text), "-O").status == 0
    assert "Sqrt" not in operators(onnx.load("m.onnx").graph)


def test_a_slow_node_is_left_to_the_run(monkeypatch):
    monkeypatch.setattr(limits, "FOLD_SECONDS", 1)
    with pytest.warns(onnxc.CompileWarning, match="takes over 1 s on a constant MaxPool"):
        assert operators(onnxc.transform(slow_model(), optimize=True).graph) == ["MaxPool"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_ends_folding(tmp_path):
    path = write(tmp_path / "m.onnx", slow_model())
    with subprocess.Popen([*ONNXC, path, "-O", "-o", tmp_path / "new.onnx"]) as process:
        time.sleep(3)
        process.send_signal(signal.SIGINT)
        assert process.wait(5) == 130


@pytest.mark.parametrize(
    "step", ["StringConcat(s{0}, s{0})", "Concat <axis = 0> (s{0}, s{0})"], ids=["long", "many"]
)
def test_doubling_strings_stay_small(step):
    lines = "\n".join(f"s{n + 1} = {step.format(n)}" for n in range(40))
    model = onnxc.transform(f'g () => (s40) <string[1] s0 = {{"ab"}}> {{ {lines} }}', optimize=True)
    assert 20 < len(model.graph.node) < 40
    assert model.ByteSize() < 10_000


@pytest.mark.parametrize("flags", [["-O"], ["--opset", 18], ["--inline", "--opset", 11, "-O"]])
@pytest.mark.parametrize(
    ("imports", "output", "declared"),
    [
        ('"" : 13, "ai.onnx.ml" : 1', "float[N,4]", "<float[1,7,2] a, int64[5] s>"),
        ('"" : 13, "ai.onnx.ml" : 1', "float[N,4]", "<int64[N,4] a>"),
        ('"" : 13, "ai.onnx.ml" : 1', "float[N,9]", ""),
        ('"" : 13', "float[N,4]", ""),
        ('"ai.onnx.ml" : 1', "float[N,4]", ""),
    ],
)
def test_waived_mistakes_are_mended(onnxc_cli, flags, imports, output, declared):
    text = f"""<ir_version: 8, opset_import: [{imports}]> g (float[N,4] x) => ({output} y) {declared} {{
        a = Relu(x)
        s = Shape(a)
        b = Reshape(a, s)
        y = ai.onnx.ml.Binarizer(b)
    }}"""
    model = onnx.parser.parse_model(text)
    codes = ",".join({each.code for each in onnxc.check(model) if each.severity == "error"})
    path = write("old.onnx", model)
    assert onnxc_cli(path, *flags, "-o", "m.onnx").status == 1
    outcome = onnxc_cli(path, *flags, "--allow", codes, "-o", "m.onnx")
    assert outcome.status == 0, outcome.err
    onnx.checker.check_model("m.onnx", full_check=True)
    x = np.float32([[1, -1, 2, -2]] * 3)
    assert in_onnxruntime("m.onnx", x=x)[0].tolist() == [[1, 0, 1, 0]] * 3


def test_doubling_imports_are_refused(onnxc_cli, monkeypatch):
    monkeypatch.setattr(limits, "REIMPORTED_NODES", 1000)
    graph = "g (float[2] x) => (float[2] y) {{ y = {} }}".format
    write("m0.onnxtxt", graph("Relu(x)"))
    for n in range(25):
        write(f"m{n + 1}.onnxtxt", f'import "m{n}.onnxtxt" as m\n' + graph("m(m(x))"))
    outcome = onnxc_cli("check", "m25.onnxtxt")
    assert outcome.status == 1
    assert "own imports add more than 1,000 nodes" in outcome.err


def test_a_chain_of_large_results_is_not_held_at_once():
    lines = "\n".join(f"v{n + 1} = Neg(v{n})" for n in range(40))
    model = onnxc.compile(f"g (float[1000,1000] v0) => (v40) {{ {lines} }}")
    del model.graph.input[:]
    weights = np.ones((1000, 1000), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "v0"))
    tracemalloc.start()
    try:
        folded = onnxc.transform(model, optimize=True)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert operators(folded.graph) == ["Constant"]
    assert peak < 15 * weights.nbytes
