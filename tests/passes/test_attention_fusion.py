"""Attention and RotaryEmbedding in `fuse`, and the parts of rules that they need."""

import numpy as np
import pytest

import onnxc
from support import RUNTIME_RELEASE, floats, in_onnxruntime, operators, write

pytestmark = pytest.mark.filterwarnings("ignore::onnxc.CompileWarning")
SIGNATURE = {
    "q": "float[B, 4, S, 8]",
    "k": "float[B, 2, S, 8]",
    "v": "float[B, 2, S, 8]",
    "past_k": "float[B, 2, P, 8]",
    "past_v": "float[B, 2, P, 8]",
    "padding": "bool[B, 1, 1, S]",
    "angles": "float[1, S, 4]",
}
SIZES = {"B": 2, "S": 3, "P": 5}
KEYS = "Transpose <perm = [0, 1, 3, 2]> (q)"
PARTED = "Reshape(Transpose <perm = [0, 2, 1]> (Reshape(q, [-1, S, 8])), [B, 4, 8, S])"
SQUARE = "Expand(padding, [B, 1, S, S])"
MASKING = {"Where", "Equal", "Expand", "Shape", "Concat", "Gather", "Unsqueeze"}
LEAST = "-3.4028235e38"


def model_of(body, outputs="y"):
    used = {name: type for name, type in SIGNATURE.items() if name == "q" or f"({name}" in body}
    inputs = ", ".join(f"{type} {name}" for name, type in used.items())
    model = onnxc.compile(f'<opset_import: ["" : 23]> g ({inputs}) => ({outputs}) {{ {body} }}')
    feeds = {}
    for seed, each in enumerate(model.graph.input):
        tensor = each.type.tensor_type
        data = floats(
            *(dim.dim_value or SIZES[dim.dim_param] for dim in tensor.shape.dim), seed=seed
        )
        if tensor.elem_type == 9:  # with one row that is all masked
            data = data > -0.5
            data[0, 0, 0] = False
        feeds[each.name] = data
    return model, feeds


def fused(body, outputs="y"):
    model, feeds = model_of(body, outputs)
    changed = onnxc.transform(model, rewrite="fuse", optimize=2)
    pairs = zip(in_onnxruntime(changed, **feeds), in_onnxruntime(model, **feeds), strict=True)
    for got, want in pairs:
        np.testing.assert_allclose(got, want, atol=1e-5, strict=True)
    return changed.graph


@pytest.mark.skipif(RUNTIME_RELEASE < (1, 32), reason="gives NaN for a row with no key")
@pytest.mark.parametrize(
    ("scores", "others"),
    [
        (f"q @ {KEYS}", set()),
        (f"q @ {KEYS} / 2.8", set()),
        (f"(q * 0.6) @ ({PARTED} * 0.6)", set()),
        (f"q @ {KEYS} + Where(Trilu <upper = 0> (Expand(1.0, [S, S])) == 0, -inf, 0.0)", set()),
        (f"q @ {KEYS} * 0.3 + Where({SQUARE}, 0.0, {LEAST})", MASKING),
        (f"q @ {KEYS} + Where({SQUARE}, [0.0], [-inf])", MASKING),
        (
            f"q @ {KEYS} + Where(padding, 0.0, {LEAST})",
            MASKING,
        ),
    ],
)
def test_each_form_gives_one_node_with_the_same_results(scores, others):
    graph = fused(f"p = Softmax({scores})\ny = Where(IsNaN(p), 0, p) @ q")
    assert set(operators(graph)) - others == {"Attention"}


def test_groups_and_a_cache():
    repeated = "Reshape(Expand({}[:, :, None], [B, 2, 2, P + S, 8]), [B, 4, P + S, 8])"
    graph = fused(
        f"""keys = Concat <axis = -2> (past_k, Identity(k))
        values = Concat <axis = -2> (past_v, Identity(v))
        y = Softmax(q @ Transpose <perm = [0, 1, 3, 2]> ({repeated.format("keys")})) @ {repeated.format("values")}""",
        "y, keys, values",
    )
    assert [(each.op_type, each.input, each.output) for each in graph.node] == [
        ("Attention", ["q", "k", "v", "", "past_k", "past_v"], ["y", "keys", "values"])
    ]


