"""The constants whose values shape inference reads, which it cannot do from another file."""

from __future__ import annotations

from onnxc.codec.encode import encoded
from onnxc.ir.graph import Model
from onnxc.tensors.external import SideFile
from onnxc.wire.encode import Piece

# The first input of each operator that is a shape, a list of sizes or the like. Later ones are too.
_FIRST_READ = {
    **dict.fromkeys(("ConstantOfShape", "OneHot"), 0),
    **dict.fromkeys(("CenterCropPad", "Col2Im", "Expand", "Pad", "Reshape", "Resize", "Slice"), 1),
    **dict.fromkeys(("Split", "SplitToSequence", "Squeeze", "Tile", "Unsqueeze", "Upsample"), 1),
}
# A runtime may remove or inline these, and then infer again.
_PASSING_ON = ("Identity", "Cast")


def shape_inputs(model: Model) -> set[str]:
    """Their names. A value of another graph that has such a name counts too."""
    calls = {function.key: function.body for function in model.functions}
    read: set[str] = set()
    sources: dict[str, list[str]] = {}
    for node in model.all_nodes():
        read.update(node.inputs[_FIRST_READ.get(node.op.standard_name, len(node.inputs)) :])
        if node.op.standard_name in _PASSING_ON:
            sources.setdefault(node.first_output, []).extend(node.inputs)
        elif body := calls.get(node.op.key):
            inner = [*(each.name for each in body.inputs), *node.outputs]
            outer = [
                *node.inputs,
                *[""] * (len(body.inputs) - len(node.inputs)),
                *body.output_names,
            ]
            for name, source in zip(inner, outer, strict=False):
                sources.setdefault(name, []).append(source)
    pending = list(read)
    while pending:
        found = set(sources.pop(pending.pop(), ())) - read
        read |= found
        pending += found
    return read


def encoded_apart(model: Model, side_file: SideFile) -> list[Piece]:
    """With its weights in a side file, so that a runtime can load it."""
    return encoded(model, side_file, shape_inputs(model))
