"""Fits a model to one backend, runs it there, and says where in the text it failed."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial, reduce
from typing import Any

import numpy

from onnxc.analysis.arrays import NATIVE_ELEMENTS, make_node, tensor_of
from onnxc.codec.encode import encoded
from onnxc.codec.shape_inputs import encoded_apart
from onnxc.diagnostics import Refusal, refusal
from onnxc.driver.loaded import Loaded, describe
from onnxc.driver.writing import write_files
from onnxc.ir.editing import copied_model, replace_uses
from onnxc.ir.fresh_names import ModelNames
from onnxc.ir.graph import Declared, Model, Node
from onnxc.ir.types import UNKNOWN, either
from onnxc.passes.cleanup import drop_dead
from onnxc.running import adapters
from onnxc.running.inputs.feeds import required_inputs, type_of
from onnxc.running.requests import (
    BOTH,
    ONNXRUNTIME,
    REFERENCE,
    Failure,
    Reply,
    Request,
    RunSettings,
    title_of,
)
from onnxc.support import limits
from onnxc.tensors.dtypes import dtype_of
from onnxc.tensors.elements import BY_NUMBER, FLOAT
from onnxc.tensors.external import SideFile
from onnxc.wire.encode import joined

# The reference evaluator has every operator from this opset on.
_REFERENCE_OPSET = 19
# Below opset 13 these flatten their input, which the reference evaluator does not do.
_FLATTENING = ("Softmax", "LogSoftmax", "Hardmax")
_LABEL = re.compile("#([0-9]{1,9})#")
# A file and a line, then a function's name or its whole heading, then a failed condition.
_CPP_PLACE = (
    r"\S*\.(?:cc|h|cpp):\d+ "
    r"(?:(?:[\w:<>,*&]+ )*?\S*::[^\s(]+(?:\((?:[^()]|\([^()]*\))*\)(?: const)?(?:::<lambda)?>?)+"
    r"(?: \[with .*?\])? |\w+ )?(?:.*? was false\. (?=\S))?"
)


class RunFailure(Refusal):
    """A backend's failure, as a diagnostic. `reason` does not say where it was."""

    def __init__(self, refused: Refusal, kind: str, reason: str) -> None:
        super().__init__(refused.problems)
        self.kind, self.reason = kind, reason


Values = dict[str, Any]


def compute(
    loaded: Loaded,
    feeds: Mapping[str, Any],
    wanted: Sequence[str],
    how: RunSettings,
    pinned: Mapping[str, Any] = {},
) -> Values:
    """Any values of the main graph. Nodes read the `pinned` values in place of the computed."""
    (result,) = compute_each(loaded, [{**feeds, **pinned}], wanted, how, list(pinned))
    if isinstance(result, RunFailure):
        raise result
    return result


def compute_each(
    loaded: Loaded,
    feeds: Sequence[Mapping[str, Any]],
    wanted: Sequence[str],
    how: RunSettings,
    pinned: Sequence[str] = (),
) -> list[Values | RunFailure]:
    """A run for each of the feeds, which have the same names, those of the `pinned` values too."""
    if not feeds:
        return []
    if not loaded.is_checked and not loaded.model.graph.types:
        loaded.infer_types()
    if how.backend == REFERENCE:
        return _in_reference(loaded, feeds, wanted, how, pinned)
    if how.file and not pinned and (results := _from_file(loaded, feeds, wanted, how)):
        return results
    model = copied_model(loaded.model)
    model.graph.types = loaded.model.graph.types
    is_onnxruntime = how.backend in (ONNXRUNTIME, BOTH)
    if is_onnxruntime:
        for index, node in enumerate(model.all_nodes()):
            node.name = f"#{index}#"  # so that a failure says which it was
    fed = _pin(model, feeds, wanted, pinned)
    embedded = (
        _narrow_names(fed[0]) if is_onnxruntime else fed[0].keys() - required_inputs(model.graph)
    )
    if any(each[name] is not fed[0][name] for each in fed for name in embedded):
        return [compute_each(loaded, [each], wanted, how, pinned)[0] for each in feeds]
    if is_onnxruntime:
        return _in_onnxruntime(loaded, model, fed, wanted, how)
    names = list(by_position(model, fed[0]))
    declare_outputs(model, wanted)
    replies = _execute(model, [{name: each[name] for name in names} for each in fed], wanted, how)
    return _results(replies, wanted, lambda failure: _located(loaded, how, failure, None))


def _results(
    replies: Sequence[Reply], wanted: Sequence[str], locate: Callable[[Failure], RunFailure]
) -> list[Values | RunFailure]:
    locate = cache(locate)  # a model that cannot be prepared has one failure for all its runs
    return [
        locate(each) if isinstance(each, Failure) else dict(zip(wanted, each, strict=True))
        for each in replies
    ]


