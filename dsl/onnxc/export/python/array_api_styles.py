"""The styles for onnx-array-api's light API and its GraphBuilder."""

from __future__ import annotations

from collections.abc import Iterator

from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper

from onnxc.analysis.constants import constant_of
from onnxc.codec.decode import Decoder
from onnxc.codec.encode import Encoder
from onnxc.diagnostics import quoted
from onnxc.export.python.code import Brackets, Code, call, layout, literal, prefixed
from onnxc.export.python.helper_style import (
    HelperStyle,
    element_code,
    is_keyword_name,
    set_fields,
    tensor_type,
)
from onnxc.export.python.weights import Weights
from onnxc.ir.graph import canonical_domain
from onnxc.tensors.external import SideFile
from onnxc.wire.encode import joined

_REFUSED = (
    "functions",
    "training_info",
    "sparse_initializer",
    "quantization_annotation",
    "configuration",
    "device_configurations",
    "overload",
)
_KEPT = """ir_version opset_import graph node name input output initializer op_type domain attribute
    type dims data_type""".split()  # noqa: SIM905
_TAKEN = ("self", "graph", "n_outputs", "output_names", "attributes")

_LIGHT_NODE = '''def add(graph, op_type, inputs, outputs, **attributes):
    """Adds a node whose outputs keep their names."""
    names = [name and graph.unique_name(name) for name in outputs]
    operands = [Var(graph, name) for name in inputs]
    graph.make_node(op_type, *operands, n_outputs=len(names), output_names=names, **attributes)

'''


class Unwritable(Exception):
    def __init__(self, reason: str, node: NodeProto | None = None) -> None:
        self.reason, self.node = reason, node


class _ArrayApiStyle(HelperStyle):
    imports = ""

    def __init__(self, weights: Weights, side_file: SideFile | None) -> None:
        super().__init__(weights, side_file)
        self.dropped: dict[str, None] = {}
        self._opsets: dict[str, int] = {}
        self._ir_version = 0
        self._count = 0

    def program(self, model: ModelProto) -> list[str]:
        self._opsets, self._ir_version = (
            {canonical_domain(each.domain): each.version for each in model.opset_import},
            model.ir_version,
        )
        self._survey(model, kept=_KEPT[:3])
        built = self._build(model.graph, is_main=True)
        return [
            *self.statements,
            f"model = {built}\nmodel.graph.name = {literal(model.graph.name)}",
        ]

    def graph(self, graph: GraphProto) -> Code:
        return self._build(graph, is_main=False)

    def _survey(
        self, message: ModelProto | GraphProto | NodeProto | ValueInfoProto, kept: list[str] = _KEPT
    ) -> None:
        for name in sorted(set_fields(message).difference(kept)):
            if name in _REFUSED:
                help = "; try --inline" if name in ("functions", "overload") else ""
                raise Unwritable(
                    f"that API has no {name}{help}",
                    message if isinstance(message, NodeProto) else None,
                )
            self.dropped[name] = None

    def _build(self, graph: GraphProto, is_main: bool) -> str:
        self._survey(graph)
        if both := {each.name for each in graph.input} & {each.name for each in graph.initializer}:
            raise Unwritable(
                f"that API cannot make {quoted(min(both))} both an input and an initializer"
            )
        self._count += 1
        variable = "graph" if is_main else f"graph_{self._count}"
        lines = [layout(each) for each in self._statements(variable, graph, is_main)]
        self.statements.append("\n".join(lines))
        return self._finished(variable, is_main)

    def _statements(self, variable: str, graph: GraphProto, is_main: bool) -> Iterator[Code]:
        raise NotImplementedError

    def _finished(self, variable: str, is_main: bool) -> str:
        raise NotImplementedError

    def _typed(self, info: ValueInfoProto) -> tuple[Code, Code, Code]:
        self._survey(info)
        element, shape = tensor_type(info) or (0, None)
        if not element or shape is None:
            raise Unwritable(
                f"that API takes only tensors of a known rank, which {quoted(info.name)} is not"
            )
        dims = Brackets("(", list(map(literal, shape)), ",)" if len(shape) == 1 else ")")
        return (
            literal(info.name),
            element_code(element),
            dims if len(shape) != 1 else f"({literal(shape[0])},)",
        )

    def _arrays(self, graph: GraphProto) -> Iterator[tuple[Code, Code]]:
        for each in graph.initializer:
            array = self.array(each)
            if array is None:
                raise Unwritable(f"{quoted(each.name)} has no well-formed data")
            yield array, literal(each.name)

    def _node_call(self, function: str, first: list[Code], node: NodeProto) -> Code:
        self._survey(node)
        for each in node.attribute:
            if not (is_keyword_name(each.name, _TAKEN) and self.is_simple(each)):
                raise Unwritable(
                    f"that API cannot give the attribute {quoted(str(each.name))}", node
                )
        keywords = {
            name: literal(getattr(node, name)) for name in ("domain", "name") if getattr(node, name)
        }
        keywords |= {each.name: self.attribute_value(each) for each in node.attribute}
        return call(
            function,
            *first,
            literal(node.op_type),
            literal(list(node.input)),
            literal(list(node.output)),
            **keywords,
        )

    def _opsets_code(self, opsets: dict[str, int]) -> Code:
        return Brackets(
            "{", [f"{literal(domain)}: {version}" for domain, version in opsets.items()], "}"
        )


