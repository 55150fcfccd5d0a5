"""What a page and an .svg hold. test_browser.py has what they do."""

import random
import re
import webbrowser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

import exported
import onnxc
import random_inputs
from onnxc.support import limits
from onnxc.testing import random_model
from pages import data_of, outline_of, titles_on
from support import RELU, ROOT, floats, write

UNARY = [
    "Relu",
    "Neg",
    "Abs",
    "Sin",
    "Cos",
    "Tanh",
    "Exp",
    "Erf",
    "Sigmoid",
    "Softplus",
    "Floor",
    "Atan",
]


def contents_of(model, **options):
    return data_of(onnxc.view(model, **options).html)["models"][0]


def operator_of(contents, item):
    return contents["operators"][item["operator"]][0] if "operator" in item else None


def tangle(count, reach, seed=0):
    """No names and no repeats. Each Sum reads up to `reach` earlier values."""
    rng, lines = random.Random(seed), []
    for at in range(1, count + 1):
        earlier = [f"v{each}" for each in range(max(at - reach, 0), at)]
        is_sum = reach > 10 or rng.random() < 0.3
        lines.append(
            f"v{at} = "
            + (f"Sum({', '.join(earlier)})" if is_sum else f"{rng.choice(UNARY)}(v{at - 1})")
        )
    return f"g (float[N] v0) => (v{count}) {{\n" + "\n".join(lines) + "\n}"


def test_an_export_has_its_layers_folded(snapshot):
    snapshot("page_levels.txt", outline_of(onnxc.view(exported.decoder()).html))


def test_a_source_is_folded_by_its_own_defs(snapshot):
    snapshot(
        "page_levels_of_a_source.txt", outline_of(onnxc.view(ROOT / "examples/gpt2.onnxtxt").html)
    )


def test_costs_are_those_of_info():
    model = exported.decoder()
    contents = contents_of(model)
    costs = {
        each["path"]: each for each in onnxc.info(model, dims=contents["assumedSizes"])["modules"]
    }
    modules = [each for each in contents["items"] if each.get("kind") in ("model", "module")]
    assert len(modules) > 10
    for each in modules:
        expected = costs[each.get("path", "")]
        assert [each.get(key, 0) for key in ("nodes", "parameters", "macs")] == [
            expected[key] for key in ("nodes", "parameters", "macs")
        ]


@pytest.mark.parametrize(("count", "reach"), [(1500, 4), (150, 150)])
def test_no_level_of_a_flat_model_is_too_large(count, reach):
    contents = contents_of(onnxc.compile(tangle(count, reach)))
    sizes = [
        sum(isinstance(box, int) for box in each["level"]["boxes"])
        for each in contents["items"]
        if "level" in each
    ]
    assert sizes[0] <= 24 and max(sizes) <= 48
    assert sum("operator" in each for each in contents["items"]) == count


def assert_whole(contents):
    """Each node has one box, and each value that it reads has an arrow there or is written in it."""
    items, values = contents["items"], contents["values"]
    boxes = [box for each in items if "level" in each for box in each["level"]["boxes"]]
    drawn = [at for at, each in enumerate(items) if "kind" not in each and "isConstant" not in each]
    assert (
        sorted(each for each in boxes if isinstance(each, int) and "kind" not in items[each])
        == drawn
    )
    for at in drawn:
        level = items[items[at]["parent"]]["level"]
        arriving = {v for _, end, *own in level["arrows"] if level["boxes"][end] == at for v in own}
        for value in set(items[at].get("inputs", ())) - arriving - {-1}:
            is_size = contents["texts"][values[value]["type"]].startswith(("int", "uint", "bool"))
            assert is_size or values[value]["role"] in ("weight", "constant")
        assert arriving <= set(items[at].get("inputs", ()))


def test_random_models_are_drawn_whole():
    for seed in range(25):
        assert_whole(contents_of(random_model(seed, nodes=[8, 60][seed % 2])))


