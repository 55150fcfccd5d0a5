"""One error for each mistake, in the user's terms, and none for what is valid."""

import json
import random

import onnx
import pytest

import onnxc
from support import RELU, errors, in_onnxruntime, node_cases, write

INPUTS = "float[2,3] x, float[N,3] b, int64[2] i, bool c, float[1,4,8,8] image, float[6,3,3,3] k"


def graph(body, after="", header=""):
    return f"{header}\ng ({INPUTS}) => (y) {{\n{body}\n}}\n{after}"


MISTAKES = [
    ("y = Reshape(x, [4, 2])", "6 elements cannot fill 8"),
    ("y = Reshape(b, Concat <axis = 0> (Shape <end = 1> (b), [2]))", "3 elements cannot fill 2"),
    ("y = Reshape(b, [Gather(Shape(b), 0), 3]) @ x", "float[N,3] by x: float[2,3]; 3 is not 2"),
    ("y = Conv(image, k)", "the input has 4 channels, but the kernel takes 3"),
    ('y = Conv <auto_pad = "SAME"> (image, k)', "`SAME` is not a value"),
    ("y = Transpose <perm = [0, 0]> (x)", "perm = [0, 0]"),
    ("y = ReduceSum(x, [2])", "no axis 2 in x: float[2,3]"),
    ("y = Concat <axis = 0.5> (x, x)", "must be an int, but this is a float"),
    ("y = Transpose <perm = 1> (x)", "must be a list of ints"),
    ("y = Cast <to = flaot> (x)", "`flaot` is not a type"),
    ('y = Cast <to = "float"> (x)', "must be an int"),
    ("y = MeanVarianceNormalization(i)", "cannot take i: int64[2]"),
    ("u = other.Op(x)\ny = Add(x, i)", "x: float[2,3] and i: int64[2]"),
    ("y = com.microsoft.Gelu(i)", "cannot take i: int64[2]"),
    ("y = com.microsoft.FastGelo(x)", "no operator `FastGelo`"),
    ("y = com.microsoft.FusedMatMul <alfa = 2.0> (x, x)", "no attribute `alfa`"),
    ("y = FastGelu(x)", "no operator `FastGelu`"),
    ("y = nn.SiLU(x)", "`nn` is not imported"),
    ("y = Elu <alpha = @a> (x)", "not in a function"),
    ("y = Relu(y)", "before it is defined"),
    ("[a] h = Relu(x)\n[a] y = Relu(h)", "two nodes are labelled `a`"),
    ("y = Relu(x * 2 + i)", "x * 2: float[2,3] and i: int64[2]"),
    ("y = x + [[1, 2], [3]]", "a list of 2 items"),
    ("int64[2,3] y = Relu(x)", "y is float[2,3], but is declared as int64[2,3]"),
    ("y = Loop(3, c, x) <body = f (n, v) => (d, w) { d = c\nw = v }>", "passes 3 inputs"),
    ("y = Loop(3, c, x) <body = f (n, a, v) => (d, w) { d = a\nw = n }>", "gives back w: int64"),
    (
        "y = Scan(x) <num_scan_inputs = 1, body = f (float[2] r) => (s) { s = r }>",
        "passes float[3]",
    ),
    (
        "y = If(x) <then_branch = t () => (p) { p = 1 }, else_branch = e () => (q) { q = 1 }>",
        "cannot take x",
    ),
    (
        "y = If(c) <then_branch = t () => (x) { x = 1 }, else_branch = e () => (q) { q = 1 }>",
        "already defined",
    ),
    ("h = Relu(x\ny = Neg(h)", "expected `)`"),
    ("h = Relu(x);\ny = Neg(h)", "unexpected `;`"),
    ('h = Pad <mode = "edge> (x, i)\ny = Neg(h)', "never closed"),
    ("h = Relu(nope)\nj = Add(h, i)\ny = MatMul(j, nope)", "`nope` is not defined"),
]


@pytest.mark.parametrize(("body", "words"), MISTAKES)
def test_one_error_for_one_mistake(body, words):
    (error,) = errors(graph(body))
    assert words in error.message


def test_all_mistakes_in_one_run(snapshot):
    body = "a = Relu(x,, \np = Rleu(a)\nq = Add(x, i)\nr = Elu <alhpa = 1> (q)\ny = Neg(pp)"
    snapshot("many_errors.txt", "\n".join(map(str, errors(graph(body)))) + "\n")


