"""The trees, layout and errors of expressions, constants and blocks, apart from what they mean."""

import random

import pytest

import fuzz
import random_inputs
from onnxc.source import Source
from onnxc.syntax import ast
from onnxc.syntax.generate import grammar_parser
from onnxc.syntax.parser import parse
from onnxc.syntax.printer import print_file, spell_type

LARK = grammar_parser()


def graph(body):
    return f"g (x) => (y) {{\n  {body}\n}}\n"


def parsed(text, fast_paths=True):
    file = parse(Source(text), fast_paths=fast_paths)
    assert [each.message for each in file.problems] == []
    return file


def formatted(text):
    result = print_file(parsed(text))
    assert print_file(parsed(text, fast_paths=False)) == result
    assert print_file(parsed(result)) == result
    return result


def shape(node):
    """A tree in one line, with no offsets."""
    match node:
        case ast.Name() | ast.Number() | ast.String() | ast.Operator():
            return node.text
        case ast.Items():
            return shape(node.items)
        case ast.Target(type=None):
            return node.name.text
        case ast.ChainLink():
            return f"{node.symbol} {shape(node.operand)}"
        case ast.Numbers():
            return node.buffer[node.start : node.end]
        case _ if hasattr(node, "_make"):
            return f"{type(node).__name__}({' '.join(map(shape, node[2:]))})"
        case list() | tuple():
            return f"[{', '.join(map(shape, node))}]"
    return "_" if node is None else str(node)


def statements(body):
    return parsed(graph(body), fast_paths=False).items[0].body.items


def without_offsets(node):
    if hasattr(node, "_make"):
        rebuilt = node._make(map(without_offsets, node))
        return rebuilt._replace(start=0, end=0) if hasattr(node, "start") else rebuilt
    return list(map(without_offsets, node)) if isinstance(node, list) else node


EXPRESSIONS = {
    "a | b ^ c & d": "Chain(a [| Chain(b [^ Chain(c [& d])])])",
    "a < b & c >= d": "Chain(a [< b, & Chain(c [>= d])])",
    "a % b + c != d * e": "Chain(a [% b, + c, != Chain(d [* e])])",
    "-2 ** 2": "Negation(Power(2 2))",
    "a ** -b ** c": "Power(a Negation(Power(b c)))",
    "~a == b": "Chain(Inversion(a) [== b])",
    "a < -1": "Chain(a [< -1])",
    "F(a) < b": "Chain(Call(F _ [a]) [< b])",
    "F(a < b, c > (d))": "Call(F _ [Chain(a [< b]), Chain(c [> Parenthesized(d)])])",
    "w.layers.0.up": "Member(Member(Member(w layers) 0) up)",
    "w.layers[i].0.1": "Member(Member(Index(Member(w layers) [i]) 0) 1)",
    "a.b.F(x).T": "Member(Call(a.b.F _ [x]) T)",
    'w["any name"]': 'Index(w ["any name"])',
    "x.shape[0]": "Index(Member(x shape) [0])",
    "x[:, -1, ..., ::2, None]": "Index(x [Slice(_ _ _), -1, Ellipsis(), Slice(_ _ 2), None])",
    "x[a:b, a:, :b, a::c]": "Index(x [Slice(a b _), Slice(a _ _), Slice(_ b _), Slice(a _ c)])",
    "x[a:F(b)]": "Index(x [Slice(a Call(F _ [b]) _)])",
    "x[G(F:o(b))]": "Index(x [Call(G _ [Call(F:o _ [b])])])",
    "x[i + 1 : n]": "Index(x [Slice(Chain(i [+ 1]) n _)])",
    "[a, b][0][1]": "Index(Index(Array([a, b]) [0]) [1])",
    "@n[0] + (a)[1]": "Chain(Index(Reference(n) [0]) [+ Index(Parenthesized(a) [1])])",
    'F(x, max = 6, mode = "a")': 'Call(F _ [x, NamedOperand(max 6), NamedOperand(mode "a")])',
    'string {"a"}': 'Tensor(TensorType(string _) _ Elements(["a"] False) _)',
    "T[2 * n] {(a), ...}": "Tensor(TensorType(T [Chain(2 [* n])]) _ Elements([Parenthesized(a)] True) _)",
    "float[0] {}": "Tensor(TensorType(float [0]) _ Elements([] False) _)",
    "F <k = (r - 1)> ()": "Call(F [Attribute(k _ _ _ Parenthesized(Chain(r [- 1])))] [])",
    "F <k = [@s, s]> ()": "Call(F [Attribute(k _ _ _ ListValue([Reference(s), TensorType(s _)]))] [])",
}


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_expressions(text):
    (statement,) = statements(f"y = {text}")
    assert shape(statement.value) == EXPRESSIONS[text]
    whole = graph(f"y = {text}")
    assert formatted(whole) == whole
    assert LARK.parse(whole, start="file")
    built = without_offsets(parsed(whole, fast_paths=False).items[0])
    assert print_file(ast.File(Source(""), [built])) == whole


