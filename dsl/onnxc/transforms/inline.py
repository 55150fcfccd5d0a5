"""Replaces each call of a model's functions by the function's nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, helper

from onnxc import limits
from onnxc.diagnostics import quoted
from onnxc.transforms import graphs
from onnxc.transforms.graphs import Body, Names, Untransformable

_Key = tuple[str, str, str]
# Moves a function, whose references are resolved, to an opset.
Convert = Callable[[FunctionProto, int, Names], None]


def instantiate(
    function: FunctionProto, call: NodeProto, prefix: str, defaults: Sequence[AttributeProto] = ()
) -> FunctionProto:
    """A copy of a function with the call's names and attributes in it."""
    body = FunctionProto()
    body.CopyFrom(function)
    given = {
        name: call.input[index] if index < len(call.input) else ""
        for index, name in enumerate(body.input)
    }
    splice(body, prefix, given, call.output)
    values = {each.name: each for each in (*defaults, *function.attribute_proto, *call.attribute)}
    for node in list(graphs.all_nodes(body)):
        if any(each.ref_attr_name for each in node.attribute):
            graphs.replace(node.attribute, _resolved(node, values))
    return body


def splice(body: Body, prefix: str, given: Mapping[str, str], outputs: Sequence[str]) -> None:
    """Renames a body so that its nodes compute `outputs` from the values in `given`."""
    names, computed = dict(given), {name for node in body.node for name in node.output}
    copies = []
    for index, (own, wanted) in enumerate(zip(graphs.output_names(body), outputs, strict=False)):
        if wanted and own in computed and own not in names:
            names[own] = wanted
        elif wanted:
            copies.append((index, wanted))
    graphs.put_under(body, prefix, names)
    renamed = graphs.output_names(body)
    body.node.extend(
        helper.make_node("Identity", [renamed[index]], [wanted]) for index, wanted in copies
    )


def _resolved(node: NodeProto, values: Mapping[str, AttributeProto]) -> Iterator[AttributeProto]:
    for attribute in node.attribute:
        if not attribute.ref_attr_name:
            yield attribute
        elif attribute.ref_attr_name in values:
            value = AttributeProto()
            value.CopyFrom(values[attribute.ref_attr_name])
            value.name = attribute.name
            yield value


def inline(model: ModelProto, convert: Convert) -> None:
    if not model.functions:
        return
    if model.training_info:
        raise Untransformable("its training graphs may call the functions too")
    inliner = _Inliner(model, convert)
    if inliner.size(model.graph, ()) > limits.INLINED_NODES:
        raise Untransformable(f"the calls expand to more than {limits.INLINED_NODES:,} nodes")
    inliner.expand(model.graph)
    used = {node.domain for node in graphs.all_nodes(model.graph)}
    gone = {each.domain for each in model.functions} - used - {"", "ai.onnx"}
    kept = [helper.make_opsetid(*each) for each in inliner.opsets.items() if each[0] not in gone]
    graphs.replace(model.opset_import, kept)
    del model.functions[:]


class _Inliner:
    def __init__(self, model: ModelProto, convert: Convert) -> None:
        self._functions = {
            (each.domain, each.name, each.overload): each for each in model.functions
        }
        self._sizes: dict[_Key, int] = {}
        self._names = Names(model)
        self._convert = convert
        self.opsets = graphs.opsets_of(model)

    def size(self, body: Body, open_calls: tuple[_Key, ...]) -> int:
        """How many nodes the calls in a body will add."""
        total = 0
        for node in graphs.all_nodes(body):
            key = node.domain, node.op_type, node.overload
            if key in open_calls or len(open_calls) > limits.CALL_DEPTH:
                raise Untransformable(
                    f"{quoted(node.op_type)} calls itself, or is nested too deeply", node
                )
            if key in self._functions and key not in self._sizes:
                function = self._functions[key]
                own = sum(1 for _ in graphs.all_nodes(function))
                self._sizes[key] = own + self.size(function, (*open_calls, key))
            total += self._sizes.get(key, 0)
        return total

    def expand(self, graph: GraphProto) -> None:
        graphs.replace(graph.node, list(self._expanded(graph.node, graph)))

    def _expanded(self, nodes: Sequence[NodeProto], graph: GraphProto) -> Iterator[NodeProto]:
        for node in nodes:
            function = self._functions.get((node.domain, node.op_type, node.overload))
            if function is None:
                for subgraph in graphs.subgraphs(node):
                    self.expand(subgraph)
                yield node
                continue
            prefix = self._names.fresh(next(filter(None, node.output), node.op_type))
            body = instantiate(function, node, prefix)
            self._match_opsets(body, node)
            graph.value_info.extend(
                each for each in body.value_info if each.name.startswith(f"{prefix}/")
            )
            yield from self._expanded(body.node, graph)

    def _match_opsets(self, body: FunctionProto, call: NodeProto) -> None:
        for domain, version in graphs.opsets_of(body).items():
            wanted = self.opsets.setdefault(domain, version)
            if wanted != version and not domain:
                self._convert(body, wanted, self._names)
            elif wanted != version and any(
                each.domain == domain for each in graphs.all_nodes(body)
            ):
                versions = f"at {version}, and the model at {wanted}"
                raise Untransformable(f"the function imports {quoted(domain)} {versions}", call)
