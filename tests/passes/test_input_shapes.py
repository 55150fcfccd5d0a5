"""--shape."""

import numpy as np
import onnx
import pytest

import onnxc
from support import floats, in_onnxruntime, operators, write

pytestmark = pytest.mark.filterwarnings("ignore::onnxc.CompileWarning")


def model_of(body, inputs="float[1, 4, 6] x"):
    return onnxc.compile(f'<opset_import: ["" : 21]> g ({inputs}) => (y) {{ {body} }}')


def resized(model, **shapes):
    changed = onnxc.transform(model, shapes=shapes)
    onnx.checker.check_model(changed, full_check=True)
    return changed


def sizes(values):
    shapes = (each.type.tensor_type.shape.dim for each in values)
    return [[dim.dim_param or dim.dim_value for dim in shape] for shape in shapes]


def literal(*shape):
    return str(floats(*shape, seed=1).tolist())


@pytest.mark.parametrize("unknown", ["?", "-1", "batch"])
def test_sizes_are_fixed_and_named(unknown):
    model = model_of("y = Concat <axis = 1> (x, x)", f"float[{unknown}, ?] x")
    changed = resized(model, x=["N", 5])
    assert sizes([*changed.graph.input, *changed.graph.output]) == [["N", 5], ["N", 10]]
    assert changed.graph.node == model.graph.node


def test_another_input_follows_a_symbol():
    model = model_of("y = x + z", "float[batch, 2] x, float[batch, 2] z")
    assert sizes(resized(model, x=[3, 2]).graph.input) == [[3, 2], [3, 2]]


ROWS = [
    "y = Softmax(Reshape(x, [1, 2, -1]))",
    "y = Reshape(Softmax(Reshape(x, [4, 6])), [1, 24])",
    "flat = Reshape(Transpose <perm = [1, 0, 2]> (x), [4, 6])\n"
    "y = Transpose <perm = [1, 0, 2]> (Reshape(flat, [4, 1, 6]))",
    f"y = Reshape(x, [4, 6]) + {literal(4, 1)}",
    f"y = Concat <axis = 1> ({literal(1, 2, 6)}, x)",
    "y = Concat <axis = 1> (Expand([[[0.5]]], [1, 1, 6]), x)",
    "y = Expand(x[:, :1], [1, 3, 6])",
    "y = Slice(x, [0, 1], [1, 3])",
    "y = Flatten(x) * Cast <to = float> (Size(x) + Shape(x)[0])",
    "y = Reshape(x, Concat <axis = 0> (Shape(x)[:1], [-1]))",
    'y = Resize(x, "", "", [1, 4, 12])',
    f"y = Gemm(Flatten(x), {literal(24, 2)}, {literal(1, 2)})",
    'y = Einsum <equation = "...ij,...kj->...ik"> (x, x)',
    "y = GatherND(x, [[[0, 2], [0, 1]]])",
    "y = Gather(Reshape(x, [24]), [[3, 20]])",
    "y = GatherElements <axis = 2> (x, [[[5], [0], [1], [2]]])",
    "y = x * Cast <to = float> (ArgMax <axis = 1> (x))",
    "if Size(x) > 5 { y = Reshape(x, [1, 24]) } else { y = Flatten(-x) }",
    f"_, h = RNN <hidden_size = 2> (Transpose <perm = [1, 0, 2]> (x), {literal(1, 2, 6)}, "
    f'{literal(1, 2, 2)}, "", "", {literal(1, 1, 2)})\ny = Reshape(h, [1, 2])',
]


@pytest.mark.parametrize("batch", ["N", 3])
@pytest.mark.parametrize("body", ROWS)
def test_each_row_gives_what_it_gave_alone(body, batch):
    model, x = model_of(body), floats(3, 4, 6)
    changed = resized(model, x=[batch, 4, 6])
    alone = np.concatenate([in_onnxruntime(model, x=row[None])[0] for row in x])
    np.testing.assert_allclose(in_onnxruntime(changed, x=x)[0], alone, atol=1e-5, strict=True)
    assert sizes(changed.graph.output)[0][0] in ("N", "4 * N", len(alone))


@pytest.mark.parametrize("length", [4, "S"])
def test_a_batch_of_two_is_opened(length):
    body = """token = Expand([[[0.5]]], [2, 1, 6])
        y = Reshape(Concat <axis = 1> (token, x), [2, -1, 3]) + Expand([1.0, 2, 3], [2, 1, 3])"""
    model, x = model_of(body, f"float[2, {length}, 6] x"), floats(4, 4, 6)
    pairs = np.concatenate([in_onnxruntime(model, x=each)[0] for each in (x[:2], x[2:])])
    changed = resized(model, x=["N", length, 6])
    np.testing.assert_array_equal(in_onnxruntime(changed, x=x[:3])[0], pairs[:3], strict=True)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y = x - ReduceMean(x)", "ReduceMean"),
        ("y = Softmax <axis = 0> (Reshape(x, [4, 6]))", "Softmax"),
        ("y = Concat <axis = 0> (x, x)", "mix the rows"),
        ("y = x[0]", "Gather"),
        ("y = Squeeze(x)", "drops the batch"),
        ("m = Reshape(x, [4, 6])\ny = m @ Transpose(m)", "MatMul"),
        (f"y = x + {literal(2, 1, 1)}", "is made for a batch of 1"),
        ("y = ConstantOfShape(Shape(x))", "has no rows"),
        ("y = NonZero(x)", "nothing shows"),
    ],
)
def test_what_would_mix_the_rows_is_refused(body, words):
    with pytest.raises(onnxc.CompileError, match=words):
        resized(model_of(body), x=["N", 4, 6])


