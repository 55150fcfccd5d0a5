"""Each highlighter on one sample, in the real programs. `.ci/run` installs them."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from pygments.lexers import get_lexer_for_filename

import onnxc
from support import RELU, ROOT, SAMPLE, sources, write

EDITORS = ROOT / "editors"
BLOCKS = """const depth = 4
import "w.npz" <to = float> as w

def Blocks (T[N, 4 * depth] v) => (u) {
  static for i in range(depth) {
    v += w.layers.0.up[i, ..., ::2] ** 2
  }
  for step in range(9) while going {
    if (v[0] < limit) & ~done {
      v %= 2
    } else if Size(v) >= 3 {
      yield u = Clip(v, max = 6)
    } else {
      in = v[a:F(b)] == string {"a"}
    }
  }
  [label] if = F <axis = (depth - 1)> (v)
  u = a_name_that_is_long_enough_to_fill_half_a_line > a_name_that_is_long_enough_to_fill_the_rest
    | v
}
"""
TEXT = SAMPLE.read_text() + BLOCKS + "def Less (v) => (u) { u = small < big }\n"
# The class of the character after each `|`.
EXPECTED = {
    "comment": ["|// One", "|# filled"],
    "string": ['|"key"', '|e"two', 'X, float[1,2] "a| row"'],
    "keyword": ["|import nn", '" |as flatten', "|extern other", "|def Scaled", '|test "runs"'],
    "number": ["|10,", "-|0.25", "|1e-3", "|nan:0x1"],
    "constant": ["|inf,", '"", |false', "= |true"],
    "type": [
        "|float[N, 4]",
        "|seq(float",
        "|bool flag",
        "to = |float16",
        "none: |ints",
        "|int4[3]",
    ],
    "function": ["|Relu(", "|Scaled <by = 2", "nn.|SiLU", "|If (", "|main (", "|Twice:fast"],
    "operator": ["X |@ W", "W |+ [", "_maybe) |=> ", "H |= Relu"],
    "reference": ["x * @|by", "= @|alpha"],
    "": ["Relu(|X @", "X @ |W", "|chosen = If", "<|alpha = 2"],
}
EXPECTED["keyword"] += ["|const depth", "|static for", "static |for", "i |in range", "|while going"]
EXPECTED["keyword"] += ["|if (v", "|else if", "else |if", "|else {", "|yield u"]
EXPECTED["operator"] += [
    "v |+= w",
    "|** 2",
    "] |< limit",
    "|& ~",
    "|~done",
    "|%= 2",
    "|>= 3",
    "|== s",
]
EXPECTED["function"] += ["|Clip(v", "|F <axis"]
EXPECTED[""] += ["|in = v", "|if = F", "|small < big", "|max = 6"]


@pytest.fixture
def sample(tmp_path):
    return write(tmp_path / "sample.onnxtxt", TEXT)


def assert_classes(class_at, names):
    """`class_at` takes a line and a column, from 0; `names` has its words for our classes."""
    for kind, marks in EXPECTED.items():
        for mark in marks:
            before = TEXT[: TEXT.index(mark.replace("|", "")) + mark.index("|")]
            found = class_at(before.count("\n"), len(before.rpartition("\n")[2]))
            assert [
                each
                for each, name in zip(EXPECTED, names.split(), strict=False)
                if re.search(name, found)
            ] == [kind] * bool(kind), (mark, found)


def output_of(*command, **options):
    environment = os.environ | {
        "PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    }
    done = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        text=True,
        timeout=300,
        env=environment,
        stdin=subprocess.DEVNULL,
        **options,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_word_lists_are_current():
    for path, text in runpy.run_path(str(EDITORS / "generate.py"))["generated"]().items():
        assert path.read_text() == text, "run editors/generate.py"


def test_pygments():
    classes = [
        str(token)
        for token, text in get_lexer_for_filename("m.onnxtext").get_tokens(TEXT)
        for _ in text
    ]
    starts = [0, *(found.end() for found in re.finditer("\n", TEXT))]
    assert "Token.Text" not in classes
    assert_classes(
        lambda line, column: classes[starts[line] + column],
        "Comment String Keyword$ Number Constant Type Function Operator Attribute",
    )


def textmate(scope, path):
    lines = json.loads(output_of("node", ROOT / "tests/textmate_scopes.js", scope, path))
    return lambda line, column: next(
        scopes for start, end, scopes in lines[line] if start <= column < end
    )


@pytest.mark.editors
def test_textmate(sample):
    assert_classes(
        textmate("source.onnxtxt", sample),
        "comment string keyword.control numeric constant.language storage function keyword.operator variable",
    )


@pytest.mark.editors
def test_textmate_inside_python(tmp_path):
    program = 'm = onnxc.compile(dedent(\n"""\nfloat # ) """), tensors=f(1))\nother("""\nfloat""")\nparser.parse_model(r\'\'\'\nfloat\'\'\')\nimport os'
    scopes = textmate("source.python", write(tmp_path / "t.py", program))
    assert ["storage.type.onnxtxt" in scopes(line, 0) for line in (2, 4, 6)] == [True, False, True]
    assert scopes(7, 0) == "source.python keyword.control.import.python"


