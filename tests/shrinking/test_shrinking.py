import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import onnxc
from data.toy_backends import feeds_into
from shrinking import needle_in_a_haystack
from support import ONNXC, ROOT, in_onnxruntime, operators, write

TOYS = ROOT / "tests/data/toy_backends.py"
LAYERS = """g (float[N, 16] x) => (y, other)
<float[16, 32] up = {0.01, ...}, float[32, 16] down = {0.02, ...}>
{
  a = Relu(x @ up)
  b = Cos(Sin(Reshape(a, [-1, 2, 16])))
  y = Reshape(b, [-1, 32]) @ down
  other = Tanh(a)
}
"""


def has_pair(model):
    return feeds_into(model, "Sin", "Cos")


def shrunk(model, check, **options):
    """The result, and how many tries it took. Every candidate must be valid."""
    tries = []

    def counted(candidate):
        tries.append(candidate)
        return check(candidate)

    result = onnxc.shrink(model, counted, **options)
    for candidate in tries:
        onnx.checker.check_model(candidate, full_check=True)
    return result, len(tries)


@pytest.mark.parametrize(
    ("first", "second"),
    [(40, 460), *(pytest.param(*each, marks=pytest.mark.slow) for each in ((0, 1), (311, 312)))],
)
def test_two_nodes_of_500_in_100_tries(first, second):
    result, tries = shrunk(needle_in_a_haystack(500, first, second), has_pair)
    assert (operators(result.graph), tries <= 100) == (["Sin", "Cos"], True)
    assert result.ByteSize() < 200


def test_nodes_go_from_the_middle():
    def sin_reaches_cos(model):
        reached = set()
        for node in model.graph.node:
            if node.op_type == "Sin" or reached & {*node.input}:
                reached |= {*node.output}
        return any(node.op_type == "Cos" and node.input[0] in reached for node in model.graph.node)

    text = "g (float[2,4] x) => (y) <float[4,8] a = {1, ...}, float[8,4] b = {1, ...}> { y = Cos(Relu(Sin(x) @ a) @ b + x) }"
    assert operators(shrunk(text, sin_reaches_cos)[0].graph) == ["Sin", "Cos"]


def test_functions_branches_and_loops_are_opened():
    text = """g (float[3] x, bool c) => (y, rows) {
      h = x
      for i in range(3) {
        if c { h = Abs(h) } else { h = F(h) + 1 }
        yield rows = h
      }
      y = -h
    }
    def F (a) => (b) { b = Exp(Cos(Sin(a))) }"""
    result, _ = shrunk(text, lambda model: re.search('(?s)"Sin".*"Cos"', str(model)))
    assert (operators(result.graph), len(result.functions)) == (["Sin", "Cos"], 0)


def test_a_body_that_is_needed_is_shrunk_inside():
    text = "g (float[3] x, bool c) => (y) { if c { y = Abs(Sin(Exp(x))) } else { y = -Tanh(x) } }"
    result, _ = shrunk(text, lambda model: '"If"' in str(model) and '"Sin"' in str(model))
    assert set(re.findall(r'op_type: "(\w+)"', str(result))) <= {"If", "Sin", "Identity"}


def test_a_check_gets_captured_values_and_small_weights():
    def is_large(model):
        feeds = (
            {"x": np.ones((1, 16), np.float32)}
            if "x" in {each.name for each in model.graph.input}
            else {}
        )
        has_exp = "Exp" in operators(model.graph)
        return has_exp and any(np.isinf(each).any() for each in onnxc.run(model, feeds).values())

    text = "g (float[1,16] x) => (y) <float[16,8] w = {9, ...}> { y = -Exp(Abs(x @ w)) }"
    result, _ = shrunk(text, is_large, inputs={"x": np.ones((1, 16), np.float32)})
    assert operators(result.graph) == ["Exp"]
    assert in_onnxruntime(result)[0].tolist() == [[np.inf]]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("BadFusion", "differs in"),
        pytest.param("FailingFusion", "cannot fuse", marks=pytest.mark.slow),
        pytest.param("CrashingFusion", "crashed", marks=pytest.mark.slow),
    ],
)
def test_a_backends_fault_becomes_a_failing_test(onnxc_cli, snapshot, name, words):
    write("m.onnxtxt", LAYERS), write("toys.py", TOYS.read_text())
    assert (
        onnxc_cli("shrink", "m.onnxtxt", "-o", "small.onnxtxt", "--backend", f"toys:{name}").status
        == 0
    )
    assert operators(onnxc.load("small.onnxtxt").graph) == ["Sin", "Cos"]
    if name == "BadFusion":
        snapshot("shrunk.txt", Path("small.onnxtxt").read_text())
    assert words in onnxc_cli("test", "small.onnxtxt", "--backend", f"toys:{name}").err
    assert onnxc_cli("test", "small.onnxtxt").status == 0


def test_a_nan_is_traced_to_its_node_and_element(onnxc_cli):
    write("m.onnxtxt", "g (float[600] x) => (y) { y = ReduceSum(Tanh(Sqrt(x + 1)) * 2) }")
    np.save("x.npy", np.float32(np.arange(600) != 421) * 9 - 4.4)
    assert onnxc_cli("shrink", "m.onnxtxt", "-o", "small.onnxtxt", "--input", "x.npy").status == 0
    assert operators(onnxc.load("small.onnxtxt").graph) == ["Sqrt"]
    assert "= [-3.0])" in Path("small.onnxtxt").read_text()
    assert "[0] is nan" in onnxc_cli("test", "small.onnxtxt").err


def test_the_path_is_one_argument(onnxc_cli, monkeypatch, tmp_path):
    folder = tmp_path / "a b; $(touch oops)"
    folder.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    write("m.onnxtxt", LAYERS)
    outcome = onnxc_cli("shrink", "m.onnxtxt", "-o", "small.onnx", "--check", "grep -q Tanh {}")
    assert (operators(onnx.load("small.onnx").graph), os.path.exists("oops")) == (["Tanh"], False)
    assert re.search(r"try \d+: 1 node", outcome.err)


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ((), 1, "shows no fault"),
        (("--check", "false {}"), 1, "exits 1 on the model as it is"),
        (("--check", "sh -c 'sleep 9' {}", "--timeout", "0.1"), 1, "runs out of time"),
        (("--check", "cat {} | grep Sin"), 2, "not run by a shell"),
        (("--check", "sh -c 'cat {}'"), 2, "an argument of its own"),
    ],
)
def test_nothing_to_shrink_by(onnxc_cli, flags, status, words):
    write("m.onnxtxt", LAYERS)
    outcome = onnxc_cli("shrink", "m.onnxtxt", "-o", "small.onnx", *flags)
    assert (outcome.status, words in outcome.err, os.path.exists("small.onnx")) == (
        status,
        True,
        False,
    )


@pytest.mark.slow
def test_an_interrupt_keeps_the_best_so_far(tmp_path):
    model = write(tmp_path / "m.onnx", needle_in_a_haystack(100, 3, 4))
    hangs_once_small = "import os, sys, time; os.path.getsize(sys.argv[1]) < 700 and time.sleep(99)"
    check = shlex.join([sys.executable, "-c", hangs_once_small, "{}"])
    command = [*ONNXC, "shrink", model, "-o", tmp_path / "small.onnxtxt", "--check", check]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("try"))
        process.send_signal(signal.SIGINT)
        assert (process.wait(20), "best so far" in process.stderr.read()) == (130, True)
    assert 2 < len(onnxc.load(tmp_path / "small.onnxtxt").graph.node) < 100
