"""A model's IR version and opsets: whether they exist, and the lowest IR version that serves."""

from __future__ import annotations

from collections.abc import Iterator
from operator import attrgetter

from onnxc.checker.opsets import Opsets
from onnxc.diagnostics import NOWHERE, Problem, quoted
from onnxc.ir.graph import Attribute, Function, Graph, Model, has_default
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import Type
from onnxc.operators import native, table, versions
from onnxc.operators.registry import ONNX_DOMAINS
from onnxc.operators.versions import IR_VERSIONS
from onnxc.tensors.elements import BY_NUMBER
from onnxc.wire.decode import messages_in

_OLDEST = 3


def problems(ir_version: int | None, imports: Opsets, with_warnings: bool) -> Iterator[Problem]:
    if ir_version is not None and not versions.is_ir_version(ir_version):
        message = (
            f"ir_version {ir_version} is not one of {_OLDEST} to {versions.newest_ir_version()}"
        )
        severity = "warning" if ir_version in (1, 2) else "error"
        place = next(reversed(imports.fields("ir_version")), NOWHERE)
        help = "leave it out to get the lowest that serves"
        yield Problem("bad_version", place, message, help=help, severity=severity)
    for domain, version in imports.stated.items():
        problem = _opset_problem(domain, version, with_warnings) if domain in ONNX_DOMAINS else None
        if problem and (with_warnings or problem.is_error):
            yield problem.at(imports.places.get(domain, NOWHERE))


def _opset_problem(domain: str, version: int, with_warnings: bool) -> Problem | None:
    is_usual = not domain and 1 <= version <= table.NEWEST_OPSET
    newest = version if is_usual else native.newest_versions().get(domain, version)
    subject = f"opset {version} of {quoted(domain)}" if domain else f"opset {version}"
    if not 1 <= version <= newest:
        # onnx's checker takes any later opset for the newest.
        severity = "warning" if version > newest else "error"
        help = f"the installed onnx knows opsets 1 to {newest}, and onnxruntime loads no other"
        return Problem(
            "bad_version", NOWHERE, f"there is no {subject}", help=help, severity=severity
        )
    oldest = versions.OLDEST_RUNTIME_OPSET
    # Asking onnxruntime is slow, and would be for a warning alone.
    if with_warnings and not domain and (version < oldest or not versions.runtime_loads(version)):
        newest = versions.newest_runtime_opset()
        trouble = "cannot load" if version > newest else "lacks most operators of"
        message = f"onnxruntime {trouble} {subject}"
        help = f"it runs opsets {oldest} to {newest}"
        return Problem("runtime_opset", NOWHERE, message, help=help, severity="warning")
    return None


def lowest_ir_version(model: Model) -> int:
    needs = [versions.ir_version_for(*each) for each in model.opsets.items()]
    needs += _of_fields("Model", model.header.encoded)
    for function in model.functions:
        needs += _of_function(function)
    for graph in model.all_graphs():
        needs += _of_graph(graph)
    return max(needs, default=_OLDEST)


def _of_function(function: Function) -> Iterator[int]:
    yield IR_VERSIONS["functions"]
    yield from _of_fields("Function", function.header.encoded + function.body.extra)
    if any(each.form != "checked" for each in function.body.value_infos):
        yield IR_VERSIONS["function_value_info"]
    for attribute in filter(has_default, function.attributes):
        yield from (IR_VERSIONS["attribute_proto"], *_of_attribute(attribute))


def _of_graph(graph: Graph) -> Iterator[int]:
    declared = (*graph.inputs, *graph.outputs, *graph.value_infos)
    yield from map(_of_type, set(map(attrgetter("type"), declared)))
    for encoded in set(map(attrgetter("encoded"), declared)):
        if encoded and len(encoded) > encoded[1] + 2:  # there may be more to it than a type
            yield from _of_fields("ValueInfo", encoded)
    inputs = {each.name for each in graph.inputs} if graph.initializers else ()
    for tensor in graph.initializers:
        yield from _of_tensor(tensor)
        if tensor.is_sparse or tensor.name not in inputs:
            yield IR_VERSIONS["sparse_initializer" if tensor.is_sparse else "initializer"]
    if graph.name is not None:  # which a function's body lacks
        yield from _of_fields("Graph", graph.extra)
    for extra in set(map(attrgetter("extra"), graph.nodes)):
        yield from _of_fields("Node", extra)
    for op in set(map(attrgetter("op"), graph.nodes)):
        yield IR_VERSIONS["overload"] if op.overload else _OLDEST
        for attribute in op.attributes:
            yield from _of_attribute(attribute)


def _of_attribute(attribute: Attribute) -> Iterator[int]:
    if attribute.kind.startswith("tensor") and attribute.value is not None:
        for tensor in attribute.value if attribute.kind == "tensors" else [attribute.value]:
            yield from _of_tensor(tensor)
    elif attribute.kind.startswith("sparse"):
        yield from _of_fields("Attribute", attribute.encoded or b"")


def _of_tensor(tensor: Tensor) -> Iterator[int]:
    yield _of_element(tensor.element)
    if not tensor.is_sparse:
        yield from _of_fields("Tensor", tensor.extra)


def _of_element(number: int) -> int:
    return BY_NUMBER[number].ir_version if number in BY_NUMBER else _OLDEST


def _of_type(type: Type) -> int:
    inner = _of_type(type.inner) if type.inner else _OLDEST
    return max(_of_element(type.element), IR_VERSIONS.get(type.kind, _OLDEST), inner)


def _of_fields(message: str, encoded: bytes) -> Iterator[int]:
    if not encoded:
        return
    for kind, fields in messages_in(message, encoded):
        yield _of_element(fields.get("data_type", 0))
        names = fields.keys() - {"metadata_props"} if kind == "Model" else fields
        yield from (
            IR_VERSIONS[name] for name in names if name in IR_VERSIONS and kind != "Attribute"
        )
