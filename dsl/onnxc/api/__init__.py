"""The Python API; docs/api.md is its manual. The package `onnxc` hands out these names lazily.

`compilation` turns text into protos, `models` loads, saves, transforms and prints them, and
`execution` runs them. `pages` shows them. `serializer` plugs into `onnx.load`. `arguments` converts
what callers pass, and turns the compiler's problems into the exceptions of `errors`.
"""

from onnxc.api.compilation import (
    check,
    compile,
    compile_file,
    parse_function,
    parse_graph,
    parse_model,
    parse_node,
)
from onnxc.api.errors import CompileError, CompileWarning, Diagnostic
from onnxc.api.execution import run, shrink
from onnxc.api.models import diff, format_source, info, load, save, to_text, transform
from onnxc.api.pages import view
from onnxc.api.serializer import register_serializer

__all__ = [
    "CompileError",
    "CompileWarning",
    "Diagnostic",
    "check",
    "compile",
    "compile_file",
    "diff",
    "format_source",
    "info",
    "load",
    "parse_function",
    "parse_graph",
    "parse_model",
    "parse_node",
    "register_serializer",
    "run",
    "save",
    "shrink",
    "to_text",
    "transform",
    "view",
]
