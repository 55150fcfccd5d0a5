"""What several test files share."""

import sys
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, numpy_helper

import onnxc

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "tests/data/every_construct.onnxtxt"
ONNXC = [sys.executable, "-m", "onnxc"]
ONNX_RELEASE = tuple(map(int, onnx.__version__.split(".")[:2]))
RUNTIME_RELEASE = tuple(map(int, onnxruntime.__version__.split(".")[:2]))
RELU = "agraph (float[N] A) => (float[N] B) { B = Relu(A) }\n"


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    content = content.SerializeToString() if isinstance(content, onnx.ModelProto) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def errors(text):
    return [each for each in onnxc.check(text) if each.severity == "error"]


def in_onnxruntime(model, **feeds):
    """With nothing of onnxc's between the model and the runtime."""
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(source, options).run(None, feeds)


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def operators(graph):
    return [node.op_type for node in graph.node]


def messages_in(message):
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for each in value if field.is_repeated else [value]:
                yield from messages_in(each)


def essence(message):
    """A message as plain data, without defaults and without how tensors store their elements."""
    found = {}
    for field, value in message.ListFields():
        values = list(value) if field.is_repeated else [value]
        if field.message_type:
            found[field.name] = list(map(essence, values))
        elif field.type in (field.TYPE_FLOAT, field.TYPE_DOUBLE):
            bits = np.array(values).tobytes()
            found |= {field.name: bits} if field.is_repeated or any(bits) else {}
        elif field.is_repeated or field.containing_oneof or value:
            found[field.name] = values
    if isinstance(message, TensorProto) and (elements := _elements(message)) is not None:
        found = {name: each for name, each in found.items() if not name.endswith("_data")}
        found["elements"] = elements
    return found


def _elements(tensor):
    if tensor.data_type == TensorProto.STRING or tensor.data_location or tensor.external_data:
        return None
    try:
        return numpy_helper.to_array(tensor).tobytes()
    except (ValueError, TypeError, KeyError, OverflowError):
        return None


@cache
def node_cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return collect_testcases(None)


def sources():
    return sorted([*ROOT.glob("examples/**/*.onnxtxt"), *ROOT.glob("stdlib/*.onnxtxt"), SAMPLE])
