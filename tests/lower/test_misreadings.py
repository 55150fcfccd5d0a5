"""Text that would compile to something else than it seems to say."""

from pathlib import Path

import numpy as np
import onnx
import pytest

import onnxc
from support import errors, write


def findings(text):
    quiet = ("unused", "unknown_rank")
    return [(each.severity, each.code) for each in onnxc.check(text) if each.code not in quiet]


def test_a_dropped_backslash_is_an_error_in_a_library_too(onnxc_cli):
    call = r'y = RegexFullMatch <pattern = "\d\\."> (x)'
    (error,) = errors(f"g (string x) => (y) {{ {call} }}")
    assert (error.code, error.fix["replacement"]) == ("plain_escape", r'"\\d\\."')
    assert onnxc.parse_node(call) == onnx.parser.parse_node(call)
    main = 'import "lib.onnxtxt" g (string x) => (y) { y = lib.F(x) }'
    write("lib.onnxtxt", f"def F (x) => (y) {{ {call} }}")
    assert findings(main) == [("error", "plain_escape")]
    write("lib.onnxtxt", f"def F (x) => (y) {{ {call} }}  # onnxc: allow plain_escape")
    assert findings(main) == []


@pytest.mark.parametrize(
    "body", ["a = x [k]\n b = k", "a = Relu(x) [k]  # row\n b = Neg(k)", "a = Relu(x)[kk] b = k"]
)
def test_an_index_is_not_taken_for_a_label(body):
    text = f"g (float[3] x, int64 k) => (a, b) {{ {body} }}"
    assert findings(text) == [("error", "index_or_label")]
    assert onnxc.parse_model(text).graph.node[1].name in ("k", "kk")


@pytest.mark.parametrize(
    "body", ["a = x\n [k]\n b = k", "a = Relu(x) [k] b = k", "a = x b = k > [k]\n"]
)
def test_labels_and_lists_in_their_places(body):
    assert findings(f"g (float[3] x, int64 k) => (a, b) {{ {body} }}") == []


@pytest.mark.parametrize("end", [2**31 - 1, 2**63 - 1, 3, 0, -9])
def test_a_backward_slice_with_a_computed_end(end):
    found = onnxc.run(
        "g (float[4] x, int64 k) => (y) { y = x[2:k:-1] }", {"x": [1, 2, 3, 4], "k": end}
    )
    assert found["y"].tolist() == [1, 2, 3, 4][2:end:-1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(y) { y = Reshape(x, [4]) }", "warning size_one"),
        ("(y) { y = Squeeze(x, [0]) }", "warning size_one"),
        ("(y) { y = Reshape(x, [-1]) + [1, 2, 3, 4] }", "warning size_one"),
        ("(y) { y = Concat <axis = 1> (x, [[1]]) }", "warning size_one"),
        ("(y) { y = F(x) } def F (a) => (b) { b = Reshape(a, [2, 2]) }", "warning size_one"),
        ("(y) { if v > 0 { y = x } else { y = -x } }", "warning size_one"),
        ("(y) { if N == 1 { y = Reshape(x, [4]) } else { y = x[0] } }", None),
        ("(y) { y = v + [1, 2, 3] }", None),
        ("(float[N, ?] y) { y = Reshape(x, [1, -1]) }", "warning narrow_declaration"),
        ("(float[N] y) { y = Reshape(x, [-1]) }", "warning narrow_declaration"),
        ("(float[N, 4] y) { y = x[:512] }", None),
        ("(float[M, 4] y) { y = x }", None),
        ("(y) { y = Concat([v, v], axis = 0) }", "warning size_one"),
        ("(y) { y = [x[0], 1] }", "error shape_mismatch"),
        ("(y) { y = [Shape(v), N] }", None),
        ("(y) { y, _ = TopK(v, M) }", "error needs_vector"),
        ("(y) { y = Tile(v, M) }", "error needs_vector"),
        ("(y) { y = ConstantOfShape <value = float {1}> ([N]) }", "error needs_vector"),
        ("(y) { y = F(x) } F (a) => (b) { b = a }", "warning default_domain"),
        (
            '(y) { y = Relu(x) } <doc_string: ""> Relu (a) => (b) { b = a }',
            "warning default_domain",
        ),
    ],
)
def test_what_runs_for_few_inputs_or_none(text, expected):
    for _ in range(2):  # the second time, results are remembered
        found = findings(f"g (float[N, 4] x, float[M] v) => {text}")
        assert {" ".join(each) for each in found} == {expected} - {None}


def test_an_initializer_at_ir_version_3_must_be_an_input():
    text = '<ir_version: 3, opset_import: ["" : 8]> g (%s) => (y) <float w = {2}> { y = Neg(w) }'
    assert (findings(text % ""), findings(text % "float w")) == ([("warning", "bad_version")], [])


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_carriage_return_in_a_string_survives(onnxc_cli, newline):
    text = 'g () => (y) {  # "\n y = string[3] {"a\rb", "c\r\nd", "e\nf"}\n}\n'
    path = write("m.onnxtxt", text.replace("\n", newline))
    for _ in range(2):
        assert onnxc.run(path)["y"].tolist() == ["a\rb", "c\r\nd", "e\nf"]
        assert onnxc_cli("fmt", path).status == 0
    assert path.read_bytes().endswith(f"}}{newline}".encode())


def test_the_drop_in_keeps_a_value_info_with_no_type():
    text = "g (float x) => (float y) <a, float b> { a = Neg(x) b = Abs(a) y = Abs(b) }"
    assert onnxc.parse_graph(text) == onnx.parser.parse_graph(text)


def test_plain_keeps_any_utf8_and_refuses_to_change_a_string(onnxc_cli):
    source = write("m.onnxtxt", r'g () => (y) { y = string {e"1\u{a0}km\r\x1b"} }')
    printed = onnx.parser.parse_model(onnxc_cli(source, "--plain").out)
    assert onnxc.run(printed)["y"] == np.array("1\xa0km\r\x1b")
    outcome = onnxc_cli(write("n.onnxtxt", r'g () => (y) { y = string {e"\xff"} }'), "--plain")
    assert (outcome.status, outcome.out) == (1, "") and "change the results" in outcome.err


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("t = x;y = t", "t = x y = t"),
        ("t = x;[n] y = t", "t = x [n] y = t"),
        ("y = Squeeze <\n  axes = [0]  # the batch\n> (x)", "y = Squeeze(x, [0])  # the batch\n"),
    ],
)
def test_a_fix_joins_no_tokens_and_drops_no_comment(onnxc_cli, before, after):
    text = "g (float[1] x) => (y) {{ {} }}"
    assert onnxc_cli("check", "--fix", write("m.onnxtxt", text.format(before))).status == 0
    assert Path("m.onnxtxt").read_text() == text.format(after)
