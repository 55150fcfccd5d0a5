"""Makes values of the main graph its inputs and outputs, and drops what is then not needed."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.codec.references import change_annotated_names
from onnxc.diagnostics import listed, quoted
from onnxc.ir.editing import use_counts
from onnxc.ir.graph import Declared, Graph
from onnxc.ir.types import UNKNOWN, Type, merged
from onnxc.passes.boundaries import Boundaries, FindModules
from onnxc.passes.cleanup import drop_dead, drop_uncalled
from onnxc.passes.job import Job, Pass, Untransformable


def cut(
    inputs: Sequence[str], outputs: Sequence[str], exposed: Sequence[str], find_modules: FindModules
) -> Pass:
    """Each name is a value or a module. With no `inputs` or no `outputs`, that end of the model
    stays.
    """

    def run(job: Job) -> bool:
        boundaries = Boundaries(job.model, find_modules)
        starts, ends = boundaries.entering(inputs), boundaries.leaving(outputs)
        extra, keeps_inputs = boundaries.leaving(exposed), any(map(boundaries.is_module, inputs))
        if any(map(boundaries.is_module, outputs)):
            finished = boundaries.finished_outputs(ends)
            ends = [*(each for each in ends if each not in finished), *finished]
        if keeps_inputs:  # what was given out before the cut goes
            earlier = set(job.model.graph.output_names) - set(boundaries.later_outputs(starts))
            ends = [
                each
                for each in ends or job.model.graph.output_names
                if each not in earlier or each in outputs
            ]
        return _cut(job, starts, ends, extra, keeps_inputs)

    return Pass("cannot cut {}" if inputs or outputs else "cannot add an output to {}", run)


def _cut(
    job: Job,
    inputs: Sequence[str],
    outputs: Sequence[str],
    exposed: Sequence[str],
    keeps_inputs: bool,
) -> bool:
    graph = job.model.graph
    starts = _interface(job, inputs, "input")
    graph.outputs = _interface(job, [*(outputs or graph.output_names), *exposed], "output")
    ends = {*inputs, *graph.output_names}
    graph.value_infos = [each for each in graph.value_infos if each.name not in ends]
    if inputs or outputs:
        _start_at(job, starts, keeps_inputs)
        drop_uncalled(job.model)
    return True


def _interface(job: Job, names: Sequence[str], role: str) -> list[Declared]:
    graph = job.model.graph
    present = {each.name: each for each in (graph.inputs if role == "input" else graph.outputs)}
    claims = {each.name: each.type for each in (*graph.value_infos, *graph.outputs)}
    found = []
    for name in dict.fromkeys(names):
        if name in present:
            found.append(present[name])
            continue
        type = _type_of(graph.types.get(name, UNKNOWN), claims.get(name, UNKNOWN))
        if role == "input" and not type.is_known:
            raise Untransformable(f"the type of {quoted(name)} cannot be inferred; declare it")
        if not type.is_known or (type.kind == "tensor" and type.shape is None):
            lacked = "rank" if type.is_known else "type"
            job.notices.append(f"the {lacked} of the new {role} {quoted(name)} is unknown")
        found.append(Declared(name, type if type.is_known else UNKNOWN))
    return found


def _type_of(inferred: Type, claimed: Type) -> Type:
    """A declared shape may be left from other inputs, so it counts only if no size is inferred."""
    if not inferred.is_known or all(dim is None for dim in inferred.shape or ()):
        inferred = merged(claimed, inferred) or inferred
    return inferred.without_data()


def _start_at(job: Job, starts: list[Declared], keeps_inputs: bool) -> None:
    graph, fed = job.model.graph, {each.name for each in starts}
    others = [each for each in graph.inputs if each.name not in fed]
    defaults = {each.name for each in graph.inputs} & fed
    graph.inputs = starts
    graph.initializers = [
        each for each in graph.initializers if each.name not in fed or each.name in defaults
    ]
    for node in graph.nodes:  # one stays if another of its outputs is needed
        node.outputs = [job.names.new(name) if name in fed else name for name in node.outputs]
    _drop_unneeded(graph)
    used, stored = use_counts(graph), {each.name for each in graph.initializers}
    needed = [each for each in others if used[each.name]]
    missing = [quoted(each.name) for each in needed if each.name not in stored]
    if starts and missing and not keeps_inputs:
        noun = "input" if len(missing) == 1 else "inputs"
        raise Untransformable(f"the outputs also need the {noun} {listed(missing)}")
    graph.inputs = [*starts, *needed]
    job.notices += [
        f"no output depends on the input {quoted(each.name)}"
        for each in starts
        if not used[each.name]
    ]
    left = set(graph.defined_names())
    change_annotated_names(graph, lambda name: name if name in left else None)


def _drop_unneeded(graph: Graph) -> None:
    """Here an annotation does not keep the values that it names."""
    extra, graph.extra = graph.extra, b""
    drop_dead(graph)
    graph.extra = extra
