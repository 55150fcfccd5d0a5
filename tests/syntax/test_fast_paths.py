"""Each shortcut is taken on common input, and gives what the general path gives."""

import random
import struct
from decimal import Decimal
from itertools import pairwise

import numpy as np
import onnx
import pytest

import fuzz
import onnxc
from onnxc.driver import formatting
from onnxc.lift import graphs
from onnxc.lift.context import Lifting
from onnxc.source import Source
from onnxc.syntax import ast
from onnxc.syntax.parser import parse, parse_head, parse_row
from onnxc.syntax.parsing import fast_numbers, fast_phrases
from onnxc.syntax.parsing.fast_nodes import row_bounds, scan
from onnxc.syntax.printing import fast_rows, layout
from onnxc.tensors import fast_floats, floats, spelling
from onnxc.tensors.elements import BY_NAME
from onnxc.wire.decode import DecodeError, decode
from support import ROOT, node_cases, sources

EXPORTED = onnx.printer.to_text(
    onnx.load(f"{onnx.__path__[0]}/backend/test/data/light/light_squeezenet.onnx")
)


def test_exported_nodes_are_plain():
    for fast_paths, kind in ((True, ast.NodeRun), (False, ast.Assign)):
        _, graph = parse(Source(EXPORTED), fast_paths=fast_paths).items
        assert {type(each) for each in graph.body.items} == {kind}
    fuzz.fast_paths_agree(EXPORTED)


@pytest.mark.parametrize(
    "body",
    [
        "a = Relu(X)\n + X",
        "a = Relu(X) # comment\n <alpha = 1>",
        'a = Relu(X) @{doc_string: "d"}',
        "a = Relu(X) a = Neg(X)",
        "[n] a = Relu(X) [n] b = Neg(a)",
        "a = Add(X, later) later = Neg(X)",
        'a, "" = Dropout(X, "", "")',
        "a, b = Split <num_outputs = 2> (X) c = MatMul(a, W)",
        '"a b" = Relu(X) "é" = Neg("a b") "c,d" = Abs("é")',
        "a = Add(X, inf) b = Not(true)",
        'a = Pad <mode = "a>b"> (X, k)',
        f"{'long' * 50} = Relu(X)",
        "Y = Concat <axis = 0> (X, X)",
        r'[e"\0"] e"\0" = Relu(X) a = Neg(e"\0") e"\0" = If() = Relu(e"\0")',
        '[""] "" = Relu("") "1", x_1 = c.Op()',
    ],
)
def test_nodes_at_the_edge_of_plain(body):
    heading = "g (float[2] X, float[3,3] W) => (float[2] Y) <int64[2] k = {1, 1}>"
    text = f"{heading} {{\nfirst = Relu(X)\n{body}\nlast = Relu(X)\n}}"
    fuzz.fast_paths_agree(text)
    if model := fuzz.attempt(onnxc.parse_model, text):
        fuzz.model_holds(model)


@pytest.mark.parametrize(
    "last",
    [
        "float[2] v3",
        'float[2] ""',
        "flaot[2] z",
        "float[] z",
        "float z",
        "float[2] z = {1, 2}",
        "float[3] z = {1, 2}",
        'int4[?, "a+b"] "é z"',
        f"float[2] {'long' * 50}",
        "float[99999999999999999999] z",
        "undefined[2] z",
        "seq(float) z",
        'float["a,b", "c, d"] z',
        'int4[unk, ""] z',
        "float[3] Y",
        "z",
    ],
)
@pytest.mark.parametrize(
    "form",
    [
        "g ({}) => (float[2] Y) {{ Y = Relu(v1) }}",
        "g (float[2] X) => (Y) <{}> {{ v1 = Relu(X) v3 = Neg(v1) Y = Abs(v3) }}",
        "g (float[2] X) => ({}) {{ v1 = Relu(X) }}",
        "g (float[2] v3) => (Y) {{ Y = c.Op <body = b ({}) => (r) {{ r = Relu(v3) }}> () }}",
        "def F ({}) => (y) {{ y = Relu(v1) }}",
    ],
)
def test_declarations_at_the_edge_of_plain(form, last):
    many = ", ".join(f"float[{2 if n < 4 else n}] v{n}" for n in range(40))
    for declarations in (last, f"{many}, {last}", f"{last}, {many},", f"{many}, # note\n{last}"):
        text = form.format(declarations)
        fuzz.fast_paths_agree(text)
        if model := fuzz.attempt(onnxc.parse_model, text):
            fuzz.model_holds(model)


BRANCH = "b () => (float[2] r) { r = Neg(X) }"


def spelt_out(node, text):
    """A tree with the shortcuts' tokens parsed in full, and with all its places."""
    if isinstance(node, ast.NodeRun):
        return [parse_row(text, *bounds) for bounds in pairwise(row_bounds(node, text))]
    if isinstance(node, ast.DeclarationRun):
        return node.expand()
    if isinstance(node, ast.Numbers):
        kind = ast.Elements if text[node.start] == "{" else ast.ListValue
        return kind(node.start, node.end, list(fast_numbers.items(node)))
    if isinstance(node, list):
        parts = [spelt_out(each, text) for each in node]
        return [each for part in parts for each in (part if isinstance(part, list) else [part])]
    if hasattr(node, "_make"):
        return node._make(spelt_out(each, text) for each in node)
    return node


