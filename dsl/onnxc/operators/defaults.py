"""What an operator's attributes are where a node leaves them out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from onnxc.codec.decode import Decoder
from onnxc.ir.graph import Attribute, Function, Op, has_default
from onnxc.ir.types import Shape
from onnxc.operators import native, registry

# ONNX states these only in words: each is the default of every item of a list.
_EACH_AXIS = {"strides": 1, "dilations": 1, "pads": 0, "output_padding": 0}
_WINDOWED = ("Conv", "ConvTranspose", "ConvInteger", "Pool", "Unpool", "Col2Im")


class Defaults:
    def __init__(self, opsets: Mapping[str, int], functions: Sequence[Function] = ()) -> None:
        self._opsets = opsets
        self._known = {
            function.key: {each.name: each for each in function.attributes if has_default(each)}
            for function in functions
        }

    def of(self, op: Op) -> dict[str, Attribute]:
        if op.key not in self._known:
            domain = op.key[0]
            signature = registry.find(domain, op.name, self._opsets.get(domain, 1))
            schema = signature and signature.schema
            encoded = (
                (native.default_of(schema, name) for name in schema.attributes) if schema else ()
            )
            defaults = (Decoder().attribute(each) for each in encoded)
            self._known[op.key] = {each.name: each for each in defaults if each.name}
        return self._known[op.key]


def is_implied(attribute: Attribute, op: Op, weights: Shape) -> bool:
    """Whether a list says what holds without it, though no signature has it as a default.

    `weights` is the shape of the second input, if that is known.
    """
    name, items = attribute.name, attribute.value
    if attribute.kind != "ints" or items is None:
        return False
    if op.standard_name == "Transpose":
        return list(items) == list(reversed(range(len(items))))
    if not op.standard_name.endswith(_WINDOWED):
        return False
    if name == "kernel_shape" and op.name in ("Conv", "ConvTranspose"):
        return bool(weights and weights[2:] == items)
    return name in _EACH_AXIS and set(items) == {_EACH_AXIS[name]}
