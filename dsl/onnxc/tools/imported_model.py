"""Makes a whole model fit to be inlined into the file that imports it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from onnx import GraphProto, TensorProto, helper

from onnxc import limits
from onnxc.codec.types import decode_type, meaning_of
from onnxc.diagnostics import NOWHERE, Problem, quoted
from onnxc.ir.types import Type
from onnxc.jobs.compiling import Settings
from onnxc.jobs.imports import FileLoader
from onnxc.jobs.reading import Binary
from onnxc.operators import registry
from onnxc.tools import loading, transforming
from onnxc.transforms import graphs, inline


class _Prepared:
    """Inputs that have defaults become constants, so that a call gives only the others."""

    inputs: Sequence[tuple[str, Type]]
    outputs: Sequence[tuple[str, Type]]

    def __init__(self, loaded: loading.Loaded) -> None:
        model = loaded.weights.whole(loaded.model)
        self._graph = graph = model.graph
        self._weights = list(graph.initializer)
        graph.ClearField("initializer")
        sparse = [
            helper.make_node("Constant", [], [each.values.name], sparse_value=each)
            for each in graph.sparse_initializer
        ]
        graphs.replace(graph.node, [*sparse, *graph.node])
        constant = {each.name for each in self._weights} | {node.output[0] for node in sparse}
        graph.ClearField("sparse_initializer")
        graphs.replace(graph.input, (each for each in graph.input if each.name not in constant))
        self.inputs, self.outputs = (
            [(each.name, meaning_of(decode_type(each.type.SerializeToString()))) for each in group]
            for group in (graph.input, graph.output)
        )
        used = {registry.canonical_domain(node.domain) for node in graphs.all_nodes(graph)} | {""}
        self.opsets = {
            domain: version for domain, version in graphs.opsets_of(model).items() if domain in used
        }
        self.ir_version = model.ir_version
        self.node_count = sum(1 for _ in graphs.all_nodes(graph))

    def nodes(
        self, inputs: Sequence[str], outputs: Sequence[str], prefix: str, weights_prefix: str
    ) -> list[bytes]:
        graph = GraphProto()
        graph.CopyFrom(self._graph)
        given = {each.name: f"{weights_prefix}/{each.name}" for each in self._weights}
        given |= {name: argument for (name, _), argument in zip(self.inputs, inputs, strict=True)}
        inline.splice(graph, prefix, given, outputs)
        return [node.SerializeToString() for node in graph.node]

    def weights(self, prefix: str) -> list[tuple[str, bytes]]:
        # A field that is given again replaces the first, so no weight is copied to be renamed.
        names = [f"{prefix}/{each.name}" for each in self._weights]
        pairs = zip(names, self._weights, strict=True)
        return [
            (name, each.SerializeToString() + TensorProto(name=name).SerializeToString())
            for name, each in pairs
        ]


def load(loader: FileLoader, path: str, opsets: Mapping[str, int]) -> _Prepared:
    if path in loader.open_models:
        chain = " -> ".join(
            map(os.path.basename, [*loader.open_models[loader.open_models.index(path) :], path])
        )
        raise Problem("import_cycle", NOWHERE, f"these files import each other: {chain}")
    if len(loader.open_models) >= limits.IMPORT_DEPTH:
        raise Problem("limit", NOWHERE, f"imports are nested more than {limits.IMPORT_DEPTH} deep")
    settings = Settings(True, loader.include_folders, loader.allowed_folders)
    content = loader.content(path)
    loader.open_models.append(path)
    try:
        origin = content if isinstance(content, Binary) else content.source
        loaded = loading.load(origin, settings, settings.options()._replace(loader=loader))
    finally:
        loader.open_models.pop()
    loader.used |= dict.fromkeys(loaded.files)
    if loaded.weights.size > limits.MODEL_BYTES:
        raise Problem("limit", NOWHERE, "a model over 2 GB cannot be imported")
    transforming.transform(loaded, opsets[""], inlines=True)
    _refuse_other_versions(loaded, opsets)
    return _Prepared(loaded)


def _refuse_other_versions(loaded: loading.Loaded, opsets: Mapping[str, int]) -> None:
    """Only the default domain has adapters."""
    own = graphs.opsets_of(loaded.model)
    for node in graphs.all_nodes(loaded.model.graph):
        theirs = own.get(node.domain, 0)
        ours = opsets.get(node.domain, theirs)
        first, second = (registry.find(node.domain, node.op_type, each) for each in (theirs, ours))
        if theirs != ours and not (first and second and first.since == second.since):
            message = (
                f"the model imports {quoted(node.domain)} at {theirs}, and this file at {ours}"
            )
            raise Problem(
                "import", NOWHERE, message, help="only the default domain can be converted"
            )
