"""The wording of the checker's diagnostics, by what they are about.

`foreign_names` knows what NumPy, PyTorch and onnxscript call things, to suggest ONNX's name.
"""