def by_position(model: Model, feeds: Mapping[str, Any]) -> dict[str, Any]:
    """onnx's interface feeds only the inputs that have no default, so other values become that."""
    required = required_inputs(model.graph)
    for name in feeds.keys() - required:
        _embed(model, name, feeds[name])
    return {name: feeds[name] for name in required}


def declare_outputs(model: Model, wanted: Sequence[str]) -> None:
    graph, outputs = model.graph, set(model.graph.output_names)
    graph.outputs += [
        Declared(name, graph.types.get(name, UNKNOWN).without_data())
        for name in wanted
        if name not in outputs
    ]


def _pin(
    model: Model, feeds: Sequence[Mapping[str, Any]], wanted: Sequence[str], pinned: Sequence[str]
) -> list[Values]:
    """Adds an input for each pinned value, and gives the feeds by the inputs' names."""
    if not pinned:
        return list(map(dict, feeds))
    graph, names = model.graph, ModelNames(model)
    inputs = {name: names.new(name) for name in pinned}
    replace_uses(graph, inputs)
    for name in pinned:
        values = [each[name] for each in feeds]
        type = graph.types.get(name)
        if isinstance(values[0], numpy.ndarray):
            type = reduce(lambda a, b: either(a, b) or a, map(type_of, values))
        graph.inputs.append(Declared(inputs[name], type or UNKNOWN))
    graph.outputs = []
    declare_outputs(model, wanted)
    drop_dead(graph)
    return [{inputs.get(name, name): value for name, value in each.items()} for each in feeds]


def _execute(
    model: Model, feeds: Sequence[Values], wanted: Sequence[str], how: RunSettings
) -> list[Reply]:
    with limits.room_to_work:
        pieces = encoded(model)
    if sum(map(len, pieces)) < limits.MODEL_BYTES:
        return _ask(joined(pieces), feeds, wanted, how)
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        side_file, path = SideFile("weights"), os.path.join(folder, "model.onnx")
        pieces = encoded_apart(model, side_file)
        data = os.path.join(folder, side_file.name), side_file.pieces
        write_files([(path, pieces), data], inputs=())
        return _ask(path, feeds, wanted, how)


def _ask(
    model: bytes | str, feeds: Sequence[Values], wanted: Sequence[str], how: RunSettings
) -> list[Reply]:
    backend = ONNXRUNTIME if how.backend == BOTH else how.backend
    options = how.custom_ops, how.optimization, how.providers, how.profile_prefix
    is_temporary = isinstance(model, str) and model != how.file
    # An object may not survive being sent to another process.
    execute = how.worker if how.worker and isinstance(backend, str) else adapters.execute
    return list(execute(Request(backend, model, feeds, [*wanted], *options, is_temporary)))


def _from_file(
    loaded: Loaded, feeds: Sequence[Mapping[str, Any]], wanted: Sequence[str], how: RunSettings
) -> list[Values | RunFailure] | None:
    """None if the model must be changed first, as it must to tell which node fails."""
    graph = loaded.model.graph
    if not {*graph.output_names}.issuperset(wanted) or _narrow_names(dict(feeds[0])):
        return None
    if any(_is_narrow(graph.types.get(name, UNKNOWN).element) for name in wanted):
        return None
    replies = _ask(how.file, list(map(dict, feeds)), wanted, how)
    if any(isinstance(each, Failure) and each.kind != "hang" for each in replies):
        return None
    return _results(replies, wanted, lambda failure: _located(loaded, how, failure, None))


def _located(loaded: Loaded, how: RunSettings, failure: Failure, node: Node | None) -> RunFailure:
    reason = _reason(failure.message)
    if failure.kind == "setup":
        refused = refusal(failure.code, failure.subject, reason, failure.help)
    else:
        message = (
            f"{title_of(how.backend)} cannot run {describe(node)}: {reason or 'it gives no reason'}"
        )
        refused = loaded.refusal("run", message, node, failure.help)
    return RunFailure(refused, failure.kind, reason)


def _reason(message: str) -> str:
    """onnxruntime's message, without its codes and its C++ places."""
    message = message.rpartition("Status Message:")[2]
    message = re.sub(r"\[ONNXRuntimeError\] : \d+ : \w+ : |\[\w+Error\] ", "", message)
    message = re.sub(_CPP_PLACE, "", message)
    return " ".join(message.split()).rstrip(".")


