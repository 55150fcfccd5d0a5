"""The IR as a dataflow, in which each constant is a literal or a weight."""

from __future__ import annotations

import math
import struct
from collections import ChainMap, Counter
from collections.abc import MutableMapping
from itertools import count

from onnxc.analysis.constants import constant_of
from onnxc.analysis.modules import ModuleTree
from onnxc.analysis.scopes import Path, common_path
from onnxc.decompile import naming
from onnxc.decompile.checkpoint_names import CheckpointNames
from onnxc.decompile.flow import Body, Literal, Step, Value, Weight
from onnxc.diagnostics import quoted
from onnxc.ir.graph import Graph, Model, Node, canonical_domain
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import UNKNOWN
from onnxc.operators import registry
from onnxc.tensors.elements import BY_NUMBER, FLOAT
from onnxc.tensors.storage import element_count
from onnxc.tensors.weight_files import SAFETENSORS_TYPES
from onnxc.wire.encode import joined

_LONGEST_LITERAL = 16
_FEWEST_SHORT_PARAMETERS = 12
# PyTorch stores equal parameters once, and gives each of them an Identity. Up to this size, each
# gets its own place in the tree again.
_MOST_COPIED_BYTES = 1 << 16
_QUANTIZERS = ("DynamicQuantizeLinear", "QuantizeLinear", "DequantizeLinear")
_Scope = MutableMapping[str, Value]


class Unprintable(Exception):
    """The model has a part for which only the lossless form will do."""


def read(model: Model, tree: ModuleTree, names: CheckpointNames | None) -> Body:
    return _Reader(model, tree, names).body(model.graph, ChainMap())


