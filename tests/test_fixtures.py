"""Texts inside Python: their places, the CLI on .py files, the plugin, and the other integrations."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell

import onnxc
from onnxc.testing import assert_outputs, assert_same_model
from support import RELU, write

CALLS = [
    'onnxc.compile("""\n    g (float x) => (y) {\n        y = Rleu(x)\n    }""")',
    'onnxc.compile(r"""g (float x) => (y) { # \\n é\n y = Rleu(x) }""")',
    'onnxc.compile(textwrap.dedent("""\\\n        g (float x) => (y) {\n          y = Rleu(x)\n        }""").strip())',
    'é = 1; onnxc.compile("g (float \\"x\\") => (y) {\\n"  # "one"\n    \'y = Rleu(x) }\')',
    'TEXT = "g (float x) => (y) { y = Rleu(x) }"\ndef build(): return onnxc.compile(text=TEXT)\nbuild()',
    'onnxc.parse_model("""\n  g (Rleu x) => (y) {}""")',
]


def place_of(word, text):
    before = text[: text.index(word)]
    return before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1


@pytest.mark.parametrize("call", CALLS)
def test_a_mistake_is_placed_in_the_python_file(onnxc_cli, call):
    program = f"import textwrap, onnxc\n{call}\n"
    path = write("program.py", program).resolve()
    with pytest.raises(onnxc.CompileError) as raised:
        runpy.run_path(str(path))
    (found,) = raised.value.diagnostics
    assert (found.file, found.line, found.column) == (str(path), *place_of("Rleu", program))
    assert onnxc_cli("check", ".").err.startswith(
        f"./program.py:{found.line}:{found.column}: error"
    )


def test_a_computed_text_keeps_its_own_places():
    (found,) = onnxc.check("\n" + RELU.replace("Relu", "Rleu"))
    assert (found.file, found.line, found.column) == ("<string>", 2, 43)


def test_check_finds_upstreams_calls_and_runs_nothing(onnxc_cli):
    write(
        "tests/test_it.py",
        """import os, pytest, onnx.parser
from onnx import parser as p
os.mkdir("ran")
def test(text):
    p.parse_model(text)
    p.parse_model(f"{text} {{")
    p.parse_node("y = Relu(x)")
    compile("not onnx", "", "exec")
    with pytest.raises(onnx.parser.ParseError):
        onnx.parser.parse_graph("broken (")
    text = "g (float x) => (int64 y) { y = Relu(x) }"
    onnx.parser.parse_model(text)
""",
    )
    report = onnxc_cli("check", "tests").err
    assert (report.count("error["), report.split(": ")[0]) == (1, "tests/test_it.py:11:44")
    assert not Path("ran").exists()


def test_fmt_touches_only_the_fixtures(onnxc_cli):
    before = 'import  onnxc # é\r\ndef f( ):\n    return onnxc.compile("""\r\n        g(float x)=>(y){y=-x # why\r\n        }\r\n    """), """g(float x)=>(y){\n}"""\n'
    write("d/m.py", before)
    assert onnxc_cli("fmt", "d").status == 0
    assert Path("d/m.py").read_bytes() == before.encode()
    assert onnxc_cli("fmt", "d/m.py").status == 0
    after = before.replace(
        "g(float x)=>(y){y=-x # why", "g (float x) => (y) {\r\n          y = -x  # why"
    )
    assert Path("d/m.py").read_bytes() == after.encode()
    assert onnxc_cli("fmt", "--check", "d/m.py").status == 0


def test_the_plugin(pytester):
    pytester.makefile(
        ".onnxtxt",
        model=RELU + 'test "good" (A = [-1]) => (B = [0])\ntest "bad" (A = [1]) => (B = [2])',
        data="broken (",
    )
    pytester.makepyfile(f"""
        import onnxc
        def test_equal():
            assert onnxc.compile({RELU!r}) == onnxc.compile({RELU.replace("Relu", "Tanh")!r})
        def test_mistake():
            onnxc.compile("g () => (y) {{ y = Neg(x) }}")
    """)
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(passed=1, failed=3)
    result.stdout.fnmatch_lines(
        [
            "*model.onnxtxt:3:6: error*",
            "*-  B = Relu(A)",
            "*+  B = Tanh(A)",
            "*test_the_plugin.py:5:*undefined_name*",
        ]
    )
    result.stdout.no_fnmatch_line("*api.py*")


def test_the_plugin_imports_nothing_for_other_projects(pytester):
    pytester.makepyfile("""
        import sys
        def test_lean():
            assert {name for name in sys.modules if name.startswith("onnx")} == {"onnxc", "onnxc.pytest_plugin"}
    """)
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_assertions():
    named, nested = (
        "g (float x) => (y) { h = -x\ny = Relu(h) }",
        "g (float x) => (y) { y = Relu(-x) }",
    )
    assert_same_model(onnxc.compile(named), nested, ignore_names=True)
    with pytest.raises(AssertionError, match=r"\+  h = Neg\(x\)"):
        assert_same_model(onnxc.compile(named), nested)
    assert_outputs(RELU, {"A": [-1, 2]}, {"B": [0, 2.01]}, atol=0.1)
    for expected, words in [
        ({"B": [0, 3]}, r"\[1\] is 2.0, not 3.0"),
        ({"B": np.int64([0, 2])}, "not int64"),
        ({"C": 0}, "no output"),
    ]:
        with pytest.raises(AssertionError, match=words):
            assert_outputs(RELU, {"A": [-1, 2]}, expected)


def test_onnx_load_and_save(onnxc_cli):
    write("short.onnxtxt", "g (float16 x) => (y) { y = x * 0.5 }")
    program = """import onnx, onnxc
onnxc.register_serializer()
model = onnx.load("short.onnxtxt")
onnx.checker.check_model(model)
model.graph.node[0].doc_string = "kept"
onnx.save(model, "saved.onnxtext")
assert onnx.load("saved.onnxtext").graph.node[0].doc_string == 'kept'"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert "float16 {0.5}" in Path("saved.onnxtext").read_text()


def test_the_cell_magic(tmp_path, capsys):
    shell = InteractiveShell(ipython_dir=str(tmp_path))
    shell.run_cell("%load_ext onnxc")
    shell.run_cell(f"%%onnxc relu\n{RELU}")
    assert shell.user_ns["relu"] == onnxc.compile(RELU)
    assert not shell.run_cell("%%onnxc\n" + RELU.replace("Relu", "Rleu")).success
    assert "2:43: error[unknown_operator]" in capsys.readouterr().err