@pytest.mark.parametrize(
    "value",
    [
        *("1", "-1.5e-3", "1.", "- 1", "1e", "nan:0x1", "inf", "@k", "(1 + 2)", "1 2"),
        *('"s"', '"a>b"', r'"\""', r'e"\n"', '"s" ()', "[1, -2]", "[]", '["s"]', "[1] x"),
        *("float {1}", "int64[2,1] {1, 2}", "float[1] w {1}", 'float {1} @{doc_string: "d"}'),
        *("float {1, ...}", "seq (float)", "seq () => (float r) { r = Neg(X) }"),
        BRANCH,
        BRANCH.replace("b ()", '"b 1"(int64 i, bool[] c,)'),
        BRANCH.replace("b ()", "if (float a, float b, float c, float d, float[N,?] e)"),
        BRANCH.replace("b ()", "b"),
        BRANCH.replace("()", "(,)"),
        BRANCH.replace("()", "(i, float j)"),
        BRANCH.replace("r)", "r>"),
        BRANCH.replace("r)", "r # note\n)"),
        BRANCH.replace("{", "<float[2] k = {1, 2}, float[2] t>\n{\n[n] t = Abs(k)\n"),
        BRANCH.replace("{", "<> {"),
        BRANCH.replace("{", "<float k) {"),
        BRANCH.replace("{", '@{doc_string: "d"} {'),
        BRANCH.replace("}", "s = r + 1 }"),
        BRANCH.replace("}", "\n\n s = Abs(r) # note\n}"),
        BRANCH.replace("}", f"s = If(X) <then_branch = {BRANCH}, else_branch = {BRANCH}> }}"),
        BRANCH.replace("r = Neg(X)", ""),
        f"{BRANCH} x",
    ],
)
def test_attributes_at_the_edge_of_plain(value):
    for statement in (
        f"Y = Op (X) <a = {value}>",
        f'Y, "y 2" = Op(X, "",\n X) <a: graph = {value} , b={value},>',
        f"Y = Op <a = {value}, b: int = 1> (X)",
    ):
        phrases_agree(statement)


@pytest.mark.parametrize(
    "statement",
    [
        *("Y = Op(X) < X", "Y = Op() <>", "Y = Op(X,) <a = 1>", "Y = c.Op(X) <a = 1>", "Y == X"),
        *("Y = Op(X + 1)[0]", "Y, = X", "Y, Z = X", "Y => X", "Y = if (X)", "Y = not (X)"),
        *("if = X + 1", "const, Y = X + 1", "Y = X float Z = -X", "if X { Y = -X } else { Y = X }"),
    ],
)
def test_openings_at_the_edge_of_plain(statement):
    phrases_agree(statement)


def phrases_agree(statement):
    text = f"g (float[2] X) => (Y) {{\n first = X + X\n {statement}\n last = X * X\n}}"
    fuzz.fast_paths_agree(text)
    quick, slow = (parse(Source(text), fast_paths=each) for each in (True, False))
    if not slow.problems:
        assert repr(spelt_out(quick.items, text)) == repr(slow.items)
    if model := fuzz.attempt(onnxc.parse_model, text):
        fuzz.model_holds(model)


def test_a_plain_subgraph_is_one_step():
    text = f"then_branch = {BRANCH}>"
    found = fast_phrases.attribute(text, 0, lambda start: scan(text, start, {}, parse_head))
    assert isinstance(found.value, ast.Graph)
    assert found.end == len(text) - 1


def test_a_long_text_is_read_back_unless_only_its_spacing_changed(monkeypatch):
    text = "g (X) => (Y) {" + " Y = Relu (X)" * 6000 + "}"
    formatted = onnxc.format_source(text)
    assert formatted == "g (X) => (Y) {\n" + "  Y = Relu(X)\n" * 6000 + "}\n"
    for damaged in (formatted.replace(")", "", 1), formatted[:-2], formatted + "}"):
        monkeypatch.setattr(formatting, "print_file", lambda _, damaged=damaged: damaged)
        with pytest.raises(onnxc.CompileError, match="would not read back"):
            onnxc.format_source(text)


