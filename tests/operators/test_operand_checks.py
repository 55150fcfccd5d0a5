"""What operators demand of their inputs and attributes, held to onnxruntime."""

from collections import defaultdict

import mutations
import pytest

import onnxc
from support import RUNTIME_RELEASE, floats, in_onnxruntime, node_cases


def test_few_mutants_that_onnxruntime_refuses_get_no_diagnostic():
    names = defaultdict(list)
    for outcome in mutations.outcomes(node_cases()[::3], each=3):
        word, message = mutations.verdict(outcome)
        names[word].append(f"{outcome.name}: {message}")
    assert len(names["caught"]) > 200
    assert len(names["missed"]) < 0.03 * len(names["caught"]), names["missed"]
    # Older kernels check less, and read past the end of a tensor that is too small.
    assert names["false error"] == [] or RUNTIME_RELEASE < (1, 32)
    assert [each for each in names["warned"] if each.count(": ") == 1 and "_mean" not in each] == []


def test_a_mutant_that_stops_onnxruntime_counts_as_refused():
    runtime, model = mutations.Runtime(), onnxc.compile("g (float[2] x) => (y) { y = Relu(x) }")
    try:
        assert runtime.refusal(model, {"x": floats(2)}) == ""
        runtime.process.kill()
        assert runtime.refusal(model, {"x": floats(2)}) == "it crashed or hung"
        assert runtime.refusal(model, {"x": floats(2)}) == ""
    finally:
        runtime.stop()


WRONG = """
int8[2,4] x, float[3] s | DequantizeLinear <axis = 1> (x, s)
float[2,3] a, float[4,5] b | Einsum <equation = "ij,jk->ik"> (a, b)
float[2,3] a | Einsum <equation = "ii->i"> (a)
float[2] a | Mod(a, a)
float[5,2,3] x, float[1,16,3] w, float[1,16,4] r, float[1,1,4] h | LSTM <hidden_size = 4> (x, w, r, , , h)
float[4,3] x, int64[2,1] i, float[2,5] u | ScatterND(x, i, u)
float[N,4] x | CumSum <reverse = 2> (x, 0)
float[N,5] x, int64[N,2] t | SoftmaxCrossEntropyLoss(x, t)
float[N,5] x, int64[N] t | NegativeLogLikelihoodLoss <reduction = "maen"> (x, t)
float[N,4,S,8] q, float[N,3,S,8] k | Attention(q, k, k)
float[N,4,S,8] q, float[N,4,S,6] k | Attention(q, k, k)
float[1,6,4] b, float[1,2,7] s | NonMaxSuppression(b, s)
float[1,3,8,8] x | LRN <size = 2> (x)
float[3,8,8] x | LRN <size = 3> (x)
float[3] x | Pad <mode = "reflect"> (x, [3, 0])
float[3,2] x, int64 k | ReduceSum(x, k)
float[1,1,4,4] x | MaxPool <kernel_shape = [2, 2], strides = [0, 1]> (x)
float[1,6,2,2] x | DepthToSpace <blocksize = 2> (x)
float[2,3] x | Multinomial <sample_size = 0> (x)
string[2] x | RegexFullMatch <pattern = "a[(]b)"> (x)
"""


def graph_of(line):
    inputs, call = line.split(" | ")
    return f'<opset_import: ["": 23]> g ({inputs}) => (y) {{ y = {call} }}'


def test_messages(snapshot):
    found = [onnxc.check(graph_of(line)) for line in WRONG.strip().splitlines()]
    lines = [f"{each.severity}[{each.code}]: {each.message}\n" for (each,) in found]
    snapshot("operator_checks.txt", "".join(lines))


@pytest.mark.parametrize(
    ("line", "shape"),
    [
        ("float[1,50] x, float[20] w | STFT(x, 5, w, 20)", (1, 7, 11, 2)),
        ('float[1,3] a, float[4,3] b | Einsum <equation = "ij,ij->j"> (a, b)', (3,)),
    ],
)
def test_what_runs_is_accepted_with_its_shape(line, shape):
    assert onnxc.check(graph_of(line)) == []
    model = onnxc.compile(graph_of(line))
    assert shape_of(model.graph.output[0]) == shape
    feeds = {each.name: floats(*shape_of(each)) for each in model.graph.input}
    assert in_onnxruntime(model, **feeds)[0].shape == shape


def shape_of(value):
    return tuple(dim.dim_value for dim in value.type.tensor_type.shape.dim)


def test_top_k_of_none_is_empty():
    model = onnxc.compile("g (float[3,7] x) => (y, i) { y, i = TopK(x, [0]) }")
    assert list(map(shape_of, model.graph.output)) == [(3, 0), (3, 0)]
    assert in_onnxruntime(model, x=floats(3, 7))[0].shape == (3, 0)


@pytest.mark.parametrize("pattern", [r"\\Q(\\E", "[[:alpha:](]", "[](]", r"\\(\\pL", "(?i)a"])
def test_patterns_of_re2_are_accepted(pattern):
    text = graph_of(f'string[1] x | RegexFullMatch <pattern = "{pattern}"> (x)')
    assert onnxc.check(text) == []
    assert onnxc.run(text, {"x": ["?"]})["y"].tolist() == [False]
