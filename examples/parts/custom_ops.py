"""The operators of custom_ops.onnxtxt, for `--custom-ops`."""

import numpy as np
from onnxruntime_extensions import PyCustomOpDef, onnx_op

FLOAT, INT32 = PyCustomOpDef.dt_float, PyCustomOpDef.dt_int32


@onnx_op(op_type="CustomOpOne", inputs=[FLOAT, FLOAT], outputs=[FLOAT])
def add(a, b):
    return a + b


@onnx_op(op_type="CustomOpTwo", inputs=[FLOAT], outputs=[INT32])
def rounded(x):
    return np.round(x).astype(np.int32)
