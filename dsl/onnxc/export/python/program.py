"""Puts a whole program together."""

from __future__ import annotations

import re

from onnx import ModelProto

from onnxc.codec.held import Held
from onnxc.diagnostics import file_warning, listed
from onnxc.driver.loaded import Loaded, describe
from onnxc.export.python.array_api_styles import BuilderStyle, LightStyle, Unwritable
from onnxc.export.python.code import literal
from onnxc.export.python.helper_style import HelperStyle
from onnxc.export.python.weights import Weights
from onnxc.tensors.digests import digest_of
from onnxc.tensors.external import SideFile

# Past this many bytes of weights, they go in a file beside the program.
INLINE_WEIGHT_BYTES = 4 << 20

_STYLES = {"helper": HelperStyle, "light": LightStyle, "builder": BuilderStyle}


def program(loaded: Loaded, held: Held, style: str, side_file: SideFile | None) -> str:
    writer = _STYLES[style](Weights(held), side_file)
    try:
        body = "\n\n".join(writer.program(ModelProto.FromString(held.data)))
    except Unwritable as obstacle:
        outputs = list(obstacle.node.output) if obstacle.node else None
        node = next((each for each in loaded.model.all_nodes() if each.outputs == outputs), None)
        message = f"cannot write {describe(node)} in the style {style}: {obstacle.reason}"
        raise loaded.refusal(
            "transform", message, node, "--style helper writes any model"
        ) from None
    if dropped := getattr(writer, "dropped", None):
        loaded.warnings.append(
            file_warning("transform", loaded.name, f"the style {style} drops {listed(dropped)}")
        )
    return "\n".join([*_heading(body, getattr(writer, "imports", ""), side_file), "", body, ""])


def _heading(body: str, own_imports: str, side_file: SideFile | None) -> list[str]:
    def used(names: str) -> list[str]:
        return [name for name in names.split(", ") if re.search(rf"(?<![\w.]){name}[.(]", body)]

    has_weights = side_file is not None and bool(side_file.pieces)
    lines = ["import hashlib", "from pathlib import Path", ""] * has_weights
    lines += ["import numpy as np"] * len(used("np")) + ["import onnx"] * len(used("onnx"))
    for module, _, names in (
        each.partition(" import ")
        for each in ("from onnx import TensorProto, helper, numpy_helper", own_imports)
    ):
        lines += [f"{module} import {', '.join(used(names))}"] if names and used(names) else []
    if side_file and has_weights:
        lines += ["", f"WEIGHTS = Path(__file__).resolve().with_name({literal(side_file.name)})"]
        digest = digest_of(side_file.pieces).partition(":")[2]
        lines += [
            'with WEIGHTS.open("rb") as file:',
            f'    if not hashlib.file_digest(file, "sha256").hexdigest().startswith("{digest}"):',
            '        raise ValueError(f"{WEIGHTS} does not hold the weights of this model")',
        ]
    return lines
