"""`onnxc info`, `onnxc diff`, and the assertions that compare two models."""

import json
import random
import re
import tracemalloc
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import onnxc
from onnxc.testing import assert_equivalent, assert_same_graph, assert_same_model
from support import SAMPLE, floats, write

BRANCHES = """g (float[N] x, bool c) => (y) {
  h = Elu <alpha = 0.5> (x) * 2
  y = If(c) <then_branch = a () => (t) { t = h - x }, else_branch = b () => (e) { e = Abs(h) }>
}"""


def edited_lines(text):
    return [line for line in text.splitlines() if re.match(r"[+-] ", line)]


def random_model(generator, size=25):
    """With twins, shared constants, unused nodes, and branches that read outer values."""
    values, lines = ["x"], []
    for index in range(size):
        a, b = generator.choices(values[-4:], k=2)
        branches = (
            f"then_branch = t () => (p) {{ p = {a} + 1 }}, else_branch = e () => (q) {{ q = -{b} }}"
        )
        choices = [f"Relu({a})", f"{a} - {b}", f"{a} * {index % 3}", f"If(c) <{branches}>"]
        lines.append(f"v{index} = {generator.choice(choices)}")
        values.append(f"v{index}")
    return onnxc.compile(f"g (float[2] x, bool c) => ({values[-1]}) {{ {' '.join(lines)} }}")


def subgraphs(node):
    return [each.g for each in node.attribute if each.HasField("g")]


def reads(node):
    return {*node.input, *(n for g in subgraphs(node) for each in g.node for n in reads(each))}


def disguised(model, generator):
    """The same dataflow in another order, with the inner names dealt out anew."""
    twin = onnx.ModelProto()
    twin.CopyFrom(model)
    left, order = list(model.graph.node), []
    while left:
        pending = {name for node in left for name in node.output}
        ready = [index for index, node in enumerate(left) if not reads(node) & pending]
        order.append(left.pop(generator.choice(ready)))
    del twin.graph.node[:]
    twin.graph.node.extend(order)
    inner = [node.output[0] for node in order if node.output[0] != model.graph.output[0].name]
    names = dict(zip(inner, generator.sample(inner, len(inner)), strict=True))
    return onnxc.transform(twin, rename=names)


# ---- info


def test_info(onnxc_cli, snapshot):
    weights = {"W": floats(40, 40), "B": np.int64([1, 2])}
    text = """def F (x) => (y) { y = Relu(x) }
        g (float[N, 40] X) => (Y, Z) { Y = F(F(X @ W)) * 2  Z = Neg(B) }"""
    model = onnxc.compile(text, tensors=weights)
    onnx.save(model, "m.onnx", save_as_external_data=True, location="m.data")
    snapshot("info.txt", onnxc_cli("info", "m.onnx").out)
    Path("m.data").unlink()
    status, out, err = onnxc_cli("info", "m.onnx", "--format", "json")
    found = json.loads(out)
    assert (status, "`m.data` is missing" in err) == (0, True)
    assert found["inputs"] == [{"name": "X", "type": "float[N,40]"}]
    assert (found["parameters"], found["bytes"]) == (1602, 6416)
    assert (found["operators"]["local.F"], found["operators"]["Relu"]) == (2, 1)


def test_info_fits_a_screen_and_leaves_weights_unread(onnxc_cli):
    inputs = ", ".join(f"float x{index}" for index in range(100))
    text = f"g ({inputs}) => (y) {{ y = x0 + W }}"
    write("m.onnx", onnxc.compile(text, tensors={"W": np.zeros(1 << 22, np.float32)}))
    tracemalloc.start()
    out = onnxc_cli("info", "m.onnx").out
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 << 20
    assert "and 93 more" in out and "16,777,216 (16.8 MB)" in out and out.count("\n") < 24
    write("cut.onnx", Path("m.onnx").read_bytes()[:-100])
    assert "truncated" in onnxc_cli("info", "cut.onnx").err


# ---- diff


def test_a_new_constant_does_not_renumber_the_rest(snapshot):
    old = "g (float[N] x) => (y) { y = Relu(Relu(Relu(x * 2 + 3) * 2 + 3) * 2 + 3) }"
    new = old.replace("Relu(x * 2 + 3)", "Relu(x * 2 + 3) / 7")
    snapshot("diff_renumbered.txt", onnxc.diff(old, new))
    assert edited_lines(onnxc.diff(old, new, ignore_names=True)) == edited_lines(
        onnxc.diff(old, new)
    )


@pytest.mark.parametrize("seed", range(25))
def test_names_and_order_hide_no_edit_and_make_none(seed):
    generator = random.Random(seed)
    model = random_model(generator)
    twin = disguised(model, generator)
    assert onnxc.diff(model, twin, ignore_names=True) == ""
    assert "renamed" in onnxc.diff(model, twin)
    assert_same_graph(twin, model)
    generator.choice([each for each in twin.graph.node if each.op_type == "Sub"]).op_type = "Div"
    report = onnxc.diff(model, twin, ignore_names=True)
    assert "operators: Div +1, Sub -1\n" in report
    assert len(edited_lines(report)) <= 4
    with pytest.raises(AssertionError, match="the graphs differ"):
        assert_same_graph(twin, model)


