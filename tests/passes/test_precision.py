"""--precision. onnxruntime computes most float16 nodes in float, so onnx's reference judges."""

import logging
import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator

import exported
import onnxc
from support import floats, in_onnxruntime, operators, write

pytestmark = pytest.mark.filterwarnings("ignore::onnxc.CompileWarning")
X = floats(3, 4)
WEIGHT = f"<float[4, 128] w = {{{', '.join(map(str, floats(512, seed=1)))}}}>"


def model_of(body, inputs="float[N, 4] x", declared="", opset=21):
    header = f'<ir_version: 10, opset_import: ["" : {opset}]>'
    return onnxc.compile(f"{header} g ({inputs}) => (y) {declared} {{ {body} }}")


def halved(model, **options):
    changed = onnxc.transform(model, precision="float16", **options)
    onnx.checker.check_model(changed, full_check=True)
    return changed


def assert_near(changed, model, **feeds):
    wanted = in_onnxruntime(model, **feeds)
    with np.errstate(all="ignore"):
        in_halves = ReferenceEvaluator(changed).run(None, feeds)
    for found in (in_halves, in_onnxruntime(changed, **feeds)):
        for got, want in zip(found, wanted, strict=True):
            np.testing.assert_allclose(got, want, 0, 0.01 * abs(want).max(), strict=True)


def in_halves(model):
    """The operators that give float16, less the Casts."""
    graph = onnxc.transform(model, types=True).graph
    declared = (*graph.value_info, *graph.output)
    halves = {each.name for each in declared if each.type.tensor_type.elem_type == 10}
    made = [node.op_type for node in graph.node if node.output[0] in halves]
    return [each for each in made if each not in ("Cast", "Constant")]


def test_a_plain_model_needs_a_cast_at_each_end():
    model = model_of("y = Relu(x @ w + 0.5)", declared=WEIGHT)
    changed = halved(model)
    assert operators(changed.graph) == ["Cast", "MatMul", "Constant", "Add", "Relu", "Cast"]
    assert [each.data_type for each in changed.graph.initializer] == [TensorProto.FLOAT16]
    assert (changed.graph.input, changed.graph.output) == (model.graph.input, model.graph.output)
    assert_near(changed, model, x=X)
    assert halved(changed).graph.node == changed.graph.node


def test_with_the_inputs_and_outputs_it_needs_none():
    model = model_of("y = Relu(x @ w)", declared=WEIGHT)
    changed = halved(model, precision_io=True)
    assert operators(changed.graph) == ["MatMul", "Relu"]
    (got,), (want,) = in_onnxruntime(changed, x=X.astype(np.float16)), in_onnxruntime(model, x=X)
    assert got.dtype == np.float16 and got == pytest.approx(want, abs=0.02)


def test_back_to_float_no_cast_is_left():
    model = model_of("h = x @ w\ny = h / Sqrt(ReduceMean(h * h, [-1]) + 1e-9)", declared=WEIGHT)
    restored = onnxc.transform(halved(model), precision="float")
    assert operators(restored.graph) == operators(model.graph)
    assert restored.graph.initializer[0].data_type == TensorProto.FLOAT
    assert_near(restored, model, x=X)


MASK = np.int64([[1, 1, 0, 0], [0, 0, 0, 0], [1, 0, 1, 1]])
LONG = np.int64([[4097], [30001], [70003]])


@pytest.mark.parametrize(
    ("expression", "x", "n"),
    [
        ("Softmax(h + Where(n > 0, 0.0, -3.4028235e38))", X, MASK),
        ("Softmax(h + (1 - Cast <to = float> (n)) * -1e9)", X, MASK),
        ("Softmax(h + ConstantOfShape <value = float[1] {-1e30}> (Shape(n)))", X, MASK),
        ("h * Reciprocal(Sqrt(ReduceMean(h ** 2, [-1]) + 1e-6))", X * 1000, MASK),
        ("h / Sqrt(ReduceSum(h * h, [-1]) + 1e-12)", X * MASK, MASK),
        ("h * (ReduceMean(h ** 2, [-1]) + 1e-12) ** -0.5", X * MASK, MASK),
        ("h / Max(Abs(h), 1e-9)", X * MASK, MASK),
        ("h / Clip(Abs(h), 1e-9)", X * MASK, MASK),
        ("h / ReduceL2(h, [-1])", X * 1000, MASK),
        ("Exp(h) / ReduceSum(Exp(h), [-1])", np.round(X * 15), MASK),
        ("h * 1e-7 / [1e-8, 1e-7, 1, 1]", X, MASK),
        ("h * Sin(Cast <to = float> (n) * Expand([1, 0.1, 0.013, 1e-5], Shape(h)))", X, LONG),
        ("h + Cast <to = float> (Cast <to = int64> (Cast <to = float> (n) * 0.7) % 2)", X, LONG),
        ("Atanh(Clip(h, -0.99999, 0.99999)) / 8", X * 3, MASK),
        ("h * Floor(x * 1000.1 % 2)", X, MASK),
        ('ScatterElements <reduction = "add"> (h, n, h)', X, MASK),
    ],
)
def test_what_float16_cannot_hold_stays_in_float(expression, x, n):
    model = model_of(f"h = Neg(x)\ny = Abs(Tanh({expression}))", "float[N, 4] x, int64[N, M] n")
    changed = halved(model)
    assert_near(changed, model, x=x.astype(np.float32), n=n)
    assert in_halves(changed)[-1] == "Abs"


