"""--from, --to, --expose, --rename and --dim."""

import numpy as np
import onnx
import pytest
from onnx import helper

import onnxc
from support import floats, in_onnxruntime, operators, write

NET = """
def Twice (x) => (y) { y = Half(x) * 4 }
def Half (x) => (y) { y = x / 2 }
net (float[N, 2] X, float[N, 4] skip, bool flag) => (Y)
<float[2, 4] W = {1, 2, 3, 4, 5, 6, 7, 8}, float[4] B = {1, 0, 1, 0}>
{
  [product] hidden = X @ W
  doubled = Twice(hidden)
  left, right = Split <axis = 1, num_outputs = 2> (doubled)
  swapped = Concat <axis = 1> (right, left)
  biased = swapped + B
  Y = If(flag) <
    then_branch = a () => (sum) { sum = biased + skip },
    else_branch = b () => (negated) { negated = -biased }
  >
}"""
FEEDS = {"X": floats(3, 2), "skip": floats(3, 4, seed=1), "flag": np.array(True)}
INNER = ["hidden", "doubled", "left", "right", "swapped", "biased"]


def signature(model):
    return onnxc.to_text(model).partition("\nnet ")[2].partition("\n")[0].rstrip(" {")


def all_values():
    model = onnxc.compile(NET)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in INNER)
    return FEEDS | dict(zip(["Y", *INNER], in_onnxruntime(model, **FEEDS), strict=True))


@pytest.mark.parametrize(
    ("inputs", "outputs", "kept", "weights", "functions"),
    [
        ([], ["hidden"], ["MatMul"], ["W"], 0),
        (["hidden"], ["left"], ["Twice", "Split"], [], 2),
        (["left", "doubled"], ["biased"], ["Split", "Concat", "Add"], ["B"], 0),
        (["biased", "flag", "skip"], [], ["If"], [], 0),
        (["left"], ["left"], [], [], 0),
    ],
)
def test_a_part_gives_what_the_whole_did(inputs, outputs, kept, weights, functions):
    part, values = onnxc.transform(NET, inputs=inputs, outputs=outputs), all_values()
    onnx.checker.check_model(part, full_check=True)
    assert [each.name for each in part.graph.input] == (inputs or ["X"])
    assert operators(part.graph) == kept
    assert [each.name for each in part.graph.initializer] == weights
    assert len(part.functions) == functions
    (result,) = in_onnxruntime(part, **{name: values[name] for name in inputs or ["X"]})
    np.testing.assert_array_equal(result, values[(outputs or ["Y"])[0]])


def test_a_weight_may_become_an_input():
    part = onnxc.transform(NET, inputs=["X", "W"], outputs="hidden")
    assert signature(part) == "(float[N, 2] X, float[2, 4] W) => (float[N, 4] hidden)"
    assert not part.graph.initializer


def test_an_input_with_a_default_stays_while_it_is_needed():
    text = "net (float[2] x, float[2] s = {1, 2}) => (y) { h = -x  y = h * s }"
    assert in_onnxruntime(onnxc.transform(text, inputs=["h"]), h=np.float32([1, 1]))[0][1] == 2
    assert signature(onnxc.transform(text, outputs=["h"])) == "(float[2] x) => (float[2] h)"


def test_all_transforms_in_one_command(onnxc_cli):
    flags = "--from hidden --to swapped --expose left --rename hidden=x --dim N=3"
    flags += " --rename swapped=y --inline --opset 19 -O --types -o part.onnx"
    assert onnxc_cli(write("net.onnxtxt", NET), *flags.split()) == (0, "", "")
    part, values = onnx.load("part.onnx"), all_values()
    assert signature(part) == "(float[3, 4] x) => (float[3, 4] y, float[3, 2] left)"
    np.testing.assert_array_equal(in_onnxruntime(part, x=values["hidden"])[0], values["swapped"])


def test_exposing_drops_nothing():
    text = "net (float[N] x, float unused) => (y) { dead = Abs(x)  h = -x  y = Relu(h) }"
    model = onnxc.transform(text, expose=["h", "y", "h"])
    assert signature(model) == "(float[N] x, float unused) => (float[N] y, float[N] h)"
    assert operators(model.graph) == ["Abs", "Neg", "Relu"]


