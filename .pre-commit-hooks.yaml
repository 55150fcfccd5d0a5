- id: onnxc-check
  name: onnxc check
  description: Check ONNX text, also in the string literals of Python files
  entry: onnxc check
  language: python
  files: (?i)\.(onnxtxt|onnxtext|py)$
- id: onnxc-fmt
  name: onnxc fmt
  description: Format ONNX text
  entry: onnxc fmt
  language: python
  files: (?i)\.(onnxtxt|onnxtext)$
