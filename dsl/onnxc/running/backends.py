"""Runs a model in onnxruntime or in onnx's reference evaluator."""

from __future__ import annotations

import os
import re
import traceback
from collections.abc import Mapping, Sequence
from typing import Any

import numpy
from onnx import ModelProto, NodeProto

from onnxc import limits
from onnxc.codec.encode import encoded
from onnxc.diagnostics import Refusal, refusal
from onnxc.driver.loaded import Loaded, describe
from onnxc.driver.writing import write_files
from onnxc.ir.editing import Names, copied_model
from onnxc.ir.graph import Declared, Model
from onnxc.ir.types import UNKNOWN
from onnxc.passes import evaluation
from onnxc.passes.arrays import dtype_of, make_node, tensor_of
from onnxc.passes.evaluation import NATIVE_ELEMENTS, quiet_options
from onnxc.passes.inline import INLINE
from onnxc.passes.job import Job
from onnxc.running.feeds import type_of
from onnxc.tensors.elements import BY_NUMBER, FLOAT
from onnxc.tensors.external import SideFile
from onnxc.wire.encode import joined

EXTENSIONS = "onnxruntime_extensions"
# A file and a line, then a function's name or its whole heading, then a failed condition.
_CPP_PLACE = (
    r"\S*\.(?:cc|h|cpp):\d+ "
    r"(?:(?:[\w:<>,*&]+ )*?\S*::[^\s(]+(?:\((?:[^()]|\([^()]*\))*\)(?: const)?(?:::<lambda)?>?)+"
    r"(?: \[with .*?\])? |\w+ )?(?:.*? was false\. (?=\S))?"
)


def run_onnxruntime(
    loaded: Loaded, feeds: Mapping[str, Any], wanted: Sequence[str], custom_ops: Sequence[str]
) -> dict[str, Any]:
    if not loaded.is_checked:
        loaded.infer_types()
    model, feeds = copied_model(loaded.model), dict(feeds)
    model.graph.types = loaded.model.graph.types
    for index, node in enumerate(model.all_nodes()):
        node.name = f"#{index}#"  # so that a failure says which it was
    _embed_narrow_inputs(model, feeds)
    fetched, dtypes = _fetchable(model, wanted)
    options = quiet_options()
    for library in custom_ops:
        _register(options, library)
    try:
        values = _run_session(model, options, feeds, fetched)
    except Refusal:
        raise
    except Exception as error:  # onnxruntime's errors share no other base
        raise _runtime_failure(loaded, str(error)) from None
    pairs = zip(wanted, values, strict=True)
    return {name: value.astype(dtypes[name]) if name in dtypes else value for name, value in pairs}


def _run_session(model: Model, options: Any, feeds: dict[str, Any], fetched: list[str]) -> Any:
    import tempfile

    def run(model: str | bytes) -> Any:
        return evaluation.run(evaluation.session_of(model, options), fetched, feeds)

    pieces = encoded(model)
    if sum(map(len, pieces)) < limits.MODEL_BYTES:
        return run(joined(pieces))
    with tempfile.TemporaryDirectory() as folder:
        side_file, path = SideFile("weights"), os.path.join(folder, "model.onnx")
        pieces = encoded(model, side_file)
        data = os.path.join(folder, side_file.name), side_file.pieces
        write_files([(path, pieces), data], inputs=())
        return run(path)


def _is_narrow(element: int) -> bool:
    """onnxruntime neither takes nor gives these as NumPy arrays."""
    return (
        element in BY_NUMBER
        and 0 < BY_NUMBER[element].bits <= 16
        and BY_NUMBER[element].name not in NATIVE_ELEMENTS
    )


def _embed_narrow_inputs(model: Model, feeds: dict[str, Any]) -> None:
    graph = model.graph
    for name, value in list(feeds.items()):
        if isinstance(value, numpy.ndarray) and _is_narrow(type_of(value).element):
            graph.initializers = [each for each in graph.initializers if each.name != name]
            graph.initializers.append(tensor_of(feeds.pop(name), name))