def test_renaming_reaches_subgraphs_and_may_swap():
    names = {"X": "skip", "skip": "X", "biased": "b", "W": "w", "sum": "total", "N": "batch"}
    model = onnxc.transform(NET, rename=names)
    onnx.checker.check_model(model, full_check=True)
    assert signature(model).startswith("(float[batch, 2] skip, float[batch, 4] X, bool flag)")
    assert "total = Add(b, X)" in onnxc.to_text(model)
    feeds = {names.get(name, name): value for name, value in FEEDS.items()}
    np.testing.assert_array_equal(in_onnxruntime(model, **feeds)[0], all_values()["Y"])


def test_a_written_size_is_renamed_but_not_computed():
    text = 'net (float[past] a, float["past + 1"] b) => (float[T] y) { y = Concat<axis=0>(a, b) }'
    fixed, named = (
        onnxc.transform(text, dims={"past": 2}),
        onnxc.transform(text, rename={"past": "p"}),
    )
    assert signature(fixed) == '(float[2] a, float["past + 1"] b) => (float[T] y)'
    assert signature(named) == '(float[p] a, float["p + 1"] b) => (float[T] y)'
    with pytest.raises(onnxc.CompileError, match="cannot fix the sizes of the Add that gives `y`"):
        onnxc.transform("g (float[N] a, float[4] b) => (y) { y = a + b }", dims={"N": 3})


def test_notes_and_annotations_follow():
    model = onnxc.compile(NET)
    model.graph.input[0].doc_string = "kept"
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    for name in ("hidden", "biased"):
        note = model.graph.quantization_annotation.add(tensor_name=name)
        note.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="W")
    part = onnxc.transform(model, outputs=["left"], dims={"N": 2}, rename={"W": "w"})
    (input,), (note,) = part.graph.input, part.graph.quantization_annotation
    first = input.type.tensor_type.shape.dim[0]
    assert (input.doc_string, first.denotation, first.dim_value) == ("kept", "DATA_BATCH", 2)
    assert (note.tensor_name, note.quant_parameter_tensor_names[0].value) == ("hidden", "w")
    assert operators(part.graph) == ["MatMul", "Twice", "Split"]


def test_a_declared_type_counts_where_none_is_inferred():
    model = onnxc.parse_model("""<ir_version: 10, opset_import: ["" : 21, "my" : 1]>
        net (float[N] x) => (float[N] y) { h = my.Op(x)  y = Relu(h) }""")
    with pytest.raises(onnxc.CompileError, match="the type of `h` cannot be inferred"):
        onnxc.transform(model, inputs=["h"])
    model.graph.value_info.append(helper.make_tensor_value_info("h", 1, ["N"]))
    assert signature(onnxc.transform(model, inputs=["h"])) == "(float[N] h) => (float[N] y)"


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("--to hiden", 1, "there is no value `hiden`; did you mean `hidden`?"),
        ("--expose product", 1, "`product` is a node, not a value; did you mean `hidden`?"),
        ("--to negated", 1, "`negated` is inside a subgraph"),
        ("--from biased", 1, "the outputs also need the inputs `skip` and `flag`"),
        ("--from left --to swapped", 1, "the outputs also need the input `X`"),
        ("--from X --from skip --to left", 0, "no output depends on the input `skip`"),
        ("--dim M=2", 1, "no input has the size `M`; use `N`"),
        ("--rename skp=s", 1, "did you mean `skip`?"),
        ("--rename left=sum", 1, "`left` and `sum` would both be named `sum`"),
        ("--rename N=4", 1, "`4` cannot be the name of `N`"),
        ("--rename left", 2, "write OLD=NEW"),
        ("--dim N=1 --dim N=2", 2, "--dim gives 'N' both 1 and 2"),
    ],
)
def test_mistakes(onnxc_cli, flags, status, words):
    outcome = onnxc_cli(write("net.onnx", onnxc.compile(NET)), *flags.split(), "-o", "part.onnx")
    assert outcome.status == status
    assert words in outcome.err
