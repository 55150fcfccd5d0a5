"""Rewrite rules: their syntax, what they match, and what is said of them."""

import logging
from pathlib import Path

import numpy as np
import onnx
import pytest

import onnxc
import onnxc.testing
from support import ROOT, RUNTIME_RELEASE, errors, floats, in_onnxruntime, operators, write

GELU = """
rule gelu (float[] x) => (y) { y = x * (Erf(x / 1.4142135) + 1) * 0.5 } => { y = Gelu(x) }
"""
SQUARE = "rule square (x) => (y) { y = x * x } => { y = x ** 2 }"


def graph(body, opset=21, signature="(float[2,3] x) => (y)"):
    return onnxc.compile(f'<opset_import: ["" : {opset}]> g {signature} {{ {body} }}')


def real(nodes):
    return [name for name in operators(nodes) if name != "Constant"]


def rewritten(model, rules):
    """It is valid, and gives what it gave."""
    new = onnxc.transform(model, rewrite=rules)
    onnx.checker.check_model(new, full_check=True)
    onnxc.testing.assert_equivalent(model, new)
    return new


def nearest_miss(model, rules):
    with pytest.warns(onnxc.CompileWarning) as caught:
        assert onnxc.transform(model, rewrite=rules) == model
    return str(caught[0].message)


@pytest.mark.parametrize(
    ("body", "rule", "left"),
    [
        ("y = 0.5 * ((1 + Erf(x / 1.41421356)) * x)", GELU, "Gelu"),
        ("e = Erf(x / 1.4142135)\ny = x * (e + 1) * 0.5 + e", GELU, "Div Erf Gelu Add"),
        ("y = x * (Erf(x / float[1,1] {1.4142135}) + 1) * 0.5", GELU, "Gelu"),
        ("y = -(-(-(-Relu(x))))", "(x) => (y) { y = -(-x) } => { y = x }", "Relu"),
        ("y = x * (Erf(x / Sqrt(2.0)) + 1) * (1 / 2)", GELU, "Gelu"),
        ("y = Abs(x) ** 0.5", "(x) => (y) { y = Pow(x, 1 / 2) } => { y = Sqrt(x) }", "Abs Sqrt"),
        ("y = -(-x)", "(x) => (y) { y = -(-x) } => { y = x }", "Identity"),
        ("y = Abs(-(-x))", "(x) => (y) { y = -(-x) } => { y = Identity(x) }", "Identity Abs"),
        ("y = Identity(Abs(Identity(x)))", "(x) => (y) { y = Identity(x) } => { y = x }", "Abs"),
        (
            "y = Softmax <axis = 1> (x)",
            "(x) => (y) { y = Softmax(x) } => { y = Exp(LogSoftmax(x)) }",
            "LogSoftmax Exp",
        ),
        (
            "y = LeakyRelu(x) + LeakyRelu <alpha = 0.5> (x)",
            "<a> (x) => (y) { y = LeakyRelu <alpha = @a> (x) } => { y = Max(x, x * @a) }",
            "Mul Max Mul Max Add",
        ),
        (
            "y = Max(x * 0.25, x)",
            "<a: float> (x) => (y) { y = Max(x, x * @a) } => { y = LeakyRelu <alpha = @a> (x) }",
            "LeakyRelu",
        ),
        (
            "y = Clip(Relu(x), , 6)",
            "(x, high?) => (y) { y = Clip(Relu(x), , high) } => { y = Clip(x, 0, high) }",
            "Clip",
        ),
        (
            "a = Relu(x)\nc = Exp(a)\nb = Neg(x)\ny = c + b",
            "(x) => (a, b) { a = Relu(x)  b = -x } => { b = 0 - x  a = -Min(b, 0) * 1 }",
            "Sub Min Neg Mul Exp Add",
        ),
        (
            "a, b = Split <num_outputs = 2> (x)\ny = Concat <axis = 0> (a, b) + a",
            """(x) => (y) { a, b = Split <num_outputs = 2> (x)  y = Concat <axis = 0> (a, b) }
            => { y = x }""",
            "Split Add",
        ),
        (
            "y = x * x",
            """(x) => (y) { y = x * x } => {
              if ReduceSum <keepdims = 0> (x) > 0 { y = x ** 2 } else { y = Abs(x) ** 2 }
            }""",
            "ReduceSum Greater If",
        ),
    ],
)
def test_what_a_rule_leaves(body, rule, left):
    new = rewritten(graph(body), rule if "rule" in rule else f"rule r {rule}")
    assert real(new.graph) == left.split()
    used = {name for each in new.graph.node for name in each.input}
    constants = [each.output[0] for each in new.graph.node if each.op_type == "Constant"]
    assert used.issuperset(constants)


