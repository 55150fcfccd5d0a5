"""An exporter's bulky notes go to the side file, and come back."""

from pathlib import Path

import onnx
import pytest

import exported
import onnxc
from support import essence, floats, in_onnxruntime, write


@pytest.fixture
def text(onnxc_cli):
    write("given.onnx", exported.decoder())
    assert onnxc_cli("given.onnx", "-o", "m.onnxtxt") == (0, "", "")
    return Path("m.onnxtxt").read_text()


def compiled(onnxc_cli, text):
    assert onnxc_cli(write("m.onnxtxt", text), "-o", "m.onnx") == (0, "", "")
    return onnx.load("m.onnx")


def notes(model):
    return {node.name: list(node.metadata_props) for node in model.graph.node}


def test_the_text_has_a_line_for_each_node_and_loses_nothing(onnxc_cli, text):
    model = exported.decoder()
    assert text.partition("\n{\n")[2].count("\n") < 1.1 * len(model.graph.node)
    assert "decoder.py" not in text
    assert essence(compiled(onnxc_cli, text)) == essence(model)


def test_a_node_can_be_edited_renamed_or_deleted(onnxc_cli, text):
    edited = text.replace("= Relu(matmul_12)", "= Tanh(matmul_12)")
    edited = edited.replace("] add_11 =", "] sum =").replace("(add_11", "(sum")
    edited = edited.replace("[node_softmax_9] softmax_9 = Softmax(matmul_8)", "")
    model = compiled(onnxc_cli, edited.replace("(softmax_9", "(matmul_8"))
    expected = notes(exported.decoder())
    del expected["node_softmax_9"]
    assert notes(model) == expected
    assert [node.name for node in model.graph.node if node.op_type == "Tanh"] == ["node_relu_13"]


def test_standard_output_has_a_summary_which_does_not_compile(onnxc_cli, text):
    shown = onnxc_cli("given.onnx").out
    assert "notes: {summary: " in shown and "decoder.py" not in shown
    assert "delete `notes`" in onnxc_cli("check", write("shown.onnxtxt", shown)).err


def test_changed_notes_in_the_side_file_are_an_error(onnxc_cli, text):
    write(
        "m.onnxtxt.data", Path("m.onnxtxt.data").read_bytes().replace(b"decoder.py", b"encoder.py")
    )
    outcome = onnxc_cli("m.onnxtxt", "-o", "m.onnx")
    assert outcome.status == 1 and "error[external_data]" in outcome.err


def test_text_from_python_holds_the_notes_itself():
    model = exported.decoder()
    assert essence(onnxc.parse_model(onnxc.to_text(model))) == essence(model)


def test_diff_counts_changed_notes_and_does_not_list_them(snapshot):
    other = exported.decoder()
    next(node for node in other.graph.node if node.op_type == "Relu").op_type = "Tanh"
    for node in other.graph.node:
        node.metadata_props[2].value += "one more frame"
    snapshot("diff_of_notes.txt", onnxc.diff(exported.decoder(), other))


@pytest.mark.parametrize("old, new", [("float[1, 4] x", "float[N, 4] x"), ("[1, 0]", "[0, 1]")])
def test_after_an_edit_no_hidden_value_info_misleads_the_runtime(onnxc_cli, old, new):
    model = onnxc.compile("""g (float[1, 4] x) => (int64[2] y) <float[4, 1] a> {
      a = Transpose <perm = [1, 0]> (x) y = Shape(a) }""")
    onnx.helper.set_metadata_props(model.graph.node[0], {"stack_trace": "a frame " * 1000})
    onnxc_cli(write("given.onnx", model), "-o", "m.onnxtxt")
    text = Path("m.onnxtxt").read_text()
    assert essence(compiled(onnxc_cli, text)) == essence(model) and "float[4, 1]" not in text
    rows = 3 if "N" in new else 1
    (shape,) = in_onnxruntime(compiled(onnxc_cli, text.replace(old, new)), x=floats(rows, 4))
    assert shape.tolist() == ([4, 3] if "N" in new else [1, 4])
