"""Mends what a model says of itself, where a transform would otherwise carry a mistake on."""

from __future__ import annotations

from onnxc.ir.graph import Declared, Graph, Model
from onnxc.ir.types import UNKNOWN, merged
from onnxc.operators import versions
from onnxc.passes.job import Job, Pass
from onnxc.wire.decode import decode

_SEPARATE_WEIGHTS = versions.IR_VERSIONS["initializer"]


def _mend(job: Job) -> bool:
    """No type that a pass sees changes, since the checks have assumed all this."""
    correct_stale(job.model)
    import_missing(job.model)
    return False


def correct_stale(model: Model) -> None:
    """Drops or corrects the declarations that contradict the inferred types."""
    for graph in model.graph.all_graphs():
        graph.value_infos = [each for each in graph.value_infos if not _is_stale(each, graph)]
        for group in [graph.outputs] if graph is model.graph else [graph.inputs, graph.outputs]:
            group[:] = [_corrected(each, graph) for each in group]


def import_missing(model: Model) -> None:
    _import_missing(model.graph, model.opsets, {})
    for function in model.functions:
        _import_missing(function.body, function.opsets, model.opsets)


MEND = Pass("cannot transform {}", _mend)


def _is_stale(declared: Declared, graph: Graph) -> bool:
    return merged(declared.type, graph.types.get(declared.name, UNKNOWN)) is None


def _corrected(declared: Declared, graph: Graph) -> Declared:
    if not _is_stale(declared, graph):
        return declared
    return Declared(declared.name, graph.types[declared.name].without_data())


def _import_missing(body: Graph, opsets: dict[str, int], outer: dict[str, int]) -> None:
    defaults = {"": versions.DEFAULT_OPSET, "ai.onnx.ml": versions.DEFAULT_ML_OPSET} | outer
    for domain in dict.fromkeys(node.op.key[0] for node in body.all_nodes()):
        opsets.setdefault(domain, defaults.get(domain, 1))


def has_training_graphs(model: Model) -> bool:
    """The IR keeps them as bytes, so no pass can change them with the rest."""
    return "training_info" in decode("Model", model.header.encoded)


def unlist_weights(model: Model) -> list[Declared]:
    """Before IR 4 every weight is listed as an input, yet is a constant. Gives those inputs."""
    if not model.ir_version or model.ir_version >= _SEPARATE_WEIGHTS:
        return []
    return drop_defaulted_inputs(model)


def drop_defaulted_inputs(model: Model) -> list[Declared]:
    graph = model.graph
    stored = {each.name for each in graph.initializers}
    dropped = [each for each in graph.inputs if each.name in stored]
    if dropped:
        graph.inputs = [each for each in graph.inputs if each.name not in stored]
        model.ir_version = max(model.ir_version or 0, _SEPARATE_WEIGHTS)
    return dropped