def test_a_function_is_checked_alone_and_at_each_call():
    definition = "def F (v) => (w) { w = v @ v }"
    assert not errors(graph("y = F(x @ Transpose(x))", definition))
    (error,) = errors(graph("y = F(x)", definition))
    assert (error.line, error.labels[0]["line"]) == (3, 5)
    assert "3 is not 2" in error.message
    (error,) = errors(graph("y = x", "def Uncalled (v) => (w) { w = Add(v) }"))
    assert error.code == "input_count"


def test_an_unknown_operator_in_the_files_own_domain():
    function = '<domain: "my">\nTwice (v) => (w) { w = v + v }'
    (error,) = errors(graph("y = my.Twise(x)", function))
    assert error.fix["replacement"] == "Twice"


@pytest.mark.parametrize(
    "text",
    [
        graph("y = Squeeze <axes = [0]> (image)"),
        graph("y = ReduceMean <axes = [1], keepdims = 0> (x)"),
        graph("y = Gelu(x)", header='<opset_import: ["" : 17]>'),
        graph("y = Transpose <perm = 0> (i)"),
        graph("y = Softmax <axis = 1.0> (x)"),
        graph("y = Gelu <approximate = tanh> (x)"),
        graph("y = Binarizer(x)"),
        graph("y = other.Op(x)", header='<opset_import: ["" : 17]>'),
        "g (float[2] x) => (float[3] y) { y = Relu(x) }\n".upper()
        .replace("FLOAT", "float")
        .replace("RELU", "Relu"),
    ],
)
def test_a_fix_mends_its_mistake(text):
    (error,) = errors(text)
    lines, fix = text.split("\n"), error.fix
    line = lines[fix["line"] - 1]
    lines[fix["line"] - 1] = (
        line[: fix["column"] - 1] + fix["replacement"] + line[fix["end_column"] - 1 :]
    )
    assert not errors("\n".join(lines))


@pytest.mark.parametrize(
    "body",
    [
        "y = Add(other.Op(x), 1)",
        "y = Pad(x, [1, 1], 0, Constant <value = int32[1] {1}> ())",
        "y = If(Equal(Size(Shape(x)), 3)) <then_branch = t () => (p) { p = Squeeze(x, [2]) }, else_branch = e () => (q) { q = x }>",
        "y = Loop(3, c, x) <body = f (n, a, float[?,3] x) => (d, w) { d = a\nw = Concat <axis = 0> (x, x) }>",
        "y = Reshape(b, [0, -1]) + Reshape(x, [2, 1, 3])",
    ],
)
def test_no_false_alarm(body):
    assert errors(graph(body)) == []


def test_warnings_can_be_strict_or_allowed(onnxc_cli):
    write("m.onnxtxt", "g (float a, float b) => (a) {}")
    assert onnxc_cli("check", "m.onnxtxt").status == 0
    assert "error[unused]" in onnxc_cli("check", "--strict", "m.onnxtxt").err
    assert onnxc_cli("m.onnxtxt", "--strict").status == 1
    assert onnxc_cli("check", "--strict", "--allow", "unused", "m.onnxtxt") == (0, "", "")
    assert onnxc_cli("check", "--allow", "unsued", "m.onnxtxt").status == 2
    assert not onnxc.check("g (float a, float b) => (a) {}  # onnxc: allow unused")
    assert not onnxc.check("// onnxc: allow deprecated, unused\ng (float a, float b) => (a) {}")
    assert errors("g () => (a) { a = [1, 2.5.] }  # onnxc: allow syntax")


def test_formats(onnxc_cli, snapshot):
    write("a,b.onnxtxt", 'g (float A) => (B) {\n  B = Relu(e"A\\n::x\\x1b%")\n}')
    record = json.loads(onnxc_cli("check", "--format", "json", "a,b.onnxtxt").out)
    assert [record[key] for key in ("line", "column", "end_line", "end_column")] == [2, 12, 2, 26]
    annotation = onnxc_cli("check", "--format", "github", "a,b.onnxtxt").out
    snapshot("annotation.txt", annotation)
    assert "\x1b" not in annotation + onnxc_cli("check", "a,b.onnxtxt").err