class LightStyle(_ArrayApiStyle):
    imports = "from onnx_array_api.light_api import OnnxGraph, ProtoType, Var, start"

    def program(self, model: ModelProto) -> list[str]:
        return [f"\n{_LIGHT_NODE}".rstrip("\n") + "\n", *super().program(model)]

    def _statements(self, variable: str, graph: GraphProto, is_main: bool) -> Iterator[Code]:
        others = {domain: version for domain, version in self._opsets.items() if domain}
        opsets = self._opsets_code(others) if others else None
        if is_main:
            started = call(
                "start",
                opset=literal(self._opsets.get("")),
                opsets=opsets,
                ir_version=literal(self._ir_version),
            )
        else:
            started = call("OnnxGraph", opsets=opsets, proto_type="ProtoType.GRAPH")
        yield prefixed(f"{variable} = ", started)
        yield from (call(f"{variable}.vin", *self._typed(each)) for each in graph.input)
        yield from (call(f"{variable}.cst", *each) for each in self._arrays(graph))
        yield from (self._node_call("add", [variable], node) for node in graph.node)
        yield from (call(f"{variable}.make_output", *self._typed(each)) for each in graph.output)

    def _finished(self, variable: str, is_main: bool) -> str:
        return f"{variable}.to_onnx()"


class BuilderStyle(_ArrayApiStyle):
    imports = "from onnx_array_api.graph_api.graph_builder import GraphBuilder, OptimizationOptions"

    def _statements(self, variable: str, graph: GraphProto, is_main: bool) -> Iterator[Code]:
        options = call("OptimizationOptions", constant_size="2**31")
        started = call(
            "GraphBuilder",
            self._opsets_code(self._opsets),
            ir_version=literal(self._ir_version),
            optimization_options=options,
        )
        yield prefixed(f"{variable} = ", started)
        yield from (
            call(f"{variable}.make_tensor_input", *self._typed(each)) for each in graph.input
        )
        for each, (array, name) in zip(graph.initializer, self._arrays(graph), strict=True):
            if (
                each.data_type == each.STRING
                or helper.tensor_dtype_to_np_dtype(each.data_type).isbuiltin != 1
            ):
                raise Unwritable(f"that API has no initializers of the type of {quoted(each.name)}")
            yield call(f"{variable}.make_initializer", array, name)
        yield from (
            self._node_call(f"{variable}.make_node", [], _with_tensor_value(node))
            for node in graph.node
        )
        yield from (
            call(f"{variable}.make_tensor_output", *self._typed(each)) for each in graph.output
        )

    def _finished(self, variable: str, is_main: bool) -> str:
        return f"{variable}.to_onnx(optimize=False){'' if is_main else '.graph'}"


def _with_tensor_value(node: NodeProto) -> NodeProto:
    """The builder knows few of Constant's attributes, but `value` says all that they do."""
    is_other = node.op_type == "Constant" and not any(
        each.name == "value" for each in node.attribute
    )
    value = constant_of(Decoder().node(node.SerializeToString())) if is_other else None
    if value is None:
        return node
    proto = TensorProto.FromString(joined(Encoder().tensor(value)))
    return helper.make_node("Constant", [], node.output, node.name, value=proto)
