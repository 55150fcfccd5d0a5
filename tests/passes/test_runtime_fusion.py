"""onnxruntime's transformer optimiser still knows a converted model. Run with `pytest -m models`."""

import runpy
import shutil

import pytest

from support import ROOT, write

pytestmark = pytest.mark.models

IMPORTER = """<opset_import: ["" : 17]>
import "real.onnx" as minilm
g (int64[B,S] input_ids, int64[B,S] attention_mask, int64[B,S] token_type_ids) => (y) {
    y = minilm(input_ids, attention_mask, token_type_ids)
}"""


@pytest.mark.parametrize(
    "arguments", [["real.onnx", "--opset", 13], ["importer.onnxtxt"]], ids=["opset", "import"]
)
def test_attention_blocks_are_still_fused(onnxc_cli, arguments):
    from onnxruntime.transformers.optimizer import optimize_model

    paths = runpy.run_path(str(ROOT / "benchmarks/real_models.py"))["download"]()
    shutil.copy(paths["MiniLM"], "real.onnx")
    write("importer.onnxtxt", IMPORTER)
    assert onnxc_cli(*arguments, "-o", "m.onnx").status == 0
    fused = optimize_model("m.onnx", "bert", num_heads=12, hidden_size=384, opt_level=0)
    assert fused.get_fused_operator_statistics()["Attention"] == 6
