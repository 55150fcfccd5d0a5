"""tract behind onnx's backend interface: onnxc test FILE --backend tract_backend.py"""

import tempfile
from pathlib import Path

import tract


class Prepared:
    def __init__(self, model):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            path.write_bytes(model.SerializeToString())
            self._runnable = tract.onnx().load(path).into_model().into_runnable()

    def run(self, inputs):
        return [each.to_numpy() for each in self._runnable.run(inputs)]


prepare = Prepared
