"""Expressions, defs, imports, externs, weights and tests, run in onnxruntime."""

import os

import numpy as np
import onnx
import pytest
from safetensors.numpy import save_file

import onnxc
from support import RELU, SAMPLE, errors, floats, in_onnxruntime, operators, write

X = floats(3, 3)


def compiled(text, **options):
    model = onnxc.compile(text, **options)
    onnx.checker.check_model(model, full_check=True)
    return model


def test_defaults():
    model = compiled(RELU)
    assert (model.ir_version, [(e.domain, e.version) for e in model.opset_import]) == (
        10,
        [("", 21)],
    )
    assert compiled('<opset_import: ["" : 17]>' + RELU).ir_version == 8
    assert compiled('<opset_import: ["" : 17]> g (int4[2] a) => (a) {}').ir_version == 10
    assert in_onnxruntime(model, A=np.float32([-1, 2]))[0].tolist() == [0, 2]


@pytest.mark.parametrize(
    "expression",
    [
        "X",
        "1 - X * 2 / 4 - 3",
        "-X @ X + X",
        "(1 - X) * -(X + 2)",
        "1 / 2 * X",
        "X - -1",
        "X * (1 / 4 + 1)",
        "X @ [[1, 0, 2], [0, 1, 0], [3, 0, 1]] * X",
        "2 * 3 - X / [1, 2, 4]",
    ],
)
def test_arithmetic_is_pythons(expression):
    (result,) = in_onnxruntime(compiled(f"g (float[3,3] X) => (Y) {{ Y = {expression} }}"), X=X)
    np.testing.assert_allclose(result, eval(expression), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("n + 1", np.int32(8)),
        ("2", np.int64(2)),
        ("[1, 2.0]", np.float32([1, 2])),
        ("1e1", np.float32(10)),
        ("Sqrt(4)", np.float32(2)),
        ("Where([true, false], 1, 0.5)", np.float32([1, 0.5])),
        ("Where(true, n, 0)", np.int32(7)),
        ("Max([-inf, 1], 0)", np.float32([0, 1])),
        ("[n, -1, n + n]", np.int32([7, -1, 14])),
        ("Cast <to = float16> (n) * 0.5", np.float16(3.5)),
        ("Reshape([1, 2], [-1, 1])", np.int64([[1], [2]])),
    ],
)
def test_a_literal_takes_the_demanded_type(expression, expected):
    (result,) = in_onnxruntime(
        compiled(f"g (int32 n) => (Y) {{ Y = {expression} }}"), n=np.array(7, np.int32)
    )
    np.testing.assert_array_equal(result, expected, strict=True)


def test_a_name_in_scope_wins_over_a_literal():
    text = "g (float inf, float true) => (Y) { Y = inf + true }"
    assert onnxc.run(text, {"inf": 1, "true": 2})["Y"] == 3


def test_generated_names_avoid_every_written_one():
    text = 'g (float Y__1, bool c) => (Y) { Y = Relu(Y__1 + 1) + If(c) <then_branch = t () => (e"Y\\x5f_2") { e"Y\\x5f_2" = 1.0 }, else_branch = e () => (Y__3) { Y__3 = 2.0 }> }'
    assert in_onnxruntime(compiled(text), Y__1=np.array(1, np.float32), c=np.array(True))[0] == 3


def test_a_literal_in_a_def_follows_each_call():
    text = "g (double d, int32 n) => (a, b) { a = F(d)\nb = F <by = 3> (n) }\ndef F <by: int = 2> (x) => (y) { y = x * @by + 1 }"
    a, b = in_onnxruntime(compiled(text), d=np.array(0.1), n=np.array(2, np.int32))
    assert (a, a.dtype, b, b.dtype) == (0.1 * 2 + 1, np.float64, 7, np.int32)
    (error,) = errors(text.replace("+ 1", "+ 0.5"))
    assert (error.line, error.code) == (2, "bad_literal")
    assert [each.code for each in errors(text.replace("+ 1", "+ 1.0 + 0.5"))] == ["bad_literal"]
    assert errors(text.replace("by: int", "by: float"))[0].code == "type_mismatch"


