"""Compiles examples/gpt2.onnxtxt with distilgpt2's weights, and compares it with transformers.

Needs torch and transformers. Exits 1 if a logit differs by 1e-3 or more.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModelForCausalLM, AutoTokenizer

import onnxc

NAME = "distilbert/distilgpt2"
EXAMPLE = Path(__file__).parents[1] / "examples/gpt2.onnxtxt"
PROMPT = "A compiler reads a program, checks it, and then writes it out again as a"


def compiled():
    with tempfile.TemporaryDirectory() as folder:
        weights = Path(folder, "gpt2")
        weights.mkdir()
        shutil.copy(hf_hub_download(NAME, "model.safetensors"), weights)
        return onnxc.compile_file(shutil.copy(EXAMPLE, folder))


if __name__ == "__main__":
    tokens = AutoTokenizer.from_pretrained(NAME)(PROMPT, return_tensors="pt").input_ids
    with torch.no_grad():
        expected = AutoModelForCausalLM.from_pretrained(NAME)(tokens).logits.numpy()
    logits = onnxc.run(compiled(), {"tokens": tokens.numpy()})["logits"]
    difference = abs(logits - expected).max()
    print(f"{logits.size:,} logits differ by at most {difference:.1e}")
    sys.exit(not difference < 1e-3)
