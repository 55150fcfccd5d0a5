"""onnx's schemas and inference, without `import onnx`, which costs three compilations' time.

This is the one place that leans on onnx's private names. Each is probed first, and onnx's public
API serves where a probe fails, so that a release which renames them only costs time.
"""

from __future__ import annotations

import sys
from functools import cache
from typing import Any

_EXTENSION = "onnx.onnx_cpp2py_export"
_NEEDED_NAMES = ("has_schema", "get_schema", "get_all_schemas_with_history", "schema_version_map")
_IR_VERSION = 10

# `y = Relu(x)` as a NodeProto, and `float[2]` as a TypeProto.
_PROBE_NODE = b"\x0a\x01x\x12\x01y\x22\x04Relu"
_PROBE_TYPE = b"\x0a\x08\x08\x01\x12\x04\x0a\x02\x08\x02"


@cache
def _private_defs() -> Any:
    """The `defs` of onnx's C++ extension, or None if it is not as we know it."""
    try:
        defs = _extension().defs
        is_whole = all(hasattr(defs, name) for name in _NEEDED_NAMES)
        return defs if is_whole and defs.has_schema("Relu", 14, "") else None
    except (ImportError, AttributeError, TypeError):
        return None


def _extension() -> Any:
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


def _public_defs() -> Any:
    import onnx.defs

    return onnx.defs


def find_schema(domain: str, name: str, version: int) -> Any:
    """The newest schema at or below a version, or None."""
    if not ((domain + name).isprintable() and 0 < version < 1 << 31):
        return None
    defs = _private_defs() or _public_defs()
    has_schema = defs.has_schema if _private_defs() else defs.has
    return defs.get_schema(name, version, domain) if has_schema(name, version, domain) else None


@cache
def all_schemas() -> list[Any]:
    return list((_private_defs() or _public_defs()).get_all_schemas_with_history())


@cache
def newest_versions() -> dict[str, int]:
    if defs := _private_defs():
        return {domain: high for domain, (_, high) in defs.schema_version_map().items()}
    newest = {"": _public_defs().onnx_opset_version()}
    for schema in all_schemas():
        newest[schema.domain] = max(newest.get(schema.domain, 1), schema.since_version)
    return newest


def default_of(schema: Any, attribute: str) -> bytes:
    """An encoded AttributeProto, which is empty if there is no default."""
    spec = schema.attributes[attribute]
    encoded = getattr(spec, "_default_value", None) if _private_defs() else None
    if isinstance(encoded, bytes):
        return encoded
    _public_defs()  # which gives schemas their public properties
    return bytes(spec.default_value.SerializeToString())


def infer_outputs(
    schema: Any, node: bytes, types: dict[str, bytes], data: dict[str, bytes], opset: int
) -> dict[str, bytes]:
    """Encoded TypeProtos by output name. A refusal is raised as whatever C++ threw."""
    infer = _infer_privately if _can_infer_privately() else _infer_publicly
    return infer(schema, node, types, data, opset)


@cache
def _can_infer_privately() -> bool:
    if not _private_defs():
        return False
    try:
        found = _infer_privately(
            find_schema("", "Relu", 14), _PROBE_NODE, {"x": _PROBE_TYPE}, {}, 14
        )
    except (AttributeError, TypeError):
        return False
    return found == {"y": _PROBE_TYPE}


def _infer_privately(
    schema: Any, node: bytes, types: dict[str, bytes], data: dict[str, bytes], opset: int
) -> dict[str, bytes]:
    opsets = {schema.domain: opset}
    return dict(schema._infer_node_outputs(node, types, data, {}, opsets, _IR_VERSION))


def _infer_publicly(
    schema: Any, node: bytes, types: dict[str, bytes], data: dict[str, bytes], opset: int
) -> dict[str, bytes]:
    import onnx

    inferred = onnx.shape_inference.infer_node_outputs(
        schema,
        onnx.NodeProto.FromString(node),
        {name: onnx.TypeProto.FromString(each) for name, each in types.items()},
        {name: onnx.TensorProto.FromString(each) for name, each in data.items()},
        opset_imports=[onnx.helper.make_opsetid(schema.domain, opset)],
        ir_version=_IR_VERSION,
    )
    return {name: each.SerializeToString() for name, each in inferred.items()}