def test_a_defs_parameter_types_hold_its_calls():
    definition = "def F (T[N] a, T[N] b, c?) => (y) { y = Clip(a + b, c) }"
    assert not errors(f"g (float[2] p) => (y) {{ y = F(p, p) + F(p, [1, 2], 0.0) }} {definition}")
    (error,) = errors(f"g (float[2] p, float[1] q) => (y) {{ y = F(p, q) }} {definition}")
    assert "one size for N" in error.message


def test_only_what_is_used_is_linked():
    model = compiled(
        "import nn\ng (float[2] x) => (y) { y = nn.SiLU(x) }\ndef Spare (x) => (y) { y = com.microsoft.Gelu(x) }"
    )
    assert [each.name for each in model.functions] == ["SiLU"]
    assert [each.domain for each in model.opset_import] == ["", "onnxc.nn"]


def test_libraries_are_found_beside_the_importer_then_by_flag(onnxc_cli):
    write(
        "src/main.onnxtxt",
        'import "a.onnxtxt" as a\nimport "b.onnxtxt"\ng (float x) => (y) { y = a.F(b.F(x)) }',
    )
    write("src/a.onnxtxt", "def F (x) => (y) { y = x + 1 }")
    write("my lib/a.onnxtxt", "def F (x) => (y) { y = x + 100 }")
    write("my lib/b.onnxtxt", 'import "a.onnxtxt" as a\ndef F (x) => (y) { y = a.F(x) * 2 }')
    assert "cannot find `b.onnxtxt`" in onnxc_cli("src/main.onnxtxt").err
    assert (
        onnxc_cli("src/main.onnxtxt", "-I", "my lib", "-o", "m.onnx", "--depfile", "m.d").status
        == 0
    )
    assert in_onnxruntime("m.onnx", x=np.array(1, np.float32))[0] == 203
    with open("m.d") as rule:
        assert (
            rule.readline()
            == "m.onnx: src/main.onnxtxt src/a.onnxtxt my\\ lib/b.onnxtxt my\\ lib/a.onnxtxt\n"
        )


@pytest.mark.parametrize("body", ["def F (x) => (y) { y = x }", RELU])
def test_a_cycle_shows_its_chain(onnxc_cli, body):
    write("a.onnxtxt", f'import "b.onnxtxt"\n{body}')
    write("b.onnxtxt", f'import "a.onnxtxt"\n{body}')
    report = onnxc_cli("check", "a.onnxtxt").err
    assert report.count("error[") == 1
    assert "b.onnxtxt -> a.onnxtxt" in report


def test_an_old_model_called_twice_in_a_branch_and_in_a_def(onnxc_cli):
    old = '<opset_import: ["" : 12]> old (float[1,N] x) => (y) <float[1] k = {10}> { [n] h = Squeeze <axes = [0]> (x)\ny = h + k }'
    write("old.onnx", onnxc.compile(old))
    model = compiled("""<opset_import: ["" : 17]> import "old.onnx"
        g (float[1,2] h, bool c) => (y) {
          y = old(h) + old(h) + F(h) + If(c) <then_branch = t () => (k) { k = old(h) }, else_branch = e () => (k) { k = [0.0, 0.0] }>
        }
        def F (x) => (y) { y = old(x) }""")
    assert len(model.graph.initializer) == 1
    assert in_onnxruntime(model, h=np.float32([[1, 2]]), c=np.array(True))[0].tolist() == [44, 48]
    assert (
        "takes x: float[1,N]"
        in errors('import "old.onnx" g (float[2] a) => (b) { b = old(a) }')[0].message
    )


def test_imported_custom_operators(onnxc_cli):
    write(
        "only.onnxtxt", '<opset_import: ["c" : 2]> m (float[2] x) => (float[2] y) { y = c.Op(x) }'
    )
    write(
        "holds.onnxtxt",
        '<opset_import: ["" : 12, "c" : 2]> m (float[1,2] x) => (float[2] y) { y = c.Hold <body = b () => (z) { z = Squeeze <axes = [0]> (x) }> () }',
    )
    model = compiled(
        'import "only.onnxtxt"\nimport "holds.onnxtxt"\ng (float[1,2] a) => (b) { b = only(holds(a)) }'
    )
    assert {(each.domain, each.version) for each in model.opset_import} == {("", 21), ("c", 2)}
    body = model.graph.node[0].attribute[0].g
    assert (operators(body), body.node[1].input[0]) == (["Constant", "Squeeze"], "a")