@pytest.mark.parametrize("path", sources(), ids=lambda each: str(each.relative_to(ROOT)))
def test_our_own_sources(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    fuzz.fast_paths_agree(path.read_text())


def test_lifting():
    for model in [onnxc.parse_model(EXPORTED), *(case.model for case in node_cases()[::41])]:
        fuzz.model_holds(model)
    lifted = graphs.graph(Lifting(), onnxc.parse_model(EXPORTED).graph.SerializeToString(), 1)
    assert isinstance(lifted.inputs.items[0], ast.DeclarationRun)
    assert isinstance(lifted.body.items[0], ast.NodeRun)


def test_splitting_a_field_that_repeats():
    rng = random.Random(0)
    sizes = [0, 1, 127, 128, 200, 16_381, 16_384, 70_000]
    strings = [rng.randbytes(size) for size in rng.choices(sizes, [30] * 5 + [1] * 3, k=2000)]
    data = onnx.TensorProto(string_data=strings, name="last").SerializeToString()
    for buffer in (data, memoryview(data)):
        assert decode("Tensor", buffer) == {"string_data": strings, "name": "last"}
    short = onnx.TensorProto(string_data=[b"word"] * 20_000).SerializeToString()
    with pytest.raises(DecodeError):
        decode("Tensor", short[:-1])


def test_long_lists_set_aside(monkeypatch):
    numbers = ", ".join(["1"] * 40)
    weights = ", ".join(f"float[40] w{n} = {{{numbers}}}" for n in range(100))
    nodes = f" y = Constant <value_ints = [{numbers}]> ()" * 100
    text = f"g (c) => (y) <{weights}> {{ if c {{{nodes} }} }}"
    monkeypatch.setattr(fast_rows, "WORTH_NUMPY", 0)
    set_aside = onnxc.format_source(text)
    monkeypatch.setattr(layout, "_MANY_LINES", 1000)
    assert onnxc.format_source(text) == set_aside


@pytest.mark.parametrize("count", [1025, 40_000, 100_001])
def test_rows_in_bulk(count, monkeypatch):
    rng = random.Random(count)
    numbers = [
        rng.choice(["1.", "-0", "inf"]) if n == 30_000 else f"{rng.random():.5}"
        for n in range(count)
    ]
    separated = "".join(each + rng.choice([",", ", ", " ,\n"]) for each in numbers[:-1])
    text = f"g () => (w) <float[{count}] w = {{{separated}{numbers[-1]}}}> {{}}"
    expected = onnxc.format_source(text), onnxc.to_text(onnxc.compile(text))
    monkeypatch.setattr(fast_rows, "WORTH_NUMPY", 0)
    assert (onnxc.format_source(text), onnxc.to_text(onnxc.compile(text))) == expected
    with pytest.raises(onnxc.CompileError, match="expected"):
        onnxc.format_source(text.replace(f"{numbers[-1]}}}", f"1 {numbers[-1]}}}"))


@pytest.mark.parametrize("count", [10, 20_000])
def test_reading_floats_in_bulk(count):
    codes = np.random.default_rng(count).integers(0, 0x7F000000, count, np.uint32)
    low, high = (each.view(np.float32).astype(float) for each in (codes, codes + 1))
    ties = [f"{each:.17e}" for each in (low + high) / 2]
    numbers = ["-0", "7.038531e-26", *ties, *map(repr, low.tolist())]
    expected = [floats.code_of(floats.FLOAT32, each) for each in numbers]
    assert fast_floats.read(floats.FLOAT32, ",".join(numbers)) == struct.pack(
        f"<{len(expected)}I", *expected
    )


@pytest.mark.parametrize("name", ["float", "double", "int8", "uint64"])
def test_spelling_in_bulk(name):
    element, count = BY_NAME[name], 5000
    raw, size = random.Random(0).randbytes(element.byte_count(count)), element.bits // 8
    singly = [spelling.spelled(element, raw[n * size :][:size], 1) for n in range(count)]
    at_once = spelling.spelled(element, raw, count).split(",")
    # The digits agree, though the two may switch to exponents at other sizes.
    assert all(a == b or Decimal(a) == Decimal(b) for a, b in zip(at_once, singly, strict=True))


def test_what_one_compilation_learnt_does_not_mislead_the_next():
    def codes(header, items=""):
        text = f"{header} g (float[2] x) => (y) {{\n  a = Gelu(x)\n  y = Softmax <axis = 0> (a)\n}} {items}"
        return [each.code for each in onnxc.check(text)]

    for _ in range(2):
        assert codes("") == []
        assert codes('<opset_import: ["" : 13]>') == ["needs_opset"]
        assert codes('<opset_import: ["other" : 1]>') == ["missing_opset"]
        assert codes("", "def Gelu (p, q) => (r) { r = p + q }") == ["input_count"]


def test_a_tensor_that_is_divided_in_a_condition():
    fuzz.fast_paths_agree(text := "g (int64 n) => (y) { y = n if n < int64 { 7 } // 2 { y = -n } }")
    assert not parse(Source(text), fast_paths=False).problems


@pytest.mark.parametrize("form", ["x.T @ {}", "Where(x < 0, {}, 0)", "Relu(x * 2 + {})"])
def test_a_copied_statement_reads_its_own_values(form):
    body = "".join(f"  v{at} = {form.format(name)}\n" for at, name in enumerate("pxxqq"))
    inputs = "float[2, 2] x, float[2, 2] p, float[2, 2] q"
    fuzz.forms_hold(f"g ({inputs}) => (y) {{\n{body}  y = Sum(v0, v1, v2, v3, v4)\n}}")
