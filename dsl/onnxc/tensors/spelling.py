"""Spells a tensor's numbers, each as the shortest text that reads back exactly."""

from __future__ import annotations

from functools import partial

from onnxc.tensors import floats, storage
from onnxc.tensors.elements import Element
from onnxc.wire.decode import Buffer

# Below this many, importing numpy costs more than it saves.
_WORTH_NUMPY = 4096


def spelled(element: Element, raw: Buffer, count: int) -> str:
    """The numbers, with a comma between each two."""
    if count >= _WORTH_NUMPY and (text := _spelled_at_once(element, raw)):
        return text
    codes = storage.unpack(element, raw, count)
    if element.format is None:
        return ",".join(map(str, codes))
    return ",".join(map(partial(floats.spelling_of, element.format), codes))


def _spelled_at_once(element: Element, raw: Buffer) -> str | None:
    if element.bits < (32 if element.format else 8):
        return None
    import numpy
    import orjson

    letter = {"float": "f", "int": "i"}.get(element.kind, "u")
    values = numpy.frombuffer(raw, f"<{letter}{element.bits // 8}")
    # orjson reads the buffer in place, so it must be aligned.
    values = numpy.require(values, requirements="A")
    text = str(memoryview(orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY))[1:-1], "ascii")
    if element.format is None or numpy.isfinite(values).all():
        return text
    # JSON has `null` for both NaN and the infinities.
    special = values.view(f"<u{element.bits // 8}")[~numpy.isfinite(values)].tolist()
    return text.replace("null", "{}").format(
        *map(partial(floats.spelling_of, element.format), special)
    )
