"""`--precision float16` beside two other converters, and the time of a model with fused attention.

Usage: deployment.py MODEL.onnx... Each needs its example inputs in MODEL.in.npz.
"""

import logging
import statistics
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxconverter_common import float16 as common
from onnxruntime.transformers import float16 as transformers
from onnxruntime.transformers.onnx_model import OnnxModel

import onnxc

ROUNDS = 40


def by_onnxruntime(path):
    model = OnnxModel(transformers.convert_float_to_float16(onnx.load(path), keep_io_types=True))
    model.topological_sort()
    return model.model


CONVERTERS = {
    "onnxc": lambda path: onnxc.transform(path, precision="float16"),
    "onnxruntime": by_onnxruntime,
    "onnxconverter-common": lambda path: common.convert_float_to_float16(
        onnx.load(path), keep_io_types=True
    ),
}


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Else the threads of one session spin while the other is timed.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def weight_bytes(model):
    return sum(onnx.numpy_helper.to_array(each).nbytes for each in model.graph.initializer)


def halved(convert, path, model, feeds, wanted):
    try:
        changed = convert(path)
        found = session_of(changed).run(None, feeds)
    except Exception:
        return "fails"
    pairs = zip(found, wanted, strict=True)
    error = max(abs(got - want).max() / abs(want).max() for got, want in pairs)
    casts = sum(node.op_type == "Cast" for node in changed.graph.node)
    return f"{error:.2%}, {weight_bytes(changed) / weight_bytes(model):.2f}, {casts}"


def fused(path, model, feeds):
    changed = onnxc.transform(path, opset=23, rewrite="fuse", optimize=2)
    count = sum(node.op_type == "Attention" for node in changed.graph.node)
    times = {session_of(each): [] for each in (changed, model)}
    for _ in range(ROUNDS):
        for session, taken in times.items():
            start = time.perf_counter()
            session.run(None, feeds)
            taken.append(time.perf_counter() - start)
    after, before = map(statistics.median, times.values())
    return f"{count} | {after / before:.2f}"


def main():
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    print(f"| model | {' | '.join(CONVERTERS)} | Attention nodes | time when fused |")
    for path in map(Path, sys.argv[1:]):
        model, feeds = onnx.load(path), dict(np.load(path.with_suffix(".in.npz")))
        wanted = session_of(model).run(None, feeds)
        cells = (halved(each, path, model, feeds, wanted) for each in CONVERTERS.values())
        print(f"| {path.stem} | {' | '.join(cells)} | {fused(path, model, feeds)} |", flush=True)


if __name__ == "__main__":
    main()