STATEMENTS = {
    "if c { a += 1 } else { a **= 2 }": "If(False c [Update(a + 1)] [Update(a ** 2)])",
    "if -c > 0 {} else if (d) {}": "If(False Chain(Negation(c) [> 0]) [] If(False Parenthesized(d) [] _))",
    "static if c {} else if d {}": "If(True c [] If(True d [] _))",
    "if c {} else static if d {}": "If(False c [] If(True d [] _))",
    "while x[0] {}": "For(False _ _ Index(x [0]) [])",
    "if c { a, b = F(x) }": "If(False c [Assign(_ [a, b] Call(F _ [x]) _)] _)",
    'if s == string {"a"} {}': 'If(False Chain(s [== Tensor(TensorType(string _) _ Elements(["a"] False) _)]) [] _)',
    "for i in r while a < b { yield y = i }": "For(False i r Chain(a [< b]) [Yield(y i)])",
    "static for in in [1] {}": "For(True in Array([1]) _ [])",
    "if -= 1": "Update(if - 1)",
}


@pytest.mark.parametrize("text", STATEMENTS)
def test_statements(text):
    (statement,) = statements(text)
    assert shape(statement) == STATEMENTS[text]
    assert formatted(graph(text)) == graph(text)
    assert print_file(ast.File(Source(""), [without_offsets(statement)])) == f"{text}\n"


@pytest.mark.parametrize(
    "word", ["if", "else", "for", "in", "while", "static", "yield", "const", "not", "and", "return"]
)
def test_no_word_is_reserved(word):
    body = f"{word} = {word}\n{word}, float {word} = {word}({word}) + {word}\n[{word}] a = 1"
    assert [type(each) for each in statements(body)] == [ast.Assign] * 3
    text = f"{word} ({word}) => (float {word}) {{ {body} }}"
    assert formatted(text).startswith(f"{word} ({word}) => (float {word}) {{\n")
    assert LARK.parse(text, start="file")


@pytest.mark.parametrize(
    ("body", "value", "label"),
    [
        ("a = Relu(x)[n] b = Neg(a)", ast.Index, None),
        ("a = Relu(x) [n] b = Neg(a)", ast.Call, "n"),
        ("a = Relu(x)[] b = Neg(a)", ast.Call, ""),
        ("a = 1[n] b = Neg(a)", ast.Number, "n"),
        ("a = x float[N] b = Neg(a)", ast.Name, None),
        ("a = F(x) <k = 1>= G(a)", ast.Call, None),
        ("a = x\n //===== a rule\n b = a", ast.Name, None),
        ("a = x // y\n b = a", ast.Chain, None),
        ("a = F(x) // y\n b = a", ast.Chain, None),
        ("a = not float\n b = a", ast.Name, None),
    ],
)
def test_where_a_statement_ends(body, value, label):
    first, second = statements(body)
    assert (type(first.value), second.label and second.label.value) == (value, label)
    again = parsed(formatted(graph(body)), fast_paths=False).items[0].body.items
    assert shape(again[0]) == shape(first)


@pytest.mark.parametrize(
    "rest", ["[0]", ".T", ".0", " ** 2", "\n == b", " # c\n & b", " < b", " % 2"]
)
def test_a_plain_node_does_not_end_where_its_expression_goes_on(rest):
    (statement,) = parsed(graph(f"y = F(x){rest}")).items[0].body.items
    assert isinstance(statement, ast.Assign)


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("import nn <ir_version: 8>", "Import Header"),
        ('import "w.npz" <to = float> as w', "Import"),
        ("const T = float <ir_version: 8> g () => () {}", "Const Header Graph"),
        ('const n = F(1) <domain: "d"> const m = n < 2', "Const Header Const"),
        ("const T = float g () => () {}", "Const Graph"),
        ("def F <a, b>=> (y) {} extern G <a = 1> (x) => (y)", "Graph Extern"),
    ],
)
def test_where_an_item_ends(text, kinds):
    assert " ".join(type(each).__name__ for each in parsed(text).items) == kinds
    assert LARK.parse(text, start="file")


def test_dimensions():
    spelling = 'T[N, "a b", -1, ?, 4 * width, @n, len(w.layers)]'
    ((target,),) = (each.targets for each in statements(f"{spelling} y = x"))
    assert target.type.dims[:4] == ("N", '"a b"', "-1", "?")
    assert [type(each) for each in target.type.dims[4:]] == [ast.Chain, ast.Reference, ast.Call]
    assert spell_type(target.type) == spelling


def test_layout(snapshot):
    long = "a_rather_long_name"
    text = f"""const n=4 # layers
        import "w.npz"<to=float>as w
        g(T[N,4*n] x)=>(y){{
        static for i in range(n){{ # unrolled
          a=Relu(x) b=Neg(a)

          # last
        }}
        if c{{a=F(x)}}else{{a=-a}} # short
        if c{{
          a=1}}
        # between
        else if d{{}}else{{while e{{a+=1}}}}
        if c {{ {long} = F({long}, {long}) }} else {{ {long} = 1 }}
        y={long}[0,1:]<{long}+1&{long}.size!={long}[i+1:]|~{long}[...,None]
        y=x[0, # row
          1]
        y=F({long}[:,:n],{long}**2,{long},first={long},second={long})
        }}"""
    snapshot("blocks.formatted.txt", formatted(text))


