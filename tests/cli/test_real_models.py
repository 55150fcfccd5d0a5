"""Exported models from Hugging Face. Run with `pytest -m models`."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from support import ROOT, errors, essence, in_onnxruntime, write

pytestmark = pytest.mark.models
every_model = pytest.mark.parametrize("name", ["MiniLM", "MiniLM int8", "Piper"])


@pytest.fixture
def fetch(onnxc_cli):
    paths = runpy.run_path(str(ROOT / "benchmarks/real_models.py"))["download"]()
    return lambda name: shutil.copy(paths[name], "real.onnx")


@every_model
def test_upstreams_printing_has_no_errors(fetch, name):
    assert errors(onnx.printer.to_text(onnx.load(fetch(name)))) == []


@every_model
def test_no_errors_after_onnxruntime_has_optimised_it(fetch, name):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = "optimised.onnx", 3
    onnxruntime.InferenceSession(fetch(name), options)
    optimised = onnx.load("optimised.onnx")
    assert errors(optimised) == []
    assert errors(onnx.printer.to_text(optimised)) == []


@every_model
def test_small_text_that_compiles_back(onnxc_cli, fetch, name):
    assert onnxc_cli(fetch(name), "-o", "m.onnxtxt").status == 0
    assert Path("m.onnxtxt").stat().st_size < 3_000_000
    assert onnxc_cli("m.onnxtxt").status == 0
    assert essence(onnx.load("m.onnx")) == essence(onnx.load("real.onnx"))


def test_an_edit_is_all_that_diff_shows(onnxc_cli, fetch):
    onnxc_cli(fetch("MiniLM"), "-o", "m.onnxtxt")
    text = Path("m.onnxtxt").read_text()
    onnxc_cli(write("m.onnxtxt", text.replace("Softmax <axis = 3>", "Softmax <axis = 2>", 1)))
    lines = onnxc_cli("diff", "real.onnx", "m.onnx").out.partition("@@")[2].splitlines()[1:]
    removed, added = (line for line in lines if line[0] in "+-")
    assert added[1:] == removed[1:].replace("axis = 3", "axis = 2")


def test_converting_and_optimising_keeps_the_embeddings(onnxc_cli, fetch):
    assert onnxc_cli(fetch("MiniLM"), "--opset", 21, "-O", "-o", "m.onnx").status == 0
    tokens = np.int64([[101, 7592, 2088, 102], [101, 2023, 102, 0]])
    feeds = {"input_ids": tokens, "attention_mask": np.sign(tokens), "token_type_ids": tokens * 0}
    before, after = (in_onnxruntime(path, **feeds)[0] for path in ("real.onnx", "m.onnx"))
    np.testing.assert_allclose(after, before, atol=1e-5)
    assert len(onnx.load("m.onnx").graph.node) < len(onnx.load("real.onnx").graph.node)


TOKENS = np.int64([[101, 7592, 2088, 102], [101, 2023, 102, 0]])
SENTENCES = {"input_ids": TOKENS, "attention_mask": np.sign(TOKENS), "token_type_ids": TOKENS * 0}


@pytest.mark.parametrize("flag", ["-O", "-O2"])
def test_onnxruntime_still_fuses_attention_after_optimising(onnxc_cli, fetch, flag):
    from onnxruntime.transformers.fusion_options import FusionOptions
    from onnxruntime.transformers.onnx_model_bert import BertOnnxModel

    assert onnxc_cli(fetch("MiniLM"), flag, "-o", "m.onnx").status == 0
    model = BertOnnxModel(onnx.load("m.onnx"), 12, 384)
    assert len(model.nodes()) <= 466
    model.optimize(FusionOptions("bert"))
    assert model.get_fused_operator_statistics()["Attention"] == 6


def test_optimising_keeps_a_quantised_model_as_it_runs(onnxc_cli, fetch):
    assert onnxc_cli(fetch("MiniLM int8"), "-O", "-o", "m.onnx").status == 0
    before, after = (in_onnxruntime(path, **SENTENCES)[0] for path in ("real.onnx", "m.onnx"))
    np.testing.assert_allclose(after, before, atol=1e-5)


@every_model
def test_both_backends_agree(onnxc_cli, fetch, name):
    size = "phonemes=5" if name == "Piper" else "sequence_length=8"
    assert onnxc_cli("run", fetch(name), "--backend", "both", "--dim", size).status == 0


def test_compare_finds_where_quantisation_starts(onnxc_cli, fetch):
    exact = shutil.move(fetch("MiniLM"), "exact.onnx")
    outcome = onnxc_cli("compare", exact, fetch("MiniLM int8"), "--dim", "sequence_length=8")
    assert outcome.status == 1
    assert "word_embeddings/Gather" in outcome.out.splitlines()[0]


def test_fuse_finds_every_norm_and_gelu(onnxc_cli, fetch):
    outcome = onnxc_cli(fetch("MiniLM"), "--opset", 20, "--rewrite", "fuse", "-o", "m.onnx")
    assert {"layer_norm: 13 matches", "gelu: 6 matches"} <= set(outcome.err.splitlines())
    before, after = (in_onnxruntime(path, **SENTENCES)[0] for path in ("real.onnx", "m.onnx"))
    np.testing.assert_allclose(after, before, atol=1e-5)


@pytest.mark.parametrize("name, most", [("MiniLM", 100), ("MiniLM int8", 100), ("Piper", 1400)])
def test_readable_text_is_short_and_gives_the_same_bits(onnxc_cli, fetch, monkeypatch, name, most):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    bits = runpy.run_path(str(ROOT / "benchmarks/readable.py"))["bits"]
    assert onnxc_cli(fetch(name), "--readable", "-o", "minilm.onnxtxt") == (0, "", "")
    text = Path("minilm.onnxtxt").read_text()
    assert text.count("\n") <= most
    assert onnxc_cli("minilm.onnxtxt", "-o", "again.onnx").status == 0
    assert bits("again.onnx") == bits("real.onnx")
