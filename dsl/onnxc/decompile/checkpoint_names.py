"""Gives a PyTorch export's weights the names and the layout that they have in its checkpoint.

A checkpoint's name is given only to the checkpoint's own values. What the exporter has computed
from them gets a name that no checkpoint has, so that putting one in the file's place is then an
error.
"""

from __future__ import annotations

import re
from collections import defaultdict

from onnxc.analysis.checkpoint import Provenance
from onnxc.analysis.modules import ModuleTree
from onnxc.analysis.scopes import Path, path_of, stated_scopes
from onnxc.decompile import naming
from onnxc.decompile.flow import Buffer, Step, Value, Weight
from onnxc.ir.graph import Model, Node
from onnxc.support.records import NamedTuple
from onnxc.tensors.elements import BY_NUMBER

# An exporter stores small equal parameters once. Larger ones are equal because they are tied.
_MOST_MERGED_BYTES = 1 << 16
_MOST_BUFFERS = 16
_QUANTIZERS = ("QuantizeLinear", "DequantizeLinear")
_PACKED_ROLES = {1: "packed_weight", 2: "scales", 3: "zero_points"}


class _Key(NamedTuple):
    path: Path
    is_saved: bool = False  # in the checkpoint
    is_transposed: bool = False


class CheckpointNames:
    def __init__(self, model: Model, tree: ModuleTree, provenance: Provenance) -> None:
        self._tree, self._provenance, self.keys = tree, provenance, provenance.keys or set()
        self._stored = {
            each.name for graph in model.graph.all_graphs() for each in graph.initializers
        }
        self._readers = defaultdict[str, list[Node]](list)
        for node in model.graph.all_nodes():
            for name in node.inputs:
                self._readers[name].append(node)
        self._owners: dict[Path, str] = {}
        self._shared: dict[str, Value] = {}
        self.buffers: list[Buffer] = []
        self._are_all_saved = True

    @property
    def can_be_swapped(self) -> bool:
        """Whether the tree has the checkpoint's weights alone, and all of them that count."""
        missing = {path_of(each) for each in self._provenance.parameters} - self._owners.keys()
        return self._are_all_saved and not (missing and self._has_absorbed(missing))

    def _has_absorbed(self, missing: set[Path]) -> bool:
        """A parameter may be unused or tied. Else an optimiser has merged, dropped or folded it."""
        paths, known = self._tree.paths, self._provenance.sources.keys() | self._provenance.buffers
        shared = (name for name, each in self._shared.items() if isinstance(each, Weight))
        tied = {paths[node] for name in shared for node in self._readers[name]}
        present = {path[:end] for path in set(paths.values()) for end in range(1, len(path) + 1)}
        for path in (each for each in missing if each[:-1] not in tied):
            layers = (path[: at + 1] for at, part in enumerate(path) if part.isdecimal())
            if path[:-1] in present or not present.isdisjoint([*layers][-1:]):
                return True
        floats = (each for each in self.buffers if BY_NUMBER[each.tensor.element].kind == "float")
        return any(each.name not in known for each in floats)

    def is_parameter(self, name: str) -> bool:
        if self._provenance.keys is not None:
            return name in self.keys
        return (
            "." in name
            and naming.is_chosen(name)
            and not re.search(r"__\d|_(quantized|scale|zero_point)$", name)
        )

    def operand(self, found: Weight, step: Step, slot: int) -> Value:
        """Each use gets a weight in its own module, so that a def finds it in its tree."""
        if found.name in self._shared:
            return self._shared[found.name]
        assert step.node is not None
        key = self._saved_key(found, step.node, slot)
        if key is None and self._is_buffer(found, step):
            self.buffers.append(Buffer(found.name, found.tensor))
            return self._shared.setdefault(found.name, self.buffers[-1])
        key = self._unique(key or self._own_key(found, step, slot), found.name)
        self._are_all_saved &= key.is_saved
        weight = Weight(found.name, found.tensor)
        weight.module, weight.role, weight.is_transposed = (
            key.path[:-1],
            key.path[-1],
            key.is_transposed,
        )
        weight.use = step, slot
        modules = {self._tree.paths[each] for each in self._readers[found.name]}
        is_tied = len(modules) > 1 and found.tensor.byte_count > _MOST_MERGED_BYTES
        if is_tied or (len(modules) > 1 and key.is_saved and not self._has_own_keys(found.name)):
            self._shared[found.name] = weight
        return weight

    def _has_own_keys(self, name: str) -> bool:
        """Whether each module that reads it has such a parameter, now merged into this one."""
        role = (self._provenance.only_source(name) or name).rpartition(".")[2]
        keys = (".".join((*self._tree.paths[each], role)) for each in self._readers[name])
        return all(each in self.keys for each in keys)

    def _saved_key(self, weight: Weight, node: Node, slot: int) -> _Key | None:
        name, module = weight.name, self._tree.paths[node]
        if name.endswith(".T") and weight.tensor.is_matrix and self.is_parameter(name[:-2]):
            return _Key(path_of(name[:-2]), True, True)
        is_matrix = node.op.standard_name == "MatMul" and slot == 1 and weight.tensor.is_matrix
        if self.is_parameter(name):
            source, is_transposed = name, False
        elif is_matrix and (source := self._linear_weight(name, node)):
            is_transposed = True
        elif source := self._unchanged_source(weight):
            is_transposed = False
        else:
            return None
        if _has_taken_in_a_norm(node):
            return None
        is_merged = len(self._readers[name]) > 1 and self._has_own_keys(name)
        return _Key(
            (*module, source.rpartition(".")[2]) if is_merged else path_of(source),
            True,
            is_transposed,
        )

    def _linear_weight(self, name: str, node: Node) -> str:
        """The key of the matrix that the exporter has transposed, if it has done no more to it."""
        if name in self._provenance.sources:
            is_linear = b"aten.linear." in node.extra or b"aten.t." in node.extra
            return (is_linear and self._provenance.only_source(name)) or ""
        if not re.fullmatch(r"(onnx::MatMul_)?\d+", name):
            return ""
        module = self._tree.modules[self._tree.paths[node]]
        operators = sorted(each.op.name for each in module.nodes if each.op.name != "Constant")
        if module.path and not module.children and operators in (["MatMul"], ["Add", "MatMul"]):
            return f"{module.name}.weight"
        sums = (each for each in self._readers[node.first_output] if each.op.name == "Add")
        bias = next(
            (given for each in sums for given in each.inputs if given.endswith(".bias")), ""
        )
        key = f"{bias.removesuffix('.bias')}.weight"
        return key if bias and key not in self._stored else ""

    def _unchanged_source(self, weight: Weight) -> str:
        """At a batch of 1, the exporter folds an `expand` that repeats nothing."""
        if not re.fullmatch(r"expand(_\d+)?", weight.name):
            return ""
        from onnxc.analysis.arrays import array_of

        array = array_of(weight.tensor)
        if array is None or not array.size:
            return ""
        repeats = any(
            size > 1 and (array == array.take([0], axis)).all()
            for axis, size in enumerate(array.shape)
        )
        sources = [
            each for each in self._provenance.sources.get(weight.name, ()) if each in self.keys
        ]
        return sources[0] if len(sources) == 1 and not repeats else ""

    def _is_buffer(self, weight: Weight, step: Step) -> bool:
        """A constant that no training changes, such as a table of frequencies."""
        if len(self.buffers) >= _MOST_BUFFERS or step.op.name in _QUANTIZERS or step.op.domain:
            return False
        if self._provenance.keys is None:
            return weight.name not in self._stored and not self.is_parameter(weight.name)
        is_layer = step.op.name in ("Conv", "ConvTranspose", "Gemm") or "__" in weight.name
        return not is_layer and not self._provenance.follows_parameters(weight.name)

    def _own_key(self, weight: Weight, step: Step, slot: int) -> _Key:
        assert step.node is not None
        module, path = self._tree.paths[step.node], path_of(weight.name)
        if _has_taken_in_a_norm(step.node):
            return _Key((*module, f"fused_{naming.role_of(step, slot)}"))
        if len(path) > 1 and naming.is_chosen(weight.name) and len(self._readers[weight.name]) == 1:
            return _Key(path)
        if step.op.name in _QUANTIZERS and slot:
            return _Key((*module, "scale" if slot == 1 else "zero_point"))
        if step.op.name == "MatMulNBits" and slot in _PACKED_ROLES:
            return _Key((*module, _PACKED_ROLES[slot]))
        ending = re.search("_(quantized|scale|zero_point)$", weight.name)
        return _Key(
            (*module, f"weight_{ending[1]}" if ending else f"folded_{naming.role_of(step, slot)}")
        )

    def _unique(self, key: _Key, name: str) -> _Key:
        path, tries = key.path, 1
        while self._is_taken(path, name, key.is_saved and tries == 1):
            tries += 1
            path = (*key.path[:-1], f"{key.path[-1]}_{tries}")
        self._owners[path] = name
        return key._replace(path=path, is_saved=key.is_saved and tries == 1)

    def _is_taken(self, path: Path, name: str, is_saved: bool) -> bool:
        dotted = ".".join(path)
        is_anothers = (
            dotted != name and not is_saved and (dotted in self.keys or dotted in self._stored)
        )
        return is_anothers or self._owners.get(path, name) != name


def _has_taken_in_a_norm(node: Node) -> bool:
    """The exporter folds a BatchNorm into the layer before it, and keeps that layer's names."""
    is_layer = node.op.name in ("Conv", "ConvTranspose", "Gemm") and b"BatchNorm" in node.extra
    return is_layer and "BatchNorm" in (stated_scopes(node) or (((), ""),))[-1][1]


def applies(model: Model, tree: ModuleTree, provenance: Provenance) -> bool:
    """Whether anything tells the checkpoint's names."""
    names = [each.name or "" for each in model.graph.initializers]
    dotted = sum("." in each and naming.is_chosen(each) for each in names)
    is_quantised_export = any(
        (each.name or "").startswith("/") for each in model.graph.nodes
    ) and bool(dotted)
    is_pytorch = provenance.is_pytorch or is_quantised_export
    return is_pytorch and (bool(tree.root.children) or 4 * dotted > len(names))