def test_long_lines_are_cut_and_many_errors_counted(onnxc_cli):
    nodes = " ".join(f"v{i} = Relu(missing{i})" for i in range(500))
    write("m.onnxtxt", f"g () => (v0) {{ {nodes} }}")
    report = onnxc_cli("check", "m.onnxtxt").err
    assert max(map(len, report.splitlines())) < 140
    assert report.endswith("... and 450 more errors\n")


def test_a_binary_model_is_checked_through_its_text(onnxc_cli, snapshot):
    model = onnxc.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> g (float[2] a, int64[2] b) => (float[2] c) { [sum] c = Add(a, b) }'
    )
    assert [each.code for each in onnxc.check(model)] == ["type_mismatch"]
    snapshot("binary_check.txt", onnxc_cli("check", write("m.onnx", model)).err)
    assert onnxc.check(onnxc.compile(RELU)) == []


def test_explain(onnxc_cli):
    assert onnxc_cli("explain", "Squeeze", "--opset", 12).out.startswith(
        "Squeeze <axes?: ints> (data)"
    )
    assert onnxc_cli("explain", "Squeeze").out.startswith("Squeeze (data, axes?)")
    assert "group: int = 1" in onnxc_cli("explain", "Conv").out
    assert "root mean square" in onnxc_cli("explain", "nn.RMSNorm").out
    assert "onnxruntime" in onnxc_cli("explain", "com.microsoft.FastGelu").out
    assert "did you mean `Conv`" in onnxc_cli("explain", "Cnov").err


def break_one_way(model, rng):
    node = rng.choice(model.graph.node)
    typed = rng.choice([*model.graph.input, *model.graph.output]).type.tensor_type
    way = rng.randrange(7)
    if way == 0:
        typed.elem_type = rng.choice([1, 6, 7, 8, 9, 11])
    elif way == 1 and typed.shape.dim:
        rng.choice(typed.shape.dim).dim_value += rng.choice([1, 2])
    elif way == 2:
        typed.shape.dim.add(dim_value=3)
    elif way == 3 and node.input:
        node.input[rng.randrange(len(node.input))] += "_"
    elif way == 4 and node.attribute:
        rng.choice(node.attribute).name += "x"
    elif way == 5 and node.attribute:
        attribute = rng.choice(node.attribute)
        value = rng.choice([7, -9, 0.5, "word", [1, 9]])
        attribute.CopyFrom(onnx.helper.make_attribute(attribute.name, value))
    else:
        node.output[0] += "_"


def upstream_refuses(model):
    try:
        onnx.checker.check_model(model, full_check=True)
    except Exception:
        return True
    return False


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 9))]
)
def test_we_report_whatever_upstream_refuses(seed):
    rng, missed, refused = random.Random(seed), [], 0
    small = [case for case in node_cases() if len(case.model.graph.node) < 10]
    for case in rng.sample(small, 1000):
        model = onnx.ModelProto.FromString(case.model.SerializeToString())
        break_one_way(model, rng)
        if upstream_refuses(model):
            refused += 1
            if not [
                each for each in onnxc.check(model) if each.code not in ("unused", "runtime_opset")
            ]:
                missed.append(onnxc.to_text(model))
    assert refused > 600
    assert missed == []


def test_what_runs_although_upstream_refuses_is_a_warning():
    text = "g (float[] X) => (float[] Y) { Y = Relu(X) }"
    assert {each.severity for each in onnxc.check(text)} == {"warning"}
    assert upstream_refuses(onnxc.compile(text))
    assert (
        in_onnxruntime(
            onnxc.compile(text),
            X=onnx.numpy_helper.to_array(onnx.helper.make_tensor("", 1, [1], [-1])),
        )[0]
        == 0
    )


@pytest.mark.parametrize(
    ("outputs", "body", "help"),
    [
        ("Y, other", "other = Neg(X)", "add a node that computes it: `Y = ...`"),
        ("Y", '"", mask = c.Op(X)', "did you mean to assign it in place of `mask`?"),
    ],
)
def test_a_missing_output_is_offered_only_a_value_that_is_spare(outputs, body, help):
    (found,) = onnxc.check(f"g (float X) => ({outputs}) {{ {body} }}")
    assert found.help == help


def test_swapped_sizes_in_a_declaration_get_a_warning():
    text = "g (float[N, M] a) => (float[%s] y) { y = Transpose(a) }"
    assert [each.severity for each in onnxc.check(text % "N, M")] == ["warning"]
    assert not onnxc.check(text % "M, N")
