"""Seeded protos and texts, for the property tests and the fuzzer."""

import re
import struct
from functools import cache

import onnx

from onnxc.syntax.generate import grammar_parser
from onnxc.syntax.parsing.lexer import CONTROL_WORDS, MARKS
from support import ROOT, SAMPLE, sources

STRINGS = [
    "",
    "x",
    "y",
    "float",
    "inf",
    "true",
    "seq",
    "def",
    "e",
    "to",
    "a.b",
    "a b",
    "1",
    "é",
    '"',
    "\\",
    "\n",
    "#",
    "//",
    ",",
    "\0",
    "x" * 130,
    "location",
]
INTEGERS = [0, 1, 1, 2, 3, 7, 8, 9, 10, 22, -1, 99, (1 << 31) - 1]
FLOATS = [0.0, -0.0, 1.0, 0.1, 1e-45, 3e38, float("inf"), float("nan")]
TOKEN = re.compile(r'(?:#|//).*|e?"(?:[^"\\]|\\.)*"|nan:\w+|[\d.]+(?:e[-+]?\d+)?|\w+|=>|@\{|\s+|.')


def random_message(message, rng, depth=0):
    """Sets fields at random, with no regard for what is valid."""
    for field in message.DESCRIPTOR.fields:
        is_likely = field.name in ("graph", "node", "attribute", "op_type", "output", "type")
        if rng.random() > (0.9 if is_likely else 0.3) or (field.message_type and depth > 6):
            continue
        for _ in range(rng.randrange(1, 3) if field.is_repeated else 1):
            slot = getattr(message, field.name)
            if field.message_type:
                inner = slot.add() if field.is_repeated else slot
                inner.SetInParent()
                random_message(inner, rng, depth + 1)
            elif field.is_repeated:
                slot.append(_scalar(field, rng))
            else:
                setattr(message, field.name, _scalar(field, rng))
    return message


def _scalar(field, rng):
    if field.enum_type:
        return rng.choice(field.enum_type.values).number
    if field.type == field.TYPE_BYTES:
        return rng.choice([rng.randbytes(rng.choice([1, 4, 8])), struct.pack("<f", 1.5), b""])
    if field.type == field.TYPE_STRING:
        return rng.choice(STRINGS)
    if field.type in (field.TYPE_FLOAT, field.TYPE_DOUBLE):
        return rng.choice(FLOATS)
    return abs(rng.choice(INTEGERS)) if field.type == field.TYPE_UINT64 else rng.choice(INTEGERS)


def random_model(rng):
    return random_message(onnx.ModelProto(), rng)


@cache
def seed_texts():
    texts = [path.read_text() for path in sources() if path.stat().st_size < 3000]
    return [re.sub('(?m)^import ".*', "", text) for text in [*texts, SAMPLE.read_text()]]


@cache
def documented_texts():
    """The manual's snippets, which have every construct, but for those that need other files."""
    manual = "".join(path.read_text() for path in sorted(ROOT.glob("docs/*.md")))
    snippets = re.findall(r"(?s)```onnxtxt\n(.*?)```", manual)
    return [each for each in snippets if 'import "' not in each and "file:" not in each]


WORDS = [
    *[
        "(",
        ")",
        "[",
        "]",
        "{",
        "}",
        "<",
        ">",
        ",",
        "=",
        "=>",
        ":",
        "@",
        "@{",
        "?",
        "...",
        "-",
        "+",
        "*",
        ".",
        "0",
        "1",
        "-1",
        "2.5",
        "1e99",
        "99999999999999999999",
        "float",
        "int64",
        "seq",
        "x",
        "If",
        "def",
        "test",
    ],
    *("==", "<", ">=", "&", "|", "~", "**", "%", "+="),
    *CONTROL_WORDS,
    '"',
    '""',
    "\n",
]


def mutated_text(text, rng):
    tokens = TOKEN.findall(text)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at, way = rng.randrange(len(tokens)), rng.randrange(5)
        alike = [
            each
            for each in tokens
            if each[0].isalpha() == tokens[at][0].isalpha() and each[0].isalnum()
        ]
        if way == 0 and len(tokens) > 1:
            del tokens[at]
        elif way == 1:
            tokens.insert(at, f" {rng.choice(WORDS)} ")
        else:
            tokens[at] = rng.choice(alike if alike and tokens[at][0].isalnum() else WORDS)
    return "".join(tokens)


def mutated_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 3])):
        at = rng.randrange(len(data))
        data[at : at + rng.choice([1, 1, 1, 1, 0, 2])] = rng.randbytes(1)
    return bytes(data)


