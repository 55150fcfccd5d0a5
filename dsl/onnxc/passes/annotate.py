"""Writes each inferred type into the model, as value_info."""

from __future__ import annotations

from onnxc.ir.graph import Declared
from onnxc.passes.job import Job, Pass


def _annotate(job: Job) -> bool:
    """What is declared already stays as it is."""
    for graph in job.model.graph.all_graphs():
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


ANNOTATE = Pass("cannot write the types of {}", _annotate)
