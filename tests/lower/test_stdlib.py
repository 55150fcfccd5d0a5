"""Each library function against NumPy, at the oldest and at later opsets."""

import math

import numpy as np
import onnx
import pytest
from safetensors.numpy import load_file

import onnxc
from onnxc.driver.imports import standard_file, standard_modules
from onnxc.driver.reference import definitions, doc_comment
from support import ROOT, floats, in_onnxruntime


def softmax(x):
    shifted = np.exp(x - x.max(-1, keepdims=True))
    return shifted / shifted.sum(-1, keepdims=True)


def gelu(x):
    return 0.5 * x * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))


def gelu_tanh(x):
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def silu(x):
    return x / (1 + np.exp(-x))


def standardize(x, axis=-1):
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + 1e-5)


def attention(q, k, v, causal=False):
    scores = q @ k.swapaxes(-1, -2) / math.sqrt(q.shape[-1])
    seen = np.tri(*scores.shape[-2:], k.shape[-2] - q.shape[-2], bool)
    return softmax(np.where(seen, scores, -np.inf) if causal else scores) @ v


def heads(count, *qkv):
    parts = zip(*(np.split(each, count, -1) for each in qkv), strict=True)
    return np.concatenate([attention(*each, causal=True) for each in parts], -1)


def block(count, x, g, b, w_qkv, b_qkv, w_out, b_out, s, t, w_up, b_up, w_down, b_down):
    x = x + heads(count, *np.split((standardize(x) * g + b) @ w_qkv + b_qkv, 3, -1)) @ w_out + b_out
    return x + gelu_tanh((standardize(x) * s + t) @ w_up + b_up) @ w_down + b_down


def rotary(x, offset=0, base=10000):
    half = x.shape[-1] // 2
    turned = (x[..., :half] + 1j * x[..., half:]) * np.exp(
        1j * np.outer(offset + np.arange(x.shape[-2]), base ** (-np.arange(half) / half))
    )
    return np.concatenate([turned.real, turned.imag], -1)