@pytest.mark.parametrize(
    ("body", "rule", "words"),
    [
        ("y = x * (Erf(x / 1.4143) + 1) * 0.5", GELU, "is 1.4143, not 1.414214"),
        ("y = x * (Tanh(x / 1.4142135) + 1) * 0.5", GELU, "comes from Tanh, not from Erf"),
        ("y = x * (Erf(-x / 1.4142135) + 1) * 0.5", GELU, "where `x` is wanted"),
        ("y = x * (Erf(x / 1.4142135) + 1) * float[1,1,1] {0.5}", GELU, "is float[1,1,1]"),
        ("y = Relu(x)", GELU, "the model has no Mul"),
        ("y = 1 - x", "(x) => (y) { y = x - 1 } => { y = x + -1 }", "`x` is not a constant"),
        ("y = -x", "(double[] x) => (y) { y = -x } => { y = 0 - x }", "but `x` is double[]"),
        ("y = -x", "(float[N, N] x) => (y) { y = -x } => { y = 0 - x }", "is float[2,3], but"),
        ("y = Elu <alpha = 2.0> (x)", "(x) => (y) { y = Elu(x) } => { y = x }", "is 2, not 1"),
        (
            "a = x + x\ny = x - Exp(a)",
            "(x, p) => (a, b) { a = x + x  b = x - p } => { b = -p + x  a = 2 * x }",
            "computed from one of its outputs",
        ),
    ],
)
def test_the_nearest_miss(body, rule, words):
    assert words in nearest_miss(graph(body), rule if "rule" in rule else f"rule r {rule}")


def test_a_literal_matches_an_initializer_but_not_an_input_with_a_default():
    rule = "rule r (x) => (y) { y = x * 2 } => { y = x + x }"
    new = rewritten(graph("y = x * two", 21, "(float[2] x) => (y) <float two = {2}>"), rule)
    assert (operators(new.graph), len(new.graph.initializer)) == (["Add"], 0)
    model = graph("y = x * two", 21, "(float[2] x, float two = {2}) => (y)")
    assert "is not a constant" in nearest_miss(model, rule)


@pytest.mark.parametrize("element", ["float16", "double", "int32"])
@pytest.mark.parametrize("opset", [11, 21])
def test_literals_take_the_type_of_the_match(element, opset):
    model = graph("y = x * 3", opset, f"({element}[4] x) => (y)")
    new = rewritten(model, "rule r (x) => (y) { y = x * 3 } => { y = x * 2 + x }")
    assert real(new.graph) == ["Mul", "Add"]


def test_rules_reach_subgraphs_and_functions(onnxc_cli):
    text = """
    g (float[2] x) => (z) {
      z = F(x)
      for i in range(2) { z = z * (Erf(z / 1.4142135) + 1) * 0.5 }
    }
    def F (x) => (y) { y = G(-x) }
    def G (x) => (y) { y = x * (Erf(x / 1.4142135) + 1) * 0.5 }
    """
    write("m.onnxtxt", text)
    outcome = onnxc_cli("m.onnxtxt", "--rewrite", write("r.onnxtxt", GELU + SQUARE), "-o", "m.onnx")
    assert outcome.err == "gelu: 2 matches\nsquare: 0 matches; the model has no Mul\n"
    new = onnx.load("m.onnx")
    assert [operators(each) for each in new.functions if each.name == "G"] == [["Gelu"]]
    onnxc.testing.assert_equivalent(Path("m.onnxtxt"), new)


def test_a_type_narrows_within_a_function_by_all_its_calls():
    text = """
    g (float[2] x, double[2] w) => (y, z) { y = F(x)  z = F(w) }
    def F (x) => (y) { y = -x }
    """
    rule = "rule r (float[] x) => (y) { y = -x } => { y = x * -1 }"
    assert "but `x` is float[]" in nearest_miss(onnxc.compile(text), rule)


