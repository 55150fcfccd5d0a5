import bz2
import gzip
import lzma
import random
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import onnxc
from random_inputs import TOKEN
from support import (
    ONNX_RELEASE,
    ONNXC,
    RELU,
    ROOT,
    SAMPLE,
    essence,
    floats,
    in_onnxruntime,
    node_cases,
    write,
)

WEIGHT = floats(40, 40)
LAYER = "g (float[1,40] X) => (Y) <float[2] small = {1, 2}> { Y = Elu <alpha = 0.1> (X @ W)\n_s = small }"


def layer(weight=WEIGHT):
    return onnxc.compile(LAYER, tensors={"W": weight})


def test_onnxs_own_models_come_back_the_same():
    for case in node_cases()[3::7]:
        assert essence(
            onnxc.compile(
                onnxc.to_text(case.model).replace(
                    "\n", "  # onnxc: allow runtime_opset, deprecated\n"
                )
            )
        ) == essence(case.model), case.name


def test_nan_payloads_survive():
    bits = np.uint32([0x7FC00000, 0xFFC00001, 0x7F800001] * 2000)
    model = onnxc.parse_model("g () => () {}")
    model.graph.initializer.extend(
        numpy_helper.from_array(each, "k")
        for each in (bits.view(np.float32), np.uint16([0x7C01]).view(np.float16))
    )
    assert essence(onnxc.parse_model(onnxc.to_text(model))) == essence(model)


def test_decimals_are_the_shortest():
    text = onnxc.to_text(
        onnxc.parse_model("g () => () <float a = {0.10000000149}, float16 b = {0.0999755859}> {}")
    )
    assert text.count("{0.1}") == 2


def test_unknown_fields_get_a_warning():
    model = onnx.ModelProto.FromString(onnxc.compile(RELU).SerializeToString() + b"\xf8\x07\x01")
    with pytest.warns(onnxc.CompileWarning, match="field 127 of ModelProto"):
        onnxc.to_text(model)


def test_weights_go_to_a_side_file_and_come_back(onnxc_cli, snapshot):
    assert onnxc_cli(write("m.onnx", layer()), "-o", "m.onnxtxt") == (0, "", "")
    snapshot("side_file.txt", Path("m.onnxtxt").read_text())
    Path("elsewhere").mkdir()
    assert onnxc_cli("m.onnxtxt", "-o", "elsewhere/m.onnx").status == 0
    assert essence(onnx.load("elsewhere/m.onnx", load_external_data=False)) == essence(layer())
    assert onnxc_cli("m.onnxtxt", "-o", "elsewhere/apart.onnx", "--external-data").status == 0
    assert Path("elsewhere/apart.onnx").stat().st_size < 1000
    np.testing.assert_array_equal(
        *(in_onnxruntime(each, X=WEIGHT[:1]) for each in ("elsewhere/apart.onnx", layer()))
    )


def test_standard_output_has_summaries(onnxc_cli):
    text = onnxc_cli(write("m.onnx", layer())).out
    assert '{summary: "sha256:' in text
    assert text != onnxc_cli(write("m.onnx", layer(WEIGHT + 1))).out
    assert "-o model.onnxtxt" in onnxc_cli("-", "-o", "n.onnx", stdin=text).err


@pytest.mark.parametrize("output", ["m.onnxtxt", "n.onnx"])
def test_a_side_file_that_the_input_needs_is_kept(onnxc_cli, output):
    onnx.save(layer(), "m.onnx", save_as_external_data=True, location=f"{output}.data")
    data = write(f"{output}.data", Path(f"{output}.data").read_bytes() + b"more").read_bytes()
    assert onnxc_cli("m.onnx", "-o", output).status == 0
    assert Path(f"{output}.data").read_bytes() == data
    assert onnxc_cli("diff", "m.onnx", output) == (0, "", "")


def test_types(onnxc_cli, snapshot):
    text = onnxc_cli(
        write("m.onnx", onnxc.compile(RELU.replace("Relu(A)", "Relu(Reshape(A * 2, Shape(A)))"))),
        "--types",
    ).out
    snapshot("types.txt", text)
    assert essence(onnxc.compile(text)) == essence(onnx.load("m.onnx"))


