"""`--readable` on a model with PyTorch's notes: modules, families and the checkpoint's weights."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file, save_file

import exported
import onnxc
from support import in_onnxruntime, write


@pytest.fixture
def readable(onnxc_cli):
    def convert(model):
        write("given.onnx", model)
        outcome = onnxc_cli("given.onnx", "--readable", "-o", "m.onnxtxt")
        assert outcome.status == 0 and "not_readable" not in outcome.err
        return Path("m.onnxtxt").read_text()

    return convert


def assert_computes(onnxc_cli, model):
    assert onnxc_cli("m.onnxtxt", "-o", "m.onnx") == (0, "", "")
    found, expected = (in_onnxruntime(each, **exported.feeds()) for each in ("m.onnx", model))
    for pair in zip(found, expected, strict=True):
        np.testing.assert_array_equal(*pair)


def test_defs_follow_the_modules_and_the_layers_are_one_loop(onnxc_cli, readable, snapshot):
    snapshot("readable/exported_decoder.onnxtxt", readable(exported.decoder()))
    assert_computes(onnxc_cli, exported.decoder())


def test_the_weight_file_is_the_checkpoint(readable):
    readable(exported.decoder())
    np.testing.assert_equal(load_file("m.safetensors"), exported.checkpoint())


def test_another_checkpoint_can_take_the_weight_files_place(onnxc_cli, readable):
    readable(exported.decoder())
    save_file(tuned := exported.checkpoint(seed=1), "m.safetensors")
    assert_computes(onnxc_cli, exported.decoder(tuned))
    refused = onnxc_cli("given.onnx", "--readable", "-o", "m.onnxtxt")
    assert refused.status == 1 and "m.safetensors" in refused.err
    np.testing.assert_equal(load_file("m.safetensors"), tuned)


def test_a_weight_that_the_exporter_has_changed_has_no_name_of_the_checkpoint(onnxc_cli, readable):
    model = exported.decoder()
    note = model.graph.value_info[0].metadata_props[0]
    note.value = "['layers.0.attn.q_proj.weight', 'layers.0.norm.weight']"
    readable(model)
    saved = exported.checkpoint()
    assert "layers.0.attn.q_proj.weight" not in load_file("m.safetensors")
    for key, found in load_file("m.safetensors").items():
        assert key not in saved or np.array_equal(found, saved[key]), key
    assert_computes(onnxc_cli, model)
    save_file(saved, "m.safetensors")
    assert onnxc_cli("m.onnxtxt", "-o", "m.onnx").status == 1


def test_no_name_of_the_original_stands_for_another_value(onnxc_cli, readable):
    model = exported.decoder()
    old = model.graph.node[2].output[0]
    for node in model.graph.node:
        for names in (node.input, node.output):
            names[:] = ["h" if each == old else each for each in names]
    readable(model)
    assert_computes(onnxc_cli, model)
    assert all("h" not in node.output for node in onnx.load("m.onnx").graph.node)


def test_a_stale_declaration_does_not_prevent_readable_text(onnxc_cli, readable):
    model = exported.decoder()
    stale = helper.make_tensor_value_info(model.graph.node[0].output[0], TensorProto.FLOAT, [7])
    model.graph.value_info.append(stale)
    assert "static for" in readable(model)
    assert_computes(onnxc_cli, exported.decoder())


def test_a_missing_import_does_not_prevent_readable_text(readable):
    model = exported.decoder()
    for node in (each for each in model.graph.node if each.op_type == "Relu"):
        node.op_type, node.domain = "Gelu", "com.microsoft"
    text = readable(model)
    assert "static for" in text and '"com.microsoft" : 1' in text


def test_families_need_no_notes(onnxc_cli, readable):
    assert "past.{range(4)}.{key, value}" in readable(exported.without_notes(exported.decoder()))
    assert_computes(onnxc_cli, exported.decoder())


def test_a_checkpoint_is_refused_if_the_optimiser_has_merged_two_of_its_weights(
    onnxc_cli, readable
):
    weights = exported.checkpoint()
    weights["layers.1.attn.k_proj.weight"] = weights["layers.1.attn.q_proj.weight"]
    assert "<checksum = " in readable(onnxc.transform(exported.decoder(weights), optimize=1))
    save_file(exported.checkpoint(seed=1), "m.safetensors")
    assert onnxc_cli("m.onnxtxt", "-o", "m.onnx").status == 1


def test_a_checkpoint_is_refused_if_the_optimiser_has_folded_one_of_its_weights(readable):
    model = exported.decoder()
    model.graph.node[0].input[1] = "fixed"
    model.graph.initializer.append(numpy_helper.from_array(np.int64([[1, 2, 3]]), "fixed"))
    assert "<written = " in readable(model)
    Path("m.safetensors").unlink()
    model.graph.node[0].output[0] = "rows"
    cast = helper.make_node("Cast", ["ids"], ["numbers"], to=TensorProto.FLOAT)
    model.graph.node.insert(
        1, helper.make_node("Einsum", ["numbers", "rows"], ["gather_0"], equation="bs,ijk->bsk")
    )
    model.graph.node.insert(1, cast)
    assert "<checksum = " in readable(onnxc.transform(model, optimize=1))
