"""--strip."""

import onnx
import pytest
from onnx import helper, numpy_helper

import exported
import onnxc
from support import essence, floats, in_onnxruntime, messages_in, write

NOTE = 'File "/home/author/net.py", line 3'
NET = """
def Scaled <by: float = 2.0> (x) => (y) { y = LeakyRelu <alpha = @by> (x) }
net (float[2] x, bool flag) => (y) <float[2] w = {1, 2}, float[2] scaled> {
  scaled = Scaled(x) + w
  y = If(flag) <
    then_branch = a () => (sum) { sum = scaled + 1 },
    else_branch = b () => (negated) { negated = -scaled }
  >
}"""


def noted(model):
    """A copy with a note in every message that can hold one."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    for each in list(messages_in(model)):
        if hasattr(each, "doc_string"):
            each.doc_string = NOTE
        if hasattr(each, "metadata_props") and each is not model:
            each.metadata_props.add(key="trace", value=NOTE)
    return model


def test_all_notes_go_and_nothing_else():
    model = onnxc.compile(NET)
    values = numpy_helper.from_array(floats(1), "sparse")
    indices = helper.make_tensor("", onnx.TensorProto.INT64, [1], [0])
    sparse = helper.make_sparse_tensor(values, indices, [2])
    model.graph.sparse_initializer.append(sparse)
    model.graph.node.append(helper.make_node("Constant", [], ["spare"], sparse_value=sparse))
    helper.set_model_props(model, {"labels": "cat,dog"})
    assert essence(onnxc.transform(noted(model), strip=True)) == essence(model)


@pytest.mark.parametrize("source", ["m.onnx", "m.onnxtxt"])
@pytest.mark.parametrize("flags", [[], ["-O2", "--opset", "23", "--types"]])
def test_no_file_keeps_the_authors_paths(onnxc_cli, tmp_path, source, flags):
    model = noted(exported.decoder())
    write("m.onnx", model)
    assert onnxc_cli("m.onnx", "-o", "m.onnxtxt").status == 0
    (tmp_path / "out").mkdir()
    for output in ("out/m.onnx", "out/m.onnxtxt"):
        assert onnxc_cli(source, "--strip", *flags, "-o", output).status == 0
    for each in (tmp_path / "out").iterdir():
        assert b"author" not in each.read_bytes() and b"pkg.torch" not in each.read_bytes()
    got, wanted = (in_onnxruntime(each, **exported.feeds()) for each in ("out/m.onnx", model))
    assert got[0] == pytest.approx(wanted[0], abs=1e-4)