@pytest.mark.parametrize("seed", range(225, 240))
def test_an_inserted_node_is_all_that_shows(seed):
    generator = random.Random(seed)
    model = random_model(generator, 15)
    twin = disguised(model, generator)
    nodes = twin.graph.node
    index = generator.choice(
        [n for n, each in enumerate(nodes) if each.op_type not in ("Constant", "If")]
    )
    inserted = onnx.helper.make_node("Exp", nodes[index].input[:1], ["fresh"])
    nodes[index].input[0] = "fresh"
    nodes.insert(index, inserted)
    assert onnxc.diff(model, twin, ignore_names=True).startswith("nodes: 1 rewired, 1 added, ")


def test_order_is_a_difference_but_that_of_attributes_is_none():
    first, second = "a = HardSigmoid <alpha = 1.0, beta = 2.0> (x)", "b = Abs(x)"
    old, new = (
        f"g (float x) => (y) {{ {body} y = a - b }}" for body in (first + second, second + first)
    )
    assert onnxc.diff(old, new) == "nodes: 3 the same\nin another order: nodes\n"
    with pytest.raises(AssertionError, match="in another order"):
        assert_same_model(old, new, ignore_names=True)
    model = onnxc.compile(old)
    model.graph.node[0].attribute.reverse()
    assert_same_model(model, old)


def test_a_name_that_another_value_took_is_not_mistaken():
    old = "g (float x) => (y) { a = Abs(x)  b = Neg(a)  y = Relu(b) }"
    new = "g (float x) => (y) { a = Neg(x)  y = Relu(a) }"
    assert edited_lines(onnxc.diff(old, new)) == [
        *("-  a_old = Abs(x)", "-  a = Neg(a_old)", "+  a = Neg(x)")
    ]


def test_the_summary_names_each_kind_of_edit():
    old = "def F (x) => (y) { y = -x }\ng (float[N] x, float u) => (y) <float w = {1}> { y = F(x) * w }"
    new = "g (float[2] x) => (y) <float w = {3}> { y = Abs(x) * w }"
    assert onnxc.diff(old, new).partition("---")[0].splitlines() == [
        "nodes: 1 changed, 1 removed, 1 the same",
        "operators: Abs +1, Neg -1, local.F -1",
        "initializers: 1 changed",
        "inputs: x float[N] -> float[2] and u removed",
        "outputs: y float[N] -> float[2]",
        "opsets: local removed",
        "functions: local.F removed",
    ]


def test_edits_in_many_branches_are_each_shown_once():
    def chain(operator):
        step = "v{1} = If(c) <then_branch = a () => (t) {{ t = {2}(v{0}) }},"
        step += " else_branch = b () => (e) {{ e = Abs(v{0}) }}>\n"
        steps = "".join(step.format(index, index + 1, operator) for index in range(300))
        return f"g (float v0, bool c) => (v300) {{ {steps} }}"

    report = onnxc.diff(chain("Relu"), chain("Tanh"))
    assert report.startswith("nodes: 300 changed, 600 the same\n")
    assert len(edited_lines(report)) == 600


def test_large_tensors_are_compared_in_parts(onnxc_cli):
    weight = np.zeros(20 << 20, np.float32)
    for name in "ab":
        model = onnxc.compile("g (float x) => (y) { y = x + W }", tensors={"W": weight})
        onnx.save(model, f"{name}.onnx", save_as_external_data=True, location=f"{name}.data")
        weight[[0, 5 << 20, -1]] = 1, 2, 0.5
    tracemalloc.start()
    out = onnxc_cli("diff", "a.onnx", "b.onnx").out
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert out.endswith("3 of 20,971,520 elements differ, by at most 2\n")
    assert peak < weight.nbytes


@pytest.mark.parametrize("element", ["int4", "bfloat16", "bool", "string"])
def test_a_changed_element_of_any_type(element):
    text = f"g () => (y) <{element}[3] w = {{0, 1, ?}}> {{ y = Identity(w) }}"
    old, new = (text.replace("?", each) for each in "01")
    if element == "string":
        old, new = (re.sub(r"\b([01])\b", r'"\1"', each) for each in (old, new))
    assert "1 of 3 elements differs" in onnxc.diff(old, new)


def test_invalid_and_unusual_models_equal_themselves():
    broken = "g (float x) => (y, y, z) { y = Add(b, nowhere)  b = Neg(y)  b = Abs(x) }"
    for model in (onnxc.parse_model(broken), SAMPLE):
        assert onnxc.diff(model, model) == ""
    assert "+  y = Add(b, there)" in onnxc.diff(broken, broken.replace("nowhere", "there"))


# ---- Assertions