@pytest.mark.skipif(ONNX_RELEASE < (1, 23), reason="this onnx.parser reads no quoted size")
def test_plain_is_read_by_upstream_and_says_what_it_drops(onnxc_cli):
    text = 'g () => (y) <float w = {nan:0x1}> { y = Neg(w) @{doc_string: "n"} } <doc_string: e"\\xff"> F () => () {}'
    outcome = onnxc_cli(write("m.onnx", onnxc.compile(text)), "--plain")
    assert len(onnx.parser.parse_model(outcome.out).graph.node) == 1
    assert all(
        each in outcome.err for each in ("NodeProto.doc_string", "NaN payloads", "not UTF-8")
    )
    outcome = onnxc_cli(write("m.onnx", onnxc.compile_file(SAMPLE, include_dirs=ROOT)), "--plain")
    assert (outcome.status, outcome.out) == (1, "") and "sparse_initializer" in outcome.err
    for case in node_cases()[::23]:
        outcome = onnxc_cli(write("m.onnx", case.model), "--plain")
        assert outcome.err or essence(onnx.parser.parse_model(outcome.out)) == essence(case.model)


@pytest.mark.parametrize("name", ["then-0", "inf", "map", "float", ""])
def test_plain_drops_names_that_upstream_takes_for_something_else(onnxc_cli, name):
    body = f'a = c.Op <g = "{name}" () => ("seq") {{}}, t = float "w/0" {{1}}> ()'
    outcome = onnxc_cli(write("m.onnx", onnxc.parse_model(f"m () => () {{ {body} }}")), "--plain")
    graph, tensor = onnx.parser.parse_model(outcome.out).graph.node[0].attribute
    assert (graph.g.name, graph.g.output[0].name, tensor.t.name) == ("subgraph", "seq", "")
    assert "drops the names of subgraphs" in outcome.err


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda data: data[:-100], "truncated"),
        (lambda _: b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS"),
        (lambda data: str(onnx.ModelProto.FromString(data)).encode(), "protobuf's text format"),
        (lambda _: RELU.encode(), "this is text"),
        (lambda _: b"", "empty"),
        (lambda _: b"\x07\x03\x04\x00\x00", "not an ONNX model"),
        (lambda _: b"PK\x03\x04\x00\x00", "a zip archive"),
        (gzip.compress, "compressed with gzip"),
        (lzma.compress, "compressed with xz"),
        (bz2.compress, "compressed with bzip2"),
        (lambda _: b"\x14\0\0\0ORTM\0\0", ".ort format"),
        (lambda _: RELU.encode("utf-16"), "UTF-16"),
        (lambda _: RELU.encode("utf-16-be"), "UTF-16"),
    ],
)
@pytest.mark.parametrize("command", [(), ("check",), ("run",)])
def test_a_damaged_file_gets_its_cause(onnxc_cli, content, cause, command):
    outcome = onnxc_cli(*command, write("m.onnx", content(layer().SerializeToString())))
    assert (outcome.status, cause in outcome.err) == (1, True)


def test_missing_external_data(onnxc_cli):
    onnx.save(layer(), "m.onnx", save_as_external_data=True, location="gone.bin")
    Path("gone.bin").unlink()
    for status, *arguments in [
        (0, "m.onnx"),
        (1, "m.onnx", "-o", "m.onnxtxt"),
        (1, "check", "m.onnx"),
    ]:
        outcome = onnxc_cli(*arguments)
        assert (outcome.status, "`gone.bin` is missing" in outcome.err) == (status, True)


def test_the_layout(snapshot):
    snapshot("every_construct.formatted.txt", onnxc.format_source(SAMPLE.read_text()))


@pytest.mark.parametrize("seed", range(30))
def test_comments_survive_at_every_place(seed):
    rng, tokens = random.Random(seed), TOKEN.findall(SAMPLE.read_text().replace("...", "\0"))
    places = [index for index in range(len(tokens)) if index % 30 == seed]
    for index in places:
        tokens[index] = (
            rng.choice(["# c{}.\n", "\n// c{}.\n", "\n\n# c{}.\n\n"]).format(index) + tokens[index]
        )
    formatted = onnxc.format_source("".join(tokens).replace("\0", "..."))
    assert all(formatted.count(f" c{index}.") == 1 for index in places)
    assert onnxc.format_source(formatted) == formatted


