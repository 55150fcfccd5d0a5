"""onnx's C++ extension, loaded without `import onnx`, which costs three compilations' time.

This is the one place that leans on onnx's private names; pyproject.toml has the tested range.
"""

from __future__ import annotations

import sys
from functools import cache
from typing import Any

_EXTENSION = "onnx.onnx_cpp2py_export"


@cache
def extension() -> Any:
    if _EXTENSION not in sys.modules:
        from importlib.machinery import PathFinder

        package = PathFinder.find_spec("onnx")
        spec = package and PathFinder.find_spec(_EXTENSION, package.submodule_search_locations)
        if spec and spec.loader:
            # It is registered under its own name since it cannot be loaded twice.
            module: Any = spec.loader.create_module(spec)
            module.__spec__ = spec
            sys.modules[_EXTENSION] = module
            spec.loader.exec_module(module)
        else:  # an editable install of onnx has a finder of its own
            __import__(_EXTENSION)
    return sys.modules[_EXTENSION]


def find_schema(domain: str, name: str, version: int) -> Any:
    """The newest schema at or below a version, or None."""
    defs = extension().defs
    is_expressible = (domain + name).isprintable() and 0 < version < 1 << 31
    if is_expressible and defs.has_schema(name, version, domain):
        return defs.get_schema(name, version, domain)
    return None


@cache
def all_schemas() -> list[Any]:
    return list(extension().defs.get_all_schemas_with_history())


@cache
def newest_versions() -> dict[str, int]:
    return {domain: high for domain, (_, high) in extension().defs.schema_version_map().items()}


def default_of(schema: Any, attribute: str) -> bytes:
    """An encoded AttributeProto, which is empty if there is no default."""
    return bytes(schema.attributes[attribute]._default_value)


def infer_outputs(
    schema: Any, node: bytes, types: dict[str, bytes], data: dict[str, bytes], opset: int
) -> dict[str, bytes]:
    """Encoded TypeProtos by output name. A refusal is raised as whatever C++ threw."""
    ir_version = 10
    inferred = schema._infer_node_outputs(node, types, data, {}, {schema.domain: opset}, ir_version)
    return dict(inferred)
