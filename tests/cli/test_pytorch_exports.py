"""Every command, each in a fresh process, on what PyTorch exports today.

The models are those in the folder `$ONNXC_EXPORTS`, which `tests/make_exports.py` fills.
"""

import json
import os
import runpy
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from support import ONNXC, ROOT, operators, write

pytestmark = pytest.mark.exports
MODELS = sorted(Path(os.environ.get("ONNXC_EXPORTS", ".exports")).resolve().glob("*.onnx"))


@pytest.fixture(params=MODELS or [None], ids=lambda path: path and path.stem)
def model(request, tmp_path, monkeypatch):
    assert request.param, "run `python tests/make_exports.py .exports` first"
    monkeypatch.chdir(tmp_path)
    return request.param


def onnxc(*words):
    done = subprocess.run([*ONNXC, *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr[-2000:]
    return done


def inputs_of(model):
    return model.with_suffix(".in.npz")


def assert_same_outputs(model, other, tolerance=0):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    feeds = dict(np.load(inputs_of(model)))
    before, after = (
        onnxruntime.InferenceSession(each, options).run(None, feeds) for each in (model, other)
    )
    for expected, found in zip(before, after, strict=True):
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * abs(expected).max())


def test_checked_and_described(model):
    assert onnxc("check", "--strict", "--allow", "unused", model).stderr == ""
    graph = onnx.load(model, load_external_data=False).graph
    assert json.loads(onnxc("info", model, "--format", "json").stdout)["nodes"] == len(graph.node)
    onnxc(model, "-o", "m.dot")
    assert Path("m.dot").read_text().count("->") >= len(graph.node) / 2


@pytest.mark.parametrize("flags", [[], ["--types"], ["--readable"], ["--plain"]], ids=str)
def test_printed_and_compiled_back(model, flags):
    assert "not_readable" not in onnxc(model, *flags, "-o", "m.onnxtxt").stderr
    onnxc("fmt", "--check", "m.onnxtxt")
    onnxc("check", "--fix", "--upgrade", "m.onnxtxt")
    onnxc("m.onnxtxt")
    assert_same_outputs(model, "m.onnx")
    if not flags:
        assert onnxc("diff", model, "m.onnx").stdout == ""


@pytest.mark.parametrize("flags", ["--opset 23 -O2", "--inline -O", "--opset 23 --rewrite fuse"])
def test_transformed(model, flags):
    onnxc(model, *flags.split(), "-o", "m.onnx")
    assert_same_outputs(model, "m.onnx", 1e-4)
    onnxc("compare", model, "m.onnx", "--input", inputs_of(model))
    onnxc("compare", model, "m.onnx")


def test_attention_is_fused(model):
    onnxc(model, "--opset", 23, "--rewrite", "fuse", "-O2", "-o", "m.onnx")
    assert_same_outputs(model, "m.onnx", 1e-4)
    before, after = (operators(onnx.load(each).graph) for each in (model, "m.onnx"))
    assert after.count("Attention") == before.count("Softmax") + before.count("Attention")


def test_a_batch_that_was_baked_in_is_opened_again(model):
    feeds = np.load(inputs_of(model))

    def shapes(batch):
        return [f"--shape={k}={[batch, *v.shape[1:]]}".replace("'", "") for k, v in feeds.items()]

    onnxc(model, *shapes(1), "-O", "-o", "fixed.onnx")
    onnxc("fixed.onnx", *shapes("N"), "-o", "m.onnx")
    assert_same_outputs(model, "m.onnx", 1e-5)


def test_converted_down(model):
    onnxc(model, "--opset", 13, "-o", "m.onnx")
    assert_same_outputs(model, "m.onnx", 1e-4)


def test_in_float16(model):
    onnxc(model, "--precision", "float16", "-o", "m.onnx")
    assert_same_outputs(model, "m.onnx", 0.01)
    before, after = (onnx.load(each).graph.initializer for each in (model, "m.onnx"))
    sizes = [sum(len(each.raw_data) for each in stored) for stored in (before, after)]
    assert sizes[1] < sizes[0] * 0.51


def test_stripped(model):
    onnxc(model, "--strip", "-o", "m.onnx")
    assert_same_outputs(model, "m.onnx")
    assert b'.py", line' not in Path("m.onnx").read_bytes()


def test_rebuilt_by_python(model):
    onnxc(model, "-o", "m.py")
    assert_same_outputs(model, runpy.run_path("m.py")["model"].SerializeToString())


def test_run_tested_and_cut(model):
    onnxc("run", model, "--input", inputs_of(model), "-o", "out.npz")
    assert "logits" in onnxc("run", model, "--input", inputs_of(model), "--trace").stdout
    onnxc(model, "--to", "logits", "--rename", "logits=scores", "-o", "m.onnxtxt")
    write("in.npz", inputs_of(model).read_bytes())
    given = ", ".join(f'"{name}" = "in.npz"' for name in np.load("in.npz"))
    test = f'test "t" ({given}) => (scores = {{file: "out.npz", tensor: "logits"}})'
    write("m.onnxtxt", Path("m.onnxtxt").read_text() + test)
    assert onnxc("test", "m.onnxtxt").stdout.endswith("1 passed, 0 failed\n")


def test_shrunk(model):
    operator = onnx.load(model, load_external_data=False).graph.node[-1].op_type
    check = f"grep -q {operator} {{}}"
    onnxc("shrink", model, "--input", inputs_of(model), "--check", check, "-o", "m.onnx")
    assert len(onnx.load("m.onnx").graph.node) <= 3


def test_the_checkpoint_takes_the_place_of_the_readable_texts_weights(model):
    onnxc(model, "--readable", "-o", "m.onnxtxt")
    text = Path("m.onnxtxt").read_text()
    assert "static for" in text and text.count("\n") <= 130
    if model.stem == "smollm2":
        assert text.partition(" as w\n")[2] in (ROOT / "docs/readable.md").read_text()
    write("m.safetensors", model.with_suffix(".checkpoint").read_bytes())
    onnxc("m.onnxtxt")
    assert_same_outputs(model, "m.onnx")


def test_macs_are_those_that_pytorch_counts(model):
    feeds, sizes = np.load(inputs_of(model)), {}
    for each in onnx.load(model, load_external_data=False).graph.input:
        names = (dim.dim_param for dim in each.type.tensor_type.shape.dim)
        sizes |= zip(names, feeds[each.name].shape, strict=True)
    flags = [f"--dim={name}={size}" for name, size in sizes.items() if name]
    found = json.loads(onnxc("info", model, "--modules", "--format", "json", *flags).stdout)
    assert (found["macs"], found["uncounted"]) == (int(model.with_suffix(".macs").read_text()), [])
