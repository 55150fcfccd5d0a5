"""`test --update`, and the values that a test can state."""

from pathlib import Path

import numpy as np
import pytest

import onnxc
from support import write

STALE = """# Doubles.
const T = float
g (T[R, C] x) => (y, positive) { y = x * 2  positive = x > 0 }

test "one wrong" (x = [[1, 2], [3, 4]]) => (
  y = [[2.0,   4],   # the first row
       [6.0, 999]],  # the second
)
test "right"   (x = [[1]]) => (y = [[2.00001]])
test "new" (x = [[0.1, -inf, nan]]) => (y = [], positive = 0)
test "typed" for T in [float, int32] (x = [[3]]) => (y = [  # to come
])
test "empty" (x = float[0, 2] {}) => (y = [1])
test "long" (x = float[2, 30] {1.25, ...}) => (y = [])
test "by size" for C in [1, 2] (x = float[1, C] {1, ...}) => (y = [[0]])
test "file" (x = [[1]]) => (y = "y.npy")
"""
CONTAINERS = """g (seq(float[2]) s, map(int64, float) m, optional(float[1]) o) => (t, v, has, z) {
  t = SequenceInsert(s, SequenceAt(s, 0) * 2)
  v = ai.onnx.ml.DictVectorizer <int64_vocabulary = [-1, 7]> (m)
  has = OptionalHasElement(o)
  z = ai.onnx.ml.ZipMap <classlabels_strings = ["a", "b"]> (Reshape(v, [1, 2]))
}
test "all" (s = [[1, 2]], m = [-1: 0.1, 7: 2], o = None) => (
  %s
)
"""


def test_only_what_is_wrong_changes(onnxc_cli, snapshot):
    np.save("y.npy", np.float32([[0]]))
    path = write("m.onnxtxt", ("\ufeff" + STALE).replace("\n", "\r\n"))
    outcome = onnxc_cli("test", "--update", path)
    snapshot("updated.txt", outcome.out + path.read_text("utf-8-sig"))
    data = path.read_bytes()
    assert data.startswith(b"\xef\xbb\xbf") and data.count(b"\n") == data.count(b"\r\n")
    assert "\nupdated" not in "\n" + onnxc_cli("test", "--update", path).out
    assert path.read_bytes() == data


def test_sequences_maps_and_absent_optionals(onnxc_cli):
    right = 't = [[1.0, 2.0], [2.0, 4.0]], has = false, z = [["a": 0.1, "b": 2.0]]'
    assert onnxc_cli("test", write("m.onnxtxt", CONTAINERS % right)).status == 0
    assert "m = [-1 : 0.1, 7 : 2]" in onnxc.format_source(CONTAINERS % right)
    write("m.onnxtxt", CONTAINERS % right.replace("2.0]]", "3]]").replace("false", "true"))
    assert "at key 'b' is 2.0, not 3.0" in onnxc_cli("test", "m.onnxtxt").err
    assert onnxc_cli("test", "m.onnxtxt", "--update").status == 0
    assert Path("m.onnxtxt").read_text() == CONTAINERS % right


def test_an_absent_output(onnxc_cli):
    text = 'g () => (y) { y = Optional <type = float[1]> () }\ntest "t" () => (y = %s)\n'
    assert onnxc_cli("test", write("m.onnxtxt", text % "[1]"), "--update").status == 0
    assert Path("m.onnxtxt").read_text() == text % "None"


def test_ranges_and_operators_in_a_matrix(onnxc_cli):
    text = """const Op = Log
    g (float[N, 3] x) => (y) { y = Op(x) }
    test "positive" for Op in [Log, Sqrt] (x = {random: "uniform", low: 0.1, high: 9}) => reference"""
    write(
        "spy.py",
        """import numpy as np, onnxruntime.backend as inner
class Prepared:
    def __init__(self, model): self.inner = inner.prepare(model)
    def run(self, inputs):
        (x,) = inputs.values() if isinstance(inputs, dict) else inputs
        assert len(x) > 1 and 0.1 <= x.min() < x.max() <= 9, x
        return self.inner.run([x])
prepare = Prepared""",
    )
    outcome = onnxc_cli("test", write("m.onnxtxt", text), "--backend", "spy")
    assert "positive [Op=Sqrt]" in outcome.out and outcome.out.endswith("2 passed, 0 failed\n")


def test_a_random_input_is_the_weight_of_that_seed(onnxc_cli):
    text = """g (float[4] x) => (same) <float[4] w = {random: "normal", seed: 3}> { same = x == w }
    test "t" (x = {random: "normal", seed: 3}) => (same = [true, true, true, true])"""
    assert onnxc_cli("test", write("m.onnxtxt", text)).status == 0


@pytest.mark.parametrize("flags", [(), ("-n", "2")])
def test_under_pytest(pytester, flags):
    tests = "".join(f'test "t{each}" (x = {each}) => (y = %s)  # {each}\n' for each in range(4))
    text = "g (float x) => (y) { y = x + 1 }\n" + tests
    path = pytester.makefile(".onnxtxt", m=text % ("0", "0", "0", "0"))
    result = pytester.runpytest_subprocess("--onnxc-update", "-k", "not t3", *flags)
    result.assert_outcomes(passed=3, deselected=0 if flags else 1)
    assert path.read_text().strip() == (text % ("1.0", "2.0", "3.0", "0")).strip()
