"""What one node says of the module that it came from: in PyTorch's metadata, or in its names."""

from __future__ import annotations

import re
from functools import lru_cache

from onnxc.ir.graph import Node
from onnxc.ir.notes import metadata_of

# The parts of a module's or a weight's dotted name, such as ("encoder", "layer", "0").
Path = tuple[str, ...]
# The modules around a node with their classes, outermost first. The first is the model itself.
Scopes = tuple[tuple[Path, str], ...]

_NAMES, _CLASSES = "pkg.torch.onnx.name_scopes", "pkg.torch.onnx.class_hierarchy"
SCOPE_KEYS = ("namespace", _CLASSES, _NAMES)
_DEEPEST = 16
_QUOTED = re.compile(r"'([^']*)'").findall


def path_of(dotted: str) -> Path:
    return tuple(filter(None, dotted.split(".")))


def common_path(paths: list[Path]) -> Path:
    first, last = min(paths), max(paths)
    differing = (at for at, (a, b) in enumerate(zip(first, last, strict=False)) if a != b)
    return first[: next(differing, len(first))]


def stated_scopes(node: Node) -> Scopes | None:
    """Each list in the metadata ends in PyTorch's own operator, which is no module."""
    if b"name_scopes" not in node.extra:
        return None
    metadata = metadata_of("Node", node.extra)
    return _scopes(*(metadata.get(key, "").rpartition(",")[0] for key in (_NAMES, _CLASSES)))


@lru_cache(maxsize=4096)
def _scopes(names: str, classes: str) -> Scopes:
    scopes: list[tuple[Path, str]] = []
    for name, kind in list(zip(_QUOTED(names), _QUOTED(classes), strict=False))[:_DEEPEST]:
        if name.startswith("_empty_nn_module_stack"):  # the exporter's own nodes
            break
        # A slice of a ModuleList shows up as a level.
        path = path_of(re.sub(r"slice\([^)]*\)\._modules\.", "", name))[: 2 * _DEEPEST]
        outer = scopes[-1][0] if scopes else ()
        # A module that is called from outside its owner counts where it is called.
        is_inside = path[: len(outer)] == outer
        scopes.append((path if is_inside else outer + path[-1:], kind.rpartition(".")[2]))
    return tuple(scopes)


def named_path(node: Node) -> Path | None:
    """PyTorch's older exporter and TensorFlow both name a node `module/module/operator`."""
    label = node.name if node.name and "/" in node.name else node.first_output
    label = re.sub(r"__\d+/[^/]*$", "", label)  # a value of an expanded function
    # Caffe2's slashes only follow a device, and a fused node lists all that it was made of.
    folder, slash, _ = re.sub("^gpu_[0-9]+/", "", label).partition(";")[0].rpartition("/")
    return _path_in(folder) if slash else None


@lru_cache(maxsize=4096)
def _path_in(folder: str) -> Path:
    path: Path = ()
    for level in folder.split("/")[:_DEEPEST]:
        parts = path_of(level)[:_DEEPEST]
        # A Sequential's items repeat its name: `layer1/layer1.0`.
        repeated = (n for n in range(len(parts) - 1, 0, -1) if path[-n:] == parts[:n])
        path += parts[next(repeated, 0) :]
    return path