def test_any_protobuf_has_a_page():
    models = (random_inputs.random_model(random.Random(seed)) for seed in range(60))
    pages = [contents_of(each) for each in models if each.ByteSize() and each.HasField("graph")]
    assert sum(bool(each["problems"]) for each in pages) > 20


def test_each_node_is_found_in_the_readable_source():
    contents = contents_of(exported.decoder())
    ((_, _, text),) = contents["source"]["pieces"]
    words = {"MatMul": "@", "Add": "+", "Mul": "*", "Gather": "["}
    nodes = [each for each in contents["items"] if "operator" in each and "isUnspelt" not in each]
    assert len(nodes) > 50
    for node in nodes:
        start, end, _ = contents["source"]["nests"][node["nest"]]
        name = operator_of(contents, node)
        assert text[start:end].startswith(name) or words[name] in text[start:end]


@pytest.mark.parametrize("form", ["binary", "broken", "lossless", "nested lists"])
def test_a_page_holds_no_weights_and_no_stack_traces(form):
    weight = np.arange(1, 25, dtype=np.float32).reshape(4, 6) + 0.1875
    model = onnxc.compile("g (float[N, 4] x) => (y) { y = Relu(x @ w) }", tensors={"w": weight})
    model.graph.node[0].doc_string = "secret/train.py(12): forward"
    model.graph.node[1].metadata_props.add(
        key="pkg.torch.onnx.stack_trace", value='File "secret.py", line 3'
    )
    if form == "broken":
        model.graph.node[1].op_type = "Rleu"
    given = onnxc.to_text(model) if form == "lossless" else model
    if form == "nested lists":
        given = f"g (float[N, 4] x) => (y) {{ w = {weight.tolist()}\n y = x @ w }}"
    page = onnxc.view(given).html
    assert "secret" not in page and "7.1875" not in page
    (statistics,) = (
        each["statistics"] for each in data_of(page)["models"][0]["values"] if "statistics" in each
    )
    assert statistics == {"min": "1.188", "max": "24.19", "bins": [99] * 24, "nonFinite": 0}


def test_nor_a_vocabulary_nor_a_path():
    words = ", ".join(f'"word{each}"' for each in range(40))
    page = onnxc.view(f"""<metadata_props: ["from": "/home/secret/model.pt"]>
    g () => (v, a, b) <string[40] v = {{{words}}}, float[9] a = {{1e-05, 2e-05, 3e-05, 4e-05, 5e-05, 6e-05, 7e-05, 8e-05, 9e-05}},
    float[2] b = ["location": "/home/secret/w.bin"]> {{}}""").html
    assert not re.search("word7|secret|7e-05", page)


def test_a_mistake_leaves_the_rest_as_it_is_drawn():
    page = onnxc.view("""g (float[2, 3] x) => (y) {
      y = x @ x + 1
      static for i in range(3) { y = Relu(y) * 2 }
    }""").html
    first = titles_on(page, data_of(page)["models"][0]["items"][0]["level"])
    assert first == ["x", "MatMul", "Add", "Relu, Mul × 3", "y"]


def test_a_range_is_exact_in_a_large_weight():
    weight = np.zeros(1 << 20, np.float16)
    weight[[12345, 777_777, 5]] = -3, 7, np.nan
    contents = contents_of(onnxc.compile("g () => (y) { y = Neg(w) }", tensors={"w": weight}))
    statistics = contents["values"][0]["statistics"]
    assert [statistics[key] for key in ("min", "max", "nonFinite")] == ["-3", "7", 1]
    assert statistics["bins"].index(99) == 7


def test_a_broken_model_has_its_errors_on_their_nodes(onnxc_cli):
    model = onnxc.compile("g (float[2] a, float[3] b) => (y) { t = Relu(a)  y = Add(t, a) }")
    model.graph.node[1].input[1] = "b"
    outcome = onnxc_cli(write("m.onnx", model), "-o", "m.html")
    assert outcome.status == 0 and "shape_mismatch" in outcome.err
    contents = data_of(Path("m.html").read_text())["models"][0]
    ((item,),) = (each["items"] for each in contents["problems"])
    assert operator_of(contents, contents["items"][item]) == "Add"


