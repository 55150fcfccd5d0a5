"""What works by module: `info --modules`, `run --profile` and cuts."""

import json
import re

import numpy as np
import onnx
import pytest

import exported
import onnxc
from exported import HIDDEN, LAYERS, WIDTH, WORDS
from support import in_onnxruntime, write


@pytest.fixture
def decoder(onnxc_cli):
    return write("m.onnx", exported.decoder())


def by_path(model, **options):
    return {each["path"]: each for each in onnxc.info(model, **options)["modules"]}


def test_the_tree_has_its_repeats_folded(onnxc_cli, decoder, snapshot):
    snapshot("info_modules.txt", onnxc_cli("info", decoder, "--modules").out)


def test_costs_are_expressions_until_the_sizes_are_fixed(onnxc_cli, decoder):
    sizes = {"batch": 2, "seq": 3, "cached": 5}
    layer = 3 * WIDTH * WIDTH + 2 * (3 + 5) * WIDTH + 2 * WIDTH * HIDDEN
    expected = 2 * 3 * (LAYERS * layer + WIDTH * WORDS)
    assert eval(onnxc.info(decoder)["macs"], {}, sizes) == expected
    flags = [f"--dim={name}={size}" for name, size in sizes.items()]
    fixed = json.loads(onnxc_cli("info", decoder, "--modules", "--format", "json", *flags).out)
    assert fixed == onnxc.info(decoder, dims=sizes) and fixed["macs"] == expected
    mlp = by_path(decoder, dims=sizes)["layers.1.mlp"]
    assert (mlp["class"], mlp["nodes"], mlp["parameters"]) == ("MLP", 3, 2 * WIDTH * HIDDEN)
    assert mlp["activation_bytes"] == 2 * 3 * (2 * HIDDEN + WIDTH) * 4


def test_depth_limits_the_tree_and_no_weight_is_read(onnxc_cli, tmp_path):
    onnx.save(exported.decoder(), "m.onnx", save_as_external_data=True, location="weights")
    (tmp_path / "weights").unlink()
    layers = [f"layers.{each}" for each in range(LAYERS)]
    assert [*by_path("m.onnx", depth=1)] == ["", "embed", *layers, "head"]


def test_modules_come_from_the_older_exporters_names():
    text = """g (float[2, 2] x) => (y) {
      ["/net/net.0/fc/MatMul"] a = MatMul(x, x) ["/net/net.0/Relu"] b = Relu(a) ["/out/Neg"] y = Neg(b) }"""
    nodes = {path: each["nodes"] for path, each in by_path(text).items()}
    assert nodes == {"": 3, "net.0": 2, "net.0.fc": 1, "out": 1}


def test_with_no_names_the_repeats_are_the_modules():
    text = """g (float[1, 32] x) => (y) <%s> { y = x %s }"""
    weights = ", ".join(f"float[32, 32] w{each} = {{{each}, ...}}" for each in range(8))
    layers = (f"y = y + Relu(y @ w{2 * each}) @ w{2 * each + 1}" for each in range(4))
    found = by_path(text % (weights, f"static if true {{ {' '.join(layers)} }}"), depth=1)
    assert [each["macs"] for each in found.values()] == [8 * 1024, *[2 * 1024] * 4]


@pytest.mark.parametrize(
    "inputs, call, macs",
    [
        ("float[2, 1, 3, 4] a, float[5, 4, 6] b", "MatMul(a, b)", 2 * 5 * 3 * 6 * 4),
        ("float[4, 3] a, float[5, 4] b", "Gemm <transA = 1, transB = 1> (a, b)", 3 * 5 * 4),
        ("uint8[3, 4] a, uint8[4, 5] b", "MatMulInteger(a, b)", 3 * 5 * 4),
        (
            "float[1, 4, 9] a, float[6, 2, 3] b",
            "Conv <group = 2, strides = [2]> (a, b)",
            6 * 4 * 2 * 3,
        ),
        (
            "float[1, 4, 9] a, float[4, 5, 3] b",
            "ConvTranspose <strides = [2]> (a, b)",
            4 * 9 * 5 * 3,
        ),
        ("float[2, 3] a, float[3, 5] b", 'Einsum <equation = "ij,jk->ik"> (a, b)', 2 * 5 * 3),
        (
            "float[7, 2, 3] a, float[1, 20, 3] w, float[1, 20, 5] r",
            "LSTM <hidden_size = 5> (a, w, r)",
            7 * 2 * 20 * (3 + 5),
        ),
        (
            "float[1, 4, 3, 8] q, float[1, 2, 5, 8] k, float[1, 2, 5, 6] v",
            "Attention(q, k, v)",
            4 * 3 * 5 * (8 + 6),
        ),
        (
            "float[3, 32] a, uint8[4, 1, 16] b, float[4] s",
            "com.microsoft.MatMulNBits <K = 32, N = 4, bits = 4, block_size = 32> (a, b, s)",
            3 * 32 * 4,
        ),
        (
            "float[1, 3, 8] q, float[1, 5, 8] k",
            "com.microsoft.MultiHeadAttention <num_heads = 2> (q, k, k)",
            3 * 5 * (8 + 8),
        ),
        ("float[3, 4] a", "a * a + a", 0),
    ],
)
def test_macs_of_one_operator(inputs, call, macs):
    header = '<opset_import: ["" : 23, "com.microsoft" : 1]>'
    found = onnxc.info(f"{header} g ({inputs}) => (y) {{ y = {call} }}")
    assert (found["macs"], found["uncounted"]) == (macs, [])


