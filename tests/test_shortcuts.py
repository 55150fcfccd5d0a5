"""Each shortcut is taken on common input, and gives what the general path gives."""

import random
import struct
from decimal import Decimal

import numpy as np
import onnx
import pytest

import fuzz
import onnxc
from onnxc.lift import graphs
from onnxc.lift.context import Lifting
from onnxc.source import Source
from onnxc.syntax import ast, bulk_rows
from onnxc.syntax.parser import parse
from onnxc.tensors import bulk_floats, floats, spelling
from onnxc.tensors.elements import BY_NAME
from support import ROOT, node_cases, sources

EXPORTED = onnx.printer.to_text(
    onnx.load(f"{onnx.__path__[0]}/backend/test/data/light/light_squeezenet.onnx")
)


def test_exported_nodes_are_plain():
    for shortcuts, kind in ((True, ast.PlainNodes), (False, ast.Assign)):
        _, graph = parse(Source(EXPORTED), shortcuts=shortcuts).items
        assert {type(each) for each in graph.body.items} == {kind}
    fuzz.shortcuts_agree(EXPORTED)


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
    fuzz.shortcuts_agree(text)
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
        fuzz.shortcuts_agree(text)
        if model := fuzz.attempt(onnxc.parse_model, text):
            fuzz.model_holds(model)


@pytest.mark.parametrize("path", sources(), ids=lambda each: str(each.relative_to(ROOT)))
def test_our_own_sources(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    fuzz.shortcuts_agree(path.read_text())


def test_lifting():
    for model in [onnxc.parse_model(EXPORTED), *(case.model for case in node_cases()[::41])]:
        fuzz.model_holds(model)
    lifted = graphs.graph(Lifting(), onnxc.parse_model(EXPORTED).graph.SerializeToString(), 1)
    assert isinstance(lifted.inputs.items[0], ast.PlainDeclarations)
    assert isinstance(lifted.body.items[0], ast.PlainNodes)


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
    monkeypatch.setattr(bulk_rows, "WORTH_NUMPY", 0)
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
    assert bulk_floats.read(floats.FLOAT32, ",".join(numbers)) == struct.pack(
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
