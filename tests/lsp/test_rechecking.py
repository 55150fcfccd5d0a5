"""The server's check after an edit, held to a fresh check."""

import random

import pytest

from onnxc.driver import compiling
from onnxc.driver.settings import Settings
from onnxc.lower.state.symbol_table import SymbolTable
from onnxc.lower.stmts import statements
from onnxc.lsp import reparsing
from onnxc.lsp.index import Index
from onnxc.lsp.rechecking import Rechecker
from onnxc.source import Source, Span
from onnxc.syntax.parser import parse
from random_inputs import mutated_text

HEAD = """<opset_import: ["" : 21]>
import nn
const k = 2
const axis = 1
main (float[N, 4] v0, bool c, int64 i) => (float[N, 4] v7, out) <float[N, 4] v30> {
"""
TAIL = """}
def Twice (x) => (y) { y = x * 2 }
def Scaled <by: int = 2> (x) => (y) { static if @by > 1 { y = x * @by } else { y = x } }
"""
USUAL = [
    "{new} = Relu({a} * 0.5 + {b})",
    "{new} = Relu({a})",
    "{new} = {a} * k - {b}  # twice",
    "{new} = Softmax <axis = axis> (-{a})",
    "{new} = Twice({a} + 1)",
    "{new} = nn.SiLU({a} / 3)",
    "{new} = Clip({a},\n    max = 6)",
    "{new} = Where({a} > {b}, {a}, 0)",
    "{new} = {a}[None, :, ::-1][0]",
    "{new} = Reshape({a}, [N, 4])",
    "{new} = Scaled({a})",
    "{new}, _{new} = Dropout({a} + 1)",
    '"{new}" = {a} ** 2',
    "[node{new}] {new} = {a} + 1",
    "float[N, 4] {new} = {a} + 1",
    "_ = NonZero({a} + 1)\n  {new} = -{a}",
    "_{new} = NonZero(-{a})\n  {new} = {a} + ReduceSum(Cast <to = float> (_{new}))",
    "_{new} = {a}[i]\n  {new} = {a} + _{new}",
    "if c {{ {new} = {a} + 1 }} else {{ {new} = {b} }}",
    "{new} = {a} + 0\n  for _t in range(3) {{ {new} += {b} }}",
]
UNUSUAL = [
    "{new} = {a} + missing",
    "{new} = {a} + missing  # onnxc: allow undefined_name",
    "# onnxc: allow unused",
    "{new} = Cast <to = uint8> ({a} + 1)",
    "{new} = Transpose({a} + 1)",
    "{new} = Rleu({a} + 1)",
    "{new} = custom.Op({a} + 1)",
    "{new} = {a} * 1e-60",
    "{new} = {a}.T + 1",
    "{new} = {a} * 2 // 2",
    "{new} = Relu({a})[label]",
    "{new} = {a} + {a}__1",
    "{a} = {b} + 1",
    "k = {a} + 1",
    "axis = {a} + 1",
    "N = {a} + 1",
    "if c {{",
    "}}",
    '"',
    "{new} = Relu({a}",
    "{new} = {a} +",
    "",
]
ELSEWHERE = [
    (": 21]", ": 11]"),
    ("const k = 2", "const k = 1e-60"),
    ("const k = 2", ""),
    ("const axis = 1", "const axis = 5"),
    ("import nn", ""),
    ("float[N, 4] v0", "int32[N, 4] v0"),
    ("float[N, 4] v0", "float[k, 4] v0"),
    ("y = x * 2 }", "y = x @ x }"),
    ("def Twice", "def Relu"),
    ("main (", "def main ("),
    ("out)", "v1000)"),
]


def statement(forms, number, rng):
    other = rng.randrange(max(number - 9, 0), number)
    return "  " + rng.choice(forms).format(new=f"v{number}", a=f"v{number - 1}", b=f"v{other}")


