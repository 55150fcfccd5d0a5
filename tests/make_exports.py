"""Exports small models as PyTorch does today: `python tests/make_exports.py FOLDER`.

Each has random weights, which are also in `NAME.checkpoint`. `NAME.in.npz` has inputs, and `NAME.macs`
what PyTorch counts for them. It needs the extra `pytorch`.
"""

import logging
import os
import sys
import warnings
from pathlib import Path

import numpy as np
import torch
import transformers
from safetensors.torch import save_file
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode


class Logits(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x):
        return self.model(x).logits


class OneStep(Logits):
    """A decoder whose cache comes in and goes out as a flat list."""

    def forward(self, ids, mask, past):
        cache = transformers.DynamicCache()
        for layer, pair in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(*pair, layer)
        logits = self.model(ids, mask, past_key_values=cache, use_cache=True).logits
        return logits, *(each for layer in cache.layers for each in (layer.keys, layer.values))


def save(name, module, feeds, arguments, sizes, outputs, **options):
    with torch.no_grad():  # equal vectors, as fresh norms and biases are, would be merged
        for vector in (each for each in module.parameters() if each.ndim == 1):
            vector += torch.rand_like(vector) / 8
    if options.get("dynamo", True):
        options |= {"dynamic_shapes": sizes, "verbose": False}
    else:
        options |= {"dynamic_axes": dict(zip(feeds, sizes, strict=True))}
    names = {"input_names": list(feeds), "output_names": outputs}
    torch.onnx.export(module.eval(), arguments, f"{name}.onnx", **names, **options)
    np.savez(f"{name}.in.npz", **{key: each.numpy() for key, each in feeds.items()})
    save_file(
        {key: each.clone() for key, each in module.state_dict().items()}, f"{name}.checkpoint"
    )
    # The counter does not know the processor's fused attention.
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
        module(*arguments)
    Path(f"{name}.macs").write_text(str(counter.get_total_flops() // 2))


def decoder(name):
    config = transformers.Qwen2Config(
        vocab_size=300,
        hidden_size=48,
        intermediate_size=80,
        num_hidden_layers=4,
        num_attention_heads=6,
        num_key_value_heads=2,
        initializer_range=0.1,
    )
    keys = [f"{layer}.{part}" for layer in range(4) for part in ("key", "value")]
    past = {f"past_key_values.{key}": torch.randn(2, 2, 4, 8) for key in keys}
    ids, mask = torch.randint(300, (2, 3)), torch.ones(2, 7, dtype=torch.int64)
    sizes = {0: "batch", 1: "seq"}, {0: "batch", 1: "total"}, [{0: "batch", 2: "past"}] * len(keys)
    save(
        name,
        OneStep(transformers.Qwen2ForCausalLM(config)),
        {"input_ids": ids, "attention_mask": mask, **past},
        (ids, mask, list(past.values())),
        sizes,
        ["logits", *(f"present.{key}" for key in keys)],
    )


def encoder(name, **options):
    config = transformers.BertConfig(
        vocab_size=300,
        hidden_size=48,
        intermediate_size=96,
        num_hidden_layers=4,
        num_attention_heads=4,
        initializer_range=0.1,
    )
    model, ids = transformers.BertForSequenceClassification(config), torch.randint(300, (2, 6))
    sizes = ({0: "batch", 1: "seq"},)
    save(name, Logits(model), {"input_ids": ids}, (ids,), sizes, ["logits"], **options)


def convolutional(name):
    config = transformers.ConvNextConfig(
        num_stages=2, hidden_sizes=[16, 32], depths=[3, 3], layer_scale_init_value=0.5
    )
    model, images = transformers.ConvNextForImageClassification(config), torch.randn(2, 3, 32, 32)
    save(name, Logits(model), {"images": images}, (images,), ({0: "batch"},), ["logits"])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    os.makedirs(sys.argv[1], exist_ok=True)
    os.chdir(sys.argv[1])
    torch.manual_seed(1)
    decoder("qwen")
    encoder("bert")
    encoder("bert_torchscript", dynamo=False, opset_version=17)
    convolutional("convnext")
