"""`onnxc check --fix`"""

import random

import pytest

import onnxc
from support import write

HEAD = "g (float[2, 2] X) => (Y) {"


@pytest.mark.parametrize(
    ("wrong", "mended"),
    [
        ("Y = relu(X);", "Y = Relu(X)"),
        ("Y = Unsqueeze <axes = [0]> (X)", "Y = Unsqueeze(X, [0])"),
        ("float32[2, 2] Y = Softmax <axis = [1]> (X)", "float[2, 2] Y = Softmax <axis = 1> (X)"),
        ("Y = X > 0 and X < 1", "Y = X > 0 & X < 1"),
        ("Y = Neg(b) b = Abs(a) a = Relu(X)", "a = Relu(X) b = Abs(a) Y = Neg(b)"),
        (
            "  # top\n  # about Y\n  Y = Neg(a)  # beside Y\n  a = relu(X)  # beside a\n",
            "  # top\n  a = Relu(X)  # beside a\n  # about Y\n  Y = Neg(a)  # beside Y\n",
        ),
        ("\n  Y = Neg(a)  # beside Y\n  a = Abs(X)", "\n  a = Abs(X)\n  Y = Neg(a)  # beside Y\n"),
        (
            "\n  Y = X\n  for _ in range(2) { Y += a }\n  a = Abs(X)\n",
            "\n  Y = X\n  a = Abs(X)\n  for _ in range(2) { Y += a }\n",
        ),
    ],
)
def test_safe_fixes_are_applied(onnxc_cli, wrong, mended):
    gap = "" if "\n" in wrong else " "
    path = write("m.onnxtxt", f"{HEAD}{gap}{wrong} }}")
    assert onnxc_cli("check", "--fix", path) == (0, "", "")
    assert path.read_text() == f"{HEAD}{gap}{mended} }}"


@pytest.mark.parametrize(
    "wrong",
    [
        "Y = Rleu(X)",
        "Y = Neg(x)",
        "Y = Neg(a) a = Abs(Y)",
        "float[3] Y = Neg(X)",
        "int[2, 2] Y = X",
    ],
)
def test_guesses_are_not_applied(onnxc_cli, wrong):
    path = write("m.onnxtxt", f"{HEAD} {wrong} }}")
    assert onnxc_cli("check", "--fix", path).status == 1
    assert path.read_text() == f"{HEAD} {wrong} }}"


def test_shuffled_nodes_in_a_file_saved_on_windows(onnxc_cli):
    lines = [
        "  v0 = Neg(X)",
        *(f"  v{i} = Add(v{i - 1}, v{i // 2})" for i in range(1, 300)),
        "  Y = Neg(v299)",
    ]
    shuffled = random.Random(0).sample(lines, len(lines))
    path = write("m.onnxtxt", "\r\n".join([HEAD, *shuffled, "}"]).encode("utf-8-sig"))
    assert onnxc_cli("check", "--fix", path) == (0, "", "")
    assert path.read_bytes() == "\r\n".join([HEAD, *lines, "}"]).encode("utf-8-sig")


@pytest.mark.parametrize(
    ("statement", "advice"),
    [
        ("Y = X.shape", "Shape(X)"),
        ("Y = X.reshape([4])", "Reshape(X"),
        ("Y = op.Relu(X)", "write Relu"),
        ("Y = SiLU(X)", "nn.SiLU"),
        ("Y = Cast <to = uint8> (X) / 255.0", "Cast <to = float>"),
        ("Y = 0 for _ in range(2) { Y = Y + X }", "0.0"),
    ],
)
def test_habits_get_advice_that_keeps_the_meaning(statement, advice):
    assert advice in onnxc.check(f"{HEAD} {statement} }}")[-1].help
