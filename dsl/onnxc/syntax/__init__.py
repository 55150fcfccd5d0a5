"""Text to AST and back. Nothing here imports onnx or numpy."""