def vim(path, *commands):
    setup = f"set runtimepath^={EDITORS / 'vim'} | filetype plugin indent on | syntax on"
    output_of(
        "vim",
        "-Nu",
        "NONE",
        "-i",
        "NONE",
        "-es",
        "--cmd",
        setup,
        path,
        *(word for each in (*commands, "qa!") for word in ("-c", each)),
    )


@pytest.mark.editors
def test_vim(tmp_path, sample):
    classes = "map(range(1, line('$')), {_, l -> map(range(1, col([l, '$'])), {_, c -> synIDattr(synID(l, c, 1), 'name')})})"
    vim(sample, f"call writefile([json_encode({classes})], '{tmp_path}/classes')")
    lines = json.loads((tmp_path / "classes").read_text())
    assert_classes(
        lambda line, column: lines[line][column],
        "Comment String Keyword Number Constant Type Function Operator Reference",
    )
    examples = [(ROOT / f"examples/{name}.onnxtxt").read_text() for name in ("if", "cnn", "scan")]
    for formatted in (*examples, BLOCKS):
        vim(
            write(tmp_path / "flat.onnxtext", re.sub("(?m)^ +", "", formatted)),
            "normal gg=G",
            "write",
        )
        assert (tmp_path / "flat.onnxtext").read_text() == formatted


@pytest.mark.editors
def test_tree_sitter(sample):
    folder = EDITORS / "tree-sitter"
    output_of("tree-sitter", "generate", cwd=folder)
    output_of(
        "tree-sitter",
        "parse",
        "--quiet",
        sample,
        *sources(),
        *ROOT.parent.glob("shared/corpus/systems/*.onnxtxt"),
        cwd=folder,
    )
    listing = output_of("tree-sitter", "query", "queries/highlights.scm", sample, cwd=folder)
    captures = [
        (name, *map(int, numbers))
        for name, *numbers in re.findall(
            r"capture: (?:\d+ - )?([\w.]+), start: \((\d+), (\d+)\), end: \((\d+), (\d+)\)", listing
        )
    ]
    assert_classes(
        lambda *at: " ".join(
            name for name, *numbers in captures if tuple(numbers[:2]) <= at < tuple(numbers[2:])
        ),
        "comment string keyword number constant type function operator variable",
    )


@pytest.mark.editors
def test_neovim_shows_a_diagnostic_and_formats(tmp_path):
    text = RELU.replace("Relu", "Rleu")
    script = """vim.wait(30000, function() return #vim.diagnostic.get(0) > 0 end)
        vim.fn.writefile({ vim.diagnostic.get(0)[1].code }, "seen")
        vim.lsp.buf.format({ timeout_ms = 30000 })
        vim.cmd("write")"""
    write(tmp_path / "m.onnxtxt", text), write(tmp_path / "drive.lua", script)
    output_of(
        "nvim",
        "--headless",
        "-i",
        "NONE",
        "-u",
        EDITORS / "neovim/onnxc.lua",
        "m.onnxtxt",
        "-c",
        "luafile drive.lua",
        "-c",
        "qa!",
        cwd=tmp_path,
    )
    assert Path(tmp_path / "seen").read_text() == "unknown_operator\n"
    assert (tmp_path / "m.onnxtxt").read_text() == onnxc.format_source(text)
