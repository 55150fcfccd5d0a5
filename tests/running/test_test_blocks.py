import shutil

import numpy as np
import onnx
import onnxruntime.backend
import pytest
from onnx.backend.test.loader import load_model_tests

import onnxc
from support import ROOT, errors, write

TOYS = ROOT / "tests/data/toy_backends.py"
NEGATE = "const T = float\ng (T[N, 2] x) => (y) { y = -x }\n"


def test_a_matrix_has_a_case_for_each_combination(onnxc_cli, snapshot):
    write(
        "m.onnxtxt",
        """const T = float
const sizes = [0, 3]
g (T[N] x) => (y) { y = Relu(x) }
test "all" for T in [float, int64], N in sizes, opset in [14, 21] () => reference
test "stated" for T in [double, int8], N in range(1, 3) (x = T[N] {-1, ...}) => (y = T[N] {0, ...})
test "too old" for T in [int32], opset in [13] () => reference
test "invalid" for T in [bool] () => error
test "wrong rank" (x = [[1]]) => error
test "runs" () => error
""",
    )
    outcome = onnxc_cli("test", "m.onnxtxt")
    assert outcome.status == 1
    snapshot("matrix.txt", outcome.out + outcome.err)


def test_faults_of_a_backend_fail_only_their_cases(onnxc_cli):
    types = "int8, float, int16, int32, double, int64"
    write("m.onnxtxt", NEGATE + f'test "t" for T in [{types}] () => reference')
    outcome = onnxc_cli("test", "m.onnxtxt", "--backend", f"{TOYS}:Moody", "--timeout", "1.5")
    marks = [line.split()[0] for line in outcome.out.splitlines()]
    assert marks[:-1] == ["FAIL", "ok", "FAIL", "unsupported", "FAIL", "ok"]
    assert outcome.out.endswith("2 passed, 3 failed, 1 unsupported\n")
    for words in ("crashed with SIGKILL", "timed out after 1.5 s", "y differs in"):
        assert words in outcome.err


def test_a_crash_is_no_refusal(onnxc_cli):
    write("m.onnxtxt", NEGATE + 'test "t" for T in [int8] () => error')
    assert onnxc_cli("test", "m.onnxtxt", "--backend", f"{TOYS}:Moody").status == 1


def test_backends_by_module_and_as_objects(onnxc_cli):
    shutil.copy(TOYS, "mine.py")
    write("m.onnxtxt", "g (float[2] x, float k = {2}) => (y) { y = x * k }")
    given = "--input", "x=[1, 2]", "--input", "k=3"
    assert (
        onnxc_cli("run", "m.onnxtxt", *given, "--backend", "mine").out
        == "y: float[2] = [3.0, 6.0]\n"
    )
    assert onnxc.run("m.onnxtxt", {"x": [1, 2]}, backend=onnxruntime.backend)["y"].tolist() == [
        2,
        4,
    ]
    for name, words in (("absent", "No module named"), ("json", "has no `prepare`")):
        with pytest.raises(ValueError, match=words):
            onnxc.run("m.onnxtxt", backend=name)


def test_unloaded_operators_are_skipped_unless_strict(onnxc_cli):
    path = ROOT / "examples/custom_ops.onnxtxt"
    outcome = onnxc_cli("test", path)
    assert (outcome.status, outcome.out.splitlines()[-1]) == (1, "0 passed, 0 failed, 1 skipped")
    assert "--custom-ops" in outcome.out
    both = "test", path, ROOT / "examples/cnn.onnxtxt"
    assert [onnxc_cli(*both, *flags).status for flags in ((), ["--strict"])] == [0, 1]


def test_values_from_files(onnxc_cli):
    write(
        "sub/m.onnxtxt",
        """g (float[2] x, string[1] s) => (y, s) { y = -x }
        test "right" (x = {file: "x.npy"}, s = {file: "s.npy"}) => (y = "y.pb", s = ["a"])
        test "wrong" (x = "y.pb", s = ["a"]) => (y = {file: "y.pb"})""",
    )
    np.save("sub/x.npy", np.float32([1, 2])), np.save("sub/s.npy", np.array(["a"]))
    onnx.save_tensor(onnx.numpy_helper.from_array(np.float32([-1, -2])), "sub/y.pb")
    assert onnxc_cli("test", "sub").out.endswith("wrong\n1 passed, 1 failed\n")
    write("sub/m.onnxtxt", NEGATE + 'test "t" (x = "../x.npy") => reference')
    assert "path_outside" in onnxc_cli("test", "sub").err


@pytest.mark.parametrize(
    ("test", "words"),
    [
        ("for M in [1] () => reference", "neither a const"),
        ("for N in [] () => reference", "nothing would be tested"),
        ("for N in [-1] () => reference", "-1 is no size"),
        ("for N in [1], N in [2] () => reference", "given twice"),
        ("for N in [1] (z = 1) => reference", "no input `z`"),
        ("for N in range(999), opset in range(1, 999) () => reference", "more than 100,000 cases"),
        ("() => refrence", "`reference` or `error`"),
    ],
)
def test_mistakes_in_a_matrix(test, words):
    (error,) = errors(f'{NEGATE}test "t" {test}')
    assert words in error.message


def test_a_matrix_is_formatted():
    text = onnxc.format_source(NEGATE + 'test "t" for T in[float],N in range( 2 )<atol=1>()=>error')
    assert text.endswith('test "t" <atol = 1> for T in [float], N in range(2) () => error\n')