EXTERN = "extern c.Op <k: int, s?: string> (T[R, C] a, int64 n?, T[C] more...) => (T[R] out, bool[C] flags?) @{T: [float, double]}\n"


def test_an_extern_types_its_outputs():
    model = compiled(
        EXTERN
        + 'g (double[N, 3] x) => (y, f) { y, f = c.Op <k = 1> (x, "", [1, 2, 3], [4, 5, 6]) }'
    )
    assert [
        onnx.printer.to_text(model.graph).count(each) for each in ("double[N] y", "bool[3] f")
    ] == [1, 1]


@pytest.mark.parametrize(
    ("call", "code"),
    [
        ("(x, 1, v)", "missing_attribute"),
        ("<k = 1> (x, 1, [1, 2])", "shape_mismatch"),
        ("<k = 1> (i, 1, v)", "type_mismatch"),
        ("<k = 1, z = 2> (x, 1, v)", "unknown_attribute"),
        ("<k = 1> ()", "input_count"),
    ],
)
def test_an_extern_checks_its_calls(call, code):
    text = f"{EXTERN}g (float[2,3] x, float[3] v, int32[2,3] i) => (y) {{ y = c.Op {call} }}"
    assert [each.code for each in errors(text)] == [code]


def test_weight_files(onnxc_cli):
    np.save("w.npy", np.asfortranarray(X).astype(">f4"))
    np.savez_compressed("w.npz", b=X * 2)
    save_file({"layer.c": X * 3}, "w.safetensors")
    model = compiled(
        """g () => (y) <float[3,3] a = {file: "w.npy"}, b = {file: "w.npz"},
        float[N,N] c = {file: "w.safetensors", tensor: "layer.c"}> { y = a + b + c + d }""",
        tensors={"d": X * 4},
    )
    np.testing.assert_allclose(in_onnxruntime(model)[0], X * 10, rtol=1e-6)


def test_nothing_is_unpickled(onnxc_cli):
    class Bomb:
        def __reduce__(self):
            return os.mkdir, ("unpickled",)

    np.save("w.npy", np.array([Bomb()]), allow_pickle=True)
    assert "pickled" in errors('g () => (w) <w = {file: "w.npy"}> {}')[0].message
    assert "pickled" in onnxc_cli("run", write("m.onnxtxt", RELU), "--input", "A=w.npy").err
    assert not os.path.exists("unpickled")


def test_a_bound_tensor_is_held_to_its_declaration():
    with pytest.raises(
        onnxc.CompileError, match=r"W is float\[3,3\], but is declared as float\[2\]"
    ):
        onnxc.compile("g () => (W) <float[2] W> {}", tensors={"W": X})


def test_test_blocks(onnxc_cli, snapshot):
    tests = 'test "near" <atol = 0.2> (A = [1]) => (B = [1.1])\ntest "far" (A = [1, -2, 3]) => (B = [1.1, 0, 4])\ntest "shape" (A = [1]) => (B = 1)\ntest "no input" () => (B = [1])\n'
    outcome = onnxc_cli("test", write("m.onnxtxt", RELU + tests))
    assert outcome.status == 1
    snapshot("test_blocks.txt", outcome.out + outcome.err)
    assert onnxc.compile(RELU + tests) == onnxc.compile(RELU)


def test_format_version_1_keeps_its_meaning(snapshot):
    snapshot("every_construct.printed.txt", onnxc.to_text(onnxc.compile_file(SAMPLE)))


def test_outputs_that_must_be_named_are_not_shown_as_optional():
    (found,) = onnxc.check("g (float X) => (Y) { Y = -F(X) } def F (x) => (a, b) { a = x  b = x }")
    assert found.help == "its outputs are a and b"


def test_a_number_attribute_is_an_operand_before_constant_takes_one():
    model = onnxc.compile(
        """<ir_version: 6, opset_import: ["" : 11]>
        g (float[2] x) => (y) { y = Scaled <by = 0.5> (x) }
        def Scaled <by: float> (float[] x) => (y) { y = x * @by }"""
    )
    assert in_onnxruntime(model, x=np.float32([2, 6]))[0].tolist() == [1, 3]
