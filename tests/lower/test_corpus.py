"""Models of other projects' kinds give the right numbers. Skipped where the corpus is absent."""

import numpy as np
import onnx
import pytest

import onnxc
from support import ROOT, essence, floats, in_onnxruntime

CORPUS = ROOT.parent / "shared/corpus"
pytestmark = [
    pytest.mark.skipif(not CORPUS.exists(), reason="needs the corpus"),
    pytest.mark.filterwarnings("ignore::onnxc.CompileWarning"),
]
A, B, ROW, STEPS = floats(2, 3), floats(2, 3, seed=1), floats(1, 3), floats(4, 3, 6)


def lstm_of_tenths():
    hidden, cell, history = np.zeros((3, 5)), np.full((3, 5), 0.1), []
    for step in STEPS:
        total = 0.1 * (step.sum(1, keepdims=True) + hidden.sum(1, keepdims=True)) + 0.2
        gate = 1 / (1 + np.exp(-total))
        cell = gate * cell + gate * np.tanh(total)
        hidden = gate * np.tanh(cell)
        history.append([hidden])
    return [history, [hidden], [cell]]


@pytest.mark.parametrize(
    ("name", "feeds", "expected"),
    [
        ("exp", {"X": A}, [np.exp(A)]),
        ("ext_weights", {"x": ROW}, [ROW + 1]),
        ("fold", {"x": ROW}, [ROW + 3]),
        ("if", {"condition": np.array([False]), "a": A, "b": B}, [A - B]),
        ("if_const", {"X": np.float32([1, 2])}, [[1]]),
        ("if_old_squeeze", {"cond": np.array(True), "b": np.float32([7])}, [7]),
        ("initializer_is_output", {}, [np.ones((64, 64))]),
        ("lstm", {"X": STEPS}, lstm_of_tenths()),
        ("normalizer", {"X": np.float32([2, 4])}, [[[1], [1]]]),
        ("old_identity", {"A": ROW[0]}, [ROW[0]]),
        ("old_squeeze", {"A": ROW}, [ROW[0]]),
        ("topk", {"X": np.float32([3, 1, 2]), "K": np.int64([2])}, [[1, 2], [1, 2]]),
        ("transpose", {"X": A}, [A.reshape(1, -1)]),
    ],
)
def test_systems(name, feeds, expected):
    model = onnxc.compile_file(CORPUS / f"systems/{name}.onnxtxt")
    for actual, wanted in zip(in_onnxruntime(model, **feeds), expected, strict=True):
        assert actual.shape == np.shape(wanted)
        np.testing.assert_allclose(actual, wanted, atol=1e-5)


def test_an_example_is_the_model_of_onnxruntime_extensions():
    theirs = onnx.load(CORPUS / "onnxruntime-extensions/custom_op_test.onnx")
    assert essence(onnxc.compile_file(ROOT / "examples/custom_ops.onnxtxt")) == essence(theirs)