def test_onnx_loads_and_runs_what_is_exported(onnxc_cli, tmp_path):
    write(
        "m.onnxtxt",
        """const T = float
        g (T[N] x, T k = {2}) => (y, s) { y = x * k  s = SequenceConstruct(x, y) }
        test "all" <rtol = 0.5> for T in [float, int32], opset in [13, 21] () => reference
        test "../stated" (x = [1], k = 5) => (y = [5])
        test "bad" (x = [[1]]) => error""",
    )
    outcome = onnxc_cli("test", "m.onnxtxt", "--export", "data/simple")
    assert (outcome.status, "cannot expect an error" in outcome.err) == (0, True)
    cases = {each.name: each for each in load_model_tests(str(tmp_path / "data"), "simple")}
    assert (len(cases), cases["test_m_stated"].rtol) == (5, 1e-4)
    model = onnx.load(f"{cases['test_m_all_T_int32_opset_13'].model_dir}/model.onnx")
    assert (model.opset_import[0].version, model.graph.input[0].type.tensor_type.elem_type) == (
        13,
        6,
    )
    for case in cases.values():
        data = f"{case.model_dir}/test_data_set_0"
        x, y = (
            onnx.numpy_helper.to_array(onnx.load_tensor(f"{data}/{each}_0.pb"))
            for each in ("input", "output")
        )
        with open(f"{data}/output_1.pb", "rb") as file:
            s = onnx.numpy_helper.to_list(onnx.SequenceProto.FromString(file.read()))
        results = onnxruntime.backend.prepare(onnx.load(f"{case.model_dir}/model.onnx")).run([x])
        np.testing.assert_equal(list(results), [y, s])


def test_each_case_is_a_pytest_item(pytester):
    write(
        "m.onnxtxt", NEGATE + 'test "t" for T in [float, int32, double], N in [2] () => reference'
    )
    result = pytester.runpytest("-v", f"--onnxc-backend={TOYS}:Moody", "-p", "no:asyncio")
    result.assert_outcomes(passed=1, skipped=1, failed=1)
    assert "m.onnxtxt::t [T=double, N=2] FAILED" in result.stdout.str()


@pytest.mark.parametrize("element", ["int8", "uint8", "int32", "int64", "uint64"])
def test_random_integers_span_their_type(element):
    y = onnxc.run(
        f"g ({element}[200] x) => (y) {{ y = F(x) }}\ndef F (a) => (b) {{ b = Identity(a) }}"
    )["y"]
    assert (y.min(), y.max()) == (np.iinfo(element).min, np.iinfo(element).max)
    assert len(np.unique(y)) > 80


@pytest.mark.parametrize(
    ("body", "low", "high"),
    [
        ("Gather(t, Cast <to = 7> (Unsqueeze(i, [0])))", 0, 6),
        ("Pick(t, i)", 0, 6),
        ("Gather(t, i + 1)", 0, 1),
        ("i // i", 1, 9),
        ("Tile(t, Cast <to = 7> (i[:1]))", 1, 4),
        (
            "If <then_branch = a () => (u) { u = t[i] }, else_branch = b () => (v) { v = t[i] }> (true)",
            0,
            6,
        ),
    ],
)
def test_random_indices_sizes_and_divisors_are_safe(body, low, high):
    text = f"g (float[7] t, int32[200] i) => (y, i) {{ y = {body} }}\ndef Pick (a, b) => (c) {{ c = Gather(a, b) }}"
    found = onnxc.run(text)["i"]
    assert (found.min(), found.max()) == (low, high)


@pytest.mark.parametrize(
    "text",
    [
        "g (float[9] x) => (y) { y = Exp(RandomNormalLike(x)) + F(x) }\ndef F (a) => (b) { b = RandomUniformLike(a) }",
        '<opset_import: ["" : 13]> g (uint8[9] x, float s) => (y) { y = DequantizeLinear(x, s) }',
        '<opset_import: ["" : 11]> g (float[2,3,4] x) => (y) { y = Softmax <axis = 1> (x) }',
    ],
)
def test_the_reference_shares_random_values_and_converts_old_operators(onnxc_cli, text):
    write("m.onnxtxt", text + '\ntest "t" () => reference')
    assert onnxc_cli("run", "m.onnxtxt", "--backend", "both").status == 0
    assert onnxc_cli("test", "m.onnxtxt").out.endswith("1 passed, 0 failed\n")


@pytest.mark.slow
def test_tract_as_a_third_backend(onnxc_cli):
    pytest.importorskip("tract")
    write(
        "m.onnxtxt",
        """const T = float
        g (T[2, 3] x) => (y) { y = Abs(x) + x }
        test "all" for T in [float, double, int32], opset in [13, 18] () => reference
        test "wrong" (x = T[2, 3] {1, ...}) => (y = T[2, 3] {3, ...})""",
    )
    write("n.onnxtxt", 'g (float[2, 2] x) => (y) { y = Det(x) }\ntest "det" () => reference')
    outcome = onnxc_cli("test", ".", "--backend", ROOT / "examples/parts/tract_backend.py")
    assert outcome.out.endswith("6 passed, 1 failed, 1 unsupported\n"), outcome


def test_what_a_worker_gives_is_saved_in_its_own_type(onnxc_cli):
    write("m.onnxtxt", "g (int64 x) => (y) { y = x + 1 }")
    onnxc_cli("run", "m.onnxtxt", "--input", f"x={2**60}", "--timeout", "60", "-o", "y.npz")
    assert np.load("y.npz")["y"].item() == 2**60 + 1
