"""Counts the values whose every size is known, beside onnxruntime's `symbolic_shape_infer`.

Usage: sizes.py [MODEL.onnx...]. A size is known if it is a number or is written in the inputs'
symbols. Constant nodes are left out. Each time is of one whole call, in a process of its own.
"""

import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import onnx
import real_models
from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

import onnxc

FUNCTIONS = {"min", "max", "Min", "Max", "floor", "ceiling", "Mod"}
WARM_UP = '<ir_version: 8, opset_import: ["": 17]> g (float[N] x) => (float[N] y) { y = Relu(x) }'


def words(text):
    return set(re.findall(r"[A-Za-z_][\w.]*", text)) - FUNCTIONS


def count_known(model):
    graph = model.graph
    symbols = words(
        " ".join(dim.dim_param for each in graph.input for dim in each.type.tensor_type.shape.dim)
    )

    def is_known(dim):
        return dim.HasField("dim_value") or (dim.dim_param and words(dim.dim_param) <= symbols)

    types = {each.name: each.type.tensor_type for each in (*graph.output, *graph.value_info)}
    known = {
        name
        for name, type in types.items()
        if type.HasField("shape") and all(map(is_known, type.shape.dim))
    }
    values = [name for node in graph.node if node.op_type != "Constant" for name in node.output]
    return f"{len(known.intersection(values)):,} of {len(values):,}"


def ours(model):
    return onnxc.transform(model, types=True)


def theirs(model):
    return SymbolicShapeInference.infer_shapes(model, auto_merge=True)


def measure(infer, path):
    infer(onnx.parser.parse_model(WARM_UP))  # so that no import is timed
    model = onnx.load(path)
    start = time.perf_counter()
    try:
        typed = infer(model)
    except Exception as error:  # their tool gives up with a plain Exception
        return f"fails: {error}"[:40], time.perf_counter() - start
    seconds = time.perf_counter() - start
    return count_known(typed), seconds


def in_new_process(infer, path):
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(measure, infer, path).result()


def main():
    paths = {Path(each).stem: each for each in sys.argv[1:]} or real_models.download()
    print("| model | known: onnxc | symbolic_shape_infer | seconds: onnxc | theirs | ratio |")
    print("|---|---|---|---|---|---|")
    for name, path in paths.items():
        (known, seconds), (their_known, their_seconds) = (
            in_new_process(each, path) for each in (ours, theirs)
        )
        times = f"{seconds:.2f} | {their_seconds:.2f} | {seconds / their_seconds:.2f}"
        print(f"| {name} | {known} | {their_known} | {times} |")


if __name__ == "__main__":
    main()
