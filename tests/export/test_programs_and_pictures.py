import random
import runpy
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import onnxc
from random_inputs import random_model
from support import ONNXC, RELU, ROOT, SAMPLE, essence, floats, node_cases, write

HOSTILE = r""""x\"); raise SystemExit(\"<b>&amp;\\N]"""
BRANCHES = (
    f"""g (float[N,2] {HOSTILE}", bool c) => (y) <float[2] w = {{1, 2}}> {{
  [n] h = ai.onnx.ml.Normalizer <norm = "L1"> ({HOSTILE}")
  y = If(c) <then_branch = t () => (p) {{ p = Clip(h * w, "", 0.5) }}, else_branch = e () => (q) {{ q = ai.onnx.ml.Binarizer(h) }}>
}}""".replace("=> (y)", "=> (float[N,2] y)")
    .replace("(p)", "(float[N,2] p)")
    .replace("(q)", "(float[N,2] q)")
)


@pytest.fixture
def rebuilt(onnxc_cli):
    def rebuild(model, *flags):
        outcome = onnxc_cli(write("m.onnx", model), "-o", "m.py", *flags)
        assert outcome.status == 0, outcome.err
        return runpy.run_path("m.py")["model"]

    return rebuild


def test_helper_is_lossless(rebuilt):
    models = [
        onnxc.compile_file(SAMPLE, include_dirs=ROOT),
        onnxc.compile(BRANCHES),
        *(case.model for case in node_cases()[::29]),
    ]
    made_up = (random_model(random.Random(seed)) for seed in range(150))
    for model in [
        *models,
        *(each for each in made_up if each.HasField("graph") and "EXTERNAL" not in str(each)),
    ]:
        assert essence(rebuilt(model)) == essence(model)


@pytest.mark.parametrize("flags", [(), ("--external-data",)])
def test_large_weights(rebuilt, flags):
    model = onnxc.compile("g () => (W) {}", tensors={"W": floats(100, 100)})
    assert essence(rebuilt(model, *flags)) == essence(model)
    assert Path("m.py.data").exists() == bool(flags)


@pytest.mark.parametrize("style", ["helper", "light", "builder"])
def test_each_style_runs_the_same(rebuilt, snapshot, style):
    model = onnxc.compile(BRANCHES)
    again = rebuilt(model, "--style", style)
    snapshot(f"style_{style}.txt", Path("m.py").read_text())
    for flag in (True, False):
        np.testing.assert_array_equal(
            *(onnxc.run(each, {"c": flag}, dims={"N": 3})["y"] for each in (model, again))
        )


@pytest.mark.parametrize("style", ["light", "builder"])
def test_a_style_rebuilds_a_model_or_refuses_it_by_name(onnxc_cli, style):
    assert (
        "has no functions; try --inline"
        in onnxc_cli(ROOT / "examples/cnn.onnxtxt", "-o", "m.py", "--style", style).err
    )
    for case in node_cases()[::19]:
        outcome = onnxc_cli(write("m.onnx", case.model), "-o", "m.py", "--style", style)
        if outcome.status:
            assert "that API" in outcome.err
        else:
            graph = runpy.run_path("m.py")["model"].graph
            assert [(n.op_type, n.input, n.output) for n in graph.node] == [
                (n.op_type, n.input, n.output) for n in case.model.graph.node
            ]


@pytest.mark.parametrize("extension", ["dot", "mmd"])
def test_pictures(onnxc_cli, snapshot, extension):
    assert onnxc_cli(write("m.onnxtxt", BRANCHES), "-o", f"m.{extension}").status == 0
    snapshot(f"picture.{extension}", Path(f"m.{extension}").read_text())


def test_svg_shows_names_as_text(onnxc_cli):
    assert onnxc_cli(write("m.onnxtxt", BRANCHES), "-o", "m.svg").status == 0
    texts = [each.text for each in ElementTree.parse("m.svg").iterfind(".//{*}text")]
    assert {onnxc.compile(BRANCHES).graph.input[0].name, "then_branch", "Clip"} <= set(texts)


def test_a_program_is_written_with_the_protobuf_in_pure_python_too(onnxc_cli, monkeypatch):
    monkeypatch.setenv("PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION", "python")
    subprocess.run([*ONNXC, write("m.onnxtxt", RELU), "-o", "m.py"], check=True)
    assert essence(runpy.run_path("m.py")["model"]) == essence(onnxc.compile(RELU))