TERMINALS = {
    "NAME": [
        "x",
        "y",
        "float",
        "float",
        "int64",
        "string",
        "Relu",
        "Add",
        "inf",
        "true",
        "name",
        "ints",
    ],
    "NUMBER": ["0", "1", "2", "2.5", "1e3"],
    "STRING": ['"x"', '""', '"a b"', '"location"'],
    "ESCAPED_STRING": ['e"\\n"'],
    "CONSTRUCTOR": ["seq", "map", "optional", "sparse_tensor", "opaque"],
    **{f"_{word.upper()}": [word] for word in ("import", "extern", "as", "test", "const")},
    **{f"_{word.upper()}": [word] for word in ("if", "else", "for", "in", "while", "yield")},
    **{terminal: [mark] for terminal, mark in MARKS.items()},
    "STATIC": ["static"],
    "POSITION": ["\b.0"],
    "_INDEX": ["\b["],
    "DEF": ["def"],
}


@cache
def _grammar():
    parser = grammar_parser()
    spellings = {each.name: [each.pattern.value] for each in parser.terminals} | TERMINALS
    rules = {}
    for rule in parser.rules:
        if all(each.name in spellings for each in rule.expansion if each.is_term):
            rules.setdefault(rule.origin.name, []).append([each.name for each in rule.expansion])
    lengths = dict.fromkeys(spellings, 1)
    for _ in rules:
        for name, expansions in rules.items():
            lengths[name] = min(sum(lengths.get(each, 999) for each in one) for one in expansions)
    return spellings, rules, lengths


def from_grammar(rng, symbol="definition", depth=0):
    spellings, rules, lengths = _grammar()
    if symbol in spellings:
        return rng.choice(spellings[symbol])
    choices = rng.choices(rules[symbol], k=1 + depth // 3) if depth < 25 else rules[symbol]
    expansion = min(choices, key=lambda one: sum(lengths[each] for each in one))
    text = " ".join(from_grammar(rng, each, depth + 1) for each in expansion)
    return text if depth else re.sub(" *\b", "", text)  # a backspace marks what must touch


def program(pick, depth, indices):
    """The same statements, as onnxc's text and as the lines of Python."""
    text, lines = "", []
    for _ in range(pick.randint(1, 3)):
        a, b, c = (
            pick.choice("pqr"),
            *(pick.choice(["p", "q", "r", "n", "2", *indices]) for _ in range(2)),
        )
        kind = pick.choice(["=", "=", "if", "else", "for", "static for"] if depth else ["="])
        if kind == "=":
            line = pick.choice([f"{a} = {b}", f"{a} += {b}", f"{a} = ({a} * {b} - {c}) % 101"])
            text, lines = f"{text} {line}", [*lines, line]
            continue
        index = f"i{depth}"
        headings = {
            "if": [f"if {a} > {b}"],
            "else": [f"if {a} % 2 == 0", "else"],
            "for": [f"for {index} in range({pick.choice(['n', '2', '0'])})"],
            "static for": [f"static for {index} in range(2)"],
        }[kind]
        for heading in headings:
            inner, inner_lines = program(pick, depth - 1, [*indices, *[index] * ("for" in kind)])
            text += f" {heading} {{{inner} }}"
            lines += [f"{heading.removeprefix('static ')}:", *(f" {each}" for each in inner_lines)]
    return text, lines


BRANCHES = """g (float[2] x, bool c) => (float[2] z) {
  y = If (c) <then_branch = a () => (float[2] p) { p = Elu <alpha = 0.5> (x) }, else_branch = b () => (float[2] q) { q = Neg(x) }>
  z = If (c) <then_branch = a () => (float[2] r) { r = Elu <alpha = 0.2> (y) }, else_branch = b () => (float[2] s) { s = Neg(y) }>
}"""
_FORMS = [
    *("A * 0.5 + B", "Relu(A - B) * A", "-A", "A", "A[0] + B[::-1]", "A // 2", "A % B", "A / B", "A != B"),
    *("Softmax <axis = -1> (A + 1)", "Cast(A, to = int64) + 1", "Concat(A, B * 2, axis = 0)", "A ** 2"),
    *("Where(A > B, A, 0)", "A + N", "A * k", "A.T", "ReduceSum(A, [0]) + len([1])", "[A[0], 1]", "A - Mean(A)"),
    *("A.T @ B", "Where(A < 0, B, 0)", "Where(A == B, A, B)", "Where(A <= 1, B, A)"),
]  # fmt: skip


def repeated_forms(rng):
    """A few expressions, each many times over with other names, some of which are also words."""
    names, forms, lines = ["x", "axis", "longer_name", "to"], rng.sample(_FORMS, 3), []
    for index in range(14):
        first, second = (rng.choice(names[:4] if rng.random() < 0.7 else names) for _ in range(2))
        value = re.sub(r"\bB\b", second, re.sub(r"\bA\b", first, rng.choice(forms)))
        names.append("v" * rng.randint(1, 50) + str(index))
        lines.append(f"  {names[-1]} = {value}")
    inputs = "float[N] x, float[N] axis, float[N] longer_name, int64[3] to"
    opset = rng.choice([8, 13, 21, 21])
    text = (
        f'<opset_import: ["" : {opset}]> const k = 3 g ({inputs}) => ({names[-1]}) {{\n'
        + "\n".join(lines)
        + "\n}"
    )
    return mutated_text(text, rng) if rng.random() < 0.3 else text
