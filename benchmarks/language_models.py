"""Compiles the examples of GPT-2 and Llama with real weights, and compares them with transformers.

Needs torch and transformers. Exits 1 if a logit differs by 1e-3 or more, or a token at all.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from huggingface_hub import hf_hub_download

EXAMPLES = Path(__file__).parents[1] / "examples"
MODELS = {"gpt2": "distilbert/distilgpt2", "llama": "HuggingFaceTB/SmolLM2-135M-Instruct"}
PROMPT = "A compiler reads a program, checks it, and then writes it out again as a"
STEPS = 20


def compiled(example, folder):
    """In a process of its own, to measure its memory."""
    (folder / example).mkdir()
    shutil.copy(hf_hub_download(MODELS[example], "model.safetensors"), folder / example)
    source, output = (
        shutil.copy(EXAMPLES / f"{example}.onnxtxt", folder),
        folder / f"{example}.onnx",
    )
    start = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, "-m", "onnxc", source, "--external-data", "-o", output]
    )
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    size = Path(f"{output}.data").stat().st_size
    print(
        f"{example}: {size >> 20} MiB of weights in {time.perf_counter() - start:.1f} s, with a peak of {usage.ru_maxrss >> 10} MiB"
    )
    return output


def peers(example, path):
    import onnxruntime
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    torch.set_grad_enabled(False)
    prompt = AutoTokenizer.from_pretrained(MODELS[example])(PROMPT, return_tensors="pt").input_ids
    theirs = AutoModelForCausalLM.from_pretrained(MODELS[example], dtype=torch.float32)
    return onnxruntime.InferenceSession(path), theirs, prompt


def logits_agree(path):
    ours, theirs, prompt = peers("gpt2", path)
    (logits,) = ours.run(["logits"], {"tokens": prompt.numpy()})
    difference = abs(logits - theirs(prompt).logits.numpy()).max()
    print(f"gpt2: {logits.size:,} logits differ by at most {difference:.1e}")
    return difference < 1e-3


def tokens_agree(path):
    import numpy

    ours, theirs, prompt = peers("llama", path)
    start = time.perf_counter()
    (tokens,) = ours.run(None, {"prompt": prompt.numpy(), "steps": numpy.array(STEPS)})
    middle = time.perf_counter()
    expected = theirs.generate(prompt, max_new_tokens=STEPS, do_sample=False, eos_token_id=None)
    ratio = (middle - start) / (time.perf_counter() - middle)
    same = (tokens == expected[:, prompt.shape[1] :].numpy()).sum()
    print(f"llama: {same} of {STEPS} tokens are the same, in {ratio:.2f} of the time")
    return same == STEPS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        # Before torch is imported, since a child's peak includes what it was forked with.
        gpt2, llama = (compiled(example, Path(folder)) for example in MODELS)
        sys.exit(not all([logits_agree(gpt2), tokens_agree(llama)]))
