"""Asks onnx's own inference about one node, and puts its refusals in the user's terms."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable

from onnxc.codec.types import decode_type, encode_type, meaning_of
from onnxc.diagnostics import listed, shorten
from onnxc.ir.sizes import Size
from onnxc.ir.types import HIGHEST_RANK, Dim, Type, is_fixed, merged
from onnxc.operators import native
from onnxc.operators.operation import Mismatch, Use, operand
from onnxc.tensors.elements import BY_NUMBER, element_name
from onnxc.wire.encode import ATTRIBUTE, NODE, TENSOR

_FLOAT_CODES = {"float": "f", "double": "d"}
# By name, since their module is private and they share no base class.
_REFUSALS = ("InferenceError", "ValidationError", "SchemaError")


def infer(use: Use) -> list[Type]:
    """The outputs' types; just the signature's where onnx has too little to go on."""
    schema = use.signature.schema
    given = {str(index): each for index, each in enumerate(use.inputs) if each.kind != "absent"}
    if use.signature.is_deprecated or not all(each.is_known for each in given.values()):
        return use.outputs
    types = {name: encode_type(each.without_data()) for name, each in given.items()}
    data = {name: encoded for name, each in given.items() if (encoded := _constant(each))}
    try:
        inferred = native.infer_outputs(schema, _node(use), types, data, use.operation.opset)
    except Exception as error:
        # Anything else is a fault in onnx or in our call, which says nothing of the model.
        is_refusal = type(error).__name__ in _REFUSALS
        if not is_refusal or "ParseData type mismatch" in str(error):  # as for Pad's int32 axes
            return use.outputs
        raise _mismatch(use, str(error)) from None
    symbols = _symbolic_sizes(each for each in given.values() if not is_fixed(each.shape))
    outputs = []
    for index, known in enumerate(use.outputs):
        written = decode_type(inferred.get(f"out{index}", b""))
        if "pads" in use.signature.attributes and any(
            isinstance(d, int) and d < 0 for d in written.shape or ()
        ):
            raise Mismatch("shape_mismatch", f"{use.name}'s window is larger than {operand(0)}")
        found = _restored(meaning_of(written), symbols)
        outputs.append(merged(known, found) or found)
    return outputs


def _symbolic_sizes(types: Iterable[Type]) -> dict[str, Dim]:
    """The computed sizes by their text, as which they pass through onnx."""
    dims = {dim for each in types for dim in _innermost(each).shape or ()}
    return {str(dim): None if str(dim) in dims else dim for dim in dims if isinstance(dim, Size)}


def _innermost(type: Type) -> Type:
    return _innermost(type.inner) if type.inner else type


def _restored(type: Type, symbols: dict[str, Dim]) -> Type:
    if type.inner:
        return type._replace(inner=_restored(type.inner, symbols))
    if type.shape and len(type.shape) > HIGHEST_RANK:
        return type.without_shape()
    if not symbols or not type.shape or type.kind == "opaque":
        return type
    dims = (symbols.get(dim, dim) if isinstance(dim, str) else dim for dim in type.shape)
    return type._replace(shape=tuple(dims))


def _node(use: Use) -> bytes:
    inputs = ("" if each.kind == "absent" else str(index) for index, each in enumerate(use.inputs))
    has_outputs = use.operation.has_outputs
    outputs = (f"out{index}" if is_there else "" for index, is_there in enumerate(has_outputs))
    attributes = (
        NODE.block("attribute", ATTRIBUTE.text("name", name) + value.payload)
        for name, value in use.operation.attributes.items()
        if value.kind != "graph"
    )
    names = NODE.texts("input", inputs) + NODE.texts("output", outputs)
    return b"".join([names, NODE.text("op_type", use.name), *attributes])


def _constant(type: Type) -> bytes | None:
    if type.data is None or type.shape is None:
        return None
    element = BY_NUMBER[type.element]
    code = _FLOAT_CODES.get(element.name) if element.format else element.array_code
    try:
        raw = struct.pack(f"<{len(type.data)}{code}", *type.data)
        dims = TENSOR.integers("dims", type.shape)  # type: ignore[arg-type]
    except (struct.error, OverflowError, TypeError):  # a symbol, or a result that overflowed
        return None
    return dims + TENSOR.integer("data_type", type.element) + TENSOR.block("raw_data", raw)


def _mismatch(use: Use, reason: str) -> Mismatch:
    code = "type_mismatch" if "TypeInferenceError" in reason else "shape_mismatch"
    reason = re.sub(
        r"\[\w+Error\]\s*|\(op_type:[^)]*\):?\s*|Node ?\(\) ?|^\S+:\d+: \w+: ", "", reason
    )
    reason = re.sub(
        r"(?i)\b((?:elem(?:ent)?|data)[ _]?type:? ?(?:is |of )?|type: ?)(\d\d?)\b",
        lambda found: found[1] + element_name(int(found[2])),
        reason,
    )
    reason = re.sub(r"\btensor\((\w+)\)", r"\1", " ".join(reason.split())).rstrip(". ")
    if re.search(
        r"(?i)\bax[ie]s\b.*\b(range|bounds?|rank|invalid)|(invalid|unexpected).*\baxis", reason
    ):
        code = "bad_axis"
    given = [operand(index) for index, each in enumerate(use.inputs) if each.kind != "absent"]
    subject = (
        f"cannot take {listed(given, most=6)}" if given else "cannot work with these attributes"
    )
    reason = reason[:1].lower() + reason[1:] if reason[1:2].islower() else reason
    return Mismatch(code, f"{use.name} {subject}: {shorten(reason, 240)}")