def test_onnxruntime_fuses_matmul_and_add(tmp_path):
    signature = "g (float[2, 3] X, float[3, 4] W, float[4] B) => (Y)"
    model = onnxc.compile(signature + "{ Y = X @ W + B }")
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = fused = str(tmp_path / "fused.onnx")
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    assert_same_graph(fused, signature + "{ Y = Gemm(X, W, B) }")
    assert_equivalent(fused, model)
    with pytest.raises(AssertionError, match=r"MatMul\(X, W\)"):
        assert_same_graph(fused, model)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("{ y = Elu <alpha = 1.0> (x) }", "{ y = Elu(x) }"),
        ("{ y = Elu <alpha = 0.3333333> (x) }", "{ y = Elu <alpha = 0.3333334> (x) }"),
        ("<float two = {2.000001}> { y = x * two + two }", "{ y = x * 2 + 2 }"),
        ("{ k = Constant <value_float = 2.0> () y = x * k }", "{ y = x * 2 }"),
        ("<float[1, 1, 3] h> { [label] h = -x  y = Clip(h, , ) }", "{ y = Clip(-x) }"),
        (
            "{ y = Conv <strides = [1], pads = [0, 0], group = 1, kernel_shape = [3]> (x, x) }",
            "{ y = Conv(x, x) }",
        ),
        ("{ y = Transpose <perm = [2, 1, 0]> (x) }", "{ y = Transpose(x) }"),
    ],
)
def test_what_is_the_same_graph(first, second):
    actual = f"a (float[N, 1, 3] x) => (y) {first}".replace("[1, 1, 3]", "[N, 1, 3]")
    expected = re.sub(r"\bx\b", "input", f"b (float[M, 1, 3] x) => (y) {second}")
    assert_same_graph(actual, expected)
    assert_same_graph(expected, actual)


def test_each_failure_shows_the_first_difference(snapshot):
    edits = [
        ("Elu", "Selu"),
        ("0.5", "0.6"),
        ("* 2", "* 2.1"),
        ("h - x", "x - h"),
        ("Abs(h)", "Abs(Neg(h))"),
        ("Abs(h)", "Abs(x)"),
        ("  y =", "  _unused = Exp(x)  y ="),
        ("float[N]", "float[3]"),
        ("=> (y)", "=> (y, h)"),
    ]
    reports = []
    for old, new in edits:
        with pytest.raises(AssertionError) as failure:
            assert_same_graph(BRANCHES.replace(old, new), BRANCHES)
        reports.append(f"# {new.strip()}\n{failure.value}\n")
    snapshot("same_graph.txt", "".join(reports))
    assert_same_graph(BRANCHES.replace("* 2", "* 2.1"), BRANCHES, atol=0.2)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("{ h = -x  y = h + h }", "{ y = -x + -x }"),
        (
            "{ a, b = Split<num_outputs=2>(x)  y = a - b }",
            "{ b, a = Split<num_outputs=2>(x)  y = a - b }",
        ),
        (
            "{ y = x + Cast<to=float>(int64 {100000000}) }",
            "{ y = x + Cast<to=float>(int64 {100000001}) }",
        ),
        (
            "{ y = F(x) }\ndef F (a) => (b) { b = -a }",
            "{ y = F(x) }\ndef F (a) => (b) { b = Abs(a) }",
        ),
    ],
)
def test_what_is_another_graph(first, second):
    texts = [f"g (float[2] x) => (y) {each}" for each in (first, second)]
    for pair in (texts, texts[::-1]):
        with pytest.raises(AssertionError, match="the graphs differ"):
            assert_same_graph(*pair)


def test_opsets_count_where_they_change_a_meaning():
    def at(opset, call):
        return f'<opset_import: ["" : {opset}]> g (float[2, 2, 2] x) => (y) {{ y = {call} }}'

    assert_same_graph(at(13, "Reshape(x, [8])"), at(21, "Reshape(x, [8])"))
    for assertion in (assert_same_graph, assert_equivalent):
        with pytest.raises(AssertionError, match="differ"):
            assertion(at(12, "Softmax<axis=1>(x)"), at(13, "Softmax<axis=1>(x)"))


def test_equivalence():
    text = "g (float[N, M] a, float[N, M] b) => (y) { y = (a - b) * 2 }"
    assert_equivalent("g (float[N, M] b, float[N, M] a) => (y) { y = 2 * a - 2 * b }", text)
    assert_equivalent(onnxc.transform(text, rename={"a": "p", "y": "z"}, dims={"M": 7}), text)
    assert_equivalent(text.replace("* 2", "* 2.01"), text, rtol=0.01)
    assert_equivalent(text.replace("(a", "(Abs(a)"), text, {"a": [[1, 2, 3, 4]]})
    softmax = "g (float[N, ?] x) => (y) { y = Softmax <axis = 0> (x) }"
    for actual, expected, words in [
        (
            text.replace("a - b", "b - a"),
            text,
            r"y differs in 6 of 6 .*\n.*N = 2.*\n  a: float\[2,3\] = ",
        ),
        (softmax.replace("0", "1"), softmax, "y differs"),
        (softmax, text, "the inputs differ: they are `x`, not `a` and `b`"),
        (text.replace("float", "double"), text, r"`a` is double\[N,M\], not float\[N,M\]"),
    ]:
        with pytest.raises(AssertionError, match=words):
            assert_equivalent(actual, expected)