def test_fmt_on_files_folders_and_streams(onnxc_cli):
    formatted, broken = onnxc.format_source(RELU), "g (float x => {"
    (
        write("d/a.onnxtxt", RELU),
        write("d/e/b.ONNXTEXT", formatted),
        write("d/.hidden/c.onnxtxt", RELU),
    )
    assert onnxc_cli("fmt", "--check", "d") == (1, "", "d/a.onnxtxt: would be reformatted\n")
    assert "+  B = Relu(A)" in onnxc_cli("fmt", "--diff", "d").out
    assert Path("d/a.onnxtxt").read_text() == RELU
    assert onnxc_cli("fmt", write("broken.onnxtxt", broken), "d").status == 1
    assert (Path("d/a.onnxtxt").read_text(), Path("broken.onnxtxt").read_text()) == (
        formatted,
        broken,
    )
    assert onnxc_cli("fmt", "-", stdin=RELU.replace("Relu", "Rleu")) == (
        0,
        formatted.replace("Relu", "Rleu"),
        "",
    )
    assert onnxc_cli(
        "fmt", "-", stdin="\ufeff" + RELU.replace("\n", "\r\n")
    ).out == "\ufeff" + formatted.replace("\n", "\r\n")


def test_diff(onnxc_cli, snapshot):
    changed = WEIGHT.copy()
    changed[3, :2] += 0.5
    other = layer(changed)
    write("a.onnx", layer()), write("b.onnx", other)
    assert onnxc_cli("diff", "a.onnx", "b.onnx") == (
        1,
        "nodes: 3 the same\ninitializers: 1 changed, 1 the same\n"
        "tensor W: float[40,40]: 2 of 1,600 elements differ, by at most 0.5\n",
        "",
    )
    other.opset_import[0].version = 20
    other.graph.node[1].attribute[0].CopyFrom(helper.make_attribute("alpha", 0.2))
    snapshot("diff.txt", onnxc_cli("diff", "a.onnx", write("b.onnx", other)).out)


def test_diff_may_ignore_names(onnxc_cli):
    write("a.onnxtxt", "g (float x) => (y) { [n] h = Neg(x)\ny = Relu(h) }")
    write("b.onnxtxt", "g (float x) => (y) { y = Relu(-x) }")
    assert onnxc_cli("diff", "a.onnxtxt", "b.onnxtxt").status == 1
    assert onnxc_cli("diff", "a.onnxtxt", "b.onnxtxt", "--ignore-names").status == 0


def test_git_diff_shows_text(onnxc_cli):
    def git(*arguments):
        return subprocess.run(
            ["git", *arguments], check=True, capture_output=True, text=True
        ).stdout

    git("init")
    write(".gitattributes", "*.onnx diff=onnx\n")
    git("config", "diff.onnx.textconv", " ".join(ONNXC))
    git("add", write("m.onnx", onnxc.compile(RELU)))
    write("m.onnx", onnxc.compile(RELU.replace("Relu", "Tanh")))
    assert "-  B = Relu(A)\n+  B = Tanh(A)\n" in git("diff")


@pytest.mark.parametrize("written", ["seq()", "optional()", "map(int64,)"])
def test_a_container_with_no_item_type_differs_from_one_with_an_empty_type(written):
    model = onnxc.parse_model(f"g ({written} X) => () {{}}")
    ((_, container),) = model.graph.input[0].type.ListFields()
    item = "value_type" if "map" in written else "elem_type"
    assert not container.HasField(item)
    assert essence(onnxc.parse_model(onnxc.to_text(model))) == essence(model)
    getattr(container, item).SetInParent()
    assert essence(onnxc.parse_model(onnxc.to_text(model))) == essence(model)


@pytest.mark.skipif(ONNX_RELEASE < (1, 23), reason="this onnx.parser reads no quoted size")
def test_plain_spells_a_symbolic_size_as_upstream_does(onnxc_cli):
    model = onnxc.parse_model('g (float[e"a\\nb"] X) => (float[2] X) {}')
    outcome = onnxc_cli(write("m.onnx", model), "--plain")
    assert onnx.parser.parse_model(outcome.out).graph.input == model.graph.input
