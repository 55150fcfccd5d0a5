"""What an operator's attributes are where a node leaves them out."""

from __future__ import annotations

from onnxc.codec.decode import Decoder
from onnxc.export.diffing.flow import Vertex
from onnxc.ir.graph import Attribute, Model, Op, has_default
from onnxc.operators import registry

# ONNX states these only in words: each is the default of every item of a list.
_EACH_AXIS = {"strides": 1, "dilations": 1, "pads": 0, "output_padding": 0}
_WINDOWED = ("Conv", "ConvTranspose", "ConvInteger", "Pool", "Unpool", "Col2Im")


class Defaults:
    def __init__(self, model: Model) -> None:
        self._opsets = model.opsets
        self._known = {
            function.key: {each.name: each for each in function.attributes if has_default(each)}
            for function in model.functions
        }

    def of(self, op: Op) -> dict[str, Attribute]:
        if op.key not in self._known:
            domain = op.key[0]
            signature = registry.find(domain, op.name, self._opsets.get(domain, 1))
            specs = signature.schema.attributes if signature and signature.schema else {}
            protos = (each.default_value for each in specs.values())
            self._known[op.key] = {
                each.name: Decoder().attribute(each.SerializeToString())
                for each in protos
                if each.name
            }
        return self._known[op.key]


def is_implied(attribute: Attribute, op: Op, vertex: Vertex) -> bool:
    """Whether a list says what holds without it, though no signature has it as a default."""
    name, items = attribute.name, attribute.value
    if attribute.kind != "ints" or items is None:
        return False
    if op.standard_name == "Transpose":
        return list(items) == list(reversed(range(len(items))))
    if not op.standard_name.endswith(_WINDOWED):
        return False
    if name == "kernel_shape" and op.name in ("Conv", "ConvTranspose"):
        weight = vertex.sources[1] if len(vertex.sources) > 1 else None
        return bool(weight and _shape_of(weight[0])[2:] == items)
    return name in _EACH_AXIS and set(items) == {_EACH_AXIS[name]}


def _shape_of(vertex: Vertex) -> tuple[object, ...]:
    if vertex.declared:
        return vertex.declared.type.shape or ()
    return vertex.tensor.dims if vertex.tensor else ()