class _Reader:
    def __init__(self, model: Model, tree: ModuleTree, names: CheckpointNames | None) -> None:
        self._model, self._tree, self._names = model, tree, names
        self._positions = count()
        self._functions = {each.key for each in model.functions}
        self._reads = Counter(name for node in model.graph.all_nodes() for name in node.inputs)
        self._parameters = _short_parameters(model.graph, self._reads) | _stand_ins(model.graph)

    def body(self, graph: Graph, outer: ChainMap[str, Value]) -> Body:
        body, scope = Body(graph), outer.new_child()
        # Before IR version 4 every initializer is listed as an input, though none can be fed.
        stored = {each.name for each in graph.initializers}
        is_old = (self._model.ir_version or 0) < 4
        for each in graph.inputs:
            if not (is_old and each.name in stored):
                scope[each.name] = Value(each.name, graph.types.get(each.name, each.type))
                body.inputs.append(scope[each.name])
        for tensor in graph.initializers:
            name = tensor.name or ""
            constant = None if name in scope.maps[0] else self._constant(name, tensor, 1)
            scope[name] = constant or scope.maps[0].get(name) or Value(name, tensor.type)
            if constant is None:
                body.declared[scope[name]] = tensor
        outputs = set(graph.output_names)
        for node in graph.nodes:
            constant = self._constant(node.first_output, constant_of(node), _LONGEST_LITERAL // 2)
            if constant := constant or _copied_constant(node, scope, outputs):
                scope[node.first_output] = constant
            else:
                body.steps.append(self._step(node, body, scope))
        if not self._tree.root.kind:
            _move_quantizers(body)
        body.results = [_find(scope, name) for name in graph.output_names]
        return body

    def _constant(self, name: str, tensor: Tensor | None, most_floats: int) -> Value | None:
        if tensor is None or not _is_storable(tensor):
            return None
        most = most_floats if BY_NUMBER[tensor.element].kind == "float" else _LONGEST_LITERAL
        # A literal becomes a Constant, which a model of other domains alone cannot have.
        is_short = element_count(tensor.dims) <= most and "" in self._model.opsets
        is_learnt = name in self._parameters or (self._names and self._names.is_parameter(name))
        return Literal(tensor) if is_short and not is_learnt else Weight(name, tensor)

    def _operand(self, found: Value, name: str, step: Step, slot: int) -> Value:
        """Tools store equal zero points once, which would tie unrelated layers."""
        if isinstance(found, Weight) and self._names:
            return self._names.operand(found, step, slot)
        if isinstance(found, Weight) and name in self._parameters and self._reads[name] > 1:
            return Weight(f"::{name}", found.tensor)  # so that its use names it
        return found

    def _step(self, node: Node, body: Body, scope: ChainMap[str, Value]) -> Step:
        op, types = node.op, body.graph.types
        path = self._tree.paths[node]
        step = Step(
            op, body, path if self._names else naming.plain_path(path), next(self._positions)
        )
        step.node = node
        domain = canonical_domain(op.domain)
        if op.key not in self._functions and domain in self._model.opsets:
            step.signature = registry.find(domain, op.name, self._model.opsets[domain])
        step.operands = [
            self._operand(_find(scope, name), name, step, slot) if name else None
            for slot, name in enumerate(node.inputs)
        ]
        for attribute in op.attributes:
            if attribute.kind == "graphs" and attribute.graphs:
                raise Unprintable(f"{op.name} has a list of graphs")
            if attribute.graphs:
                step.blocks[attribute.name] = self.body(attribute.value, scope)
        step.outputs = [
            Value(name, types.get(name, UNKNOWN), step) if name else None for name in node.outputs
        ]
        scope.update({each.name: each for each in step.outputs if each})
        return step


def _move_quantizers(body: Body) -> None:
    """They are named after what they quantize, but belong to the modules that read them."""
    readers: dict[Step, list[Path]] = {}
    for step in reversed(body.steps):
        if step in readers:
            step.module = common_path(readers[step])
        for value in step.values:
            if value.step and value.step.op.name in _QUANTIZERS:
                readers.setdefault(value.step, []).append(step.module)


def _find(scope: _Scope, name: str) -> Value:
    if name not in scope:
        raise Unprintable(f"nothing gives {quoted(name)}")
    return scope[name]


def _stand_ins(graph: Graph) -> set[str]:
    """The shapes from which a model that was stripped of its weights makes them up."""
    makers = [each for each in graph.nodes if each.op.standard_name == "ConstantOfShape"]
    layers = [each for each in graph.nodes if each.op.standard_name in ("Conv", "Gemm")]
    kernels = {name for each in layers for name in each.inputs[1:2]}
    is_stripped = any(each.first_output in kernels for each in makers)
    return {name for each in makers for name in each.inputs} if is_stripped else set()


def _short_parameters(main: Graph, reads: Counter[str]) -> set[str]:
    """The short constants that were learnt or measured, unlike an epsilon or a shape.

    Those are bytes, or floats of many digits that occur once; and a model has many or none.
    """
    graphs, nodes = list(main.all_graphs()), main.all_nodes()
    tensors = {each.name or "": each for graph in graphs for each in graph.initializers}
    tensors |= {node.first_output: held for node in nodes if (held := constant_of(node))}
    short = {
        name: (each.element, joined(each.raw or ()))
        for name, each in tensors.items()
        if _is_storable(each) and element_count(each.dims) <= _LONGEST_LITERAL
    }
    copies = Counter(short.values())
    scales = {name for node in nodes if node.op.name in _QUANTIZERS for name in node.inputs}
    found = {
        name
        for name, (element, raw) in short.items()
        if BY_NUMBER[element].name in ("int8", "uint8")
        or name in scales
        or (element == FLOAT and copies[element, raw] == reads[name] == 1 and not _is_round(raw))
    }
    return found if len(found) >= _FEWEST_SHORT_PARAMETERS else set()


def _is_round(floats: bytes) -> bool:
    numbers = [each for (each,) in struct.iter_unpack("<f", floats)]
    return all(math.isclose(each, float(f"{each:.4g}"), rel_tol=2e-7) for each in numbers)


def _is_storable(tensor: Tensor) -> bool:
    element = BY_NUMBER.get(tensor.element)
    is_at_hand = tensor.raw is not None and not tensor.is_sparse
    return is_at_hand and element is not None and element.name in SAFETENSORS_TYPES


def _copied_constant(node: Node, scope: _Scope, outputs: set[str]) -> Value | None:
    if node.op.standard_name != "Identity" or len(node.inputs) != 1 or node.first_output in outputs:
        return None
    source = scope.get(node.inputs[0])
    if isinstance(source, Weight) and source.tensor.byte_count <= _MOST_COPIED_BYTES:
        return Weight(node.first_output, source.tensor)
    return source if isinstance(source, (Weight, Literal)) else None