def test_a_run_time_branch_under_a_static_one_keeps_its_kind():
    (branch,) = statements("if c {} else if d {}")
    built = without_offsets(branch)._replace(is_static=True)
    (read,) = statements(print_file(ast.File(Source(""), [built])))
    assert shape(read) == "If(True c [] [If(False d [] _)])"


@pytest.mark.parametrize(
    ("body", "message", "mended"),
    [
        ("y = a and b", "no operator `and`", None),
        ("y = a < 1 and b > 2", "no operator `and`", "y = a < 1 & b > 2"),
        (
            "if (a < 1) || b == 2 {\n y = 1\n }",
            "no operator `||`",
            "if (a < 1) | b == 2 {\n y = 1\n }",
        ),
        ("y = a | b < 1 && c > 2", "no operator `&&`", None),
        ("y = F(a or b)", "no operator `or`", None),
        ("y = not x", "no operator `not`", None),
        ("if not a < b { y = 1 }", "no operator `not`", None),
        ("y = !x", "no operator `!`", None),
        ("y = a < b <= c", "do not chain", None),
        ("if a {} elif b {} else {}", "no `elif`", "if a {} else if b {} else {}"),
        ("if x:\n    y = 1\n  else:\n    y = 2", "begin with `:`", None),
        ("for i in range(n):\n    y = F(y)", "begin with `:`", None),
        ("y = a if c else b", "no `a if c else b`", None),
        ("return y", "no `return`", None),
        ("while c { break }", "no `break`", None),
        ("if a = b {}", "cannot assign", None),
        ("x[0] += 1", "cannot be assigned", None),
        ("y = F(x).reshape(2)", "no methods", None),
        ("y = F <axis 1> (x)", "expected `=`", "y = F <axis= 1> (x)"),
        ("y = F <axis> (x)", "needs a value", None),
        ("y = F <axis = r - 1> (x)", "needs brackets", None),
        ("y = F <axes = [r - 1]> (x)", "needs brackets", None),
        ("y = F <axes = [1 -1]> (x)", "expected `,`", None),
        ("y = a * * b", "unexpected `*`", None),
        ("y = a << 2", "unexpected `<`", None),
        ("y = a 2", "unexpected `2`", None),
        ("y = float[1:2] {1}", "expected a size", None),
        ("y = F(a b)", "expected `,`", "y = F(a, b)"),
        ("y = F(x,", "expected `)`", "y = F(x,)"),
        ("if c { y = F(x }", "expected `)`", "if c { y = F(x) }"),
    ],
)
def test_a_mistake_gets_one_error_and_no_fix_that_changes_its_meaning(body, message, mended):
    text = graph(f"{body}\n  z = Relu(y)")
    file = parse(Source(text), fast_paths=False)
    (problem,) = file.problems
    assert message in problem.message
    fix = problem.fix
    fixed = fix and text[: fix.place.start] + fix.replacement + text[fix.place.end :]
    assert fixed == (mended and graph(f"{mended}\n  z = Relu(y)"))
    assert shape(file.items[0].body.items[-1]) == "Assign(_ [z] Call(Relu _ [y]) _)"


def test_recovery_stays_inside_a_block():
    file = parse(Source(graph("if c {\n a = $ $ $\n b = 1\n } else { a = p and q }\n z = 1")))
    branch, last = file.items[0].body.items
    assert len(file.problems) == 2
    assert shape(branch.body) == "[Broken([a]), Assign(_ [b] 1 _)]"
    assert shape(last) == "Assign(_ [z] 1 _)"


def test_a_broken_heading_still_defines_what_its_block_assigns():
    (broken,) = parse(Source(graph("if F(a b) { p = F(x) yield q = 1 }"))).items[0].body.items
    assert broken.names == ("p", "q")


@pytest.mark.parametrize("tail", ["[0]", ".a", " ** x"])
def test_endless_nesting_is_refused(tail):
    (problem,) = parse(Source(graph("y = x" + tail * 50_000))).problems
    assert problem.code == "limit"


def test_formatting_keeps_the_tree_of_any_statement():
    read = 0
    for seed in range(400):
        text = graph(random_inputs.from_grammar(random.Random(seed), "statement"))
        fuzz.grammar_agrees(text)
        if not parse(Source(text)).problems:
            read += 1
            before, after = (parsed(each, fast_paths=False) for each in (text, formatted(text)))
            assert operations(before) == operations(after), text
    assert read > 300


def operations(file):
    """Without what the formatter may add or drop: omitted names, and lists with nothing in them."""
    kinds = ast.Operation | ast.Slice | ast.NamedOperand | ast.If | ast.For | ast.Parenthesized
    return [type(each) for each in ast.walk(file.items) if isinstance(each, kinds)]