def program(rng, length=200):
    forms = USUAL[:2] * rng.choice([10, 40]) + USUAL
    lines = [statement(forms, number, rng) for number in range(1, length)]
    return HEAD + "\n".join(lines) + f"\n  out = v{length - 1}\n" + TAIL


def edited(text, rng):
    lines, way = text.split("\n"), rng.randrange(6)
    at = rng.randrange(len(lines))
    if way == 0:
        return text.replace(*rng.choice(ELSEWHERE))
    if way == 1:
        lines[at] = mutated_text(lines[at] + " x", rng).removesuffix(" x")
    elif way == 2:
        lines.insert(rng.randrange(len(lines)), lines.pop(at))
    else:
        name = lines[at].split("=")[0].strip()
        is_replaced = name[1:].isdigit() and int(name[1:]) > 0 and way > 3
        number = int(name[1:]) if is_replaced else rng.randrange(1, 220)
        lines[at : at + is_replaced] = [statement(UNUSUAL + USUAL[:8], number, rng)]
    return "\n".join(lines)


def described(problems):
    def place(placed, source=None):
        return source and source.name, placed.start, placed.end

    return [
        (
            (each.code, each.severity, each.message, each.help, place(each.place, each.source)),
            each.fix and (place(each.fix.place), *each.fix[1:]),
            [(label.message, place(label.place, label.source)) for label in each.labels],
        )
        for each in problems
    ]


def lowered_in_full(source):
    file, table = parse(source, fast_paths=False), SymbolTable(source)
    compiling.lower(file, compiling.options_of(Settings())._replace(symbol_table=table))
    return Index(file, table, [])


def answers(index):
    """What hovers, hints and references rest on."""
    whole = Span(0, len(index.source.text))
    symbols = {
        at: (each.kind, each.name, each.place, index.type_of(each))
        for at, each in index.occurrences().items()
    }
    return symbols, [(name.start, type) for name, type in index.untyped_names(whole)]


def hold_to_a_fresh_check(seed, edits):
    rng, rechecker = random.Random(seed), Rechecker()
    text = first = program(rng)
    for _ in range(edits):
        source = Source(text)
        found = rechecker.check(source, compiling.options_of(Settings()))
        fresh = compiling.lower(source, compiling.options_of(Settings())).problems
        assert described(found.problems) == described(fresh), text
        if not any(each.is_error for each in fresh):
            assert answers(found) == answers(lowered_in_full(source)), text
        text = first if text != first and rng.random() < 0.4 else edited(text, rng)


@pytest.fixture(autouse=True)
def short_runs(monkeypatch):
    monkeypatch.setattr(reparsing, "RUN_LENGTH", 8)


@pytest.mark.parametrize("seed", range(2))
def test_a_check_after_an_edit_is_a_fresh_check(seed):
    hold_to_a_fresh_check(seed, 20)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2, 8))
def test_a_check_after_many_edits_is_a_fresh_check(seed):
    hold_to_a_fresh_check(seed, 80)


def test_an_edit_lowers_and_parses_only_what_it_touches(monkeypatch):
    lines = "".join(f"  v{at + 1} = Relu(v{at} * {at}.5)\n" for at in range(1000))
    text, rechecker = f"main (float[2] v0) => (v1000) {{\n{lines}}}", Rechecker()
    assert not rechecker.check(Source(text), compiling.options_of(Settings())).problems

    lowered, parsed = [], []
    lower, row_of = statements._lower, reparsing.row_of
    monkeypatch.setattr(statements, "_lower", lambda *given: lowered.append(1) or lower(*given))
    monkeypatch.setattr(reparsing, "row_of", lambda *given: parsed.append(1) or row_of(*given))
    source = Source(text.replace("* 500.5", "* 1e-60"))
    (problem,) = rechecker.check(source, compiling.options_of(Settings())).problems
    assert (problem.code, source.excerpt(problem.place)) == ("underflow", "1e-60")
    # The first statement adds an import, and the last is in no run.
    assert len(lowered) == 3 and len(parsed) < 200