def _fetchable(model: Model, wanted: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """Makes each wanted value an output; a narrow one goes out as float, which holds it exactly."""
    graph, names = model.graph, Names(model)
    outputs, fetched, dtypes = set(graph.output_names), [], {}
    for name in wanted:
        if (type := graph.types.get(name, UNKNOWN)).kind == "tensor" and _is_narrow(type.element):
            dtypes[name] = dtype_of(type.element)
            graph.nodes.append(make_node("Cast", [name], [name := names.fresh(name)], to=FLOAT))
        if name not in outputs:
            graph.outputs.append(Declared(name))
        fetched.append(name)
    return fetched, dtypes


def _register(options: Any, library: str) -> None:
    if library == EXTENSIONS or library.lower().endswith(".py"):
        try:
            import onnxruntime_extensions
        except ImportError:
            help = 'install the extra "custom-ops", or onnxruntime-extensions itself'
            raise refusal(
                "missing_tool", library, "onnxruntime-extensions is not installed", help
            ) from None
    try:
        if library.lower().endswith(".py"):
            _run_once(os.path.realpath(library))
        is_shared = library != EXTENSIONS and not library.lower().endswith(".py")
        path = os.path.abspath(library) if is_shared else onnxruntime_extensions.get_library_path()
        options.register_custom_ops_library(path)
    except Exception as error:  # the user's own program may raise anything
        raise refusal(
            "run", library, f"cannot load these custom operators: {_reason(str(error))}"
        ) from None


_registered: dict[str, Any] = {}


def _run_once(path: str) -> None:
    import runpy

    if path not in _registered:
        _registered[path] = runpy.run_path(path)


def _reason(message: str) -> str:
    """onnxruntime's message, without its codes and its C++ places."""
    message = message.rpartition("Status Message:")[2]
    message = re.sub(r"\[ONNXRuntimeError\] : \d+ : \w+ : |\[\w+Error\] ", "", message)
    message = re.sub(_CPP_PLACE, "", message)
    return " ".join(message.split()).rstrip(".")


def _runtime_failure(loaded: Loaded, message: str) -> Refusal:
    nodes = loaded.model.all_nodes()

    def name(label: re.Match[str]) -> str:
        return nodes[int(label[1])].first_output if int(label[1]) < len(nodes) else label[0]

    indices = [
        int(each) for each in re.findall("#([0-9]{1,9})#", message) if int(each) < len(nodes)
    ]
    node, help = nodes[indices[-1]] if indices else None, None
    if unknown := re.search(r"([\w.]*):(\w+)\(-?\d+\) is not a registered", message):
        node = next((each for each in nodes if each.op.name == unknown[2]), None)
        help = "load its library with --custom-ops"
    reason = re.sub("#([0-9]{1,9})#", name, _reason(message))
    return loaded.refusal("run", f"onnxruntime cannot run {describe(node)}: {reason}", node, help)


def run_reference(
    loaded: Loaded, feeds: Mapping[str, Any], wanted: Sequence[str]
) -> dict[str, Any]:
    from onnx.reference import ReferenceEvaluator

    model = copied_model(loaded.model)
    try:
        # The evaluator knows neither overloads nor all defaults, and needs callees to come first.
        INLINE.run(Job(model, loaded.source))
        proto = ModelProto.FromString(joined(encoded(model)))
        with numpy.errstate(all="ignore"):
            values = ReferenceEvaluator(proto).run(list(wanted), dict(feeds))
    except Exception as error:  # each operator raises what NumPy does
        frames = (frame.f_locals for frame, _ in traceback.walk_tb(error.__traceback__))
        found = [getattr(each.get("self"), "onnx_node", each.get("node")) for each in frames]
        outputs = next((each.output for each in reversed(found) if isinstance(each, NodeProto)), ())
        node = next((each for each in model.all_nodes() if each.outputs == list(outputs)), None)
        reason = " ".join(str(error.__cause__ or error).split()).partition(", available")[0]
        message = f"the reference evaluator cannot run {describe(node)}: {reason}"
        raise loaded.refusal("run", message, node) from None
    return {
        name: numpy.asarray(each) if isinstance(each, numpy.generic) else each
        for name, each in zip(wanted, values, strict=True)
    }
