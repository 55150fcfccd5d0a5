"""Fast path: cuts a node or a value_info, as exporters write them, into what the IR keeps."""

from __future__ import annotations

from onnxc.wire.fast_fields import are_entries, skip

_INPUT, _OUTPUT, _LABEL, _NODE_NOTE = 0x0A, 0x12, 0x1A, 0x4A
_HEAD = b"\x22\x2a\x3a\x42"  # op_type, attribute, domain and overload
_NAME, _TYPE, _VALUE_NOTE = 0x0A, b"\x12", 0x22


def node(data: bytes) -> tuple[list[str], list[str], str | None, bytes, bytes] | None:
    """The inputs, the outputs, the label, the fields of the operator, and the metadata."""
    inputs: list[str] = []
    outputs: list[str] = []
    label, end = None, 0
    try:
        while data[end] == _INPUT and (length := data[end + 1]) < 128:
            inputs.append(data[end + 2 : (end := end + 2 + length)].decode())
        while data[end] == _OUTPUT and (length := data[end + 1]) < 128:
            outputs.append(data[end + 2 : (end := end + 2 + length)].decode())
        if data[end] == _LABEL and (length := data[end + 1]) < 128:
            label = data[end + 2 : (end := end + 2 + length)].decode()
    except (IndexError, UnicodeDecodeError):
        return None
    notes = skip(data, end, _HEAD)
    if notes != len(data) and not are_entries(data, notes, _NODE_NOTE):
        return None
    return inputs, outputs, label, data[end:notes], data[notes:]


def value_info(data: bytes) -> tuple[str, bytes, bytes] | None:
    """The name, the field of the type, and all that follows the name."""
    if len(data) < 2 or data[0] != _NAME or data[1] > 127:
        return None
    notes = skip(data, end := data[1] + 2, _TYPE)
    if notes != len(data) and not are_entries(data, notes, _VALUE_NOTE):
        return None
    return data[2:end].decode("utf-8", "surrogateescape"), data[end:notes], data[end:]
