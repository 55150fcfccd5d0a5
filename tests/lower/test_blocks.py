"""`if`, `for`, `while` and `yield`, held to the same program in Python."""

import random

import numpy as np
import onnx
import pytest

import onnxc
from random_inputs import program
from support import in_onnxruntime, operators

X = np.float32([1, -2, 3])


def run(body, opset=21, in_def=False, outputs="y", n=3):
    if in_def:
        body = f"{outputs} = F(x, n) }} def F (T[N] x, n) => ({outputs}) {{ {body}"
    text = f'<opset_import: ["" : {opset}]> g (float[N] x, int64 n) => ({outputs}) {{ {body} }}'
    model = onnxc.compile(text)
    onnx.checker.check_model(model, full_check=True)
    return [each.tolist() for each in in_onnxruntime(model, x=X, n=np.array(n))]


@pytest.mark.parametrize("in_def", [False, True])
@pytest.mark.parametrize("opset", [11, 13, 21])
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("if n > 5 { y = x } else if n > 2 { y = -x } else { y = x * 2 }", [-1, 2, -3]),
        ("y = x if n == 3 { y += 1 y *= y }", [4, 1, 16]),
        ("if n < 0 { y = x[0] } else { y = 7 }", 7),
        ("if n > 0 { x = x + 1 } y = x * 2", [4, -2, 8]),
        ("y = 0 for i in range(n) { y += i }", 3),
        ("for i in range(n, -2, -2) { yield y = i }", [3, 1, -1]),
        ("for i in range(1, 8, n) { yield y = i }", [1, 4, 7]),
        ("y = x for _ in range(n - 9) { y = -y }", [1, -2, 3]),
        ("y = n while y < 40 { y *= 2 }", 48),
        ("y = n while y > 40 { y *= 2 }", 3),
        ("y = 0 for i in range(N) while x[i] < 9 { y += 1 }", 3),
        ("y = 0 for i in range(N) while x[i] > 0 { y += 1 }", 1),
        ("y = x[:0] for i in range(n) { y = Concat <axis = 0> (y, x[i:]) }", [1, -2, 3, -2, 3, 3]),
        (
            "for i in range(2) { for j in range(n) { yield row = i * j } yield y = row }",
            [[0, 0, 0], [0, 1, 2]],
        ),
        ("a = 0 b = 1 for _ in range(n + 3) { t = a a = b b = t + b } y = a", 8),
        ("static for k in [2, 3] { yield y = x * k }", [[2, -4, 6], [3, -6, 9]]),
        ("y = x static for k in range(3) { static if k != 1 { y += k } }", [3, 0, 5]),
    ],
)
def test_blocks(body, expected, opset, in_def):
    assert run(body, opset, in_def) == [expected]


@pytest.mark.parametrize("seed", range(60))
def test_random_programs(seed):
    text, lines = program(random.Random(seed), 3, [])
    values = {"n": 3, "p": 3, "q": 4, "r": 1}
    exec("\n".join(lines), {}, values)
    body = f"p = n q = n + 1 r = 1 static if true {{ {text} }} _ = x"
    assert run(body, in_def=seed % 3 == 0, outputs="p, q, r") == [values[name] for name in "pqr"]


def test_carried_shapes_are_inferred():
    text = """g (float[N, 4] x, int64 n) => (same, longer, rows) {
      same = x
      longer = x
      for _ in range(n) { same = -same  longer = Concat <axis = 0> (longer, x)  yield rows = x[0] }
    }"""
    model = onnxc.compile(text)
    assert operators(model.graph).count("Loop") == 1
    assert "float[N, 4] same, float[?, 4] longer, float[?, 4] rows" in " ".join(
        onnxc.to_text(model).split()
    )


MISTAKES = [
    "if n > 0 { y = x }",
    "for i in range(n) { y = x }",
    "if x > [0, 1] { y = x } else { y = -x }",
    "if n { y = x } else { y = -x }",
    "if n > 0 { y = x } else { y = n }",
    "y = n for i in range(n) { y = x }",
    "y = x for i in range(x) { y = -y }",
    "for i in range(n) { if i > 0 { yield y = i } }",
    "y = x y = -x",
    "y = x static for i in range(3) { y += [1, 2, 3][i:] + [1, 2, 3] }",
    "y = x static for i in range(1000) { static for j in range(1000) { y = -y } }",
    "y = x[0, 1]",
    "y = x[0.5]",
    "y = x[::0]",
    "y = x & x",
    "y = n ** 0.5",
    "y = Clip(x, maximum = 1)",
    "y = Clip(x, 0, min = 1)",
]


def test_mistakes(onnxc_cli, snapshot):
    reports = [
        onnxc_cli(
            "check",
            "-",
            "--allow",
            "unused",
            stdin=f"g (float[N] x, int64 n) => (y) {{\n  {body}\n}}",
        )
        for body in MISTAKES
    ]
    snapshot("block_mistakes.txt", "\n".join(each.err for each in reports))
    assert [each.err.count("error[") for each in reports] == [1] * len(MISTAKES)


def test_a_loop_refuses_to_read_a_size_that_it_assigns():
    with pytest.raises(onnxc.CompileError, match="a loop cannot carry a size"):
        run("y = n for i in range(2) { N = N + 1 y = N }")
    assert run("y = x for i in range(2) { N = y * 2 y = N }") == [[4, -8, 12]]


@pytest.mark.parametrize("in_def", [False, True])
@pytest.mark.parametrize("loop", ["for", "static for"])
def test_a_yielded_name_goes_on_from_its_first_value(loop, in_def):
    body = f"y = x[0] * 10 {loop} i in range(3) {{ yield y = y + x[i] }}"
    assert run(body, in_def=in_def) == [[11, 9, 12]]