@pytest.mark.parametrize(
    ("body", "stays"),
    [
        (f"y = Softmax <axis = 2> (q @ {KEYS}) @ q", "Softmax"),
        (f"y = Softmax(q @ {KEYS} * -0.5) @ q", "Attention"),
        (
            "t = Tile(k, [1, 2, 1, 1])\ny = Softmax(q @ Transpose <perm = [0, 1, 3, 2]> (t)) @ t",
            "Tile",
        ),
        (
            "t = Reshape(Expand(Unsqueeze(k, [1]), [B, 2, 2, S, 8]), [B, 4, S, 8])\n"
            "y = Softmax(q @ Transpose <perm = [0, 1, 3, 2]> (t)) @ t",
            "Expand",
        ),
    ],
)
def test_near_misses_keep_their_results(body, stays):
    graph = fused(body)
    assert stays in operators(graph) or "Softmax" in operators(graph)
    assert all(each.f > 0 for node in graph.node for each in node.attribute if each.name == "scale")


@pytest.mark.parametrize(("middle", "factor", "count"), [(4, "", 1), (4, " * 1.2", 1), (3, "", 0)])
def test_rotary_embedding(middle, factor, count):
    halves = f"-Slice(q, [{middle}], [9223372036854775807], [3], [1]), Slice(q, [0], [{middle}], [3], [1])"
    graph = fused(
        f"""twice = Concat <axis = -1> (angles, angles)
        rotated = Concat <axis = -1> ({halves})
        y = q * Unsqueeze(Cos(twice){factor}, [1]) + rotated * Unsqueeze(Sin(twice){factor}, [1])"""
    )
    assert operators(graph).count("RotaryEmbedding") == count


def test_the_keys_four_nodes_become_one_transpose():
    text = f"g (float[B, S, 4, 8] x) => (y) {{ q = Transpose <perm = [0, 2, 1, 3]> (x)\ny = {PARTED} }}"
    model, x = onnxc.transform(text, optimize=1), floats(2, 3, 4, 8)
    assert operators(model.graph) == ["Transpose"]
    np.testing.assert_array_equal(in_onnxruntime(model, x=x)[0], x.transpose(0, 2, 3, 1))


RULE = """import match
rule product <by = 1.0> (float[M, K] a, float[K, N] b, float[N] bias?) => (y) {
  product = match.Either(a @ b / @by, a @ b)
  y = Relu(match.Either(product + bias, product))
} => {
  y = Relu(Gemm <alpha = (1 / @by)> (match.When <holds = (K > 1)> (a), b, bias))
}"""


@pytest.mark.parametrize(
    ("depth", "expression", "found"),
    [
        (3, "a @ b / 4 + c", [(0.25, ["a", "b", "c"])]),
        (3, "a @ b + c", [(1, ["a", "b", "c"])]),
        (3, "a @ b / 2", [(0.5, ["a", "b", ""])]),
        (3, "a @ b / 0", []),
        (1, "a @ b + c", []),
        ("K", "a @ b + c", []),
    ],
)
def test_choices_conditions_and_computed_attributes(depth, expression, found):
    inputs = f"float[2, {depth}] a, float[{depth}, 5] b, float[5] c"
    graph = onnxc.transform(f"g ({inputs}) => (y) {{ y = Relu({expression}) }}", rewrite=RULE).graph
    gemms = [node for node in graph.node if node.op_type == "Gemm"]
    assert [(node.attribute[0].f, node.input) for node in gemms] == found


def test_every_form_of_a_rule_is_tested(onnxc_cli):
    assert onnxc_cli("test", write("r.onnxtxt", RULE)).out.endswith("1 passed, 0 failed\n")
    wrong = RULE.replace("product + bias, product", "product + bias, -product")
    assert onnxc_cli("test", write("r.onnxtxt", wrong)).out.endswith("0 passed, 1 failed\n")


def test_too_many_forms_are_refused():
    steps = "\n".join(f"x{at + 1} = match.Either(-x{at}, Abs(x{at}))" for at in range(9))
    rule = f"import match\nrule r (x0) => (y) {{ {steps}\ny = Relu(x9) }} => {{ y = x0 }}"
    with pytest.raises(onnxc.CompileError, match="more than 256 forms"):
        onnxc.transform("g (float[2] x) => (y) { y = Relu(x) }", rewrite=rule)