@pytest.mark.parametrize(
    "text", ["", "g (float[2] x) => (y) { y = Relu(x", "def F (x) => (y) { y = x }"]
)
def test_a_text_with_no_whole_graph_opens(text):
    assert contents_of(text)["source"]["pieces"] == [[0, 1, text]]


def test_a_transformed_model_is_what_is_shown(onnxc_cli):
    source = write("m.onnxtxt", "g (float[N] x) => (y) { y = Relu(x * 1) }")
    assert onnxc_cli(source, "-O", "-o", "m.html").status == 0
    page = Path("m.html").read_text()
    contents = data_of(page)["models"][0]
    assert titles_on(page, contents["items"][0]["level"]) == ["x", "Relu", "y"]
    assert "y = Relu(x)" in contents["source"]["pieces"][0][2]


def test_two_models(onnxc_cli, monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", lambda address: not opened.append(address))
    old = write("a.onnxtxt", "g (float[N] x) => (y) { t = Elu <alpha = 2> (x)  y = Neg(t) }")
    new = write(
        "b.onnxtxt", "g (float[N] x) => (y) { t = Elu <alpha = 3> (x)  u = Abs(t)  y = Neg(u) }"
    )
    assert onnxc_cli("view", old, new, "-o", "m.html").out == "m.html\n"
    assert opened == [Path("m.html").resolve().as_uri()]
    contents = data_of(Path("m.html").read_text())["models"][1]
    assert {
        (operator_of(contents, contents["items"][each["items"][0]]), each["kind"], *each["details"])
        for each in contents["changes"]
    } == {
        ("Elu", "changed", "alpha: 2 -> 3"),
        ("Abs", "added"),
        ("Neg", "rewired", "inputs: (t) -> (u)"),
    }


def test_a_page_never_takes_the_place_of_a_model(onnxc_cli):
    Path("m.html").symlink_to(write("b.onnxtxt", RELU))
    assert onnxc_cli("view", write("a.onnxtxt", RELU), "b.onnxtxt", "-o", "m.html").status == 1
    assert Path("b.onnxtxt").read_text() == RELU


def test_too_many_nodes_are_refused(onnxc_cli, monkeypatch):
    monkeypatch.setattr(limits, "PAGE_NODES", 5)
    assert "at most 5 nodes" in onnxc_cli(write("m.onnxtxt", tangle(6, 1)), "-o", "m.html").err


def test_an_svg_is_the_first_level(onnxc_cli):
    model = exported.decoder()
    assert onnxc_cli(write("m.onnx", model), "-o", "m.svg").status == 0
    texts = [each.text for each in ElementTree.parse("m.svg").iterfind(".//{*}text")]
    page = onnxc.view(model).html
    assert set(titles_on(page, data_of(page)["models"][0]["items"][0]["level"])) < set(texts)
    assert "Softmax" not in texts


@pytest.fixture
def shell(tmp_path):
    shell = InteractiveShell.instance(ipython_dir=str(tmp_path))
    shell.run_cell("%load_ext onnxc")
    yield shell
    InteractiveShell.clear_instance()


def test_a_cell_takes_consts_and_arrays_and_reports_its_tests(shell):
    shell.user_ns |= {"w": np.float32([[1, 2], [3, 4]]), "x": floats(9), "other": floats(3)}
    cell = """const K = 1
    g (float[2] x) => (y) { y = x @ w * K }
    test "right" (x = [1, 0]) => (y = [10, 20])
    test "wrong" (x = [1, 0]) => (y = [1, 2])"""
    with capture_output() as shown:
        assert shell.run_cell(f"%%onnxc scaled -D K=10\n{cell}").success
    assert shown.stdout == "ok   right\nFAIL wrong\n" and 'test "wrong" fails' in shown.stderr
    assert [each.name for each in shell.user_ns["scaled"].graph.initializer] == ["w"]
    assert shown.outputs[0].data["text/html"].startswith("<iframe")
    assert isinstance(shell.user_ns["scaled"], onnx.ModelProto)