def test_a_size_that_passes_through_floats():
    length = "Cast <to = int64> (Cast <to = float> (Shape(x)[:1]) * 0.7)"
    model = model_of(f"y = Slice(Relu(x), [0], {length})")
    assert_near(halved(model), model, x=floats(5003, 4))


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_a_sum_over_a_loop_does_not_stall(name):
    model = model_of("y = x * 0\nfor i in range(3000) { y += 1 }")
    assert (in_onnxruntime(onnxc.transform(model, precision=name), x=X)[0] == 3000).all()


def test_data_is_moved_in_the_type_that_needs_fewer_casts():
    joined = "Concat <axis = 0> (Transpose(a), Transpose(b), Transpose(c))"
    inputs = ", ".join(f"float[2, 2] {each}" for each in "abc")
    changed = halved(model_of(f"y = Relu({joined})", inputs))
    assert operators(changed.graph)[3:] == ["Concat", "Cast", "Relu", "Cast"]
    parted = "a, b = Split <num_outputs = 2> (x)\ny = Relu(a) + Relu(b)"
    assert operators(halved(model_of(parted)).graph)[:2] == ["Cast", "Split"]


def test_subgraphs_and_functions():
    model = onnxc.compile(
        """def Scaled <by: float> (a) => (b) { b = Cast <to = float> (a) * @by + 0.25 }
        g (float[N, 4] x, bool flag) => (y) {
          y = Scaled <by = 0.5> (x)
          for i in range(3) {
            if flag { y = Tanh(y + x) } else { y = Softmax(Scaled <by = 1e9> (y)) }
          }
        }"""
    )
    changed = halved(model)
    text = onnxc.to_text(changed)
    assert text.count("float16") > 5 and text.count("Cast") == 4
    for flag in (True, False):
        want, got = (in_onnxruntime(each, x=X, flag=np.array(flag))[0] for each in (model, changed))
        assert got == pytest.approx(want, abs=0.01)


@pytest.mark.parametrize(("name", "element"), [("float16", 10), ("bfloat16", 16)])
def test_a_decoder_loads_with_half_its_weight_bytes(name, element):
    model = exported.decoder()
    changed = onnxc.transform(model, precision=name)
    assert {each.data_type for each in changed.graph.initializer if len(each.dims) == 2} == {
        element
    }
    want, got = (in_onnxruntime(each, **exported.feeds())[0] for each in (model, changed))
    assert abs(got - want).max() < abs(want).max() * (0.01 if element == 10 else 0.05)


def test_a_kept_module_or_operator_keeps_its_weights():
    changed = halved(exported.decoder(), keep=["layers.1.mlp", "LayerNormalization", "Conv"])
    kept = [each for each in changed.graph.initializer if each.data_type == TensorProto.FLOAT]
    assert sorted(tuple(each.dims) for each in kept) == [*[(24,)] * 4, (24, 40), (40, 24)]
    assert "LayerNormalization" not in in_halves(changed)


def test_it_says_what_it_left_and_why(onnxc_cli, caplog):
    model = model_of("[square] s = x * x\ny = Relu(x / Sqrt(ReduceSum(s)))")
    outcome = onnxc_cli(write("m.onnx", model), "--precision", "float16", "-o", "out.onnx")
    line = (
        "4 nodes left in float, since they compute with powers or sums, which may overflow: "
        "1 Mul, 1 ReduceSum, 1 Sqrt and 1 Div, from `square` on"
    )
    assert outcome == (0, "", line + "\n")
    with caplog.at_level(logging.INFO, "onnxc"):
        halved(model)
    assert caplog.messages == [line]


@pytest.mark.parametrize(
    ("body", "flags", "words"),
    [
        ("y = Relu(x)", "--precision float16 --keep Rellu", "did you mean `Relu`"),
        ("y = x * 1e30", "--precision float16 --precision-io", "`y` comes of a constant"),
        ("y = Relu(x)", "--precision bfloat16 --opset 11", "needs opset 13"),
        ("y = Relu(x)", "--keep Relu", "need --precision"),
    ],
)
def test_refused(onnxc_cli, tmp_path, body, flags, words):
    outcome = onnxc_cli(write("m.onnx", model_of(body)), *flags.split(), "-o", "out.onnx")
    assert outcome.status and words in outcome.err
    assert not (tmp_path / "out.onnx").exists()


def test_weights_are_streamed(onnxc_cli):
    model, weight = model_of("y = x @ w", declared=WEIGHT), floats(4, 4 << 20)
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(weight, "w"))
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = 4 << 20
    onnx.save(model, "m.onnx", save_as_external_data=True)
    tracemalloc.start()
    outcome = onnxc_cli("m.onnx", "--precision", "float16", "-o", "out.onnx")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert outcome.status == 0 and peak < weight.nbytes * 0.75
    stored = numpy_helper.to_array(onnx.load("out.onnx").graph.initializer[0])
    np.testing.assert_array_equal(stored, weight.astype(np.float16), strict=True)