def grouped(q, k, v):
    return attention(q, *(each.repeat(q.shape[1] // k.shape[1], 1) for each in (k, v)), True)


def rms_norm(x, scale, epsilon=1e-6):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon) * scale


def conv(x, kernel, bias=0):
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    return np.einsum("nchwij,ocij->nohw", windows, kernel) + np.reshape(bias, (-1, 1, 1))


def conv_bn_relu(x, kernel, *statistics):
    scale, bias, mean, variance = (each[:, None, None] for each in statistics)
    return np.maximum(
        (conv(x, kernel)[..., ::2, ::2] - mean) / np.sqrt(variance + 1e-5) * scale + bias, 0
    )


def unit(x, axis=-1):
    return x / np.linalg.norm(x, axis=axis, keepdims=True)


def random(*shapes):
    return [floats(*shape, seed=seed) for seed, shape in enumerate(shapes)]


BLOCK = [
    (2, 3, 4),
    (4,),
    (4,),
    (4, 12),
    (12,),
    (4, 4),
    (4,),
    (4,),
    (4,),
    (4, 8),
    (8,),
    (8, 4),
    (4,),
]
CASES = [
    ("nn.Linear", random((2, 3), (3, 4), (4,)), lambda x, w, b: x @ w + b),
    (
        "nn.MLP",
        random((2, 3), (3, 4), (4,), (4, 2), (2,)),
        lambda x, w, b, v, c: gelu(x @ w + b) @ v + c,
    ),
    ("nn.LayerNorm", random((2, 5), (5,), (5,)), lambda x, s, b: standardize(x) * s + b),
    ("nn.RMSNorm", random((2, 5), (5,)), rms_norm),
    ("nn.Gelu", random((7,)), gelu),
    ("nn.GeluTanh", random((7,)), gelu_tanh),
    ("nn.SiLU", random((7,)), silu),
    (
        "nn.SwiGLU",
        random((2, 3), (3, 4), (3, 4), (4, 2)),
        lambda x, g, u, d: (silu(x @ g) * (x @ u)) @ d,
    ),
    ("nn.ScaledDotProductAttention", random((3, 4), (5, 4), (5, 2)), attention),
    (
        "nn.ScaledDotProductAttention <causal = 1>",
        random((2, 3, 4), (2, 5, 4), (2, 5, 2)),
        lambda *qkv: attention(*qkv, True),
    ),
    (
        "nn.MultiHeadAttention <heads = 2, causal = 1>",
        random(*[(2, 3, 4)] * 3),
        lambda *qkv: heads(2, *qkv),
    ),
    ("nn.RotaryEmbedding", random((2, 5, 8)), rotary),
    ("nn.RotaryEmbedding", [floats(2, 5, 8), np.array(7)], rotary),
    ("nn.Linear", random((2, 3), (3, 4)), np.matmul),
    (
        "nn.GroupedQueryAttention <causal = 1>",
        random((2, 6, 3, 4), (2, 2, 5, 4), (2, 2, 5, 7)),
        grouped,
    ),
    (
        "math.L2Normalize",
        [np.float32([[3e30, 4e30], [0, 0], [3e-13, 4e-13]])],
        lambda _: [[0.6, 0.8], [0, 0], [0.3, 0.4]],
    ),
    ("nn.TransformerBlock <heads = 2, causal = 1>", random(*BLOCK), lambda *all: block(2, *all)),
    (
        "nn.ConvBnRelu <strides = [2, 2], pads = [1, 1, 1, 1]>",
        [*random((1, 2, 5, 5), (3, 2, 3, 3), (3,), (3,), (3,)), np.float32([1, 2, 3])],
        conv_bn_relu,
    ),
    (
        "nn.ResidualBlock",
        random((1, 2, 4, 4), (3, 2, 3, 3), (3,), (2, 3, 3, 3), (2,)),
        lambda x, k, b, m, c: np.maximum(x + conv(np.maximum(conv(x, k, b), 0), m, c), 0),
    ),
    (
        "nn.MeanPool",
        [floats(2, 3, 4), np.int64([[1, 1, 0], [0, 0, 0]])],
        lambda x, _: [x[0, :2].mean(0), np.zeros(4)],
    ),
    (
        "math.LogSumExp",
        [np.float32([[1000, 1001], [-np.inf, -np.inf], [1, 2]])],
        lambda x: np.logaddexp.reduce(x, -1),
    ),
    ("math.L2Normalize <axis = 0>", random((3, 4)), lambda x: unit(x, 0)),
    ("math.CosineSimilarity", random((3, 4), (3, 4)), lambda a, b: (unit(a) * unit(b)).sum(-1)),
    ("math.Standardize <axis = 0>", random((5, 2)), lambda x: standardize(x, 0)),
    ("losses.MSE", random((3, 4), (3, 4)), lambda a, b: ((a - b) ** 2).mean()),
    (
        "losses.CrossEntropy",
        [floats(2, 4), np.int64([3, 0])],
        lambda x, labels: -np.log(softmax(x)[[0, 1], labels]).mean(),
    ),
    (
        "vision.Normalize",
        random((2, 3, 2, 2), (3,), (3,)),
        lambda x, m, d: (x - m[:, None, None]) / d[:, None, None],
    ),
    ("vision.ChannelsFirst", random((1, 2, 4, 3)), lambda x: np.moveaxis(x, -1, 1)),
    ("vision.ChannelsLast", random((1, 3, 2, 4)), lambda x: np.moveaxis(x, 1, -1)),
    ("vision.BoxesToCorners", [np.float32([[2, 3, 2, 4]])], lambda _: [[1, 1, 3, 5]]),
    ("vision.BoxesToCenters", [np.float32([[1, 1, 3, 5]])], lambda _: [[2, 3, 2, 4]]),
    (
        "vision.IoU",
        [
            np.float32([[0, 0, 2, 2], [5, 5, 5, 5]]),
            np.float32([[1, 1, 3, 3], [0, 0, 2, 2], [7, 7, 7, 7]]),
        ],
        lambda *_: [[1 / 7, 1, 0], [0, 0, 0]],
    ),
]


@pytest.mark.parametrize("opset", [18, 21, 24])
@pytest.mark.parametrize(("call", "arrays", "reference"), CASES, ids=[each[0] for each in CASES])
def test_against_numpy(call, arrays, reference, opset):
    feeds = {f"a{index}": array for index, array in enumerate(arrays)}
    inputs = ", ".join(
        f"{a.dtype.name.removesuffix('32')}{list(a.shape) or ''} {name}"
        for name, a in feeds.items()
    )
    model = onnxc.compile(
        f'<opset_import: ["" : {opset}]> import {call.split(".")[0]} g ({inputs}) => (y) {{ y = {call} ({", ".join(feeds)}) }}'
    )
    onnx.checker.check_model(model, full_check=True)
    assert "double" not in onnxc.to_text(model)
    np.testing.assert_allclose(
        in_onnxruntime(model, **feeds)[0], reference(*arrays), rtol=1e-4, atol=1e-5
    )


def test_a_double_keeps_the_digits_of_a_literal():
    model = onnxc.compile(
        "import nn g (double[3] x, float[3] z) => (y, w) { y = nn.Gelu(x) w = nn.Gelu(z) }"
    )
    assert "0.7071067811865476" in onnxc.to_text(model)


def test_an_onnx_function_passes_its_attribute_to_a_def_that_is_expanded():
    model = onnxc.compile("""
        import nn
        g (float[5, 8] x) => (y) { y = my.Turn <base = 9.0> (x) }
        <domain: "my", opset_import: ["" : 21]>
        Turn <base> (x) => (y) { y = nn.RotaryEmbedding <base = @base> (x) }""")
    x = floats(5, 8)
    np.testing.assert_allclose(in_onnxruntime(model, x=x)[0], rotary(x, base=9), atol=1e-5)


@pytest.mark.parametrize("call", ["nn.RMSNorm(x, x)", "nn.RotaryEmbedding(x)", "nn.MeanPool(x, x)"])
def test_too_old_an_opset_is_one_error_at_the_import(call):
    text = f'<opset_import: ["" : 13]>\nimport nn\ng (float[2, 2] x) => (y) {{ y = {call} }}'
    (error,) = onnxc.check(text)
    assert (error.code, error.line) == ("needs_opset", 2)
    assert "--opset 13" in error.help


TEXT = 'Constant <value_strings = ["Ab c", " dE"]> ()'


def text(*strings):
    return f"Constant <value_strings = {list(strings)}> ()".replace("'", '"')


EXTENSIONS = [
    ("NegPos([-1, 2])", [[-1, 0], [0, 2]]),
    ("Inverse([[2, 0], [0, 4]])", [[[0.5, 0], [0, 0.25]]]),
    ("SegmentSum([[1], [2], [4]], [0, 0, 1])", [[[3], [4]]]),
    (f"StringUpper({TEXT})", [["AB C", " DE"]]),
    (f"StringLower({TEXT})", [["ab c", " de"]]),
    (f"StringStrip({TEXT})", [["Ab c", "dE"]]),
    (f"StringLength({TEXT})", [[4, 3]]),
    (f"StringEqual({TEXT}, {text(' dE')})", [[False, True]]),
    (f"StringConcat({TEXT}, {text('1', '2')})", [["Ab c1", " dE2"]]),
    (f"StringJoin({TEXT}, {text('+')}, [0])", [["Ab c+ dE"]]),
    (
        f"StringSplit({TEXT}, {text(' ')}, [true])",
        [[[0, 0], [0, 1], [1, 0]], ["Ab", "c", "dE"], [2, 2]],
    ),
    (f"StringECMARegexReplace({TEXT}, {text('[A-Z]')}, {text('_')})", [["_b c", " d_"]]),
    (
        f'BertTokenizer <vocab_file = e"[UNK]\\n[CLS]\\n[SEP]\\nab\\n[PAD]\\n[MASK]"> ({text("Ab c")})',
        [[1, 3, 0, 2], [0] * 4, [1] * 4],
    ),
    (
        f'GPT2Tokenizer <vocab = e"{{\\"a\\":0,\\"b\\":1,\\"ab\\":2,\\"<|endoftext|>\\":3}}", merges = e"#version: 0.2\\na b"> ({text("abb")})',
        [[[2, 1]], [[1, 1]]],
    ),
]


@pytest.mark.parametrize(
    ("call", "expected"), EXTENSIONS, ids=[each[0].split("(")[0][:20] for each in EXTENSIONS]
)
def test_externs_against_the_real_package(call, expected):
    names = ", ".join(f"y{index}" for index in range(len(expected)))
    outputs = onnxc.run(
        f"import extensions g () => ({names}) {{ {names} = extensions.{call} }}",
        custom_ops=["onnxruntime_extensions"],
    )
    assert [each.tolist() for each in outputs.values()] == expected


def test_every_function_is_documented_and_tested():
    tested = {each[0].split()[0] for each in CASES} | {
        f"extensions.{each[0].split('(')[0].split()[0]}" for each in EXTENSIONS
    }
    files = {module: standard_file(path) for module, path in standard_modules().items()}
    documented = {
        f"{module}.{name}"
        for module, file in files.items()
        for name, item in definitions(file).items()
        if doc_comment(file, item)
    }
    # The tests of rules have these two.
    assert documented == tested | {"match.Either", "match.When"}


def test_the_gpt2_example_on_its_tiny_weights():
    path = ROOT / "examples/gpt2.onnxtxt"
    assert len(path.read_text().splitlines()) <= 35
    weights = {
        name.removeprefix("transformer."): each
        for name, each in load_file(ROOT / "examples/gpt2/model.safetensors").items()
    }
    tokens = np.int64([[3, 1, 4, 1, 5], [2, 7, 1, 8, 2]])
    x = weights["wte.weight"][tokens] + weights["wpe.weight"][:5]
    layers = ("ln_1", "attn.c_attn", "attn.c_proj", "ln_2", "mlp.c_fc", "mlp.c_proj")
    for index in range(6):
        x = block(
            12,
            x,
            *(
                weights[f"h.{index}.{layer}.{part}"]
                for layer in layers
                for part in ("weight", "bias")
            ),
        )
    expected = (standardize(x) * weights["ln_f.weight"] + weights["ln_f.bias"]) @ weights[
        "wte.weight"
    ].T
    np.testing.assert_allclose(
        in_onnxruntime(onnxc.compile_file(path), tokens=tokens)[0], expected, atol=1e-3
    )


def llama_logits(weights, tokens):
    def layer(x, w):
        def split(name):
            projected = rms_norm(x, w("input_layernorm"), 1e-5) @ w(f"self_attn.{name}_proj").T
            return projected.reshape(*x.shape[:2], -1, 64).swapaxes(1, 2)

        each = grouped(rotary(split("q"), base=1e5), rotary(split("k"), base=1e5), split("v"))
        x = x + each.swapaxes(1, 2).reshape(*x.shape[:2], -1) @ w("self_attn.o_proj").T
        h = rms_norm(x, w("post_attention_layernorm"), 1e-5)
        return (
            x + (silu(h @ w("mlp.gate_proj").T) * (h @ w("mlp.up_proj").T)) @ w("mlp.down_proj").T
        )

    x = weights["model.embed_tokens.weight"][tokens]
    for index in range(2):
        x = layer(x, lambda name, index=index: weights[f"model.layers.{index}.{name}.weight"])
    return (
        rms_norm(x[:, -1], weights["model.norm.weight"], 1e-5)
        @ weights["model.embed_tokens.weight"].T
    )


def test_the_llama_example_equals_decoding_without_a_cache():
    path = ROOT / "examples/llama.onnxtxt"
    assert len(path.read_text().splitlines()) <= 80
    stored = load_file(ROOT / "examples/llama/model.safetensors")
    weights = {name: each.astype(np.float64) for name, each in stored.items()}
    tokens = prompt = np.int64([[3, 1, 4], [2, 7, 1]])
    for _ in range(8):
        tokens = np.c_[tokens, llama_logits(weights, tokens).argmax(-1)]
    (found,) = in_onnxruntime(onnxc.compile_file(path), prompt=prompt, steps=np.array(8))
    assert found.tolist() == tokens[:, 3:].tolist()
    assert len(np.unique(found)) > 3


def test_the_detection_example_against_numpy():
    pred = np.random.default_rng(0).random((60, 7), np.float32) * np.float32([9, 9, 8, 8, 1, 1, 1])
    corners = np.c_[pred[:, :2] - pred[:, 2:4] / 2, pred[:, :2] + pred[:, 2:4] / 2]

    def overlap(a, b):
        sides = np.minimum(corners[a, 2:], corners[b, 2:]) - np.maximum(
            corners[a, :2], corners[b, :2]
        )
        shared = sides.clip(0).prod()
        return shared / (pred[a, 2:4].prod() + pred[b, 2:4].prod() - shared)

    kept = []
    for label, scores in enumerate(pred[:, 4:].T):
        for box in np.argsort(-scores):
            if scores[box] > 0.25 and all(
                overlap(box, other) <= 0.5 for other, its in kept if its == label
            ):
                kept.append((box, label))
    rows, labels = np.transpose(kept)
    boxes, scores, classes = in_onnxruntime(
        onnxc.compile_file(ROOT / "examples/detection.onnxtxt"), pred=pred
    )
    assert 10 < len(kept) < (pred[:, 4:] > 0.25).sum()
    np.testing.assert_array_equal(classes, labels)
    np.testing.assert_array_equal(scores, pred[rows, 4 + labels])
    np.testing.assert_allclose(boxes, corners[rows], atol=1e-6)


def test_upstream_reads_the_plain_example():
    path = ROOT / "examples/plain.onnxtxt"
    for model in (onnx.parser.parse_model(path.read_text()), onnxc.compile_file(path)):
        assert in_onnxruntime(model, X=np.float32([1, 3]), count=np.array(2))[0].tolist() == [4, 12]


def test_the_examples_pass_and_are_formatted(onnxc_cli):
    examples = ROOT / "examples"
    outcome = onnxc_cli(
        "test", examples, "--strict", "--custom-ops", examples / "parts/custom_ops.py"
    )
    assert (outcome.status, outcome.err) == (0, "")
    assert [each.stem for each in examples.glob("*.onnxtxt") if str(each) not in outcome.out] == [
        "plain"
    ]
    assert onnxc_cli("fmt", "--diff", examples, ROOT / "stdlib") == (0, "", "")
