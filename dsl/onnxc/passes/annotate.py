"""Writes each inferred type into the model, as value_info."""

from __future__ import annotations

from onnxc.codec.references import replace_type
from onnxc.ir import sizes
from onnxc.ir.graph import Declared, Graph
from onnxc.ir.sizes import Dim
from onnxc.ir.types import UNKNOWN, merged
from onnxc.passes.job import Job, Pass


def _annotate(job: Job) -> bool:
    main = job.model.graph
    complete_declarations(main)
    for graph in main.all_graphs():
        written = (each for each in graph.value_infos if each.form != "checked")
        declared = {each.name for each in (*graph.outputs, *written)}
        names = (
            name for node in graph.nodes for name in node.outputs if name and name not in declared
        )
        graph.value_infos += [
            Declared(name, graph.types[name].without_data())
            for name in names
            if name in graph.types and graph.types[name].is_known
        ]
    return True


def complete_declarations(graph: Graph) -> None:
    """Gives outputs and value_info the inferred sizes, where they have none or a made-up one."""
    symbols = graph.input_symbols()

    def better(written: Dim, inferred: Dim) -> Dim:
        is_telling = isinstance(written, int) or (
            written and sizes.symbols_of(sizes.parse(written)) <= symbols
        )
        return written if is_telling or inferred is None else inferred

    for each in (*graph.outputs, *graph.value_infos):
        written, inferred = each.type, graph.types.get(each.name, UNKNOWN).without_data()
        if (
            each.form == "checked"
            or inferred.kind != "tensor"
            or (type := merged(written, inferred)) is None
        ):
            continue
        if written.shape is not None and inferred.shape is not None:
            type = type._replace(shape=tuple(map(better, written.shape, inferred.shape)))
        if type != written:
            replace_type(each, type)
            each.form = "written"


ANNOTATE = Pass("cannot write the types of {}", _annotate)
