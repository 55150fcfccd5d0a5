"""How many values of a model get every size from `--types`, beside onnx-shape-inference.

Usage: shapes.py MODEL.onnx... Each starts with no value_info and no sizes on its outputs. A size counts
if it is a number, or an expression in the inputs' sizes.
"""

import re
import sys
from pathlib import Path

import onnx
import onnx_ir
from onnx_shape_inference import infer_symbolic_shapes

import onnxc


def undeclared(path):
    model = onnx.load(path)
    model.graph.ClearField("value_info")
    for output in model.graph.output:
        for dim in output.type.tensor_type.shape.dim:
            dim.Clear()
    return model


def fully_sized(graph):
    symbols = {dim.dim_param for each in graph.input for dim in each.type.tensor_type.shape.dim}

    def is_known(dim):
        names = set(re.findall(r"\b[A-Za-z_]\w*\b(?!\()", dim.dim_param))
        return dim.HasField("dim_value") or (dim.dim_param and names <= symbols)

    types = {each.name: each.type.tensor_type for each in (*graph.value_info, *graph.output)}
    return {
        name
        for node in graph.node
        for name in node.output
        if name in types
        and types[name].HasField("shape")
        and all(map(is_known, types[name].shape.dim))
    }


def row(path):
    model = undeclared(path)
    ours = fully_sized(onnxc.transform(model, types=True).graph)
    theirs = fully_sized(onnx_ir.to_proto(infer_symbolic_shapes(onnx_ir.from_proto(model))).graph)
    values = sum(len(node.output) for node in model.graph.node)
    return f"| {Path(path).stem} | {values:,} | {len(ours):,} | {len(theirs):,} | {len(theirs - ours)} |"


if __name__ == "__main__":
    print(
        "| model | values | onnxc | onnx-shape-inference | known to it alone |\n|---|---|---|---|---|"
    )
    for each in sys.argv[1:]:
        print(row(each), flush=True)
