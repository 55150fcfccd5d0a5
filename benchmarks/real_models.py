"""Real models from Hugging Face, for the benchmarks and for the tests marked `models`."""

from pathlib import Path

import onnx

_FILES = {
    "MiniLM": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "MiniLM int8": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "Piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
}


def download():
    from huggingface_hub import hf_hub_download

    return {name: hf_hub_download(*where) for name, where in _FILES.items()}


def without_weights(path):
    """A model whose large initializers are inputs instead, and upstream's printing of it."""
    model = onnx.load(path)
    for each in [each for each in model.graph.initializer if each.ByteSize() > 1024]:
        model.graph.input.append(
            onnx.helper.make_tensor_value_info(each.name, each.data_type, each.dims)
        )
        model.graph.initializer.remove(each)
    onnx.save(model, "without_weights.onnx")
    Path("without_weights.onnxtxt").write_text(onnx.printer.to_text(model))
    return "without_weights.onnx", "without_weights.onnxtxt"
