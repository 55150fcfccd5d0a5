"""Lines and seconds of `--readable` beside the lossless text, and whether the bits are the same.

Usage: readable.py [MODEL.onnx...]. "nameless" is the same model with every name replaced by a
number. Each time is the processor's, for one whole command. onnxruntime runs both, unoptimised,
on the inputs in MODEL.in.npz if there is one.
"""

import os
import subprocess
import sys
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import onnxruntime
import real_models

LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"
SIZE = 32


def without_names(path, folder):
    model, numbers = onnx.load(path), count()
    names = {each.name: each.name for each in (*model.graph.input, *model.graph.output)} | {"": ""}

    def renamed(name):
        return names.setdefault(name, str(next(numbers)))

    for each in model.graph.initializer:
        each.name = renamed(each.name)
    for node in model.graph.node:
        node.ClearField("name")
        node.input[:], node.output[:] = map(renamed, node.input), map(renamed, node.output)
    onnx.save(model, folder / "nameless.onnx")
    return folder / "nameless.onnx"


def processor_seconds():
    times = os.times()
    return times.children_user + times.children_system


def convert(*arguments):
    start = processor_seconds()
    subprocess.run([sys.executable, "-m", "onnxc", *map(str, arguments)], check=True)
    return processor_seconds() - start


def feed_of(parameter, random):
    """One batch. Piper's `scales` turn its noise off, and its lengths are those of its input."""
    shape = [
        size if isinstance(size, int) and size > 0 else SIZE if axis else 1
        for axis, size in enumerate(parameter.shape)
    ]
    dtype = parameter.type.removeprefix("tensor(")[:-1].replace("float", "float32")
    if parameter.name == "scales":
        return np.float32([0, 1, 0])
    if parameter.name == "input_lengths":
        return np.full(shape, SIZE, dtype)
    values = random.integers(0, 2, shape) if "int" in dtype else random.random(shape)
    return np.asarray(values, dtype)


def bits(path, inputs=None):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.add_session_config_entry("session.disable_prepacking", "1")
    session, random = onnxruntime.InferenceSession(path, options), np.random.default_rng(0)
    feeds = inputs or {each.name: feed_of(each, random) for each in session.get_inputs()}
    return [(each.shape, each.tobytes()) for each in session.run(None, feeds)]


def row(name, path, folder):
    lossless, readable, again = (folder / each for each in ("a.onnxtxt", "b.onnxtxt", "b.onnx"))
    seconds = convert(path, "-o", lossless), convert(path, "--readable", "-o", readable)
    convert(readable, "-o", again)
    before, after = (each.read_text().count("\n") for each in (lossless, readable))
    cells = [name, f"{before:,}", f"{after:,}", f"{before / after:.0f}"]
    given = Path(path).with_suffix(".in.npz")
    inputs = dict(np.load(given)) if given.exists() else None
    is_same = bits(path, inputs) == bits(again, inputs)
    cells += [*(f"{each:.1f}" for each in seconds), "yes" if is_same else "NO"]
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    print(
        "| model | lossless lines | readable lines | ratio | lossless s | readable s | same bits |"
    )
    print("|---|---|---|---|---|---|---|")
    with TemporaryDirectory() as name:
        folder = Path(name)
        for path in sys.argv[1:]:
            row(Path(path).stem, path, folder)
        if sys.argv[1:]:
            return
        for title, path in real_models.download().items():
            row(title, path, folder)
            row(f"{title}, nameless", without_names(path, folder), folder)
        for title in ("resnet50", "densenet121", "inception_v1", "inception_v2", "bvlc_alexnet"):
            row(f"onnx's light {title}", LIGHT / f"light_{title}.onnx", folder)


if __name__ == "__main__":
    main()