def test_a_functions_attribute_is_passed_on():
    text = """
    g (float[4] x) => (y) { y = F <k = 0.5> (x) }
    def F <k: float> (x) => (y) { y = LeakyRelu <alpha = @k> (x) }
    """
    rule = "rule r <a> (x) => (y) { y = LeakyRelu <alpha = @a> (x) } => { y = Max(x, x * @a) }"
    assert "Max" in operators(rewritten(onnxc.compile(text), rule).functions[0])


def test_defs_imports_and_other_domains():
    rules = """
    import nn
    rule r (x) => (y) { y = nn.SiLU(x) } => { y = Quick(x) }
    def Quick (x) => (y) { y = com.microsoft.QuickGelu <alpha = 1.0> (x) }
    """
    new = rewritten(graph("y = Sigmoid(x) * x"), rules)
    assert (operators(new.graph), len(new.functions)) == (["QuickGelu"], 0)


def test_rules_go_on_until_none_matches(caplog):
    rules = "rule cube (x) => (y) { y = x * x ** 2 } => { y = x ** 3 }" + SQUARE
    with caplog.at_level(logging.INFO, "onnxc"):
        assert real(rewritten(graph("y = x * x * x"), rules).graph) == ["Pow"]
    assert caplog.messages == ["cube: 1 match", "square: 1 match"]


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("{ y = Relu(x) } => { y = Relu(Relu(x)) }", "never settle: after 2,010 matches, `r`"),
        ("{ y = Relu(x) } => { y = Not(x) }", "the rule `r` matches here, but its replacement"),
        ("{ y = Relu(x) } => { y = Transpose(x) }", r"as float\[3,2\], in the place of float\[2,3"),
        ("{ y = Relu(x) } => { y = Gelu(x) }", "the rule `r` matches here.*needs opset 20"),
    ],
)
def test_refusals_name_the_rule_and_the_place(rule, words):
    with pytest.raises(onnxc.CompileError, match=f"the Relu that gives `y.*{words}"):
        onnxc.transform(graph("y = Relu(x)", 17), rewrite=f"rule r (x) => (y) {rule}")


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        ("(x) => (y) { y = Rleu(x) } => { y = x }", "unknown_operator"),
        ("(x) => (y) { t = -x  y = -t } => { y = t }", "undefined"),
        ("(float[] x) => (y) { y = -x } => { y = Not(x) }", "type_mismatch"),
        ("(x, w) => (y) { y = -x } => { y = w }", "bad_rule"),
        ("<a> (x) => (y) { y = -x } => { y = Elu <alpha = @a> (x) }", "bad_rule"),
        ("(x, w) => (y, z) { y = -x  z = -w } => { y = x  z = w }", "bad_rule"),
        ("(x, c) => (y) { if c { y = x } else { y = -x } } => { y = x }", "bad_rule"),
        ("(x) => (y) { y = -x }", "syntax"),
    ],
)
def test_both_bodies_are_checked(rule, code):
    (found,) = errors(f"rule r {rule}")
    assert found.code.startswith(code)
    with pytest.raises(onnxc.CompileError, match=code):
        onnxc.transform(graph("y = Abs(x)"), rewrite=f"rule r {rule}")


def test_rules_that_never_settle_in_a_large_model():
    body = "\n".join(f"v{n + 1} = Neg(v{n})" for n in range(400))
    with pytest.raises(onnxc.CompileError, match="never settle: after 6,000 matches"):
        model = graph(body, 21, "(float[2] v0) => (v400)")
        onnxc.transform(model, rewrite="rule r (x) => (y) { y = -x } => { y = -x }")


def test_rule_is_no_reserved_word_and_leaves_no_trace():
    text = "rule (float rule) => (y) { y = -rule }\n"
    assert onnxc.compile(text + SQUARE) == onnxc.compile(text)
    assert onnxc.check("rule r (x, w) => (y) { y = x * 0 * w } => { y = x * 0 }") == []


def test_formatting(onnxc_cli):
    path = write("r.onnxtxt", "rule  r<a>(x)=>(y){y=Elu<alpha=@a>(x)}=>{y=x # why\n}" + SQUARE)
    assert onnxc_cli("fmt", path).status == 0
    assert path.read_text() == (
        "rule r <a> (x) => (y) {\n  y = Elu <alpha = @a> (x)\n} => {\n  y = x  # why\n}\n\n"
        "rule square (x) => (y) {\n  y = x * x\n} => {\n  y = x ** 2\n}\n"
    )