def test_a_constant_with_a_value_for_each_row_is_refused():
    with pytest.raises(onnxc.CompileError, match="is made for a batch of 2"):
        resized(model_of("y = x + [[1.0], [2]]", "float[2, 3] x"), x=["N", 3])


LENGTHS = """h = Reshape(Relu(x), [{n}, 2, {h} * {w}])
    heads = Reshape(Transpose <perm = [0, 2, 1]> (Softmax(h)), [{n}, {h} * {w}, 2, 1])
    y = Reshape(Expand(x[:, :, :, :1], [{n}, 2, {h}, 3]), [{n}, 2 * {h}, 3]) * ReduceMax(heads, [1, 2])[..., 0]"""


def test_a_pictures_sizes_are_opened_with_its_batch():
    small = model_of(LENGTHS.format(n=1, h=4, w=5), "float[1, 2, 4, 5] x")
    large = model_of(LENGTHS.format(n=3, h=7, w=6), "float[3, 2, 7, 6] x")
    changed, x = resized(small, x=["N", 2, "H", "W"]), floats(3, 2, 7, 6)
    np.testing.assert_allclose(*(in_onnxruntime(each, x=x)[0] for each in (changed, large)), 1e-6)
    assert sizes(changed.graph.output) == [["N", "2 * H", 3]]


def test_a_size_that_a_weight_has_is_refused():
    with pytest.raises(onnxc.CompileError, match=r"the MatMul that gives `y`: at a size of 18"):
        resized(model_of(f"y = x @ {literal(6, 2)}"), x=[1, 4, "C"])


@pytest.mark.parametrize(
    "body",
    ["y = x[:, :, :6]", "y = x[:, :, 5]", "y = ReduceSum(x, [-1]) / 6", "y = (1 / 24) * Squeeze(ReduceSum(x))",
     "y = ReduceSumSquare(x, [2]) / 5", "y = Gather <axis = 2> (x, [5])", "y = ReduceSum(Cast <to = float16> (x), [2]) * (1 / 6)",
     "y = x  if x[0, 0, 0] > 0 { y = x - ReduceSum(x, [2]) / 6 }"],
)  # fmt: skip
def test_a_number_that_was_computed_from_the_size_is_refused(body):
    with pytest.raises(onnxc.CompileError, match=r"it ends at 6|it divides a sum"):
        resized(model_of(body), x=[1, 4, "C"])


@pytest.mark.parametrize(
    "body", ["y = x[:, :4, :3] / 6", "y = x[:, :, -1]", "y = ReduceSum(x, [1]) / 4"]
)
def test_other_numbers_stay(body):
    changed, x = resized(model_of(body), x=[1, 4, "C"]), floats(1, 4, 9)
    expected = in_onnxruntime(model_of(body, "float[1, 4, 9] x"), x=x)[0]
    np.testing.assert_array_equal(in_onnxruntime(changed, x=x)[0], expected)


def test_from_the_command_line(onnxc_cli):
    write("m.onnx", model_of("y = Reshape(x, [1, 24])"))
    assert onnxc_cli("m.onnx", "--shape", "x=[N, 4, 6]", "-O", "-o", "out.onnx") == (0, "", "")
    graph = onnx.load("out.onnx").graph
    assert (operators(graph), sizes(graph.output)) == (["Reshape"], [["N", 24]])
    for shape, words in [("z=1", "no input `z`"), ("x=1,4", "2 sizes"), ("x=-1,4,6", "no size")]:
        outcome = onnxc_cli("m.onnx", "--shape", shape, "-o", "out.onnx")
        assert outcome.status == 1 and words in outcome.err


@pytest.mark.parametrize(
    ("old", "target", "new", "result"),
    [
        ([1, 4, 8], [-1, 4], [1, 6, 8], (12, 4)),
        ([1, 4, 8], [1, -1, 4, 8], [1, 8, 8], (1, 2, 4, 8)),
        ([1, 160], [1, -1, 160], [1, 480], (1, 3, 160)),
        ([1, 4, 8], [1, 4, -1, 2], [1, 5, 8], (1, 5, 4, 2)),
    ],
)
def test_a_size_that_its_author_left_open_is_the_one_to_vary(old, target, new, result):
    changed = resized(model_of(f"y = Reshape(x, {target})", f"float{old} x"), x=[1, "S", *old[2:]])
    assert in_onnxruntime(changed, x=floats(*new))[0].shape == result


def test_an_equal_size_in_another_place_is_not_taken_for_the_length():
    with pytest.raises(onnxc.CompileError, match="not clear which"):
        resized(model_of("y = Reshape(x, [6, 4])"), x=[1, "S", 6])


def test_at_an_opset_with_no_integer_constants():
    text = '<ir_version: 3, opset_import: ["" : 7]> g (float[1, 2, 3] x) => (y) { y = Flatten(x) }'
    changed = resized(onnxc.compile(text), x=["N", 2, 3])
    assert in_onnxruntime(changed, x=floats(4, 2, 3))[0].shape == (4, 6)
