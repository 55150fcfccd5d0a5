"""What is known of the values in a graph: their types, and which of them are constant."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import numpy
import onnx
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from onnxc.codec.types import decode_type, meaning_of
from onnxc.ir.types import UNKNOWN, Type, tensor
from onnxc.transforms import graphs
from onnxc.transforms.graphs import Body


def with_types(model: ModelProto) -> ModelProto:
    """A copy with the same nodes, typed by what holds for every run."""
    copy = ModelProto()
    copy.CopyFrom(model)
    overridable = {each.name for each in copy.graph.input}
    graphs.replace(
        copy.graph.initializer,
        (each for each in copy.graph.initializer if each.name not in overridable),
    )
    for node in graphs.all_nodes(copy.graph):
        if node.op_type == "Loop" and graphs.is_standard(node):
            for body in graphs.subgraphs(node):
                _forget_shapes(body)
    with suppress(onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        return onnx.shape_inference.infer_shapes(copy, data_prop=True)
    return copy


def _forget_shapes(loop_body: GraphProto) -> None:
    """What a loop carries may grow, whatever is declared of it, so only ranks are kept."""
    inner = (
        info
        for graph in graphs.all_graphs(loop_body)
        for info in (*graph.value_info, *graph.output)
    )
    for info in (*loop_body.input[2:], *inner):
        for dim in info.type.tensor_type.shape.dim:
            dim.Clear()


def constant_of(node: NodeProto) -> TensorProto | None:
    if node.op_type != "Constant" or not graphs.is_standard(node) or len(node.attribute) != 1:
        return None
    attribute = node.attribute[0]
    if attribute.ref_attr_name or attribute.name == "sparse_value":
        return None
    if attribute.name == "value":
        return attribute.t
    dtype = {"float": numpy.float32, "int": numpy.int64}.get(attribute.name[6:].rstrip("s"), object)
    return numpy_helper.from_array(numpy.array(helper.get_attribute_value(attribute), dtype))


class Facts:
    """`typed` is the same body in the copy from `with_types`."""

    def __init__(self, body: Body, typed: Body, outer: Facts | None = None) -> None:
        self.body, self._typed = body, typed
        own = graphs.defined_names(body)
        types = dict.fromkeys(own, UNKNOWN)
        constants: dict[str, TensorProto | None] = dict.fromkeys(own)
        if isinstance(typed, GraphProto) and isinstance(body, GraphProto):
            types |= {
                each.name: tensor(each.data_type, tuple(each.dims)) for each in body.initializer
            }
            for info in (*typed.value_info, *typed.output, *typed.input):
                if (
                    info.name in types
                    and (type := meaning_of(decode_type(info.type.SerializeToString()))).is_known
                ):
                    types[info.name] = type
            inputs = {each.name for each in body.input}
            constants |= {each.name: each for each in body.initializer if each.name not in inputs}
        constants |= {
            node.output[0]: value for node in body.node if (value := constant_of(node)) is not None
        }
        self.types: ChainMap[str, Type] = outer.types.new_child(types) if outer else ChainMap(types)
        self.constants: ChainMap[str, TensorProto | None] = (
            outer.constants.new_child(constants) if outer else ChainMap(constants)
        )

    @cached_property
    def uses(self) -> Counter[str]:
        return graphs.use_counts(self.body)

    def type(self, name: str) -> Type:
        known = self.constants.get(name)
        return (
            self.types.get(name, UNKNOWN)
            if known is None
            else tensor(known.data_type, tuple(known.dims))
        )

    def nodes(self) -> Iterator[tuple[NodeProto, Iterator[Facts]]]:
        """Each node, with the facts of its subgraphs."""
        for node, typed in zip(list(self.body.node), self._typed.node, strict=True):
            pairs = zip(graphs.subgraphs(node), graphs.subgraphs(typed), strict=True)
            yield node, (Facts(*pair, self) for pair in pairs)
