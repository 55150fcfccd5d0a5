"""`check --upgrade`. The files in data/format1 are as release 0.1.0 printed them."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import onnxc
from support import ROOT, sources, write

HEADING = "g (float[4] x, int64 n) => (y) {\n"


@pytest.mark.filterwarnings("ignore::onnxc.CompileWarning")
@pytest.mark.parametrize("form", ["lossless", "plain", "readable"])
def test_what_format_1_printed_gives_the_same_results(onnxc_cli, form):
    shutil.copytree(ROOT / "tests/data/format1", "old")
    path = Path(f"old/{form}.onnxtxt")
    before = path.read_text()
    assert onnxc_cli("check", "--upgrade", path).status == 0
    assert (path.read_text() == before) == (form == "lossless")
    found = onnxc.run(path, {"x": np.full((3, 8), 3, "f"), "counts": [-6, 0, 20], "total": 2})
    assert (found["y"].shape, set(found["y"].flat)) == ((3, 20, 2), {2})
    assert (found["shares"].tolist(), found["pairs"]) == ([-3, -2, 2], 1)
    assert found["half"].tolist() == np.float16([1e-5, 2e-5]).tolist()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("y = (n + 1) / 2 / n", "y = Div(Div((n + 1), 2), n)"),
        ("y = n\nif true { y /= 2 }", "y = n\nif true { y = Div(y, 2) }"),
        ("y = n  # a\n  / 2", "y = Div(n  # a\n, 2)"),
        ("y = x[7 / 2] * (7 / 2)", "y = x[7 // 2] * (7 / 2)"),
        ("y = 7 / 2 * n / 3", "y = Div(7 // 2 * n, 3)"),
        ("y = n ** -1", "y = Pow(n, -1)"),
        ("y = x[7 / 2 / 2]", "y = x[7 // 2 // 2]"),
        ("t = 7 / 2\ny = n * t", "t = 7 // 2\ny = n * t"),
        ("y = x[-3 / 2]", "y = x[(-3 // 2 + (-3 % 2 != 0) * (-3 * 2 < 0))]"),
        (
            "y = x[h]\n} const h = 7 / 2 def F () => () {",
            "y = x[h]\n} const h = 7 // 2 def F () => () {",
        ),
        (
            "y = x[h] * h\n} const h = 7 / 2 def F () => () {",
            "y = x[(7 // 2)] * h\n} const h = 7 / 2 def F () => () {",
        ),
        ('y = Relu(x)  // it is "clamped', 'y = Relu(x)  # it is "clamped'),
        ("t = -x  // negate\ny = n // 2", "t = -x  # negate\ny = n // 2"),
        ("t = -x  // negate it }\ny = n // 2", "t = -x  # negate it }\ny = n // 2"),
        (r'y = string {"\d\\"}', r'y = string {"d\\"}'),
        ("t = Neg(x) [last]\ny = Neg(t)", "t = Neg(x)\n[last]\ny = Neg(t)"),
        ("t = Neg(x)[last] y = Neg(t)", "t = Neg(x) [last] y = Neg(t)"),
        (
            "y = Constant <value = float16[2] {15360, 1}> ()",
            "y = Constant <value = float16[2] {1.0, 6e-08}> ()",
        ),
        ("y = float16[2] {15360, 65535}", "y = float16[2] {1.0, -nan:0x3ff}"),
        ("y = Tile(x, n)", "y = Tile(x, n)  # onnxc: allow needs_vector"),
    ],
)
def test_a_place_keeps_its_meaning(onnxc_cli, before, after):
    path = write("m.onnxtxt", f"{HEADING}{before}\n}}\n")
    assert onnxc_cli("check", path).status == 1
    assert onnxc_cli("check", "--upgrade", path).status == 0
    assert path.read_text() == f"{HEADING}{after}\n}}\n"


def test_other_mistakes_are_left_alone(onnxc_cli):
    text = f"{HEADING}a = n // Shape(x)[0]\ny = Rleu(x) * (7 / 2)\n}}"
    assert onnxc_cli("check", "--upgrade", write("m.onnxtxt", text)).status == 1
    assert Path("m.onnxtxt").read_text() == text


def test_a_text_that_compiles_is_not_changed(onnxc_cli):
    shutil.copytree(ROOT / "examples", "examples")
    paths = [each.relative_to(ROOT) for each in sources() if ROOT / "examples" in each.parents]
    assert onnxc_cli("check", "--upgrade", *paths).status == 0
    assert all(each.read_bytes() == (ROOT / each).read_bytes() for each in paths)


def test_a_library_changes_for_a_call_in_another_file(onnxc_cli):
    library = write("lib.onnxtxt", "def Half (a) => (b) {\r\n  b = a / 2  // of any type\r\n}\r\n")
    write("m.onnxtxt", 'import "lib.onnxtxt" g (int64 n) => (y) { y = lib.Half(n) }')
    assert onnxc_cli("check", "--upgrade", ".").status == 0
    assert (
        library.read_bytes() == b"def Half (a) => (b) {\r\n  b = Div(a, 2)  # of any type\r\n}\r\n"
    )
    assert onnxc.run("m.onnxtxt", {"n": -7})["y"] == -3


def test_a_fixture_in_a_python_file(onnxc_cli):
    program = 'import onnxc\nonnxc.compile("g (int64 n) => (y) { y = %s }")  # 7 / 2\n'
    assert onnxc_cli("check", "--upgrade", write("t.py", program % "n / 2")).status == 0
    assert Path("t.py").read_text() == program % "Div(n, 2)"


@pytest.mark.parametrize("factor", ["5 / 2", "@k / 2"])
def test_a_def_that_meant_two_things_is_left_to_its_author(onnxc_cli, factor):
    text = f"{HEADING}y = H(x) + Cast <to = float> (H(n)) }} def H <k = 5> (a) => (b) {{ b = a * ({factor}) }}"
    assert onnxc_cli("check", "--upgrade", write("m.onnxtxt", text)).status == 1
    assert Path("m.onnxtxt").read_text() == text