def test_a_wrong_name_for_the_rules(onnxc_cli):
    write("m.onnx", graph("y = -x"))
    assert "`fuse`" in onnxc_cli("m.onnx", "--rewrite", "fuze", "-o", "n.onnx").err
    assert "no rule in this file" in onnxc_cli("m.onnx", "--rewrite", "nn", "-o", "n.onnx").err


def test_testing_catches_a_wrong_rule(onnxc_cli):
    wrong = """
    rule clip (float[] x) => (y) { y = Clip(x, 0, 6) } => { y = Relu(x) }
    rule turn (float[N, M] x) => (y) { y = Transpose(x) } => { y = Reshape(x, [M, N]) }
    rule leak <a> (float[] x) => (y) { y = LeakyRelu <alpha = @a> (x) } => { y = Max(x, x * @a) }
    """
    outcome = onnxc_cli("test", write("r.onnxtxt", GELU + SQUARE + wrong))
    assert outcome.status == 1
    assert outcome.out.splitlines() == [
        "ok   r.onnxtxt:2 rule gelu",
        "skip r.onnxtxt:3 rule square: there is no tensor type on `x`",
        "FAIL r.onnxtxt:4 rule clip",
        "FAIL r.onnxtxt:5 rule turn",
        "FAIL r.onnxtxt:6 rule leak",
        "1 passed, 3 failed, 1 skipped",
    ]
    assert "a = 1.7" in outcome.err


@pytest.mark.slow
@pytest.mark.skipif(RUNTIME_RELEASE < (1, 24), reason="it lacks opset 24")
def test_the_standard_rules_are_right(onnxc_cli):
    modules = (ROOT / f"stdlib/{name}.onnxtxt" for name in ("fuse", "gemm"))
    outcome = onnxc_cli("test", *modules)
    assert (outcome.status, outcome.err) == (0, "")
    # No inputs can be made up for some forms of these, which test_attention_fusion.py runs.
    skipped = [each for each in outcome.out.splitlines() if each.startswith("skip")]
    assert all("attention" in each or "rotary_embedding" in each for each in skipped)


NORM = """
d = x - ReduceMean(x, axes = [1])
y = d / Sqrt(ReduceMean(d ** 2.0, axes = [1]) + 0.25) * float[3] {1, 2, 3} + float[3] {4, 5, 6}
"""
RMS = "y = float[3] {1, 2, 3} * (x * (1 / Sqrt(ReduceMean(x ** 2, axes = [-1]) + 0.25)))"


@pytest.mark.parametrize(
    ("body", "opset", "fused"),
    [
        (NORM, 17, "LayerNormalization"),
        (NORM, 18, "LayerNormalization"),
        (RMS, 23, "RMSNormalization"),
        ("y = 0.5 * x * (1 + Tanh(0.7978845608 * (x + 0.044715 * x ** 3)))", 20, "Gelu"),
        ("y = Sigmoid(x) * x", 24, "Swish"),
        ("y = Clip(x + 3, 0, 6) * x / 6", 14, "HardSwish"),
    ],
)
def test_fuse_goes_by_the_models_opset(body, opset, fused):
    model = graph(body, opset)
    assert real(rewritten(model, "fuse").graph) == [fused]
    assert (operators(onnxc.transform(model, optimize=2).graph) == [fused]) == (fused != "Swish")
    if opset != 18:
        nearest_miss(older := graph(body, opset - 1), "fuse")
        assert fused not in operators(onnxc.transform(older, optimize=2).graph)


def test_fuse_leaves_the_norm_of_another_axis():
    assert "not" in nearest_miss(graph(NORM.replace("[1]", "[0]")), "fuse")


def test_gemm_is_made_only_where_the_product_goes():
    signature = "(float[N,3] x, float[4,3] w, float[4] b) => (y)"
    model = graph("y = b + x @ Transpose(w)", 13, signature)
    new = onnxc.transform(model, optimize=2)
    assert operators(new.graph) == ["Gemm"]
    x, w, b = floats(2, 3), floats(4, 3), floats(4)
    np.testing.assert_allclose(in_onnxruntime(new, x=x, w=w, b=b)[0], x @ w.T + b, atol=1e-6)
    shared = graph("p = x @ Transpose(w)\ny = (p + b) * p", 13, signature)
    assert "Gemm" not in operators(onnxc.transform(shared, optimize=2).graph)