def _in_onnxruntime(
    loaded: Loaded, model: Model, feeds: list[Values], wanted: Sequence[str], how: RunSettings
) -> list[Values | RunFailure]:
    for name in _narrow_names(feeds[0]):
        _embed(model, name, feeds[0][name])
        for each in feeds:
            del each[name]
    fetched, dtypes = _fetchable(model, wanted)
    replies = _execute(model, feeds, fetched, how)
    results = _results(replies, wanted, partial(_runtime_failure, loaded, how))
    for values in (each for each in results if isinstance(each, dict)):
        values |= {name: values[name].astype(dtype) for name, dtype in dtypes.items()}
    return results


def _narrow_names(feeds: Values) -> set[str]:
    tensors = {name: each for name, each in feeds.items() if isinstance(each, numpy.ndarray)}
    return {name for name, each in tensors.items() if _is_narrow(type_of(each).element)}


def _is_narrow(element: int) -> bool:
    """onnxruntime neither takes nor gives these as NumPy arrays."""
    return (
        element in BY_NUMBER
        and 0 < BY_NUMBER[element].bits <= 16
        and BY_NUMBER[element].name not in NATIVE_ELEMENTS
    )


def _embed(model: Model, name: str, value: Any) -> None:
    graph = model.graph
    graph.initializers = [each for each in graph.initializers if each.name != name]
    graph.initializers.append(tensor_of(value, name))


def _fetchable(model: Model, wanted: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """Makes each wanted value an output; a narrow one goes out as float, which holds it exactly."""
    graph, names = model.graph, ModelNames(model)
    outputs, fetched, dtypes = set(graph.output_names), [], {}
    for name in wanted:
        if (type := graph.types.get(name, UNKNOWN)).kind == "tensor" and _is_narrow(type.element):
            dtypes[name] = dtype_of(type.element)
            graph.nodes.append(make_node("Cast", [name], [name := names.new(name)], to=FLOAT))
        if name not in outputs:
            graph.outputs.append(Declared(name))
        fetched.append(name)
    return fetched, dtypes


def _runtime_failure(loaded: Loaded, how: RunSettings, failure: Failure) -> RunFailure:
    nodes = loaded.model.all_nodes()

    def name(label: re.Match[str]) -> str:
        return nodes[int(label[1])].first_output if int(label[1]) < len(nodes) else label[0]

    indices = [int(each) for each in _LABEL.findall(failure.message) if int(each) < len(nodes)]
    node = nodes[indices[-1]] if indices else None
    if failure.kind == "unloaded":
        node = next((each for each in nodes if each.op.name == failure.subject), None)
        failure.help = "load its library with --custom-ops"
    failure.message = _LABEL.sub(name, failure.message)
    return _located(loaded, how, failure, node)


def _in_reference(
    loaded: Loaded,
    feeds: Sequence[Mapping[str, Any]],
    wanted: Sequence[str],
    how: RunSettings,
    pinned: Sequence[str],
) -> list[Values | RunFailure]:
    def attempt(converts: bool) -> list[Values | RunFailure]:
        try:
            model = _for_reference(loaded, wanted, converts)
        except RunFailure as failure:
            return [failure] * len(feeds)

        def locate(failure: Failure) -> RunFailure:
            nodes = model.all_nodes() if failure.subject else []
            node = next((each for each in nodes if failure.subject in each.outputs), None)
            return _located(loaded, how, failure, node)

        replies = _execute(model, _pin(model, feeds, wanted, pinned), wanted, how)
        return _results(replies, wanted, locate)

    opset = loaded.model.opsets.get("", _REFERENCE_OPSET)
    converts = opset < 13 and any(
        node.op.standard_name in _FLATTENING for node in loaded.model.all_nodes()
    )
    results = attempt(converts)
    is_lacking = isinstance(results[0], RunFailure) and results[0].kind == "unsupported"
    return attempt(True) if is_lacking and opset < _REFERENCE_OPSET and not converts else results


def _for_reference(loaded: Loaded, wanted: Sequence[str], converts: bool) -> Model:
    """The evaluator knows neither overloads nor all defaults, and needs callees to come first."""
    from onnxc.passes.inline import INLINE
    from onnxc.passes.job import Job, Untransformable
    from onnxc.passes.opset import to_opset

    model = copied_model(loaded.model)
    if not (model.functions or converts):
        return model
    declare_outputs(model, wanted)  # so that they keep their names
    with limits.room_to_work:
        job = Job(model, loaded.source)
        try:
            INLINE.run(job)
        except Untransformable as obstacle:
            failure = Failure("unsupported", obstacle.reason)
            raise _located(loaded, RunSettings(REFERENCE), failure, obstacle.node) from None
        if converts:
            with suppress(Untransformable):
                job.retype()
                to_opset(_REFERENCE_OPSET).run(job)
                return model
    return _for_reference(loaded, wanted, False) if converts else model