def test_a_loop_counts_each_turn_and_what_cannot_be_counted_is_named(onnxc_cli):
    text = "g (float[2, 2] x, int64 n) => (y) { y = x for _ in range(%s) { y = y @ x } }"
    assert onnxc.info(text % 5)["macs"] == 5 * 8
    shown = onnxc_cli("info", write("m.onnxtxt", text % "n"), "--modules").out
    assert "MACs leave out 1 MatMul node: it is not known how often it runs" in shown


def test_a_profile_has_the_modules_and_the_operators(onnxc_cli, decoder, tmp_path):
    outcome = onnxc_cli("run", decoder, "--profile")
    shares = dict(re.findall(r"(?m)^ *(\S+(?: × \d+)?) +[\d.]+ +(\d+)%$", outcome.out))
    assert shares["(model)"] == "100" and {"layers.* × 4", "attn", "MatMul"} <= shares.keys()
    assert [each.name for each in tmp_path.iterdir()] == ["m.onnx"]


def test_one_flag_cuts_each_half(onnxc_cli, decoder):
    assert onnxc_cli(decoder, "--to", "layers.1", "-o", "a.onnx") == (0, "", "")
    assert onnxc_cli(decoder, "--from", "layers.2", "-o", "b.onnx") == (0, "", "")
    values = exported.feeds()
    for half in map(onnx.load, ("a.onnx", "b.onnx")):
        assert len(half.graph.input) == len(half.graph.output) == 5
        results = in_onnxruntime(
            half, **{each.name: values[each.name] for each in half.graph.input}
        )
        values |= zip((each.name for each in half.graph.output), results, strict=True)
    whole = exported.decoder()
    for each, expected in zip(
        whole.graph.output, in_onnxruntime(whole, **exported.feeds()), strict=True
    ):
        np.testing.assert_allclose(values[each.name], expected, atol=1e-5)


def test_a_module_is_exposed_and_a_misspelt_one_is_guessed(onnxc_cli, decoder):
    assert onnxc.transform(decoder, expose=["layers.0.mlp"]).graph.output[-1].name == "matmul_14"
    outcome = onnxc_cli(decoder, "--to", "layer.1", "-o", "a.onnx")
    assert outcome.status == 1 and "did you mean `layers.1`" in outcome.err


def test_a_value_inside_a_branch_is_named_as_such():
    text = """g (bool c, float x) => (y) { y = If <
      then_branch = a () => (float t) { inner = Neg(x) t = Neg(inner) },
      else_branch = b () => (float e) { e = Abs(x) }> (c) }"""
    with pytest.raises(onnxc.CompileError, match=r"`inner` is .*branch"):
        onnxc.transform(text, outputs=["inner"])


def test_new_and_fused_nodes_keep_their_module():
    text = """g (float[2, 3] x, float[3, 3] w, float[3] b) => (y) {
      ["/fc/MatMul"] product = MatMul(x, w) ["/fc/Add"] sum = Add(product, b)
      ["/act/Gelu"] y = Gelu(sum) }"""
    changed = onnxc.transform(text, opset=17, optimize=2)
    nodes = {path: each["nodes"] for path, each in by_path(changed).items()}
    assert nodes["fc"] == 1 and nodes["act"] == len(changed.graph.node) - 1 > 1


@pytest.mark.parametrize("output", ["out.onnx", "out.onnxtxt"])
def test_types_gives_the_outputs_their_sizes(onnxc_cli, output):
    text = "g (float[N, 2] x) => (float[?, ?, ?] y) { for _ in range(5) { yield y = -x } }"
    assert onnxc_cli(write("m.onnxtxt", text), "--types", "-o", output) == (0, "", "")
    sizes = onnxc.load(output).graph.output[0].type.tensor_type.shape.dim
    assert [each.dim_param or each.dim_value for each in sizes] == [5, "N", 2]
