"""Whole jobs on files and texts, shared by the API, the CLI and the server. None imports onnx."""
